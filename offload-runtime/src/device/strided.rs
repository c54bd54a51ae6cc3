//! Copies a box between an array on the device and packed bytes on the host, and waits for that.

use super::Device;
use super::chunked::{Chunk, ChunkedTransfer, chunk_bytes};
use super::transfer::CopyRange;
use crate::driver::{Direction, Ends, Repeat, Result, StridedCopy};
use crate::model::address::{DeviceAddress, HostAddress};
use crate::model::part::Part;
use crate::trace::Cause;
use smallvec::SmallVec;
use std::ops::ControlFlow;

/// Its memory is valid, and nothing else touches the bytes that it writes. The part is not empty.
struct StridedTransfer<'a> {
    device: &'static Device,
    direction: Direction,
    array: DeviceAddress,
    part: &'a Part,
    packed: HostAddress,
}

impl StridedTransfer<'_> {
    /// A chunk's box, and its packed bytes. On the device only the first of those is where the range says.
    fn piece(&self, chunk: Chunk) -> (Part, CopyRange) {
        let (packed, piece) = self.part.piece(chunk.number, chunk_bytes(self.bytes()));
        let first = CopyRange { host: self.packed + packed, device: self.array + piece.start(), bytes: piece.bytes() };
        (piece, first)
    }
}

// SAFETY: a piece has at most `chunk_bytes` of the whole.
unsafe impl ChunkedTransfer for StridedTransfer<'_> {
    type ChunkState = ();

    fn bytes(&self) -> usize {
        self.part.bytes()
    }

    fn chunks(&self) -> usize {
        self.part.pieces(chunk_bytes(self.bytes()))
    }

    fn state(&self) -> Result<()> {
        Ok(())
    }

    unsafe fn send(&self, chunk: Chunk, (): &mut ()) -> Result<()> {
        let (direction, context) = (self.direction, &self.device.context);
        let (piece, first) = self.piece(chunk);
        // SAFETY: the host's bytes are valid, and the pinned memory is this chunk's alone.
        let staged = unsafe { first.stage(direction, chunk) };
        let (in_call, looped) = share_axes(&piece, self.device.properties.max_pitch);
        for mut number in 0..looped.iter().map(|axis| axis.count).product() {
            let (mut host, mut device, width) = (staged, first.device, piece.width());
            for axis in &looped {
                let place = number % axis.count;
                (host, device) = (host + place * axis.host_stride, device + place * axis.device_stride);
                number /= axis.count;
            }
            let copy = |rows, planes| StridedCopy { direction, host, device, width, rows, planes };
            // SAFETY: each call's runs are some of the piece's, and no two pieces share a byte.
            unsafe {
                match in_call[..] {
                    [] => context.copy(Ends::between(direction, host, device), width, chunk.stream),
                    [rows] => context.copy_strided(copy(rows, None), chunk.stream),
                    [rows, planes, ..] => context.copy_strided(copy(rows, Some(planes)), chunk.stream),
                }
            }?;
        }
        Ok(())
    }

    unsafe fn receive(&self, chunk: Chunk, (): &mut ()) -> Result<ControlFlow<()>> {
        if self.direction == Direction::Down {
            // SAFETY: the copies that `send` began have ended, and the host's bytes are still valid.
            unsafe { self.piece(chunk).1.finish_download(chunk) };
        }
        Ok(ControlFlow::Continue(()))
    }
}

type Repeats = SmallVec<[Repeat; 2]>;

/// The axes that one call of the driver takes, the inner first, and those that need a loop. A call takes the two
/// longest that it can, so that there are few calls.
fn share_axes(part: &Part, max_pitch: usize) -> (Repeats, Repeats) {
    let (mut in_call, mut looped, mut host_stride) = (Repeats::new(), Repeats::new(), part.width());
    for axis in part.outer_axes().iter().filter(|axis| axis.count > 1) {
        let repeat = Repeat { count: axis.count, host_stride, device_stride: axis.stride };
        host_stride *= axis.count;
        if axis.stride <= max_pitch { in_call.push(repeat) } else { looped.push(repeat) }
    }
    while let Some(shortest) = (0..in_call.len()).min_by_key(|&k| in_call[k].count).filter(|_| in_call.len() > 2) {
        looped.push(in_call.remove(shortest));
    }
    (in_call, looped)
}

impl Device {
    /// Sets `part` of the array at `to` to the packed bytes at `from`.
    ///
    /// # Safety
    /// The part lies inside the array, no work in flight uses it, and `from` holds as many bytes.
    pub unsafe fn upload_part(
        &'static self,
        to: DeviceAddress,
        part: &Part,
        from: *const u8,
        cause: Cause,
    ) -> Result<()> {
        if part.outer_axes().is_empty() {
            // SAFETY: the part is that range.
            return unsafe { self.upload(to + part.start(), from, part.bytes(), cause) };
        }
        let (direction, packed) = (Direction::Up, HostAddress::of(from));
        self.run_traced(&StridedTransfer { device: self, direction, array: to, part, packed }, direction, cause)
    }

    /// Packs `part` of the array at `from` at `to`. If it fails, that memory may hold anything.
    ///
    /// # Safety
    /// The part lies inside the array, no work in flight writes it, and `to` has room for it.
    pub unsafe fn download_part(
        &'static self,
        to: *mut u8,
        from: DeviceAddress,
        part: &Part,
        cause: Cause,
    ) -> Result<()> {
        if part.outer_axes().is_empty() {
            // SAFETY: the part is that range.
            return unsafe { self.download(to, from + part.start(), part.bytes(), cause) };
        }
        let (direction, packed) = (Direction::Down, HostAddress::of(to));
        self.run_traced(&StridedTransfer { device: self, direction, array: from, part, packed }, direction, cause)
    }
}
