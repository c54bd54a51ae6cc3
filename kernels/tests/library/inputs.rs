//! Seeded arguments. They are all `f64`, which holds every `f32`.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2, FRAC_PI_4, LN_2, PI, SQRT_2};
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    F32,
    F64,
}

impl Format {
    pub fn precision(self) -> i32 {
        if self == Self::F32 { 24 } else { 53 }
    }

    pub fn bias(self) -> i32 {
        if self == Self::F32 { 127 } else { 1023 }
    }

    pub fn round(self, x: f64) -> f64 {
        if self == Self::F32 { (x as f32).into() } else { x }
    }

    /// The natural logarithms of the smallest and the largest number, and a little beyond.
    pub fn logarithms(self) -> Range<f64> {
        f64::from(-self.bias() - self.precision() - 2) * LN_2..f64::from(self.bias() + 3) * LN_2
    }

    /// `x` and the numbers on either side.
    pub fn around(self, x: f64) -> [f64; 3] {
        match self {
            Self::F32 => [(x as f32).next_down(), x as f32, (x as f32).next_up()].map(f64::from),
            Self::F64 => [x.next_down(), x, x.next_up()],
        }
    }

    /// The cases that C's standard singles out, with either sign.
    pub fn specials(self) -> Vec<f64> {
        let limits = match self {
            Self::F32 => [f32::from_bits(1), f32::MIN_POSITIVE, f32::MAX].map(f64::from),
            Self::F64 => [f64::from_bits(1), f64::MIN_POSITIVE, f64::MAX],
        };
        let [below_one, _, above_one] = self.around(1.0);
        let largest_odd = 2f64.powi(self.precision()) - 1.0;
        let common = [0.0, 0.5, below_one, 1.0, above_one, 2.0, 2.5, 3.0, largest_odd, f64::INFINITY, f64::NAN];
        common.into_iter().chain(limits).flat_map(|x| [x, -x]).collect()
    }

    /// The special cases, and both sides of each place where an algorithm changes or a result leaves the range.
    pub fn edges(self) -> Vec<f64> {
        let (bias, precision) = (self.bias(), self.precision());
        let joins = [0.5, 0.75, 4.0, FRAC_1_SQRT_2, SQRT_2, SQRT_2 - 1.0, LN_2 / 2.0, FRAC_PI_4, PI, 1e5, 2e9];
        let limits = [bias - 1, bias, bias + 1, bias + 2, bias + precision - 2, bias + precision - 1, precision]
            .into_iter()
            .flat_map(|exponent| [1.0, LN_2, 2f64.log10()].map(|unit| f64::from(exponent) * unit));
        // The f32 and the f64 that are nearest to a multiple of π/2.
        let hardest = [16_367_173.0 * 2f64.powi(72), 6_381_956_970_095_103.0 * 2f64.powi(797)];
        let right_angles = (1..200).chain((8..31).map(|bits| (1 << bits) + 1)).map(|n| f64::from(n) * FRAC_PI_2);
        let centres = joins.into_iter().chain(limits).chain(hardest).chain(right_angles);
        centres.flat_map(|x| self.around(x)).flat_map(|x| [x, -x]).chain(self.specials()).collect()
    }
}

pub fn samples() -> usize {
    std::env::var("MATHS_SAMPLES").map_or(1000, |text| text.parse().expect("MATHS_SAMPLES must be a count"))
}

/// The SplitMix64 generator.
pub struct Random(pub u64);

impl Random {
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    /// Uniform in the range, with all the low bits random even near zero.
    pub fn within(&mut self, range: Range<f64>) -> f64 {
        let x = range.start + (range.end - range.start) * (self.bits() as f64 / 2f64.powi(64));
        f64::from_bits(x.to_bits() ^ (self.bits() & 0xff))
    }

    /// At least `samples()` numbers of either sign, going through every binade in turn, the subnormal ones too.
    pub fn binades(&mut self, format: Format) -> Vec<f64> {
        let exponents = 2 - format.bias() - format.precision()..=format.bias();
        let count = samples().max(exponents.clone().count());
        let mut draw = |exponent: i32| {
            let size = self.within(1.0..2.0) * f64::from(exponent).exp2();
            format.round(if self.bits() & 1 == 0 { size } else { -size })
        };
        exponents.cycle().take(count).map(&mut draw).collect()
    }

    /// The edges, every binade, and `samples()` numbers in each of the ranges.
    pub fn sweep(&mut self, format: Format, ranges: &[Range<f64>]) -> Vec<f64> {
        let mut all = [format.edges(), self.binades(format)].concat();
        for range in ranges {
            all.extend((0..samples()).map(|_| format.round(self.within(range.clone()))));
        }
        all
    }

    /// Every pair of special cases, and every binade with a partner of like size and one of any size.
    pub fn pairs(&mut self, format: Format) -> Vec<(f64, f64)> {
        let specials = format.specials();
        let mut all: Vec<_> = specials.iter().flat_map(|&x| specials.iter().map(move |&y| (x, y))).collect();
        let binades = self.binades(format);
        for &x in &binades {
            all.push((x, format.round(x * self.within(-3.0..3.0))));
            all.push((x, binades[self.bits() as usize % binades.len()]));
        }
        all
    }
}
