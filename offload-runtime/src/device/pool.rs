//! Keeps freed allocations for reuse, because a driver's allocations and frees stall every host thread.
//!
//! An allocation comes back only when the work that used it has ended, so the pool knows nothing of streams.
//! It holds, in use or idle, at most [`FOOTPRINT`] times the most that was ever asked for at once, plus [`SLACK`].

use crate::driver::{self, ErrorKind, Result};
use crate::model::lock;
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Mutex, MutexGuard, RwLock};

/// An idle allocation serves a request down to two thirds of its size. One allocation for each such step, from the peak
/// downwards, adds up to three times the peak.
const FOOTPRINT: usize = 3;
const SLACK: usize = 16 << 20;
/// The unit in which GPUs map large allocations.
const PAGE: usize = 2 << 20;

/// Where a pool gets its memory.
pub(super) trait Source<A> {
    fn allocate(&self, bytes: usize) -> Result<A>;

    /// # Safety
    /// `allocate` gave the address, and nothing uses it any more.
    unsafe fn free(&self, address: A);
}

/// Memory that a pool has handed out.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lease<A> {
    pub address: A,
    pub size: usize,
    requested: usize,
}

pub(crate) struct Pool<A> {
    /// The largest request whose allocation is kept.
    threshold: usize,
    ledger: Mutex<Ledger<A>>,
    /// It is read-locked while allocations have left the ledger, and the source does not have them back yet.
    freeing: RwLock<()>,
}

struct Ledger<A> {
    /// For each size, the idle allocations and when they came back, the oldest first.
    idle: BTreeMap<usize, VecDeque<(A, u64)>>,
    clock: u64,
    /// The sizes of all allocations, in use or idle.
    held: usize,
    /// The requests of the allocations in use.
    requested: usize,
    peak: usize,
}

impl<A: Copy> Pool<A> {
    pub(super) fn new(threshold: usize) -> Self {
        let ledger = Ledger { idle: BTreeMap::new(), clock: 0, held: 0, requested: 0, peak: 0 };
        Self { threshold, ledger: Mutex::new(ledger), freeing: RwLock::new(()) }
    }

    /// At least `requested` bytes. If memory has run out, it frees all idle allocations and tries again.
    pub(super) fn take(&self, requested: usize, source: &impl Source<A>) -> Result<Lease<A>> {
        let size = size_class(requested);
        let mut ledger = lock(&self.ledger);
        if requested <= self.threshold
            && let Some((size, address)) = ledger.reuse(size)
        {
            ledger.count(requested);
            return Ok(Lease { address, size, requested });
        }
        let peak = ledger.peak.max(ledger.requested.saturating_add(requested));
        self.shrink(ledger, peak.saturating_mul(FOOTPRINT).saturating_add(SLACK).saturating_sub(size), source);
        let address = source.allocate(size).or_else(|error| {
            if error.kind == ErrorKind::OutOfMemory && self.trim(source) { source.allocate(size) } else { Err(error) }
        })?;
        let mut ledger = lock(&self.ledger);
        ledger.held += size;
        ledger.count(requested);
        Ok(Lease { address, size, requested })
    }

    /// # Safety
    /// `take` gave the lease, which comes back once, and nothing uses its memory any more.
    pub(super) unsafe fn give_back(&self, lease: Lease<A>, source: &impl Source<A>) {
        let mut ledger = lock(&self.ledger);
        ledger.requested -= lease.requested;
        if self.threshold > 0 && lease.requested <= self.threshold {
            ledger.clock += 1;
            let now = ledger.clock;
            ledger.idle.entry(lease.size).or_default().push_back((lease.address, now));
        } else {
            ledger.held -= lease.size;
            drop(ledger);
            // SAFETY: the source gave the lease, whose memory nothing uses any more.
            unsafe { source.free(lease.address) };
        }
    }

    /// Frees all idle allocations, and tells whether there were any. It also waits for those that another thread is
    /// freeing, so that no allocation after it fails for lack of them.
    pub(super) fn trim(&self, source: &impl Source<A>) -> bool {
        let had_idle = self.shrink(lock(&self.ledger), 0, source);
        drop(self.freeing.write());
        had_idle
    }

    /// Frees idle allocations until at most `budget` bytes are held, and tells whether it has freed any.
    fn shrink(&self, mut ledger: MutexGuard<Ledger<A>>, budget: usize, source: &impl Source<A>) -> bool {
        let idle = ledger.evict(budget);
        let _freeing = (!idle.is_empty()).then(|| self.freeing.read());
        drop(ledger);
        // SAFETY: they were idle.
        idle.iter().for_each(|&address| unsafe { source.free(address) });
        !idle.is_empty()
    }

    /// The bytes that it holds, in use or idle.
    pub(super) fn held(&self) -> usize {
        lock(&self.ledger).held
    }
}

impl<A: Copy> Ledger<A> {
    fn reuse(&mut self, size: usize) -> Option<(usize, A)> {
        let mut fitting = self.idle.range_mut(size..=size.saturating_add(size / 2));
        fitting.find_map(|(&size, allocations)| Some((size, allocations.pop_back()?.0)))
    }

    fn count(&mut self, requested: usize) {
        self.requested += requested;
        self.peak = self.peak.max(self.requested);
    }

    /// Gives up the allocations that have been idle longest, until at most `budget` bytes are held.
    fn evict(&mut self, budget: usize) -> Vec<A> {
        let mut evicted = Vec::new();
        while self.held > budget {
            self.idle.retain(|_, allocations| !allocations.is_empty());
            let Some((size, allocations)) = self.idle.iter_mut().min_by_key(|(_, allocations)| allocations[0].1) else {
                break;
            };
            evicted.extend(allocations.pop_front().map(|(address, _)| address));
            self.held -= size;
        }
        evicted
    }
}

/// Rounds up by at most an eighth, or a page, so that sizes which vary a little share allocations.
fn size_class(bytes: usize) -> usize {
    let step = ((1 << bytes.max(1).ilog2()) / 8).clamp(driver::ALIGN, PAGE);
    bytes.max(1).checked_next_multiple_of(step).unwrap_or(usize::MAX)
}

#[cfg(test)]
mod tests;
