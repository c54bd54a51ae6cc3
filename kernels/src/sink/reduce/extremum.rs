//! The least or the greatest of a chain's items, with std's choice among equal ones.

use crate::contract::binding::Binding;
use crate::contract::geometry::{Needs, Point};
use crate::sink::result::ResultPlace;
use crate::sink::{BinBudget, Block, Lend, Sink};
use core::marker::PhantomData;

/// Finds one `T` of those that the iterations of a single loop offer, and gives what `G` makes of its position and it.
///
/// `F` tells whether its second argument, which comes later, takes the place of its first. Each `T` carries its
/// position, so the order in which they meet does not matter. On the CPU they meet in the loop's order, and unless
/// `PLACED` they all have the position 0 there, with which the loop can vectorise.
pub struct Extremum<'a, T, U, F, G, const PLACED: bool> {
    result: ResultPlace<'a, Option<U>>,
    replaces: F,
    project: G,
    offered: PhantomData<fn(T)>,
}

impl<'a, T, U: Copy, F: Fn(&T, &T) -> bool, G: Fn(usize, T) -> U, const PLACED: bool> Extremum<'a, T, U, F, G, PLACED> {
    /// Borrows `result`, which stays as it is if the loop has no iterations.
    #[inline(always)]
    pub fn new(result: &'a mut Option<U>, replaces: F, project: G) -> Self {
        Self { result: ResultPlace::of(result), replaces, project, offered: PhantomData }
    }
}

/// One iteration's way to its thread's best so far.
pub struct Contest<'i, T, F> {
    best: &'i mut Option<(usize, T)>,
    position: usize,
    is_in_order: bool,
    replaces: &'i F,
}

impl<T, F: Fn(&T, &T) -> bool> Contest<'_, T, F> {
    /// Offers the iteration's value.
    #[inline(always)]
    pub fn offer(self, value: T) {
        meet(self.best, (self.position, value), self.is_in_order, self.replaces);
    }
}

#[inline(always)]
fn meet<T>(best: &mut Option<(usize, T)>, other: (usize, T), is_later: bool, replaces: &impl Fn(&T, &T) -> bool) {
    let wins = best.as_ref().is_none_or(|best| match is_later || best.0 <= other.0 {
        true => replaces(&best.1, &other.1),
        false => !replaces(&other.1, &best.1),
    });
    if wins {
        *best = Some(other);
    }
}

impl<'i, T, U, F, G, const PLACED: bool> Lend<'i> for Extremum<'_, T, U, F, G, PLACED> {
    type Item = Contest<'i, T, F>;
}

// SAFETY: an item touches only its thread's partial result.
unsafe impl<'a, T: Copy + Send, U: Copy + Sync, F, G, const PLACED: bool> Sink for Extremum<'a, T, U, F, G, PLACED>
where
    F: Fn(&T, &T) -> bool + Sync,
    G: Fn(usize, T) -> U + Sync,
{
    type Borrows = &'a mut ();
    type Partial = Option<(usize, T)>;

    #[inline]
    fn lay_out(&mut self, needs: &mut Needs, _: BinBudget) {
        self.result.lay_out(needs);
    }

    #[inline(always)]
    fn bind(&mut self, visit: &mut impl FnMut(Binding)) {
        visit(self.result.binding());
    }

    #[inline(always)]
    fn start(&self) -> Self::Partial {
        None
    }

    #[inline(always)]
    fn is_primed(partial: &Self::Partial) -> bool {
        partial.is_some()
    }

    #[inline(always)]
    unsafe fn item<'i>(&'i self, at: Point, best: &'i mut Self::Partial, block: Block<'i>) -> Contest<'i, T, F> {
        let position = if PLACED || block.on_gpu { at[0] } else { 0 };
        Contest { best, position, is_in_order: !block.on_gpu, replaces: &self.replaces }
    }

    #[inline(always)]
    fn merge(&self, into: &mut Self::Partial, from: Self::Partial) {
        if let Some(other) = from {
            meet(into, other, false, &self.replaces);
        }
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Self::Partial, results: Option<*mut u8>) {
        let found = total.map(|(position, value)| (self.project)(position, value));
        // SAFETY: `results` has the room that `lay_out` asked for, or else this is the only call, and the place is here.
        unsafe { self.result.store(found, results) }
    }
}
