//! Blocked LU decomposition in place, with no pivoting.

use crate::harness::{Report, near};
use crate::inputs::{filled, sampled};
use crate::measure::{median_trial, restore, sample_step, size, waited};
use offload::{Buffer, offload};

const B: usize = 16;

#[offload]
fn decompose(n: usize, a: &mut Buffer<f32>) {
    for o in (0..n).step_by(B) {
        // The diagonal block, by one iteration, so that it stays on the GPU.
        #[target(shared(a), nowait)]
        for _ in 0..1 {
            for k in o..o + B {
                for i in k + 1..o + B {
                    a[i * n + k] /= a[k * n + k];
                    for j in k + 1..o + B {
                        a[i * n + j] -= a[i * n + k] * a[k * n + j];
                    }
                }
            }
        }
        // The rows of U to its right.
        #[target(nowait)]
        for j in o + B..n {
            for i in o + 1..o + B {
                for k in o..i {
                    a[i * n + j] -= a[i * n + k] * a[k * n + j];
                }
            }
        }
        // The columns of L below it.
        #[target(nowait)]
        for i in o + B..n {
            for j in o..o + B {
                for k in o..j {
                    a[i * n + j] -= a[i * n + k] * a[k * n + j];
                }
                a[i * n + j] /= a[j * n + j];
            }
        }
        #[target(collapse(2), nowait)]
        for i in o + B..n {
            for j in o + B..n {
                a[i * n + j] -= (o..o + B).map(|k| a[i * n + k] * a[k * n + j]).sum::<f32>();
            }
        }
    }
}

pub fn run(report: &mut Report) {
    let n = B * size(512, 17);
    let decay: Vec<f32> = filled(n, |distance| 10.0 * (-0.001 * distance as f32).exp());
    let original: Buffer<f32> = filled(n * n, |at| decay[(at / n).abs_diff(at % n)]);
    let mut a = Buffer::filled(0.0, n * n);
    let trial = || {
        restore(&original, &mut a);
        waited(|| decompose(n, &mut a))
    };
    report.ms("plain", median_trial(trial));
    let a = a.into_vec();
    report.check(sampled(n * n, sample_step(n * n), |at| {
        let (i, j) = (at / n, at % n);
        let lower = |k: usize| if k == i { 1.0 } else { f64::from(a[i * n + k]) };
        let product: f64 = (0..=i.min(j)).map(|k| lower(k) * f64::from(a[k * n + j])).sum();
        near(product - f64::from(original[at]), 0.0, 1e-3)
    }));
}
