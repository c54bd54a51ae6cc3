//! The ends of chains, and of loops that are [staged](super::staged). Each is one of five things: a reduction, a fold in
//! order, an extremum, a new array, or the first exit.

use super::Launched;
use super::collection::{Collection, NewArray};
use super::exits::{FromResidual, Question};
use super::staged::{Parts, Ran, Runner, Staged, Yield};
use crate::cpu::ordered::{Kept, Pushable};
use crate::task::Outcome;
use offload_kernels::array::borrows::WritesNothing;
use offload_kernels::ordered::{FoldInOrder, Joined, Operator, OrderedBody, Push, Scans};
use offload_kernels::sink::Sink;
use offload_kernels::sink::fill::Fill;
use offload_kernels::sink::reduce::{Extremum, Reduce};
use offload_kernels::source::{Sequence, Single, Source};
use std::cmp::Ordering;
use std::convert::Infallible;
use std::iter::{Product, Sum, empty, once};
use std::mem::ManuallyDrop;

/// What an end that never leaves early gives for each item.
const GO_ON: Option<Infallible> = None;

/// A region that has ended, with its value unless it has failed. It keeps nothing borrowed.
#[must_use]
pub struct Ended<T> {
    outcome: Outcome,
    has_left: bool,
    value: Option<T>,
}

impl<T> Ended<T> {
    #[inline(always)]
    fn new(outcome: Outcome, value: impl FnOnce() -> T) -> Self {
        Self { value: matches!(outcome, Outcome::Done).then(value), outcome, has_left: false }
    }

    /// Whether an iteration has left the loop.
    #[inline(always)]
    pub fn has_left(&self) -> bool {
        self.has_left
    }

    /// Raises the region's panic, or gives its value.
    #[inline(always)]
    #[track_caller]
    pub fn wait(self) -> T {
        self.outcome.wait();
        self.value.expect("a region with a value is waited for")
    }
}

impl<X> Ran<X> {
    /// `value` takes the iteration that has left, if one has.
    #[inline(always)]
    fn giving<T>(self, value: impl FnOnce(Option<(usize, X)>) -> T) -> Ended<T> {
        let Self(outcome, left) = self;
        Ended { has_left: left.is_some(), ..Ended::new(outcome, || value(left)) }
    }
}

/// A value that threads can combine.
#[diagnostic::on_unimplemented(
    message = "a marked chain cannot combine values of the type `{Self}`, which must be `Copy`, `Send` and `Sync`",
    note = "threads pass these to each other as bytes"
)]
pub trait Combined: Copy + Send + Sync {}

#[diagnostic::do_not_recommend]
impl<T: Copy + Send + Sync> Combined for T {}

/// What an extremum is found by. `V` is the chain's item.
pub trait Ranking<V>: Sync {
    /// What is compared of an item, besides the item itself.
    type Key: Combined;

    /// An item's.
    fn key(&self, item: &V) -> Self::Key;

    /// As `Ord::cmp`.
    fn compare(&self, a: &(Self::Key, V), b: &(Self::Key, V)) -> Ordering;
}

/// The ranking of `min_by` and `max_by`.
pub struct By<F>(F);

/// The ranking of `min_by_key` and `max_by_key`.
pub struct ByKey<F>(F);

impl<V, F: Fn(&V, &V) -> Ordering + Sync> Ranking<V> for By<F> {
    type Key = ();

    #[inline(always)]
    fn key(&self, _: &V) {}

    #[inline(always)]
    fn compare(&self, a: &((), V), b: &((), V)) -> Ordering {
        (self.0)(&a.1, &b.1)
    }
}

impl<V, K: Combined + Ord, F: Fn(&V) -> K + Sync> Ranking<V> for ByKey<F> {
    type Key = K;

    #[inline(always)]
    fn key(&self, item: &V) -> K {
        (self.0)(item)
    }

    #[inline(always)]
    fn compare(&self, a: &(K, V), b: &(K, V)) -> Ordering {
        a.0.cmp(&b.0)
    }
}

impl<S: Source, W: Sink, R: Scans, O: Kept, F> Staged<S, W, R, O, Infallible, F>
where
    F: OrderedBody<S, W, R, O, Infallible>,
{
    /// Runs a body that has no value.
    #[inline(always)]
    #[track_caller]
    #[allow(clippy::type_complexity, reason = "it only lists what stays borrowed")]
    pub fn for_each(self, mark: impl Runner) -> Launched<((S::Borrows, W::Borrows), R::Borrows)> {
        Launched(self.run(&mark, ((), ()), |_, (), ()| GO_ON).0, std::marker::PhantomData)
    }
}

