//! A 5 x 5 convolution of an `f32` image that has a border of two pixels.

use crate::harness::{Report, near};
use crate::inputs::{filled, noise, sampled};
use crate::measure::{size, time};
use offload::{Buffer, offload};

#[offload]
fn convolve(n: usize, weights: &[[f32; 5]; 5], image: &Buffer<f32>, out: &mut Buffer<f32>) {
    #[target(collapse(2))]
    for y in 0..n {
        for x in 0..n {
            let mut sum = 0.0;
            for dy in 0..5 {
                for dx in 0..5 {
                    sum += weights[dy][dx] * image[(y + dy) * (n + 4) + x + dx];
                }
            }
            out[y * n + x] = sum;
        }
    }
}

pub fn run(report: &mut Report) {
    let n = size(8192, 50);
    let weights = std::array::from_fn(|dy| std::array::from_fn(|dx| noise(5 * dy + dx, 1) as f32));
    let image: Buffer<f32> = filled((n + 4).pow(2), |i| noise(i, 0) as f32);
    let mut out = Buffer::filled(-1.0, n * n);
    report.ms("plain", time(|| convolve(n, &weights, &image, &mut out)));
    let out = out.into_vec();
    report.check(sampled(n * n, size(61, 1), |at| {
        let term = |k: usize| weights[k / 5][k % 5] * image[(at / n + k / 5) * (n + 4) + at % n + k % 5];
        near(out[at], (0..25).map(term).sum::<f32>(), 1e-5)
    }));
}
