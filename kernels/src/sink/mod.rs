//! What a region writes besides its source: arrays, atomics and reductions, joined in pairs.

pub mod atomics;
pub mod fill;
pub mod owned;
pub mod processor;
pub mod reduce;
pub mod result;

use crate::array::borrows::Borrows;
use crate::contract::binding::Binding;
use crate::contract::environment::Versions;
use crate::contract::geometry::{Extent, Needs, Point};
use owned::Touches;

/// Gives the type of a sink's item, which lives for one iteration. The defaulted parameter implies `Self: 'i`.
pub trait Lend<'i, Outlives = &'i Self> {
    /// What the body receives.
    type Item;
}

/// What the body receives from the sink `W`.
pub type Item<'i, W> = <W as Lend<'i>>::Item;

/// Why an array cannot be shared out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conflict {
    /// Two iterations' parts overlap, or the strides do not nest.
    Overlap,
    /// Two written indices move at different rates.
    DifferentStrides,
    /// An offset or a stride is far beyond any array.
    TooLarge,
}

impl Conflict {
    /// What a message says of it.
    #[inline]
    pub fn text(self) -> &'static str {
        match self {
            Self::Overlap => "the parts that different iterations write overlap, or their strides do not nest",
            Self::DifferentStrides => "its written indices have different strides",
            Self::TooLarge => "an offset or a stride of its index is too large",
        }
    }
}

/// Why a region cannot start: an array, and what is wrong with its indices.
pub type Refusal = (&'static str, Conflict);

/// Which arrays a block reduces into copies of its own.
#[derive(Clone, Copy, Debug)]
pub struct BinBudget {
    /// The most bytes that all of a block's copies may take together.
    pub bytes: usize,
    /// The longest array that gets a copy. A longer copy would cost more to set up and combine than it saves.
    pub elements: usize,
}

/// A thread's place in its block. On the CPU a block is a run of iterations on one thread.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    /// `Needs::bin_bytes` of memory, aligned to 16, which the block's threads share.
    pub bins: *mut u8,
    /// This thread's number.
    pub thread: usize,
    /// How many threads the block has.
    pub threads: usize,
    /// As `SyncWords::versions`. All blocks share them. An inner loop has none.
    pub versions: Option<&'a Versions>,
    /// In an inner loop with tags, what stands for those.
    pub touches: Option<&'a Touches>,
    /// Whether this is a GPU. Unlike `on_gpu()`, it is a constant to the host's optimiser too.
    pub on_gpu: bool,
}

impl<'a> Block<'a> {
    /// That of an inner loop. One with bins or tags has a single thread.
    #[inline(always)]
    pub fn inner(touches: Option<&'a Touches>, on_gpu: bool) -> Self {
        Self { bins: core::ptr::null_mut(), thread: 0, threads: 1, versions: None, touches, on_gpu }
    }
}

/// A block's place in a GPU's grid.
#[derive(Clone, Copy)]
pub struct Blocks {
    /// This block's number.
    pub number: usize,
    /// How many blocks there are.
    pub count: usize,
    /// If there are several, `Needs::exchange_bytes` of device memory for each. It holds anything at first.
    pub exchange: *mut u8,
}

impl Blocks {
    /// The alignment of `exchange`, and of `Block::bins`.
    pub const ALIGN: usize = 16;
    /// On the CPU, blocks know nothing of each other.
    pub const ALONE: Self = Self { number: 0, count: 1, exchange: core::ptr::null_mut() };
}

/// Something that the body writes.
///
/// A launch calls `plan`, `lay_out` and `bind`. Each block then calls `open`, `item` for each iteration, and `close`.
/// The threads' partial results are `merge`d, and the total goes to `finish`. An inner loop has no `lay_out`, `open` or
/// `close`.
///
/// # Safety
/// Once `plan` has succeeded, the items of different iterations may be used at the same time. `bind` reports all
/// that they can touch. A bitwise copy can stand in for the value.
pub unsafe trait Sink: Sync + for<'i> Lend<'i> {
    /// What it keeps borrowed.
    type Borrows: Borrows;
    /// What one thread has reduced so far.
    type Partial: Copy + Send;
    /// Whether `open` and `close` do anything.
    const HAS_BINS: bool = false;
    /// Whether it checks a shared array.
    const HAS_TAGS: bool = false;
    /// Whether it fills memory that nothing has touched yet.
    const FILLS: bool = false;

    /// Checks that the iterations of `extent`, which is not empty, cannot disturb each other.
    #[inline]
    fn plan(&mut self, _extent: Extent) -> Result<(), Refusal> {
        Ok(())
    }

    /// Reserves the sink's room among the launch's results and each block's bins.
    #[inline]
    fn lay_out(&mut self, _needs: &mut Needs, _budget: BinBudget) {}