impl<S: Source, W: Sink, R: Scans, O: Kept, V, F: OrderedBody<S, W, R, O, V>> Staged<S, W, R, O, V, F> {
    /// The first iteration for whose value `exit` gives something: its number, and that.
    #[inline(always)]
    #[track_caller]
    fn search<X: Send>(self, mark: &impl Runner, exit: impl Fn(V) -> Option<X> + Sync) -> Ran<X> {
        self.run(mark, ((), ()), move |value, (), ()| value.and_then(&exit))
    }

    /// The first value. A `for` loop's body has one where it leaves.
    #[inline(always)]
    #[track_caller]
    pub fn first(self, mark: impl Runner) -> Ended<Option<V>>
    where
        V: Send,
    {
        self.search(&mark, Some).giving(|left| left.map(|(_, value)| value))
    }

    /// The body gives what the closure returns.
    #[inline(always)]
    #[track_caller]
    pub fn try_for_each(self, mark: impl Runner) -> Ended<V>
    where
        V: Question<Output = (), Residual: Send> + FromResidual<V::Residual>,
    {
        self.search(&mark, |value| value.ask().err())
            .giving(|left| left.map_or_else(|| V::from_output(()), |(_, residual)| V::from_residual(residual)))
    }

    /// As `Iterator::count`.
    #[inline(always)]
    #[track_caller]
    pub fn count(self, mark: impl Runner) -> Ended<usize> {
        self.total(mark, 0usize, |_| 1, usize::wrapping_add)
    }

    /// As `Iterator::sum`, for a type whose sum does not depend on the order.
    #[inline(always)]
    #[track_caller]
    pub fn sum<T: Combined + Sum<V> + Sum>(self, mark: impl Runner) -> Ended<T> {
        // The macro has sent the `Result`s that it can see to `sum_in_order`.
        assert!(
            !std::any::type_name::<T>().starts_with("core::result::Result<"),
            "a sum of `Result`s must find the first error; say so by writing `sum::<Result<_, _>>()`"
        );
        self.total(mark, empty::<T>().sum(), |value| once(value).sum(), |a, b| once(a).chain(once(b)).sum())
    }

    #[inline(always)]
    #[track_caller]
    fn total<T: Combined>(
        self,
        mark: impl Runner,
        mut total: T,
        term: impl Fn(V) -> T + Sync,
        add: impl Fn(T, T) -> T + Copy + Sync,
    ) -> Ended<T> {
        let sink = Reduce::<_, _, false>::new(&mut total, move |partial: &mut T, term| *partial = add(*partial, term));
        let Ran(outcome, _) = self.run(&mark, (sink, ()), move |value, mut sum, ()| {
            if let Some(value) = value {
                sum.update(term(value));
            }
            GO_ON
        });
        Ended::new(outcome, move || total)
    }

    /// The ranking of `min` and `max`.
    #[inline(always)]
    pub fn naturally(&self) -> impl Ranking<V> + use<S, W, R, O, V, F>
    where
        V: Ord,
    {
        By(|a: &V, b: &V| a.cmp(b))
    }

    /// That of their `_by` forms.
    #[inline(always)]
    pub fn by<G: Fn(&V, &V) -> Ordering + Sync>(&self, compare: G) -> By<G> {
        By(compare)
    }

    /// That of their `_by_key` forms.
    #[inline(always)]
    pub fn by_key<K: Combined + Ord, G: Fn(&V) -> K + Sync>(&self, key: G) -> ByKey<G> {
        ByKey(key)
    }

    /// The first of the least values, or with `GREATEST` the last of the greatest.
    #[inline(always)]
    #[track_caller]
    pub fn extremum<const GREATEST: bool>(self, mark: impl Runner, ranking: impl Ranking<V>) -> Ended<Option<V>>
    where
        V: Combined,
    {
        let (outcome, found) = self.best::<GREATEST, false, _>(&mark, &ranking, |_, value| value);
        Ended::new(outcome, move || found)
    }

    #[inline(always)]
    #[track_caller]
    fn best<const GREATEST: bool, const PLACED: bool, U: Combined>(
        self,
        mark: &impl Runner,
        ranking: &impl Ranking<V>,
        project: impl Fn(usize, V) -> U + Sync,
    ) -> (Outcome, Option<U>)
    where
        V: Combined,
    {
        let mut found = None;
        let replaces = move |best: &_, later: &_| ranking.compare(best, later).is_gt() != GREATEST;
        let sink = Extremum::<_, _, _, _, PLACED>::new(&mut found, replaces, move |position, (_, value)| {
            project(position, value)
        });
        let Ran(outcome, _) = self.run(mark, (sink, ()), move |value, contest, ()| {
            if let Some(value) = value {
                contest.offer((ranking.key(&value), value));
            }
            GO_ON
        });
        (outcome, found)
    }

