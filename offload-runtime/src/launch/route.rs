//! The ways in which the host's bytes reach a kernel and come back, and the sizes that decide among them.

use crate::captures::{Footprint, Pointer};
use crate::device::Device;
use crate::driver::Direction;
use crate::model::address::{HostAddress, PinnedAddress};
use crate::trace::Cause;
use offload_kernels::contract::binding::{ArrayBinding, Home};
use offload_kernels::contract::captures::Captures;
use std::alloc::Layout;
use std::ops::Range;

/// Up to this size, a light kernel works on pinned memory, which spares the copy calls.
const MOST_MAPPED: usize = 2 << 20;
/// Each access to pinned memory crosses the link, so there may be one iteration for each word, or this many.
const FEW_ITERATIONS: usize = 4096;
/// Up to this size an array is staged at once. A larger one goes in chunks.
pub(super) const MOST_STAGED: usize = 4 << 20;
/// The most pinned memory that one launch takes.
pub(super) const PINNED_BUDGET: usize = 16 << 20;

#[derive(Clone, Copy)]
pub(super) enum Route {
    /// The kernel works on a copy in this pinned memory.
    Mapped(PinnedAddress),
    /// Through this pinned memory to the device's, by a copy on the region's stream.
    Staged(PinnedAddress),
    /// By a chunked transfer of its own, which the host waits for.
    Chunked,
}

/// Bytes of the host's that need a place on the device.
pub(super) struct HostBytes {
    pub len: usize,
    pub align: usize,
    /// The place lies this far past a multiple of `align`.
    pub phase: usize,
    /// The kernel needs their values.
    pub upload: bool,
    pub atomic: bool,
}

impl HostBytes {
    /// Bytes that the kernel only reads.
    pub fn read(layout: Layout) -> Self {
        Self { len: layout.size(), align: layout.align().max(Captures::ALIGN), phase: 0, upload: true, atomic: false }
    }

    /// Whether a kernel with so many iterations is quicker on pinned memory than with copies.
    pub fn suit_mapping(&self, light: bool, iterations: usize) -> bool {
        !self.atomic
            && (light || !self.upload)
            && self.len <= MOST_MAPPED
            && iterations <= (self.len / 4).max(FEW_ITERATIONS)
    }
}

/// Where bytes are for the kernel, and how they get there and back.
#[derive(Clone, Copy)]
pub(super) struct Placement {
    pub pointer: Pointer,
    pub route: Route,
}

impl Placement {
    pub fn offset(self, bytes: usize) -> Self {
        let route = match self.route {
            Route::Mapped(pinned) => Route::Mapped(pinned + bytes),
            Route::Staged(pinned) => Route::Staged(pinned + bytes),
            Route::Chunked => Route::Chunked,
        };
        Self { pointer: self.pointer.offset(bytes), route }
    }
}

/// An allocation that small arrays share, with one upload. Those that are uploaded fill it from the front, and the
/// others from the back.
pub(super) struct Pack {
    pub start: Placement,
    pub free: Range<usize>,
}

impl Pack {
    pub const SIZE: usize = 32 << 10;

    /// Finds room. Arrays start in different units of their alignment, so a narrow atomic never shares a word with
    /// another array.
    pub fn reserve(&mut self, bytes: &HostBytes) -> Option<Placement> {
        let size = bytes.phase + bytes.len;
        let start = match bytes.upload {
            true => self.free.start.next_multiple_of(bytes.align),
            false => self.free.end.checked_sub(size)? / bytes.align * bytes.align,
        };
        if start < self.free.start || start + size > self.free.end {
            return None;
        }
        self.free = if bytes.upload { start + size..self.free.end } else { self.free.start..start };
        Some(self.start.offset(start + bytes.phase))
    }
}

/// A large written slice, of which each iteration of the outermost loop owns the next part. It can travel in pieces.
pub(super) struct Strip {
    pub name: &'static str,
    pub host: HostAddress,
    pub device: Pointer,
    pub bytes: usize,
    pub element_size: usize,
    /// `ArrayBinding::outer_stride`, in bytes.
    pub outer_stride: usize,
    /// The kernel needs its old values.
    pub upload: bool,
}

impl Strip {
    pub fn suits(array: &ArrayBinding) -> bool {
        matches!(array.home, Home::Slice)
            && array.gaps.is_none()
            && array.outer_stride > 0
            && array.touched.len() * array.size > MOST_STAGED
    }
}

/// Copies bytes to the pinned memory of their route. Reports count that as their upload.
///
/// # Safety
/// Both ranges are valid but for the `gaps`, and no work in flight uses the pinned one.
#[inline]
pub(super) unsafe fn stage(
    device: &Device,
    to: PinnedAddress,
    from: *const u8,
    bytes: usize,
    gaps: Option<&Footprint>,
    cause: Cause,
) {
    let _span = device.tracer.map(|tracer| tracer.copy(device.number, Direction::Up, bytes, cause));
    // SAFETY: both ranges are valid, and the pinned one is idle and the launch's own.
    unsafe {
        match gaps {
            Some(footprint) => footprint.copy(from, to.pointer(), bytes),
            None => from.copy_to_nonoverlapping(to.pointer(), bytes),
        }
    }
}
