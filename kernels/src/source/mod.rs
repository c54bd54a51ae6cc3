//! What a loop runs over, with random access, so that any thread can run any iteration.

mod adaptors;
mod array;
pub mod integer;
mod nest;
mod range;
mod shapes;
pub mod spaced;

pub use adaptors::{Cloned, Enumerate, Mapped, Rev, Skip, StepBy, Take, Zip, Zipped};
pub use array::{Chunks, Deferred, Elements, Exclusive, SharedStorage, Storage, Windows};
pub use nest::{Filter, Nest, Nested, Single};
pub use range::{Counter, Open};
pub use shapes::zip_shapes;

use crate::array::borrows::Borrows;
use crate::contract::binding::Binding;
use crate::contract::geometry::{Extent, Point};

/// The positions of a sequence that a loop visits: some of `start..end`, which is not empty, or all if `dense`.
#[derive(Clone, Copy, Debug)]
pub struct Used {
    start: usize,
    end: usize,
    dense: bool,
    /// As `ArrayBinding::outer_stride`.
    outer_stride: usize,
}

/// Stands for an item that is no loop variable.
#[derive(Clone, Copy, Debug)]
pub struct NotALoopVariable;

/// The items of one loop, in the order of the iterator that it mirrors.
///
/// # Safety
/// Items at different positions may be used at the same time. [`Self::bind`] reports every array that they can
/// write. A bitwise copy can stand in for the value.
pub unsafe trait Sequence: Sync + Sized {
    /// As `Iterator::Item`.
    type Item;
    /// The item, with [`NotALoopVariable`] in place of whatever comes from an array.
    type Counters;
    /// What it writes.
    type Borrows: Borrows;

    /// The number of items.
    fn count(&self) -> usize;

    /// The item at `position`.
    ///
    /// # Safety
    /// The sequence is bound and resolved, and `position` is among those used. Unless the sequence is [`Repeatable`],
    /// each position is asked for once.
    unsafe fn get(&self, position: usize) -> Self::Item;

    /// The loop variables at `position`. It touches no array.
    fn counters(&self, position: usize) -> Self::Counters;

    /// Shows each leaf of [`Self::counters`] in turn, with its value if it is a loop variable.
    fn leaves(&self, position: usize, visit: &mut impl FnMut(Option<i128>));

    /// Finds the elements of the `Buffer`s that it reads, on the thread that will use them.
    #[inline(always)]
    fn resolve(&mut self) {}

    /// Reports the arrays that it writes.
    fn bind(&mut self, used: Used, visit: &mut impl FnMut(Binding));

    /// As `Iterator::zip`.
    fn zip<B: Sequence>(self, other: B) -> Zip<Self, B> {
        Zipped((self, other))
    }

    /// As `Iterator::enumerate`.
    fn enumerate(self) -> Enumerate<Self> {
        Enumerate(self)
    }

    /// As `Iterator::skip`.
    fn skip(self, count: usize) -> Skip<Self> {
        Skip { inner: self, skipped: count }
    }

    /// As `Iterator::take`.
    fn take(self, count: usize) -> Take<Self> {
        Take { inner: self, taken: count }
    }

    /// As `Iterator::step_by`.
    #[track_caller]
    fn step_by(self, step: usize) -> StepBy<Self> {
        assert!(step != 0);
        StepBy { count: self.count().div_ceil(step), inner: self, step }
    }

    /// As `Iterator::rev`.
    fn rev(self) -> Rev<Self> {
        Rev { last: self.count().wrapping_sub(1), inner: self }
    }

    /// Returns `function`, whose parameter type is then known.
    fn mapper<T, F: Fn(Self::Item) -> T + Sync>(&self, function: F) -> F {
        function
    }

    /// As `Iterator::map`.
    fn map<T, F: Fn(Self::Item) -> T + Sync>(self, function: &F) -> Mapped<'_, Self, F> {
        Mapped(self, function)
    }

    /// As `Iterator::cloned`.
    fn cloned<'a, T: Clone + 'a>(self) -> Cloned<Self, false>
    where
        Self: Sequence<Item = &'a T>,
    {
        Cloned(self)
    }

    /// As `Iterator::copied`.
    fn copied<'a, T: Copy + 'a>(self) -> Cloned<Self, true>
    where
        Self: Sequence<Item = &'a T>,
    {
        Cloned(self)
    }
}

/// A sequence that can be one of the loops under `collapse`. Its default is empty.
///
/// # Safety
/// It writes nothing, so any item may be asked for many times.
#[diagnostic::on_unimplemented(message = "`collapse` joins only loops over ranges", label = "this is not a range")]
pub unsafe trait Repeatable: Sequence + Default {}

/// All the iterations of a region.
///
/// # Safety
/// As for [`Sequence`], with points for positions.
pub unsafe trait Source: Sync {
    /// What the body receives.
    type Item;
    /// As [`Sequence::Counters`].
    type Counters;
    /// What it writes.
    type Borrows: Borrows;
    /// The number of loops.
    const RANK: usize;
    /// Whether [`Self::get`] may give `None`.
    const FILTERS: bool = false;

    /// The trip counts.
    fn extent(&self) -> Extent;

    /// The item at a point, unless a filter drops it.
    ///
    /// # Safety
    /// The source is bound and resolved, and `at` is inside the extent and is asked for once.
    unsafe fn get(&self, at: Point) -> Option<Self::Item>;

    /// As [`Sequence::counters`].
    fn counters(&self, at: Point) -> Self::Counters;

    /// As [`Sequence::leaves`], from the outermost loop inwards, with each leaf's axis.
    fn leaves(&self, at: Point, visit: &mut impl FnMut(usize, Option<i128>));

    /// As [`Sequence::resolve`].
    #[inline(always)]
    fn resolve(&mut self) {}

    /// Reports the arrays that it writes. The extent is not empty.
    fn bind(&mut self, visit: &mut impl FnMut(Binding));
}
