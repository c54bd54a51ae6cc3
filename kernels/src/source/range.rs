//! Ranges of integers.

use super::{Repeatable, Sequence, Used};
use crate::array::borrows::WritesNothing;
use crate::contract::binding::Binding;
use crate::source::integer::Integer;
use core::ops::{Range, RangeFrom, RangeInclusive};

/// Consecutive integers.
#[derive(Default)]
pub struct Counter<T> {
    start: T,
    count: usize,
}

impl<T: Integer> Counter<T> {
    /// The values of `a..b`.
    #[inline]
    #[track_caller]
    pub fn exclusive(Range { start, end }: Range<T>) -> Self {
        Self::new(start, Some(if start < end { start.distance(end) } else { 0 }))
    }

    /// The values of `a..=b`.
    #[inline]
    #[track_caller]
    pub fn inclusive(range: RangeInclusive<T>) -> Self {
        let (start, end) = (*range.start(), *range.end());
        Self::new(start, if range.is_empty() { Some(0) } else { start.distance(end).checked_add(1) })
    }

    #[inline]
    #[track_caller]
    fn new(start: T, count: Option<u128>) -> Self {
        let count = count.and_then(|count| usize::try_from(count).ok());
        Self { start, count: count.expect("the range of a `#[target]` loop has more than `usize::MAX` values") }
    }
}

// SAFETY: the items are plain integers.
unsafe impl<T: Integer> Sequence for Counter<T> {
    type Item = T;
    type Counters = T;
    type Borrows = ();

    #[inline(always)]
    fn count(&self) -> usize {
        self.count
    }

    #[inline(always)]
    unsafe fn get(&self, position: usize) -> T {
        self.counters(position)
    }

    #[inline(always)]
    fn counters(&self, position: usize) -> T {
        self.start.advance(position)
    }

    fn leaves(&self, position: usize, visit: &mut impl FnMut(Option<i128>)) {
        visit(Some(self.counters(position).widen()));
    }

    #[inline(always)]
    fn bind(&mut self, _: Used, _: &mut impl FnMut(Binding)) {}
}

// SAFETY: it writes nothing.
unsafe impl<T: Integer> Repeatable for Counter<T> {}

/// A sequence with no end, such as that of `a..`. It has the items of `S`, and any later one is a panic.
pub struct Open<S>(pub S);

impl<T: Integer> Open<Counter<T>> {
    /// The values of `a..`.
    #[inline]
    pub fn range(RangeFrom { start }: RangeFrom<T>) -> Self {
        Self(Counter { start, count: usize::try_from(start.distance(T::GREATEST)).unwrap_or(usize::MAX) })
    }
}

// SAFETY: positions pass through, if the inner sequence has them.
unsafe impl<S: Sequence<Borrows: WritesNothing>> Sequence for Open<S> {
    type Item = S::Item;
    type Counters = S::Counters;
    type Borrows = ();

    #[inline(always)]
    fn count(&self) -> usize {
        usize::MAX
    }

    #[inline(always)]
    unsafe fn get(&self, position: usize) -> S::Item {
        // The plain loop panics too, if overflow checks are on.
        assert!(position < self.0.count(), "the loop's open range has run past the greatest value of its type");
        // SAFETY: the inner sequence has the position, writes nothing, and is resolved.
        unsafe { self.0.get(position) }
    }

    #[inline(always)]
    fn resolve(&mut self) {
        self.0.resolve();
    }

    #[inline(always)]
    fn counters(&self, position: usize) -> S::Counters {
        self.0.counters(position)
    }

    fn leaves(&self, position: usize, visit: &mut impl FnMut(Option<i128>)) {
        self.0.leaves(position, visit);
    }

    #[inline(always)]
    fn bind(&mut self, _: Used, _: &mut impl FnMut(Binding)) {}
}