    /// As `Iterator::collect`, where every iteration has a value.
    #[inline(always)]
    #[track_caller]
    pub fn collect_all<C>(self, mark: impl Runner) -> Ended<C>
    where
        C: Collection<V, Exit: Send, Array: Pushable<Element: Send + Sync>>,
    {
        const { assert!(!S::FILTERS) };
        let mut vacant = C::Array::vacant(self.source.extent().count());
        let sink = Fill::new(C::Array::lend(&mut vacant, || "the collected array"));
        let ran = self.run(&mark, (sink, ()), |value, vacancy, ()| {
            C::element(value.expect("a chain with no filter gives each item")).map(|it| vacancy.fill(it)).err()
        });
        // SAFETY: this runs only if the region has not failed. Unless it has left, each iteration has filled its element.
        ran.giving(|left| C::of(left.map_or_else(|| Ok(unsafe { C::Array::filled(vacant) }), |(_, exit)| Err(exit))))
    }

    /// As `Iterator::collect`, where some may have none.
    #[inline(always)]
    #[track_caller]
    pub fn collect<C>(self, mark: impl Runner) -> Ended<C>
    where
        C: Collection<V, Exit: Send, Array: Pushable<Element: Send>>,
    {
        let mut array = C::Array::empty();
        let output = Push::<_, 1, _, _>::new(&mut array, || "the collected array");
        let ran = self.run(&mark, ((), output), |value, (), pushed| C::element(value?).map(|it| pushed.push(it)).err());
        ran.giving(|left| C::of(left.map_or(Ok(array), |(_, exit)| Err(exit))))
    }
}

/// A fold's total does not pass from one batch of pushes to the next.
impl<S: Source, W: Sink, R: Scans, V, F: OrderedBody<S, W, R, (), V>> Staged<S, W, R, (), V, F> {
    /// As `Iterator::reduce`.
    #[inline(always)]
    #[track_caller]
    pub fn reduce(self, mark: impl Runner, operator: impl Fn(V, V) -> V + Sync) -> Ended<Option<V>>
    where
        V: Combined,
    {
        let (outcome, total) = self.fold(&mark, |value| value, &operator);
        Ended::new(outcome, move || total)
    }

    /// As rayon's `reduce`.
    #[inline(always)]
    #[track_caller]
    pub fn reduce_from(
        self,
        mark: impl Runner,
        identity: impl Fn() -> V,
        operator: impl Fn(V, V) -> V + Sync,
    ) -> Ended<V>
    where
        V: Combined,
    {
        let (outcome, total) = self.fold(&mark, |value| value, &operator);
        Ended::new(outcome, move || total.into_iter().fold(identity(), operator))
    }

    /// As `Iterator::product`.
    #[inline(always)]
    #[track_caller]
    pub fn product<T: Combined + Product<V> + Product>(self, mark: impl Runner) -> Ended<T> {
        let (outcome, total) =
            self.fold(&mark, |value| once(value).product(), &|a, b| once(a).chain(once(b)).product());
        Ended::new(outcome, move || total.unwrap_or_else(|| empty::<V>().product()))
    }

    /// As `Iterator::sum`.
    #[inline(always)]
    #[track_caller]
    pub fn sum_in_order<T: Combined + Sum<V> + Sum>(self, mark: impl Runner) -> Ended<T> {
        let (outcome, total) = self.fold(&mark, |value| once(value).sum(), &|a, b| once(a).chain(once(b)).sum());
        Ended::new(outcome, move || total.unwrap_or_else(|| empty::<V>().sum()))
    }

    #[inline(always)]
    #[track_caller]
    fn fold<T: Combined>(
        self,
        mark: &impl Runner,
        operand: impl Fn(V) -> T + Sync,
        operator: &(impl Fn(T, T) -> T + Sync),
    ) -> (Outcome, Option<T>) {
        let mut total = None;
        let combine = move |earlier: &mut T, later| *earlier = operator(*earlier, later);
        let output = FoldInOrder::new(&mut total, combine);
        let Ran(outcome, _) = self.run(mark, ((), output), move |value, (), slot| {
            Operator::new(combine).join(slot, value.map(&operand));
            GO_ON
        });
        (outcome, total)
    }
}

impl<S: Source, W: Sink, R: Scans, O: Kept, T: Send, F: OrderedBody<S, W, R, O, Option<T>>>
    Staged<S, W, R, O, Option<T>, F>
{
    /// The body gives what the closure returns.
    #[inline(always)]
    #[track_caller]
    pub fn find_map(self, mark: impl Runner) -> Ended<Option<T>> {
        self.search(&mark, |value| value).giving(|left| left.map(|(_, value)| value))
    }
}

