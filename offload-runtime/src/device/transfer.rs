//! Copies that the host waits for: those of `Buffer`s, and of slices too large to stage at once.

use super::Device;
use super::chunked::{Chunk, ChunkedTransfer, chunk_bytes};
use crate::driver::{Direction, Ends, Result};
use crate::model::address::{DeviceAddress, HostAddress};
use crate::trace::Cause;
use std::mem::MaybeUninit;
use std::ops::ControlFlow;

/// The same bytes in pageable and in device memory.
#[derive(Clone, Copy)]
pub(crate) struct CopyRange {
    pub host: HostAddress,
    pub device: DeviceAddress,
    pub bytes: usize,
}

impl CopyRange {
    /// The part with this number, if each has `bytes`. It is empty past the end.
    pub fn part(self, number: usize, bytes: usize) -> Self {
        let start = number.saturating_mul(bytes).min(self.bytes);
        Self { host: self.host + start, device: self.device + start, bytes: bytes.min(self.bytes - start) }
    }

    /// Starts a copy on the chunk's stream.
    ///
    /// # Safety
    /// Both ranges, and as much of the chunk's pinned memory, are valid and otherwise untouched until it has ended.
    pub unsafe fn start_copy(self, device: &Device, direction: Direction, chunk: Chunk) -> Result<()> {
        // SAFETY: both ranges and the pinned memory are valid, and this copy's alone until it has ended.
        unsafe {
            let ends = Ends::between(direction, self.stage(direction, chunk), self.device);
            device.context.copy(ends, self.bytes, chunk.stream)
        }
    }

    /// The host's end of the copy: the chunk's pinned memory if it has any, into which this puts an upload's bytes.
    ///
    /// # Safety
    /// The host's range, and as much of the chunk's pinned memory, are valid and otherwise untouched.
    pub(super) unsafe fn stage(self, direction: Direction, chunk: Chunk) -> HostAddress {
        let Some(pinned) = chunk.pinned else { return self.host };
        if direction == Direction::Up {
            // SAFETY: both are valid for that many bytes.
            unsafe { pinned.pointer::<u8>().copy_from_nonoverlapping(self.host.pointer(), self.bytes) };
        }
        pinned.on_host()
    }

    /// Takes the bytes of a download out of pinned memory, if they went there.
    ///
    /// # Safety
    /// The copy that [`Self::start_copy`] began has ended, and the host's range is still valid.
    pub unsafe fn finish_download(self, chunk: Chunk) {
        if let Some(pinned) = chunk.pinned {
            // SAFETY: the download has filled the pinned memory, and the host's range is valid.
            unsafe { self.host.pointer::<u8>().copy_from_nonoverlapping(pinned.pointer(), self.bytes) };
        }
    }
}

/// Pageable memory in which a download waits until it is complete. A copy that fails may have written any part of its
/// destination, and half of a `char` or an enum is no value.
#[derive(Default)]
pub(crate) struct Landing(Vec<MaybeUninit<u8>>);

impl Landing {
    /// Starts to download `range` to here, on the chunk's stream.
    ///
    /// # Safety
    /// The device's range is valid, and `self` is untouched until the copy has ended.
    pub unsafe fn start(&mut self, range: CopyRange, device: &Device, chunk: Chunk) -> Result<()> {
        self.0.resize(range.bytes, MaybeUninit::uninit());
        let ends = Ends::Down { to: HostAddress::of(self.0.as_mut_ptr().cast::<u8>()), from: range.device };
        // SAFETY: both ranges are valid until the copy has ended.
        unsafe { device.context.copy(ends, range.bytes, chunk.stream) }
    }

    /// Puts the bytes in their place.
    ///
    /// # Safety
    /// The copy that [`Self::start`] began for `range` has succeeded, and the host's range is still valid.
    pub unsafe fn finish(&self, range: CopyRange) {
        // SAFETY: the download has filled as many bytes, and the host's range is valid.
        unsafe { range.host.pointer::<MaybeUninit<u8>>().copy_from_nonoverlapping(self.0.as_ptr(), range.bytes) };
    }
}

/// A plain copy. Its ranges are valid, and nothing else touches the one that it writes.
struct Transfer {
    device: &'static Device,
    direction: Direction,
    whole: CopyRange,
    /// The size of the values that a download overwrites, if they must stay valid when it fails.
    element_size: Option<usize>,
}

impl Transfer {
    fn run(&self, cause: Cause) -> Result<()> {
        self.device.run_traced(self, self.direction, cause)
    }

