//! Reductions, into single values and into arrays.

mod any;
mod bins;
mod element;
mod extremum;
mod forwarded;
mod number;
mod numbering;
mod runs;
mod shared;
mod single;
mod words;

pub use any::OtherElements;
pub use bins::{Bins, BinsView};
pub use extremum::{Contest, Extremum};
pub use forwarded::Forwarded;
pub use number::Number;
pub use shared::operator;
pub use single::{Accumulator, Balance, Reduce, Subtracting};
pub(crate) use words::by_words;

/// The right side of `p += e` and its kin: a `T`, or a reference to one.
#[diagnostic::on_unimplemented(
    message = "a reduction into `{T}` cannot take `{Self}`",
    label = "expected `{T}`, or a reference to it",
    note = "partial results are combined with each other, so both sides of the operator have one type"
)]
pub trait Operand<T> {
    /// The `T`.
    fn value(self) -> T;
}

impl<T> Operand<T> for T {
    #[inline(always)]
    fn value(self) -> T {
        self
    }
}

impl<T: Copy> Operand<T> for &T {
    #[inline(always)]
    fn value(self) -> T {
        *self
    }
}

/// Updates its first argument with its second. It borrows all that it uses, so it is `Copy`.
pub trait Combine<T>: Fn(&mut T, T) + Copy + Sync {}

impl<T, F: Fn(&mut T, T) + Copy + Sync> Combine<T> for F {}
