//! A region as one value: what the builder describes, the runtime copies, and both back ends run.

use crate::contract::binding::Binding;
use crate::contract::geometry::Point;
use crate::sink::{Block, Item, Sink};
use crate::source::Source;
use core::mem::ManuallyDrop;

/// What an iteration returns. A `return` or `?` hidden in a macro cannot make one, and so fails to compile.
pub struct Done;

/// A loop's body.
pub trait Body<S: Source, W: Sink>: Sync {
    /// The arrays that it indexes, as a thread has resolved them.
    type Resolved: Copy;

    /// Resolves those arrays. Each thread calls it once, before its iterations.
    fn resolve(&self) -> Self::Resolved;

    /// Runs one iteration.
    fn run(&self, resolved: Self::Resolved, item: S::Item, sinks: Item<'_, W>);
}

/// The two closures that a body expands to. They borrow all that it reads.
pub struct Closures<L, I> {
    /// See [`Body::resolve`].
    pub resolve: L,
    /// See [`Body::run`].
    pub iteration: I,
}

impl<S: Source, W: Sink, A: Copy, L, I> Body<S, W> for Closures<L, I>
where
    L: Fn() -> A + Sync,
    I: for<'i> Fn(A, S::Item, Item<'i, W>) -> Done + Sync,
{
    type Resolved = A;

    #[inline(always)]
    fn resolve(&self) -> A {
        (self.resolve)()
    }

    #[inline(always)]
    fn run(&self, resolved: A, item: S::Item, sinks: Item<'_, W>) {
        (self.iteration)(resolved, item, sinks);
    }
}

/// The body of a marked block, which runs once.
pub struct Once<F>(ManuallyDrop<F>);

// SAFETY: only the one call of `run` reaches the closure.
unsafe impl<F> Sync for Once<F> {}

impl<F> Once<F> {
    /// Takes the block's closure, and never drops it.
    ///
    /// # Safety
    /// The region that it goes into has one iteration, and runs at most once. A GPU runs a copy of all that it holds.
    #[inline(always)]
    pub unsafe fn new(closure: F) -> Self {
        Self(ManuallyDrop::new(closure))
    }

    /// Gives the closure back, which has not run.
    #[inline(always)]
    pub fn into_inner(self) -> F {
        ManuallyDrop::into_inner(self.0)
    }
}

impl<S: Source, F: FnOnce() -> Done> Body<S, ()> for Once<F> {
    type Resolved = ();

    #[inline(always)]
    fn resolve(&self) {}

    #[inline(always)]
    fn run(&self, (): (), _: S::Item, (): ()) {
        // SAFETY: this is the only call, by the promise of `new`.
        (unsafe { core::ptr::read(&*self.0) })();
    }
}

/// Everything that iterations use.
pub struct Region<S, W, F> {
    /// What the loop runs over.
    pub source: S,
    /// What else it writes.
    pub sinks: W,
    /// The size of each block's bins, as in `Needs::bin_bytes`.
    pub bin_bytes: usize,
    /// Its [`Body`].
    pub body: F,
}

/// See [`Region::for_thread`].
pub type ThreadCopy<'a, S, W, F> = ManuallyDrop<Region<S, W, (&'a F, <F as Body<S, W>>::Resolved)>>;

impl<S: Source, W: Sink, F> Region<S, W, F> {
    /// Reports all that the region writes, always in the same order. The extent is not empty.
    #[inline(always)]
    pub fn bind(&mut self, visit: &mut impl FnMut(Binding)) {
        self.source.bind(visit);
        self.sinks.bind(visit);
    }

    /// A thread's own copy, in which every `Buffer` that is read has been resolved, so that no iteration need do it.
    ///
    /// # Safety
    /// The copy does not outlive `self`.
    #[inline(always)]
    pub unsafe fn for_thread(&self) -> ThreadCopy<'_, S, W, F>
    where
        F: Body<S, W>,
    {
        // SAFETY: a bitwise copy can stand in for a source or a sink, and neither copy is dropped.
        let (source, sinks) = unsafe { (core::ptr::read(&self.source), core::ptr::read(&self.sinks)) };
        let (mut source, sinks) = (ManuallyDrop::new(source), ManuallyDrop::new(sinks));
        source.resolve();
        let body = (&self.body, self.body.resolve());
        let (source, sinks) = (ManuallyDrop::into_inner(source), ManuallyDrop::into_inner(sinks));
        ManuallyDrop::new(Region { source, sinks, bin_bytes: self.bin_bytes, body })
    }
}

impl<S: Source, W: Sink, A: Copy, F: Body<S, W, Resolved = A>> Region<S, W, (&F, A)> {
    /// Runs one iteration of a thread's copy.
    ///
    /// # Safety
    /// The region is planned and bound, and the block is open. `at` is inside the extent, and is given once; or
    /// with `flags::STEPS`, once to each thread.
    #[inline(always)]
    pub unsafe fn run(&self, at: Point, partial: &mut W::Partial, block: Block<'_>) {
        let (body, resolved) = self.body;
        // SAFETY: `for_thread` resolved the source. Source and sinks are bound, the block is open, and `at` is inside
        // the extent and comes once, so no two iterations get the same item.
        unsafe {
            if let Some(item) = self.source.get(at) {
                body.run(resolved, item, self.sinks.item(at, partial, block));
            }
        }
    }
}
