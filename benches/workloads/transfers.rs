//! Regions on ordinary slices, which travel to the GPU and back each time.

use crate::harness::{Report, calls, median, median_team};
use crate::inputs::{all, counted, counters, filled};
use crate::latency::REPETITIONS;
use offload::offload;

pub const SMALL_LEN: usize = 128;

#[offload]
pub fn increment(x: &mut [i32]) {
    #[target(map(tofrom: x))]
    for i in 0..x.len() {
        x[i] += 1;
    }
}

pub fn map_small(report: &mut Report) {
    let mut x = counters(SMALL_LEN);
    report.us("sync", median(REPETITIONS, || increment(&mut x)));
    report.check(counted(&x, calls(REPETITIONS)));
}

/// 16 host threads run 4,096 regions in all, each on 1 MiB.
pub fn threads(report: &mut Report) {
    const THREADS: usize = 16;
    const REGIONS_EACH: usize = 4096 / THREADS;
    const LEN: usize = (1 << 20) / size_of::<i32>();
    let mut x = counters(THREADS * LEN);
    let mut shares: Vec<&mut [i32]> = x.chunks_mut(LEN).collect();
    report.ms("16 threads", median_team(3, &mut shares, |_, share| (0..REGIONS_EACH).for_each(|_| increment(share))));
    report.check(counted(&x, calls(3) * REGIONS_EACH));
}

#[offload]
fn saxpy(x: &[f32], y: &mut [f32]) {
    #[target(map(to: x), map(tofrom: y))]
    for i in 0..y.len() {
        y[i] += 2.0 * x[i];
    }
}

/// The median seconds of `y += 2 x`, and whether the result is right. Small integers make the check exact.
pub fn time_saxpy(len: usize) -> (f64, bool) {
    let first_y = |i: usize| (1 + i % 1021) as f32;
    let x: Vec<f32> = filled(len, |i| (1 + i % 251) as f32);
    let mut y: Vec<f32> = filled(len, first_y);
    let seconds = median(5, || saxpy(&x, &mut y));
    let times = calls(5) as f32;
    (seconds, all(len, |i| y[i] == first_y(i) + 2.0 * times * x[i]))
}

pub fn map_large(report: &mut Report) {
    let (seconds, ok) = time_saxpy(1 << 28);
    report.ms("pageable", seconds);
    report.check(ok);
}
