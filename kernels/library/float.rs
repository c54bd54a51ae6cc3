//! What `f32` and `f64` have in common, so that each algorithm is written once.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::coefficients::Coefficients;
use super::hardware;

/// `f32` or `f64`.
///
/// The GPU's integers have 32 bits, so exponents are handled in the *high word*: the 32 bits that start at the sign.
pub trait Float:
    Coefficients
    + Copy
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    /// Bits in the significand, the implicit one included.
    const PRECISION: i32;
    /// The exponent's bias, which is also the largest exponent.
    const BIAS: i32;
    /// The position of the exponent in the high word.
    const EXPONENT_SHIFT: i32;
    const ZERO: Self;
    const ONE: Self;
    const INFINITY: Self;
    const NAN: Self;

    /// A constant. The conversion happens at compile time.
    fn of(constant: f64) -> Self;
    fn from_i32(value: i32) -> Self;
    fn from_u64(value: u64) -> Self;
    fn from_f32(value: f32) -> Self;
    fn to_u64(self) -> u64;
    fn to_f32(self) -> f32;
    fn bits(self) -> u64;
    fn with_high_word(self, word: i32) -> Self;
    fn mul_add(self, factor: Self, term: Self) -> Self;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn trunc(self) -> Self;
    fn copysign(self, sign: Self) -> Self;
    fn is_nan(self) -> bool;
    /// The smaller one, or `other` if `self` is NaN.
    fn min(self, other: Self) -> Self;
    /// `1 / self` within 1 ulp, far cheaper than a division. Both must be normal numbers.
    fn reciprocal(self) -> Self;

    #[inline(always)]
    fn high_word(self) -> i32 {
        (self.bits() >> (Self::PRECISION - 1 - Self::EXPONENT_SHIFT)) as i32
    }

    #[inline(always)]
    fn is_sign_negative(self) -> bool {
        self.high_word() < 0
    }

    #[inline(always)]
    fn negated_if(self, condition: bool) -> Self {
        if condition { -self } else { self }
    }

    /// Like `clamp`, it keeps a NaN.
    #[inline(always)]
    fn limited(self, low: Self, high: Self) -> Self {
        let raised = if self < low { low } else { self };
        if self > high { high } else { raised }
    }

    /// `2^exponent`, which must be a normal number.
    #[inline(always)]
    fn power_of_two(exponent: i32) -> Self {
        Self::ZERO.with_high_word(exponent.wrapping_add(Self::BIAS) << Self::EXPONENT_SHIFT)
    }

    /// `self * 2^exponent`, rounded once, for `self` near 1. The result may overflow or underflow.
    #[inline(always)]
    fn scaled(self, exponent: i32) -> Self {
        let biased = exponent.wrapping_add(2 * Self::BIAS);
        let first = (biased >> 1) << Self::EXPONENT_SHIFT;
        let second = (biased << Self::EXPONENT_SHIFT).wrapping_sub(first);
        self * Self::ZERO.with_high_word(first) * Self::ZERO.with_high_word(second)
    }

    /// `self * 2^exponent`, where both `self` and the result are normal numbers.
    #[inline(always)]
    fn scaled_normal(self, exponent: i32) -> Self {
        self.with_high_word(self.high_word().wrapping_add(exponent << Self::EXPONENT_SHIFT))
    }

    /// A positive normal number as `m * 2^e`, with `m` from about `lowest` to twice that.
    #[inline(always)]
    fn split_normal(self, lowest: f64) -> (Self, i32) {
        let exponent = self.high_word().wrapping_sub(Self::of(lowest).high_word()) >> Self::EXPONENT_SHIFT;
        (self.scaled_normal(-exponent), exponent)
    }

    /// A non-negative number as `m * 2^e`, where `m` is not subnormal.
    #[inline(always)]
    fn normalised(self) -> (Self, i32) {
        let subnormal = self < Self::power_of_two(1 - Self::BIAS);
        if subnormal { (self * Self::power_of_two(Self::PRECISION), -Self::PRECISION) } else { (self, 0) }
    }

    /// As `split_normal`, for any positive finite number.
    #[inline(always)]
    fn split(self, lowest: f64) -> (Self, i32) {
        let (normal, shift) = self.normalised();
        let (significand, exponent) = normal.split_normal(lowest);
        (significand, exponent + shift)
    }

    /// The integer nearest to `self * factor`, in both types. It must fit in `PRECISION - 2` bits and in an `i32`.
    #[inline(always)]
    fn nearest_product(self, factor: Self) -> (Self, i32) {
        // Adding this leaves the integer in the lowest bits, which avoids two slow conversions.
        let shifter = Self::of(1.5) * Self::power_of_two(Self::PRECISION - 1);
        let sum = self.mul_add(factor, shifter);
        (sum - shifter, (sum.bits() as i32).wrapping_sub(shifter.bits() as i32))
    }

    /// The polynomial with these coefficients, by Horner's rule. The loop is unrolled, so no table remains.
    #[inline(always)]
    fn polynomial(self, coefficients: &[Self]) -> Self {
        let [rest @ .., last] = coefficients else { return Self::ZERO };
        rest.iter().rfold(*last, |sum, &coefficient| sum.mul_add(self, coefficient))
    }
}

macro_rules! forward {
    ($(fn $name:ident($($parameters:tt)*) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name($($parameters)*) -> $result {
            $body
        }
    )*};
}

macro_rules! common_items {
    ($float:ident) => {
        const PRECISION: i32 = $float::MANTISSA_DIGITS as i32;
        const BIAS: i32 = $float::MAX_EXP - 1;
        const ZERO: Self = 0.0;
        const ONE: Self = 1.0;
        const INFINITY: Self = $float::INFINITY;
        const NAN: Self = $float::NAN;

        forward! {
            fn of(constant: f64) -> Self = constant as Self;
            fn from_i32(value: i32) -> Self = value as Self;
            fn from_u64(value: u64) -> Self = value as Self;
            fn from_f32(value: f32) -> Self = value as Self;
            fn to_u64(self) -> u64 = self as u64;
            fn to_f32(self) -> f32 = self as f32;
            fn bits(self) -> u64 = self.to_bits() as u64;
            fn mul_add(self, factor: Self, term: Self) -> Self = $float::mul_add(self, factor, term);
            fn abs(self) -> Self = $float::abs(self);
            fn sqrt(self) -> Self = $float::sqrt(self);
            fn trunc(self) -> Self = $float::trunc(self);
            fn copysign(self, sign: Self) -> Self = $float::copysign(self, sign);
            fn is_nan(self) -> bool = $float::is_nan(self);
            fn min(self, other: Self) -> Self = $float::min(self, other);
        }
    };
}

impl Float for f32 {
    const EXPONENT_SHIFT: i32 = 23;
    common_items!(f32);

    #[inline(always)]
    fn with_high_word(self, word: i32) -> Self {
        Self::from_bits(word as u32)
    }

    #[inline(always)]
    fn reciprocal(self) -> Self {
        hardware::reciprocal_flushed(self)
    }
}

impl Float for f64 {
    const EXPONENT_SHIFT: i32 = 20;
    common_items!(f64);

    #[inline(always)]
    fn with_high_word(self, word: i32) -> Self {
        Self::from_bits((u64::from(word as u32) << 32) | (self.to_bits() & 0xffff_ffff))
    }

    #[inline(always)]
    fn reciprocal(self) -> Self {
        // One step of third order turns 19 bits into 57.
        let estimate = hardware::reciprocal_estimate(self);
        let error = estimate.mul_add(-self, 1.0);
        estimate.mul_add(error.mul_add(error, error), estimate)
    }
}