    /// Reports what it writes.
    fn bind(&mut self, visit: &mut impl FnMut(Binding));

    /// What a thread starts from.
    fn start(&self) -> Self::Partial;

    /// Whether every accumulator holds a value. One that does never becomes empty again.
    #[inline(always)]
    fn is_primed(_partial: &Self::Partial) -> bool {
        true
    }

    /// Does this thread's share of setting up the block's bins.
    ///
    /// # Safety
    /// The sink is bound, and no thread of the block has started an iteration.
    #[inline(always)]
    unsafe fn open(&self, _block: Block<'_>) {}

    /// What the body gets for one iteration.
    ///
    /// # Safety
    /// The sink is bound and the block open. `at` is inside the planned extent, and is given once.
    unsafe fn item<'i>(&'i self, at: Point, partial: &'i mut Self::Partial, block: Block<'i>) -> Item<'i, Self>;

    /// Does this thread's share of combining the block's bins with their arrays.
    ///
    /// # Safety
    /// Every thread of the open block has ended its iterations.
    #[inline(always)]
    unsafe fn close(&self, _block: Block<'_>, _blocks: Blocks) {}

    /// Combines two threads' results.
    #[inline(always)]
    fn merge(&self, _into: &mut Self::Partial, _from: Self::Partial) {}

    /// Combines `total` with the old values, and stores the new ones in `results` or else in their places.
    ///
    /// # Safety
    /// `results` has room for `Needs::result_bytes`. Without it, this runs once, where the places are.
    #[inline(always)]
    unsafe fn finish(&self, _total: Self::Partial, _results: Option<*mut u8>) {}
}

impl Lend<'_> for () {
    type Item = ();
}

// SAFETY: it touches nothing.
unsafe impl Sink for () {
    type Borrows = ();
    type Partial = ();

    #[inline(always)]
    fn bind(&mut self, _: &mut impl FnMut(Binding)) {}

    #[inline(always)]
    fn start(&self) {}

    #[inline(always)]
    unsafe fn item(&self, _: Point, _: &mut (), _: Block<'_>) {}
}

impl<'i, A: Sink, B: Sink> Lend<'i> for (A, B) {
    type Item = (Item<'i, A>, Item<'i, B>);
}

// SAFETY: every call goes to both halves, whose borrows are apart.
unsafe impl<A: Sink, B: Sink> Sink for (A, B) {
    type Borrows = (A::Borrows, B::Borrows);
    type Partial = (A::Partial, B::Partial);
    const HAS_BINS: bool = A::HAS_BINS | B::HAS_BINS;
    const HAS_TAGS: bool = A::HAS_TAGS | B::HAS_TAGS;
    const FILLS: bool = A::FILLS | B::FILLS;

    #[inline]
    fn plan(&mut self, extent: Extent) -> Result<(), Refusal> {
        self.0.plan(extent)?;
        self.1.plan(extent)
    }

    #[inline]
    fn lay_out(&mut self, needs: &mut Needs, budget: BinBudget) {
        self.0.lay_out(needs, budget);
        self.1.lay_out(needs, budget);
    }

    #[inline(always)]
    fn bind(&mut self, visit: &mut impl FnMut(Binding)) {
        self.0.bind(visit);
        self.1.bind(visit);
    }

    #[inline(always)]
    fn start(&self) -> Self::Partial {
        (self.0.start(), self.1.start())
    }

    #[inline(always)]
    fn is_primed((a, b): &Self::Partial) -> bool {
        A::is_primed(a) && B::is_primed(b)
    }

    #[inline(always)]
    unsafe fn open(&self, block: Block<'_>) {
        // SAFETY: both halves are bound, and no thread of the block has started an iteration.
        unsafe {
            self.0.open(block);
            self.1.open(block);
        }
    }

    #[inline(always)]
    unsafe fn item<'i>(&'i self, at: Point, (a, b): &'i mut Self::Partial, block: Block<'i>) -> Item<'i, Self> {
        // SAFETY: both halves are bound and open, and each gets `at`, which is inside the extent, once.
        unsafe { (self.0.item(at, a, block), self.1.item(at, b, block)) }
    }

    #[inline(always)]
    unsafe fn close(&self, block: Block<'_>, blocks: Blocks) {
        // SAFETY: every thread of the block has ended its iterations, and so its use of both halves.
        unsafe {
            self.0.close(block, blocks);
            self.1.close(block, blocks);
        }
    }

    #[inline(always)]
    fn merge(&self, into: &mut Self::Partial, from: Self::Partial) {
        self.0.merge(&mut into.0, from.0);
        self.1.merge(&mut into.1, from.1);
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Self::Partial, results: Option<*mut u8>) {
        // SAFETY: `lay_out` gave each half its own share of `results`, and each half is finished once.
        unsafe {
            self.0.finish(total.0, results);
            self.1.finish(total.1, results);
        }
    }
}
