//! The fixed cost of a region: start-up, an empty launch and a small reduction.

use crate::harness::{Report, calls, median, seconds};
use crate::transfers;
use offload::{Buffer, offload};
use std::time::{SystemTime, UNIX_EPOCH};

pub const REPETITIONS: usize = 2000;
const BURST: usize = 10_000;
const ADDENDS: usize = 4096;
const SUM: f64 = (ADDENDS * (ADDENDS + 1) / 2) as f64;

/// Times from the moment that the caller read the clock: `PEERS_T0=$EPOCHREALTIME workloads startup`.
pub fn startup(report: &mut Report) {
    let mut x = [1];
    let first = seconds(|| transfers::increment(&mut x));
    let now = SystemTime::now().duration_since(UNIX_EPOCH).expect("the clock is past 1970").as_secs_f64();
    if let Ok(spawned) = std::env::var("PEERS_T0") {
        let spawned: f64 = spawned.parse().expect("PEERS_T0 holds seconds since 1970");
        report.ms("spawn to first region done", now - spawned);
    }
    report.ms("first region alone", first);
    report.check(x == [2]);
}

#[offload]
fn increment(x: &mut Buffer<i32>) {
    #[target]
    for i in 0..x.len() {
        x[i] += 1;
    }
}

#[offload]
fn increment_in_a_burst(x: &mut Buffer<i32>) {
    #[taskgroup]
    for _ in 0..BURST {
        #[target(nowait)]
        for i in 0..x.len() {
            x[i] += 1;
        }
    }
}

pub fn launch(report: &mut Report) {
    let mut x = Buffer::from(vec![0]);
    report.us("sync", median(REPETITIONS, || increment(&mut x)));
    report.check(x[0] == calls(REPETITIONS) as i32);

    let mut x = Buffer::from(vec![0]);
    report.us("10000 nowait", median(5, || increment_in_a_burst(&mut x)) / BURST as f64);
    report.check(x[0] == (calls(5) * BURST) as i32);
}

#[offload]
fn sum(x: &Buffer<f64>) -> f64 {
    let mut sum = 0.0;
    #[target(reduction(+: sum))]
    for i in 0..x.len() {
        sum += x[i];
    }
    sum
}

#[offload]
fn sums(x: &Buffer<f64>) -> [f64; 32] {
    let mut sums = [0.0; 32];
    #[taskgroup]
    for sum in sums.iter_mut() {
        #[target(reduction(+: *sum), nowait)]
        for i in 0..x.len() {
            *sum += x[i];
        }
    }
    sums
}

pub fn reduce_small(report: &mut Report) {
    let x: Buffer<f64> = (1..=ADDENDS).map(|i| i as f64).collect();
    let mut ok = true;
    report.us("sync", median(REPETITIONS, || ok &= sum(&x) == SUM));
    report.check(ok);

    let mut ok = true;
    report.us("32 nowait", median(200, || ok &= sums(&x) == [SUM; 32]));
    report.check(ok);
}
