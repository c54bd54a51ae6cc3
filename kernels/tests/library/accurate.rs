//! The default functions are within 2 ulp everywhere, and agree with the host on every special case.

use std::ops::Range;

use crate::inputs::{Format, Random, samples};
use crate::library::exports::*;
use crate::real::Real;
use crate::reference::{self, LN_2, LN_10};

const ONE: Real = Real::ONE;

/// The distance in units of the last place of `exact`. Infinity counts as the first number past the largest.
pub fn ulps(format: Format, got: f64, exact: Real) -> f64 {
    if got.is_nan() {
        return f64::INFINITY;
    }
    let overflow = |negative| Real::new(negative, 1, format.bias() + 1);
    let got = if got.is_finite() { Real::of(got) } else { overflow(got < 0.0) };
    let exact = if exact.exponent > format.bias() { overflow(exact.negative) } else { exact };
    let binade = exact.exponent.clamp(1 - format.bias(), format.bias());
    (got - exact).abs().scaled(format.precision() - 1 - binade).to_f64()
}

/// Whether two results are the same, but for a NaN's payload.
pub fn same(a: f64, b: f64) -> bool {
    a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan())
}

struct Function<'a> {
    name: &'a str,
    /// Below 1, a result that can be represented must be exact.
    limit: f64,
    single: &'a dyn Fn(f32, f32) -> f32,
    double: &'a dyn Fn(f64, f64) -> f64,
    host: &'a dyn Fn(f64, f64) -> f64,
    reference: &'a dyn Fn(f64, f64) -> Real,
}

impl Function<'_> {
    fn error(&self, format: Format, x: f64, y: f64) -> f64 {
        let got = match format {
            Format::F32 => (self.single)(x as f32, y as f32).into(),
            Format::F64 => (self.double)(x, y),
        };
        let host = (self.host)(x, y);
        let describe = || format!("{format:?} {}({x:e}, {y:e}) is {got:e}, and {host:e} on the host", self.name);
        assert!(host.is_nan() || got.is_sign_negative() == host.is_sign_negative(), "{}", describe());
        let special = |value: f64| value == 0.0 || !value.is_finite();
        if host.is_nan() || special(x) || special(y) || (x.abs() == 1.0 && special(host)) {
            assert!(same(got, format.round(host)), "{}", describe());
            return 0.0;
        }
        // The host's f64 has 29 bits to spare as a reference for f32.
        let exact = if format == Format::F32 && host.is_finite() { Real::of(host) } else { (self.reference)(x, y) };
        let error = ulps(format, got, exact);
        assert!(error < self.limit, "{}: {error} ulp", describe());
        error
    }

    fn check(&self, arguments: impl Fn(Format, &mut Random) -> Vec<(f64, f64)>) {
        let [single, double] = [Format::F32, Format::F64].map(|format| {
            arguments(format, &mut Random(1)).into_iter().map(|(x, y)| self.error(format, x, y)).fold(0.0, f64::max)
        });
        println!("| `{}` | {single:.2} | {double:.2} |", self.name);
    }
}

fn angles(_: Format) -> [Range<f64>; 3] {
    [-7.0..7.0, -2e5..2e5, -4e9..4e9]
}

fn near_one(_: Format) -> [Range<f64>; 3] {
    [-1.0..1.0, 0.4..1.5, 1.0..9.0]
}

fn powers(format: Format) -> [Range<f64>; 3] {
    [-2.0..2.0, -40.0..40.0, format.logarithms()]
}

/// Up to Rust 1.95, the standard library has less exact formulas for these.
mod c {
    unsafe extern "C" {
        pub safe fn asinh(x: f64) -> f64;
        pub safe fn acosh(x: f64) -> f64;
    }
}

macro_rules! unary {
    ($($name:ident < $limit:literal: $double:ident, $single:ident, $host:expr, $ranges:ident, $reference:expr;)*) => {$(
        #[test]
        fn $name() {
            let (host, reference): (fn(f64) -> f64, fn(Real) -> Real) = ($host, $reference);
            let function = Function {
                name: stringify!($name),
                limit: $limit,
                single: &|x, _| $single(x),
                double: &|x, _| $double(x),
                host: &|x, _| host(x),
                reference: &|x, _| reference(Real::of(x)),
            };
            function.check(|format, random| {
                random.sweep(format, &$ranges(format)).into_iter().map(|x| (x, 1.0)).collect()
            });
        }
    )*};
}

