//! A region as one value: what the builder describes, the runtime copies, and both back ends run.

use crate::binding::Binding;
use crate::geometry::Point;
use crate::part::{Block, Item, Part};
use crate::source::Source;

/// What a body returns. A `return` or `?` hidden in a macro cannot make one, and so fails to compile.
pub struct Done;

/// A loop's body, given its source `S` and its parts `W`.
pub trait Body<S: Source, W: Part>: for<'i> Fn(S::Item, Item<'i, W>) -> Done + Sync {}

impl<S: Source, W: Part, F: for<'i> Fn(S::Item, Item<'i, W>) -> Done + Sync> Body<S, W> for F {}

/// Everything that iterations use.
pub struct Region<S, W, F> {
    /// What the loop runs over.
    pub source: S,
    /// What else it writes.
    pub parts: W,
    /// `Needs::bin_bytes`.
    pub bin_bytes: usize,
    /// The closure, which borrows all that it reads.
    pub body: F,
}

impl<S: Source, W: Part, F: Body<S, W>> Region<S, W, F> {
    /// Reports all that it writes, always in the same order. The extent is not empty.
    #[inline(always)]
    pub fn bind(&mut self, visit: &mut impl FnMut(Binding)) {
        self.source.bind(visit);
        self.parts.bind(visit);
    }

    /// Runs one iteration.
    ///
    /// # Safety
    /// The region is planned and bound, and the block open. `at` is inside the extent, and is given once.
    #[inline(always)]
    pub unsafe fn run(&self, at: Point, partial: &mut W::Partial, block: Block<'_>) {
        // SAFETY: the caller's promise.
        unsafe {
            if let Some(item) = self.source.get(at) {
                (self.body)(item, self.parts.item(at, partial, block));
            }
        }
    }
}
