//! Reductions into an array that [`Bins`] cannot take: its elements are no primitive numbers, or its operator is a function.
//!
//! No operator has an identity here, so a block's bins start empty. On a GPU an update takes three steps: the lanes of
//! a warp merge their values for one element ([`warp`]), one of them changes the bin or the element under a lock
//! ([`locked`]), and at the end the blocks merge their bins in a tree ([`tree`]).

mod bin;
mod locked;
mod tree;
mod warp;

use super::bins::{Bins, BinsView};
use super::numbering::{Numbering, Takes};
use super::{Combine, Forwarded, Number, operator};
use crate::array::borrows::Borrows;
use crate::array::written::{Label, Name};
use crate::contract::binding::{ArrayBinding, AtomicPointer, Binding, Home};
use crate::contract::geometry::{Extent, Needs, Point};
use crate::sink::{BinBudget, Block, Blocks, Lend, Refusal, Sink};
use bin::Bin;
use core::sync::atomic::AtomicU32;
use locked::Locked;

/// The most locks that an array gets: a few for each thread that a GPU holds.
const MOST_LOCKS: usize = 1 << 20;

impl<L: Numbering<Number: Number>, B, N, F, const OPERATOR: u8> Bins<'_, L, B, N, F, OPERATOR> {
    /// Changes nothing. For other elements than numbers, a call finds [`OtherElements`] instead.
    #[inline(always)]
    pub fn offload_for_elements<const SEEDED: bool, G: Fn(&mut L::Number, L::Number)>(self, _subtract: G) -> Self {
        self
    }
}

/// See [`Bins::offload_for_elements`].
pub trait OtherElements<'a, L: Numbering, B, N, F, const OPERATOR: u8> {
    /// Gives the sink for elements of any type. `subtract` is `-=`, if the body uses that.
    fn offload_for_elements<const SEEDED: bool, G: Fn(&mut L::Number, L::Number)>(
        self,
        subtract: G,
    ) -> AnyBins<'a, L, B, N, F, G, OPERATOR, SEEDED>;
}

impl<'a, L: Numbering, B, N, F, const OPERATOR: u8> OtherElements<'a, L, B, N, F, OPERATOR>
    for Bins<'a, L, B, N, F, OPERATOR>
{
    #[inline(always)]
    fn offload_for_elements<const SEEDED: bool, G: Fn(&mut L::Number, L::Number)>(
        self,
        subtract: G,
    ) -> AnyBins<'a, L, B, N, F, G, OPERATOR, SEEDED> {
        AnyBins { plain: self, subtract, words: AtomicPointer(core::ptr::dangling_mut()), lock_mask: 0 }
    }
}

/// A reduction into an array of any type. `SEEDED` is as for [`Reduce`](super::Reduce).
///
/// With `-=`, what is subtracted is summed in bins of its own, after the others, and comes off last.
pub struct AnyBins<'a, L: Numbering, B, N, F, G, const OPERATOR: u8, const SEEDED: bool> {
    plain: Bins<'a, L, B, N, F, OPERATOR>,
    subtract: G,
    /// The tree's counters, and then the array's locks. An inner loop has neither.
    words: AtomicPointer<AtomicU32>,
    /// One less than the number of locks, which is a power of two.
    lock_mask: usize,
}

// SAFETY: the words are atomic.
unsafe impl<'a, L: Numbering, B, N, F, G: Sync, const OPERATOR: u8, const SEEDED: bool> Sync
    for AnyBins<'a, L, B, N, F, G, OPERATOR, SEEDED>
where
    Bins<'a, L, B, N, F, OPERATOR>: Sync,
{
}

impl<L: Numbering, B, N: Name, F, G, const OPERATOR: u8, const SEEDED: bool>
    AnyBins<'_, L, B, N, F, G, OPERATOR, SEEDED>
{
    const SUBTRACTS: bool = OPERATOR == operator::ADD_AND_SUBTRACT;

    #[inline(always)]
    fn bin_count(&self) -> usize {
        self.plain.len().wrapping_mul(if Self::SUBTRACTS { 2 } else { 1 })
    }

    #[inline(always)]
    fn locks(&self) -> Locks {
        Locks { first: self.words.0.wrapping_add(tree::COUNTERS), mask: self.lock_mask }
    }
}

/// An array's locks. Elements may share one.
#[derive(Clone, Copy)]
struct Locks {
    first: *const AtomicU32,
    mask: usize,
}

