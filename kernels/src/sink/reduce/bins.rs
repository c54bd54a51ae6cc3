//! Reductions into an array.
//!
//! Where the array is small enough, each block updates a copy of its own, its *bins*, and combines that with the
//! array at its end. Otherwise iterations update the array itself, atomically.

use super::Combine;
use super::number::{Number, Word};
use crate::array::borrows::Borrows;
use crate::array::range::bounds;
use crate::array::written::{Name, Written};
use crate::contract::binding::{AtomicPointer, Binding};
use crate::contract::geometry::{Needs, Point};
use crate::sink::{BinBudget, Block, Lend, Sink};

/// What kind of operator combines the elements, which says what bins start from.
pub mod operator {
    /// `+`.
    pub const ADD: u8 = 0;
    /// `+`, with `-=` too. It takes no bins, in which an unsigned element would overflow.
    pub const ADD_AND_SUBTRACT: u8 = 1;
    /// `*`.
    pub const MULTIPLY: u8 = 2;
    /// `^`.
    pub const XOR: u8 = 3;
    /// `min`, `max`, `&` and `|`, for which the old value may take part many times.
    pub const IDEMPOTENT: u8 = 4;
}

/// A reduction into an array.
pub struct Bins<'a, T, B, N, F, const OPERATOR: u8> {
    array: Written<'a, T, B, N, AtomicPointer<T>>,
    combine: F,
    /// Where its bins are among the block's, if it has any.
    offset: Option<usize>,
}

impl<'a, T, B, N: Name, F: Fn(&mut T, T), const OPERATOR: u8> Bins<'a, T, B, N, F, OPERATOR> {
    /// Reduces into `array` with `combine`.
    #[inline]
    pub fn new(array: Written<'a, T, B, N>, combine: F) -> Self {
        Self { array: array.into_atomic(), combine, offset: None }
    }

    /// Calls `visit` with each bin that this thread sets up and combines, and its element.
    #[inline(always)]
    fn each_bin(&self, block: Block<'_>, visit: impl Fn(*mut T, *mut T)) {
        let Some(offset) = self.offset else { return };
        let mut index = block.thread;
        while index < self.array.len {
            visit(block.bins.wrapping_add(offset).cast::<T>().wrapping_add(index), self.array.element(index));
            index = index.wrapping_add(block.threads);
        }
    }
}

/// Combines `value` into `*place` atomically. `adds` says that `combine` is addition.
///
/// # Safety
/// `place` is valid and aligned, and all concurrent accesses go through this function, with the same locks.
#[inline(always)]
unsafe fn update<T: Number>(place: *mut T, value: T, combine: impl Fn(&mut T, T), adds: bool, block: Block<'_>) {
    // SAFETY: `place` is valid, and all threads reach it through `Word`. A number has its word's size and alignment.
    unsafe {
        if adds && T::add_natively(place, value, &combine, block) {
            return;
        }
        let mut old = T::Bits::load(place.cast(), block);
        loop {
            let mut new = T::from_word(old);
            combine(&mut new, value);
            if new.to_word() == old {
                return;
            }
            let seen = T::Bits::swap_if(place.cast(), old, new.to_word(), block);
            if seen == old {
                return;
            }
            old = seen;
        }
    }
}

/// One iteration's access to a reduced array.
pub struct BinsView<'i, T, F, const OPERATOR: u8> {
    elements: *mut T,
    len: usize,
    offset: Option<usize>,
    combine: &'i F,
    block: Block<'i>,
}

