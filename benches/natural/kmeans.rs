//! The assignment step of k-means: the nearest of 64 centres, for points of 16 `f32`.

use crate::harness::Report;
use crate::inputs::{filled, noise, sampled};
use crate::measure::{size, time};
use offload::{Buffer, offload};

const DIMENSIONS: usize = 16;

type Point = [f32; DIMENSIONS];

fn squared_distance(a: &Point, b: &Point) -> f32 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum()
}

#[offload]
fn assign(points: &Buffer<Point>, centres: &Buffer<Point>, labels: &mut Buffer<u32>) {
    #[target]
    for i in 0..points.len() {
        let (mut nearest, mut least) = (0, f32::INFINITY);
        for (k, centre) in centres.iter().enumerate() {
            let distance = squared_distance(&points[i], centre);
            if distance < least {
                nearest = k;
                least = distance;
            }
        }
        labels[i] = nearest as u32;
    }
}

pub fn run(report: &mut Report) {
    let random = |len, salt| -> Buffer<Point> {
        filled(len, |i| std::array::from_fn(|d| noise(i * DIMENSIONS + d, salt) as f32))
    };
    let (points, centres) = (random(size(1 << 22, 300), 0), random(64, 1));
    let mut labels = Buffer::filled(u32::MAX, points.len());
    report.ms("plain", time(|| assign(&points, &centres, &mut labels)));
    let labels = labels.into_vec();
    report.check(sampled(points.len(), size(61, 1), |i| {
        let distance = |centre| squared_distance(&points[i], centre);
        let is_nearest = |chosen| centres.iter().all(|other| distance(chosen) <= distance(other) + 1e-5);
        centres.get(labels[i] as usize).is_some_and(is_nearest)
    }));
}
