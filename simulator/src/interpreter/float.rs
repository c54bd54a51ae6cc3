//! IEEE 754 arithmetic in all four rounding modes, which the host's instructions do not offer to Rust.
//!
//! Operands are `f64`s, which hold every narrower number exactly. Results are the bits of a [`Format`].

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    Zero,
    Down,
    Up,
}

impl Rounding {
    pub fn to_integer(self, x: f64) -> f64 {
        match self {
            Self::Nearest => x.round_ties_even(),
            Self::Zero => x.trunc(),
            Self::Down => x.floor(),
            Self::Up => x.ceil(),
        }
    }
}

/// A binary format, by its width in bits: 16, 32 or 64.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format(pub u32);

impl Format {
    fn fraction_bits(self) -> u32 {
        match self.0 {
            16 => 10,
            32 => 23,
            _ => 52,
        }
    }

    pub fn sign(self) -> u64 {
        1 << (self.0 - 1)
    }

    fn infinity(self) -> u64 {
        self.sign() - (1 << self.fraction_bits())
    }

    /// The exponent of the least normal number.
    fn least_exponent(self) -> i32 {
        2 - (1 << (self.0 - self.fraction_bits() - 2))
    }

    /// What the GPU gives for an invalid operation, and in the narrower formats for every NaN.
    pub fn nan(self) -> u64 {
        if self.0 == 64 { 0xfff8 << 48 } else { self.sign() - 1 }
    }

    /// Turns a subnormal number into a zero of its sign.
    pub fn flush(self, bits: u64) -> u64 {
        if bits & self.infinity() == 0 { bits & self.sign() } else { bits }
    }

    #[inline]
    pub fn value(self, bits: u64) -> f64 {
        match self.0 {
            64 => f64::from_bits(bits),
            32 => f32::from_bits(bits as u32).into(),
            _ => {
                let magnitude = match bits & 0x7fff {
                    0x7c00 => f64::INFINITY,
                    0x7c01.. => f64::NAN,
                    // The same fields in an `f64` stand for a number that is smaller by the difference in bias.
                    fields => f64::from_bits(fields << 42) * f64::from_bits((1023 + 1008) << 52),
                };
                if bits & 0x8000 == 0 { magnitude } else { -magnitude }
            }
        }
    }

    #[inline]
    pub fn round(self, x: f64, rounding: Rounding) -> u64 {
        match self.0 {
            64 => x.to_bits(),
            _ if x.is_nan() => self.nan(),
            32 if rounding == Rounding::Nearest => (x as f32).to_bits().into(),
            _ if x.is_infinite() => self.infinity() | if x < 0.0 { self.sign() } else { 0 },
            _ => Exact::new(x).round(self, rounding),
        }
    }

    #[inline]
    pub fn round_integer(self, number: i128, rounding: Rounding) -> u64 {
        if number.unsigned_abs() < 1 << f64::MANTISSA_DIGITS {
            return self.round(number as i64 as f64, rounding);
        }
        Exact { negative: number < 0, significand: number.unsigned_abs(), exponent: 0 }.round(self, rounding)
    }

    pub fn add(self, a: f64, b: f64, rounding: Rounding) -> u64 {
        self.fused(a, 1.0, b, rounding)
    }

    pub fn multiply(self, a: f64, b: f64, rounding: Rounding) -> u64 {
        // Only a zero of the product's own sign changes no product.
        self.fused(a, b, if a.is_sign_negative() == b.is_sign_negative() { 0.0 } else { -0.0 }, rounding)
    }

    /// `a * b + c`, rounded once.
    pub fn fused(self, a: f64, b: f64, c: f64, rounding: Rounding) -> u64 {
        if !(a.is_finite() && b.is_finite() && c.is_finite()) {
            return self.round(a.mul_add(b, c), rounding);
        }
        let (a, b) = (Exact::new(a), Exact::new(b));
        let product = Exact {
            negative: a.negative != b.negative,
            significand: a.significand * b.significand,
            exponent: a.exponent + b.exponent,
        };
        product.add(Exact::new(c), rounding).round(self, rounding)
    }

    pub fn divide(self, a: f64, b: f64, rounding: Rounding) -> u64 {
        if !(a.is_finite() && b.is_finite()) || a == 0.0 || b == 0.0 {
            return self.round(a / b, rounding);
        }
        let (a, b) = (Exact::new(a).widen(), Exact::new(b));
        let significand = (a.significand / b.significand) | u128::from(a.significand % b.significand != 0);
        Exact { negative: a.negative != b.negative, significand, exponent: a.exponent - b.exponent }
            .round(self, rounding)
    }

    pub fn square_root(self, a: f64, rounding: Rounding) -> u64 {
        if !a.is_finite() || a <= 0.0 {
            return self.round(a.sqrt(), rounding);
        }
        let a = Exact::new(a).widen();
        let square = a.significand << (a.exponent & 1);
        let root = square.isqrt();
        let significand = root | u128::from(root * root != square);
        Exact { negative: false, significand, exponent: a.exponent >> 1 }.round(self, rounding)
    }
}

