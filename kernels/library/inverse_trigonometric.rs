//! Inverse trigonometric functions. Each result is a number of right angles plus or minus a small angle.

use super::exponential::reciprocal_term;
use super::float::Float;
use super::pair::Pair;

/// `count * π/2 + angle`, where `count` is 0, 1 or 2.
#[inline(always)]
fn add_right_angles<F: Float>(count: F, angle: Pair<F>) -> F {
    let sum = Pair::ordered_sum(count * F::HALF_PI.high, angle.high);
    sum.high + (count.mul_add(F::HALF_PI.low, sum.low) + angle.low)
}

/// `asin size` up to 1/2. Beyond that, where the flag is set, `acos size`, which is `2 asin √((1 - size) / 2)`.
#[inline(always)]
fn asin_or_acos<F: Float>(size: F) -> (Pair<F>, bool) {
    let complement = size > F::of(0.5);
    let (leading, square) = if complement {
        let square = size.mul_add(F::of(-0.5), F::of(0.5));
        let root = square.sqrt();
        let high = root + root;
        // The tiny term keeps the reciprocal finite where the root is zero.
        let low = root.mul_add(-root, square) * (root + F::power_of_two(-F::BIAS / 2)).reciprocal();
        (Pair { high, low }, square)
    } else {
        (Pair { high: size, low: F::ZERO }, size * size)
    };
    let low = (leading.high * square).mul_add(square.polynomial(F::ASIN), leading.low);
    (Pair { high: leading.high, low }, complement)
}

#[inline(always)]
pub fn asin<F: Float>(x: F) -> F {
    let (angle, complement) = asin_or_acos(x.abs());
    add_right_angles(if complement { F::ONE } else { F::ZERO }, angle.negated_if(complement)).copysign(x)
}

#[inline(always)]
pub fn acos<F: Float>(x: F) -> F {
    let (angle, complement) = asin_or_acos(x.abs());
    let negative = x < F::ZERO;
    let axis = if negative { F::of(2.0) } else { F::ZERO };
    add_right_angles(if complement { axis } else { F::ONE }, angle.negated_if(complement == negative))
}

/// `atan slope` for `0 ≤ slope ≤ 1`.
#[inline(always)]
fn atan_reduced<F: Float>(slope: F) -> Pair<F> {
    // Programs write π as `4 atan 1`, so that one is correctly rounded.
    if slope == F::ONE {
        return Pair { high: F::HALF_PI.high * F::of(0.5), low: F::HALF_PI.low * F::of(0.5) };
    }
    let square = slope * slope;
    Pair { high: slope, low: slope * square * square.polynomial(F::ATAN) }
}

#[inline(always)]
pub fn atan<F: Float>(x: F) -> F {
    let size = x.abs();
    let steep = size > F::ONE;
    let (count, slope) = if steep { (F::ONE, reciprocal_term(size)) } else { (F::ZERO, size) };
    add_right_angles(count, atan_reduced(slope).negated_if(steep)).copysign(x)
}

#[inline(always)]
pub fn atan2<F: Float>(y: F, x: F) -> F {
    let steep = y.abs() > x.abs();
    let (small, large) = if steep { (x.abs(), y.abs()) } else { (y.abs(), x.abs()) };
    // Two zeros lie on an axis, and two infinities on a diagonal.
    let tie = if large == F::ZERO { F::ZERO } else { F::ONE };
    let slope = if small == large { tie } else { small / large };
    let negative = x.is_sign_negative();
    let axis = if negative { F::of(2.0) } else { F::ZERO };
    add_right_angles(if steep { F::ONE } else { axis }, atan_reduced(slope).negated_if(steep != negative)).copysign(y)
}
