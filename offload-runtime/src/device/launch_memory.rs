//! The fixed part of launch environments. A launch has one slot to itself, from before it starts until it ends.

use super::{Device, host_pointer};
use crate::driver::{ALIGN, Error, Memory, Pattern, Result, Stream};
use crate::model::lock;
use offload_kernels::contract::environment::{Report, SyncWords};
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

/// Idle are allocated this many at a time, and never freed.
const SLAB: usize = 64;
const REPORT_BYTES: usize = size_of::<Report>().next_multiple_of(ALIGN);
const PINNED_BYTES: usize = REPORT_BYTES + LaunchMemory::RESULT_BYTES;
const DEVICE_BYTES: usize = size_of::<SyncWords>().next_multiple_of(ALIGN);

/// A device's idle slots.
#[derive(Default)]
pub(super) struct Idle {
    idle: Mutex<Vec<Parts>>,
    /// Every allocation, which also keeps threads from adding a slab each at the same moment.
    slabs: Mutex<Vec<(Memory, u64)>>,
}

#[derive(Clone, Copy)]
struct Parts {
    scratch: u64,
    report: u64,
    /// The scratch is known to be zero.
    clean: bool,
}

/// Its owner drops it only after the launch has ended.
pub(crate) struct LaunchMemory {
    device: &'static Device,
    parts: Parts,
}

impl LaunchMemory {
    /// The room for results.
    pub const RESULT_BYTES: usize = 1024;

    pub fn scratch(&self) -> *mut SyncWords {
        host_pointer(self.parts.scratch)
    }

    /// Only its atomics may be read while the kernel runs.
    pub fn report(&self) -> *mut Report {
        host_pointer(self.parts.report)
    }

    pub fn results(&self) -> u64 {
        self.parts.report + REPORT_BYTES as u64
    }

    pub fn is_done(&self) -> bool {
        // SAFETY: the memory is this slot's, and the field is atomic.
        unsafe { (*self.report()).done.load(Acquire) != 0 }
    }

    pub fn has_panicked(&self) -> bool {
        // SAFETY: as above.
        unsafe { (*self.report()).fault.site.load(Acquire) != 0 }
    }

    /// Readies it for a launch on `stream`. Until [`Self::mark_clean`], its scratch counts as soiled.
    pub fn reset(&mut self, stream: Stream) -> Result<()> {
        // SAFETY: the memory is this slot's, and no kernel uses it.
        unsafe {
            (*self.report()).done.store(0, Relaxed);
            (*self.report()).fault.site.store(0, Relaxed);
            if !std::mem::take(&mut self.parts.clean) {
                self.device.context.set(self.parts.scratch, Pattern::Word(0), size_of::<SyncWords>(), stream)?;
            }
        }
        Ok(())
    }

    /// The kernel has ended without a panic, and so has zeroed the scratch.
    pub fn mark_clean(&mut self) {
        self.parts.clean = true;
    }
}

impl Drop for LaunchMemory {
    fn drop(&mut self) {
        lock(&self.device.slots.idle).push(self.parts);
    }
}

impl Device {
    pub fn slot(&'static self) -> Result<LaunchMemory> {
        let parts = self.with_room(|| self.idle_slot().map_or_else(|| self.grow_slots(), Ok)).map_err(|error| {
            Error::new(error.kind, format_args!("GPU {} cannot allocate a launch environment: {error}", self.number))
        })?;
        Ok(LaunchMemory { device: self, parts })
    }

    fn idle_slot(&self) -> Option<Parts> {
        lock(&self.slots.idle).pop()
    }

    #[cold]
    fn grow_slots(&self) -> Result<Parts> {
        let mut slabs = lock(&self.slots.slabs);
        if let Some(parts) = self.idle_slot() {
            return Ok(parts);
        }
        let scratch = self.context.allocate(Memory::Device, SLAB * DEVICE_BYTES)?;
        let pinned = self.context.allocate(Memory::Pinned, SLAB * PINNED_BYTES).inspect_err(|_| {
            // SAFETY: nothing has used it.
            let _ = unsafe { self.context.free(Memory::Device, scratch) };
        })?;
        slabs.extend([(Memory::Device, scratch), (Memory::Pinned, pinned)]);
        let parts = |index: usize| Parts {
            scratch: scratch + (index * DEVICE_BYTES) as u64,
            report: pinned + (index * PINNED_BYTES) as u64,
            clean: false,
        };
        lock(&self.slots.idle).extend((1..SLAB).map(parts));
        Ok(parts(0))
    }

    /// Frees the slots if all are idle, so that a lost one shows as a leak.
    #[cfg(feature = "isolation")]
    pub fn release_launch_memory(&self) {
        let (mut slabs, mut idle) = (lock(&self.slots.slabs), lock(&self.slots.idle));
        if idle.len() == slabs.len() / 2 * SLAB {
            idle.clear();
            // SAFETY: no launch has a slot.
            slabs.drain(..).for_each(|(memory, address)| drop(unsafe { self.context.free(memory, address) }));
        }
    }
}
