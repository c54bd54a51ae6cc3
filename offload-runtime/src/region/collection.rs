//! What a chain can `collect` into.

use crate::buffer::{Buffer, refuse_on_gpu};
use crate::cpu::ordered::Pushable;
use offload_kernels::array::borrows::{Borrows, NoBorrow};
use offload_kernels::array::written::Written;
use std::convert::Infallible;
use std::mem::MaybeUninit;

/// A `Vec` or a `Buffer`, as a chain makes one.
pub trait NewArray: Pushable + Sized {
    /// Its memory before the elements are there.
    type Vacant;
    /// What a region that fills it keeps borrowed.
    type Borrows<'a>: Borrows;

    /// One with no elements.
    fn empty() -> Self;

    /// Room for `len` elements.
    fn vacant(len: usize) -> Self::Vacant;

    /// Lends all that room to a region.
    fn lend<N>(vacant: &mut Self::Vacant, name: N) -> Written<'_, MaybeUninit<Self::Element>, Self::Borrows<'_>, N>;

    /// # Safety
    /// The region has assigned every element, and has ended.
    unsafe fn filled(vacant: Self::Vacant) -> Self;
}

impl<T> NewArray for Vec<T> {
    type Vacant = Box<[MaybeUninit<T>]>;
    type Borrows<'a> = &'a mut ();

    #[inline]
    fn empty() -> Self {
        Self::new()
    }

    #[inline]
    fn vacant(len: usize) -> Self::Vacant {
        Box::new_uninit_slice(len)
    }

    #[inline]
    fn lend<N>(vacant: &mut Self::Vacant, name: N) -> Written<'_, MaybeUninit<T>, &mut (), N> {
        Written::slice(vacant, name)
    }

    #[inline]
    unsafe fn filled(vacant: Self::Vacant) -> Self {
        // SAFETY: every element has been assigned.
        unsafe { vacant.assume_init() }.into_vec()
    }
}

impl<T> NewArray for Buffer<T> {
    type Vacant = Buffer<MaybeUninit<T>>;
    type Borrows<'a> = NoBorrow;

    #[inline]
    #[track_caller]
    fn empty() -> Self {
        refuse_on_gpu();
        Self::default()
    }

    #[inline]
    #[track_caller]
    fn vacant(len: usize) -> Self::Vacant {
        refuse_on_gpu();
        Buffer::vacant(len)
    }

    #[inline]
    fn lend<N>(vacant: &mut Self::Vacant, name: N) -> Written<'_, MaybeUninit<T>, NoBorrow, N> {
        // SAFETY: the header is this `Buffer`'s, and the result borrows it.
        unsafe { Written::buffer(vacant.header_to_write(), name) }
    }

    #[inline]
    unsafe fn filled(vacant: Self::Vacant) -> Self {
        // SAFETY: a region has assigned every element.
        unsafe { vacant.assume_filled() }
    }
}

/// What a chain whose items are `V`s can collect into.
#[diagnostic::on_unimplemented(
    message = "a marked chain cannot collect `{V}` into `{Self}`",
    label = "collect into a `Vec` or a `Buffer` of the items, or a `Result` or an `Option` of one"
)]
pub trait Collection<V>: Sized {
    /// The array in it.
    type Array: NewArray;
    /// What an item can end the chain with.
    type Exit;

    /// An item's element.
    fn element(item: V) -> Result<<Self::Array as Pushable>::Element, Self::Exit>;

    /// The chain's result.
    fn of(array: Result<Self::Array, Self::Exit>) -> Self;
}

macro_rules! collections {
    ($($array:ident)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T> Collection<T> for $array<T> {
            type Array = Self;
            type Exit = Infallible;

            #[inline(always)]
            fn element(item: T) -> Result<T, Infallible> {
                Ok(item)
            }

            #[inline(always)]
            fn of(Ok(array): Result<Self, Infallible>) -> Self {
                array
            }
        }
    )*};
}
collections!(Vec Buffer);

#[diagnostic::do_not_recommend]
impl<A: NewArray<Element = T>, T, E> Collection<Result<T, E>> for Result<A, E> {
    type Array = A;
    type Exit = E;

    #[inline(always)]
    fn element(item: Result<T, E>) -> Result<T, E> {
        item
    }

    #[inline(always)]
    fn of(array: Self) -> Self {
        array
    }
}

#[diagnostic::do_not_recommend]
impl<A: NewArray<Element = T>, T> Collection<Option<T>> for Option<A> {
    type Array = A;
    type Exit = ();

    #[inline(always)]
    fn element(item: Option<T>) -> Result<T, ()> {
        item.ok_or(())
    }

    #[inline(always)]
    fn of(array: Result<A, ()>) -> Self {
        array.ok()
    }
}
