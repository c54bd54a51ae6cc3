//! Shares a CPU region's chunks among rayon's threads, unless waking them would cost more than the work.

use crate::model::fault::Fault;
use crate::model::request::Site;
use rayon::prelude::*;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// Work that takes less than this stays on the calling thread.
const TINY: Duration = Duration::from_micros(40);
/// Enough chunks for each thread to even out iterations of unequal cost: the more, if each then has [`LONG_CHUNK`].
const CHUNKS_PER_THREAD: (usize, usize) = (8, 64);
/// So many iterations outweigh the cost of a chunk, however light they are.
const LONG_CHUNK: usize = 1024;
/// A loop that is expected to be tiny reads the clock this many times.
const STEPS: usize = 4;

/// A division of a loop that depends only on its trip count and on the number of threads.
#[derive(Clone, Copy)]
pub(super) struct Chunks {
    pub count: usize,
    size: usize,
    iterations: usize,
}

impl Chunks {
    pub fn new(iterations: usize) -> Self {
        let threads = if iterations == 1 { 1 } else { rayon::current_num_threads() };
        let wanted = (iterations / LONG_CHUNK).clamp(CHUNKS_PER_THREAD.0 * threads, CHUNKS_PER_THREAD.1 * threads);
        let size = iterations.div_ceil(wanted);
        Self { count: iterations.div_ceil(size), size, iterations }
    }

    /// The iterations of consecutive chunks.
    pub fn iterations(self, numbers: Range<usize>) -> Range<usize> {
        numbers.start * self.size..numbers.end.saturating_mul(self.size).min(self.iterations)
    }
}

/// Gives `work` each chunk once, and stops early at a fault.
///
/// A trip count says nothing of a loop's cost, so each site remembers what its iterations took the last time.
pub(super) fn run(
    site: &Site,
    chunks: Chunks,
    work: &(dyn Fn(Range<usize>) -> Result<(), Fault> + Sync),
) -> Result<(), Fault> {
    if chunks.count == 1 {
        return work(0..1);
    }
    let (mut done, mut spent) = (0, Duration::ZERO);
    let expected_picoseconds = site.cpu_cost.load(Relaxed).saturating_mul(chunks.iterations as u64);
    if (1..TINY.as_nanos() as u64 * 1000).contains(&expected_picoseconds) {
        // The guess may be wrong, so the clock is read between steps, of which the first is small.
        let start = Instant::now();
        while done < chunks.count && spent < TINY {
            let end = chunks.count.min(done + if done == 0 { 1 } else { chunks.count.div_ceil(STEPS) });
            work(done..end)?;
            (done, spent) = (end, start.elapsed());
        }
    }
    let nanoseconds = AtomicU64::new(spent.as_nanos() as u64);
    if done < chunks.count {
        (done..chunks.count).into_par_iter().with_max_len(1).try_for_each(|number| {
            let start = Instant::now();
            work(number..number + 1)?;
            nanoseconds.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
            Ok(())
        })?;
    }
    site.cpu_cost.store((nanoseconds.into_inner().saturating_mul(1000) / chunks.iterations as u64).max(1), Relaxed);
    Ok(())
}
