//! An outer loop's reduction, as an inner loop updates it.
//!
//! The inner loop reduces its own values, and the outer code then takes their total as one more value.

use super::bins::BinsView;
use super::numbering::Numbering;
use super::{Combine, Number};
use crate::array::written::Name;
use crate::contract::binding::Binding;
use crate::contract::geometry::Point;
use crate::sink::{Block, Lend, Sink};
use core::marker::PhantomData;

/// The sink for an item `A` that the outer iteration has.
pub struct Forwarded<'a, A>(*mut A, PhantomData<&'a mut A>);

// SAFETY: a team's threads each have their own, and on the CPU an inner loop stays on its thread.
unsafe impl<A> Sync for Forwarded<'_, A> {}

impl<'a, A> Forwarded<'a, A> {
    /// Borrows the item.
    #[inline(always)]
    pub fn new(outer: &'a mut A) -> Self {
        Self(outer, PhantomData)
    }

    #[inline(always)]
    pub(super) fn outer(&self) -> &A {
        // SAFETY: it is borrowed, and changes only in `finish`, when no item is left.
        unsafe { &*self.0 }
    }
}

/// What the body gets for a reduction into a single value. It lends the same for another partial result.
pub trait Accumulates: for<'i> Lend<'i> {
    /// As [`Sink::Partial`].
    type Partial: Copy + Send;

    /// As [`Sink::start`].
    fn start(&self) -> Self::Partial;

    /// As [`Sink::is_primed`].
    fn is_primed(partial: &Self::Partial) -> bool;

    /// One that updates `partial` instead.
    fn with<'i>(&'i self, partial: &'i mut Self::Partial) -> <Self as Lend<'i>>::Item;

    /// As [`Sink::merge`].
    fn merge(&self, into: &mut Self::Partial, from: Self::Partial);

    /// Merges `total` into its own partial result.
    fn take(&mut self, total: Self::Partial);
}

impl<'i, A: Accumulates> Lend<'i> for Forwarded<'_, A> {
    type Item = <A as Lend<'i>>::Item;
}

// SAFETY: an item touches only its thread's partial result.
unsafe impl<A: Accumulates> Sink for Forwarded<'_, A> {
    type Borrows = ();
    type Partial = A::Partial;

    #[inline(always)]
    fn bind(&mut self, _: &mut impl FnMut(Binding)) {}

    #[inline(always)]
    fn start(&self) -> A::Partial {
        self.outer().start()
    }

    #[inline(always)]
    fn is_primed(partial: &A::Partial) -> bool {
        A::is_primed(partial)
    }

    #[inline(always)]
    unsafe fn item<'i>(&'i self, _: Point, partial: &'i mut A::Partial, _: Block<'i>) -> <A as Lend<'i>>::Item {
        self.outer().with(partial)
    }

    #[inline(always)]
    fn merge(&self, into: &mut A::Partial, from: A::Partial) {
        self.outer().merge(into, from);
    }

    #[inline(always)]
    unsafe fn finish(&self, total: A::Partial, _: Option<*mut u8>) {
        // SAFETY: the outer item is borrowed exclusively, and the loop has ended.
        unsafe { (*self.0).take(total) }
    }
}

impl<'i, 'o, L: Numbering, N, F, const OPERATOR: u8> Lend<'i> for Forwarded<'_, BinsView<'o, L, N, F, OPERATOR>> {
    type Item = BinsView<'o, L, N, F, OPERATOR>;
}

// SAFETY: threads update the outer array atomically, unless the loop around this one has only one thread.
unsafe impl<'o, T: Number, L: Numbering<Number = T>, N: Name, F: Combine<T>, const OPERATOR: u8> Sink
    for Forwarded<'_, BinsView<'o, L, N, F, OPERATOR>>
{
    type Borrows = ();
    type Partial = ();

    #[inline(always)]
    fn bind(&mut self, _: &mut impl FnMut(Binding)) {}

    #[inline(always)]
    fn start(&self) {}

    #[inline(always)]
    unsafe fn item<'i>(&'i self, _: Point, _: &mut (), _: Block<'i>) -> BinsView<'o, L, N, F, OPERATOR> {
        BinsView { ..*self.outer() }
    }
}
