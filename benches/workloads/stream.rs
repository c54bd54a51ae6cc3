//! Memory bandwidth: copy, mul, add, triad and dot on arrays of 1 GiB each.

use crate::harness::{Report, median, near};
use crate::inputs::{all, filled, uniform};
use offload::{Buffer, offload};
use rayon::prelude::*;
use std::ops::{Add, Mul};

const ARRAY_BYTES: usize = 1 << 30;
pub const SCALE: f64 = 0.4;

pub trait Real: Copy + Send + Sync + Add<Output = Self> + Mul<Output = Self> + Into<f64> {
    const NAME: &str;
    const TOLERANCE: f64;
    fn rounded(value: f64) -> Self;
}

impl Real for f64 {
    const NAME: &str = "f64";
    const TOLERANCE: f64 = 1e-14;
    fn rounded(value: f64) -> Self {
        value
    }
}

impl Real for f32 {
    const NAME: &str = "f32";
    const TOLERANCE: f64 = 1e-6;
    fn rounded(value: f64) -> Self {
        value as f32
    }
}

#[offload]
fn copy<T: Real>(a: &Buffer<T>, c: &mut Buffer<T>) {
    #[target]
    for i in 0..c.len() {
        c[i] = a[i];
    }
}

#[offload]
fn mul<T: Real>(scale: T, c: &Buffer<T>, b: &mut Buffer<T>) {
    #[target]
    for i in 0..b.len() {
        b[i] = scale * c[i];
    }
}

#[offload]
fn add<T: Real>(a: &Buffer<T>, b: &Buffer<T>, c: &mut Buffer<T>) {
    #[target]
    for i in 0..c.len() {
        c[i] = a[i] + b[i];
    }
}

#[offload]
pub fn triad<T: Real>(scale: T, b: &Buffer<T>, c: &Buffer<T>, a: &mut Buffer<T>) {
    #[target]
    for i in 0..a.len() {
        a[i] = b[i] + scale * c[i];
    }
}

/// Sums in `f64`, since an `f32` cannot count this many terms.
#[offload]
fn dot<T: Real>(a: &Buffer<T>, b: &Buffer<T>) -> f64 {
    let mut sum = 0.0_f64;
    #[target(reduction(+: sum))]
    for i in 0..a.len() {
        let product: f64 = (a[i] * b[i]).into();
        sum += product;
    }
    sum
}

pub fn first_a(i: usize) -> f64 {
    uniform(i, 0, 1.0, 2.0)
}

/// Whether `a`, `b` and `dot` are what the five loops make of `first_a`.
pub fn verify<T: Real>(a: &[T], b: &[T], dot: f64) -> bool {
    let want: f64 = a.par_iter().zip(b).map(|(&a, &b)| (a * b).into()).sum();
    near(dot, want, 1e-9) && all(a.len(), |i| near(a[i], first_a(i) * (2.0 * SCALE + SCALE * SCALE), T::TOLERANCE))
}

fn run_in<T: Real>(report: &mut Report) {
    let len = ARRAY_BYTES / size_of::<T>();
    let (scale, poison) = (T::rounded(SCALE), T::rounded(-1.0));
    let mut a: Buffer<T> = filled(len, |i| T::rounded(first_a(i)));
    let (mut b, mut c) = (Buffer::filled(poison, len), Buffer::filled(poison, len));
    let mut sum = 0.0;
    let rate = |name: &str, arrays: usize, seconds: f64| {
        report.figure(&format!("{name} {}", T::NAME), (arrays * ARRAY_BYTES) as f64 / seconds / 1e9, "GB/s");
    };
    rate("copy", 2, median(50, || copy(&a, &mut c)));
    rate("mul", 2, median(50, || mul(scale, &c, &mut b)));
    rate("add", 3, median(50, || add(&a, &b, &mut c)));
    rate("triad", 3, median(50, || triad(scale, &b, &c, &mut a)));
    rate("dot", 2, median(50, || sum = dot(&a, &b)));
    report.check(verify(&a, &b, sum));
}

pub fn run(report: &mut Report) {
    run_in::<f64>(report);
    run_in::<f32>(report);
}
