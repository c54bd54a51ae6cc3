//! Blocks of device and pinned memory.

use super::Device;
use super::pool::{Lease, Pool, Source};
use crate::driver::{self, Context, Error, ErrorKind, Memory, Result};
use std::alloc::Layout;

/// Memory from a device's pool. Its owner drops it only after the work that uses it has ended.
pub(crate) struct Allocation {
    device: &'static Device,
    memory: Memory,
    lease: Lease,
    address: u64,
}

impl Allocation {
    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn size(&self) -> usize {
        self.lease.size
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let (pool, heap) = self.device.pool(self.memory);
        // SAFETY: the lease is from this pool, and the allocation's owner has waited.
        unsafe { pool.give_back(self.lease, &heap) };
    }
}

/// The host's pointer for a pinned or exposed address.
pub(crate) fn host_pointer<T>(address: u64) -> *mut T {
    std::ptr::with_exposed_provenance_mut(address as usize)
}

struct Heap<'a>(&'a dyn Context, Memory);

impl Source for Heap<'_> {
    fn allocate(&self, bytes: usize) -> Result<u64> {
        self.0.allocate(self.1, bytes)
    }

    unsafe fn free(&self, address: u64) {
        // Only a GPU that has failed refuses, and its next use reports that.
        // SAFETY: the caller's promise.
        let _ = unsafe { self.0.free(self.1, address) };
    }
}

impl Device {
    /// Before it gives up, it waits for the regions in flight, whose memory then comes free.
    pub fn allocate(&'static self, memory: Memory, layout: Layout) -> Result<Allocation> {
        self.with_room(|| self.try_allocate(memory, layout)).map_err(|error| {
            let kind = if memory == Memory::Device { "memory" } else { "pinned host memory" };
            let (number, wanted, held) = (self.number, layout.size(), self.pool(memory).0.held());
            let text = match error.kind {
                ErrorKind::OutOfMemory => format!(
                    "GPU {number} is out of {kind}: {wanted} bytes are needed, regions and Buffers hold {held}, and \
                     the GPU has {} in all",
                    self.properties.memory
                ),
                _ => format!("GPU {number} cannot allocate {wanted} bytes of {kind}: {error}"),
            };
            self.explain(Error::new(error.kind, text))
        })
    }

    /// For a caller that can do without.
    pub fn try_allocate(&'static self, memory: Memory, layout: Layout) -> Result<Allocation> {
        let (pool, heap) = self.pool(memory);
        let lease = pool.take(layout.size() + layout.align().saturating_sub(driver::ALIGN), &heap)?;
        Ok(Allocation { device: self, memory, lease, address: lease.address.next_multiple_of(layout.align() as u64) })
    }

    /// Runs `attempt`, and again with all memory freed that can be if it runs out.
    pub fn with_room<T>(&self, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        attempt().or_else(|error| {
            if error.kind != ErrorKind::OutOfMemory {
                return Err(error);
            }
            self.release_idle_memory();
            attempt()
        })
    }

    /// Waits for the regions in flight, and empties the pools.
    pub fn release_idle_memory(&self) {
        self.in_flight.drain();
        for memory in [Memory::Device, Memory::Pinned] {
            let (pool, heap) = self.pool(memory);
            pool.trim(&heap);
        }
    }

    fn pool(&self, memory: Memory) -> (&Pool, Heap<'_>) {
        let pool = if memory == Memory::Device { &self.device_pool } else { &self.pinned_pool };
        (pool, Heap(&*self.context, memory))
    }
}

/// The layout of bytes with no alignment of their own, which are too few to overflow.
pub(crate) fn bytes(size: usize) -> Layout {
    Layout::array::<u8>(size).expect("the size of something that fits in memory")
}
