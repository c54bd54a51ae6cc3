//! Chooses, for an element's type and an operator, how threads update an array or its bins.

use super::element::{Cell, Element, Word};
use super::number::{Class, Number};
use super::runs::merge_runs;
use crate::sink::Block;
use core::sync::atomic::AtomicU32;

/// What kind of operator combines the elements, which says what bins start from.
pub mod operator {
    /// `+`.
    pub const ADD: u8 = 0;
    /// `+`, with `-=` too. Integers take no bins, in which they might overflow though the array would not.
    pub const ADD_AND_SUBTRACT: u8 = 1;
    /// `*`.
    pub const MULTIPLY: u8 = 2;
    /// `^`.
    pub const XOR: u8 = 3;
    /// `min`, `max`, `&` and `|`, for which the old value may take part many times.
    pub const IDEMPOTENT: u8 = 4;
    /// A function, of which nothing is known. `Bins` itself does not take it.
    pub const FUNCTION: u8 = 5;
}

/// The elements of an array, or a block's bins for them, as threads share them.
pub(super) struct Shared<'a, T, const OPERATOR: u8> {
    pub start: *mut T,
    len: usize,
    are_bins: bool,
    block: Block<'a>,
}

impl<'a, T: Number, const OPERATOR: u8> Shared<'a, T, OPERATOR> {
    /// Whether the GPU's or the processor's own addition serves. In an unsigned number of two halves, a borrow might
    /// overtake the carry that it takes back, and seem to overflow.
    pub const ADDS: bool = OPERATOR == operator::ADD
        || (OPERATOR == operator::ADD_AND_SUBTRACT && !(size_of::<T>() > 8 && matches!(T::CLASS, Class::Unsigned)));
    /// Whether elements need versions. Those of bins follow the bins, so that blocks do not disturb each other.
    pub const VERSIONED: bool = size_of::<T>() > 8 && !Self::ADDS && OPERATOR != operator::XOR;
    pub const TAKES_BINS: bool = OPERATOR != operator::ADD_AND_SUBTRACT || matches!(T::CLASS, Class::Float);
    /// Whether the lanes of a warp merge their updates first. Integer sums of 32 bits have an instruction even in
    /// shared memory, so a histogram would only pay for the test.
    const MERGES: bool = match OPERATOR {
        operator::ADD | operator::ADD_AND_SUBTRACT => size_of::<T>() != 4 || matches!(T::CLASS, Class::Float),
        operator::MULTIPLY => true,
        _ => false,
    };
    pub const BIN_SIZE: usize = size_of::<T>() + if Self::VERSIONED { size_of::<AtomicU32>() } else { 0 };

    #[inline(always)]
    pub fn array(start: *mut T, len: usize, block: Block<'a>) -> Self {
        Self { start, len, are_bins: false, block }
    }

    #[inline(always)]
    pub fn bins(offset: usize, len: usize, block: Block<'a>) -> Self {
        Self { start: block.bins.wrapping_add(offset).cast(), len, are_bins: true, block }
    }

    #[inline(always)]
    pub fn bin_version(&self, index: usize) -> *mut AtomicU32 {
        self.start.wrapping_add(self.len).cast::<AtomicU32>().wrapping_add(index)
    }

    /// # Safety
    /// `index` is in bounds, the array is bound or the block open, and all threads reach the element through this.
    #[inline(always)]
    pub unsafe fn element(&self, index: usize) -> Element<'a, T::Bits> {
        // SAFETY: only an inner loop has none, and that updates its array plainly.
        let versions = unsafe { self.block.versions.unwrap_unchecked() };
        if const { align_of::<T>() < align_of::<<T::Bits as Word>::Atomic>() } {
            // On 32-bit x86, a `u64` need not be aligned as an `AtomicU64` must be.
            assert!(
                self.start.cast::<<T::Bits as Word>::Atomic>().is_aligned(),
                "a reduced array must be aligned to 8 bytes"
            );
        }
        // SAFETY: the element is valid, and has its atomic's size and alignment. `open` has set up a bin's version.
        unsafe {
            let version = match Self::VERSIONED {
                true if self.are_bins => &*self.bin_version(index),
                true => &versions[index % versions.len()],
                false => &versions[0],
            };
            Element { cell: &*self.start.add(index).cast(), version, on_gpu: self.block.on_gpu }
        }
    }

    /// What this thread must combine into an element in place of `value`, or `None` if another does it for both.
    ///
    /// Merged integers are exact, so the element overflows only if it would with the same updates one by one.
    #[inline(always)]
    pub fn merge_in_warp(&self, index: usize, value: T, subtracts: bool) -> Option<T> {
        if !(Self::MERGES && self.block.on_gpu) {
            return Some(value);
        }
        // From a negative zero, taking `a + b` can leave another sign than taking `a` and then `b`.
        let signed = |value: T| if subtracts && matches!(T::CLASS, Class::Float) { value.negated() } else { value };
        // No address has bits in its top byte.
        let key = self.start.wrapping_add(index).addr() as u64 | u64::from(subtracts) << 56;
        let total = merge_runs(index as u32, key, signed(value).to_word(), |a, b| {
            let (a, b) = (T::from_word(a), T::from_word(b));
            if OPERATOR == operator::MULTIPLY { a.product(b) } else { a.sum(b) }.map(T::to_word)
        });
        total.map(|total| signed(T::from_word(total)))
    }

    /// Combines `value` into an element. `subtracts` says that `combine` is `-=`.
    ///
    /// # Safety
    /// As [`Self::element`].
    #[inline(always)]
    pub unsafe fn update(&self, index: usize, value: T, combine: impl Fn(&mut T, T), subtracts: bool) {
        if self.are_bins && !self.block.on_gpu {
            // SAFETY: the bin is valid, and on the CPU a block's bins belong to one thread.
            return combine(unsafe { &mut *self.start.add(index) }, value);
        }
        // SAFETY: the element is valid, and all threads reach it in this way.
        let element = unsafe { self.element(index) };
        let check = |mut old| combine(&mut old, value);
        if OPERATOR == operator::XOR {
            element.cell.flip(value.to_word());
        } else if !Self::ADDS
            || !T::add_natively(&element, if subtracts { value.negated() } else { value }, check, self.are_bins)
        {
            element.update(value.to_word(), subtracts.into(), |old, value| {
                let mut new = T::from_word(old);
                combine(&mut new, T::from_word(value));
                new.to_word()
            });
        }
    }

    /// Calls `visit` with the index of each bin that this thread sets up and combines.
    #[inline(always)]
    pub fn each_own(&self, visit: impl Fn(usize)) {
        let mut index = self.block.thread;
        while index < self.len {
            visit(index);
            index = index.wrapping_add(self.block.threads);
        }
    }
}
