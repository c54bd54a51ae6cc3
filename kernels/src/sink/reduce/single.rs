//! Reductions into a single value.
//!
//! The body cannot read an accumulator, which can therefore start empty. So no operator needs an identity.

use super::Combine;
use super::forwarded::Accumulates;
use crate::contract::binding::{Binding, PointerFree, ResultBinding};
use crate::contract::geometry::{Needs, Point};
use crate::sink::result::store_result;
use crate::sink::{BinBudget, Block, Lend, Sink};
use core::marker::PhantomData;

/// A reduction into one place.
///
/// With `SEEDED`, for `min` and `max`, every thread starts from the old value, so that a NaN is passed over just
/// as the sequential loop passes it over.
pub struct Reduce<'a, T, F, const SEEDED: bool> {
    old: PointerFree<T>,
    /// The exposed address of the place.
    place: usize,
    /// Where the new value goes among the results.
    offset: usize,
    combine: F,
    borrow: PhantomData<&'a mut T>,
}

impl<'a, T: Copy, F: Fn(&mut T, T), const SEEDED: bool> Reduce<'a, T, F, SEEDED> {
    /// Borrows `place`.
    #[inline]
    pub fn new(place: &'a mut T, combine: F) -> Self {
        let old = PointerFree(*place);
        Self { old, place: core::ptr::from_mut(place).expose_provenance(), offset: 0, combine, borrow: PhantomData }
    }

    /// Also allows `-=`. What is subtracted is summed apart and comes off last, so no value need be negative.
    #[inline]
    pub fn subtracting<G: Fn(&mut T, T)>(self, subtract: G) -> Subtracting<'a, T, F, G, SEEDED> {
        Subtracting { sum: self, subtract }
    }

    #[inline(always)]
    fn absorb(&self, into: &mut Option<T>, from: Option<T>) {
        absorb(into, from, &self.combine);
    }

    #[inline(always)]
    fn old_with(&self, total: Option<T>) -> T {
        let mut value = self.old.0;
        if let Some(total) = total {
            (self.combine)(&mut value, total);
        }
        value
    }

    /// Stores the new value among `results`, or else in the place.
    ///
    /// # Safety
    /// As `Sink::finish`.
    #[inline(always)]
    unsafe fn store(&self, value: T, results: Option<*mut u8>) {
        match results {
            // SAFETY: `lay_out` made room at `offset`.
            Some(results) => unsafe { store_result(results.add(self.offset), value) },
            // SAFETY: the place is borrowed exclusively.
            None => unsafe { core::ptr::with_exposed_provenance_mut::<T>(self.place).write(value) },
        }
    }
}

/// One thread's partial result.
pub struct Accumulator<'i, T, F, const SEEDED: bool = false>(&'i mut Option<T>, &'i F);

impl<T, F: Fn(&mut T, T), const SEEDED: bool> Accumulator<'_, T, F, SEEDED> {
    /// Takes one more value.
    #[inline(always)]
    pub fn update(&mut self, value: T) {
        absorb(self.0, Some(value), self.1);
    }
}

#[inline(always)]
pub(super) fn absorb<T>(into: &mut Option<T>, from: Option<T>, combine: &impl Fn(&mut T, T)) {
    if let Some(value) = from {
        match into {
            Some(partial) => combine(partial, value),
            None => *into = Some(value),
        }
    }
}

impl<'i, T, F, const SEEDED: bool> Lend<'i> for Accumulator<'_, T, F, SEEDED> {
    type Item = Accumulator<'i, T, F, SEEDED>;
}

impl<T: Copy + Send, F: Combine<T>, const SEEDED: bool> Accumulates for Accumulator<'_, T, F, SEEDED> {
    type Partial = Option<T>;

    #[inline(always)]
    fn start(&self) -> Option<T> {
        if SEEDED { *self.0 } else { None }
    }

    #[inline(always)]
    fn is_primed(partial: &Option<T>) -> bool {
        partial.is_some()
    }

    #[inline(always)]
    fn with<'i>(&'i self, partial: &'i mut Option<T>) -> Accumulator<'i, T, F, SEEDED> {
        Accumulator(partial, self.1)
    }

    #[inline(always)]
    fn merge(&self, into: &mut Option<T>, from: Option<T>) {
        absorb(into, from, self.1);
    }

    #[inline(always)]
    fn take(&mut self, total: Option<T>) {
        absorb(self.0, total, self.1);
    }
}

impl<'i, T, F, const SEEDED: bool> Lend<'i> for Reduce<'_, T, F, SEEDED> {
    type Item = Accumulator<'i, T, F, SEEDED>;
}

// SAFETY: an item touches only its thread's partial result.
unsafe impl<'a, T: Copy + Send + Sync, F: Combine<T>, const SEEDED: bool> Sink for Reduce<'a, T, F, SEEDED> {
    type Borrows = &'a mut ();
    type Partial = Option<T>;

