//! Powers and roots.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::exponential::{exp_of_pair, limit_power};
use super::float::Float;
use super::hardware;
use super::logarithm::log_extended;
use super::pair::Pair;

#[inline(always)]
pub fn pow<F: Float>(x: F, y: F) -> F {
    let power = log_extended(x.split_normal(FRAC_1_SQRT_2)).times(y);
    let normal_words = F::power_of_two(1 - F::BIAS).high_word()..F::INFINITY.high_word();
    if normal_words.contains(&x.high_word()) & (power.high.abs() < F::of(f64::from(F::BIAS - 3) * LN_2)) {
        let (significand, exponent) = exp_of_pair(power);
        significand.scaled_normal(exponent)
    } else {
        pow_general(x, y)
    }
}

/// `pow` for any arguments, out of line so that the common case stays short.
#[cold]
#[inline(never)]
pub fn pow_general<F: Float>(x: F, y: F) -> F {
    if x == F::ONE || y == F::ZERO {
        return F::ONE;
    }
    let size = x.abs();
    let is_integer = |value: F| value.trunc() == value;
    if x.is_nan() || y.is_nan() || (x < F::ZERO && size < F::INFINITY && !is_integer(y)) {
        return F::NAN;
    }
    let result = if size == F::ONE {
        F::ONE
    } else if size == F::ZERO || size == F::INFINITY {
        if (size == F::ZERO) == (y < F::ZERO) { F::INFINITY } else { F::ZERO }
    } else {
        let power = log_extended(size.split(FRAC_1_SQRT_2)).times(y);
        let high = limit_power(power.high, LOG2_E);
        let low = if high == power.high { power.low } else { F::ZERO };
        let (significand, exponent) = exp_of_pair(Pair { high, low });
        significand.scaled(exponent)
    };
    result.negated_if(x.is_sign_negative() && is_integer(y) && !is_integer(y * F::of(0.5)))
}

#[inline(always)]
pub fn cbrt<F: Float>(x: F) -> F {
    let size = x.abs();
    let (significand, exponent) = size.split(1.0);
    let third = exponent / 3;
    let reduced = significand.scaled_normal(exponent - 3 * third);
    // The hardware's estimate has about 20 bits, and each Newton step with its slope adds nearly as many.
    let inverse_square = F::from_f32(hardware::exp2_flushed(hardware::log2_flushed(reduced.to_f32()) * (-2.0 / 3.0)));
    let slope = inverse_square * F::of(1.0 / 3.0);
    let improve = |root: F| {
        let square = Pair::product(root, root);
        square.low.mul_add(-root, square.high.mul_add(-root, reduced)).mul_add(slope, root)
    };
    let root = improve(reduced * inverse_square);
    let root = if F::PRECISION > 24 { improve(root) } else { root };
    if size > F::ZERO && size < F::INFINITY { root.scaled_normal(third).copysign(x) } else { x }
}

#[inline(always)]
pub fn hypot<F: Float>(x: F, y: F) -> F {
    let (x, y) = (x.abs(), y.abs());
    let (large, small) = if x < y { (y, x) } else { (x, y) };
    // Scaling keeps the larger square well inside the normal range.
    let shift = if large > F::power_of_two(F::BIAS / 3) {
        -(3 * F::BIAS / 4)
    } else if large < F::power_of_two(-F::BIAS / 3) {
        3 * F::BIAS / 4
    } else {
        0
    };
    let (large, small) = (large * F::power_of_two(shift), small * F::power_of_two(shift));
    let result = large.mul_add(large, small * small).sqrt() * F::power_of_two(-shift);
    if x == F::INFINITY || y == F::INFINITY { F::INFINITY } else { result }
}
