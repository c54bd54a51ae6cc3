//! Regions on the CPU with their inner loops marked, against the same regions without those marks.

use crate::harness::{Report, median};
use crate::inputs::{filled, noise};
use offload::offload;

const LEN: usize = 1 << 24;
const REPETITIONS: usize = 20;

/// Defines the regions in a module, with these attributes before the inner loops that sum, find a maximum, or do neither.
macro_rules! regions {
    ($module:ident, [$($sum:tt)*], [$($top:tt)*], [$($plain:tt)*], $total:ident, $most:ident) => {
        mod $module {
            #[super::offload]
            pub fn gemv(width: usize, a: &[f32], y: &mut [f32]) {
                #[target]
                for row in 0..a.len() / width {
                    let mut $total = 0.0;
                    $($sum)*
                    for k in 0..width {
                        $total += a[row * width + k] * a[k];
                    }
                    y[row] = $total;
                }
            }

            #[super::offload]
            pub fn scale(width: usize, a: &[f32], y: &mut [f32]) {
                #[target]
                for row in 0..a.len() / width {
                    let factor = a[row * width];
                    $($plain)*
                    for k in 0..width {
                        y[row * width + k] = factor * a[row * width + k];
                    }
                }
            }

            #[super::offload]
            pub fn softmax(width: usize, x: &[f32], y: &mut [f32]) {
                #[target]
                for (x, y) in x.chunks(width).zip(y.chunks_mut(width)) {
                    let (mut $most, mut $total) = (f32::NEG_INFINITY, 0.0);
                    $($top)*
                    for &v in x {
                        $most = $most.max(v);
                    }
                    $($sum)*
                    for &v in x {
                        $total += (v - $most).exp();
                    }
                    $($plain)*
                    for (y, &v) in y.iter_mut().zip(x) {
                        *y = (v - $most).exp() / $total;
                    }
                }
            }
        }
    };
}

regions!(marked, [#[target(reduction(+: sum))]], [#[target(reduction(max: top))]], [#[target]], sum, top);
regions!(unmarked, [], [], [], sum, top);

type Region = fn(usize, &[f32], &mut [f32]);

pub fn run(report: &mut Report) {
    if offload::gpu_count() > 0 {
        return report.rerun_with("OFFLOAD_TARGET", "cpu");
    }
    let input: Vec<f32> = filled(LEN, |i| noise(i, 0) as f32);
    let regions: [(_, Region, Region); 3] = [
        ("gemv", marked::gemv, unmarked::gemv),
        ("scale", marked::scale, unmarked::scale),
        ("softmax", marked::softmax, unmarked::softmax),
    ];
    for (name, marked, unmarked) in regions {
        for width in [32, 1024] {
            let [got, want] = [("marked", marked), ("unmarked", unmarked)].map(|(variant, region)| {
                let mut output = vec![-1.0; LEN];
                let seconds = median(REPETITIONS, || region(std::hint::black_box(width), &input, &mut output));
                report.ms(&format!("{name}, rows of {width}, {variant}"), seconds);
                output
            });
            // One thread runs an inner loop in order, so even the sums have the same bits.
            report.check(got == want);
        }
    }
}
