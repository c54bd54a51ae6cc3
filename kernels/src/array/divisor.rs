//! Division by a number that stays the same throughout a loop.

use crate::intrinsics;

/// Divides by multiplying, since a GPU has no instruction for it.
#[derive(Clone, Copy, Debug)]
pub struct Divisor {
    /// What it divides by.
    pub value: usize,
    /// `usize::MAX / value`.
    pub reciprocal: usize,
}

impl Divisor {
    /// `value` is not 0.
    #[inline]
    pub const fn new(value: usize) -> Self {
        Self { value, reciprocal: usize::MAX / value }
    }

    /// The quotient and the remainder.
    #[inline(always)]
    pub fn divide(self, dividend: usize) -> (usize, usize) {
        // The estimate is the quotient, or one less.
        let estimate = ((dividend as u128).wrapping_mul(self.reciprocal as u128) >> usize::BITS) as usize;
        let rest = dividend.wrapping_sub(estimate.wrapping_mul(self.value));
        if rest >= self.value { (estimate.wrapping_add(1), rest.wrapping_sub(self.value)) } else { (estimate, rest) }
    }

    /// The remainder alone, which on a GPU a precheck can follow.
    #[inline(always)]
    pub fn remainder(self, dividend: usize, on_gpu: bool) -> usize {
        match on_gpu {
            true => intrinsics::remainder(dividend as u64, self.value as u64, self.reciprocal as u64) as usize,
            false => self.divide(dividend).1,
        }
    }
}
