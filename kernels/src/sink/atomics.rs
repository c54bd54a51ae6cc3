//! `atomic(a)`: atomics that every iteration may use.

use crate::array::borrows::Borrows;
use crate::array::written::{Name, Written};
use crate::contract::binding::{AtomicPointer, Binding};
use crate::contract::geometry::Point;
use crate::sink::{Block, Lend, Sink};
use core::sync::atomic;

/// One of the standard library's atomics that holds no pointer.
#[diagnostic::on_unimplemented(
    message = "`atomic(..)` takes an atomic or an array of them, not `{Self}`",
    note = "use a type of `std::sync::atomic`, or `reduction(..)` for ordinary numbers"
)]
pub trait Atomic: Send + Sync + sealed::Sealed {}

mod sealed {
    /// Keeps other types out: threads share an array of atomics with no check, and it travels as plain bytes.
    pub trait Sealed {}
}

macro_rules! atomics {
    ($($ty:ident)*) => {$(
        impl sealed::Sealed for atomic::$ty {}
        impl Atomic for atomic::$ty {}
    )*};
}
atomics!(AtomicBool AtomicU8 AtomicU16 AtomicU32 AtomicU64 AtomicUsize);
atomics!(AtomicI8 AtomicI16 AtomicI32 AtomicI64 AtomicIsize);

/// An array of atomics.
pub struct Atomics<'a, A, B, N>(Written<'a, A, B, N, AtomicPointer<A>>);

/// A single atomic.
pub struct LoneAtomic<'a, A, N>(Atomics<'a, A, &'a mut (), N>);

impl<'a, A: Atomic, B, N> Atomics<'a, A, B, N> {
    /// Shares the atomics of `array` among all iterations.
    #[inline]
    pub fn new(array: Written<'a, A, B, N>) -> Self {
        Self(array.into_atomic())
    }
}

impl<'a, A: Atomic, N> LoneAtomic<'a, A, N> {
    /// Borrows `atomic`.
    #[inline]
    pub fn new(atomic: &'a mut A, name: N) -> Self {
        Self(Atomics::new(Written::slice(core::slice::from_mut(atomic), name)))
    }
}

impl<'i, A, B, N> Lend<'i> for Atomics<'_, A, B, N> {
    type Item = &'i [A];
}

// SAFETY: the items are shared references to atomics.
unsafe impl<A: Atomic, B: Borrows, N: Name> Sink for Atomics<'_, A, B, N> {
    type Borrows = B;
    type Partial = ();

    #[inline(always)]
    fn bind(&mut self, visit: &mut impl FnMut(Binding)) {
        visit(Binding::Array(self.0.whole_binding()));
    }

    #[inline(always)]
    fn start(&self) {}

    #[inline(always)]
    unsafe fn item<'i>(&'i self, _: Point, _: &mut (), _: Block<'i>) -> &'i [A] {
        // SAFETY: the whole array is bound.
        unsafe { core::slice::from_raw_parts(self.0.element(0), self.0.len) }
    }
}

impl<'i, A, N> Lend<'i> for LoneAtomic<'_, A, N> {
    type Item = &'i A;
}

// SAFETY: the items are shared references to one atomic.
unsafe impl<'a, A: Atomic, N: Name> Sink for LoneAtomic<'a, A, N> {
    type Borrows = &'a mut ();
    type Partial = ();

    #[inline(always)]
    fn bind(&mut self, visit: &mut impl FnMut(Binding)) {
        self.0.bind(visit);
    }

    #[inline(always)]
    fn start(&self) {}

    #[inline(always)]
    unsafe fn item<'i>(&'i self, _: Point, _: &mut (), _: Block<'i>) -> &'i A {
        // SAFETY: the array is bound, and has one element.
        unsafe { &*self.0.0.element(0) }
    }
}
