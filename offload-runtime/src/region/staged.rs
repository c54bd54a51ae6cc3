//! A loop or a chain that is more than a plain region: its body has running values, pushes, or gives a value.
//!
//! An expansion first *stages* the body, and then calls one of the [`ends`](super::ends). By then rustc knows the type
//! of the body's value, which an end's own closures take.

use super::compilation::Compilation;
use super::inner::{InBlock, Inner};
use super::ordered::Marked;
use super::{Key, Loop, Outermost};
use crate::cpu::ordered::{Kept, Pushable};
use crate::model::request::{Clauses, Site};
use crate::task::Outcome;
use offload_kernels::array::written::Label;
use offload_kernels::contract::ordered::Exit;
use offload_kernels::ordered::{Ordered, OrderedBody, Outputs, Push, Scans};
use offload_kernels::region::{Body, Region};
use offload_kernels::sink::{Item, Sink};
use offload_kernels::source::Source;
use std::marker::PhantomData;

/// Where a loop is written: in no other mark.
pub const OUTERMOST: u8 = 0;
/// In a marked block.
pub const IN_BLOCK: u8 = 1;
/// In a marked loop.
pub const IN_LOOP: u8 = 2;

/// What an iteration returns: its value, if it has one. A `return` or `?` hidden in a macro cannot make one.
pub struct Yield<V>(pub Option<V>);

/// Returns what `part` gives. It is a `Fn`, so it can change nothing around it.
#[inline(always)]
pub fn read_only<T>(part: impl Fn() -> T) -> T {
    part()
}

/// Calls one of a chain's closures, whose parameter's type is then known.
#[inline(always)]
pub fn apply<A, B>(argument: A, function: impl FnOnce(A) -> B) -> B {
    function(argument)
}

/// Stands for a value in a branch that is never taken. Unlike `unreachable!()`, its type does not say so.
#[inline(always)]
pub fn no_value<T>() -> T {
    unreachable!()
}

/// The adaptor `copied`.
#[inline(always)]
pub fn copied<T: Copy>(item: &T) -> T {
    *item
}

/// The adaptor `cloned`.
#[inline(always)]
pub fn cloned<T: Clone>(item: &T) -> T {
    item.clone()
}

/// Returns `value`, which has the type of a running value.
#[inline(always)]
pub fn like<T>(_running: &T, value: T) -> T {
    value
}

/// Calls a running value's operator, whose parameters' types are then known.
#[inline(always)]
pub fn update<T>(total: &mut T, later: T, operator: impl Fn(&mut T, T)) {
    operator(total, later);
}

/// The same by value.
#[inline(always)]
pub fn updated<T>(mut total: T, later: T, operator: impl Fn(&mut T, T)) -> T {
    operator(&mut total, later);
    total
}

/// What `push(..)` takes.
#[diagnostic::on_unimplemented(
    message = "`push(..)` cannot take `{Self}`",
    label = "this is not a `Vec` or a `Buffer` that the region can borrow exclusively"
)]
pub trait PushPlace {
    /// The `Vec` or the `Buffer`.
    type Array: Pushable;

    /// Borrows it.
    fn array(&mut self) -> &mut Self::Array;
}

/// The output for a place onto which an iteration pushes at most `K` elements.
pub type PushOnto<'a, P, const K: usize, N> =
    Push<<<P as PushPlace>::Array as Pushable>::Element, K, &'a mut <P as PushPlace>::Array, N>;

macro_rules! arrays {
    ($($ty:ty),*) => {$(
        impl<T> PushPlace for $ty {
            type Array = Self;

            #[inline(always)]
            fn array(&mut self) -> &mut Self {
                self
            }
        }
    )*};
}
arrays!(Vec<T>, crate::buffer::Buffer<T>);

macro_rules! pointers {
    ($ty:ty) => {
        #[diagnostic::do_not_recommend]
        impl<A: PushPlace> PushPlace for $ty {
            type Array = A::Array;

            #[inline(always)]
            fn array(&mut self) -> &mut A::Array {
                A::array(self)
            }
        }
    };
}
super::pointers::each_exclusive_pointer!(pointers);

/// A body with all that it uses. `R` are its running values, `O` its pushes, and `V` the type of its value.
pub struct Staged<S, W, R, O, V, F> {
    pub(super) source: S,
    pub(super) sinks: W,
    pub(super) scans: R,
    pub(super) outputs: O,
    pub(super) body: F,
    pub(super) value: PhantomData<fn() -> V>,
}

