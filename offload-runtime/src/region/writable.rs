//! The types that a body can write at an index.

use super::arrays::ArrayMut;
use super::pointers::each_exclusive_pointer;
use crate::buffer::Buffer;
use crate::strided::Strided;
use offload_kernels::array::layout::{Any, Spaced};
use offload_kernels::array::shaped::Shaped;
use offload_kernels::array::written::{Label, Written};
use std::marker::PhantomData;

/// An array that a body can write at an index. rustc infers `Via`, which keeps the implementations apart.
#[diagnostic::on_unimplemented(
    message = "a region cannot write to `{Self}`",
    label = "this is not a mutable slice, `Vec`, array, `Buffer`, `Grid` or `Strided` type; an array of ndarray, \
             nalgebra or image needs that feature of `offload-rs`",
    note = "an array of ndarray also needs a fixed rank",
    note = "for a type of your own, implement `offload::Strided`, or write through a `&mut` slice of it"
)]
pub trait Writable<Via> {
    /// A `Written` or a `Shaped`.
    type Borrowed<'a, N>
    where
        Self: 'a;

    /// Borrows it, and moves no data.
    #[track_caller]
    fn borrowed<N: Label>(&mut self, name: N) -> Self::Borrowed<'_, N>;
}

/// For a type that has an implementation of its own.
pub struct Directly;

/// For a pointer.
pub struct Through<Via>(PhantomData<Via>);

/// For a type that implements [`Strided`].
pub struct AsStrided<const K: usize>;

macro_rules! slices {
    ($([$($generics:tt)*] $ty:ty;)*) => {$(
        impl<T, $($generics)*> Writable<Directly> for $ty {
            type Borrowed<'a, N> = Written<'a, T, <Self as ArrayMut>::Borrows<'a>, N> where Self: 'a;

            #[inline]
            fn borrowed<N>(&mut self, name: N) -> Self::Borrowed<'_, N> {
                self.written(name)
            }
        }
    )*};
}
slices!([] [T]; [] Vec<T>; [const LEN: usize] [T; LEN]; [] Buffer<T>;);

macro_rules! through {
    ($ty:ty) => {
        impl<A: Writable<Via> + ?Sized, Via> Writable<Through<Via>> for $ty {
            type Borrowed<'a, N>
                = A::Borrowed<'a, N>
            where
                Self: 'a;

            #[inline]
            fn borrowed<N: Label>(&mut self, name: N) -> A::Borrowed<'_, N> {
                A::borrowed(self, name)
            }
        }
    };
}
each_exclusive_pointer!(through);

/// Holds for no type.
pub trait Nothing {}

// Were the next the only implementation to try, rustc would assume it, and go on to errors about `Strided`.
#[diagnostic::do_not_recommend]
impl<A: Nothing + ?Sized> Writable<()> for A {
    type Borrowed<'a, N>
        = ()
    where
        Self: 'a;

    fn borrowed<N: Label>(&mut self, _: N) {}
}

type Element<S, const K: usize> = <<S as Strided<K>>::Storage as ArrayMut>::Element;

#[diagnostic::do_not_recommend]
impl<S: Strided<K, Storage: ArrayMut> + ?Sized, const K: usize> Writable<AsStrided<K>> for S {
    type Borrowed<'a, N>
        = Shaped<'a, <S::Storage as ArrayMut>::Borrows<'a>, N, Spaced<Element<S, K>, Any<S>, K>, K>
    where
        Self: 'a;

    #[inline]
    fn borrowed<N: Label>(&mut self, name: N) -> Self::Borrowed<'_, N> {
        let (shape, strides, text) = (self.shape(), self.strides(), name.text());
        let storage = self.storage().written(name);
        let len = storage.count();
        match Spaced::within(len, shape, strides) {
            // SAFETY: `within` has checked the layout against the storage's length.
            Ok(layout) => unsafe { Shaped::new(storage, layout) },
            Err(fault) => panic!(
                "the strides of `{text}` {fault}: they are {strides:?}, its shape is {shape:?}, and it stores {len} elements"
            ),
        }
    }
}
