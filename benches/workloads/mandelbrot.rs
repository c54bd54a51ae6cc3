//! Iteration counts on [-2, 1] × [-1.5, 1.5]: arithmetic with a divergent loop.

use crate::harness::{Report, median};
use crate::inputs::count_bad;
use offload::{Buffer, offload};

const SIDE: usize = 4096;

pub fn escape<const SIDE: usize>(row: usize, col: usize) -> i32 {
    let step = 3.0 / SIDE as f32;
    let (cx, cy) = (-2.0 + col as f32 * step, -1.5 + row as f32 * step);
    let (mut x, mut y, mut count) = (0.0_f32, 0.0_f32, 0);
    while count < 256 && x * x + y * y <= 4.0 {
        (x, y) = (x * x - y * y + cx, 2.0 * x * y + cy);
        count += 1;
    }
    count
}

#[offload]
fn draw(counts: &mut Buffer<i32>) {
    #[target(collapse(2))]
    for row in 0..SIDE {
        for col in 0..SIDE {
            counts[row * SIDE + col] = escape::<SIDE>(row, col);
        }
    }
}

#[offload]
fn draw_fast(counts: &mut Buffer<i32>) {
    #[target(collapse(2), fast_math)]
    for row in 0..SIDE {
        for col in 0..SIDE {
            counts[row * SIDE + col] = escape::<SIDE>(row, col);
        }
    }
}

pub fn run(report: &mut Report) {
    const SAMPLES: usize = SIDE * SIDE / 61;
    let mut variant = |name, draw: fn(&mut Buffer<i32>), may_differ| {
        let mut counts = Buffer::filled(-1, SIDE * SIDE);
        report.ms(name, median(50, || draw(&mut counts)));
        let counts = counts.into_vec();
        let differ = count_bad(SAMPLES, |k| counts[k * 61] == escape::<SIDE>(k * 61 / SIDE, k * 61 % SIDE));
        report.check(differ <= may_differ);
    };
    variant("plain", draw, 0);
    // Fused multiply-adds change a few pixels on the boundary.
    variant("fast_math", draw_fast, SAMPLES / 200);
}