impl Locks {
    /// # Safety
    /// The locks and the `elements` are bound, `index` is in bounds, and all threads reach the element through this.
    #[inline(always)]
    unsafe fn element<'a, T: Copy>(self, elements: *mut T, index: usize, block: Block<'_>) -> Locked<'a, T> {
        // SAFETY: the mask keeps it among the locks, and gives an element the same one on all threads.
        unsafe { Locked::element(elements.add(index), &*self.first.add(index & self.mask), block.on_gpu) }
    }
}

impl<'i, L: Numbering, B, N, F, G, const OPERATOR: u8, const SEEDED: bool> Lend<'i>
    for AnyBins<'_, L, B, N, F, G, OPERATOR, SEEDED>
{
    type Item = AnyBinsView<'i, L, N, F, OPERATOR, SEEDED>;
}

// SAFETY: whatever threads share is reached under a lock, or between barriers.
unsafe impl<T, L, B: Borrows, N: Name, F: Combine<T>, G: Combine<T>, const OPERATOR: u8, const SEEDED: bool> Sink
    for AnyBins<'_, L, B, N, F, G, OPERATOR, SEEDED>
where
    T: Copy + Send,
    L: Numbering<Number = T, Stored: Send + Sync>,
{
    type Borrows = B;
    type Partial = ();
    const HAS_BINS: bool = true;

    #[inline]
    fn plan(&mut self, extent: Extent) -> Result<(), Refusal> {
        self.lock_mask = self.plain.len().min(extent.count()).min(MOST_LOCKS).next_power_of_two() - 1;
        Ok(())
    }

    #[inline]
    fn lay_out(&mut self, needs: &mut Needs, budget: BinBudget) {
        self.plain.offset = None;
        let (len, is_aligned) = (self.plain.len(), align_of::<Bin<T>>() <= Blocks::ALIGN);
        // Bins would stand for the gaps too.
        if len <= budget.elements.min(budget.bytes) && is_aligned && self.plain.numbering.gaps().is_none() {
            let end = needs.bin_bytes + (self.bin_count() * size_of::<Bin<T>>()).next_multiple_of(Blocks::ALIGN);
            if end <= budget.bytes {
                (self.plain.offset, needs.bin_bytes, needs.exchange_bytes) = (Some(needs.bin_bytes), end, end);
            }
        }
    }

    #[inline(always)]
    fn bind(&mut self, visit: &mut impl FnMut(Binding)) {
        let (array, len) = (self.plain.binding(), tree::COUNTERS.wrapping_add(self.lock_mask).wrapping_add(1));
        let words = ArrayBinding {
            pointer_at: (&raw mut self.words).cast(),
            home: Home::Locks,
            len,
            size: size_of::<AtomicU32>(),
            align: align_of::<AtomicU32>(),
            touched: 0..len,
            written: 0..len,
            gaps: None,
            ..array
        };
        visit(Binding::Array(array));
        visit(Binding::Array(words));
    }

    #[inline(always)]
    fn start(&self) {}

    #[inline(always)]
    unsafe fn open(&self, block: Block<'_>) {
        let Some(offset) = self.plain.offset else { return };
        // SAFETY: the array is bound, and a seeded one has a bin for each element and no more. Until the block starts
        // its iterations, each bin is one thread's.
        bin::each_own(self.bin_count(), block, |index| unsafe {
            let start =
                if SEEDED { Some(self.locks().element(self.plain.numbers(), index, block).load()) } else { None };
            Bin::in_block(block, offset, index).set(start);
        });
    }

    #[inline(always)]
    unsafe fn item<'i>(&'i self, _: Point, _: &mut (), block: Block<'i>) -> AnyBinsView<'i, L, N, F, OPERATOR, SEEDED> {
        AnyBinsView { plain: self.plain.view(block), locks: self.locks() }
    }

    #[inline(always)]
    unsafe fn close(&self, block: Block<'_>, blocks: Blocks) {
        let Some(offset) = self.plain.offset else { return };
        let (len, combine) = (self.plain.len(), self.plain.combine);
        // SAFETY: all blocks of the grid come here, the counters are this sink's, and `lay_out` has asked for the room.
        if block.on_gpu && !unsafe { tree::merge(block, blocks, offset, self.bin_count(), self.words.0, combine) } {
            return;
        }
        // SAFETY: the array is bound, and each of the block's bins is now read by one thread and written by none.
        bin::each_own(len, block, |index| unsafe {
            let element = self.locks().element(self.plain.numbers(), index, block);
            if let Some(added) = Bin::in_block(block, offset, index).get() {
                element.update(added, combine);
            }
            if Self::SUBTRACTS
                && let Some(subtracted) = Bin::in_block(block, offset, len.wrapping_add(index)).get()
            {
                element.update(subtracted, self.subtract);
            }
        });
    }
}

