//! `shared(y)`: any iteration may touch any element, and conflicts are found as they happen.

use super::{Conflict, Reach, Rule};
use crate::contract::binding::{ArrayBinding, AtomicPointer, Binding, Home};
use crate::contract::geometry::{Extent, Point};
use core::alloc::Layout;
use core::ops::Range;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

const UNTOUCHED: u64 = 0;
const READ_BY_MANY: u64 = 1;
/// Any other tag is twice an iteration's number, counted from 1, plus this if it has written the element.
const WRITTEN: u64 = 1;

/// Keeps a tag for each element, if `CHECKED`.
///
/// A tag changes before the access, and no value passes between iterations, so relaxed order is enough.
pub struct Tags<const CHECKED: bool> {
    tags: AtomicPointer<AtomicU64>,
    len: usize,
    extent: Extent,
}

// SAFETY: the tags are atomic.
unsafe impl<const CHECKED: bool> Sync for Tags<CHECKED> {}

impl Tags<true> {
    /// The rule of `shared(y)`.
    #[inline]
    pub fn checked() -> Self {
        // SAFETY: with `CHECKED`, a conflict is found before the access and panics.
        unsafe { Self::trusting() }
    }
}

impl<const CHECKED: bool> Tags<CHECKED> {
    /// The rule of `unsafe(shared(y))`.
    ///
    /// # Safety
    /// No iteration touches an element that another one writes.
    #[inline]
    pub unsafe fn trusting() -> Self {
        Self { tags: AtomicPointer(core::ptr::dangling_mut()), len: 0, extent: Extent([0; 4]) }
    }
}

// SAFETY: a tag admits one writer or many readers, or else the user has promised as much.
unsafe impl<const CHECKED: bool> Rule for Tags<CHECKED> {
    const SHARED: bool = true;

    fn plan(&mut self, extent: Extent, len: usize) -> Result<Reach, Conflict> {
        // Elements of no size can be so many that the size of their tags would wrap.
        if extent.count() as u64 >= u64::MAX / 2 || (CHECKED && Layout::array::<AtomicU64>(len).is_err()) {
            return Err(Conflict::TooLarge);
        }
        (self.len, self.extent) = (len, extent);
        Ok(Reach::whole(len))
    }

    #[inline(always)]
    fn bind(&mut self, name: &'static str, visit: &mut impl FnMut(Binding)) {
        if CHECKED {
            visit(Binding::Array(ArrayBinding {
                name,
                pointer_at: (&raw mut self.tags).cast(),
                home: Home::Zeroed,
                len: self.len,
                size: size_of::<AtomicU64>(),
                align: align_of::<AtomicU64>(),
                touched: 0..self.len,
                written: 0..self.len,
                overwritten: false,
                outer_stride: 0,
                atomic: true,
            }));
        }
    }

    #[inline]
    unsafe fn allows(&self, at: Point, index: usize, write: bool, _: bool) -> bool {
        if !CHECKED {
            return true;
        }
        let number =
            (0..4).rev().fold(0usize, |outer, axis| outer.wrapping_mul(self.extent.0[axis]).wrapping_add(at[axis]));
        let mine = (number as u64).wrapping_add(1) << 1;
        // SAFETY: there is a tag for each element.
        let tag = unsafe { &*self.tags.0.add(index) };
        let mut seen = tag.load(Relaxed);
        loop {
            let next = match seen {
                _ if seen == UNTOUCHED || seen & !WRITTEN == mine => seen | mine | u64::from(write),
                _ if !write && (seen == READ_BY_MANY || seen & WRITTEN == 0) => READ_BY_MANY,
                _ => return false,
            };
            // A tag that already admits this access never again admits one that conflicts with it.
            if next == seen {
                return true;
            }
            match tag.compare_exchange(seen, next, Relaxed, Relaxed) {
                Ok(_) => return true,
                Err(now) => seen = now,
            }
        }
    }

    #[inline(always)]
    fn surely_allows(&self, _: Point, _: &Range<usize>, _: bool) -> bool {
        !CHECKED
    }
}
