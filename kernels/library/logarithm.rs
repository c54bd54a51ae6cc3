//! Logarithms.
//!
//! An argument is split as `(1 + f) * 2^exponent`, with `1 + f` between √½ and √2. Then `ln(1 + f)` is
//! `2 atanh(u / 2)` with `u = 2f / (2 + f)`, whose series converges quickly.

use std::f64::consts::FRAC_1_SQRT_2;

use super::coefficients::LOG_DIRECT;
use super::float::Float;
use super::hardware;
use super::pair::Pair;

/// `2f / (2 + f)`.
#[inline(always)]
fn ratio<F: Float>(f: F) -> Pair<F> {
    let half = f * F::of(0.5);
    let reciprocal = (F::ONE + half).reciprocal();
    let high = f * reciprocal;
    Pair { high, low: high.mul_add(-half, f - high) * reciprocal }
}

/// `logarithm + exponent * ln 2`, where `|logarithm| ≤ ln 2 / 2`.
#[inline(always)]
fn add_exponent<F: Float>(logarithm: Pair<F>, exponent: i32) -> Pair<F> {
    let exponent = F::from_i32(exponent);
    let high = exponent.mul_add(F::LN_2.high, logarithm.high);
    let error = exponent.mul_add(F::LN_2.high, -high) + logarithm.high;
    Pair { high, low: exponent.mul_add(F::LN_2.low, error + logarithm.low) }
}

/// `ln((1 + f) * 2^exponent)`, to a few bits more than `F` has.
#[inline(always)]
fn log_of_parts<F: Float>(f: F, exponent: i32) -> Pair<F> {
    let u = ratio(f);
    let square = u.high * u.high;
    add_exponent(Pair { high: u.high, low: (square * u.high).mul_add(square.polynomial(F::LOG), u.low) }, exponent)
}

/// `ln(significand * 2^exponent)`, to about 12 bits more than `F` has: `pow` multiplies its error by up to 745.
#[inline(always)]
pub fn log_extended<F: Float>((significand, exponent): (F, i32)) -> Pair<F> {
    let u = ratio(significand - F::ONE);
    let square = Pair::product(u.high, u.high);
    let cube = square.times(u.high);
    let factor = Pair::fused(square.high, square.high.polynomial(F::LOG_EXTENDED), F::TWELFTH.high);
    let sum = Pair::fused(cube.high, factor.high, u.high);
    let slope = square.high.polynomial(&[F::ONE, F::of(0.25), F::of(0.0625)]);
    let low = cube.high.mul_add(factor.low + F::TWELFTH.low, cube.low.mul_add(factor.high, sum.low));
    add_exponent(Pair { high: sum.high, low: u.low.mul_add(slope, low) }, exponent)
}

/// `result`, or the logarithm of `x` if that is not finite.
#[inline(always)]
fn with_special_cases<F: Float>(x: F, result: F) -> F {
    let result = if x < F::INFINITY { result } else { x };
    let result = if x < F::ZERO { F::NAN } else { result };
    if x == F::ZERO { -F::INFINITY } else { result }
}

#[inline(always)]
fn log_pair<F: Float>(x: F) -> Pair<F> {
    let (significand, exponent) = x.split(FRAC_1_SQRT_2);
    log_of_parts(significand - F::ONE, exponent)
}

#[inline(always)]
pub fn log(x: f64) -> f64 {
    with_special_cases(x, log_pair(x).rounded())
}

/// For so few bits, a polynomial in `f` itself is cheaper than the ratio.
#[inline(always)]
pub fn logf(x: f32) -> f32 {
    let (normal, shift) = x.normalised();
    let (significand, exponent) = normal.split_normal(FRAC_1_SQRT_2);
    let f = significand - 1.0;
    let reduced = (f * f.polynomial(LOG_DIRECT)).mul_add(f, f);
    let result = ((exponent + shift) as f32).mul_add(std::f32::consts::LN_2, reduced);
    // The hardware gives all the special cases in one instruction.
    let special = hardware::log2_flushed(normal);
    if special.abs() < f32::INFINITY { result } else { special }
}

#[inline(always)]
pub fn log2<F: Float>(x: F) -> F {
    with_special_cases(x, log_pair(x).rounded_product(F::LOG2_E))
}

#[inline(always)]
pub fn log10<F: Float>(x: F) -> F {
    with_special_cases(x, log_pair(x).rounded_product(F::LOG10_E))
}

#[inline(always)]
pub fn log1p<F: Float>(x: F) -> F {
    let sum = Pair::sum(F::ONE, x);
    let (significand, exponent) = sum.high.split_normal(FRAC_1_SQRT_2);
    let (f, correction) = if exponent == 0 {
        (x, F::ZERO)
    } else {
        (significand - F::ONE, sum.low * sum.high.min(F::power_of_two(F::BIAS / 2)).reciprocal())
    };
    let logarithm = log_of_parts(f, exponent);
    let result = with_special_cases(sum.high, logarithm.high + (logarithm.low + correction));
    if x.abs() < F::power_of_two(-F::PRECISION) { x } else { result }
}

/// `ln(1 + rest)`, where `rest` stands for `x + sqrt(x² ± 1) - 1`. For a large `x` that is `2x`, which may overflow.
#[inline(always)]
fn inverse_hyperbolic<F: Float>(x: F, rest: F) -> F {
    let is_large = x >= F::power_of_two(F::PRECISION);
    log1p(if is_large { x } else { rest }) + if is_large { F::LN_2.high } else { F::ZERO }
}

/// The standard library calls it from Rust 1.96 on, as it does [`acosh`].
#[inline(always)]
pub fn asinh<F: Float>(x: F) -> F {
    let size = x.abs();
    let root = size.mul_add(size, F::ONE).sqrt();
    inverse_hyperbolic(size, size.mul_add(size / (F::ONE + root), size)).copysign(x)
}

#[inline(always)]
pub fn acosh<F: Float>(x: F) -> F {
    let excess = x - F::ONE;
    let root = excess.mul_add(excess, excess + excess).sqrt();
    // Just above 1 the root is nearly all of the result, so its rounding error is taken back.
    let residual = excess.mul_add(excess, root.mul_add(-root, excess + excess));
    let correction = if root > F::ZERO { residual * (root + root).reciprocal() } else { F::ZERO };
    let result = inverse_hyperbolic(x, root + (excess + correction));
    if x < F::ONE { F::NAN } else { result }
}