impl<T: Number, F: Fn(&mut T, T), const OPERATOR: u8> BinsView<'_, T, F, OPERATOR> {
    /// The length of the array.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the array is empty.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Combines `value` into an element.
    #[inline(always)]
    #[track_caller]
    pub fn update_at(&self, value: T, index: usize) {
        let () = bounds(self.len)[index];
        let adds = matches!(OPERATOR, operator::ADD | operator::ADD_AND_SUBTRACT);
        let Some(offset) = self.offset else {
            if self.block.on_gpu {
                crate::intrinsics::rare();
            }
            // SAFETY: the element is in bounds, and all threads reach it atomically.
            return unsafe { update(self.elements.add(index), value, self.combine, adds, self.block) };
        };
        let bin = self.block.bins.wrapping_add(offset).cast::<T>().wrapping_add(index);
        if self.block.on_gpu {
            // SAFETY: the open block has a bin for each element, which its threads reach atomically.
            unsafe { update(bin, value, self.combine, adds, self.block) }
        } else {
            // SAFETY: on the CPU the block's bins belong to one thread.
            (self.combine)(unsafe { &mut *bin }, value);
        }
    }
}

impl<T: Number, F> BinsView<'_, T, F, { operator::ADD_AND_SUBTRACT }> {
    /// Takes `value` off an element, with `subtract`.
    #[inline(always)]
    #[track_caller]
    pub fn subtract_at(&self, value: T, index: usize, subtract: impl Fn(&mut T, T)) {
        let () = bounds(self.len)[index];
        // SAFETY: the element is in bounds, and all threads reach it atomically.
        unsafe { update(self.elements.add(index), value, subtract, false, self.block) }
    }
}

impl<'i, T, B, N, F, const OPERATOR: u8> Lend<'i> for Bins<'_, T, B, N, F, OPERATOR> {
    type Item = BinsView<'i, T, F, OPERATOR>;
}

// SAFETY: whatever threads share is reached atomically.
unsafe impl<T: Number, B: Borrows, N: Name, F: Combine<T>, const OPERATOR: u8> Sink for Bins<'_, T, B, N, F, OPERATOR> {
    type Borrows = B;
    type Partial = ();
    const HAS_BINS: bool = true;

    #[inline]
    fn lay_out(&mut self, needs: &mut Needs, budget: BinBudget) {
        let end = needs.bin_bytes + (self.array.len * size_of::<T>()).next_multiple_of(16);
        let fits = OPERATOR != operator::ADD_AND_SUBTRACT && self.array.len <= budget.elements && end <= budget.bytes;
        self.offset = fits.then(|| core::mem::replace(&mut needs.bin_bytes, end));
    }

    #[inline(always)]
    fn bind(&mut self, visit: &mut impl FnMut(Binding)) {
        visit(Binding::Array(self.array.whole_binding()));
    }

    #[inline(always)]
    fn start(&self) {}

    #[inline(always)]
    unsafe fn open(&self, block: Block<'_>) {
        self.each_bin(block, |bin, element| {
            let start = match OPERATOR {
                // SAFETY: the array is bound, and all threads reach it atomically.
                operator::IDEMPOTENT => T::from_word(unsafe { T::Bits::load(element.cast(), block) }),
                operator::MULTIPLY => T::ONE,
                _ => T::ZERO,
            };
            // SAFETY: until the block starts its iterations, each bin is one thread's.
            unsafe { bin.write(start) };
        });
    }

    #[inline(always)]
    unsafe fn item<'i>(&'i self, _: Point, _: &mut (), block: Block<'i>) -> BinsView<'i, T, F, OPERATOR> {
        BinsView {
            elements: self.array.element(0),
            len: self.array.len,
            offset: self.offset,
            combine: &self.combine,
            block,
        }
    }

    #[inline(always)]
    unsafe fn close(&self, block: Block<'_>) {
        self.each_bin(block, |bin, element| {
            // SAFETY: once the block has ended its iterations, each bin is one thread's.
            let value = unsafe { bin.read() };
            if OPERATOR != operator::ADD || value.to_word() != T::ZERO.to_word() {
                // SAFETY: the array is bound, and all threads reach it atomically.
                unsafe { update(element, value, self.combine, OPERATOR == operator::ADD, block) };
            }
        });
    }
}
