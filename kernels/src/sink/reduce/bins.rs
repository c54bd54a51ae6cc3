//! Reductions into an array.
//!
//! Where the array is small enough, each block updates a copy of its own, its *bins*, and combines that with the
//! array at its end. Otherwise iterations update the array itself, atomically.
//!
//! This sink is for primitive numbers and the built-in operators. That of the module `any` wraps it for all else.

use super::Combine;
use super::number::Number;
use super::numbering::{ByLayout, Flat, Numbering, Takes};
use super::shared::{Shared, operator};
use crate::array::borrows::Borrows;
use crate::array::layout::Layout;
use crate::array::shaped::Shaped;
use crate::array::written::{Label, Name, Written};
use crate::contract::binding::{ArrayBinding, AtomicPointer, Binding};
use crate::contract::geometry::{Needs, Point};
use crate::intrinsics::team;
use crate::sink::{BinBudget, Block, Blocks, Lend, Sink};
use core::marker::PhantomData;
use core::sync::atomic::AtomicU32;

/// A reduction into an array.
pub struct Bins<'a, L: Numbering, B, N, F, const OPERATOR: u8> {
    array: Written<'a, L::Stored, B, N, AtomicPointer<L::Stored>>,
    pub(super) numbering: L,
    pub(super) combine: F,
    /// Where its bins are among the block's, if it has any.
    pub(super) offset: Option<usize>,
}

impl<'a, T, B, N> Written<'a, T, B, N> {
    /// Reduces into it with `combine`.
    #[inline]
    pub fn reduced_by<const OPERATOR: u8, F: Fn(&mut T, T)>(self, combine: F) -> Bins<'a, Flat<T>, B, N, F, OPERATOR> {
        Bins { array: self.into_atomic(), numbering: Flat(PhantomData), combine, offset: None }
    }
}

impl<'a, T, B, N, L: Layout<K, Unit = T, Element = T>, const K: usize> Shaped<'a, B, N, L, K> {
    /// Reduces into it with `combine`.
    #[inline]
    pub fn reduced_by<const OPERATOR: u8, F: Fn(&mut T, T)>(
        self,
        combine: F,
    ) -> Bins<'a, ByLayout<L, K>, B, N, F, OPERATOR> {
        Bins { array: self.storage.into_atomic(), numbering: ByLayout(self.layout), combine, offset: None }
    }
}

impl<L: Numbering, B, N: Name, F, const OPERATOR: u8> Bins<'_, L, B, N, F, OPERATOR> {
    #[inline(always)]
    pub(super) fn numbers(&self) -> *mut L::Number {
        self.array.element(0).cast()
    }

    /// How many numbers the storage has room for.
    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.array.len.wrapping_mul(L::NUMBERS)
    }

    #[inline(always)]
    pub(super) fn binding(&mut self) -> ArrayBinding {
        ArrayBinding { gaps: self.numbering.gaps(), ..self.array.whole_binding() }
    }

    #[inline(always)]
    pub(super) fn view<'i>(&'i self, block: Block<'i>) -> BinsView<'i, L, N, F, OPERATOR> {
        BinsView {
            elements: self.numbers(),
            len: self.len(),
            numbering: self.numbering,
            name: self.array.name,
            offset: self.offset,
            combine: &self.combine,
            block,
        }
    }
}

/// One iteration's access to a reduced array.
pub struct BinsView<'i, L: Numbering, N, F, const OPERATOR: u8> {
    pub(super) elements: *mut L::Number,
    pub(super) len: usize,
    pub(super) numbering: L,
    pub(super) name: N,
    pub(super) offset: Option<usize>,
    pub(super) combine: &'i F,
    pub(super) block: Block<'i>,
}

impl<T, L: Numbering<Number = T>, N: Label, F, const OPERATOR: u8> BinsView<'_, L, N, F, OPERATOR> {
    /// Checks `index`, and combines `value` into that element once, even in outer code. Where other threads may do the
    /// same, that is left to `among_threads`, which gets the element's position.
    #[inline(always)]
    #[track_caller]
    pub(super) fn reach<I, C: Fn(&mut T, T)>(
        &self,
        value: T,
        index: I,
        combine: C,
        among_threads: impl FnOnce(T, usize, C),
    ) where
        L: Takes<I>,
    {
        let is_inner = self.block.versions.is_none();
        let index = self.numbering.position(index, self.len, is_inner.then_some(&self.name));
        if is_inner {
            // SAFETY: the element is in bounds, and an inner loop that reduces into an array has one thread.
            return unsafe { combine(&mut *self.elements.wrapping_add(index), value) };
        }
        // The update takes the lanes beside it for its peers, so in outer code the builder could not have one make it.
        if self.block.on_gpu && team::is_used() {
            let size = team::size();
            team::part();
            update_if(team::member(size) == 0, value, index, combine, among_threads);
            team::wait(size);
            team::join(size);
        } else {
            among_threads(value, index, combine);
        }
    }
}

/// Inlined, its branch would let rustc give each side its own copy of the barrier that follows.
#[inline(never)]
fn update_if<T, C>(condition: bool, value: T, index: usize, combine: C, update: impl FnOnce(T, usize, C)) {
    if condition {
        update(value, index, combine);
    }
}

