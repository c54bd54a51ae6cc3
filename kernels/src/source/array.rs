//! Arrays as loop sources: their elements, chunks and windows.

use super::{NotALoopVariable, Sequence, Used};
use crate::array::borrows::Borrows;
use crate::array::range::RangeIndex;
use crate::array::written::{Name, Written};
use crate::contract::binding::{Binding, Reach};
use core::ops::{Deref, Range};

/// An array, or a range of one, that can hand out its elements and slices.
///
/// # Safety
/// Slices that do not overlap may be used at the same time, and the rest is as for [`Sequence`].
pub unsafe trait Storage: Sync + Sized {
    /// A reference to an element.
    type One;
    /// A reference to a slice.
    type Many;
    /// What it writes.
    type Borrows: Borrows;

    /// The number of elements.
    fn size(&self) -> usize;

    /// A range of it. This panics as slicing does.
    fn narrow(self, range: impl RangeIndex) -> Self;

    /// One element.
    ///
    /// # Safety
    /// As [`Self::many`].
    unsafe fn one(&self, index: usize) -> Self::One;

    /// Several elements.
    ///
    /// # Safety
    /// The storage is resolved, and the elements are among those bound as used. Unless it is [`SharedStorage`], each
    /// element is asked for once.
    unsafe fn many(&self, start: usize, len: usize) -> Self::Many;

    /// As [`Sequence::resolve`].
    #[inline(always)]
    fn resolve(&mut self) {}

    /// Reports the array, if it is written.
    #[inline(always)]
    fn bind(&mut self, _used: Used, _visit: &mut impl FnMut(Binding)) {}

    /// As `iter` or `iter_mut`.
    fn elements(self) -> Elements<Self> {
        Elements(self)
    }

    /// As `chunks` or, with `EXACT`, `chunks_exact`, or their `_mut` forms.
    #[track_caller]
    fn chunks<const EXACT: bool>(self, size: usize) -> Chunks<Self, EXACT> {
        assert!(size != 0, "chunk size must be non-zero");
        let count = if EXACT { self.size() / size } else { self.size().div_ceil(size) };
        Chunks { storage: self, size, count }
    }

    /// The first `count` chunks of `size`, which may be 0.
    #[inline]
    fn rows(self, size: usize, count: usize) -> Chunks<Self, true> {
        assert!(size.checked_mul(count).is_some_and(|all| all <= self.size()));
        Chunks { storage: self, size, count }
    }

    /// As `windows`.
    #[track_caller]
    fn windows(self, size: usize) -> Windows<Self>
    where
        Self: SharedStorage,
    {
        assert!(size != 0, "window size must be non-zero");
        Windows { storage: self, size }
    }
}

/// An array that is only read.
///
/// # Safety
/// Slices that overlap may be used at the same time.
pub unsafe trait SharedStorage: Storage {}

// SAFETY: it hands out shared references.
unsafe impl<'a, T: Sync> Storage for &'a [T] {
    type One = &'a T;
    type Many = &'a [T];
    type Borrows = ();

    #[inline(always)]
    fn size(&self) -> usize {
        self.len()
    }

    #[inline]
    #[track_caller]
    fn narrow(self, range: impl RangeIndex) -> Self {
        &self[range.within(self.len())]
    }

    #[inline(always)]
    unsafe fn one(&self, index: usize) -> &'a T {
        // SAFETY: a used element is in bounds.
        unsafe { &*self.as_ptr().add(index) }
    }

    #[inline(always)]
    unsafe fn many(&self, start: usize, len: usize) -> &'a [T] {
        // SAFETY: used elements are in bounds.
        unsafe { core::slice::from_raw_parts(self.as_ptr().add(start), len) }
    }
}

// SAFETY: shared references may overlap.
unsafe impl<T: Sync> SharedStorage for &[T] {}

/// A range of a `Buffer`. It is dereferenced only where the iteration runs, so its elements stay there.
pub struct Deferred<'a, T, B> {
    buffer: &'a B,
    range: Range<usize>,
    /// Empty until it is resolved.
    elements: &'a [T],
}

impl<'a, T, B> Deferred<'a, T, B> {
    /// The whole of `buffer`.
    ///
    /// # Safety
    /// `buffer` dereferences to `len` elements whenever it does not panic.
    #[inline]
    pub unsafe fn new(buffer: &'a B, len: usize) -> Self {
        Self { buffer, range: 0..len, elements: &[] }
    }
}

#[inline]
#[track_caller]
fn subrange(outer: &Range<usize>, inner: impl RangeIndex) -> Range<usize> {
    let inner = inner.within(outer.len());
    outer.start + inner.start..outer.start + inner.end
}

// SAFETY: it hands out shared references.
unsafe impl<'a, T: Sync + 'a, B: Deref<Target = [T]> + Sync> Storage for Deferred<'a, T, B> {
    type One = &'a T;
    type Many = &'a [T];
    type Borrows = ();

    #[inline(always)]
    fn size(&self) -> usize {
        self.range.end.wrapping_sub(self.range.start)
    }

    #[inline]
    #[track_caller]
    fn narrow(self, range: impl RangeIndex) -> Self {
        Self { range: subrange(&self.range, range), ..self }
    }

    #[inline(always)]
    unsafe fn one(&self, index: usize) -> &'a T {
        // SAFETY: `range` lies inside the buffer, and a used element inside `range`.
        unsafe { self.elements.one(self.range.start.wrapping_add(index)) }
    }

    #[inline(always)]
    unsafe fn many(&self, start: usize, len: usize) -> &'a [T] {
        // SAFETY: `range` lies inside the buffer, and used elements inside `range`.
        unsafe { self.elements.many(self.range.start.wrapping_add(start), len) }
    }

    #[inline(always)]
    fn resolve(&mut self) {
        self.elements = self.buffer;
    }
}