/// In these the body gives what the predicate returns.
impl<S: Source, W: Sink, R: Scans, O: Kept, F: OrderedBody<S, W, R, O, bool>> Staged<S, W, R, O, bool, F> {
    /// As `Iterator::any`.
    #[inline(always)]
    #[track_caller]
    pub fn any(self, mark: impl Runner) -> Ended<bool> {
        self.search(&mark, |holds| holds.then_some(())).giving(move |left| left.is_some())
    }

    /// As `Iterator::all`.
    #[inline(always)]
    #[track_caller]
    pub fn all(self, mark: impl Runner) -> Ended<bool> {
        self.search(&mark, |holds| (!holds).then_some(())).giving(move |left| left.is_none())
    }

    /// As `Iterator::position`, where every iteration has a value.
    #[inline(always)]
    #[track_caller]
    pub fn position(self, mark: impl Runner) -> Ended<Option<usize>> {
        self.search(&mark, |holds| holds.then_some(())).giving(move |left| left.map(|(number, ())| number))
    }
}

impl<Q: Sequence<Borrows: WritesNothing>, A: Copy, L, C, I> Staged<Single<Q>, (), (), (), bool, Parts<L, C, I>>
where
    L: Fn() -> A + Sync,
    C: Fn(A, Q::Item, (), ()) + Sync,
    I: Fn(A, Q::Item, (), &mut (), &mut ()) -> Yield<bool> + Sync,
{
    /// As `Iterator::position`, where some have none. A second run counts the values before the one that was found.
    #[inline(always)]
    #[track_caller]
    pub fn position_among_some(self, mark: impl Runner) -> Ended<Option<usize>> {
        let (sequence, body) = (ManuallyDrop::new(self.source.0), &self.body);
        let (mut end, mut is_found) = (sequence.count(), false);
        loop {
            // SAFETY: a bitwise copy can stand in for a sequence, and this one hands out nothing that can be written.
            let source = Single(unsafe { std::ptr::read(&*sequence) }.take(end));
            let staged = Staged { source, sinks: (), scans: (), outputs: (), body: body.lent(), value: self.value };
            let mut count = 0usize;
            let sink =
                Reduce::<_, _, false>::new(&mut count, |count: &mut usize, more| *count = count.wrapping_add(more));
            let Ran(outcome, left) = staged.run(&mark, (sink, ()), |holds, mut count, ()| {
                count.update(holds.is_some().into());
                (holds == Some(true)).then_some(())
            });
            match left {
                Some((number, ())) => (end, is_found) = (number, true),
                None => return Ended::new(outcome, move || is_found.then_some(count)),
            }
        }
    }
}

/// In these the body gives the source's own item, which may point into an array. So only its position comes home.
impl<Q: Sequence<Borrows: WritesNothing>, W: Sink, R: Scans, O: Kept, F> Staged<Single<Q>, W, R, O, Q::Item, F>
where
    F: OrderedBody<Single<Q>, W, R, O, Q::Item>,
{
    /// As [`Self::first`].
    #[inline(always)]
    #[track_caller]
    pub fn first_item(self, mark: impl Runner) -> Ended<Option<Q::Item>> {
        let item_at = items(&self.source.0);
        self.search(&mark, |_| Some(())).giving(move |left| left.map(|(position, ())| item_at(position)))
    }

    /// As [`Self::extremum`].
    #[inline(always)]
    #[track_caller]
    pub fn extreme_item<const GREATEST: bool>(
        self,
        mark: impl Runner,
        ranking: impl Ranking<Q::Item>,
    ) -> Ended<Option<Q::Item>>
    where
        Q::Item: Combined,
    {
        let item_at = items(&self.source.0);
        let (outcome, found) = self.best::<GREATEST, true, _>(&mark, &ranking, |position, _| position);
        Ended::new(outcome, move || found.map(item_at))
    }
}

/// A function that gives the item at a position, also once a region has taken `sequence`.
#[inline(always)]
fn items<Q: Sequence<Borrows: WritesNothing>>(sequence: &Q) -> impl FnOnce(usize) -> Q::Item + use<Q> {
    // SAFETY: a bitwise copy can stand in for a sequence, and is not dropped.
    let mut copy = ManuallyDrop::new(unsafe { std::ptr::read(sequence) });
    move |position| {
        assert!(position < copy.count());
        copy.resolve();
        // SAFETY: the position is there. Nothing in the item can be written, so it may have been given before.
        unsafe { copy.get(position) }
    }
}
