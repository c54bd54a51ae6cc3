//! The elements of a reduced array that need no lock.

use super::element::{Cell, Element, Word};
use crate::intrinsics;

mod sealed {
    /// Keeps other types out: unsafe code takes a `Number` for a `Bits` of the same size and alignment.
    pub trait Sealed {}

    impl Sealed for bool {}
    impl Sealed for f32 {}
    impl Sealed for f64 {}
}

/// Where a [`Number`] can overflow.
pub enum Class {
    /// Below zero, and at a large value.
    Unsigned,
    /// Only far from zero.
    Signed,
    /// Nowhere.
    Float,
}

/// A primitive number or `bool`.
#[diagnostic::on_unimplemented(
    message = "the type of a reduced array's elements must be known before the loop",
    note = "say where the array is made that they are `{Self}`"
)]
pub trait Number: Copy + Send + Sync + sealed::Sealed {
    /// The identity of `+` and `^`.
    const ZERO: Self;
    /// The identity of `*`.
    const ONE: Self;
    /// Where it can overflow.
    const CLASS: Class;
    /// An unsigned integer of the same size.
    type Bits: Word;

    /// Its representation.
    fn to_word(self) -> Self::Bits;

    /// The inverse of `to_word`.
    fn from_word(bits: Self::Bits) -> Self;

    /// What to add in order to subtract this, with wrapping.
    fn negated(self) -> Self;

    /// The sum, unless it overflows.
    fn sum(self, other: Self) -> Option<Self>;

    /// The product, unless it overflows or underflows.
    fn product(self, other: Self) -> Option<Self>;

    /// Adds `value` to `element` with wrapping and no loop, and returns `false` if that cannot be done. `check` sees
    /// an integer's old value, so that it can panic on overflow. `is_bin` says that the element is a block's own.
    #[inline(always)]
    fn add_natively(_: &Element<'_, Self::Bits>, _value: Self, _check: impl Fn(Self), _is_bin: bool) -> bool {
        false
    }
}

macro_rules! integers {
    ($($ty:ty: $bits:ty),*) => {$(
        impl sealed::Sealed for $ty {}

        impl Number for $ty {
            const ZERO: Self = 0;
            const ONE: Self = 1;
            const CLASS: Class = if Self::MIN == 0 { Class::Unsigned } else { Class::Signed };
            type Bits = $bits;

            #[inline(always)]
            fn to_word(self) -> $bits {
                self as $bits
            }

            #[inline(always)]
            fn from_word(bits: $bits) -> Self {
                bits as Self
            }

            #[inline(always)]
            fn negated(self) -> Self {
                self.wrapping_neg()
            }

            #[inline(always)]
            fn sum(self, other: Self) -> Option<Self> {
                self.checked_add(other)
            }

            #[inline(always)]
            fn product(self, other: Self) -> Option<Self> {
                self.checked_mul(other)
            }

            #[inline(always)]
            fn add_natively(element: &Element<'_, $bits>, value: Self, check: impl Fn(Self), _: bool) -> bool {
                check(Self::from_word(element.cell.add(value.to_word())));
                true
            }
        }
    )*};
}
integers!(u8: u8, i8: u8, u16: u16, i16: u16, u32: u32, i32: u32, u64: u64, i64: u64, u128: u128, i128: u128);
#[cfg(target_pointer_width = "64")]
integers!(usize: u64, isize: u64);
#[cfg(target_pointer_width = "32")]
integers!(usize: u32, isize: u32);

impl Number for bool {
    const ZERO: Self = false;
    const ONE: Self = true;
    const CLASS: Class = Class::Unsigned;
    type Bits = u8;

    #[inline(always)]
    fn to_word(self) -> u8 {
        u8::from(self)
    }

    #[inline(always)]
    fn from_word(bits: u8) -> Self {
        bits != 0
    }

    #[inline(always)]
    fn negated(self) -> Self {
        self
    }

    #[inline(always)]
    fn sum(self, _: Self) -> Option<Self> {
        None
    }

    #[inline(always)]
    fn product(self, _: Self) -> Option<Self> {
        None
    }
}

macro_rules! float_arithmetic {
    () => {
        #[inline(always)]
        fn negated(self) -> Self {
            -self
        }

        #[inline(always)]
        fn sum(self, other: Self) -> Option<Self> {
            Some(self + other).filter(|sum| sum.is_finite())
        }

        #[inline(always)]
        fn product(self, other: Self) -> Option<Self> {
            Some(self * other).filter(|product| product.is_normal())
        }
    };
}

impl Number for f32 {
    const ZERO: Self = -0.0;
    const ONE: Self = 1.0;
    const CLASS: Class = Class::Float;
    type Bits = u32;

    #[inline(always)]
    fn to_word(self) -> u32 {
        self.to_bits()
    }

    #[inline(always)]
    fn from_word(bits: u32) -> Self {
        Self::from_bits(bits)
    }

    float_arithmetic!();

    #[inline(always)]
    fn add_natively(element: &Element<'_, u32>, value: Self, _: impl Fn(Self), is_bin: bool) -> bool {
        /// Outside shared memory, the GPU takes subnormals for zero. From 2^-100 on that changes no sum: a subnormal
        /// is under half of such a value's last bit, and what nearly cancels it leaves a multiple of 2^-124.
        const LEAST_EXACT: u32 = (127 - 100) << 23;
        let is_exact = element.on_gpu && (is_bin || value.to_bits() & u32::MAX >> 1 >= LEAST_EXACT);
        if is_exact {
            // SAFETY: it is an atomic, and on a GPU bins are in shared memory and arrays in device memory.
            unsafe { intrinsics::atomic_add_f32(element.cell.as_ptr().cast(), value, is_bin) };
        }
        is_exact
    }
}

impl Number for f64 {
    const ZERO: Self = -0.0;
    const ONE: Self = 1.0;
    const CLASS: Class = Class::Float;
    type Bits = u64;

    #[inline(always)]
    fn to_word(self) -> u64 {
        self.to_bits()
    }

    #[inline(always)]
    fn from_word(bits: u64) -> Self {
        Self::from_bits(bits)
    }

    float_arithmetic!();

    #[inline(always)]
    fn add_natively(element: &Element<'_, u64>, value: Self, _: impl Fn(Self), _: bool) -> bool {
        if element.on_gpu {
            // SAFETY: it is an atomic of the same size.
            unsafe { intrinsics::atomic_add_f64(element.cell.as_ptr().cast(), value) };
        }
        element.on_gpu
    }
}
