//! Whole loops: one, several under `collapse`, or one with a filter.

use super::{Repeatable, Sequence, Source, Used};
use crate::contract::binding::Binding;
use crate::contract::geometry::{Extent, MAX_RANK, Point};

/// One loop.
pub struct Single<S>(pub S);

// SAFETY: each point is one position.
unsafe impl<S: Sequence> Source for Single<S> {
    type Item = S::Item;
    type Counters = S::Counters;
    type Borrows = S::Borrows;
    const RANK: usize = 1;

    #[inline(always)]
    fn extent(&self) -> Extent {
        Extent([self.0.count(), 1, 1, 1])
    }

    #[inline(always)]
    unsafe fn get(&self, at: Point) -> Option<S::Item> {
        // SAFETY: `bind` declared every position used, and each point, which is one position, comes once.
        Some(unsafe { self.0.get(at[0]) })
    }

    #[inline]
    fn counters(&self, at: Point) -> S::Counters {
        self.0.counters(at[0])
    }

    fn leaves(&self, at: Point, visit: &mut impl FnMut(usize, Option<i128>)) {
        self.0.leaves(at[0], &mut |value| visit(0, value));
    }

    #[inline(always)]
    fn resolve(&mut self) {
        self.0.resolve();
    }

    #[inline(always)]
    fn bind(&mut self, visit: &mut impl FnMut(Binding)) {
        self.0.bind(Used { start: 0, end: self.0.count(), dense: true, outer_stride: 1 }, visit);
    }
}

/// A loop inside others, which write nothing.
pub type Nest<O, S> = Nested<(O, S)>;

/// The outer loops and the inner one. It has one parameter for the same reason as [`Zipped`](super::Zipped).
pub struct Nested<P>(P);

impl<O: Repeatable> Single<O> {
    /// Puts a loop inside this one.
    #[inline]
    #[track_caller]
    pub fn around<S: Repeatable>(self, inner: impl FnOnce() -> S) -> Nest<Self, S> {
        Nest::new(self, inner)
    }
}

impl<O: Source, S: Repeatable> Nest<O, S> {
    /// Puts a loop inside these.
    #[inline]
    #[track_caller]
    pub fn around<I: Repeatable>(self, inner: impl FnOnce() -> I) -> Nest<Self, I> {
        Nest::new(self, inner)
    }

    /// As in the sequential loops, the inner bounds are evaluated only if they are reached.
    #[inline]
    #[track_caller]
    fn new(outer: O, inner: impl FnOnce() -> S) -> Self {
        const { assert!(O::RANK < MAX_RANK) };
        let around = outer.extent().count();
        let inner = if around == 0 { S::default() } else { inner() };
        assert!(around.checked_mul(inner.count()).is_some(), "the loops have more than `usize::MAX` iterations");
        Self((outer, inner))
    }
}

#[inline(always)]
fn outwards([_, y, z, w]: Point) -> Point {
    [y, z, w, 0]
}

// SAFETY: `around` lets only `Repeatable` loops in, and they write nothing.
unsafe impl<O: Source, S: Repeatable> Source for Nest<O, S> {
    type Item = (O::Item, S::Item);
    type Counters = (O::Counters, S::Counters);
    type Borrows = ();
    const RANK: usize = O::RANK + 1;

    #[inline(always)]
    fn extent(&self) -> Extent {
        let [y, z, w, _] = self.0.0.extent().0;
        Extent([self.0.1.count(), y, z, w])
    }

    #[inline(always)]
    unsafe fn get(&self, at: Point) -> Option<Self::Item> {
        // SAFETY: the point is inside the extent, and every loop is `Repeatable`.
        unsafe { Some((self.0.0.get(outwards(at))?, self.0.1.get(at[0]))) }
    }

    #[inline]
    fn counters(&self, at: Point) -> Self::Counters {
        (self.0.0.counters(outwards(at)), self.0.1.counters(at[0]))
    }

    fn leaves(&self, at: Point, visit: &mut impl FnMut(usize, Option<i128>)) {
        self.0.0.leaves(outwards(at), &mut |axis, value| visit(axis + 1, value));
        self.0.1.leaves(at[0], &mut |value| visit(0, value));
    }

    #[inline(always)]
    fn bind(&mut self, _: &mut impl FnMut(Binding)) {}
}

/// A loop that skips the items which a predicate refuses.
pub struct Filter<'f, S, F> {
    all: Single<S>,
    predicate: &'f F,
}

impl<S: Sequence> Single<S> {
    /// Returns `predicate`, whose parameter type is then known.
    pub fn predicate<F: Fn(&S::Item) -> bool + Sync>(&self, predicate: F) -> F {
        predicate
    }

    /// As `Iterator::filter`.
    pub fn filter<F: Fn(&S::Item) -> bool + Sync>(self, predicate: &F) -> Filter<'_, S, F> {
        Filter { all: self, predicate }
    }
}

// SAFETY: it hands out some of the items of `all`.
unsafe impl<S: Sequence, F: Fn(&S::Item) -> bool + Sync> Source for Filter<'_, S, F> {
    type Item = S::Item;
    type Counters = S::Counters;
    type Borrows = S::Borrows;
    const RANK: usize = 1;
    const FILTERS: bool = true;

    #[inline(always)]
    fn extent(&self) -> Extent {
        self.all.extent()
    }

    #[inline(always)]
    unsafe fn get(&self, at: Point) -> Option<S::Item> {
        // SAFETY: `bind` declared every position of `all` used, and each point comes once.
        unsafe { self.all.get(at) }.filter(self.predicate)
    }

    #[inline]
    fn counters(&self, at: Point) -> S::Counters {
        self.all.counters(at)
    }

    fn leaves(&self, at: Point, visit: &mut impl FnMut(usize, Option<i128>)) {
        self.all.leaves(at, visit);
    }

    #[inline(always)]
    fn resolve(&mut self) {
        self.all.resolve();
    }

    #[inline(always)]
    fn bind(&mut self, visit: &mut impl FnMut(Binding)) {
        self.all.0.bind(Used { start: 0, end: self.all.0.count(), dense: false, outer_stride: 1 }, visit);
    }
}
