//! Ranges of integers.

use super::{Repeatable, Sequence, Used};
use crate::contract::binding::Binding;
use crate::source::integer::Integer;
use core::ops::{Range, RangeInclusive};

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
