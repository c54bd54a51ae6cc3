//! The vertical pass of a separable filter on an `f32` image, which leaves out the taps that lie beyond the border.

use crate::harness::{Report, near};
use crate::inputs::{filled, noise, sampled};
use crate::measure::{size, time};
use offload::{Buffer, offload};

const RADIUS: i32 = 8;

#[offload]
fn filter_columns(width: usize, height: usize, taps: &[f32; 17], image: &Buffer<f32>, out: &mut Buffer<f32>) {
    #[target(collapse(2))]
    for y in 0..height {
        for x in 0..width {
            let mut sum = 0.0;
            for offset in -RADIUS..=RADIUS {
                let row = y as i32 + offset;
                if row >= 0 && row < height as i32 {
                    sum += image[row as usize * width + x] * taps[(offset + RADIUS) as usize];
                }
            }
            out[y * width + x] = sum;
        }
    }
}

pub fn run(report: &mut Report) {
    let n = size(8192, 64);
    let taps = std::array::from_fn(|k| noise(k, 1) as f32);
    let image: Buffer<f32> = filled(n * n, |i| noise(i, 0) as f32);
    let mut out = Buffer::filled(-1.0, n * n);
    report.ms("plain", time(|| filter_columns(n, n, &taps, &image, &mut out)));
    let out = out.into_vec();
    report.check(sampled(n * n, size(61, 1), |at| {
        let term = |k: usize| Some(image.get((at + k * n).checked_sub(RADIUS as usize * n)?)? * taps[k]);
        near(out[at], (0..taps.len()).filter_map(term).sum::<f32>(), 1e-5)
    }));
}