/// A finite number. Where bits have been dropped, far below any format's last, the lowest bit is set in their place.
#[derive(Clone, Copy)]
struct Exact {
    negative: bool,
    significand: u128,
    exponent: i32,
}

impl Exact {
    fn new(x: f64) -> Self {
        let (field, fraction) = ((x.to_bits() >> 52 & 0x7ff) as i32, x.to_bits() & ((1 << 52) - 1));
        let significand = (fraction | u64::from(field != 0) << 52).into();
        Self { negative: x.is_sign_negative(), significand, exponent: field.max(1) - 1075 }
    }

    /// Moves the highest bit to position 125, which leaves room for a carry. It is not zero.
    fn widen(self) -> Self {
        let shift = self.significand.leading_zeros() - 2;
        Self { significand: self.significand << shift, exponent: self.exponent - shift as i32, ..self }
    }

    fn add(self, other: Self, rounding: Rounding) -> Self {
        let mut sum = match (self.significand, other.significand) {
            (_, 0) => self,
            (0, _) => other,
            _ => {
                let mut pair = [self.widen(), other.widen()];
                pair.sort_by_key(|number| (number.exponent, number.significand));
                let [small, large] = pair;
                let shift = (large.exponent - small.exponent).min(127);
                let kept = small.significand >> shift;
                let addend = kept | u128::from(kept << shift != small.significand);
                let same = small.negative == large.negative;
                Self {
                    significand: if same { large.significand + addend } else { large.significand - addend },
                    ..large
                }
            }
        };
        if sum.significand == 0 && self.negative != other.negative {
            sum.negative = rounding == Rounding::Down;
        }
        sum
    }

    fn round(self, format: Format, rounding: Rounding) -> u64 {
        let sign = if self.negative { format.sign() } else { 0 };
        if self.significand == 0 {
            return sign;
        }
        let exponent = (self.exponent + self.significand.ilog2() as i32).max(format.least_exponent());
        let dropped = exponent - format.fraction_bits() as i32 - self.exponent;
        // What is dropped becomes a fraction of the last place, in which the top bit is a half.
        let (kept, rest) = match dropped {
            ..=0 => (self.significand << -dropped, 0),
            1..128 => (self.significand >> dropped, self.significand << (128 - dropped)),
            _ => (0, 1),
        };
        let outwards = rounding == if self.negative { Rounding::Down } else { Rounding::Up };
        let up = if rounding == Rounding::Nearest { rest | (kept & 1) > 1 << 127 } else { outwards && rest != 0 };
        // The leading bit of a normal number, and any carry, add to the exponent's field.
        let field = ((exponent - format.least_exponent()) as u128) << format.fraction_bits();
        let limit = format.infinity() - u64::from(rounding != Rounding::Nearest && !outwards);
        sign | (field + kept + u128::from(up)).min(limit.into()) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::{Format, Rounding};
    use crate::random::Random;

    /// Any bits, or few enough of them for ties, exact results and cancellation to be common.
    fn operand(random: &mut Random, format: Format) -> f64 {
        let bits = random.bits() >> (64 - format.0);
        let short = (random.below(64) as f64 - 32.0) * [1.0, f64::from(f32::EPSILON), f64::EPSILON][random.below(3)];
        [format.value(bits), format.value(bits >> 8), short][random.below(3)]
    }

    fn all(format: Format, [a, b, c]: [f64; 3], rounding: Rounding) -> [f64; 5] {
        let (sum, product) = (format.add(a, b, rounding), format.multiply(a, b, rounding));
        [sum, product, format.fused(a, b, c, rounding), format.divide(a, b, rounding), format.square_root(a, rounding)]
            .map(|bits| format.value(bits))
    }

    #[test]
    fn nearest_is_the_hosts_and_the_other_modes_enclose_it() {
        let mut random = Random(1);
        for format in [Format(32), Format(64)].into_iter().cycle().take(200_000) {
            let operands @ [a, b, c] = [(); 3].map(|()| operand(&mut random, format));
            let (x, y, z) = (a as f32, b as f32, c as f32);
            let host = match format.0 {
                32 => [x + y, x * y, x.mul_add(y, z), x / y, x.sqrt()].map(f64::from),
                _ => [a + b, a * b, a.mul_add(b, c), a / b, a.sqrt()],
            };
            let modes = [Rounding::Nearest, Rounding::Down, Rounding::Up, Rounding::Zero];
            let results = modes.map(|rounding| all(format, operands, rounding));
            for (index, host) in host.into_iter().enumerate() {
                let [nearest, down, up, zero] = results.map(|results| results[index]);
                let next = if format.0 == 32 { (down as f32).next_up().into() } else { down.next_up() };
                let right = nearest.to_bits() == host.to_bits()
                    && (host == down || host == up)
                    && (up == down || up == next)
                    && zero == if down < 0.0 { up } else { down };
                assert!(
                    right || (host.is_nan() && nearest.is_nan()),
                    "operation {index} of {operands:?} in {format:?}"
                );
            }
        }
    }
}
