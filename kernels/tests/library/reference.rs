//! Elementary functions to about 90 bits, by plain series. They share no constant or method with the library.

use std::sync::LazyLock;

use crate::real::{Real, integer_and_shift};

const ONE: Real = Real::ONE;
pub static LN_2: LazyLock<Real> = LazyLock::new(|| odd_reciprocal_series(ONE.over(3), ONE.over(9)).scaled(1));
pub static LN_10: LazyLock<Real> = LazyLock::new(|| log(Real::of(10.0)));
static CIRCLE: LazyLock<Circle> = LazyLock::new(Circle::new);

struct Circle {
    pi: Real,
    /// `2^n mod 2π`.
    powers_of_two: Vec<Real>,
}

impl Circle {
    /// Works in fixed point: an integer limb, then 1280 bits of fraction, 32 to a limb.
    fn new() -> Self {
        fn multiply_and_subtract(limbs: &mut [i64; 41], factor: i64, term: &[i64; 41]) {
            let mut carry = 0;
            for index in (0..41).rev() {
                let value = limbs[index] * factor - term[index] + carry;
                (limbs[index], carry) = (value & 0xffff_ffff, value >> 32);
            }
        }
        let to_real = |limbs: &[i64; 41]| {
            (0..6).fold(Real::ZERO, |sum, index| sum + Real::new(false, limbs[index] as u128, -32 * index as i32))
        };

        // 2π = 4 + 1/3 (4 + 2/5 (4 + 3/7 (...))), which gains a bit with each term.
        let mut turn = [0; 41];
        for n in (1..1300).rev() {
            multiply_and_subtract(&mut turn, n, &[0; 41]);
            let mut remainder = 0;
            for limb in &mut turn {
                let value = (remainder << 32) + *limb;
                (*limb, remainder) = (value / (2 * n + 1), value % (2 * n + 1));
            }
            turn[0] += 4;
        }
        let (mut power, mut powers_of_two) = ([0; 41], Vec::new());
        power[0] = 1;
        for _ in 0..1024 {
            powers_of_two.push(to_real(&power));
            multiply_and_subtract(&mut power, 2, &[0; 41]);
            if power >= turn {
                multiply_and_subtract(&mut power, 1, &turn);
            }
        }
        Self { pi: to_real(&turn).scaled(-1), powers_of_two }
    }
}

/// Sums `first` and the terms that `next` makes from each term and the next one's number, until they are negligible.
fn series(first: Real, mut next: impl FnMut(Real, u32) -> Real) -> Real {
    let (mut sum, mut term, mut number) = (first, first, 0);
    while term.exponent > (sum.exponent - 95).max(-100_000) {
        number += 1;
        term = next(term, number);
        sum = sum + term;
    }
    sum
}

/// `x (1 + ratio / 3 + ratio² / 5 + ...)`.
fn odd_reciprocal_series(x: Real, ratio: Real) -> Real {
    let mut power = x;
    series(x, |_, n| {
        power = power * ratio;
        power.over(2 * n + 1)
    })
}

/// Arguments far outside the range of `f64` are taken as less extreme ones.
pub fn exp(x: Real) -> Real {
    let exponent = (x.to_f64() * std::f64::consts::LOG2_E).round();
    if exponent.abs() > 3000.0 {
        return ONE.scaled(3000 * exponent.signum() as i32);
    }
    (ONE + expm1(x - Real::of(exponent) * *LN_2)).scaled(exponent as i32)
}

pub fn expm1(x: Real) -> Real {
    if x.exponent < -1 { series(x, |term, n| (term * x).over(n + 1)) } else { exp(x) - ONE }
}

pub fn log(x: Real) -> Real {
    let exponent = (x * Real::of(1.4)).exponent;
    log1p(x.scaled(-exponent) - ONE) + Real::of(exponent.into()) * *LN_2
}

pub fn log1p(x: Real) -> Real {
    if x.exponent >= -1 {
        return log(ONE + x);
    }
    let ratio = x / (x + ONE.scaled(1));
    odd_reciprocal_series(ratio, ratio * ratio).scaled(1)
}

pub fn pow(x: f64, y: f64) -> Real {
    let size = exp(log(Real::of(x.abs())) * Real::of(y));
    if x < 0.0 && y % 2.0 != 0.0 { -size } else { size }
}

/// `sin(x + right_angles * π/2)`.
pub fn sin(x: f64, right_angles: i32) -> Real {
    let (integer, shift) = integer_and_shift(x);
    let size = (0..53).filter(|bit| (integer >> bit) & 1 == 1).fold(Real::ZERO, |sum, bit| {
        sum + usize::try_from(bit + shift).map_or(ONE.scaled(bit + shift), |index| CIRCLE.powers_of_two[index])
    });
    let angle = if x < 0.0 { -size } else { size };
    let multiple = (angle.to_f64() * std::f64::consts::FRAC_2_PI).round();
    let r = angle - Real::of(multiple) * CIRCLE.pi.scaled(-1);
    let (quadrant, ratio) = (multiple as i32 + right_angles, -(r * r));
    let value = match quadrant & 1 {
        0 => series(r, |term, n| (term * ratio).over(2 * n * (2 * n + 1))),
        _ => series(ONE, |term, n| (term * ratio).over(2 * n * (2 * n - 1))),
    };
    if quadrant & 2 == 0 { value } else { -value }
}

pub fn atan2(y: Real, x: Real) -> Real {
    if x.negative {
        return if y.negative { -CIRCLE.pi } else { CIRCLE.pi } - atan2(y, -x);
    }
    // Adding the radius to x halves the angle.
    let slope = y / (0..3).fold(x, |x, _| x + (x * x + y * y).sqrt());
    odd_reciprocal_series(slope, -(slope * slope)).scaled(3)
}

pub fn erf(x: Real) -> Real {
    if x.exponent >= 2 {
        return ONE - erfc(x);
    }
    let square = x * x;
    (series(x, |term, n| (term * square).scaled(1).over(2 * n + 1)) * exp(-square) / CIRCLE.pi.sqrt()).scaled(1)
}

pub fn erfc(x: Real) -> Real {
    if x.exponent < 2 {
        return ONE - erf(x);
    }
    // Laplace's continued fraction, as a numerator and a denominator.
    let (above, below) = (1..40)
        .rev()
        .fold((x.abs(), ONE), |(above, below), n| (x.abs() * above + Real::new(false, n, -1) * below, above));
    let tail = exp(-(x * x)) * below / (above * CIRCLE.pi.sqrt());
    if x.negative { ONE.scaled(1) - tail } else { tail }
}
