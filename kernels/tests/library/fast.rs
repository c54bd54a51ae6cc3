//! The `fast_math` functions keep to their documented bounds, and get the special cases right.

use crate::accurate::{same, ulps};
use crate::inputs::{Format, Random, samples};
use crate::library::exports::*;
use crate::real::Real;
use crate::reference;

/// Checks `got` against `exact`, relative to the larger of `exact` and `floor`, and returns the error.
fn error(got: f32, exact: f64, floor: f64) -> f64 {
    let rounded = exact as f32;
    if exact == 0.0 || !exact.is_finite() {
        return if same(got.into(), exact) { 0.0 } else { f64::INFINITY };
    }
    // Within the error of the threshold, either side of an overflow is right.
    let [got, exact] = [got.into(), exact].map(|value: f64| value.clamp(f32::MIN.into(), f32::MAX.into()));
    let error = (got - exact).abs() / f64::from(rounded.abs().clamp(f32::MIN_POSITIVE, f32::MAX)).max(floor);
    if error.is_nan() { f64::INFINITY } else { error }
}

fn check(name: &str, function: extern "C" fn(f32) -> f32, exact: fn(f64) -> f64, floor: f64, limit: f64) {
    let mut worst = 0f64;
    for x in Random(8).sweep(Format::F32, &[-1.0..1.0, -11.0..11.0, -150.0..150.0, -2e5..2e5]) {
        let (got, exact) = (function(x as f32), exact(x));
        let error = error(got, exact, floor);
        assert!(error <= limit, "{name}({x:e}) is {got:e}, not {exact:e}: {error:e}");
        worst = worst.max(error);
    }
    println!("| fast `{name}` | {worst:.1e} |");
}

fn erf(x: f64) -> f64 {
    if x == 0.0 || x.is_nan() { x } else { reference::erf(Real::of(x.clamp(-30.0, 30.0))).to_f64() }
}

fn erfc(x: f64) -> f64 {
    if x.is_nan() { x } else { reference::erfc(Real::of(x.clamp(-30.0, 30.0))).to_f64() }
}

#[test]
fn exponentials() {
    check("exp", offload_fast_expf, f64::exp, 0.0, 5e-6);
    check("exp2", offload_fast_exp2f, f64::exp2, 0.0, 4e-7);
    check("exp10", offload_fast_exp10f, |x| 10f64.powf(x), 0.0, 6e-6);
    check("tanh", offload_fast_tanhf, f64::tanh, 0.0, 4e-7);
}

#[test]
fn logarithms() {
    check("ln", offload_fast_logf, f64::ln, 1.0, 4e-7);
    check("log2", offload_fast_log2f, f64::log2, 1.0, 4e-7);
    check("log10", offload_fast_log10f, f64::log10, 1.0, 4e-7);
}

#[test]
fn trigonometry() {
    check("sin", offload_fast_sinf, f64::sin, 1.0, 1e-6);
    check("cos", offload_fast_cosf, f64::cos, 1.0, 1e-6);
    check("tan", offload_fast_tanf, f64::tan, 0.0, 5e-7);
    assert_eq!(offload_fast_sinf(1e-20), 1e-20);
}

#[test]
fn error_functions() {
    check("erf", offload_fast_erff, erf, 0.0, 4e-7);
    check("erfc", offload_fast_erfcf, erfc, 0.0, 6e-6);
}

#[test]
fn error_functions_in_f64() {
    let (mut worst_erf, mut worst_erfc) = (0f64, 0f64);
    for x in Random(9).sweep(Format::F64, &[-1.0..1.0, -6.0..6.0, 4.0..28.0]) {
        let got = (offload_fast_erf(x), offload_fast_erfc(x));
        if x.is_normal() || x.is_subnormal() {
            worst_erf = worst_erf.max(ulps(Format::F64, got.0, reference::erf(Real::of(x))));
            worst_erfc = worst_erfc.max(ulps(Format::F64, got.1, reference::erfc(Real::of(x))));
            assert!(worst_erf < 3.0 && worst_erfc < 8.0, "{x:e}: {got:?}, {worst_erf} and {worst_erfc} ulp");
        } else {
            assert!(same(got.0, erf(x)) && same(got.1, erfc(x)), "{x:e}: {got:?}");
        }
    }
    println!("| fast f64 `erf`, `erfc` | {worst_erf:.2}, {worst_erfc:.2} ulp |");
}

#[test]
fn powers() {
    let mut random = Random(10);
    let mut pairs = random.pairs(Format::F32);
    for _ in 0..samples() {
        pairs.push((random.within(0.0..4.0), random.within(-70.0..70.0)));
        pairs.push((random.within(-4.0..0.0), random.within(-9.0..9.0).round()));
        pairs.push((random.within(0.999..1.001), random.within(-1e5..1e5)));
    }
    let mut worst = 0f64;
    for (x, y) in pairs.into_iter().map(|(x, y)| (x as f32, y as f32)) {
        let (got, exact) = (offload_fast_powf(x, y), f64::from(x).powf(y.into()));
        worst = worst.max(error(got, exact, 0.0));
        assert!(worst <= 3e-5, "{x:e}^{y:e} is {got:e}, not {exact:e}");
    }
    println!("| fast `powf` | {worst:.1e} |");
}
