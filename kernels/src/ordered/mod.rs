//! An ordered region: one whose result depends on the order of its iterations. It has running values, pushes, folds in
//! order, or can leave early. [`contract::ordered`](crate::contract::ordered) says how a GPU runs it.

mod outputs;
mod scans;
mod totals;

pub use outputs::{FoldInOrder, Outputs, Push, Pushed};
pub use scans::{Scan, Scans};
pub(crate) use totals::{ALL_LANES, Totals, below_own, unbroken_lanes};
pub use totals::{Joined, Operator};

use crate::contract::binding::Binding;
use crate::contract::geometry::{Needs, Point};
use crate::contract::ordered::{Exit, Pass};
use crate::sink::{BinBudget, Block, Item, Sink};
use crate::source::Source;
use core::mem::ManuallyDrop;

/// An ordered region's body.
pub trait OrderedBody<S: Source, W: Sink, R: Scans, O: Outputs, X>: Sync {
    /// As `Body::Resolved`.
    type Resolved: Copy;

    /// As `Body::resolve`.
    fn resolve(&self) -> Self::Resolved;

    /// What an iteration adds to the running values, which were `old` before the loop. It changes nothing.
    fn change(&self, resolved: Self::Resolved, item: S::Item, sinks: Item<'_, W>, old: R::Values) -> R::Total;

    /// Runs one iteration, and gives the value with which it leaves the loop, if it does.
    fn run(
        &self,
        resolved: Self::Resolved,
        item: S::Item,
        sinks: Item<'_, W>,
        running: &mut R::Values,
        slots: &mut O::Slots,
    ) -> Option<X>;
}

/// Everything that its iterations use.
pub struct Ordered<S, W, R, O, X, F> {
    /// What the loop runs over.
    pub source: S,
    /// What it writes in any order.
    pub sinks: W,
    /// Its running values.
    pub scans: R,
    /// What it gives in order.
    pub outputs: O,
    /// Where the value goes with which it leaves.
    pub exit: Exit<X>,
    /// As `Region::bin_bytes`.
    pub bin_bytes: usize,
    /// What a launch is to do.
    pub pass: Pass,
    /// Its [`OrderedBody`].
    pub body: F,
}

/// See [`Ordered::for_thread`].
pub struct ThreadCopy<'a, S, W, R, O, X, F, A> {
    /// The original.
    pub whole: &'a Ordered<S, W, R, O, X, F>,
    source: ManuallyDrop<S>,
    sinks: ManuallyDrop<W>,
    resolved: A,
}

impl<S: Source, W: Sink, R: Scans, O: Outputs, X, F: OrderedBody<S, W, R, O, X>> Ordered<S, W, R, O, X, F> {
    /// Puts the parts together.
    #[inline(always)]
    pub fn new(source: S, sinks: W, scans: R, outputs: O, body: F) -> Self {
        Self { source, sinks, scans, outputs, exit: Exit::NEW, bin_bytes: 0, pass: Pass::NONE, body }
    }

    /// As `Sink::lay_out`, for all its parts.
    #[inline]
    pub fn lay_out(&mut self, needs: &mut Needs, budget: BinBudget) {
        self.sinks.lay_out(needs, budget);
        self.scans.lay_out(needs);
        self.outputs.lay_out(needs);
        if Exit::<X>::IS_POSSIBLE {
            self.exit.offset = needs.reserve_result(size_of::<u64>() + size_of::<X>());
        }
    }

    /// As `Region::bind`.
    #[inline(always)]
    pub fn bind(&mut self, visit: &mut impl FnMut(Binding)) {
        self.source.bind(visit);
        self.sinks.bind(visit);
        self.scans.bind(visit);
        self.outputs.bind(visit);
    }

    /// As `Region::for_thread`.
    #[inline(always)]
    pub fn for_thread(&self) -> ThreadCopy<'_, S, W, R, O, X, F, F::Resolved> {
        // SAFETY: a bitwise copy can stand in for a source or a sink, and neither copy is dropped.
        let (source, sinks) = unsafe { (core::ptr::read(&self.source), core::ptr::read(&self.sinks)) };
        let (mut source, sinks) = (ManuallyDrop::new(source), ManuallyDrop::new(sinks));
        source.resolve();
        ThreadCopy { whole: self, source, sinks, resolved: self.body.resolve() }
    }
}

impl<S: Source, W: Sink, R: Scans, O: Outputs, X, F: OrderedBody<S, W, R, O, X>>
    ThreadCopy<'_, S, W, R, O, X, F, F::Resolved>
{
    /// The point of the iteration with this number.
    #[inline(always)]
    pub fn point(&self, number: usize) -> Point {
        self.source.extent().nth(S::RANK, number)
    }

    /// What an iteration adds to the running values.
    ///
    /// # Safety
    /// The region is planned and bound, and has that iteration, which has not run yet and which no other thread is in.
    #[inline(always)]
    pub unsafe fn change(&self, number: usize, block: Block<'_>) -> R::Total {
        let (at, mut unused) = (self.point(number), self.sinks.start());
        // SAFETY: the items end with this call, so those that the iteration gets later are again the only ones. Nothing
        // reaches the bins through them.
        unsafe {
            let Some(item) = self.source.get(at) else { return R::EMPTY };
            self.whole.body.change(self.resolved, item, self.sinks.item(at, &mut unused, block), self.whole.scans.old())
        }
    }

    /// Runs one iteration.
    ///
    /// # Safety
    /// The region is planned and bound, and the block is open. It has that iteration, which is run once.
    #[inline(always)]
    pub unsafe fn run(
        &self,
        number: usize,
        partial: &mut W::Partial,
        running: &mut R::Values,
        slots: &mut O::Slots,
        block: Block<'_>,
    ) -> Option<X> {
        let at = self.point(number);
        // SAFETY: the point is inside the extent and comes once, so no two iterations get the same item.
        unsafe {
            let item = self.source.get(at)?;
            self.whole.body.run(self.resolved, item, self.sinks.item(at, partial, block), running, slots)
        }
    }
}
