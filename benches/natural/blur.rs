//! A weighted blur of an `f32` image, with clamped borders and a radius that is known only at run time.

use crate::harness::{Report, near};
use crate::inputs::{filled, noise, sampled};
use crate::measure::{size, time};
use offload::{Buffer, offload};

#[offload]
fn blur(width: usize, height: usize, radius: i32, weights: &Buffer<f32>, image: &Buffer<f32>, out: &mut Buffer<f32>) {
    #[target(collapse(2))]
    for y in 0..height {
        for x in 0..width {
            let mut sum = 0.0;
            for dy in -radius..=radius {
                for dx in -radius..=radius {
                    let row = (y as i32 + dy).clamp(0, height as i32 - 1) as usize;
                    let column = (x as i32 + dx).clamp(0, width as i32 - 1) as usize;
                    let weight = weights[((dy + radius) * (2 * radius + 1) + dx + radius) as usize];
                    sum += weight * image[row * width + column];
                }
            }
            out[y * width + x] = sum;
        }
    }
}

pub fn run(report: &mut Report) {
    let (n, radius) = (size(4096, 128), size(4, 2));
    let window = 2 * radius + 1;
    let weights: Buffer<f32> = filled(window * window, |k| noise(k, 1) as f32);
    let image: Buffer<f32> = filled(n * n, |i| noise(i, 0) as f32);
    let mut out = Buffer::filled(-1.0, n * n);
    report.ms("plain", time(|| blur(n, n, radius as i32, &weights, &image, &mut out)));
    let out = out.into_vec();
    let inside = |shifted: usize| shifted.saturating_sub(radius).min(n - 1);
    report.check(sampled(n * n, size(61, 1), |at| {
        let term = |k: usize| weights[k] * image[inside(at / n + k / window) * n + inside(at % n + k % window)];
        near(out[at], (0..weights.len()).map(term).sum::<f32>(), 1e-5)
    }));
}
