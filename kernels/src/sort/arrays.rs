//! What a sort writes, as sinks.

use crate::array::borrows::Borrows;
use crate::array::range::RangeIndex;
use crate::array::written::{Name, Written};
use crate::contract::binding::{ArrayBinding, AtomicPointer, Binding, Home, OwnedPointer, Reach};
use crate::contract::geometry::Point;
use crate::sink::{Block, Lend, Sink};
use core::ops::Range;
use core::ptr::{dangling_mut, slice_from_raw_parts_mut};

/// The range of an array that is to be sorted.
pub struct Elements<'a, T, B, N> {
    array: Written<'a, T, B, N>,
    range: Range<usize>,
}

/// What a sort's body gets of its [`Elements`].
pub struct Sorted<T, N> {
    /// Where they are.
    pub elements: *mut [T],
    pub(super) name: N,
}

impl<'a, T, B, N> Elements<'a, T, B, N> {
    /// The whole of `array`.
    #[inline]
    pub fn new(array: Written<'a, T, B, N>) -> Self {
        Self { range: 0..array.len, array }
    }

    /// A range of them. This panics as slicing does.
    #[inline]
    #[track_caller]
    pub fn narrow(self, range: impl RangeIndex) -> Self {
        let (inner, first) = (range.within(self.count()), self.range.start);
        Self { range: first + inner.start..first + inner.end, ..self }
    }

    /// How many there are.
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.range.end.wrapping_sub(self.range.start)
    }

    /// Whether they are in order whatever that is.
    #[inline(always)]
    pub fn is_trivial(&self) -> bool {
        size_of::<T>() == 0 || self.count() < 2
    }

    /// Where they are, once the array is bound.
    #[inline(always)]
    pub fn pointer(&self) -> *mut [T]
    where
        N: Name,
    {
        slice_from_raw_parts_mut(self.array.element(self.range.start), self.count())
    }
}

impl<T, B, N> Lend<'_> for Elements<'_, T, B, N> {
    type Item = Sorted<T, N>;
}

// SAFETY: an item is a raw pointer to the range that is reported.
unsafe impl<T: Send + Sync, B: Borrows, N: Name> Sink for Elements<'_, T, B, N> {
    type Borrows = B;
    type Partial = ();

    #[inline(always)]
    fn bind(&mut self, visit: &mut impl FnMut(Binding)) {
        let reach = Reach { touched: self.range.clone(), written: self.range.clone(), ..Reach::default() };
        visit(Binding::Array(self.array.binding(reach)));
    }

    #[inline(always)]
    fn start(&self) {}

    #[inline(always)]
    unsafe fn item(&self, _: Point, _: &mut (), _: Block<'_>) -> Sorted<T, N> {
        Sorted { elements: self.pointer(), name: self.array.name }
    }
}

/// The spare array and the table of a sort's steps.
pub struct Scratch<T> {
    spare: OwnedPointer<T>,
    table: AtomicPointer<u64>,
    len: usize,
    table_words: usize,
}

// SAFETY: it stands for memory through which elements pass between threads.
unsafe impl<T: Send> Sync for Scratch<T> {}

impl<T> Scratch<T> {
    #[inline]
    pub(super) fn new(len: usize, table_words: usize) -> Self {
        Self { spare: OwnedPointer(dangling_mut()), table: AtomicPointer(dangling_mut()), len, table_words }
    }
}

impl<T> Lend<'_> for Scratch<T> {
    type Item = (*mut T, *mut u64);
}

// SAFETY: an item is raw pointers to the arrays that are reported.
unsafe impl<T: Send> Sink for Scratch<T> {
    type Borrows = ();
    type Partial = ();

    #[inline(always)]
    fn bind(&mut self, visit: &mut impl FnMut(Binding)) {
        visit(scratch(&raw mut self.spare.0, self.len));
        visit(scratch(&raw mut self.table.0, self.table_words));
    }

    #[inline(always)]
    fn start(&self) {}

    #[inline(always)]
    unsafe fn item(&self, _: Point, _: &mut (), _: Block<'_>) -> (*mut T, *mut u64) {
        (self.spare.0, self.table.0)
    }
}

#[inline(always)]
fn scratch<T>(pointer_at: *mut *mut T, len: usize) -> Binding {
    Binding::Array(ArrayBinding {
        name: "",
        pointer_at: pointer_at.cast(),
        home: Home::Scratch,
        len,
        size: size_of::<T>(),
        align: align_of::<T>(),
        touched: 0..len,
        written: 0..len,
        overwritten: false,
        outer_stride: 0,
        atomic: false,
        gaps: None,
    })
}
