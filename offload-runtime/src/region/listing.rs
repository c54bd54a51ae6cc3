//! Sources such as `a.rows()`, whose names mean something else on other types.
//!
//! The macro writes both meanings in the two branches of an `if`. The type of `Asked(&a, method::rows).offload_meaning()`
//! says which runs: method resolution tries [`KnownType`] first, and needs one more `&` for [`OtherType`].

use super::arrays::IntoSequence;
use super::pointers::{each_exclusive_pointer, each_pointer};
use std::marker::PhantomData;

/// A type for each such method.
#[allow(missing_docs, non_camel_case_types)]
pub mod method {
    macro_rules! methods {
        ($($name:ident)*) => {$(pub struct $name;)*};
    }
    methods!(rows columns outer_iter axis_iter indexed_iter column_iter pixels enumerate_pixels);
    methods!(rows_mut columns_mut outer_iter_mut axis_iter_mut indexed_iter_mut column_iter_mut);
    methods!(pixels_mut enumerate_pixels_mut);
}

/// An array whose method `M` is a source.
pub trait Lists<M> {
    /// The method's arguments, as a tuple.
    type Arguments;
}

/// Holds if the method `M` returns an `I`. A trait's method of that name, which takes the call over, would not.
#[diagnostic::on_unimplemented(message = "a trait has taken this method over from `{Self}`; call it before the loop")]
pub trait Gives<M, I> {}

/// For a method that borrows its array.
pub trait ListsShared<M>: Lists<M> {
    /// The same items.
    type Sequence<'a>
    where
        Self: 'a;

    /// Borrows it, and moves no data.
    #[track_caller]
    fn list(&self, arguments: Self::Arguments) -> Self::Sequence<'_>;
}

/// For a method that borrows its array mutably.
pub trait ListsMut<M>: Lists<M> {
    /// The same items.
    type Sequence<'a, N>
    where
        Self: 'a;

    /// Borrows it, and moves no data.
    #[track_caller]
    fn list_mut<N: PlainName>(&mut self, arguments: Self::Arguments, name: N) -> Self::Sequence<'_, N>;
}

/// The name of an array that no outer loop shares out.
pub trait PlainName: Fn() -> &'static str + Copy + Sync {}

impl<N: Fn() -> &'static str + Copy + Sync> PlainName for N {}

macro_rules! shared {
    ($ty:ty) => {
        impl<A: Lists<M> + ?Sized, M> Lists<M> for $ty {
            type Arguments = A::Arguments;
        }

        impl<A: Gives<M, I> + ?Sized, M, I> Gives<M, I> for $ty {}

        impl<A: ListsShared<M> + ?Sized, M> ListsShared<M> for $ty {
            type Sequence<'a>
                = A::Sequence<'a>
            where
                Self: 'a;

            #[inline]
            fn list(&self, arguments: A::Arguments) -> A::Sequence<'_> {
                A::list(self, arguments)
            }
        }
    };
}
each_pointer!(shared);

macro_rules! exclusive {
    ($ty:ty) => {
        impl<A: ListsMut<M> + ?Sized, M> ListsMut<M> for $ty {
            type Sequence<'a, N>
                = A::Sequence<'a, N>
            where
                Self: 'a;

            #[inline]
            fn list_mut<N: PlainName>(&mut self, arguments: A::Arguments, name: N) -> A::Sequence<'_, N> {
                A::list_mut(self, arguments, name)
            }
        }
    };
}
each_exclusive_pointer!(exclusive);

/// The receiver of a call, and its method.
pub struct Asked<'a, A: ?Sized, M>(pub &'a A, pub M);

/// For an array that has such a source.
pub trait KnownType<Meaning>: Sized {
    /// It is never called.
    fn offload_meaning(self) -> Meaning {
        unreachable!()
    }
}

/// For any other type.
pub trait OtherType: Sized {
    /// It is never called.
    fn offload_meaning(self) -> Other {
        Other
    }
}

impl<A: Lists<M> + ?Sized, M> KnownType<Known<A, M>> for Asked<'_, A, M> {}
impl<A: ?Sized, M> OtherType for &Asked<'_, A, M> {}

/// The call is the source `M` of the array `A`.
pub struct Known<A: ?Sized, M>(PhantomData<fn(&A, M)>);

/// The call gives a range, or a reference to an array.
#[derive(Default)]
pub struct Other;

impl<A: ?Sized, M> Default for Known<A, M> {
    #[inline(always)]
    fn default() -> Self {
        Self(PhantomData)
    }
}

#[allow(missing_docs, reason = "the module's head says what they are for")]
impl<A: Lists<M> + ?Sized, M> Known<A, M> {
    #[inline(always)]
    pub fn is_known(&self) -> bool {
        true
    }

    #[inline]
    #[track_caller]
    pub fn list<B: ListsShared<M> + ?Sized>(self, array: &B, arguments: B::Arguments) -> B::Sequence<'_> {
        array.list(arguments)
    }

    /// The arguments come first, since they may read the array.
    #[inline]
    #[track_caller]
    pub fn list_mut<B: ListsMut<M> + ?Sized, N: PlainName>(
        self,
        arguments: B::Arguments,
        array: &mut B,
        name: N,
    ) -> B::Sequence<'_, N> {
        array.list_mut(arguments, name)
    }

    pub fn call<I, S>(self, _: I, _name: impl PlainName) -> S
    where
        A: Gives<M, I>,
    {
        unreachable!()
    }
}

#[allow(missing_docs, reason = "the module's head says what they are for")]
impl Other {
    #[inline(always)]
    pub fn is_known(&self) -> bool {
        false
    }

    pub fn list<B: ?Sized, S>(self, _: &B, _: impl Sized) -> S {
        unreachable!()
    }

    pub fn list_mut<B: ?Sized, S>(self, _: impl Sized, _: &mut B, _: impl PlainName) -> S {
        unreachable!()
    }

    #[inline]
    #[track_caller]
    pub fn call<S: IntoSequence<N>, N>(self, source: S, name: N) -> S::Sequence {
        source.into_sequence(name)
    }
}
