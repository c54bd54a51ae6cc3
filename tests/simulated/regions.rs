//! The regions that these tests share. Each is a kernel to compile, so there are few.

use offload::{Buffer, offload};
use std::ops::Range;

#[offload]
pub fn increment_slice(x: &mut [u32]) {
    #[target]
    for i in 0..x.len() {
        x[i] += 1;
    }
}

#[offload]
pub fn increment(x: &mut Buffer<u32>) {
    #[target]
    for i in 0..x.len() {
        x[i] += 1;
    }
}

#[offload]
pub fn start_increment(x: &mut Buffer<u32>) {
    #[target(nowait)]
    for i in 0..x.len() {
        x[i] += 1;
    }
}

#[offload]
pub fn increment_on(device: i32, x: &mut Buffer<u32>) {
    #[target(device(device), nowait)]
    for i in 0..x.len() {
        x[i] += 1;
    }
}

#[offload]
pub fn increment_if(offload: bool, x: &mut Buffer<u32>) {
    #[target(if(offload))]
    for i in 0..x.len() {
        x[i] += 1;
    }
}

#[offload]
pub fn start_add(x: &Buffer<u32>, y: &mut Buffer<u32>) {
    #[target(nowait)]
    for i in 0..y.len() {
        y[i] += x[i];
    }
}

#[offload]
pub fn start_add_slice(x: &[u32], y: &mut Buffer<u32>) {
    #[target(nowait)]
    for i in 0..y.len() {
        y[i] += x[i];
    }
}

#[offload]
pub fn start_division(by: u32, x: &mut Buffer<u32>) {
    #[target(nowait)]
    for i in 0..x.len() {
        x[i] /= by;
    }
}

/// Overwrites `span`, and panics if `by` is 0.
#[offload]
pub fn start_numbering(span: Range<usize>, by: u32, x: &mut Buffer<u32>) {
    #[target(nowait)]
    for i in span {
        x[i] = i as u32 / by;
    }
}

#[offload]
pub fn sum(x: &Buffer<u32>) -> u64 {
    let mut sum = 0;
    #[target(reduction(+: sum))]
    for i in 0..x.len() {
        sum += u64::from(x[i]);
    }
    sum
}

/// Adds `(k + 1) * count` to `sums[k]`, all at once.
#[offload]
pub fn sum_each(count: usize, sums: &mut [usize]) {
    #[taskgroup]
    for (k, sum) in sums.iter_mut().enumerate() {
        #[target(reduction(+: *sum), nowait)]
        for _ in 0..count {
            *sum += k + 1;
        }
    }
}

/// Adds `x` to each row of `table`, all at once. The inner loop keeps the kernel from working on pinned memory.
#[offload]
pub fn add_to_rows(x: &[u32], rounds: u32, table: &mut [u32]) {
    #[taskgroup]
    for row in table.chunks_mut(x.len()) {
        #[target(nowait)]
        for i in 0..row.len() {
            for round in 0..rounds {
                row[i] = row[i].rotate_left(round) + x[i];
            }
        }
    }
}
