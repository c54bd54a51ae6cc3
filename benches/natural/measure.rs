//! Sizes and timing. A slow spelling can take 20 times as long as a fast one, so a clock ends the repetitions.

use crate::harness::{quick, seconds};
use offload::{Buffer, offload};
use std::time::{Duration, Instant};

const BUDGET: Duration = Duration::from_millis(200);

/// `full`, or under `PEERS_QUICK` a size that suits the PTX interpreter. The compiler sees neither.
///
/// `scripts/check-figures.sh` needs the small size to fill one multiprocessor, so that it runs the same code.
pub fn size(full: usize, small: usize) -> usize {
    std::hint::black_box(if quick() { small } else { full })
}

/// The step at which to check about 2,000 of `len` results. It is odd, so that it visits every column.
pub fn sample_step(len: usize) -> usize {
    (len / 2000) | 1
}

/// The seconds that `work` takes, with the `nowait` regions that it starts.
#[offload]
pub fn waited(work: impl FnOnce()) -> f64 {
    seconds(|| {
        #[taskgroup]
        {
            work();
        }
    })
}

/// The median of the seconds that `trial` returns, after one call that uploads the data and loads the kernels.
pub fn median_trial(mut trial: impl FnMut() -> f64) -> f64 {
    let warm_up = trial();
    if quick() {
        return warm_up;
    }
    let start = Instant::now();
    let mut times = vec![trial()];
    while start.elapsed() < BUDGET {
        times.push(trial());
    }
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// The median seconds of `work`, with the `nowait` regions that it starts.
pub fn time(mut work: impl FnMut()) -> f64 {
    median_trial(|| waited(&mut work))
}

/// Resets the input of a workload that works in place. A region does it, so that no upload is left to be timed.
#[offload]
pub fn restore<T: Copy + Send + Sync>(original: &Buffer<T>, copy: &mut Buffer<T>) {
    #[target]
    for i in 0..copy.len() {
        copy[i] = original[i];
    }
}