/// The closures that such a body expands to: as in `OrderedBody`, but `iteration` gives the body's own value.
pub struct Parts<L, C, I> {
    resolve: L,
    change: C,
    iteration: I,
}

impl<L, C, I> Parts<L, C, I> {
    /// The same closures, for one of several runs.
    #[inline(always)]
    pub(super) fn lent(&self) -> Parts<&L, &C, &I> {
        Parts { resolve: &self.resolve, change: &self.change, iteration: &self.iteration }
    }
}

/// Takes the parts, and runs nothing.
#[inline(always)]
#[allow(clippy::type_complexity, reason = "only expansions call it")]
pub fn stage<S: Source, W: Sink, R: Scans, O: Outputs, V, A: Copy, L, I, C>(
    source: S,
    sinks: W,
    scans: R,
    outputs: O,
    resolve: L,
    iteration: I,
    change: C,
) -> Staged<S, W, R, O, V, Parts<L, C, I>>
where
    L: Fn() -> A + Sync,
    I: for<'i> Fn(A, S::Item, Item<'i, W>, &mut R::Values, &mut O::Slots) -> Yield<V> + Sync,
    C: for<'i> Fn(A, S::Item, Item<'i, W>, R::Values) -> R::Total + Sync,
{
    Staged { source, sinks, scans, outputs, body: Parts { resolve, change, iteration }, value: PhantomData }
}

impl<S: Source, W: Sink, R: Scans, O: Outputs, V, A: Copy, L, C, I> OrderedBody<S, W, R, O, V> for Parts<L, C, I>
where
    L: Fn() -> A + Sync,
    I: for<'i> Fn(A, S::Item, Item<'i, W>, &mut R::Values, &mut O::Slots) -> Yield<V> + Sync,
    C: for<'i> Fn(A, S::Item, Item<'i, W>, R::Values) -> R::Total + Sync,
{
    type Resolved = A;

    #[inline(always)]
    fn resolve(&self) -> A {
        (self.resolve)()
    }

    #[inline(always)]
    fn change(&self, resolved: A, item: S::Item, sinks: Item<'_, W>, old: R::Values) -> R::Total {
        (self.change)(resolved, item, sinks, old)
    }

    #[inline(always)]
    fn run(
        &self,
        resolved: A,
        item: S::Item,
        sinks: Item<'_, W>,
        running: &mut R::Values,
        slots: &mut O::Slots,
    ) -> Option<V> {
        (self.iteration)(resolved, item, sinks, running, slots).0
    }
}

/// A body, and the function by which an end takes its value to the end's own sink and output, or leaves the loop.
struct WithEnd<V, R: Scans, O, F, G> {
    body: F,
    take: G,
    #[allow(clippy::type_complexity, reason = "it only lists the parameters")]
    types: PhantomData<fn() -> (V, R, O)>,
}

impl<S: Source, W: Sink, R: Scans, O: Outputs, V, F, E: Sink, P: Outputs, X, G> OrderedBody<S, (W, E), R, (O, P), X>
    for WithEnd<V, R, O, F, G>
where
    F: OrderedBody<S, W, R, O, V>,
    G: for<'i> Fn(Option<V>, Item<'i, E>, &mut P::Slots) -> Option<X> + Sync,
{
    type Resolved = F::Resolved;

    #[inline(always)]
    fn resolve(&self) -> F::Resolved {
        self.body.resolve()
    }

    #[inline(always)]
    fn change(&self, resolved: F::Resolved, item: S::Item, (sinks, _): Item<'_, (W, E)>, old: R::Values) -> R::Total {
        self.body.change(resolved, item, sinks, old)
    }

    #[inline(always)]
    fn run(
        &self,
        resolved: F::Resolved,
        item: S::Item,
        (sinks, own_sink): Item<'_, (W, E)>,
        running: &mut R::Values,
        (slots, own_slots): &mut (O::Slots, P::Slots),
    ) -> Option<X> {
        (self.take)(self.body.run(resolved, item, sinks, running, slots), own_sink, own_slots)
    }
}

/// An ordered body that turns out to need no order.
struct Unordered<R: Scans, O, X, F>(F, R::Values, PhantomData<fn() -> (O, X)>);

impl<S: Source, W: Sink, R: Scans, O: Outputs, X, F: OrderedBody<S, W, R, O, X>> Body<S, W> for Unordered<R, O, X, F> {
    type Resolved = F::Resolved;

