//! Operations that give the host's result bit for bit.

use super::float::Float;

/// `x % y` for `0 < y ≤ x`, given their quotient, which must be less than `2^PRECISION`.
#[inline(always)]
fn remainder<F: Float>(x: F, y: F, quotient: F) -> F {
    // Rounding can only have raised the quotient to the next integer. Either way the difference is exact.
    let difference = quotient.trunc().mul_add(-y, x);
    if difference < F::ZERO { difference + y } else { difference }
}

#[inline(always)]
pub fn fmod<F: Float>(x: F, y: F) -> F {
    let (dividend, divisor) = (x.abs(), y.abs());
    if dividend < divisor {
        return x;
    }
    let quotient = dividend / divisor;
    let size = if quotient < F::power_of_two(F::PRECISION) {
        remainder(dividend, divisor, quotient)
    } else {
        long_remainder(dividend, divisor)
    };
    size.copysign(x)
}

/// Long division, where each digit is almost a whole significand.
#[cold]
#[inline(never)]
fn long_remainder<F: Float>(mut dividend: F, divisor: F) -> F {
    if !(dividend < F::INFINITY && divisor > F::ZERO) {
        return F::NAN;
    }
    let (significand, lowest) = divisor.split(1.0);
    while dividend >= divisor {
        let multiple = significand.scaled(lowest.max(dividend.split(1.0).1 - (F::PRECISION - 2)));
        dividend = remainder(dividend, multiple, dividend / multiple);
    }
    dividend
}

#[inline(always)]
pub fn fdim<F: Float>(x: F, y: F) -> F {
    if x <= y { F::ZERO } else { x - y }
}

/// No method of std calls this, but LLVM makes it of `2.0.powf(n as f64)`.
#[inline(always)]
pub fn ldexp<F: Float>(x: F, shift: i32) -> F {
    let size = x.abs();
    let (significand, exponent) = size.split(1.0);
    let exponent = exponent.saturating_add(shift).clamp(-F::BIAS - F::PRECISION - 1, F::BIAS + 1);
    if size > F::ZERO && size < F::INFINITY { significand.scaled(exponent).copysign(x) } else { x }
}

/// Multiplies in the host's order: by the squares of `x`, from the lowest bit of the power up.
#[inline(always)]
pub fn powi<F: Float>(x: F, power: i32) -> F {
    let (mut square, mut bits) = (x, power.unsigned_abs());
    let mut product = if bits & 1 == 0 { F::ONE } else { x };
    while bits > 1 {
        bits >>= 1;
        square = square * square;
        if bits & 1 != 0 {
            product = product * square;
        }
    }
    if power < 0 { F::ONE / product } else { product }
}