// SAFETY: shared references may overlap.
unsafe impl<'a, T: Sync + 'a, B: Deref<Target = [T]> + Sync> SharedStorage for Deferred<'a, T, B> {}

/// A range of a written array.
pub struct Exclusive<'a, T, B, N> {
    array: Written<'a, T, B, N>,
    range: Range<usize>,
    overwritten: bool,
}

// Only a plain name will do: the items ask no outer loop's leave.
impl<'a, T, B, N: Fn() -> &'static str> Exclusive<'a, T, B, N> {
    /// The whole of `array`. `overwritten` says that every iteration assigns its item before any other use.
    #[inline]
    pub fn new(array: Written<'a, T, B, N>, overwritten: bool) -> Self {
        Self { range: 0..array.len, array, overwritten }
    }
}

// SAFETY: it borrows the array exclusively, and hands out each element once.
unsafe impl<'a, T: Send + Sync, B: Borrows, N: Name> Storage for Exclusive<'a, T, B, N> {
    type One = &'a mut T;
    type Many = &'a mut [T];
    type Borrows = B;

    #[inline(always)]
    fn size(&self) -> usize {
        self.range.end.wrapping_sub(self.range.start)
    }

    #[inline]
    #[track_caller]
    fn narrow(self, range: impl RangeIndex) -> Self {
        Self { range: subrange(&self.range, range), ..self }
    }

    #[inline(always)]
    unsafe fn one(&self, index: usize) -> &'a mut T {
        // SAFETY: the element is bound, and is asked for once.
        unsafe { &mut *self.array.element(self.range.start.wrapping_add(index)) }
    }

    #[inline(always)]
    unsafe fn many(&self, start: usize, len: usize) -> &'a mut [T] {
        // SAFETY: the elements are bound, and each is asked for once.
        unsafe { core::slice::from_raw_parts_mut(self.array.element(self.range.start.wrapping_add(start)), len) }
    }

    #[inline(always)]
    fn bind(&mut self, used: Used, visit: &mut impl FnMut(Binding)) {
        let span = self.range.start + used.start..self.range.start + used.end;
        let (overwritten, outer_stride) = (self.overwritten && used.dense, used.outer_stride);
        visit(Binding::Array(self.array.binding(Reach {
            touched: span.clone(),
            written: span,
            overwritten,
            outer_stride,
        })));
    }
}

/// The items of [`Sequence`] that all sequences over an array have in common: they have no loop variable.
macro_rules! no_counters {
    () => {
        type Counters = NotALoopVariable;
        type Borrows = S::Borrows;

        fn counters(&self, _: usize) -> NotALoopVariable {
            NotALoopVariable
        }

        fn leaves(&self, _: usize, visit: &mut impl FnMut(Option<i128>)) {
            visit(None);
        }
    };
}

/// See [`Storage::elements`].
pub struct Elements<S>(S);

// SAFETY: each position is an element of its own.
unsafe impl<S: Storage> Sequence for Elements<S> {
    type Item = S::One;
    no_counters!();

    #[inline(always)]
    fn count(&self) -> usize {
        self.0.size()
    }

    #[inline(always)]
    unsafe fn get(&self, position: usize) -> S::One {
        // SAFETY: a used position is a used element of the storage, and is asked for once.
        unsafe { self.0.one(position) }
    }

    #[inline(always)]
    fn resolve(&mut self) {
        self.0.resolve();
    }

    #[inline(always)]
    fn bind(&mut self, used: Used, visit: &mut impl FnMut(Binding)) {
        self.0.bind(used, visit);
    }
}

/// See [`Storage::chunks`].
pub struct Chunks<S, const EXACT: bool> {
    storage: S,
    size: usize,
    count: usize,
}

// SAFETY: chunks do not overlap.
unsafe impl<S: Storage, const EXACT: bool> Sequence for Chunks<S, EXACT> {
    type Item = S::Many;
    no_counters!();

    #[inline(always)]
    fn count(&self) -> usize {
        self.count
    }

    #[inline(always)]
    unsafe fn get(&self, position: usize) -> S::Many {
        let start = position.wrapping_mul(self.size);
        let len = if EXACT { self.size } else { self.size.min(self.storage.size().wrapping_sub(start)) };
        // SAFETY: `bind` passed on the elements of every used chunk.
        unsafe { self.storage.many(start, len) }
    }

    #[inline(always)]
    fn resolve(&mut self) {
        self.storage.resolve();
    }

    #[inline(always)]
    fn bind(&mut self, used: Used, visit: &mut impl FnMut(Binding)) {
        let end = used.end.saturating_mul(self.size).min(self.storage.size());
        let outer_stride = used.outer_stride.saturating_mul(self.size);
        self.storage.bind(Used { start: used.start * self.size, end, dense: used.dense, outer_stride }, visit);
    }
}

/// See [`Storage::windows`].
pub struct Windows<S> {
    storage: S,
    size: usize,
}

// SAFETY: the storage is only read.
unsafe impl<S: SharedStorage> Sequence for Windows<S> {
    type Item = S::Many;
    no_counters!();

    #[inline(always)]
    fn count(&self) -> usize {
        self.storage.size().saturating_sub(self.size - 1)
    }

    #[inline(always)]
    unsafe fn get(&self, position: usize) -> S::Many {
        // SAFETY: a window that starts below `count` is in bounds.
        unsafe { self.storage.many(position, self.size) }
    }

    #[inline(always)]
    fn resolve(&mut self) {
        self.storage.resolve();
    }

    #[inline(always)]
    fn bind(&mut self, _: Used, _: &mut impl FnMut(Binding)) {}
}
