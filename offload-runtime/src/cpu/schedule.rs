//! Shares a CPU region's chunks among the calling thread and rayon's, unless waking those costs more than the work.

use super::helpers;
use crate::model::request::Site;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// Work that takes less than this stays on the calling thread.
const TINY: Duration = Duration::from_micros(40);
/// The fewest and the most chunks for each thread. Many even out iterations of unequal cost, but only the first number
/// is worth making a chunk shorter than [`LONG_CHUNK`].
const CHUNKS_PER_THREAD: (usize, usize) = (8, 64);
/// So many iterations outweigh the cost of a chunk, however light they are.
const LONG_CHUNK: usize = 1024;
/// A loop that is expected to be tiny reads the clock this many times.
const STEPS: usize = 4;

/// A division of a loop that depends only on its trip counts and on the number of threads.
#[derive(Clone, Copy)]
pub(super) struct Chunks {
    pub count: usize,
    size: usize,
    iterations: usize,
    threads: usize,
    /// The first chunks have one iteration, the next two, and so on: so many sizes, each once for each thread.
    levels: usize,
    /// See [`Self::spread`].
    is_spread: bool,
}

impl Chunks {
    /// `outer` is the trip count of the outermost loop.
    pub fn new(iterations: usize, outer: usize) -> Self {
        let threads = if iterations == 1 { 1 } else { rayon::current_num_threads() };
        let (fewest, most) = (CHUNKS_PER_THREAD.0 * threads, CHUNKS_PER_THREAD.1 * threads);
        let wanted = (iterations / LONG_CHUNK).clamp(fewest, most);
        // A chunk of whole outer iterations can have its part of each array to itself, and then runs faster.
        let size =
            if outer >= fewest { outer.div_ceil(wanted) * (iterations / outer) } else { iterations.div_ceil(wanted) };
        Self { count: iterations.div_ceil(size), size, iterations, threads, levels: 0, is_spread: false }
    }

    /// One chunk of all.
    pub fn whole(iterations: usize) -> Self {
        Self { count: 1, size: iterations, iterations, threads: 1, levels: 0, is_spread: false }
    }

    /// The same with short chunks first, for a loop that may be left early. All threads then work near its start.
    pub fn growing(self) -> Self {
        let levels = self.size.ilog2() as usize;
        let first = self.threads * ((1 << levels) - 1);
        let Some(rest) = self.iterations.checked_sub(first) else { return self };
        Self { count: self.threads * levels + rest.div_ceil(self.size), levels, ..self }
    }

    /// The same for a loop that fills new memory. Its threads work far apart, or they would wait for each other's page
    /// faults.
    pub fn spread(self) -> Self {
        Self { is_spread: true, ..self }
    }

    /// The chunk that is claimed in this `turn`, of those from `first` on.
    fn claimed(self, turn: usize, first: usize) -> usize {
        let (each, nth) = ((self.count - first) / self.threads, turn - first);
        if self.is_spread && nth < each * self.threads {
            first + nth % self.threads * each + nth / self.threads
        } else {
            turn
        }
    }

    /// The iterations of consecutive chunks.
    pub fn iterations(self, numbers: Range<usize>) -> Range<usize> {
        self.start(numbers.start)..self.start(numbers.end)
    }

    fn start(self, number: usize) -> usize {
        if self.levels == 0 {
            return number.saturating_mul(self.size).min(self.iterations);
        }
        let level = (number / self.threads).min(self.levels);
        let size = if level < self.levels { 1 << level } else { self.size };
        let in_level = (number - level * self.threads).saturating_mul(size);
        in_level.saturating_add(self.threads * ((1 << level) - 1)).min(self.iterations)
    }
}

/// Gives `work` each chunk once, in the order of their numbers unless they are spread, and stops early at an error.
///
/// A trip count says nothing of a loop's cost, so each site remembers what its iterations took the last time.
pub(super) fn run<E: Send + Sync>(
    site: &Site,
    chunks: Chunks,
    work: &(dyn Fn(Range<usize>) -> Result<(), E> + Sync),
) -> Result<(), E> {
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
        let (next, failure) = (AtomicUsize::new(done), OnceLock::new());
        helpers::share(chunks.threads.min(chunks.count - done) - 1, &|| {
            let start = Instant::now();
            let turns = std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&n| n < chunks.count);
            let mut claimed = turns.map(|turn| chunks.claimed(turn, done));
            if let Err(error) = claimed.try_for_each(|number| work(number..number + 1)) {
                next.store(chunks.count, Relaxed);
                failure.get_or_init(|| error);
            }
            nanoseconds.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
        });
        failure.into_inner().map_or(Ok(()), Err)?;
    }
    site.cpu_cost.store((nanoseconds.into_inner().saturating_mul(1000) / chunks.iterations as u64).max(1), Relaxed);
    Ok(())
}
