//! Where the parts of `Pass::memory` lie. The host sizes it with the same code.

use crate::contract::ordered::{ALIGN, Capacity, GROUP};
use crate::ordered::{Outputs, Scans, Totals};
use crate::sink::Sink;

pub(super) struct Memory<W: Sink, R: Scans, O: Outputs> {
    /// Two sets of running values. A batch starts from the one at its number's last bit, and leaves the other.
    pub carried: *mut R::Values,
    /// What each thread has reduced in earlier batches.
    pub partials: *mut W::Partial,
    pub sums: Totals<R>,
    pub outputs: Totals<O>,
    staging: *mut u8,
    staging_each: usize,
    /// The address after all of it.
    pub end: usize,
}

impl<W: Sink, R: Scans, O: Outputs> Memory<W, R, O> {
    #[inline(always)]
    pub fn at(mut address: usize, Capacity { tile, tiles, threads }: Capacity) -> Self {
        let (next, staging_each) = (&mut address, O::staging_bytes(tile));
        Self {
            carried: take(next, 2),
            partials: take(next, threads),
            sums: Totals { tiles: take(next, tiles), groups: take(next, tiles / GROUP) },
            outputs: Totals { tiles: take(next, tiles), groups: take(next, tiles / GROUP) },
            staging: take(next, tiles.wrapping_mul(staging_each)),
            staging_each,
            end: address,
        }
    }

    /// A tile's staging memory.
    #[inline(always)]
    pub fn staging(&self, tile: usize) -> *mut u8 {
        self.staging.wrapping_add(tile.wrapping_mul(self.staging_each))
    }
}

#[inline(always)]
fn take<T>(next: &mut usize, count: usize) -> *mut T {
    const { assert!(align_of::<T>() <= ALIGN, "a region cannot combine a type that is aligned to over 256 bytes") };
    let start = *next;
    *next = start.wrapping_add(count.wrapping_mul(size_of::<T>()).wrapping_add(ALIGN - 1) & !(ALIGN - 1));
    core::ptr::with_exposed_provenance_mut(start)
}
