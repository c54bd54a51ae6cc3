//! A region as one value: what the builder describes, the runtime copies, and both back ends run.

use crate::contract::binding::Binding;
use crate::contract::geometry::Point;
use crate::sink::{Block, Item, Part};
use crate::source::Source;
use core::mem::ManuallyDrop;

/// What an iteration returns. A `return` or `?` hidden in a macro cannot make one, and so fails to compile.
pub struct Done;

/// A loop's body.
pub trait Body<S: Source, W: Part>: Sync {
    /// The arrays that it indexes, as a thread has looked them up.
    type Found: Copy;

    /// What each thread does once.
    fn look_up(&self) -> Self::Found;

    /// Runs one iteration.
    fn run(&self, found: Self::Found, item: S::Item, parts: Item<'_, W>);
}

/// The two closures that a body expands to. They borrow all that it reads.
pub struct Closures<L, I> {
    /// See [`Body::look_up`].
    pub look_up: L,
    /// See [`Body::run`].
    pub iteration: I,
}

impl<S: Source, W: Part, A: Copy, L, I> Body<S, W> for Closures<L, I>
where
    L: Fn() -> A + Sync,
    I: for<'i> Fn(A, S::Item, Item<'i, W>) -> Done + Sync,
{
    type Found = A;

    #[inline(always)]
    fn look_up(&self) -> A {
        (self.look_up)()
    }

    #[inline(always)]
    fn run(&self, found: A, item: S::Item, parts: Item<'_, W>) {
        (self.iteration)(found, item, parts);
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
    /// Its [`Body`].
    pub body: F,
}

/// See [`Region::for_thread`].
pub type ThreadCopy<'a, S, W, F> = ManuallyDrop<Region<S, W, (&'a F, <F as Body<S, W>>::Found)>>;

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
    pub unsafe fn for_thread(&self) -> ThreadCopy<'_, S, W, F>
    where
        F: Body<S, W>,
    {
        // SAFETY: a bitwise copy can stand in for a source or a part, and neither copy is dropped.
        let (source, parts) = unsafe { (core::ptr::read(&self.source), core::ptr::read(&self.parts)) };
        let (mut source, parts) = (ManuallyDrop::new(source), ManuallyDrop::new(parts));
        source.resolve();
        let body = (&self.body, self.body.look_up());
        let (source, parts) = (ManuallyDrop::into_inner(source), ManuallyDrop::into_inner(parts));
        ManuallyDrop::new(Region { source, parts, bin_bytes: self.bin_bytes, body })
    }
}

impl<S: Source, W: Part, A: Copy, F: Body<S, W, Found = A>> Region<S, W, (&F, A)> {
    /// Runs one iteration of a thread's copy.
    ///
    /// # Safety
    /// The region is planned and bound, and the block is open. `at` is inside the extent, and is given once.
    #[inline(always)]
    pub unsafe fn run(&self, at: Point, partial: &mut W::Partial, block: Block<'_>) {
        let (body, found) = self.body;
        // SAFETY: the caller's promise.
        unsafe {
            if let Some(item) = self.source.get(at) {
                body.run(found, item, self.parts.item(at, partial, block));
            }
        }
    }
}
