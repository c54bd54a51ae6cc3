//! The values with which an iteration leaves its loop.

use crate::buffer::Buffer;
use crate::grid::Grid;
use offload_kernels::array::borrows::WritesNothing;
use offload_kernels::source::Source;
use std::convert::Infallible;
use std::ops::ControlFlow;

/// The value of a body's first way out, or of a later one. The last is `Infallible`.
pub enum Way<A, B> {
    /// The first.
    This(A),
    /// A later one.
    Later(B),
}

/// Tells rustc that a body has no more ways out.
#[inline(always)]
pub fn no_further_way(never: Infallible) {
    match never {}
}

/// A reduced array, which gets its old values back if its loop is left.
#[diagnostic::on_unimplemented(
    message = "a loop that can leave early cannot reduce into a `{Self}`",
    label = "this is not a slice, `Vec`, array, `Buffer` or `Grid`",
    note = "reduce into one of those, and add that to this array after the loop"
)]
pub trait Restorable {
    /// A copy of its elements.
    type Saved;

    /// Makes one where the elements are.
    fn save(&self) -> Self::Saved;

    /// Gives it those elements again.
    fn put_back(&mut self, saved: Self::Saved);
}

impl<T: Copy> Restorable for [T] {
    type Saved = Vec<T>;

    #[inline]
    fn save(&self) -> Vec<T> {
        self.to_vec()
    }

    #[inline]
    fn put_back(&mut self, saved: Vec<T>) {
        self.copy_from_slice(&saved);
    }
}

macro_rules! owners {
    ($([$($generics:tt)*] $ty:ty;)*) => {$(
        impl<T: Copy, $($generics)*> Restorable for $ty {
            type Saved = Self;

            #[inline]
            fn save(&self) -> Self {
                self.clone()
            }

            #[inline]
            fn put_back(&mut self, saved: Self) {
                self.clone_from(&saved);
            }
        }
    )*};
}
owners!([] Vec<T>; [const LEN: usize] [T; LEN]; [] Buffer<T>; [const N: usize] Grid<T, N>;);

macro_rules! pointers {
    ($ty:ty) => {
        #[diagnostic::do_not_recommend]
        impl<A: Restorable + ?Sized> Restorable for $ty {
            type Saved = A::Saved;

            #[inline]
            fn save(&self) -> A::Saved {
                A::save(self)
            }

            #[inline]
            fn put_back(&mut self, saved: A::Saved) {
                A::put_back(self, saved);
            }
        }
    };
}
super::pointers::each_exclusive_pointer!(pointers);

/// Compiles only for a source whose items cannot be written.
#[inline(always)]
pub fn expect_read_only<S: Source<Borrows: WritesNothing>>(_: &S) {}

/// What `?` takes, and what `try_for_each` gives.
#[diagnostic::on_unimplemented(
    message = "`?` and `try_for_each` take a `Result`, an `Option` or a `ControlFlow`, not `{Self}`"
)]
pub trait Question {
    /// What the program goes on with.
    type Output;
    /// What it leaves with. `?` on that leaves as `?` on the whole would.
    type Residual;

    /// Tells which of the two it is.
    fn ask(self) -> Result<Self::Output, Self::Residual>;

    /// The one that goes on with `output`.
    fn from_output(output: Self::Output) -> Self;
}

/// What `?` makes of a `Question::Residual`.
#[diagnostic::on_unimplemented(message = "`?` cannot turn `{R}` into the closure's `{Self}`")]
pub trait FromResidual<R> {
    /// Converts it.
    fn from_residual(residual: R) -> Self;
}

impl<T, E> Question for Result<T, E> {
    type Output = T;
    type Residual = Result<Infallible, E>;

    #[inline(always)]
    fn ask(self) -> Result<T, Self::Residual> {
        self.map_err(Err)
    }

    #[inline(always)]
    fn from_output(output: T) -> Self {
        Ok(output)
    }
}

impl<T, E, F: From<E>> FromResidual<Result<Infallible, E>> for Result<T, F> {
    #[inline(always)]
    fn from_residual(Err(error): Result<Infallible, E>) -> Self {
        Err(error.into())
    }
}

impl<T> Question for Option<T> {
    type Output = T;
    type Residual = Option<Infallible>;

    #[inline(always)]
    fn ask(self) -> Result<T, Self::Residual> {
        self.ok_or(None)
    }

    #[inline(always)]
    fn from_output(output: T) -> Self {
        Some(output)
    }
}

impl<T> FromResidual<Option<Infallible>> for Option<T> {
    #[inline(always)]
    fn from_residual(_: Option<Infallible>) -> Self {
        None
    }
}

impl<B, C> Question for ControlFlow<B, C> {
    type Output = C;
    type Residual = ControlFlow<B, Infallible>;

    #[inline(always)]
    fn ask(self) -> Result<C, Self::Residual> {
        match self {
            Self::Continue(output) => Ok(output),
            Self::Break(value) => Err(ControlFlow::Break(value)),
        }
    }

    #[inline(always)]
    fn from_output(output: C) -> Self {
        Self::Continue(output)
    }
}

impl<B, C> FromResidual<ControlFlow<B, Infallible>> for ControlFlow<B, C> {
    #[inline(always)]
    fn from_residual(ControlFlow::Break(value): ControlFlow<B, Infallible>) -> Self {
        Self::Break(value)
    }
}
