//! One five-point sweep over the interior of a grid.

use crate::harness::{Report, median};
use crate::inputs::{all, filled, uniform};
use offload::{Buffer, offload};

const SIDE: usize = 8192;
/// What the output holds where the sweep must not write.
pub const UNTOUCHED: f64 = -1.0;

pub fn relax<const SIDE: usize>(a: &[f64], i: usize) -> f64 {
    0.2 * (a[i] + a[i - 1] + a[i + 1] + a[i - SIDE] + a[i + SIDE])
}

#[offload]
fn sweep(a: &Buffer<f64>, b: &mut Buffer<f64>) {
    #[target(collapse(2))]
    for row in 1..SIDE - 1 {
        for col in 1..SIDE - 1 {
            b[row * SIDE + col] = relax::<SIDE>(a, row * SIDE + col);
        }
    }
}

pub fn verify<const SIDE: usize>(a: &[f64], b: &[f64]) -> bool {
    let inside = |k: usize| (1..SIDE - 1).contains(&k);
    all(SIDE * SIDE, |i| b[i] == if inside(i / SIDE) && inside(i % SIDE) { relax::<SIDE>(a, i) } else { UNTOUCHED })
}

pub fn run(report: &mut Report) {
    let a: Buffer<f64> = filled(SIDE * SIDE, |i| uniform(i, 0, 1.0, 2.0));
    let mut b = Buffer::filled(UNTOUCHED, SIDE * SIDE);
    report.ms("plain", median(50, || sweep(&a, &mut b)));
    report.check(verify::<SIDE>(&a, &b));
}
