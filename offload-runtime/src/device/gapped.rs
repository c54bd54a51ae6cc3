//! Copies of large views with gaps. The link moves the hull, and only the elements pass between it and the view.

use super::Device;
use super::chunked::{Chunk, ChunkedTransfer, chunk_bytes};
use super::transfer::CopyRange;
use crate::captures::Footprint;
use crate::driver::{Direction, Ends, Result};
use crate::model::address::HostAddress;
use crate::trace::Cause;
use std::mem::MaybeUninit;
use std::ops::ControlFlow;

/// A part of a view's hull, from one element's start to another's end.
pub(crate) struct Gapped<'a> {
    pub whole: CopyRange,
    /// It starts where `whole` does.
    pub footprint: &'a Footprint,
    pub element_size: usize,
}

/// The view's elements and the device's range are valid, and nothing else touches those that it writes.
struct Transfer<'a> {
    device: &'static Device,
    direction: Direction,
    view: Gapped<'a>,
}

/// Where a chunk waits if it has no pinned memory in which it fits.
type Pageable = Vec<MaybeUninit<u8>>;

impl Transfer<'_> {
    /// The bytes in a chunk: whole elements, and at least one.
    fn each(&self) -> usize {
        (chunk_bytes(self.bytes()) / self.view.element_size).max(1) * self.view.element_size
    }

    /// A chunk's range, its elements, and the memory through which it goes.
    fn part(&self, chunk: Chunk, pageable: &mut Pageable) -> (CopyRange, Footprint, HostAddress) {
        let part = self.view.whole.part(chunk.number, self.each());
        let staging = match chunk.pinned.filter(|_| part.bytes <= chunk_bytes(self.bytes())) {
            Some(pinned) => pinned.on_host(),
            None => {
                pageable.resize(part.bytes, MaybeUninit::new(0));
                HostAddress::of(pageable.as_mut_ptr())
            }
        };
        (part, self.view.footprint.skip(chunk.number * self.each()), staging)
    }
}

// SAFETY: `part` uses pinned memory only for at most `chunk_bytes` of the whole.
unsafe impl ChunkedTransfer for Transfer<'_> {
    type ChunkState = Pageable;

    fn bytes(&self) -> usize {
        self.view.whole.bytes
    }

    fn chunks(&self) -> usize {
        self.bytes().div_ceil(self.each())
    }

    fn state(&self) -> Result<Pageable> {
        Ok(Vec::new())
    }

    unsafe fn send(&self, chunk: Chunk, pageable: &mut Pageable) -> Result<()> {
        let (CopyRange { host, device, bytes }, footprint, staging) = self.part(chunk, pageable);
        if self.direction == Direction::Up {
            // SAFETY: the elements are readable, and the staging memory is this chunk's alone.
            unsafe { footprint.copy(host.pointer(), staging.pointer(), bytes) };
        }
        // SAFETY: the device's range is valid, and the staging memory outlives the chunk's work.
        unsafe { self.device.context.copy(Ends::between(self.direction, staging, device), bytes, chunk.stream) }
    }

    unsafe fn receive(&self, chunk: Chunk, pageable: &mut Pageable) -> Result<ControlFlow<()>> {
        if self.direction == Direction::Down {
            let (CopyRange { host, bytes, .. }, footprint, staging) = self.part(chunk, pageable);
            // SAFETY: the download has filled the staging memory, and the elements are writable.
            unsafe { footprint.copy(staging.pointer(), host.pointer(), bytes) };
        }
        Ok(ControlFlow::Continue(()))
    }
}

impl Device {
    /// Copies a view's elements, and waits for that. After a failure, each on the host has its old value or its new one.
    ///
    /// # Safety
    /// The elements and the device's range are valid, and nothing else uses those that it writes.
    pub unsafe fn copy_gapped(&'static self, view: Gapped, direction: Direction, cause: Cause) -> Result<()> {
        self.run_traced(&Transfer { device: self, direction, view }, direction, cause)
    }
}
