//! The primitive integers, as loop variables and as terms of an index.

/// A type that a loop's range can have.
#[diagnostic::on_unimplemented(message = "a `#[target]` loop runs over a range of integers, not of `{Self}`")]
pub trait Integer: Copy + Default + Ord + Send + Sync + Term {
    /// `self + count`, wrapping.
    fn advance(self, count: usize) -> Self;
    /// The distance up to `end`, which is not below `self`.
    fn distance(self, end: Self) -> u128;
}

/// An integer or a reference to one.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an integer",
    label = "an integer is needed here",
    note = "a written index is made of integers and loop variables; to write at any other index, add `shared(..)`"
)]
pub trait Term {
    /// The value, which wraps for the upper half of `u128`.
    fn widen(&self) -> i128;
}

macro_rules! integers {
    ($($ty:ty)*) => {$(
        impl Integer for $ty {
            #[inline(always)]
            fn advance(self, count: usize) -> Self {
                self.wrapping_add(count as Self)
            }

            #[inline]
            fn distance(self, end: Self) -> u128 {
                end.abs_diff(self) as u128
            }
        }

        impl Term for $ty {
            #[inline]
            fn widen(&self) -> i128 {
                *self as i128
            }
        }
    )*};
}
integers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

impl Term for bool {
    #[inline]
    fn widen(&self) -> i128 {
        i128::from(*self)
    }
}

impl<T: Term> Term for &T {
    #[inline]
    fn widen(&self) -> i128 {
        T::widen(self)
    }
}

/// A term of an index, in arithmetic that wraps, because an offset taken apart may be negative.
#[inline]
pub fn term(value: &impl Term) -> core::num::Wrapping<isize> {
    core::num::Wrapping(value.widen() as isize)
}
