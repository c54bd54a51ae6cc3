//! Turns what a loop names into sources and written arrays.
//!
//! The traits list exactly the array types. Another type that derefs to a slice may index or iterate in its own way.

use super::listing::PlainName;
use super::pointers::{each_exclusive_pointer, each_pointer};
use crate::buffer::Buffer;
use offload_kernels::array::borrows::{Borrows, NoBorrow};
use offload_kernels::array::written::Written;
use offload_kernels::sink::atomics::{Atomic, Atomics, LoneAtomic};
use offload_kernels::source::integer::Integer;
use offload_kernels::source::spaced::Elementwise;
use offload_kernels::source::{Counter, Deferred, Exclusive, Open, Sequence};
use std::borrow::Cow;
use std::ops::{Range, RangeFrom, RangeInclusive};
use std::sync::{LazyLock, atomic};

/// An array that a loop can run over.
#[diagnostic::on_unimplemented(
    message = "a `#[target]` loop cannot run over `{Self}`",
    label = "this is not a slice, `Vec`, array, `Buffer` or `Grid`; an array of ndarray, nalgebra or image \
             needs that feature of `offload-rs`",
    note = "otherwise loop over a slice of it, or over a range of indices"
)]
pub trait Array {
    /// Its `Storage`, or for a view, its elements.
    type Read<'a>
    where
        Self: 'a;

    /// Borrows it, and moves no data.
    fn storage(&self) -> Self::Read<'_>;
}

/// An array whose elements a loop can hand out for writing.
#[diagnostic::on_unimplemented(
    message = "a `#[target]` loop cannot run over `{Self}` mutably",
    label = "this is not a mutable slice, `Vec`, array, `Buffer` or `Grid`; an array of ndarray, nalgebra or image \
             needs that feature of `offload-rs`",
    note = "otherwise loop over a `&mut` slice of it, or over a range of indices"
)]
pub trait SourceMut {
    /// As [`Array::Read`].
    type Write<'a, N>
    where
        Self: 'a;

    /// Borrows it, and moves no data. `overwritten` is as for `Exclusive::new`.
    fn storage_mut<N: PlainName>(&mut self, name: N, overwritten: bool) -> Self::Write<'_, N>;
}

/// An array whose elements are one run, which a region can borrow whole.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a slice, `Vec`, array or `Buffer`")]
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
    note = "make the field an `offload::Buffer` or `Grid`, or name only the other fields in the body"
)]
pub trait Liftable {
    /// The type of its elements.
    type Element;

    /// The `Buffer` itself, or the `Grid` around it.
    type Whole;

    /// Its `Buffer`.
    fn buffer(&mut self) -> &mut Buffer<Self::Element>;

    /// Takes it, and leaves a placeholder of the same shape.
    fn lifted(&mut self) -> Self::Whole;

    /// Undoes [`Self::lifted`].
    #[track_caller]
    fn restored(&mut self, whole: Self::Whole);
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
    type Whole = Self;

    fn buffer(&mut self) -> &mut Self {
        self
    }

    fn lifted(&mut self) -> Self {
        self.lift()
    }

    fn restored(&mut self, whole: Self) {
        self.restore(whole);
    }
}

macro_rules! sources {
    ($([$($generics:tt)*] $ty:ty;)*) => {$(
        impl<T, $($generics)*> SourceMut for $ty {
            type Write<'a, N> = Exclusive<'a, T, <Self as ArrayMut>::Borrows<'a>, N> where Self: 'a;

            #[inline]
            fn storage_mut<N: PlainName>(&mut self, name: N, overwritten: bool) -> Self::Write<'_, N> {
                Exclusive::new(self.written(name), overwritten)
            }
        }
    )*};
}
sources!([] [T]; [] Vec<T>; [const LEN: usize] [T; LEN]; [] Buffer<T>;);

macro_rules! shared {
    ($ty:ty) => {
        impl<A: Array + ?Sized> Array for $ty {
            type Read<'a>
                = A::Read<'a>
            where
                Self: 'a;

            #[inline]
            fn storage(&self) -> A::Read<'_> {
                A::storage(self)
            }
        }
    };
}
each_pointer!(shared);

impl<A: Array> Array for LazyLock<A> {
    type Read<'a>
        = A::Read<'a>
    where
        Self: 'a;

    fn storage(&self) -> A::Read<'_> {
        A::storage(self)
    }
}

macro_rules! exclusive {
    ($ty:ty) => {
        impl<A: SourceMut + ?Sized> SourceMut for $ty {
            type Write<'a, N>
                = A::Write<'a, N>
            where
                Self: 'a;

            #[inline]
            fn storage_mut<N: PlainName>(&mut self, name: N, overwritten: bool) -> A::Write<'_, N> {
                A::storage_mut(self, name, overwritten)
            }
        }

        impl<A: ArrayMut + ?Sized> ArrayMut for $ty {
            type Element = A::Element;
            type Borrows<'a>
                = A::Borrows<'a>
            where
                Self: 'a;

            #[inline]
            fn written<N>(&mut self, name: N) -> Written<'_, A::Element, A::Borrows<'_>, N> {
                A::written(self, name)
            }
        }

        impl<A: AtomicPlace + ?Sized> AtomicPlace for $ty {
            type Sink<'a, N>
                = A::Sink<'a, N>
            where
                Self: 'a;

            #[inline]
            fn sink<N>(&mut self, name: N) -> A::Sink<'_, N> {
                A::sink(self, name)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<A: Liftable + ?Sized> Liftable for $ty {
            type Element = A::Element;
            type Whole = A::Whole;

            fn buffer(&mut self) -> &mut Buffer<A::Element> {
                A::buffer(self)
            }

            fn lifted(&mut self) -> A::Whole {
                A::lifted(self)
            }

            fn restored(&mut self, whole: A::Whole) {
                A::restored(self, whole);
            }
        }
    };
}
each_exclusive_pointer!(exclusive);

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

/// An array as a loop's source.
#[inline]
pub fn read<A: Array + ?Sized>(array: &A) -> A::Read<'_> {
    array.storage()
}

/// A source whose kind only its type tells.
#[diagnostic::on_unimplemented(
    message = "a `#[target]` loop cannot run over `{Self}`",
    label = "this is not a range, or a reference to a slice, `Vec`, array, `Buffer` or `Grid`; a source of \
             ndarray, nalgebra or image needs that feature of `offload-rs`",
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

/// The source `a..`, which only a loop that can leave early may have.
#[inline]
pub fn open<T: Integer>(range: RangeFrom<T>) -> Open<Counter<T>> {
    Open::range(range)
}

impl<'a, A: Array<Read<'a>: Elementwise> + ?Sized, N> IntoSequence<N> for &'a A {
    type Sequence = <A::Read<'a> as Elementwise>::Sequence;

    #[inline]
    fn into_sequence(self, _: N) -> Self::Sequence {
        self.storage().elements()
    }
}

impl<'a, A: SourceMut<Write<'a, N>: Elementwise> + ?Sized, N: PlainName> IntoSequence<N> for &'a mut A {
    type Sequence = <A::Write<'a, N> as Elementwise>::Sequence;

    #[inline]
    fn into_sequence(self, name: N) -> Self::Sequence {
        self.storage_mut(name, false).elements()
    }
}

/// See `IntoSequence`.
#[inline]
#[track_caller]
pub fn sequence<S: IntoSequence<N>, N>(source: S, name: N) -> S::Sequence {
    source.into_sequence(name)
}
