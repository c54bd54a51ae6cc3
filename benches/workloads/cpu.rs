//! Regions on the CPU against the same loops written with rayon, on slices, `Vec`s and `Buffer`s.

use crate::harness::{Report, calls, median};
use crate::inputs::{all, counted, counters, filled};
use crate::jacobi::{self, relax};
use crate::mandelbrot::escape;
use crate::stream::{self, SCALE};
use crate::{latency, transfers};
use offload::{Buffer, offload};
use rayon::prelude::*;
use std::borrow::{Borrow, BorrowMut};
use std::ops::Deref;

const GRID: usize = 4096;
const LEN: usize = GRID * GRID;
const PICTURE: usize = 1024;
const REPETITIONS: usize = 20;

trait Element: Copy + Send + Sync {}
impl<T: Copy + Send + Sync> Element for T {}

/// One way to write the loops.
trait Loops {
    const NAME: &str;
    /// What a loop borrows.
    type Array<T: Element>: ?Sized;
    type Owner<T: Element>: From<Vec<T>> + Deref<Target = [T]> + BorrowMut<Self::Array<T>>;

    fn copy(a: &Self::Array<f64>, c: &mut Self::Array<f64>);
    fn mul(c: &Self::Array<f64>, b: &mut Self::Array<f64>);
    fn add(a: &Self::Array<f64>, b: &Self::Array<f64>, c: &mut Self::Array<f64>);
    fn triad(b: &Self::Array<f64>, c: &Self::Array<f64>, a: &mut Self::Array<f64>);
    fn dot(a: &Self::Array<f64>, b: &Self::Array<f64>) -> f64;
    fn jacobi(a: &Self::Array<f64>, b: &mut Self::Array<f64>);
    fn mandelbrot(counts: &mut Self::Array<i32>);
    fn integer_sum(x: &Self::Array<i32>) -> i64;
    fn increment(x: &mut Self::Array<i32>);
}

struct Rayon;

impl Loops for Rayon {
    const NAME: &str = "rayon";
    type Array<T: Element> = [T];
    type Owner<T: Element> = Vec<T>;

    fn copy(a: &[f64], c: &mut [f64]) {
        c.par_iter_mut().zip(a).for_each(|(c, a)| *c = *a);
    }

    fn mul(c: &[f64], b: &mut [f64]) {
        b.par_iter_mut().zip(c).for_each(|(b, c)| *b = SCALE * c);
    }

    fn add(a: &[f64], b: &[f64], c: &mut [f64]) {
        c.par_iter_mut().zip(a).zip(b).for_each(|((c, a), b)| *c = a + b);
    }

    fn triad(b: &[f64], c: &[f64], a: &mut [f64]) {
        a.par_iter_mut().zip(b).zip(c).for_each(|((a, b), c)| *a = b + SCALE * c);
    }

    fn dot(a: &[f64], b: &[f64]) -> f64 {
        a.par_iter().zip(b).map(|(a, b)| a * b).sum()
    }

    fn jacobi(a: &[f64], b: &mut [f64]) {
        b.par_chunks_mut(GRID).enumerate().take(GRID - 1).skip(1).for_each(|(row, line)| {
            for col in 1..GRID - 1 {
                line[col] = relax::<GRID>(a, row * GRID + col);
            }
        });
    }

    fn mandelbrot(counts: &mut [i32]) {
        counts.par_chunks_mut(PICTURE).enumerate().for_each(|(row, line)| {
            for col in 0..PICTURE {
                line[col] = escape::<PICTURE>(row, col);
            }
        });
    }

    fn integer_sum(x: &[i32]) -> i64 {
        x.par_iter().map(|&x| i64::from(x)).sum()
    }

    fn increment(x: &mut [i32]) {
        x.par_iter_mut().for_each(|x| *x += 1);
    }
}

