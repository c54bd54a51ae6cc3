//! Stable sorts on a GPU.
//!
//! A marked sort is a region with `flags::STEPS`: its kernel is launched once for each *step*, so no block ever waits
//! for another. The steps move the elements back and forth between their array and a spare one. A sort in a region
//! or a marked block is [`in_place()`].

mod arrays;
mod block;
mod in_place;
mod merge;
mod order;
mod radix;
mod tile;

pub use arrays::{Elements, Scratch, Sorted};
pub use in_place::in_place;
pub use merge::cut;
pub use order::{ByComparison, ByKey, Natural, Order};

use crate::array::borrows::Borrows;
use crate::array::written::Name;
use crate::contract::geometry::Needs;
use crate::region::{Body, Region};
use crate::sink::Item;
use crate::source::{Counter, Single};
use core::marker::PhantomData;

/// The numbers of a sort's steps.
pub type Numbers = Single<Counter<u32>>;

/// What the steps write.
pub type Sinks<'a, T, B, N> = (Elements<'a, T, B, N>, Scratch<T>);

/// What a sort asks of its launches.
#[derive(Clone, Copy)]
struct Shape {
    steps: u32,
    /// The most blocks that have something to do.
    blocks: usize,
    shared_bytes: usize,
    table_words: usize,
}

/// What a step works on, in device memory.
struct Memory<T> {
    data: *mut T,
    spare: *mut T,
    len: usize,
    /// `Shape::table_words`, with any contents at first.
    table: *mut u64,
}

/// The body of a marked sort: each thread of the grid runs it once for each step.
pub struct Steps<T, O> {
    order: O,
    element: PhantomData<fn(&T)>,
}

impl<T: Send + Sync, O: Order<T>> Steps<T, O> {
    /// The region that sorts `elements`, what its launches need, and the most blocks that they may have.
    ///
    /// # Safety
    /// There are some elements, of some size. Only a kernel with `flags::STEPS` runs the region, launched so.
    #[inline]
    #[allow(clippy::type_complexity, reason = "each part has a name")]
    pub unsafe fn region<B: Borrows, N: Name>(
        elements: Elements<'_, T, B, N>,
        order: O,
    ) -> (Region<Numbers, Sinks<'_, T, B, N>, Self>, Needs, usize) {
        let len = elements.count();
        let shape = if O::is_numeric() { radix::shape::<T, O>(len) } else { merge::shape::<T>(len) };
        let region = Region {
            source: Single(Counter::exclusive(0..shape.steps)),
            sinks: (elements, Scratch::new(len, shape.table_words)),
            bin_bytes: 0,
            body: Self { order, element: PhantomData },
        };
        (region, Needs { steps: shape.steps, bin_bytes: shape.shared_bytes, ..Needs::default() }, shape.blocks)
    }

    /// The order that it sorts by.
    #[inline]
    pub fn order(&self) -> &O {
        &self.order
    }
}

impl<'a, T: Send + Sync, B: Borrows, N: Name, O: Order<T>> Body<Numbers, Sinks<'a, T, B, N>> for Steps<T, O> {
    type Resolved = ();

    #[inline(always)]
    fn resolve(&self) {}

    #[inline(always)]
    fn run(&self, (): (), step: u32, (sorted, (spare, table)): Item<'_, Sinks<'a, T, B, N>>) {
        let memory = Memory { data: sorted.elements.cast::<T>(), spare, len: sorted.elements.len(), table };
        // SAFETY: by the promise of `region`, the whole grid runs each step in turn, with the memory of its shape.
        unsafe {
            if const { O::MAY_BE_NUMERIC } && O::is_numeric() {
                radix::step(step, &memory, &self.order, sorted.name);
            } else {
                merge::step(step, &memory, &self.order, sorted.name);
            }
        }
    }
}
