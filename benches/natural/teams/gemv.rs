//! An `f32` matrix times a vector, in three shapes.

use crate::harness::Report;
use crate::inputs::{filled, sampled, uniform};
use crate::measure::{sample_step, size, time};
use offload::{Buffer, offload};

#[offload]
fn multiply(a: &Buffer<f32>, x: &Buffer<f32>, y: &mut Buffer<f32>) {
    let width = x.len();
    #[target]
    for row in 0..y.len() {
        let mut sum = 0.0;
        #[target(reduction(+: sum))]
        for k in 0..width {
            sum += a[row * width + k] * x[k];
        }
        y[row] = sum;
    }
}

pub fn run(report: &mut Report) {
    let len = size(1 << 28, 1 << 14);
    // Small integers, so that the sums are exact in any order.
    let random = |len, salt| -> Buffer<f32> { filled(len, |i| uniform(i, salt, 0.0, 4.0).floor() as f32) };
    let a = random(len, 0);
    for (name, width) in [("short rows", 64), ("middling rows", size(1 << 14, 256)), ("long rows", size(1 << 20, 4096))]
    {
        let (x, mut y) = (random(width, 1), Buffer::filled(-1.0, len / width));
        report.ms(name, time(|| multiply(&a, &x, &mut y)));
        let (y, x) = (y.into_vec(), x.into_vec());
        let want = |row: usize| a[row * width..][..width].iter().zip(&x).map(|(a, x)| a * x).sum::<f32>();
        report.check(sampled(y.len(), sample_step(y.len()), |row| y[row] == want(row)));
    }
}