/// The same regions for each kind of array, since a region must know which kind it writes.
macro_rules! regions {
    ($loops:ident, $name:literal, $array:ty, $owner:ty) => {
        struct $loops;

        #[offload]
        impl Loops for $loops {
            const NAME: &str = $name;
            type Array<T: Element> = $array;
            type Owner<T: Element> = $owner;

            fn copy(a: &Self::Array<f64>, c: &mut Self::Array<f64>) {
                #[target]
                for i in 0..c.len() {
                    c[i] = a[i];
                }
            }

            fn mul(c: &Self::Array<f64>, b: &mut Self::Array<f64>) {
                #[target]
                for i in 0..b.len() {
                    b[i] = SCALE * c[i];
                }
            }

            fn add(a: &Self::Array<f64>, b: &Self::Array<f64>, c: &mut Self::Array<f64>) {
                #[target]
                for i in 0..c.len() {
                    c[i] = a[i] + b[i];
                }
            }

            fn triad(b: &Self::Array<f64>, c: &Self::Array<f64>, a: &mut Self::Array<f64>) {
                #[target]
                for i in 0..a.len() {
                    a[i] = b[i] + SCALE * c[i];
                }
            }

            fn dot(a: &Self::Array<f64>, b: &Self::Array<f64>) -> f64 {
                let mut sum = 0.0;
                #[target(reduction(+: sum))]
                for i in 0..a.len() {
                    sum += a[i] * b[i];
                }
                sum
            }

            fn jacobi(a: &Self::Array<f64>, b: &mut Self::Array<f64>) {
                #[target(collapse(2))]
                for row in 1..GRID - 1 {
                    for col in 1..GRID - 1 {
                        b[row * GRID + col] = relax::<GRID>(a, row * GRID + col);
                    }
                }
            }

            fn mandelbrot(counts: &mut Self::Array<i32>) {
                #[target(collapse(2))]
                for row in 0..PICTURE {
                    for col in 0..PICTURE {
                        counts[row * PICTURE + col] = escape::<PICTURE>(row, col);
                    }
                }
            }

            fn integer_sum(x: &Self::Array<i32>) -> i64 {
                let mut sum = 0;
                #[target(reduction(+: sum))]
                for i in 0..x.len() {
                    sum += i64::from(x[i]);
                }
                sum
            }

            fn increment(x: &mut Self::Array<i32>) {
                #[target]
                for i in 0..x.len() {
                    x[i] += 1;
                }
            }
        }
    };
}

regions!(Slices, "slices", [T], Vec<T>);
regions!(Vecs, "Vec", Vec<T>, Vec<T>);
regions!(Buffers, "Buffer", Buffer<T>, Buffer<T>);

fn time<L: Loops>(report: &Report, name: &str, work: impl FnMut()) {
    report.ms(&format!("{name}, {}", L::NAME), median(REPETITIONS, work));
}

fn measure<L: Loops>(report: &mut Report) {
    let untouched = || -> L::Owner<f64> { filled(LEN, |_| jacobi::UNTOUCHED) };
    let mut a: L::Owner<f64> = filled(LEN, stream::first_a);
    let (mut b, mut c, mut dot) = (untouched(), untouched(), 0.0);
    time::<L>(report, "copy", || L::copy(a.borrow(), c.borrow_mut()));
    time::<L>(report, "mul", || L::mul(c.borrow(), b.borrow_mut()));
    time::<L>(report, "add", || L::add(a.borrow(), b.borrow(), c.borrow_mut()));
    time::<L>(report, "triad", || L::triad(b.borrow(), c.borrow(), a.borrow_mut()));
    time::<L>(report, "dot", || dot = L::dot(a.borrow(), b.borrow()));
    report.check(stream::verify(&a, &b, dot));

    let mut b = untouched();
    time::<L>(report, "jacobi", || L::jacobi(a.borrow(), b.borrow_mut()));
    report.check(jacobi::verify::<GRID>(&a, &b));

    let mut counts: L::Owner<i32> = filled(PICTURE * PICTURE, |_| -1);
    time::<L>(report, "mandelbrot", || L::mandelbrot(counts.borrow_mut()));
    let counts: &[i32] = &counts;
    report.check(all(counts.len(), |i| counts[i] == escape::<PICTURE>(i / PICTURE, i % PICTURE)));

    let x: L::Owner<i32> = filled(LEN, |i| i as i32);
    let mut sum = 0;
    time::<L>(report, "integer sum", || sum = L::integer_sum(x.borrow()));
    report.check(sum == (LEN * (LEN - 1) / 2) as i64);

    let mut x: L::Owner<i32> = counters(transfers::SMALL_LEN).into();
    report.us(&format!("tiny, {}", L::NAME), median(latency::REPETITIONS, || L::increment(x.borrow_mut())));
    report.check(counted(&x, calls(latency::REPETITIONS)));
}

pub fn run(report: &mut Report) {
    if offload::gpu_count() > 0 {
        return report.rerun_with("OFFLOAD_TARGET", "cpu");
    }
    measure::<Rayon>(report);
    measure::<Slices>(report);
    measure::<Vecs>(report);
    measure::<Buffers>(report);
}
