//! The Laplacian of an `f32` cube by finite differences of order 8.

use crate::harness::{Report, near};
use crate::inputs::{filled, noise, sampled};
use crate::measure::{size, time};
use offload::{Buffer, offload};

const COEFFICIENTS: [f32; 5] = [-205.0 / 72.0, 8.0 / 5.0, -1.0 / 5.0, 8.0 / 315.0, -1.0 / 560.0];

#[offload]
fn laplacian(n: usize, u: &Buffer<f32>, out: &mut Buffer<f32>) {
    #[target(collapse(3))]
    for z in 4..n - 4 {
        for y in 4..n - 4 {
            for x in 4..n - 4 {
                let c = (z * n + y) * n + x;
                let mut sum = 3.0 * COEFFICIENTS[0] * u[c];
                for r in 1..=4 {
                    sum += COEFFICIENTS[r]
                        * (u[c - r] + u[c + r] + u[c - r * n] + u[c + r * n] + u[c - r * n * n] + u[c + r * n * n]);
                }
                out[c] = sum;
            }
        }
    }
}

pub fn run(report: &mut Report) {
    let n = size(512, 22);
    let u: Buffer<f32> = filled(n.pow(3), |i| noise(i, 0) as f32);
    let mut out = Buffer::filled(-1.0, u.len());
    report.ms("plain", time(|| laplacian(n, &u, &mut out)));
    let out = out.into_vec();
    report.check(sampled(out.len(), size(61, 1), |c| {
        if [c % n, c / n % n, c / n / n].iter().any(|at| !(4..n - 4).contains(at)) {
            return out[c] == -1.0;
        }
        let along =
            |stride| (0..9).map(|k: usize| COEFFICIENTS[k.abs_diff(4)] * u[c + k * stride - 4 * stride]).sum::<f32>();
        near(out[c], along(1) + along(n) + along(n * n), 1e-4)
    }));
}
