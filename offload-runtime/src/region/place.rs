//! The methods that an expansion calls on a written place.

use super::arrays::{AtomicPlace, Liftable, SourceMut};
use super::listing::PlainName;
use super::writable::Writable;

/// Methods, so that a `&mut` variable is reborrowed without being `mut` itself. Every type has them, so that the
/// search never goes on through a `Deref`, and a wrong type gets its trait's message.
pub trait Place {
    /// See `Writable::borrowed`. Told at once that the name is an `Fn`, rustc need not keep each access waiting for that.
    #[inline]
    #[track_caller]
    fn offload_write<N: Fn() -> &'static str, Via>(&mut self, name: N) -> Self::Borrowed<'_, N>
    where
        Self: Writable<Via>,
    {
        self.borrowed(name)
    }

    /// See `SourceMut::storage_mut`.
    #[inline]
    fn offload_source<N: PlainName>(&mut self, name: N, overwritten: bool) -> Self::Write<'_, N>
    where
        Self: SourceMut,
    {
        self.storage_mut(name, overwritten)
    }

    /// Borrows it mutably.
    #[inline(always)]
    fn offload_borrow(&mut self) -> &mut Self {
        self
    }

    /// See `AtomicPlace::sink`.
    #[inline]
    fn offload_atomic<N>(&mut self, name: N) -> Self::Sink<'_, N>
    where
        Self: AtomicPlace,
    {
        self.sink(name)
    }

    /// Reaches the `Buffer` as [`Self::offload_lift`] will, so that whatever panics on the way does so before any
    /// `Buffer` has left its struct.
    #[inline]
    #[track_caller]
    fn offload_prepare_lift(&mut self)
    where
        Self: Liftable,
    {
        self.buffer().refuse_placeholder();
    }

    /// Takes the `Buffer`, and leaves a placeholder of the same length.
    #[inline]
    fn offload_lift(&mut self) -> Lifted<Self::Whole>
    where
        Self: Liftable,
    {
        Lifted(self.lifted())
    }

    /// Undoes [`Self::offload_lift`].
    #[inline]
    #[track_caller]
    fn offload_restore(&mut self, lifted: Lifted<Self::Whole>)
    where
        Self: Liftable,
    {
        self.restored(lifted.0);
    }
}

impl<T: ?Sized> Place for T {}

/// A `Buffer` or a `Grid` that has left its struct.
pub struct Lifted<T>(pub T);
