//! What `fast_math` uses. These give up the last bits, but not NaN, infinity or subnormal numbers.

use std::f32::consts::{FRAC_1_PI, LN_2, LOG2_10, LOG2_E, LOG10_2};

use super::coefficients::{Coefficients, ERF_TAIL};
use super::float::Float;
use super::pair::Pair;
use super::{exponential, hardware, power, trigonometric};

#[inline(always)]
pub fn expf(x: f32) -> f32 {
    hardware::exp2(x * LOG2_E)
}

#[inline(always)]
pub fn exp10f(x: f32) -> f32 {
    hardware::exp2(x * LOG2_10)
}

#[inline(always)]
pub fn logf(x: f32) -> f32 {
    hardware::log2(x) * LN_2
}

#[inline(always)]
pub fn log10f(x: f32) -> f32 {
    hardware::log2(x) * LOG10_2
}

#[inline(always)]
pub fn powf(x: f32, y: f32) -> f32 {
    let logarithm = hardware::log2_flushed(x);
    // A large power would magnify the logarithm's error too much.
    if (logarithm.abs() < f32::INFINITY) & (y.abs() <= 64.0) {
        hardware::exp2(y * logarithm)
    } else {
        power::pow_general(x, y)
    }
}

#[inline(always)]
pub fn tanhf(x: f32) -> f32 {
    exponential::tanh_from(x, |x| hardware::exp2_flushed(x * LOG2_E))
}

/// `x` less the nearest whole number of turns, since the hardware is accurate only for small angles.
#[inline(always)]
fn within_a_turn(x: f32) -> f32 {
    if trigonometric::is_huge(x) {
        let (r, quadrant) = trigonometric::reduce(x);
        return (((quadrant + 2) & 3) as f32 - 2.0).mul_add(f32::HALF_PI.high, r);
    }
    let (turns, _) = x.nearest_product(0.5 * FRAC_1_PI);
    turns.mul_add(-4.0 * f32::HALF_PI.low, turns.mul_add(-4.0 * f32::HALF_PI.high, x))
}

#[inline(always)]
pub fn sinf(x: f32) -> f32 {
    let sine = hardware::sin(within_a_turn(x));
    // The hardware's error is absolute, and would swamp `sin(x) / x`.
    if x.abs() < 1.0 / 128.0 { x } else { sine }
}

#[inline(always)]
pub fn cosf(x: f32) -> f32 {
    hardware::cos(within_a_turn(x))
}

/// The hardware's cosine may be zero, or have the wrong sign, near a pole. So this keeps the polynomials.
#[inline(always)]
pub fn tanf(x: f32) -> f32 {
    let (r, quadrant) = trigonometric::reduce(x);
    let (sine, cosine) = trigonometric::sin_cos_reduced(r);
    let (dividend, divisor) = if quadrant & 1 == 0 { (sine, cosine) } else { (-cosine, sine) };
    dividend * divisor.reciprocal()
}

/// Below this, `erf` is a polynomial.
const ERF_SERIES_LIMIT: f32 = 0.75;

#[inline(always)]
pub fn erff(x: f32) -> f32 {
    let series = x * (x * x).polynomial(f32::ERF);
    let tail = 1.0 - hardware::exp2_flushed(x.abs().min(4.0).polynomial(ERF_TAIL));
    if x.abs() >= ERF_SERIES_LIMIT { tail.copysign(x) } else { series }
}

#[inline(always)]
pub fn erf(x: f64) -> f64 {
    if x.abs() >= ERF_SERIES_LIMIT.into() {
        (1.0 - erfc(x.abs())).copysign(x)
    } else {
        x * (x * x).polynomial(f64::ERF)
    }
}

#[inline(always)]
pub fn erfcf(x: f32) -> f32 {
    erfc_from(x, 10.5, expf)
}

#[inline(always)]
pub fn erfc(x: f64) -> f64 {
    erfc_from(x, 27.5, exponential::exp)
}

/// `erfc x`, which underflows before `limit`, with the given way to find `e^x`.
#[inline(always)]
fn erfc_from<F: Float>(x: F, limit: F, exp: impl Fn(F) -> F) -> F {
    let size = if x.abs() > limit { limit } else { x.abs() };
    let reciprocal = (size + F::of(3.0)).reciprocal();
    let factor = ((size - F::of(3.0)) * reciprocal).polynomial(F::ERFC) * reciprocal;
    let square = Pair::product(size, size);
    let tail = factor.mul_add(-square.low, factor) * exp(-square.high);
    if x < F::ZERO { F::of(2.0) - tail } else { tail }
}