    #[inline(always)]
    fn resolve(&self) -> F::Resolved {
        self.0.resolve()
    }

    #[inline(always)]
    fn run(&self, resolved: F::Resolved, item: S::Item, sinks: Item<'_, W>) {
        self.0.run(resolved, item, sinks, &mut { self.1 }, &mut O::slots());
    }
}

/// What a mark says of its loop. It is no part of [`Staged`], which may stay in a GPU's memory: see `Compilation::run`.
pub struct Mark<K, const HASH: u64, const FLAGS: u32, C, const PLACE: u8> {
    label: K,
    site: &'static Site,
    clauses: Clauses,
    may_be_on_gpu: bool,
    compilation: PhantomData<C>,
}

/// `may_be_on_gpu` is as for `run_inner`.
#[inline(always)]
pub fn mark<const PLACE: u8, K, const HASH: u64, const FLAGS: u32, C>(
    key: Key<K, HASH, FLAGS, C>,
    site: &'static Site,
    clauses: Clauses,
    may_be_on_gpu: bool,
) -> Mark<K, HASH, FLAGS, C, PLACE> {
    Mark { label: key.0, site, clauses, may_be_on_gpu, compilation: PhantomData }
}

/// A [`Mark`], whatever its parameters.
pub trait Runner {
    /// Runs a region as the mark says.
    #[track_caller]
    fn run<S: Source, W: Sink, R: Scans, O: Kept, X: Send, F: OrderedBody<S, W, R, O, X>>(
        &self,
        region: Ordered<S, W, R, O, X, F>,
    ) -> Ran<X>;
}

/// What has become of a region, and the iteration that has left, with its value.
pub struct Ran<X>(pub(super) Outcome, pub(super) Option<(usize, X)>);

impl<K: Label + Copy + 'static, const HASH: u64, const FLAGS: u32, C: Compilation, const PLACE: u8> Runner
    for Mark<K, HASH, FLAGS, C, PLACE>
{
    #[inline(always)]
    fn run<S: Source, W: Sink, R: Scans, O: Kept, X: Send, F: OrderedBody<S, W, R, O, X>>(
        &self,
        region: Ordered<S, W, R, O, X, F>,
    ) -> Ran<X> {
        let Self { label, site, clauses, may_be_on_gpu, .. } = *self;
        if const { R::ANY || O::ANY || Exit::<X>::IS_POSSIBLE } {
            if const { PLACE == OUTERMOST } {
                C::keep_entry::<Marked<K, HASH, FLAGS, PLACE, Ordered<S, W, R, O, X, F>>>();
            }
            let (outcome, left) =
                C::run(Marked::<_, HASH, FLAGS, PLACE, _> { label, clauses, may_be_on_gpu, region }, site);
            return Ran(outcome, left);
        }
        let Ordered { source, sinks, scans, body, .. } = region;
        let body = Unordered::<R, O, X, F>(body, scans.old(), PhantomData);
        let marked = Loop { label, clauses, region: Region { source, sinks, bin_bytes: 0, body } };
        let outcome = if const { PLACE == OUTERMOST } {
            C::keep_entry::<Outermost<K, HASH, FLAGS, S, W, Unordered<R, O, X, F>>>();
            C::run(Outermost::<_, HASH, FLAGS, _, _, _>(marked), site)
        } else if const { PLACE == IN_BLOCK } {
            C::run(InBlock(marked), site)
        } else {
            C::run(Inner(marked, may_be_on_gpu), site)
        };
        Ran(outcome, None)
    }
}

impl<S: Source, W: Sink, R: Scans, O: Kept, V, F: OrderedBody<S, W, R, O, V>> Staged<S, W, R, O, V, F> {
    /// Runs it with an end's `sink` and `output`. `take` gets each iteration's value, or `None` if it has none, and gives
    /// the value with which the loop is left.
    #[inline(always)]
    #[track_caller]
    pub(super) fn run<E: Sink, P: Kept, X: Send>(
        self,
        mark: &impl Runner,
        (sink, output): (E, P),
        take: impl for<'i> Fn(Option<V>, Item<'i, E>, &mut P::Slots) -> Option<X> + Sync,
    ) -> Ran<X> {
        let Self { source, sinks, scans, outputs, body, .. } = self;
        let body = WithEnd::<V, R, O, _, _> { body, take, types: PhantomData };
        mark.run(Ordered::new(source, (sinks, sink), scans, (outputs, output), body))
    }
}
