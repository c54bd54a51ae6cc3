//! Running values: reductions into single values that the body also reads.
//!
//! An iteration gets its own copy of each, as the plain loop would have it there, and updates that as it is written. The
//! copies come from totals of what the earlier iterations add, which a second, read-only part of the body tells.

use super::{Joined, Operator};
use crate::array::borrows::Borrows;
use crate::contract::binding::{Binding, PointerFree};
use crate::contract::geometry::Needs;
use crate::sink::result::ResultPlace;

/// A region's running values, joined in pairs. Their `Total` is what a run of iterations adds.
pub trait Scans: Joined {
    /// A copy of each.
    type Values: Copy + Send + Sync;
    /// What they keep borrowed.
    type Borrows: Borrows;
    /// Whether there are any.
    const ANY: bool;

    /// What they are before the loop.
    fn old(&self) -> Self::Values;

    /// Updates the copies as a run of iterations does.
    fn apply(&self, values: &mut Self::Values, total: Self::Total);

    /// As `Sink::lay_out`.
    fn lay_out(&mut self, needs: &mut Needs);

    /// As `Sink::bind`.
    fn bind(&mut self, visit: &mut impl FnMut(Binding));

    /// Stores what they are after the loop in `results`, or else in their places.
    ///
    /// # Safety
    /// As `Sink::finish`.
    unsafe fn finish(&self, values: Self::Values, results: Option<*mut u8>);
}

impl Scans for () {
    type Values = ();
    type Borrows = ();
    const ANY: bool = false;

    #[inline(always)]
    fn old(&self) {}

    #[inline(always)]
    fn apply(&self, (): &mut (), (): ()) {}

    #[inline(always)]
    fn lay_out(&mut self, _: &mut Needs) {}

    #[inline(always)]
    fn bind(&mut self, _: &mut impl FnMut(Binding)) {}

    #[inline(always)]
    unsafe fn finish(&self, (): (), _: Option<*mut u8>) {}
}

impl<A: Scans, B: Scans> Scans for (A, B) {
    type Values = (A::Values, B::Values);
    type Borrows = (A::Borrows, B::Borrows);
    const ANY: bool = A::ANY | B::ANY;

    #[inline(always)]
    fn old(&self) -> Self::Values {
        (self.0.old(), self.1.old())
    }

    #[inline(always)]
    fn apply(&self, values: &mut Self::Values, total: Self::Total) {
        self.0.apply(&mut values.0, total.0);
        self.1.apply(&mut values.1, total.1);
    }

    #[inline]
    fn lay_out(&mut self, needs: &mut Needs) {
        self.0.lay_out(needs);
        self.1.lay_out(needs);
    }

    #[inline(always)]
    fn bind(&mut self, visit: &mut impl FnMut(Binding)) {
        self.0.bind(visit);
        self.1.bind(visit);
    }

    #[inline(always)]
    unsafe fn finish(&self, values: Self::Values, results: Option<*mut u8>) {
        // SAFETY: `lay_out` gave each half its own share of `results`, and each half is finished once.
        unsafe {
            self.0.finish(values.0, results);
            self.1.finish(values.1, results);
        }
    }
}

/// One running `T`, to which each iteration adds a `C` or nothing.
pub struct Scan<'a, T, C, F, G> {
    old: PointerFree<T>,
    result: ResultPlace<'a, T>,
    operator: Operator<C, F>,
    apply: G,
}

impl<'a, T: Copy, C, F: Fn(&mut C, C), G: Fn(&mut T, C)> Scan<'a, T, C, F, G> {
    /// Borrows `place`. `added` is never called, and only tells what type an iteration adds.
    #[inline]
    pub fn new(place: &'a mut T, _added: impl Fn(T) -> C, combine: F, apply: G) -> Self {
        let (old, operator) = (PointerFree(*place), Operator::new(combine));
        Self { old, result: ResultPlace::of(place), operator, apply }
    }
}

impl<T: Sync, C: Copy + Send + Sync, F: Fn(&mut C, C) + Sync, G: Sync> Joined for Scan<'_, T, C, F, G> {
    type Total = Option<C>;
    const EMPTY: Option<C> = None;

    #[inline(always)]
    fn join(&self, total: &mut Option<C>, later: Option<C>) {
        self.operator.join(total, later);
    }

    #[inline(always)]
    unsafe fn across_warp(&self, own: Option<C>) -> [Option<C>; 2] {
        // SAFETY: the whole warp is here.
        unsafe { self.operator.across_warp(own) }
    }
}

impl<'a, T: Copy + Send + Sync, C: Copy + Send + Sync, F: Fn(&mut C, C) + Sync, G: Fn(&mut T, C) + Sync> Scans
    for Scan<'a, T, C, F, G>
{
    type Values = T;
    type Borrows = &'a mut ();
    const ANY: bool = true;

    #[inline(always)]
    fn old(&self) -> T {
        self.old.0
    }

    #[inline(always)]
    fn apply(&self, value: &mut T, total: Option<C>) {
        if let Some(total) = total {
            (self.apply)(value, total);
        }
    }

    #[inline]
    fn lay_out(&mut self, needs: &mut Needs) {
        self.result.lay_out(needs);
    }

    #[inline(always)]
    fn bind(&mut self, visit: &mut impl FnMut(Binding)) {
        visit(self.result.binding());
    }

    #[inline(always)]
    unsafe fn finish(&self, value: T, results: Option<*mut u8>) {
        // SAFETY: `results` has the room that `lay_out` asked for, or else this is the only call, and the place is here.
        unsafe { self.result.store(value, results) }
    }
}
