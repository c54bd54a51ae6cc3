//! Exponentials and hyperbolic functions.

use std::f64::consts::LN_2;

use super::float::Float;
use super::pair::Pair;

/// The binary exponents beyond which a result is certainly zero, or infinite even when halved.
#[inline(always)]
fn exponent_limits<F: Float>() -> (f64, f64) {
    (f64::from(-F::BIAS - F::PRECISION - 1), f64::from(F::BIAS + 3))
}

/// Brings the power `x`, of a base whose binary logarithm is given, into the range that `scaled` can take.
#[inline(always)]
pub fn limit_power<F: Float>(x: F, log2_of_base: f64) -> F {
    let (low, high) = exponent_limits::<F>();
    x.limited(F::of(low / log2_of_base), F::of(high / log2_of_base))
}

/// `e^r` for `|r| ≤ ln 2 / 2`.
#[inline(always)]
fn exp_reduced<F: Float>(r: F) -> F {
    r.polynomial(F::EXP).mul_add(r, F::ONE).mul_add(r, F::ONE)
}

/// `e^x * 2^shift`.
#[inline(always)]
fn exp_shifted<F: Float>(x: F, shift: i32) -> F {
    let x = limit_power(x, 1.0 / LN_2);
    let (multiple, exponent) = x.nearest_product(F::LOG2_E.high);
    let r = multiple.mul_add(-F::LN_2.low, multiple.mul_add(-F::LN_2.high, x));
    exp_reduced(r).scaled(exponent.wrapping_add(shift))
}

/// `e^x` as `(1 + fraction) * 2^exponent`, with the given polynomial. `x` must be limited.
#[inline(always)]
fn exp_parts<F: Float>(x: Pair<F>, polynomial: &[F]) -> (Pair<F>, i32) {
    let (multiple, exponent) = x.high.nearest_product(F::LOG2_E.high);
    let high = multiple.mul_add(-F::LN_2.high, x.high);
    let low = multiple.mul_add(-F::LN_2.low, x.low);
    let r = high + low;
    (Pair { high, low: (r * r).mul_add(r.polynomial(polynomial), low) }, exponent)
}

/// `e^x` as `significand * 2^exponent`, within 1 ulp, so that exact powers come out exact. `x` must be limited.
#[inline(always)]
pub fn exp_of_pair<F: Float>(x: Pair<F>) -> (F, i32) {
    let (fraction, exponent) = exp_parts(x, F::EXP);
    (F::ONE + fraction.rounded(), exponent)
}

#[inline(always)]
pub fn exp<F: Float>(x: F) -> F {
    exp_shifted(x, 0)
}

#[inline(always)]
pub fn exp2<F: Float>(x: F) -> F {
    let x = limit_power(x, 1.0);
    let (integer, exponent) = x.nearest_product(F::ONE);
    exp_reduced((x - integer) * F::LN_2.high).scaled(exponent)
}

#[inline(always)]
pub fn exp10<F: Float>(x: F) -> F {
    let (significand, exponent) = exp_of_pair(F::LN_10.times(limit_power(x, std::f64::consts::LOG2_10)));
    significand.scaled(exponent)
}

#[inline(always)]
pub fn expm1<F: Float>(x: F) -> F {
    let (lowest, highest) = (f64::from(-F::PRECISION - 3), f64::from(F::BIAS) + 1.25);
    let limited = x.limited(F::of(lowest * LN_2), F::of(highest * LN_2));
    let (fraction, exponent) = exp_parts(Pair { high: limited, low: F::ZERO }, F::EXPM1);
    // Half the result is formed first, because 2^exponent may overflow where the result does not.
    let scale = F::power_of_two(exponent.wrapping_sub(1));
    let half = scale.mul_add(fraction.low, scale.mul_add(fraction.high, scale - F::of(0.5)));
    if x.abs() < F::power_of_two(-F::PRECISION) { x } else { half + half }
}

/// `1 / x` for `x ≥ 1/2`, as a term to be added to something no less than 1. So a huge `x` need not be right.
#[inline(always)]
pub fn reciprocal_term<F: Float>(x: F) -> F {
    x.min(F::power_of_two(F::BIAS / 2)).reciprocal()
}

/// `x + x³ P(x²)`, for `x ≥ 0`.
#[inline(always)]
pub fn odd_series<F: Float>(x: F, polynomial: &[F]) -> F {
    let square = x * x;
    (square * square.polynomial(polynomial)).mul_add(x, x)
}

#[inline(always)]
pub fn sinh<F: Float>(x: F) -> F {
    let size = x.abs();
    let result = if size < F::ONE {
        odd_series(size, F::SINH)
    } else {
        let half = exp_shifted(size, -1);
        reciprocal_term(half).mul_add(F::of(-0.25), half)
    };
    result.copysign(x)
}

#[inline(always)]
pub fn cosh<F: Float>(x: F) -> F {
    let half = exp_shifted(x.abs(), -1);
    let result = reciprocal_term(half).mul_add(F::of(0.25), half);
    // Callers take `acosh` of this, or the root of its square less 1.
    if result < F::ONE { F::ONE } else { result }
}

#[inline(always)]
pub fn tanh<F: Float>(x: F) -> F {
    tanh_from(x, exp)
}

/// `tanh x`, with the given way to find `e^x`.
#[inline(always)]
pub fn tanh_from<F: Float>(x: F, exp: impl Fn(F) -> F) -> F {
    let size = x.abs();
    let result = if size >= F::of(0.75) {
        reciprocal_term(exp(size + size) + F::ONE).mul_add(F::of(-2.0), F::ONE)
    } else {
        odd_series(size, F::TANH)
    };
    result.copysign(x)
}
