//! Allocations of device and pinned memory.

use super::Device;
use super::pool::{Lease, Pool, Source};
use crate::driver::{self, Context, Error, ErrorKind, Result};
use crate::model::address::{Address, DeviceAddress, PinnedAddress};
use std::alloc::Layout;

/// A kind of memory that a device hands out, named by the type of its addresses.
pub(crate) trait Memory: Address + 'static {
    /// As messages call it.
    const NAME: &str;

    fn pool(device: &Device) -> &Pool<Self>;

    fn allocate(context: &dyn Context, bytes: usize) -> Result<Self>;

    /// # Safety
    /// [`Self::allocate`] gave the address, and nothing uses it any more.
    unsafe fn free(self, context: &dyn Context) -> Result<()>;
}

impl Memory for DeviceAddress {
    const NAME: &str = "memory";

    fn pool(device: &Device) -> &Pool<Self> {
        &device.device_pool
    }

    fn allocate(context: &dyn Context, bytes: usize) -> Result<Self> {
        context.allocate_device(bytes)
    }

    unsafe fn free(self, context: &dyn Context) -> Result<()> {
        // SAFETY: `allocate_device` gave the address, and it is idle.
        unsafe { context.free_device(self) }
    }
}

impl Memory for PinnedAddress {
    const NAME: &str = "pinned host memory";

    fn pool(device: &Device) -> &Pool<Self> {
        &device.pinned_pool
    }

    fn allocate(context: &dyn Context, bytes: usize) -> Result<Self> {
        context.allocate_pinned(bytes)
    }

    unsafe fn free(self, context: &dyn Context) -> Result<()> {
        // SAFETY: `allocate_pinned` gave the address, and it is idle.
        unsafe { context.free_pinned(self) }
    }
}

impl<A: Memory> Source<A> for Device {
    fn allocate(&self, bytes: usize) -> Result<A> {
        A::allocate(&*self.context, bytes)
    }

    unsafe fn free(&self, address: A) {
        // Only a GPU that has failed refuses, and its next use reports that.
        // SAFETY: `allocate` gave the address, and it is idle.
        let _ = unsafe { address.free(&*self.context) };
    }
}

/// Memory from a device's pool. Its owner drops it only after the work that uses it has ended.
pub(crate) struct Allocation<A: Memory> {
    device: &'static Device,
    lease: Lease<A>,
    /// The first address in the lease that has the alignment which was asked for.
    address: A,
}

impl<A: Memory> Allocation<A> {
    pub fn address(&self) -> A {
        self.address
    }

    pub fn size(&self) -> usize {
        self.lease.size
    }
}

impl Allocation<DeviceAddress> {
    /// The bytes from its address on, which may be more than were asked for.
    pub fn room(&self) -> usize {
        self.lease.size - (self.address.0 - self.lease.address.0) as usize
    }
}

impl<A: Memory> Drop for Allocation<A> {
    fn drop(&mut self) {
        // SAFETY: the lease is from this pool, and its owner has waited for the work that used it.
        unsafe { A::pool(self.device).give_back(self.lease, self.device) };
    }
}

/// An allocation of either kind, held only to keep it alive.
pub(crate) enum AnyAllocation {
    Device(Allocation<DeviceAddress>),
    Pinned(Allocation<PinnedAddress>),
}

impl AnyAllocation {
    /// Whether a kernel reaches it at this address.
    pub fn contains(&self, address: DeviceAddress) -> bool {
        let start = match self {
            Self::Device(allocation) => allocation.lease.address,
            Self::Pinned(allocation) => allocation.lease.address.on_device(),
        };
        address.0.wrapping_sub(start.0) < self.size() as u64
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Device(allocation) => allocation.size(),
            Self::Pinned(allocation) => allocation.size(),
        }
    }
}

impl Device {
    /// Allocates from the pool. Before it gives up, it waits for the regions in flight, whose memory then comes free.
    pub fn allocate<A: Memory>(&'static self, layout: Layout) -> Result<Allocation<A>> {
        self.with_room(|| self.try_allocate(layout)).map_err(|error| {
            let (kind, number, wanted, held) = (A::NAME, self.number, layout.size(), A::pool(self).held());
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

    /// Allocates from the pool without waiting, for a caller that can do without the memory.
    pub fn try_allocate<A: Memory>(&'static self, layout: Layout) -> Result<Allocation<A>> {
        let lease = A::pool(self).take(layout.size() + layout.align().saturating_sub(driver::ALIGN), self)?;
        Ok(Allocation { device: self, lease, address: lease.address.aligned(layout.align()) })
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

    /// Waits for the regions in flight, and empties the pools and the caches of graphs.
    pub fn release_idle_memory(&self) {
        self.in_flight.drain();
        self.forget_graphs();
        self.device_pool.trim(self);
        self.pinned_pool.trim(self);
    }
}

/// The layout of bytes with no alignment of their own, which are too few to overflow.
pub(crate) fn bytes(size: usize) -> Layout {
    Layout::array::<u8>(size).expect("the size of something that fits in memory")
}
