//! The transpose of a square `f32` matrix, in both loop orders.

use crate::harness::Report;
use crate::inputs::{all, filled, noise};
use crate::measure::{size, time};
use offload::{Buffer, offload};

#[offload]
fn reading_in_order(n: usize, a: &Buffer<f32>, b: &mut Buffer<f32>) {
    #[target(collapse(2))]
    for i in 0..n {
        for j in 0..n {
            b[j * n + i] = a[i * n + j];
        }
    }
}

#[offload]
fn writing_in_order(n: usize, a: &Buffer<f32>, b: &mut Buffer<f32>) {
    #[target(collapse(2))]
    for i in 0..n {
        for j in 0..n {
            b[i * n + j] = a[j * n + i];
        }
    }
}

pub fn run(report: &mut Report) {
    let n = size(8192, 100);
    let a: Buffer<f32> = filled(n * n, |i| noise(i, 0) as f32);
    let mut variant = |name, transpose: fn(usize, &Buffer<f32>, &mut Buffer<f32>)| {
        let mut b = Buffer::filled(-1.0, n * n);
        report.ms(name, time(|| transpose(n, &a, &mut b)));
        let b = b.into_vec();
        report.check(all(n * n, |at| b[at] == noise(at % n * n + at / n, 0) as f32));
    };
    variant("reads in order", reading_in_order);
    variant("writes in order", writing_in_order);
}
