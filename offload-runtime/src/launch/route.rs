//! Bytes that a launch needs on the device, and the small blocks that several of them share.

use offload_kernels::contract::captures::Captures;
use std::alloc::Layout;
use std::ops::Range;

/// Bytes that need a place.
pub(super) struct HostBytes {
    pub name: &'static str,
    pub host: *const u8,
    pub len: usize,
    pub align: usize,
    /// The place lies this far past a multiple of `align`.
    pub phase: usize,
    pub upload: bool,
    pub atomic: bool,
}

impl HostBytes {
    pub fn read(name: &'static str, host: *const u8, layout: Layout) -> Self {
        let align = layout.align().max(Captures::ALIGN);
        Self { name, host, len: layout.size(), align, phase: 0, upload: true, atomic: false }
    }
}

/// Where a span is for the kernel, and how it gets there and back.
#[derive(Clone, Copy)]
pub(super) struct Placement {
    pub device: u64,
    pub route: Route,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Route {
    /// Through this pinned memory, which may be the place itself.
    Pinned(u64),
    /// By a transfer of its own.
    Chunked,
}

impl Placement {
    pub fn offset(self, bytes: usize) -> Self {
        let route = match self.route {
            Route::Pinned(pinned) => Route::Pinned(pinned + bytes as u64),
            Route::Chunked => Route::Chunked,
        };
        Self { device: self.device + bytes as u64, route }
    }
}

/// A block that small spans share. Those that are uploaded fill it from the front, the others from the back.
pub(super) struct Pack {
    pub start: Placement,
    pub free: Range<usize>,
}

impl Pack {
    /// Spans start in different units of their alignment, so a narrow atomic never shares a word with another span.
    pub fn reserve(&mut self, span: &HostBytes) -> Option<Placement> {
        let size = span.phase + span.len;
        let start = match span.upload {
            true => self.free.start.next_multiple_of(span.align),
            false => self.free.end.checked_sub(size)? / span.align * span.align,
        };
        if start < self.free.start || start + size > self.free.end {
            return None;
        }
        self.free = if span.upload { start + size..self.free.end } else { self.free.start..start };
        Some(self.start.offset(start + span.phase))
    }
}
