//! The first steps of Floyd-Warshall on a dense `u32` matrix, in place and between two arrays. The time is one step's.

use crate::harness::Report;
use crate::inputs::{all, filled, uniform};
use crate::measure::{median_trial, restore, size, waited};
use offload::{Buffer, offload};

/// Row and column `k` never improve, so what other iterations read is not written.
#[offload]
fn step_in_place(n: usize, k: usize, distance: &mut Buffer<u32>) {
    #[target(collapse(2), shared(distance))]
    for i in 0..n {
        for j in 0..n {
            let through = distance[i * n + k] + distance[k * n + j];
            if through < distance[i * n + j] {
                distance[i * n + j] = through;
            }
        }
    }
}

#[offload]
fn step(n: usize, k: usize, distance: &Buffer<u32>, next: &mut Buffer<u32>) {
    #[target(collapse(2))]
    for i in 0..n {
        for j in 0..n {
            next[i * n + j] = distance[i * n + j].min(distance[i * n + k] + distance[k * n + j]);
        }
    }
}

/// Repeats the steps among the pivots and a sample of the other vertices, whose distances depend on no more.
fn right(n: usize, steps: usize, edges: &[u32], got: &[u32]) -> bool {
    let kept: Vec<usize> = (0..steps).chain((steps..n).step_by(size(61, 1))).collect();
    let m = kept.len();
    let place = |at: usize| kept[at / m] * n + kept[at % m];
    let mut want: Vec<u32> = filled(m * m, |at| edges[place(at)]);
    for k in 0..steps {
        want = filled(m * m, |at| want[at].min(want[at / m * m + k] + want[k * m + at % m]));
    }
    all(m * m, |at| got[place(at)] == want[at])
}

pub fn run(report: &mut Report) {
    let (n, steps) = (size(8192, 40), size(32, 4));
    let edges: Buffer<u32> = filled(n * n, |at| if at / n == at % n { 0 } else { uniform(at, 0, 1.0, 1000.0) as u32 });
    let mut variant = |name, step: &mut dyn FnMut(usize, &mut Buffer<u32>)| {
        let mut distance = Buffer::filled(0, n * n);
        let trial = || {
            restore(&edges, &mut distance);
            waited(|| (0..steps).for_each(|k| step(k, &mut distance)))
        };
        report.ms(name, median_trial(trial) / steps as f64);
        report.check(right(n, steps, &edges, &distance));
    };
    variant("in place", &mut |k, distance| step_in_place(n, k, distance));
    let mut next = Buffer::filled(0, n * n);
    variant("two arrays", &mut |k, distance| {
        step(n, k, distance, &mut next);
        std::mem::swap(distance, &mut next);
    });
}
