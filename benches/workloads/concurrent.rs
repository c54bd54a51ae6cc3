//! 64 regions that are each too small to fill a GPU, and so must overlap.

use crate::harness::{Report, median, median_team, near};
use crate::inputs::sampled;
use offload::{Buffer, offload};

const CALLERS: usize = 64;
const LEN: usize = 1024;

fn pow_chain(i: usize) -> f64 {
    let base = 1.001 + i as f64 * 1e-7;
    let mut sum = 0.0;
    for j in 0..512 {
        sum += base.powf(f64::from(j)).sqrt();
    }
    sum
}

#[offload]
fn region(caller: usize, out: &mut Buffer<f64>) {
    #[target]
    for i in 0..out.len() {
        out[i] = pow_chain(caller * LEN + i);
    }
}

#[offload]
fn region_fast(caller: usize, out: &mut Buffer<f64>) {
    #[target(fast_math)]
    for i in 0..out.len() {
        out[i] = pow_chain(caller * LEN + i);
    }
}

#[offload]
fn all_nowait(outs: &mut [Buffer<f64>]) {
    #[taskgroup]
    for (caller, out) in outs.iter_mut().enumerate() {
        #[target(nowait)]
        for i in 0..out.len() {
            out[i] = pow_chain(caller * LEN + i);
        }
    }
}

fn variant(report: &mut Report, name: &str, time: impl FnOnce(&mut [Buffer<f64>]) -> f64) {
    let mut outs: Vec<_> = (0..CALLERS).map(|_| Buffer::filled(-1.0, LEN)).collect();
    report.ms(name, time(&mut outs));
    let outs: Vec<_> = outs.into_iter().map(Buffer::into_vec).collect();
    report.check(sampled(CALLERS * LEN, 61, |i| near(outs[i / LEN][i % LEN], pow_chain(i), 1e-12)));
}

pub fn run(report: &mut Report) {
    if std::env::var("OFFLOAD_NUM_STREAMS").is_ok_and(|streams| streams == "1") {
        return variant(report, "64 threads, 1 stream", |outs| median_team(40, outs, region));
    }
    variant(report, "64 threads", |outs| median_team(40, outs, region));
    variant(report, "64 threads, fast_math", |outs| median_team(40, outs, region_fast));
    variant(report, "1 thread, nowait", |outs| median(40, || all_nowait(outs)));
    report.rerun_with("OFFLOAD_NUM_STREAMS", "1");
}
