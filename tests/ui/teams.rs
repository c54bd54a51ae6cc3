use offload::offload;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

#[offload]
pub fn clauses(y: &mut [usize], mut sum: usize, hits: &mut AtomicU32) -> usize {
    #[target] for j in 0..9 { #[target(nowait)] for i in 0..9 { y[j * 9 + i] = 0; } }
    #[target] for j in 0..9 { #[target(if(j > 0))] for i in 0..9 { y[j * 9 + i] = 0; } }
    #[target] for j in 0..9 { #[target(device(0))] for i in 0..9 { y[j * 9 + i] = 0; } }
    #[target] for j in 0..9 { #[target(num_teams(2))] for i in 0..9 { y[j * 9 + i] = 0; } }
    #[target] for j in 0..9 { #[target(fast_math)] for i in 0..9 { y[j * 9 + i] = 0; } }
    #[target(reduction(+: sum))] for _ in 0..9 { #[target(reduction(*: sum))] for i in 0..9 { sum += i; } }
    #[target] for _ in 0..9 { #[target(reduction(+: sum))] for i in 0..9 { sum += i; } }
    #[target] for _ in 0..9 { #[target(atomic(hits))] for _ in 0..9 { hits.fetch_add(1, Relaxed); } }
    #[target] for j in 0..9 { #[target(map(to: y))] for i in 0..9 { y[j * 9 + i] = 0; } }
    #[target(collapse(2))] for j in 0..9 { #[target] for i in 0..9 { y[j * 9 + i] = 0; } }
    #[target] for j in 0..9 { #[target] { y[j] = 0; } }
    #[target] for j in 0..9 { #[target] while y[j] > 0 { y[j] /= 2; } }
    sum
}

#[offload]
pub fn exits(x: &[Option<usize>], y: &mut [usize]) -> Option<()> {
    #[target] for j in 0..9 { #[target] for i in 0..9 { if i > j { return None; } y[j * 9 + i] = 0; } }
    #[target] for j in 0..9 { #[target] for i in 0..9 { y[j * 9 + i] = x[i]?; } }
    #[target] 'rows: for j in 0..9 { #[target] for i in 0..9 { if i > j { continue 'rows; } y[j * 9 + i] = 0; } }
    #[target] for j in 0..9 { 'plain: loop { #[target] for i in 0..9 { if i > j { break 'plain; } } } y[j] = 0; }
    #[target] { if y[0] > 0 { return None; } }
    #[target] { y[0] = x[0]?; }
    for _ in 0..2 { #[target] { if y[0] > 0 { break; } } }
    for _ in 0..2 { #[target] { if y[0] > 0 { continue; } } }
    #[target] { 'plain: loop { #[target] for i in 0..9 { if y[i] > 0 { break 'plain; } } } }
    None
}

pub struct Field { u: Vec<usize>, energy: usize }

#[offload]
pub fn writes(x: &[usize], y: &mut [usize], field: &mut Field, mut sum: usize) {
    #[target] for j in 0..9 { let mut last = 0; #[target] for i in 0..9 { last = x[i]; } y[j] = last; }
    #[target] for j in 0..9 { #[target] for i in 0..9 { y[j] += x[i]; } }
    #[target] for _ in 0..9 { #[target] for i in 0..9 { y[i] = 0; } }
    #[target] for j in 0..9 { #[target] for i in 0..9 { y[j * 9 + x[i]] = 0; } }
    #[target] for j in 0..9 { #[target] for i in 0..9 { field.u[j * 9 + x[i]] = 0; } }
    #[target(reduction(+: sum))] for j in 0..9 { #[target] for i in 0..9 { y[j * 9 + i] = sum; } }
    #[target(reduction(+: field.energy))] for _ in 0..9 { #[target] for _ in 0..field.energy { field.energy += 1; } }
    #[target] for j in 0..9 { let mut own = 0; #[target(reduction(+: own))] for i in 0..9 { own += own * i; } y[j] = own; }
    #[target] { #[target] for i in 0..9 { sum += i; } }
    #[target(reduction(+: sum))] { #[target] for i in 0..9 { sum += i; } }
}

#[offload]
pub fn blocks(y: &mut [usize]) {
    #[target(nowait)] { y[0] = 0; }
    #[target(collapse(2))] { y[0] = 0; }
    #[target(shared(y))] { y[0] = 0; }
    #[target] { #[target(nowait)] for i in 0..9 { y[i] = 0; } }
    #[target] { #[target(if(true))] for i in 0..9 { y[i] = 0; } }
    #[target] { #[target] { y[0] = 0; } }
    #[target] { #[taskgroup] { y[0] = 0; } }
}
