//! The peers' inputs, made and checked on all host cores.

use rayon::prelude::*;

/// A reproducible value in (0, 1) for element `i` of array `salt`.
pub fn noise(i: usize, salt: u64) -> f64 {
    let z = (i as u64 * 8 + salt + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ (z >> 32)).wrapping_mul(0xd6e8_feb8_6659_fd93);
    ((z >> 40) as f64 + 0.5) / f64::from(1 << 24)
}

pub fn uniform(i: usize, salt: u64, low: f64, high: f64) -> f64 {
    low + (high - low) * noise(i, salt)
}

/// A `Vec` or a `Buffer` whose element `i` is `element(i)`.
pub fn filled<T: Send, A: From<Vec<T>>>(len: usize, element: impl Fn(usize) -> T + Send + Sync) -> A {
    (0..len).into_par_iter().map(element).collect::<Vec<T>>().into()
}

/// How many `i < len` are not `ok`.
pub fn count_bad(len: usize, ok: impl Fn(usize) -> bool + Sync) -> usize {
    (0..len).into_par_iter().filter(|&i| !ok(i)).count()
}

pub fn all(len: usize, ok: impl Fn(usize) -> bool + Sync) -> bool {
    count_bad(len, ok) == 0
}

/// Checks every `step`th index, where checking all would take far longer than the workload.
pub fn sampled(len: usize, step: usize, ok: impl Fn(usize) -> bool + Sync) -> bool {
    all(len / step, |k| ok(k * step))
}

/// Counters that start at their index.
pub fn counters(len: usize) -> Vec<i32> {
    (0..len as i32).collect()
}

/// Whether every counter went up `times` times.
pub fn counted(counters: &[i32], times: usize) -> bool {
    counters.iter().enumerate().all(|(i, &count)| count == (i + times) as i32)
}
