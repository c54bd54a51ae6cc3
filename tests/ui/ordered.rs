use offload::offload;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

#[offload]
pub fn running_values(x: &[u32], y: &mut [u32], a: &mut AtomicU32, mut sum: u32) -> u32 {
    #[target(reduction(+: sum))] for i in 0..9 { sum += 1; y[i] = sum; sum += 2; }
    #[target(reduction(+: sum))] for i in 0..9 { for v in x { sum += v; } y[i] = sum; }
    #[target(reduction(+: sum))] for i in 0..9 { if x[i] == 0 { continue; } sum += 1; y[i] = sum; }
    #[target(reduction(+: sum))] for i in 0..9 { if sum < 5 { sum += 1; } y[i] = sum; }
    #[target(reduction(+: sum))] for i in 0..9 { let mut v = x[i]; v *= 2; sum += v; y[i] = sum; }
    #[target(reduction(+: sum))] for i in 0..9 { y[i] = sum; sum += y[i]; }
    #[target(reduction(+: sum))] for y in y.iter_mut() { *y = sum; sum += *y; }
    #[target(reduction(+: sum))] for i in 0..9 { sum += dbg!(x[i]); y[i] = sum; }
    #[target(reduction(+: sum), atomic(a))] for i in 0..9 { sum += a.fetch_add(1, Relaxed); y[i] = sum; }
    sum
}

#[offload]
pub fn pushes(x: &[u32], out: &mut Vec<u32>, queue: &mut std::collections::BinaryHeap<u32>) {
    #[target(push(out))] for &v in x { for _ in 0..v { out.push(v); } }
    #[target(push(out))] for &v in x { x.iter().for_each(|_| out.push(v)); }
    #[target(push(out))] for &v in x { out.push(v + out.len() as u32); }
    #[target(push(out), nowait)] for &v in x { out.push(v); }
    #[target(push(queue))] for &v in x { queue.push(v); }
    #[target] for &v in x { out.push(v); }
    #[target] x.iter().for_each(|&v| out.push(v));
}

#[offload]
pub fn exits(x: &[u32], y: &mut [u32], mut n: usize) -> Result<usize, String> {
    #[target] for i in 0..9 { y[i] = 1; if x[i] == 0 { break; } }
    #[target(reduction(+: n))] for i in 0..9 { n += 1; if x[i] == 0 { return Ok(i); } }
    #[target] for i in 0..9 { if x[i] == 0 { return Err(format!("{i}")); } }
    #[target] for i in 0..9 { x[i].checked_sub(1).ok_or_else(|| format!("{i}"))?; }
    #[target] for i in 0..9 { if x[i] == 0 { n = i; return Ok(n); } }
    #[target(nowait)] for i in 0..9 { if x[i] == 0 { break; } }
    #[target(collapse(2))] for j in 0..3 { for i in 0..3 { if x[i + j] == 0 { break; } } }
    #[target] for i in 0.. { y[i] = 0; }
    #[target] for j in 0..3 { #[target] for i in 0..3 { if x[i + j] == 0 { return Ok(i); } } }
    Ok(n)
}

pub struct Table;

impl Table {
    pub fn map(&self, _: impl Fn(u32) -> u32) -> Self { Self }
    pub fn sum(&self) -> u32 { 0 }
    pub fn par_iter(&self) -> std::ops::Range<u32> { 0..3 }
}

#[offload]
pub fn chains(x: &[u32], y: &mut [u32], table: Table) {
    #[target] let _ = x.iter().fold(0, |sum, v| sum + v);
    #[target] let _ = x.iter().flat_map(|v| [v, v]).count();
    #[target] let _ = x.iter().map(|v| v + 1).skip(1).count();
    #[target] let _ = x.iter().filter(|v| **v > 0).enumerate().count();
    #[target] let _ = x.iter().copied().collect::<std::collections::BTreeSet<_>>();
    #[target] let _ = x.iter().map(|v| v.to_string()).max();
    #[target(nowait)] let _ = x.iter().count();
    #[target(collapse(2))] let _ = x.iter().count();
    #[target] let _ = y.iter_mut().any(|v| std::mem::take(v) > 0);
    #[target] (0..9).map(|i| i / 2).for_each(|i| y[i] = 0);
    #[target] let _ = table.sum();
    #[target] let _ = table.map(|v| v).sum();
    #[target] let _ = x.len();
    #[target] let _ = 1 / x.iter().sum::<u32>();
    #[target] let _ = y.iter_mut().max();
    #[target] let _ = x.iter().find_any(|_| true);
    #[target] let _ = x.chunks(4).max_by_key(|row| { #[target] row.iter().sum::<u32>() });
}
