//! The softmax of each row of an `f32` matrix, with `fast_math`, in three shapes.

use crate::harness::{Report, near};
use crate::inputs::{filled, sampled, uniform};
use crate::measure::{sample_step, size, time};
use offload::{Buffer, offload};

#[offload]
fn softmax(width: usize, x: &Buffer<f32>, y: &mut Buffer<f32>) {
    #[target(fast_math)]
    for (x, y) in x.chunks(width).zip(y.chunks_mut(width)) {
        let (mut top, mut sum) = (f32::NEG_INFINITY, 0.0);
        #[target(reduction(max: top))]
        for &v in x {
            top = top.max(v);
        }
        #[target(reduction(+: sum))]
        for &v in x {
            sum += (v - top).exp();
        }
        #[target]
        for (y, &v) in y.iter_mut().zip(x) {
            *y = (v - top).exp() / sum;
        }
    }
}

pub fn run(report: &mut Report) {
    let len = size(1 << 25, 1 << 13);
    let x: Buffer<f32> = filled(len, |i| uniform(i, 0, -4.0, 4.0) as f32);
    for (name, width) in [("short rows", 32), ("middling rows", size(1024, 256)), ("long rows", size(131_072, 4096))] {
        let mut y = Buffer::filled(f32::NAN, len);
        report.ms(name, time(|| softmax(width, &x, &mut y)));
        let (y, exp) = (y.into_vec(), |v: &f32| f64::from(*v).exp());
        let sums: Vec<f64> = filled(len / width, |row| x[row * width..][..width].iter().map(exp).sum());
        report
            .check(sampled(len, sample_step(len), |i| near(f64::from(y[i]) * sums[i / width] / exp(&x[i]), 1.0, 1e-4)));
    }
}
