//! The product of two square `f32` matrices, in three spellings.

use crate::harness::Report;
use crate::inputs::{filled, sampled, uniform};
use crate::measure::{sample_step, size, time};
use offload::{Buffer, offload};

#[offload]
fn with_sum(n: usize, a: &Buffer<f32>, b: &Buffer<f32>, c: &mut Buffer<f32>) {
    #[target(collapse(2), nowait)]
    for i in 0..n {
        for j in 0..n {
            c[i * n + j] = (0..n).map(|k| a[i * n + k] * b[k * n + j]).sum();
        }
    }
}

#[offload]
fn with_loop(n: usize, a: &Buffer<f32>, b: &Buffer<f32>, c: &mut Buffer<f32>) {
    #[target(collapse(2), nowait)]
    for i in 0..n {
        for j in 0..n {
            let mut sum = 0.0;
            for k in 0..n {
                sum += a[i * n + k] * b[k * n + j];
            }
            c[i * n + j] = sum;
        }
    }
}

#[offload]
fn with_row_slice(n: usize, a: &Buffer<f32>, b: &Buffer<f32>, c: &mut Buffer<f32>) {
    #[target(collapse(2), nowait)]
    for i in 0..n {
        for j in 0..n {
            let row = &a[i * n..(i + 1) * n];
            let mut sum = 0.0;
            for (k, value) in row.iter().enumerate() {
                sum += value * b[k * n + j];
            }
            c[i * n + j] = sum;
        }
    }
}

pub fn run(report: &mut Report) {
    let n = size(4096, 128);
    // Small integers, so that the sums are exact in any order.
    let random = |salt| -> Buffer<f32> { filled(n * n, |i| uniform(i, salt, 0.0, 16.0).floor() as f32) };
    let (a, b) = (random(0), random(1));
    let mut variant = |name, multiply: fn(usize, &Buffer<f32>, &Buffer<f32>, &mut Buffer<f32>)| {
        let mut c = Buffer::filled(-1.0, n * n);
        report.ms(name, time(|| multiply(n, &a, &b, &mut c)));
        let c = c.into_vec();
        let want = |at: usize| (0..n).map(|k| a[at / n * n + k] * b[k * n + at % n]).sum::<f32>();
        report.check(sampled(n * n, sample_step(n * n), |at| c[at] == want(at)));
    };
    variant("map and sum", with_sum);
    variant("for loop", with_loop);
    variant("row slice", with_row_slice);
}
