//! One seven-point sweep over the interior of an `f64` cube.

use crate::harness::{Report, near};
use crate::inputs::{filled, noise, sampled};
use crate::measure::{size, time};
use offload::{Buffer, offload};

#[offload]
fn sweep(n: usize, a: &Buffer<f64>, b: &mut Buffer<f64>) {
    #[target(collapse(3))]
    for z in 1..n - 1 {
        for y in 1..n - 1 {
            for x in 1..n - 1 {
                let c = (z * n + y) * n + x;
                b[c] = 0.4 * a[c] + 0.1 * (a[c - 1] + a[c + 1] + a[c - n] + a[c + n] + a[c - n * n] + a[c + n * n]);
            }
        }
    }
}

pub fn run(report: &mut Report) {
    let n = size(512, 20);
    let a: Buffer<f64> = filled(n.pow(3), |i| noise(i, 0));
    let mut b = Buffer::filled(-1.0, a.len());
    report.ms("plain", time(|| sweep(n, &a, &mut b)));
    let b = b.into_vec();
    report.check(sampled(b.len(), size(61, 1), |c| {
        if [c % n, c / n % n, c / n / n].iter().any(|at| !(1..n - 1).contains(at)) {
            return b[c] == -1.0;
        }
        let around: f64 = [1, n, n * n].iter().map(|stride| a[c - stride] + a[c + stride]).sum();
        near(b[c], 0.4 * a[c] + 0.1 * around, 1e-14)
    }));
}