    /// The bytes in a chunk: whole elements, and at least one.
    fn each(&self) -> usize {
        let size = self.element_size.unwrap_or(1);
        (chunk_bytes(self.whole.bytes) / size).max(1) * size
    }

    fn part(&self, chunk: Chunk) -> CopyRange {
        self.whole.part(chunk.number, self.each())
    }

    /// Whether the chunk holds elements that must stay whole, and has no pinned memory in which they fit.
    fn needs_landing(&self, chunk: Chunk) -> bool {
        self.element_size.is_some_and(|size| chunk.pinned.is_none() || size > chunk_bytes(self.whole.bytes))
    }
}

// SAFETY: `part` gives a chunk at most `chunk_bytes` of the whole, or else one element, which needs a landing.
unsafe impl ChunkedTransfer for Transfer {
    type ChunkState = Landing;

    fn bytes(&self) -> usize {
        self.whole.bytes
    }

    fn chunks(&self) -> usize {
        self.whole.bytes.div_ceil(self.each())
    }

    fn state(&self) -> Result<Landing> {
        Ok(Landing::default())
    }

    unsafe fn send(&self, chunk: Chunk, landing: &mut Landing) -> Result<()> {
        if self.needs_landing(chunk) {
            // SAFETY: the device's range is valid, and the landing is this chunk's alone.
            return unsafe { landing.start(self.part(chunk), self.device, chunk) };
        }
        // SAFETY: the whole ranges are valid, parts do not overlap, and the pinned memory is this chunk's alone.
        unsafe { self.part(chunk).start_copy(self.device, self.direction, chunk) }
    }

    unsafe fn receive(&self, chunk: Chunk, landing: &mut Landing) -> Result<ControlFlow<()>> {
        if self.needs_landing(chunk) {
            // SAFETY: the copy that `send` began has ended, and the whole ranges are still valid.
            unsafe { landing.finish(self.part(chunk)) };
        } else if self.direction == Direction::Down {
            // SAFETY: the copy that `send` began has ended, and the whole ranges are still valid.
            unsafe { self.part(chunk).finish_download(chunk) };
        }
        Ok(ControlFlow::Continue(()))
    }
}

impl Device {
    /// Runs a transfer, which the reports count as one copy unless it is empty.
    pub(super) fn run_traced(
        &'static self,
        transfer: &impl ChunkedTransfer,
        direction: Direction,
        cause: Cause,
    ) -> Result<()> {
        if transfer.bytes() == 0 {
            return Ok(());
        }
        let _span = self.tracer.map(|tracer| tracer.copy(self.number, direction, transfer.bytes(), cause));
        self.run_chunked(transfer)
    }

    /// Copies from pageable memory to the device, and waits for that.
    ///
    /// # Safety
    /// Both ranges are valid, and no work in flight uses the device's.
    pub unsafe fn upload(&'static self, to: DeviceAddress, from: *const u8, bytes: usize, cause: Cause) -> Result<()> {
        let whole = CopyRange { host: HostAddress::of(from), device: to, bytes };
        Transfer { device: self, direction: Direction::Up, whole, element_size: None }.run(cause)
    }

    /// Copies within the device's memory, and waits for that.
    ///
    /// # Safety
    /// Both ranges are valid and apart. No work in flight uses the first, or writes the second.
    pub unsafe fn copy_within(&self, to: DeviceAddress, from: DeviceAddress, bytes: usize) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: the ranges are valid, and the copy has ended when this returns.
        self.on_copy_stream(|it| unsafe { self.context.copy(Ends::WithinDevice { to, from }, bytes, it.stream) })
    }

    /// Copies from the device to pageable memory, and waits for that. If it fails, that memory may hold anything.
    ///
    /// # Safety
    /// Both ranges are valid, and no work in flight writes the device's.
    pub unsafe fn download(&'static self, to: *mut u8, from: DeviceAddress, bytes: usize, cause: Cause) -> Result<()> {
        let whole = CopyRange { host: HostAddress::of(to), device: from, bytes };
        Transfer { device: self, direction: Direction::Down, whole, element_size: None }.run(cause)
    }

    /// As [`Self::download`], but after a failure each element has either its old value or its new one.
    ///
    /// # Safety
    /// Both ranges are valid and hold whole elements, and no work in flight writes the device's.
    pub unsafe fn download_elements(&'static self, whole: CopyRange, element_size: usize, cause: Cause) -> Result<()> {
        Transfer { device: self, direction: Direction::Down, whole, element_size: Some(element_size) }.run(cause)
    }
}
