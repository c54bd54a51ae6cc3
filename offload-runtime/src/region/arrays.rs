//! Turns what a loop names into sources and written arrays.
//!
//! The traits list exactly the array types. Another type that derefs to a slice may index or iterate in its own way.

use crate::buffer::Buffer;
use offload_kernels::array::borrows::{Borrows, NoBorrow};
use offload_kernels::array::written::{Label, Name, Written};
use offload_kernels::sink::atomics::{Atomic, Atomics, LoneAtomic};
use offload_kernels::source::integer::Integer;
use offload_kernels::source::{Counter, Deferred, Elements, Exclusive, Sequence, Storage};
use std::borrow::Cow;
use std::cell::{Ref, RefMut};
use std::ops::{Range, RangeInclusive};
use std::rc::Rc;
use std::sync::{Arc, LazyLock, MutexGuard, RwLockReadGuard, RwLockWriteGuard, atomic};

/// An array that a loop can run over.
#[diagnostic::on_unimplemented(
    message = "a `#[target]` loop cannot run over `{Self}`",
    label = "this is not a slice, `Vec`, array or `Buffer`",
    note = "loop over a slice of it, or over a range of indices"
)]
pub trait Array {
    /// Its `Storage`.
    type Read<'a>
    where
        Self: 'a;

    /// Borrows it, and moves no data.
    fn storage(&self) -> Self::Read<'_>;
}

/// An array that a region can write.
#[diagnostic::on_unimplemented(
    message = "a region cannot write to `{Self}`",
    label = "this is not a mutable slice, `Vec`, array or `Buffer`",
    note = "write through a `&mut` slice of it, taken before the loop"
)]
pub trait ArrayMut {
    /// The type of its elements.
    type Element;
    /// What a `nowait` region keeps borrowed.
    type Borrows<'a>: Borrows
    where
        Self: 'a;

    /// Borrows it, and moves no data.
    fn written<N>(&mut self, name: N) -> Written<'_, Self::Element, Self::Borrows<'_>, N>;
}

/// What `atomic(..)` takes.
#[diagnostic::on_unimplemented(
    message = "`atomic(..)` cannot take `{Self}`",
    label = "this is not an atomic or an array of atomics that the region can borrow exclusively",
    note = "use a type of `std::sync::atomic` that is owned or behind `&mut`, or `reduction(..)` for ordinary numbers"
)]
pub trait AtomicPlace {
    /// Its `Sink`.
    type Sink<'a, N>
    where
        Self: 'a;

    /// Borrows it, and moves no data.
    fn sink<N>(&mut self, name: N) -> Self::Sink<'_, N>;
}

/// A written field that can leave its struct while the body uses that struct whole.
#[diagnostic::on_unimplemented(
    message = "a region cannot write this `{Self}` while it also uses the whole of what holds it",
    label = "the body writes this field, and uses its struct whole",
    note = "make the field an `offload::Buffer`, or name only the other fields in the body"
)]
pub trait Liftable {
    /// The type of its elements.
    type Element;

    /// The `Buffer` itself.
    fn buffer(&mut self) -> &mut Buffer<Self::Element>;
}

macro_rules! slices {
    ($([$($generics:tt)*] $ty:ty;)*) => {$(
        impl<T, $($generics)*> Array for $ty {
            type Read<'a> = &'a [T] where Self: 'a;

            #[inline]
            fn storage(&self) -> &[T] {
                self
            }
        }

        impl<T, $($generics)*> ArrayMut for $ty {
            type Element = T;
            type Borrows<'a> = &'a mut () where Self: 'a;

            #[inline]
            fn written<N>(&mut self, name: N) -> Written<'_, T, &mut (), N> {
                Written::slice(self, name)
            }
        }
    )*};
}
slices!([] [T]; [] Vec<T>; [const LEN: usize] [T; LEN];);

impl<T: Clone> Array for Cow<'_, [T]> {
    type Read<'a>
        = &'a [T]
    where
        Self: 'a;

    fn storage(&self) -> &[T] {
        self
    }
}

impl<T> Array for Buffer<T> {
    type Read<'a>
        = Deferred<'a, T, Self>
    where
        Self: 'a;

    #[inline]
    fn storage(&self) -> Deferred<'_, T, Self> {
        // SAFETY: a `Buffer`'s length changes only under `&mut`.
        unsafe { Deferred::new(self, self.len()) }
    }
}

impl<T> ArrayMut for Buffer<T> {
    type Element = T;
    type Borrows<'a>
        = NoBorrow
    where
        Self: 'a;

    #[inline]
    fn written<N>(&mut self, name: N) -> Written<'_, T, NoBorrow, N> {
        // SAFETY: the header is this `Buffer`'s, and the result borrows it.
        unsafe { Written::buffer(self.header_to_write(), name) }
    }
}

impl<T> Liftable for Buffer<T> {
    type Element = T;

    fn buffer(&mut self) -> &mut Self {
        self
    }
}

macro_rules! shared_pointers {
    ($($ty:ty),*) => {$(
        impl<A: Array + ?Sized> Array for $ty {
            type Read<'a> = A::Read<'a> where Self: 'a;

            #[inline]
            fn storage(&self) -> A::Read<'_> {
                A::storage(self)
            }
        }
    )*};
}
shared_pointers!(&A, Arc<A>, Rc<A>, Ref<'_, A>, RwLockReadGuard<'_, A>);

impl<A: Array> Array for LazyLock<A> {
    type Read<'a>
        = A::Read<'a>
    where
        Self: 'a;

    fn storage(&self) -> A::Read<'_> {
        A::storage(self)
    }
}

