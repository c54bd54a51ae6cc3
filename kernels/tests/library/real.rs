//! A float with a 127-bit significand and no limit on its exponent. Every operation truncates.

use std::ops::{Add, Div, Mul, Neg, Sub};

/// `±significand * 2^(exponent - 126)`, where the significand is zero or has bit 126 as its highest.
#[derive(Clone, Copy, Debug)]
pub struct Real {
    pub negative: bool,
    pub exponent: i32,
    significand: u128,
}

impl Real {
    pub const ZERO: Self = Self { negative: false, exponent: -1_000_000, significand: 0 };
    pub const ONE: Self = Self { negative: false, exponent: 0, significand: 1 << 126 };

    /// `±integer * 2^shift`.
    pub fn new(negative: bool, integer: u128, shift: i32) -> Self {
        match integer.leading_zeros() {
            128 => Self::ZERO,
            zeros => Self { negative, exponent: shift + 127 - zeros as i32, significand: integer << zeros >> 1 },
        }
    }

    pub fn of(x: f64) -> Self {
        assert!(x.is_finite());
        let (integer, shift) = integer_and_shift(x);
        Self::new(x < 0.0, integer.into(), shift)
    }

    pub fn to_f64(self) -> f64 {
        let size = self.significand as f64 / (1u128 << 126) as f64 * f64::from(self.exponent).exp2();
        if self.negative { -size } else { size }
    }

    pub fn abs(self) -> Self {
        Self { negative: false, ..self }
    }

    /// `self * 2^shift`.
    pub fn scaled(self, shift: i32) -> Self {
        Self { exponent: self.exponent + shift, ..self }
    }

    pub fn over(self, divisor: u32) -> Self {
        Self::new(self.negative, self.significand / u128::from(divisor), self.exponent - 126)
    }

    pub fn sqrt(self) -> Self {
        if self.significand == 0 {
            return self;
        }
        let half = self.exponent / 2;
        let root = Self::of(self.scaled(-2 * half).to_f64().sqrt()).scaled(half);
        (root + self / root).scaled(-1)
    }
}

/// `|x|` as `integer * 2^shift`.
pub fn integer_and_shift(x: f64) -> (u64, i32) {
    let (field, fraction) = ((x.abs().to_bits() >> 52) as i32, x.to_bits() & ((1 << 52) - 1));
    if field == 0 { (fraction, -1074) } else { (fraction | (1 << 52), field - 1075) }
}

impl Neg for Real {
    type Output = Self;

    fn neg(self) -> Self {
        Self { negative: !self.negative, ..self }
    }
}

impl Add for Real {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let gap = self.exponent - other.exponent;
        if gap < 0 || (gap == 0 && self.significand < other.significand) {
            return other.add(self);
        }
        let aligned = if gap < 128 { other.significand >> gap } else { 0 };
        let sum = if self.negative == other.negative { self.significand + aligned } else { self.significand - aligned };
        Self::new(self.negative, sum, self.exponent - 126)
    }
}

impl Sub for Real {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Real {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        const LOW: u128 = u64::MAX as u128;
        let (a, b) = (self.significand, other.significand);
        let upper = (a >> 64) * (b >> 64) + (((a >> 64) * (b & LOW) + (a & LOW) * (b >> 64)) >> 64);
        Self::new(self.negative != other.negative, upper, self.exponent + other.exponent - 124)
    }
}

impl Div for Real {
    type Output = Self;

    /// One Newton step from `f64`'s reciprocal, so it has about 104 bits.
    fn div(self, other: Self) -> Self {
        let estimate = Self::of(1.0 / other.scaled(-other.exponent).to_f64()).scaled(-other.exponent);
        self * (estimate + estimate * (Self::ONE - estimate * other))
    }
}