impl<T: Number, L: Numbering<Number = T>, N: Label, F: Fn(&mut T, T), const OPERATOR: u8>
    BinsView<'_, L, N, F, OPERATOR>
{
    /// Combines `value` into an element.
    #[inline(always)]
    #[track_caller]
    pub fn update_at<I>(&self, value: T, index: I)
    where
        L: Takes<I>,
    {
        self.combine_at(value, index, self.combine, false);
    }

    #[inline(always)]
    #[track_caller]
    fn combine_at<I>(&self, value: T, index: I, combine: impl Fn(&mut T, T), subtracts: bool)
    where
        L: Takes<I>,
    {
        self.reach(
            value,
            index,
            combine,
            #[inline(always)]
            |value, index, combine| self.update_atomically(value, index, combine, subtracts),
        );
    }

    /// `index` is in bounds.
    #[inline(always)]
    fn update_atomically(&self, value: T, index: usize, combine: impl Fn(&mut T, T), subtracts: bool) {
        let array = Shared::<T, OPERATOR>::array(self.elements, self.len, self.block);
        let Some(value) = array.merge_in_warp(index, value, subtracts) else { return };
        let (Some(offset), true) = (self.offset, Shared::<T, OPERATOR>::TAKES_BINS) else {
            if self.block.on_gpu && Shared::<T, OPERATOR>::TAKES_BINS {
                crate::intrinsics::rare();
            }
            // SAFETY: the element is in bounds, and the array is bound.
            return unsafe { array.update(index, value, combine, subtracts) };
        };
        // SAFETY: the open block has a bin for each element.
        unsafe { Shared::<T, OPERATOR>::bins(offset, self.len, self.block).update(index, value, combine, subtracts) }
    }
}

impl<T: Number, L: Numbering<Number = T>, N: Label, F: Fn(&mut T, T)>
    BinsView<'_, L, N, F, { operator::ADD_AND_SUBTRACT }>
{
    /// Takes `value` off an element, with `subtract`.
    #[inline(always)]
    #[track_caller]
    pub fn subtract_at<I>(&self, value: T, index: I, subtract: impl Fn(&mut T, T))
    where
        L: Takes<I>,
    {
        self.combine_at(value, index, subtract, true);
    }
}

impl<'i, L: Numbering, B, N, F, const OPERATOR: u8> Lend<'i> for Bins<'_, L, B, N, F, OPERATOR> {
    type Item = BinsView<'i, L, N, F, OPERATOR>;
}

// SAFETY: whatever threads share is reached atomically.
unsafe impl<T: Number, L, B: Borrows, N: Name, F: Combine<T>, const OPERATOR: u8> Sink
    for Bins<'_, L, B, N, F, OPERATOR>
where
    L: Numbering<Number = T, Stored: Send + Sync>,
{
    type Borrows = B;
    type Partial = ();
    const HAS_BINS: bool = true;

    #[inline]
    fn lay_out(&mut self, needs: &mut Needs, budget: BinBudget) {
        let end = needs.bin_bytes + (self.len() * Shared::<T, OPERATOR>::BIN_SIZE).next_multiple_of(16);
        let fits = Shared::<T, OPERATOR>::TAKES_BINS && self.len() <= budget.elements && end <= budget.bytes;
        // Bins would stand for the gaps too.
        self.offset = (fits && self.numbering.gaps().is_none()).then(|| core::mem::replace(&mut needs.bin_bytes, end));
    }

    #[inline(always)]
    fn bind(&mut self, visit: &mut impl FnMut(Binding)) {
        visit(Binding::Array(self.binding()));
    }

    #[inline(always)]
    fn start(&self) {}

    #[inline(always)]
    unsafe fn open(&self, block: Block<'_>) {
        let Some(offset) = self.offset else { return };
        let array = Shared::<T, OPERATOR>::array(self.numbers(), self.len(), block);
        let bins = Shared::<T, OPERATOR>::bins(offset, self.len(), block);
        bins.each_own(|index| {
            let start = match OPERATOR {
                // SAFETY: the element is in bounds, and the array is bound.
                operator::IDEMPOTENT => T::from_word(unsafe { array.element(index) }.load().0),
                operator::MULTIPLY => T::ONE,
                _ => T::ZERO,
            };
            // SAFETY: until the block starts its iterations, each bin and its version are one thread's.
            unsafe {
                bins.start.wrapping_add(index).write(start);
                if Shared::<T, OPERATOR>::VERSIONED {
                    bins.bin_version(index).write(AtomicU32::new(0));
                }
            }
        });
    }

    #[inline(always)]
    unsafe fn item<'i>(&'i self, _: Point, _: &mut (), block: Block<'i>) -> BinsView<'i, L, N, F, OPERATOR> {
        self.view(block)
    }

    #[inline(always)]
    unsafe fn close(&self, block: Block<'_>, _: Blocks) {
        let Some(offset) = self.offset else { return };
        let array = Shared::<T, OPERATOR>::array(self.numbers(), self.len(), block);
        let bins = Shared::<T, OPERATOR>::bins(offset, self.len(), block);
        bins.each_own(|index| {
            // SAFETY: once the block has ended its iterations, each bin is one thread's.
            let value = unsafe { bins.start.wrapping_add(index).read() };
            if !Shared::<T, OPERATOR>::ADDS || value.to_word() != T::ZERO.to_word() {
                // SAFETY: the element is in bounds, and the array is bound.
                unsafe { array.update(index, value, self.combine, false) };
            }
        });
    }
}