    #[inline]
    fn lay_out(&mut self, needs: &mut Needs, _: BinBudget) {
        self.offset = needs.reserve_result(size_of::<T>());
    }

    #[inline(always)]
    fn bind(&mut self, visit: &mut impl FnMut(Binding)) {
        let place = core::ptr::with_exposed_provenance_mut(self.place);
        let described_at = &raw const self.old as *const u8;
        visit(Binding::Result(ResultBinding { place, offset: self.offset, size: size_of::<T>(), described_at }));
    }

    #[inline(always)]
    fn start(&self) -> Option<T> {
        if SEEDED { Some(self.old.0) } else { None }
    }

    #[inline(always)]
    fn is_primed(partial: &Option<T>) -> bool {
        partial.is_some()
    }

    #[inline(always)]
    unsafe fn item<'i>(&'i self, _: Point, partial: &'i mut Option<T>, _: Block<'i>) -> Accumulator<'i, T, F, SEEDED> {
        Accumulator(partial, &self.combine)
    }

    #[inline(always)]
    fn merge(&self, into: &mut Option<T>, from: Option<T>) {
        self.absorb(into, from);
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Option<T>, results: Option<*mut u8>) {
        // SAFETY: `results` has the room that `lay_out` asked for, or else this is the only call, and the place is here.
        unsafe { self.store(self.old_with(total), results) }
    }
}

/// See [`Reduce::subtracting`].
pub struct Subtracting<'a, T, F, G, const SEEDED: bool> {
    sum: Reduce<'a, T, F, SEEDED>,
    subtract: G,
}

/// One thread's sums of what it added and what it subtracted.
pub struct Balance<'i, T, F>(&'i mut [Option<T>; 2], &'i F);

impl<T, F: Fn(&mut T, T)> Balance<'_, T, F> {
    /// Adds a value.
    #[inline(always)]
    pub fn update(&mut self, value: T) {
        absorb(&mut self.0[0], Some(value), self.1);
    }

    /// Subtracts a value.
    #[inline(always)]
    pub fn subtract(&mut self, value: T) {
        absorb(&mut self.0[1], Some(value), self.1);
    }
}

impl<'i, T, F> Lend<'i> for Balance<'_, T, F> {
    type Item = Balance<'i, T, F>;
}

impl<T: Copy + Send, F: Combine<T>> Accumulates for Balance<'_, T, F> {
    type Partial = [Option<T>; 2];

    #[inline(always)]
    fn start(&self) -> Self::Partial {
        [None; 2]
    }

    #[inline(always)]
    fn is_primed([added, subtracted]: &Self::Partial) -> bool {
        added.is_some() & subtracted.is_some()
    }

    #[inline(always)]
    fn with<'i>(&'i self, partial: &'i mut Self::Partial) -> Balance<'i, T, F> {
        Balance(partial, self.1)
    }

    #[inline(always)]
    fn merge(&self, into: &mut Self::Partial, from: Self::Partial) {
        self.with(into).take(from);
    }

    #[inline(always)]
    fn take(&mut self, [added, subtracted]: Self::Partial) {
        absorb(&mut self.0[0], added, self.1);
        absorb(&mut self.0[1], subtracted, self.1);
    }
}

impl<'i, T, F, G, const SEEDED: bool> Lend<'i> for Subtracting<'_, T, F, G, SEEDED> {
    type Item = Balance<'i, T, F>;
}

// SAFETY: an item touches only its thread's two partial results.
unsafe impl<'a, T: Copy + Send + Sync, F: Combine<T>, G: Combine<T>> Sink for Subtracting<'a, T, F, G, false> {
    type Borrows = &'a mut ();
    type Partial = [Option<T>; 2];

    #[inline]
    fn lay_out(&mut self, needs: &mut Needs, budget: BinBudget) {
        self.sum.lay_out(needs, budget);
    }

    #[inline(always)]
    fn bind(&mut self, visit: &mut impl FnMut(Binding)) {
        self.sum.bind(visit);
    }

    #[inline(always)]
    fn start(&self) -> Self::Partial {
        [None; 2]
    }

    #[inline(always)]
    unsafe fn item<'i>(&'i self, _: Point, partial: &'i mut Self::Partial, _: Block<'i>) -> Balance<'i, T, F> {
        Balance(partial, &self.sum.combine)
    }

    #[inline(always)]
    fn merge(&self, into: &mut Self::Partial, [added, subtracted]: Self::Partial) {
        self.sum.absorb(&mut into[0], added);
        self.sum.absorb(&mut into[1], subtracted);
    }

    #[inline(always)]
    unsafe fn finish(&self, [added, subtracted]: Self::Partial, results: Option<*mut u8>) {
        let mut value = self.sum.old_with(added);
        if let Some(subtracted) = subtracted {
            (self.subtract)(&mut value, subtracted);
        }
        // SAFETY: `results` has the room that `lay_out` asked for, or else this is the only call, and the place is here.
        unsafe { self.sum.store(value, results) }
    }
}
