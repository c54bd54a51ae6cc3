//! A region as one value: what the builder describes, the runtime copies, and both back ends run.

use crate::binding::Binding;
use crate::geometry::Point;
use crate::part::{Block, Item, Part};
use crate::source::Source;
use core::marker::PhantomData;
use core::mem::ManuallyDrop;

/// What an iteration returns. A `return` or `?` hidden in a macro cannot make one, and so fails to compile.
pub struct Done;

/// Tells an iteration's closure the types of its parameters.
pub struct Signature<S, W>(PhantomData<(S, W)>);

impl<S: Source, W: Part> Signature<S, W> {
    /// Returns `iteration`.
    #[inline(always)]
    pub fn of<I: for<'i> Fn(S::Item, Item<'i, W>) -> Done>(self, iteration: I) -> I {
        iteration
    }
}

/// A loop's body: a closure that looks up the arrays which it indexes, and returns the closure for one iteration.
pub trait Body<S: Source, W: Part>: Sync {
    /// What it returns.
    type Iteration: for<'i> Fn(S::Item, Item<'i, W>) -> Done;

    /// Calls it.
    fn prepare(&self) -> Self::Iteration;
}

impl<S: Source, W: Part, F, I> Body<S, W> for F
where
    F: Fn(Signature<S, W>) -> I + Sync,
    I: for<'i> Fn(S::Item, Item<'i, W>) -> Done,
{
    type Iteration = I;

    #[inline(always)]
    fn prepare(&self) -> I {
        self(Signature(PhantomData))
    }
}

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

impl<S: Source, W: Part, F> Region<S, W, F> {
    /// Reports all that it writes, always in the same order. The extent is not empty.
    #[inline(always)]
    pub fn bind(&mut self, visit: &mut impl FnMut(Binding)) {
        self.source.bind(visit);
        self.parts.bind(visit);
    }

    /// A thread's own copy, in which every `Buffer` that is read has been looked up, so that no iteration need do it.
    ///
    /// # Safety
    /// The copy does not outlive `self`.
    #[inline(always)]
    pub unsafe fn for_thread(&self) -> ManuallyDrop<Region<S, W, F::Iteration>>
    where
        F: Body<S, W>,
    {
        // SAFETY: a bitwise copy can stand in for a source or a part, and neither copy is dropped.
        let (source, parts) = unsafe { (core::ptr::read(&self.source), core::ptr::read(&self.parts)) };
        let (mut source, parts) = (ManuallyDrop::new(source), ManuallyDrop::new(parts));
        source.resolve();
        let body = self.body.prepare();
        let (source, parts) = (ManuallyDrop::into_inner(source), ManuallyDrop::into_inner(parts));
        ManuallyDrop::new(Region { source, parts, bin_bytes: self.bin_bytes, body })
    }

    /// Runs one iteration.
    ///
    /// # Safety
    /// This is a thread's copy of a planned and bound region, and the block is open. `at` is inside the extent, and is
    /// given once.
    #[inline(always)]
    pub unsafe fn run(&self, at: Point, partial: &mut W::Partial, block: Block<'_>)
    where
        F: for<'i> Fn(S::Item, Item<'i, W>) -> Done,
    {
        // SAFETY: the caller's promise.
        unsafe {
            if let Some(item) = self.source.get(at) {
                (self.body)(item, self.parts.item(at, partial, block));
            }
        }
    }
}
