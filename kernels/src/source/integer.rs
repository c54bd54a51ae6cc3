//! The primitive integers, as loop variables and as terms of an index.

/// A type that a loop's range can have.
#[diagnostic::on_unimplemented(message = "a `#[target]` loop runs over a range of integers, not of `{Self}`")]
pub trait Integer: Copy + Default + Ord + Send + Sync + Term {
    /// The greatest value.
    const GREATEST: Self;

    /// `self + count`, wrapping.
    fn advance(self, count: usize) -> Self;
    /// The distance up to `end`, which is not below `self`.
    fn distance(self, end: Self) -> u128;
}

/// An integer or a reference to one.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an integer", label = "an integer is needed here")]
pub trait Term {
    /// The value, which wraps for the upper half of `u128`.
    fn widen(&self) -> i128;
}

macro_rules! integers {
    ($($ty:ty)*) => {$(
        impl Integer for $ty {
            const GREATEST: Self = <$ty>::MAX;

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

        impl IndexTerm for $ty {
            #[inline]
            fn share(&self) -> isize {
                *self as isize
            }
        }
    )*};
}
integers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

impl<T: Term> Term for &T {
    #[inline]
    fn widen(&self) -> i128 {
        T::widen(self)
    }
}

/// A value in the arithmetic of a written index.
#[diagnostic::on_unimplemented(
    message = "a written index depends on a `{Self}`, which is not an integer or a loop variable",
    label = "no iteration's part follows from this",
    note = "use `shared(..)` to write at any index, or `reduction(..)` or `atomic(..)` to combine updates"
)]
pub trait IndexTerm {
    /// What the value adds to an offset or a stride.
    fn share(&self) -> isize;
}

// A float is part of a term such as `((x[i] - low) * scale) as usize`, which as a whole has no offset.
impl IndexTerm for f32 {
    #[inline]
    fn share(&self) -> isize {
        0
    }
}

impl IndexTerm for f64 {
    #[inline]
    fn share(&self) -> isize {
        0
    }
}

impl<T: IndexTerm> IndexTerm for &T {
    #[inline]
    fn share(&self) -> isize {
        T::share(self)
    }
}

/// A term of an index, in arithmetic that wraps, because an offset taken apart may be negative.
#[inline]
pub fn term(value: &impl IndexTerm) -> core::num::Wrapping<isize> {
    core::num::Wrapping(value.share())
}
