//! Keeps freed allocations for reuse, because a driver's allocations and frees stall every host thread.
//!
//! A allocation comes back only when the work that used it has ended, so the pool knows nothing of streams.
//! It holds, in use or idle, at most [`FOOTPRINT`] times the most that was ever asked for at once, plus [`SLACK`].

use crate::driver::{self, ErrorKind, Result};
use crate::model::lock;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;

/// An idle allocation serves a request down to two thirds of its size. One allocation for each such step, from the peak
/// downwards, adds up to three times the peak.
const FOOTPRINT: usize = 3;
const SLACK: usize = 16 << 20;
/// The unit in which GPUs map large allocations.
const PAGE: usize = 2 << 20;

/// Where a pool gets its memory.
pub(super) trait Source {
    fn allocate(&self, bytes: usize) -> Result<u64>;

    /// # Safety
    /// `allocate` gave the address, and nothing uses it any more.
    unsafe fn free(&self, address: u64);
}

/// Memory that a pool has handed out.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lease {
    pub address: u64,
    pub size: usize,
    requested: usize,
}

pub(super) struct Pool {
    /// The largest request whose allocation is kept.
    threshold: usize,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    /// For each size, the idle allocations and when they came back, the oldest first.
    idle: BTreeMap<usize, VecDeque<(u64, u64)>>,
    clock: u64,
    /// The sizes of all allocations, in use or idle.
    held: usize,
    /// The requests of the allocations in use.
    requested: usize,
    peak: usize,
}

impl Pool {
    pub fn new(threshold: usize) -> Self {
        Self { threshold, ledger: Mutex::default() }
    }

    /// At least `requested` bytes. If memory has run out, it frees all idle allocations and tries again.
    pub fn take(&self, requested: usize, source: &impl Source) -> Result<Lease> {
        let size = size_class(requested);
        let surplus = {
            let mut ledger = lock(&self.ledger);
            if requested <= self.threshold
                && let Some((size, address)) = ledger.reuse(size)
            {
                ledger.count(requested);
                return Ok(Lease { address, size, requested });
            }
            let peak = ledger.peak.max(ledger.requested.saturating_add(requested));
            ledger.evict(peak.saturating_mul(FOOTPRINT).saturating_add(SLACK).saturating_sub(size))
        };
        // SAFETY: they were idle.
        surplus.into_iter().for_each(|address| unsafe { source.free(address) });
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
    pub unsafe fn give_back(&self, lease: Lease, source: &impl Source) {
        let mut ledger = lock(&self.ledger);
        ledger.requested -= lease.requested;
        if self.threshold > 0 && lease.requested <= self.threshold {
            ledger.clock += 1;
            let now = ledger.clock;
            ledger.idle.entry(lease.size).or_default().push_back((lease.address, now));
        } else {
            ledger.held -= lease.size;
            drop(ledger);
            // SAFETY: the caller's promise.
            unsafe { source.free(lease.address) };
        }
    }

    /// Frees all idle allocations, and tells whether there were any.
    pub fn trim(&self, source: &impl Source) -> bool {
        let idle = lock(&self.ledger).evict(0);
        // SAFETY: they were idle.
        idle.iter().for_each(|&address| unsafe { source.free(address) });
        !idle.is_empty()
    }

    /// The bytes that it holds, in use or idle.
    pub fn held(&self) -> usize {
        lock(&self.ledger).held
    }
}

impl Ledger {
    fn reuse(&mut self, size: usize) -> Option<(usize, u64)> {
        let mut fitting = self.idle.range_mut(size..=size.saturating_add(size / 2));
        fitting.find_map(|(&size, allocations)| Some((size, allocations.pop_back()?.0)))
    }

    fn count(&mut self, requested: usize) {
        self.requested += requested;
        self.peak = self.peak.max(self.requested);
    }

    /// Gives up the allocations that have been idle longest, until at most `budget` bytes are held.
    fn evict(&mut self, budget: usize) -> Vec<u64> {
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
