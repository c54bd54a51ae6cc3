//! Gives each number in a reduced array a position in its storage.

use crate::array::components::{Chain, Components};
use crate::array::layout::{Layout, copy_for_any, locate};
use crate::array::range::bounds;
use crate::array::written::Label;
use crate::contract::strided::Gaps;
use core::marker::PhantomData;
use core::ops::IndexMut;

/// How a reduced array holds its numbers.
pub trait Numbering: Copy + Sync {
    /// What its storage holds.
    type Stored;
    /// What is reduced, which may be of any type.
    type Number;
    /// How many numbers a `Stored` has.
    const NUMBERS: usize = 1;

    /// As `Layout::gaps`.
    #[inline(always)]
    fn gaps(&self) -> Option<Gaps> {
        None
    }
}

/// A [`Numbering`] that takes an `I` for an index.
///
/// # Safety
/// `position` gives that of a number which the region has borrowed.
#[diagnostic::on_unimplemented(message = "this reduced array cannot be indexed by `{I}`")]
pub unsafe trait Takes<I>: Numbering {
    /// Panics if `index` is out of bounds in a storage of `len` numbers, or the loops around `outer` forbid it.
    #[track_caller]
    fn position(&self, index: I, len: usize, outer: Option<&impl Label>) -> usize;
}

/// That of a slice.
pub struct Flat<T>(pub(super) PhantomData<fn() -> T>);
copy_for_any!([T] Flat<T>);

impl<T> Numbering for Flat<T> {
    type Stored = T;
    type Number = T;
}

// SAFETY: the index is checked.
unsafe impl<T> Takes<usize> for Flat<T> {
    #[inline(always)]
    fn position(&self, index: usize, len: usize, outer: Option<&impl Label>) -> usize {
        let () = bounds(len)[index];
        if let Some(outer) = outer {
            // SAFETY: indexing `bounds` has shown that `index` is below `len`.
            unsafe { outer.claim(index, true) };
        }
        index
    }
}

/// That of an array of `K` axes.
#[derive(Clone, Copy)]
pub struct ByLayout<L, const K: usize>(pub(super) L);

impl<T, L: Layout<K, Unit = T, Element = T>, const K: usize> Numbering for ByLayout<L, K> {
    type Stored = L::Stored;
    type Number = T;
    const NUMBERS: usize = L::UNITS;

    #[inline(always)]
    fn gaps(&self) -> Option<Gaps> {
        self.0.gaps()
    }
}

impl<L: Layout<K>, const K: usize> ByLayout<L, K> {
    #[inline(always)]
    #[track_caller]
    fn offset(&self, index: impl Components, outer: Option<&impl Label>) -> usize {
        let components = locate(&self.0, index);
        if let Some(outer) = outer {
            // SAFETY: `locate` has checked the components.
            unsafe { outer.claim_components(&components, true) };
        }
        self.0.offset(components)
    }
}

// SAFETY: the components are checked.
unsafe impl<T, L, I: Components, const K: usize> Takes<I> for ByLayout<L, K>
where
    L: Layout<K, Unit = T, Element = T, Array: IndexMut<I, Output = T>>,
{
    #[inline(always)]
    fn position(&self, index: I, _: usize, outer: Option<&impl Label>) -> usize {
        self.offset(index, outer)
    }
}

// SAFETY: the components are checked.
unsafe impl<T, L, I: Components, const LATER: usize, const K: usize> Takes<Chain<I, LATER>> for ByLayout<L, K>
where
    L: Layout<K, Unit = T, Element = T, Array: IndexMut<I>>,
{
    #[inline(always)]
    fn position(&self, index: Chain<I, LATER>, _: usize, outer: Option<&impl Label>) -> usize {
        self.offset(index.components::<K>(), outer)
    }
}