/// One iteration's access to an [`AnyBins`].
pub struct AnyBinsView<'i, L: Numbering, N, F, const OPERATOR: u8, const SEEDED: bool> {
    plain: BinsView<'i, L, N, F, OPERATOR>,
    locks: Locks,
}

impl<T, L: Numbering<Number = T>, N: Label, F: Fn(&mut T, T), const OPERATOR: u8, const SEEDED: bool>
    AnyBinsView<'_, L, N, F, OPERATOR, SEEDED>
{
    /// Combines `value` into an element.
    #[inline(always)]
    #[track_caller]
    pub fn update_at<I>(&self, value: T, index: I)
    where
        T: Copy,
        L: Takes<I>,
    {
        self.combine_at(value, index, self.plain.combine, false);
    }

    /// Takes `value` off an element, with `subtract`.
    #[inline(always)]
    #[track_caller]
    pub fn subtract_at<I>(&self, value: T, index: I, subtract: impl Fn(&mut T, T))
    where
        T: Copy,
        L: Takes<I>,
    {
        assert!(OPERATOR == operator::ADD_AND_SUBTRACT);
        self.combine_at(value, index, subtract, true);
    }

    #[inline(always)]
    #[track_caller]
    fn combine_at<I>(&self, value: T, index: I, apply: impl Fn(&mut T, T), subtracts: bool)
    where
        T: Copy,
        L: Takes<I>,
    {
        self.plain.reach(
            value,
            index,
            apply,
            #[inline(always)]
            |value, index, apply| {
                let BinsView { elements, len, offset, combine, block, .. } = self.plain;
                // SAFETY: `reach` gives an index that is in bounds, and only outside an inner loop, so the locks are
                // bound. The open block has its bins, which on the CPU belong to one thread.
                unsafe {
                    let Some(offset) = offset else {
                        let element = self.locks.element(elements, index, block);
                        return self.merge_into(element, value, apply, subtracts);
                    };
                    let bin = Bin::in_block(block, offset, if subtracts { len.wrapping_add(index) } else { index });
                    if block.on_gpu {
                        self.merge_into(bin.locked(), value, combine, false);
                    } else {
                        bin.absorb(value, combine);
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn merge_into(&self, place: Locked<'_, T>, value: T, apply: impl Fn(&mut T, T), subtracts: bool)
    where
        T: Copy,
    {
        let BinsView { combine, block, .. } = self.plain;
        if !block.on_gpu {
            return place.update(value, apply);
        }
        // No address has bits in its top byte.
        let key = place.address() as u64 | u64::from(subtracts) << 56;
        let seed = |value| {
            let mut seeded = place.load();
            combine(&mut seeded, value);
            seeded
        };
        if let Some(total) = warp::merge_equal(key, value, SEEDED.then_some(seed), combine) {
            place.update(total, apply);
        }
    }
}

impl<'i, 'o, L: Numbering, N, F, const OPERATOR: u8, const SEEDED: bool> Lend<'i>
    for Forwarded<'_, AnyBinsView<'o, L, N, F, OPERATOR, SEEDED>>
{
    type Item = AnyBinsView<'o, L, N, F, OPERATOR, SEEDED>;
}

// SAFETY: threads update the outer array under its locks, unless the loop around this one has only one thread.
unsafe impl<'o, T: Send, L: Numbering<Number = T>, N: Name, F: Combine<T>, const OPERATOR: u8, const SEEDED: bool> Sink
    for Forwarded<'_, AnyBinsView<'o, L, N, F, OPERATOR, SEEDED>>
{
    type Borrows = ();
    type Partial = ();

    #[inline(always)]
    fn bind(&mut self, _: &mut impl FnMut(Binding)) {}

    #[inline(always)]
    fn start(&self) {}

    #[inline(always)]
    unsafe fn item<'i>(&'i self, _: Point, _: &mut (), _: Block<'i>) -> AnyBinsView<'o, L, N, F, OPERATOR, SEEDED> {
        let AnyBinsView { plain, locks } = self.outer();
        AnyBinsView { plain: BinsView { ..*plain }, locks: *locks }
    }
}