macro_rules! exclusive_pointers {
    ($($ty:ty),*) => {$(
        shared_pointers!($ty);

        impl<A: ArrayMut + ?Sized> ArrayMut for $ty {
            type Element = A::Element;
            type Borrows<'a> = A::Borrows<'a> where Self: 'a;

            #[inline]
            fn written<N>(&mut self, name: N) -> Written<'_, A::Element, A::Borrows<'_>, N> {
                A::written(self, name)
            }
        }

        impl<A: AtomicPlace + ?Sized> AtomicPlace for $ty {
            type Sink<'a, N> = A::Sink<'a, N> where Self: 'a;

            #[inline]
            fn sink<N>(&mut self, name: N) -> A::Sink<'_, N> {
                A::sink(self, name)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<A: Liftable + ?Sized> Liftable for $ty {
            type Element = A::Element;

            fn buffer(&mut self) -> &mut Buffer<A::Element> {
                A::buffer(self)
            }
        }
    )*};
}
exclusive_pointers!(&mut A, Box<A>, RefMut<'_, A>, MutexGuard<'_, A>, RwLockWriteGuard<'_, A>);

macro_rules! atomic_arrays {
    ($([$($generics:tt)*] $ty:ty;)*) => {$(
        impl<A: Atomic, $($generics)*> AtomicPlace for $ty {
            type Sink<'a, N> = Atomics<'a, A, <Self as ArrayMut>::Borrows<'a>, N> where Self: 'a;

            #[inline]
            fn sink<N>(&mut self, name: N) -> Self::Sink<'_, N> {
                Atomics::new(self.written(name))
            }
        }
    )*};
}
atomic_arrays!([] [A]; [] Vec<A>; [const LEN: usize] [A; LEN]; [] Buffer<A>;);

macro_rules! lone_atomics {
    ($($ty:ident)*) => {$(
        impl AtomicPlace for atomic::$ty {
            type Sink<'a, N> = LoneAtomic<'a, Self, N>;

            #[inline]
            fn sink<N>(&mut self, name: N) -> LoneAtomic<'_, Self, N> {
                LoneAtomic::new(self, name)
            }
        }
    )*};
}
lone_atomics!(AtomicBool AtomicU8 AtomicU16 AtomicU32 AtomicU64 AtomicUsize);
lone_atomics!(AtomicI8 AtomicI16 AtomicI32 AtomicI64 AtomicIsize);

/// Methods, so that a `&mut` variable is reborrowed without being `mut` itself. Every type has them, so that the
/// search never goes on through a `Deref`, and a wrong type gets its trait's message.
pub trait Place {
    /// See `ArrayMut::written`.
    #[inline]
    fn offload_write<N: Label>(&mut self, name: N) -> Written<'_, Self::Element, Self::Borrows<'_>, N>
    where
        Self: ArrayMut,
    {
        self.written(name)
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
    fn offload_lift(&mut self) -> Lifted<Self::Element>
    where
        Self: Liftable,
    {
        Lifted(self.buffer().lift())
    }

    /// Undoes [`Self::offload_lift`].
    #[inline]
    #[track_caller]
    fn offload_restore(&mut self, lifted: Lifted<Self::Element>)
    where
        Self: Liftable,
    {
        self.buffer().restore(lifted.0);
    }
}

impl<T: ?Sized> Place for T {}

/// A `Buffer` that has left its struct.
pub struct Lifted<T>(pub Buffer<T>);

/// An array as a loop's source.
#[inline]
pub fn read<A: Array + ?Sized>(array: &A) -> A::Read<'_> {
    array.storage()
}

/// A source whose kind only its type tells.
#[diagnostic::on_unimplemented(
    message = "a `#[target]` loop cannot run over `{Self}`",
    label = "this is not a range, or a reference to a slice, `Vec`, array or `Buffer`",
    note = "borrow an array with `&`; write an iterator's adaptors in the loop's header, not in a variable"
)]
pub trait IntoSequence<N> {
    /// What it becomes.
    type Sequence: Sequence;

    /// Converts it. `name` is for an array that is written.
    fn into_sequence(self, name: N) -> Self::Sequence;
}

impl<T: Integer, N> IntoSequence<N> for Range<T> {
    type Sequence = Counter<T>;

    #[inline]
    #[track_caller]
    fn into_sequence(self, _: N) -> Counter<T> {
        Counter::exclusive(self)
    }
}

impl<T: Integer, N> IntoSequence<N> for RangeInclusive<T> {
    type Sequence = Counter<T>;

    #[inline]
    #[track_caller]
    fn into_sequence(self, _: N) -> Counter<T> {
        Counter::inclusive(self)
    }
}

impl<'a, A: Array<Read<'a>: Storage> + ?Sized, N> IntoSequence<N> for &'a A {
    type Sequence = Elements<A::Read<'a>>;

    #[inline]
    fn into_sequence(self, _: N) -> Self::Sequence {
        self.storage().elements()
    }
}

impl<'a, A: ArrayMut<Element: Send + Sync> + ?Sized, N: Name + Fn() -> &'static str> IntoSequence<N> for &'a mut A {
    type Sequence = Elements<Exclusive<'a, A::Element, A::Borrows<'a>, N>>;

    #[inline]
    fn into_sequence(self, name: N) -> Self::Sequence {
        Exclusive::new(self.written(name), false).elements()
    }
}

/// See `IntoSequence`.
#[inline]
#[track_caller]
pub fn sequence<S: IntoSequence<N>, N>(source: S, name: N) -> S::Sequence {
    source.into_sequence(name)
}
