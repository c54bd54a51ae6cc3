//! The methods that an expansion calls on a written place.

use super::arrays::{AtomicPlace, Liftable, SourceMut};
use super::consumed::{Held, Holder};
use super::exits::Restorable;
use super::listing::PlainName;
use super::staged::{PushOnto, PushPlace};
use super::writable::Writable;
use offload_kernels::ordered::Push;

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

    /// Borrows it, or if it is a shared reference, what that refers to. An item then lives as long as the plain loop's.
    #[inline(always)]
    fn offload_lend(&self) -> &Self {
        self
    }

    /// Takes what `into_iter` would.
    #[inline(always)]
    fn offload_hold(self) -> Held<Self>
    where
        Self: Sized,
    {
        Held(Some(self))
    }

    /// See `Holder::release`. A held array has a method of this name, which comes first.
    #[inline(always)]
    fn offload_release(&mut self) -> Self::Source
    where
        Self: Holder,
    {
        self.release()
    }

    /// See `Restorable::save`.
    #[inline]
    fn offload_save(&mut self) -> Self::Saved
    where
        Self: Restorable,
    {
        self.save()
    }

    /// See `Restorable::put_back`.
    #[inline]
    fn offload_put_back(&mut self, saved: Self::Saved)
    where
        Self: Restorable,
    {
        self.put_back(saved);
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

    /// See `PushPlace::array`.
    #[inline(always)]
    fn offload_push<const K: usize, N>(&mut self, name: N) -> PushOnto<'_, Self, K, N>
    where
        Self: PushPlace,
    {
        Push::new(self.array(), name)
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
