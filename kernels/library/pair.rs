//! Values carried as the sum of two floats, where one has too few bits.

use super::float::Float;

/// The value `high + low`, where `low` is much the smaller.
#[derive(Clone, Copy)]
pub struct Pair<F> {
    pub high: F,
    pub low: F,
}

impl<F: Float> Pair<F> {
    /// `a + b` exactly.
    #[inline(always)]
    pub fn sum(a: F, b: F) -> Self {
        let high = a + b;
        let part_of_b = high - a;
        Self { high, low: (a - (high - part_of_b)) + (b - part_of_b) }
    }

    /// `large + small` exactly, where `large` is zero or has an exponent no less than `small`'s.
    #[inline(always)]
    pub fn ordered_sum(large: F, small: F) -> Self {
        let high = large + small;
        Self { high, low: (large - high) + small }
    }

    /// `a * b` exactly.
    #[inline(always)]
    pub fn product(a: F, b: F) -> Self {
        let high = a * b;
        Self { high, low: a.mul_add(b, -high) }
    }

    /// `a * b + c`, where the product is the smaller term.
    #[inline(always)]
    pub fn fused(a: F, b: F, c: F) -> Self {
        let high = a.mul_add(b, c);
        Self { high, low: a.mul_add(b, c - high) }
    }

    #[inline(always)]
    pub fn times(self, factor: F) -> Self {
        let Self { high, low } = Self::product(self.high, factor);
        Self { high, low: self.low.mul_add(factor, low) }
    }

    #[inline(always)]
    pub fn negated_if(self, condition: bool) -> Self {
        Self { high: self.high.negated_if(condition), low: self.low.negated_if(condition) }
    }

    #[inline(always)]
    pub fn rounded(self) -> F {
        self.high + self.low
    }

    #[inline(always)]
    pub fn rounded_product(self, other: Self) -> F {
        self.high.mul_add(other.high, self.high.mul_add(other.low, self.low * other.high))
    }

    #[inline(always)]
    pub fn rounded_quotient(self, divisor: Self) -> F {
        let reciprocal = divisor.high.reciprocal();
        let estimate = self.high * reciprocal;
        let remainder = estimate.mul_add(-divisor.high, self.high) + estimate.mul_add(-divisor.low, self.low);
        remainder.mul_add(reciprocal, estimate)
    }
}
