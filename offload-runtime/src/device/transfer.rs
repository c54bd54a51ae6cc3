//! Copies that the host waits for: those of `Buffer`s, and of slices too large to stage in one chunk.

use super::chunked::{Chunk, ChunkedTransfer, chunk_bytes};
use super::{Device, host_pointer};
use crate::driver::{Direction, Result};
use crate::trace::Cause;
use std::ops::ControlFlow;

/// The same bytes in pageable and in device memory.
#[derive(Clone, Copy)]
pub(crate) struct CopyRange {
    /// An exposed address.
    pub host: u64,
    pub device: u64,
    pub bytes: usize,
}

impl CopyRange {
    /// The part with this number, if each has `bytes`. It is empty past the end.
    pub fn part(self, number: usize, bytes: usize) -> Self {
        let start = number.saturating_mul(bytes).min(self.bytes);
        Self {
            host: self.host + start as u64,
            device: self.device + start as u64,
            bytes: bytes.min(self.bytes - start),
        }
    }

    /// Starts a copy on the chunk's stream.
    ///
    /// # Safety
    /// Both ranges, and as much of the chunk's pinned memory, are valid and otherwise untouched until it has ended.
    pub unsafe fn start_copy(self, device: &Device, direction: Direction, chunk: Chunk) -> Result<()> {
        let near = chunk.pinned.unwrap_or(self.host);
        let (to, from) = if direction == Direction::Up { (self.device, near) } else { (near, self.device) };
        // SAFETY: the caller's promise.
        unsafe {
            if let Some(pinned) = chunk.pinned.filter(|_| direction == Direction::Up) {
                host_pointer::<u8>(pinned).copy_from_nonoverlapping(host_pointer(self.host), self.bytes);
            }
            device.context.copy(direction, to, from, self.bytes, chunk.stream)
        }
    }

    /// Takes the bytes of a download out of pinned memory, if they went there.
    ///
    /// # Safety
    /// The copy that [`Self::start_copy`] began has ended, and the host's range is still valid.
    pub unsafe fn finish_download(self, chunk: Chunk) {
        if let Some(pinned) = chunk.pinned {
            // SAFETY: the caller's promise.
            unsafe { host_pointer::<u8>(self.host).copy_from_nonoverlapping(host_pointer(pinned), self.bytes) };
        }
    }
}

/// Its ranges are valid, and nothing else touches the one that it writes.
struct Transfer {
    device: &'static Device,
    direction: Direction,
    whole: CopyRange,
}

impl Transfer {
    fn part(&self, chunk: Chunk) -> CopyRange {
        self.whole.part(chunk.number, chunk_bytes(self.whole.bytes))
    }
}

// SAFETY: `part` cuts it so.
unsafe impl ChunkedTransfer for Transfer {
    type ChunkState = ();

    fn bytes(&self) -> usize {
        self.whole.bytes
    }

    fn chunks(&self) -> usize {
        self.whole.bytes.div_ceil(chunk_bytes(self.whole.bytes))
    }

    fn state(&self) -> Result<()> {
        Ok(())
    }

    unsafe fn send(&self, chunk: Chunk, (): &mut ()) -> Result<()> {
        // SAFETY: the caller's promise, and parts do not overlap.
        unsafe { self.part(chunk).start_copy(self.device, self.direction, chunk) }
    }

    unsafe fn receive(&self, chunk: Chunk, (): &mut ()) -> Result<ControlFlow<()>> {
        if self.direction == Direction::Down {
            // SAFETY: the caller's promise.
            unsafe { self.part(chunk).finish_download(chunk) };
        }
        Ok(ControlFlow::Continue(()))
    }
}

impl Device {
    /// # Safety
    /// Both ranges are valid, and no work in flight uses the device's.
    pub unsafe fn upload(&'static self, to: u64, from: *const u8, bytes: usize, cause: Cause) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            self.transfer(Direction::Up, CopyRange { host: from.expose_provenance() as u64, device: to, bytes }, cause)
        }
    }

    /// # Safety
    /// Both ranges are valid, and no work in flight writes the device's.
    pub unsafe fn download(&'static self, to: *mut u8, from: u64, bytes: usize, cause: Cause) -> Result<()> {
        let whole = CopyRange { host: to.expose_provenance() as u64, device: from, bytes };
        // SAFETY: the caller's promise.
        unsafe { self.transfer(Direction::Down, whole, cause) }
    }

    /// # Safety
    /// As for [`Self::upload`] or [`Self::download`].
    unsafe fn transfer(&'static self, direction: Direction, whole: CopyRange, cause: Cause) -> Result<()> {
        if whole.bytes == 0 {
            return Ok(());
        }
        let _span = self.tracer.map(|tracer| tracer.copy(self.number, direction, whole.bytes, cause));
        self.relay(&Transfer { device: self, direction, whole })
    }
}
