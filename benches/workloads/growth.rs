//! Time and peak memory at a tenth of a usual size, at that size, and at ten times it.

use crate::harness::{Report, median};
use crate::stream::{SCALE, triad};
use crate::transfers::{increment, time_saxpy};
use offload::{Buffer, offload};
use std::process::Command;

const USUAL_LEN: usize = 1 << 25;
const SIZES: [(&str, usize); 3] = [("x0.1", USUAL_LEN / 10), ("x1", USUAL_LEN), ("x10", USUAL_LEN * 10)];

/// Gives the median seconds at a length, and whether the result is right.
type Timed = fn(usize) -> (f64, bool);
const LOOPS: [(&str, Timed); 2] = [("triad on Buffers", time_triad), ("saxpy on slices", time_saxpy)];

/// Names the one case that a process measures, so that its peaks are that case's own.
const CASE_VARIABLE: &str = "GROWTH_CASE";

/// Makes and checks its data in regions too, so that no array needs a host copy.
#[offload]
fn time_triad(len: usize) -> (f64, bool) {
    let (mut a, mut b, c) = (Buffer::filled(-1.0, len), Buffer::filled(-1.0, len), Buffer::filled(3.0, len));
    #[target]
    for i in 0..len {
        b[i] = i as f64;
    }
    let seconds = median(20, || triad(SCALE, &b, &c, &mut a));
    let mut right = 0;
    #[target(reduction(+: right))]
    for i in 0..len {
        right += usize::from(a[i] == i as f64 + SCALE * 3.0);
    }
    (seconds, right == len)
}

fn peak_host_mib() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))?;
    Some(kib.trim().parse::<f64>().ok()? / 1024.0)
}

/// What all processes hold on all GPUs. The memory pool keeps its blocks, so after a run this shows the run's peak.
fn device_mib() -> Option<f64> {
    if offload::gpu_count() == 0 {
        return None;
    }
    let query = Command::new("nvidia-smi").args(["--query-gpu=memory.used", "--format=csv,noheader,nounits"]).output();
    String::from_utf8(query.ok()?.stdout).ok()?.lines().map(|line| line.trim().parse::<f64>().ok()).sum()
}

fn measure(report: &mut Report, case: &str, timed: Timed, len: usize) {
    // A first region makes the context, whose memory does not count.
    increment(&mut [0]);
    let before = [peak_host_mib(), device_mib()];
    let (seconds, ok) = timed(len);
    report.ms(&format!("{case}, time"), seconds);
    let after = [peak_host_mib(), device_mib()];
    for (side, (before, after)) in ["host", "GPU"].into_iter().zip(before.into_iter().zip(after)) {
        if let Some((before, after)) = before.zip(after) {
            report.figure(&format!("{case}, {side} memory"), after - before, "MiB");
        }
    }
    report.check(ok);
}

pub fn run(report: &mut Report) {
    let mut cases =
        LOOPS.iter().flat_map(|(name, timed)| SIZES.map(|(size, len)| (format!("{name}, {size}"), timed, len)));
    match std::env::var(CASE_VARIABLE) {
        Ok(chosen) => {
            let (case, timed, len) = cases.find(|(case, ..)| *case == chosen).expect("GROWTH_CASE names a case");
            measure(report, &case, *timed, len);
        }
        Err(_) => cases.for_each(|(case, ..)| report.rerun_with(CASE_VARIABLE, &case)),
    }
}
