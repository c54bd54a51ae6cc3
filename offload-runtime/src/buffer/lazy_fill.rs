//! Contents that are described and not stored, so that `filled` and `fill` move nothing.

use crate::device::Device;
use crate::driver::{Ends, Pattern, Result};
use crate::model::address::DeviceAddress;
use crate::trace::Cause;
use std::ops::Range;

/// A larger element reaches the device as a copy, and not word by word.
const MOST_SET_BYTES: usize = 64;
/// Each patch is a transfer of its own.
const MOST_PATCHES: usize = 16;

/// One element over and over, and what `write` has changed since.
#[derive(Clone)]
pub(super) struct LazyFill {
    element: Box<[u8]>,
    /// Offsets and bytes, the oldest first.
    patches: Vec<(usize, Box<[u8]>)>,
}

impl LazyFill {
    pub fn new<T: Copy>(value: T) -> Self {
        // SAFETY: the value has that many bytes.
        Self { element: unsafe { snapshot((&raw const value).cast(), size_of::<T>()) }, patches: Vec::new() }
    }

    pub fn has_room(&self) -> bool {
        self.patches.len() < MOST_PATCHES
    }

    /// # Safety
    /// `from` is readable for the length of `span`.
    pub unsafe fn patch(&mut self, span: Range<usize>, from: *const u8) {
        // SAFETY: `from` is readable for the span's length.
        self.patches.push((span.start, unsafe { snapshot(from, span.len()) }));
    }

    /// Writes the bytes in `span`, which is whole elements, to `to`.
    ///
    /// # Safety
    /// `to` has room for them.
    pub unsafe fn make_on_host(&self, span: Range<usize>, to: *mut u8) {
        if span.is_empty() {
            return;
        }
        // SAFETY: every copy stays inside the span.
        unsafe {
            to.copy_from_nonoverlapping(self.element.as_ptr(), self.element.len());
            doublings(self.element.len(), span.len())
                .for_each(|(at, len)| to.add(at).copy_from_nonoverlapping(to, len));
            for (at, bytes) in &self.patches {
                let (start, end) = (span.start.max(*at), span.end.min(at + bytes.len()));
                if start < end {
                    to.add(start - span.start).copy_from_nonoverlapping(bytes[start - at..].as_ptr(), end - start);
                }
            }
        }
    }

    /// # Safety
    /// `to` has room for `size` bytes, which is the whole array and not 0, and no work in flight uses it.
    pub unsafe fn make_on_device(
        &self,
        device: &'static Device,
        to: DeviceAddress,
        size: usize,
        cause: Cause,
    ) -> Result<()> {
        let (element, context) = (&*self.element, &device.context);
        let seeds = self.seeds(size);
        // SAFETY: every operation stays inside the array, and has ended when its call returns.
        unsafe {
            if seeds.is_empty() {
                device.upload(to, element.as_ptr(), element.len(), cause)?;
            }
            let seeded = seeds.last().map_or(element.len(), |(span, _)| span.end);
            device.on_copy_stream(|copy_stream| {
                for (span, pattern) in &seeds {
                    context.set(to + span.start, *pattern, span.len(), copy_stream.stream)?;
                }
                doublings(seeded, size).try_for_each(|(at, len)| {
                    context.copy(Ends::WithinDevice { to: to + at, from: to }, len, copy_stream.stream)
                })
            })?;
            self.patches.iter().try_for_each(|(at, bytes)| device.upload(to + *at, bytes.as_ptr(), bytes.len(), cause))
        }
    }

    /// What sets all `size` bytes if the driver can, or else the first element if it is small.
    fn seeds(&self, size: usize) -> Vec<(Range<usize>, Pattern)> {
        let patterns: Vec<_> = match self.element.as_chunks() {
            (words, []) => words.iter().map(|&word| Pattern::Word(u32::from_ne_bytes(word))).collect(),
            _ => self.element.iter().map(|&byte| Pattern::Byte(byte)).collect(),
        };
        let width = self.element.len() / patterns.len();
        if patterns.iter().all(|pattern| *pattern == patterns[0]) {
            return vec![(0..size, patterns[0])];
        }
        let each = patterns.into_iter().enumerate().map(|(k, pattern)| (k * width..(k + 1) * width, pattern));
        if self.element.len() <= MOST_SET_BYTES { each.collect() } else { Vec::new() }
    }
}

/// The offsets and lengths of copies from the start of an array that extend its first `done` bytes to `size`.
fn doublings(done: usize, size: usize) -> impl Iterator<Item = (usize, usize)> {
    let offsets = std::iter::successors(Some(done), |at| at.checked_mul(2));
    offsets.take_while(move |&at| at < size).map(move |at| (at, at.min(size - at)))
}

/// A value's bytes, with some fixed value for its padding.
///
/// # Safety
/// `from` is readable for `len` bytes.
unsafe fn snapshot(from: *const u8, len: usize) -> Box<[u8]> {
    let mut bytes = vec![0; len].into_boxed_slice();
    // The compiler must not see that padding, which it counts as undefined, is what gets copied.
    // SAFETY: the caller's promise.
    unsafe { bytes.as_mut_ptr().copy_from_nonoverlapping(std::hint::black_box(from), len) };
    std::hint::black_box(&mut *bytes);
    bytes
}