unary! {
    sin < 2.0: offload_sin, offload_sinf, f64::sin, angles, |x| reference::sin(x.to_f64(), 0);
    cos < 2.0: offload_cos, offload_cosf, f64::cos, angles, |x| reference::sin(x.to_f64(), 1);
    tan < 2.0: offload_tan, offload_tanf, f64::tan, angles,
        |x| reference::sin(x.to_f64(), 0) / reference::sin(x.to_f64(), 1);
    asin < 2.0: offload_asin, offload_asinf, f64::asin, near_one, |x| reference::atan2(x, (ONE - x * x).sqrt());
    acos < 2.0: offload_acos, offload_acosf, f64::acos, near_one, |x| reference::atan2((ONE - x * x).sqrt(), x);
    atan < 2.0: offload_atan, offload_atanf, f64::atan, near_one, |x| reference::atan2(x, ONE);
    sinh < 2.0: offload_sinh, offload_sinhf, f64::sinh, powers,
        |x| (reference::expm1(x) - reference::expm1(-x)).scaled(-1);
    cosh < 2.0: offload_cosh, offload_coshf, f64::cosh, powers, |x| (reference::exp(x) + reference::exp(-x)).scaled(-1);
    tanh < 2.0: offload_tanh, offload_tanhf, f64::tanh, powers,
        |x| reference::expm1(x + x) / (reference::exp(x + x) + ONE);
    asinh < 2.0: offload_asinh, offload_asinhf, |x| c::asinh(x), near_one, |x| {
        let size = reference::log1p(x.abs() + x * x / (ONE + (ONE + x * x).sqrt()));
        if x.negative { -size } else { size }
    };
    acosh < 2.0: offload_acosh, offload_acoshf, |x| c::acosh(x), near_one,
        |x| reference::log1p(x - ONE + ((x - ONE) * (x + ONE)).sqrt());
    exp < 2.0: offload_exp, offload_expf, f64::exp, powers, reference::exp;
    exp2 < 2.0: offload_exp2, offload_exp2f, f64::exp2, powers, |x| reference::exp(x * *LN_2);
    exp10 < 1.0: offload_exp10, offload_exp10f, |x| 10f64.powf(x), powers, |x| reference::exp(x * *LN_10);
    exp_m1 < 2.0: offload_expm1, offload_expm1f, f64::exp_m1, powers, reference::expm1;
    ln < 1.0: offload_log, offload_logf, f64::ln, near_one, reference::log;
    log2 < 1.0: offload_log2, offload_log2f, f64::log2, near_one, |x| reference::log(x) / *LN_2;
    log10 < 1.0: offload_log10, offload_log10f, f64::log10, near_one, |x| reference::log(x) / *LN_10;
    ln_1p < 1.0: offload_log1p, offload_log1pf, f64::ln_1p, near_one, reference::log1p;
    cbrt < 1.0: offload_cbrt, offload_cbrtf, f64::cbrt, near_one, |x| {
        let size = reference::exp(reference::log(x.abs()).over(3));
        if x.negative { -size } else { size }
    };
}

#[test]
fn atan2() {
    let function = Function {
        name: "atan2",
        limit: 2.0,
        single: &|y, x| offload_atan2f(y, x),
        double: &|y, x| offload_atan2(y, x),
        host: &f64::atan2,
        reference: &|y, x| reference::atan2(Real::of(y), Real::of(x)),
    };
    function.check(|format, random| random.pairs(format));
}

#[test]
fn hypot() {
    let function = Function {
        name: "hypot",
        limit: 2.0,
        single: &|x, y| offload_hypotf(x, y),
        double: &|x, y| offload_hypot(x, y),
        host: &f64::hypot,
        reference: &|x, y| (Real::of(x) * Real::of(x) + Real::of(y) * Real::of(y)).sqrt(),
    };
    function.check(|format, random| random.pairs(format));
}

#[test]
fn powf() {
    let function = Function {
        name: "powf",
        limit: 1.0,
        single: &|x, y| offload_powf(x, y),
        double: &|x, y| offload_pow(x, y),
        host: &f64::powf,
        reference: &reference::pow,
    };
    function.check(|format, random| {
        let mut arguments = random.pairs(format);
        // Random pairs mostly overflow, so these aim at results all over the range, from bases near 1 too.
        let mut bases = random.sweep(format, &[0.7..0.72, 1.39..1.42, 0.5..2.0]);
        bases.extend((0..samples()).map(|n| format.round(1.0 + random.within(-1.0..1.0) / 2f64.powi(n as i32 % 53))));
        for x in bases {
            let y = random.within(format.logarithms()) / x.abs().ln();
            arguments.push((x, format.round(if x < 0.0 { y.round() } else { y })));
        }
        arguments
    });
}

#[test]
fn whole_results_are_exact() {
    for base in 2..=100u32 {
        for power in (1..).take_while(|&power| u64::from(base).pow(power) < 1 << 53) {
            let result = u64::from(base).pow(power);
            assert_eq!(offload_pow(base.into(), power.into()), result as f64, "{base}^{power}");
            assert!(result >= 1 << 24 || offload_powf(base as f32, power as f32) == result as f32, "{base}^{power}");
        }
        assert_eq!(offload_cbrt(base.pow(3).into()), base.into());
        assert_eq!(offload_cbrtf(base.pow(3) as f32), base as f32);
        assert_eq!(offload_hypot((3 * base).into(), (4 * base).into()), (5 * base).into());
    }
    for exponent in (-1074..1024).map(f64::from) {
        assert_eq!((offload_exp2(exponent), offload_log2(exponent.exp2())), (exponent.exp2(), exponent));
    }
    for exponent in (-149..128).map(|exponent| exponent as f32) {
        assert_eq!((offload_exp2f(exponent), offload_log2f(exponent.exp2())), (exponent.exp2(), exponent));
    }
    for exponent in 0..=22 {
        let power = 10u128.pow(exponent) as f64;
        assert_eq!((offload_exp10(exponent.into()), offload_log10(power)), (power, exponent.into()));
    }
}

#[test]
fn the_usual_ways_to_write_pi_give_it() {
    let double = [4.0 * offload_atan(1.0), 2.0 * offload_asin(1.0), 2.0 * offload_acos(0.0), offload_acos(-1.0)];
    let single = [4.0 * offload_atanf(1.0), 2.0 * offload_asinf(1.0), 2.0 * offload_acosf(0.0), offload_acosf(-1.0)];
    assert_eq!((double, single), ([std::f64::consts::PI; 4], [std::f32::consts::PI; 4]));
}
