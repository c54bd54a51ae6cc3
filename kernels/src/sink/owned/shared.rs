//! `shared(y)`: any iteration may touch any element, and conflicts are found as they happen.
//!
//! An element's *tag* is the union of the *marks* of the iterations that have touched it, and has one more bit if any
//! of them wrote. A mark is an iteration's number and the count of that number's zero bits (a Berger code). More ones
//! in the number make the count smaller, so no mark contains another, and a union of several is no mark.

use super::{Conflict, Reach, Rule, refuse_conflict};
use crate::contract::binding::{ArrayBinding, AtomicPointer, Binding, Home};
use crate::contract::geometry::{Extent, Point};
use core::alloc::Layout;
use core::ops::Range;
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

const WRITTEN: u8 = 1;
/// Between `WRITTEN` and the number lies the count of zeros.
const NUMBER_SHIFT: u32 = 7;
const ZEROS_MASK: u8 = (1 << (NUMBER_SHIFT - 1)) - 1;
const NUMBER_BITS: u32 = u64::BITS - NUMBER_SHIFT;
/// The most iterations whose marks fit in 32 bits.
const MOST_NARROW: u64 = 1 << (u32::BITS - NUMBER_SHIFT);

/// For a number below `MOST_NARROW`, the high half is 0.
#[inline(always)]
fn mark(number: u64) -> u64 {
    number << NUMBER_SHIFT | u64::from(NUMBER_BITS.wrapping_sub(number.count_ones()) << 1)
}

macro_rules! admissions {
    ($($name:ident: $word:ty, $atomic:ty;)*) => {$(
        /// Adds an access by the iteration marked `mine` to `tag`, and tells whether it is free of conflict.
        #[inline(always)]
        fn $name(tag: &$atomic, mine: $word, write: bool) -> bool {
            let access = mine | <$word>::from(write);
            let mut seen = tag.load(Relaxed);
            let zeros = (seen >> 1 & ZEROS_MASK as $word) as u8;
            let has_several = (seen >> NUMBER_SHIFT).count_ones().wrapping_add(zeros.into()) > NUMBER_BITS;
            // Tags only grow, so one with this access, or for a read with several marks, keeps other writers out.
            if (seen & access != access) & (write | !has_several) {
                seen = tag.fetch_or(access, Relaxed) | access;
            }
            (seen & WRITTEN as $word == 0) | (seen == mine | WRITTEN as $word)
        }
    )*};
}
admissions! {
    admit_narrow: u32, AtomicU32;
    admit_wide: u64, AtomicU64;
}

/// Keeps a tag for each element, if `CHECKED`.
///
/// A tag changes before the access, and no value passes between iterations, so relaxed order is enough.
pub struct Tags<const CHECKED: bool> {
    tags: AtomicPointer<AtomicU64>,
    len: usize,
    /// A tag's size: that of a `u32` or a `u64`, or 0 for a single iteration, which can conflict with nothing.
    size: u32,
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
        Self { tags: AtomicPointer(core::ptr::dangling_mut()), len: 0, size: 0, extent: Extent([0; 4]) }
    }
}

// SAFETY: a tag admits one writer or many readers, or else the user has promised as much.
unsafe impl<const CHECKED: bool> Rule for Tags<CHECKED> {
    const SHARED: bool = true;
    const HAS_TAGS: bool = CHECKED;

    #[inline(always)]
    fn number(&self, at: Point) -> usize {
        let mut number = at[3];
        number = number.wrapping_mul(self.extent.0[2]).wrapping_add(at[2]);
        number = number.wrapping_mul(self.extent.0[1]).wrapping_add(at[1]);
        number.wrapping_mul(self.extent.0[0]).wrapping_add(at[0])
    }

    fn plan(&mut self, extent: Extent, len: usize) -> Result<Reach, Conflict> {
        let count = extent.count() as u64;
        self.size = match count {
            _ if !CHECKED || count <= 1 => 0,
            // Elements of no size can be so many that the size of their tags would wrap.
            _ if count > 1 << NUMBER_BITS || Layout::array::<AtomicU64>(len).is_err() => {
                return Err(Conflict::TooLarge);
            }
            ..=MOST_NARROW => 4,
            _ => 8,
        };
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
                size: self.size as usize,
                align: align_of::<AtomicU64>(),
                touched: 0..self.len,
                written: 0..self.len,
                overwritten: false,
                outer_stride: 0,
                atomic: true,
                gaps: None,
            }));
        }
    }

    #[inline(always)]
    unsafe fn allows(&self, at: Point, index: usize, write: bool, _: bool) -> bool {
        // Before any branch, so that the optimiser shares it among all the accesses of an iteration.
        let mine = mark(self.number(at) as u64);
        if !CHECKED || self.size == 0 {
            return true;
        }
        if self.size == 4 {
            // SAFETY: there is a tag of 4 bytes for each element.
            admit_narrow(unsafe { &*self.tags.0.cast::<AtomicU32>().add(index) }, mine as u32, write)
        } else {
            // SAFETY: there is a tag of 8 bytes for each element.
            admit_wide(unsafe { &*self.tags.0.add(index) }, mine, write)
        }
    }

    #[inline(always)]
    fn surely_allows(&self, _: Point, _: &Range<usize>, _: bool) -> bool {
        !CHECKED || self.size == 0
    }

    #[cold]
    #[inline(always)]
    fn refuse(&self, _: Point, name: &'static str, _: usize, index: usize, _: bool) -> ! {
        refuse_conflict!(name, "{}", index)
    }
}
