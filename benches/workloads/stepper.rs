//! Time steppers whose kernels are so small that launching them is what takes the time.

use crate::harness::{Report, calls, median, quick};
use crate::inputs::{filled, noise, sampled};
use offload::{Buffer, offload};

const LEN: usize = 1 << 14;
const KERNELS: usize = 8;

fn steps() -> usize {
    if quick() { 12 } else { 2000 }
}

/// It differs in every step.
fn argument(step: usize) -> f64 {
    noise(step, 1) * 1e-3
}

/// The factors' product is about 1, so a stale or missed value shows in the final bits.
fn stage(k: usize, x: f64, a: f64) -> f64 {
    let weight = if k % 2 == 1 { -(k as f64) } else { k as f64 + 1.0 };
    x.mul_add(1.0 + (k as f64 - 3.5) * 1e-4, a * weight)
}

#[offload(nowait)]
fn start_stage<const K: usize>(a: f64, from: &Buffer<f64>, to: &mut Buffer<f64>) {
    #[target]
    for i in 0..to.len() {
        to[i] = stage(K, from[i], a);
    }
}

fn start_step(step: usize, x: &mut Buffer<f64>, y: &mut Buffer<f64>) {
    let a = argument(step);
    start_stage::<0>(a, x, y);
    start_stage::<1>(a, y, x);
    start_stage::<2>(a, x, y);
    start_stage::<3>(a, y, x);
    start_stage::<4>(a, x, y);
    start_stage::<5>(a, y, x);
    start_stage::<6>(a, x, y);
    start_stage::<7>(a, y, x);
}

#[offload]
fn run_steps(steps_between_waits: usize, x: &mut Buffer<f64>, y: &mut Buffer<f64>) {
    for first in (0..steps()).step_by(steps_between_waits) {
        #[taskgroup]
        for step in first..first + steps_between_waits {
            start_step(step, x, y);
        }
    }
}

#[offload(nowait)]
fn start_mean(a: &Buffer<f64>, b: &Buffer<f64>, to: &mut Buffer<f64>) {
    #[target]
    for i in 0..to.len() {
        to[i] = 0.5 * (a[i] + b[i]);
    }
}

/// In each step, two regions read what the last has written, and a third joins their results.
#[offload]
fn run_forks(x: &mut Buffer<f64>, [left, right]: &mut [Buffer<f64>; 2]) {
    #[taskgroup]
    for step in 0..steps() {
        start_stage::<3>(argument(step), x, left);
        start_stage::<4>(argument(step), x, right);
        start_mean(left, right, x);
    }
}

/// Whether `x` has gone through all steps of all calls.
fn is_right(x: &[f64], step: impl Fn(f64, f64) -> f64 + Sync) -> bool {
    let arguments = || (0..calls(5)).flat_map(|_| (0..steps()).map(argument));
    sampled(LEN, 61, |i| x[i] == arguments().fold(noise(i, 0), &step))
}

pub fn run(report: &mut Report) {
    let start = || -> Buffer<f64> { filled(LEN, |i| noise(i, 0)) };
    for (variant, steps_between_waits) in [("one wait", steps()), ("a wait in each step", 1)] {
        let (mut x, mut y) = (start(), start());
        let time = median(5, || run_steps(steps_between_waits, &mut x, &mut y));
        report.us(variant, time / (steps() * KERNELS) as f64);
        report.check(is_right(&x, |x, a| (0..KERNELS).fold(x, |x, k| stage(k, x, a))));
    }

    let (mut x, mut sides) = (start(), [start(), start()]);
    report.us("forks", median(5, || run_forks(&mut x, &mut sides)) / (steps() * 3) as f64);
    report.check(is_right(&x, |x, a| 0.5 * (stage(3, x, a) + stage(4, x, a))));
}
