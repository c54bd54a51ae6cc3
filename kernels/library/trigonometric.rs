//! Sine, cosine and tangent.
//!
//! An angle is reduced to `quadrant * π/2 + r`, with `|r|` at most about π/4. Only `quadrant % 4` matters.

use std::f64::consts::FRAC_2_PI;

use super::coefficients::TWO_OVER_PI;
use super::float::Float;
use super::pair::Pair;

/// Whether three terms of π/2 are too few to reduce `x`. NaN is not huge.
#[inline(always)]
pub fn is_huge<F: Float>(x: F) -> bool {
    x.abs() > F::of(if F::PRECISION > 24 { 2e9 } else { 1e5 })
}

#[inline(always)]
pub fn reduce<F: Float>(x: F) -> (F, i32) {
    if is_huge(x) {
        return reduce_huge_rounded(x);
    }
    let (multiple, quadrant) = x.nearest_product(F::of(FRAC_2_PI));
    let [first, second, third] = F::HALF_PI_TERMS;
    (multiple.mul_add(-third, multiple.mul_add(-second, multiple.mul_add(-first, x))), quadrant)
}

/// Two scalars come back in registers, where three would need the stack.
#[cold]
#[inline(never)]
fn reduce_huge_rounded<F: Float>(x: F) -> (F, i32) {
    let (r, quadrant) = reduce_huge(x);
    (r.high, quadrant)
}

/// Payne and Hanek's reduction: multiplies by only those bits of 2/π that affect the quadrant and the fraction.
#[inline(always)]
fn reduce_huge<F: Float>(x: F) -> (Pair<F>, i32) {
    const HALF_PI_TIMES_2_TO_63: u128 = 0xc90f_daa2_2168_c235;
    if x.abs() == F::INFINITY {
        return (Pair { high: F::NAN, low: F::NAN }, 0);
    }
    let implicit = 1 << (F::PRECISION - 1);
    let integer = u128::from((x.bits() & (implicit - 1)) | implicit);
    let exponent = (x.abs().high_word() >> F::EXPONENT_SHIFT) - F::BIAS - (F::PRECISION - 1);

    // |x| is integer * 2^exponent, so the bits before this one give whole turns.
    let start = (exponent + 62) as usize;
    let word = |index: usize| u128::from(TWO_OVER_PI[(start / 64 + index).min(TWO_OVER_PI.len() - 1)]);
    let times_window = |index| integer * ((((word(index) << 64) | word(index + 1)) << (start % 64)) >> 64);
    let turns = (times_window(0) << 64).wrapping_add(times_window(1)).wrapping_add(times_window(2) >> 64);
    let quadrant = (turns.wrapping_add(1 << 125) >> 126) as i32;
    let fraction = (turns << 2) as i128;

    // No float comes within 2^-63 of a multiple of π/2, so 64 significant bits remain.
    let size = fraction.unsigned_abs();
    let zeros = ((size >> 64) as u64).leading_zeros();
    let radians = ((((size << zeros) >> 64) * HALF_PI_TIMES_2_TO_63) >> 64) as u64;
    let low_bits = radians & (u64::MAX >> F::PRECISION);
    let unit = F::power_of_two(-63 - zeros as i32);
    let r = Pair::ordered_sum(F::from_u64(radians - low_bits) * unit, F::from_u64(low_bits) * unit);
    (r.negated_if((fraction < 0) != x.is_sign_negative()), if x.is_sign_negative() { -quadrant } else { quadrant })
}

/// The sine and cosine of a reduced angle.
#[inline(always)]
pub fn sin_cos_reduced<F: Float>(r: F) -> (F, F) {
    let square = r * r;
    // Adding zero makes the cube of -0 positive, and so keeps the sign of its sine.
    let cube = square.mul_add(r, F::ZERO);
    (cube.mul_add(square.polynomial(F::SIN), r), square.mul_add(square.polynomial(F::COS), F::ONE))
}

/// Evaluating both polynomials costs no more than selecting each coefficient, and `sin_cos` shares them.
#[inline(always)]
fn sin_in_quadrant<F: Float>(r: F, quadrant: i32) -> F {
    let (sine, cosine) = sin_cos_reduced(r);
    (if quadrant & 1 == 0 { sine } else { cosine }).negated_if(quadrant & 2 != 0)
}

#[inline(always)]
pub fn sin<F: Float>(x: F) -> F {
    let (r, quadrant) = reduce(x);
    sin_in_quadrant(r, quadrant)
}

#[inline(always)]
pub fn cos<F: Float>(x: F) -> F {
    let (r, quadrant) = reduce(x);
    sin_in_quadrant(r, quadrant.wrapping_add(1))
}

/// The tangent magnifies an error in `r`, so that is kept as a pair.
#[inline(always)]
pub fn tan<F: Float>(x: F) -> F {
    if is_huge(x) {
        return tan_huge(x);
    }
    let (multiple, quadrant) = x.nearest_product(F::of(FRAC_2_PI));
    let [first, second, third] = F::HALF_PI_TERMS;
    let product = Pair::product(multiple, -second);
    let sum = Pair::sum(multiple.mul_add(-first, x), product.high);
    let r = Pair::ordered_sum(sum.high, sum.low + multiple.mul_add(-third, product.low));
    if x.abs() < F::power_of_two(-F::PRECISION) { x } else { tan_in_quadrant(r, quadrant) }
}

#[cold]
#[inline(never)]
fn tan_huge<F: Float>(x: F) -> F {
    let (r, quadrant) = reduce_huge(x);
    tan_in_quadrant(r, quadrant)
}

#[inline(always)]
fn tan_in_quadrant<F: Float>(r: Pair<F>, quadrant: i32) -> F {
    let square = Pair::product(r.high, r.high);
    let mut sine = Pair::fused(square.high * r.high, square.high.polynomial(F::SIN), r.high);
    let mut cosine = Pair::fused(square.high, square.high.polynomial(F::COS), F::ONE);
    sine.low = r.low.mul_add(cosine.high, sine.low);
    cosine.low = r.low.mul_add(-sine.high, square.low.mul_add(F::of(-0.5), cosine.low));
    let odd = quadrant & 1 != 0;
    let (dividend, divisor) = if odd { (cosine, sine) } else { (sine, cosine) };
    dividend.rounded_quotient(divisor).negated_if(odd)
}
