//! The product of two square `f32` matrices through local tiles of 32 by 32.

use crate::harness::Report;
use crate::inputs::{filled, sampled, uniform};
use crate::measure::{sample_step, size, time};
use offload::{Buffer, offload};

const SIDE: usize = 32;

#[offload]
fn multiply(n: usize, a: &Buffer<f32>, b: &Buffer<f32>, c: &mut Buffer<f32>) {
    #[target(collapse(2))]
    for top in (0..n).step_by(SIDE) {
        for left in (0..n).step_by(SIDE) {
            let (mut of_a, mut of_b, mut sums) = ([[0.0; SIDE]; SIDE], [[0.0; SIDE]; SIDE], [[0.0; SIDE]; SIDE]);
            for first in (0..n).step_by(SIDE) {
                #[target(collapse(2))]
                for j in 0..SIDE {
                    for i in 0..SIDE {
                        of_a[j][i] = a[(top + j) * n + first + i];
                        of_b[j][i] = b[(first + j) * n + left + i];
                    }
                }
                #[target(collapse(2))]
                for j in 0..SIDE {
                    for i in 0..SIDE {
                        for k in 0..SIDE {
                            sums[j][i] += of_a[j][k] * of_b[k][i];
                        }
                    }
                }
            }
            #[target(collapse(2))]
            for j in 0..SIDE {
                for i in 0..SIDE {
                    c[(top + j) * n + left + i] = sums[j][i];
                }
            }
        }
    }
}

pub fn run(report: &mut Report) {
    let n = size(4096, 64);
    // Small integers, so that the sums are exact in any order.
    let random = |salt| -> Buffer<f32> { filled(n * n, |i| uniform(i, salt, 0.0, 16.0).floor() as f32) };
    let (a, b, mut c) = (random(0), random(1), Buffer::filled(-1.0, n * n));
    report.ms("plain", time(|| multiply(n, &a, &b, &mut c)));
    let c = c.into_vec();
    report.check(sampled(n * n, sample_step(n * n), |at| {
        let (row, column) = (at / n, at % n);
        c[at] == (0..n).map(|k| a[row * n + k] * b[k * n + column]).sum::<f32>()
    }));
}
