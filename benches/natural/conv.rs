//! The forward pass of a convolutional layer, computed directly.

use crate::harness::Report;
use crate::inputs::{filled, sampled, uniform};
use crate::measure::{sample_step, size, time};
use offload::{Buffer, offload};

#[derive(Clone, Copy)]
struct Layer {
    batch: usize,
    inputs: usize,
    outputs: usize,
    side: usize,
    window: usize,
}

impl Layer {
    fn out_side(&self) -> usize {
        self.side - self.window + 1
    }

    fn pixel(&self, images: &[f32], filters: &[f32], [image, filter, y, x]: [usize; 4]) -> f32 {
        let Self { inputs, side, window, .. } = *self;
        let mut sum = 0.0;
        for channel in 0..inputs {
            for dy in 0..window {
                for dx in 0..window {
                    sum += images[((image * inputs + channel) * side + y + dy) * side + x + dx]
                        * filters[((filter * inputs + channel) * window + dy) * window + dx];
                }
            }
        }
        sum
    }
}

#[offload]
fn forward(layer: Layer, images: &Buffer<f32>, filters: &Buffer<f32>, out: &mut Buffer<f32>) {
    let side = layer.out_side();
    #[target(collapse(4), nowait)]
    for image in 0..layer.batch {
        for filter in 0..layer.outputs {
            for y in 0..side {
                for x in 0..side {
                    out[((image * layer.outputs + filter) * side + y) * side + x] =
                        layer.pixel(images, filters, [image, filter, y, x]);
                }
            }
        }
    }
}

pub fn run(report: &mut Report) {
    let (batch, inputs, outputs) = (size(32, 2), size(96, 3), size(256, 8));
    let layer = std::hint::black_box(Layer { batch, inputs, outputs, side: size(26, 20), window: 5 });
    let side = layer.out_side();
    // Small integers, so that the sums are exact in any order.
    let images: Buffer<f32> = filled(batch * inputs * layer.side.pow(2), |i| uniform(i, 0, 0.0, 13.0).floor() as f32);
    let filters: Buffer<f32> =
        filled(outputs * inputs * layer.window.pow(2), |i| uniform(i, 1, 0.0, 31.0).floor() as f32);
    let mut out = Buffer::filled(-1.0, batch * outputs * side * side);
    report.ms("plain", time(|| forward(layer, &images, &filters, &mut out)));
    let out = out.into_vec();
    report.check(sampled(out.len(), sample_step(out.len()), |at| {
        let map = at / side / side;
        out[at] == layer.pixel(&images, &filters, [map / outputs, map % outputs, at / side % side, at % side])
    }));
}
