//! Every float method of std, run in a region and compared with the host. `--nocapture` shows the worst errors.

use offload::offload;

#[offload]
fn in_region<I: Copy + Sync, O: Copy + Send + Sync>(
    function: impl Fn(I) -> O + Sync,
    inputs: &[I],
    blank: O,
) -> Vec<O> {
    let mut results = vec![blank; inputs.len()];
    #[target]
    for i in 0..inputs.len() {
        results[i] = function(inputs[i]);
    }
    results
}

/// The SplitMix64 generator.
fn random_bits(mut state: u64) -> impl FnMut() -> u64 {
    move || {
        state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }
}

/// Whether two results are the same, but for a NaN's payload.
fn same(a: f64, b: f64) -> bool {
    a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan())
}

/// Defines the names of some expressions, and a function that evaluates them all, so that one kernel does.
macro_rules! expressions {
    ($names:ident, $function:ident, |$x:ident, $y:ident| -> $float:ident, [$($expression:expr),* $(,)?]) => {
        const $names: &[&str] = &[$(stringify!($expression)),*];

        pub fn $function(($x, $y): ($float, $float)) -> [$float; $names.len()] {
            [$($expression),*]
        }
    };
}

macro_rules! precision {
    ($module:ident, $float:ident) => {
        #[allow(deprecated, reason = "`abs_sub` is still a method of std")]
        mod $module {
            use std::$float::consts::{FRAC_PI_2, LN_2};

            use super::{in_region, random_bits, same};

            expressions!(EXACT, exact, |x, y| -> $float, [
                x + y, x - y, x * y, x / y, x % y, -x, x.mul_add(y, x), x.div_euclid(y), x.rem_euclid(y),
                x.floor(), x.ceil(), x.round(), x.round_ties_even(), x.trunc(), x.fract(), x.abs(), x.signum(),
                x.copysign(y), x.sqrt(), x.recip(), x.to_degrees(), x.to_radians(), x.next_up(), x.next_down(),
                x.midpoint(y), x.abs_sub(y), x.clamp(-1.5, 2.5), x.powi(y as i32), x.powi(5), x.powi(-3),
                // Of two zeros, either may be the result.
                x.min(y) + 0.0, x.max(y) + 0.0,
                (x.classify() as u8).into(), (x.total_cmp(&y) as i8).into(), x.is_sign_negative().into(),
                x.is_nan().into(), x.is_finite().into(), x.is_infinite().into(), x.is_normal().into(),
                x.is_subnormal().into(),
            ]);

            expressions!(ROUNDED, rounded, |x, y| -> $float, [
                x.sin(), x.cos(), x.tan(), y.sin_cos().0, y.sin_cos().1, x.asin(), x.acos(), x.atan(), x.atan2(y),
                x.sinh(), x.cosh(), x.tanh(), x.exp(), x.exp2(), x.exp_m1(), x.ln(), x.log2(), x.log10(), x.ln_1p(),
                x.powf(y), x.cbrt(), x.hypot(y),
                // LLVM turns these into other functions.
                $float::powf(2.0, x), $float::powf(10.0, x), $float::powf(2.0, x as i32 as $float),
            ]);

            expressions!(FORMULAS, formulas, |x, y| -> $float, [x.asinh(), x.acosh(), x.atanh(), x.log(y)]);

            /// Every pair of special cases, angles near the axes, and random pairs of every size.
            pub fn inputs() -> Vec<($float, $float)> {
                let limits = [$float::from_bits(1), $float::MIN_POSITIVE, $float::MAX, $float::INFINITY, $float::NAN];
                let sizes = [0.0, 0.1, 0.5, $float::next_down(0.5), 0.75, 1.0, $float::next_up(1.0), 2.0, 2.5, 3.0];
                let specials: Vec<$float> = limits.into_iter().chain(sizes).flat_map(|x| [x, -x]).collect();
                let mut all: Vec<_> = specials.iter().flat_map(|&x| specials.iter().map(move |&y| (x, y))).collect();
                all.extend((1..500u16).map($float::from).map(|n| (n * FRAC_PI_2, n * n * n * FRAC_PI_2)));

                let mut bits = random_bits(1);
                let mut within = |limit: $float| bits() as i64 as $float / i64::MAX as $float * limit;
                let exponents = ($float::MAX_EXP + $float::MANTISSA_DIGITS as i32) as $float;
                for _ in 0..2000 {
                    let [x, y] = [(); 2].map(|()| within(2.0) * within(exponents).exp2());
                    let base = within(2.0).abs();
                    all.extend([(x, y), (x, x * within(3.0)), (within(1.0), within(4.0)), (within(9.0), within(40.0))]);
                    all.extend([(within(exponents), within(9.0).round()), (within(2e5), within(4e9))]);
                    all.push((base, within(exponents * LN_2) / base.ln()));
                }
                all
            }

            /// The distance in units of the last place of `want`. Infinity counts as the largest number.
            fn ulps(got: $float, want: f64) -> f64 {
                if got.is_nan() || want.is_nan() || got.is_sign_negative() != want.is_sign_negative() {
                    return if got.is_nan() && want.is_nan() { 0.0 } else { f64::INFINITY };
                }
                let [got, want] = [got.into(), want].map(|value: f64| value.abs().min($float::MAX.into()));
                let binade = f64::from_bits(want.to_bits() >> 52 << 52).max($float::MIN_POSITIVE.into());
                (got - want).abs() / (binade * f64::from($float::EPSILON))
            }

            fn compare<const N: usize>(
                names: &[&str],
                function: impl Fn(($float, $float)) -> [$float; N] + Copy + Sync,
                reference: impl Fn(($float, $float)) -> [f64; N],
                limit: f64,
            ) {
                let inputs = inputs();
                let mut worst = [0f64; N];
                for (&input, got) in inputs.iter().zip(in_region(function, &inputs, [7.0; N])) {
                    let (host, want) = (function(input), reference(input));
                    for (k, name) in names.iter().enumerate() {
                        let (got, want) = (got[k], want[k]);
                        let error = ulps(got, want);
                        // The host's own functions, which a region on the CPU calls, may miss the limit.
                        let within = error <= limit || same(got.into(), host[k].into());
                        assert!(within, "{name} of {input:?} is {got:e}, not {want:e}: {error} ulp");
                        worst[k] = worst[k].max(error);
                    }
                }
                for (name, error) in names.iter().zip(worst) {
                    println!("{} {name}: {error:.2} ulp", stringify!($float));
                }
            }

            #[test]
            fn exact_methods_give_the_hosts_bits() {
                let inputs = inputs();
                for (&input, got) in inputs.iter().zip(in_region(exact, &inputs, [7.0; EXACT.len()])) {
                    for ((name, got), want) in EXACT.iter().zip(got).zip(exact(input)) {
                        assert!(same(got.into(), want.into()), "{name} of {input:?} is {got:e}, not {want:e}");
                    }
                }
            }

            #[test]
            fn other_methods_are_within_two_ulp() {
                // The reference is the host's f64, which may itself be 2 ulp out.
                let limit = 2.0 + 2.0 * f64::EPSILON / f64::from($float::EPSILON);
                compare(ROUNDED, rounded, |(x, y)| super::double::rounded((x.into(), y.into())), limit);
            }

            /// Each calls two inexact functions at most, on either side.
            #[test]
            fn methods_written_in_rust_keep_their_formulas() {
                compare(FORMULAS, formulas, |input| formulas(input).map(f64::from), 6.0);
            }
        }
    };
}

precision!(single, f32);
precision!(double, f64);

fn wide_casts((integer, x): (u128, f64)) -> [u128; 8] {
    let (signed, narrow) = (integer as i128, x as f32);
    [
        (integer as f32).to_bits().into(),
        (integer as f64).to_bits().into(),
        (signed as f32).to_bits().into(),
        (signed as f64).to_bits().into(),
        narrow as u128,
        x as u128,
        narrow as i128 as u128,
        x as i128 as u128,
    ]
}

#[test]
fn casts_of_128_bits_give_the_hosts_bits() {
    let mut bits = random_bits(2);
    let mut inputs = vec![(0, f64::NAN), (u128::MAX, f64::INFINITY), (1, f64::NEG_INFINITY), (2, -0.0), (3, 0.75)];
    for shift in 0..128 {
        let random = (u128::from(bits()) << 64) | u128::from(bits());
        // Ties for each format, to an even and to an odd neighbour, and the integers beside them.
        for pattern in [0, 1 << 103, 3 << 103, 1 << 74, 3 << 74, random] {
            let middle = (pattern | (1 << 127)) >> shift;
            for integer in [middle - 1, middle, middle + 1] {
                inputs.extend([(integer, integer as f64 * 2.0), (integer.wrapping_neg(), -(integer as f64))]);
            }
        }
    }
    for (&input, got) in inputs.iter().zip(in_region(wide_casts, &inputs, [7; 8])) {
        assert_eq!(got, wide_casts(input), "{input:?}");
    }
}

/// Each function's name, its limit, and the size of result below which that is absolute rather than relative.
const FAST: [(&str, f64, f64); 13] = [
    ("exp", 5e-6, 0.0),
    ("exp2", 4e-7, 0.0),
    ("exp10", 6e-6, 0.0),
    ("ln", 4e-7, 1.0),
    ("log2", 4e-7, 1.0),
    ("log10", 4e-7, 1.0),
    ("sin", 1e-6, 1.0),
    ("cos", 1e-6, 1.0),
    ("tan", 5e-7, 0.0),
    ("tanh", 4e-7, 0.0),
    ("powf", 3e-5, 0.0),
    ("erf", 4e-7, 0.0),
    ("erfc", 6e-6, 0.0),
];

macro_rules! fast_functions {
    ($x:expr, $y:expr, $exp10:path, $erf:path, $erfc:path) => {{
        let (x, y) = ($x, $y);
        let (exp10, erf, erfc) = ($exp10(x), $erf(x), $erfc(x));
        [
            x.exp(),
            x.exp2(),
            exp10,
            x.ln(),
            x.log2(),
            x.log10(),
            x.sin(),
            x.cos(),
            x.tan(),
            x.tanh(),
            x.powf(y),
            erf,
            erfc,
        ]
    }};
}

fn fast_single((x, y): (f32, f32)) -> [f32; 13] {
    fast_functions!(x, y, libm::exp10f, libm::erff, libm::erfcf)
}

#[offload]
fn with_fast_math(inputs: &[(f32, f32)], results: &mut [([f32; 13], [f64; 2])]) {
    #[target(fast_math)]
    for i in 0..inputs.len() {
        let x = f64::from(inputs[i].0);
        results[i] = (fast_single(inputs[i]), [libm::erf(x), libm::erfc(x)]);
    }
}

/// The error relative to the larger of `want` and `floor`. Infinity counts as the largest `f32`.
fn relative_error(got: f64, want: f64, floor: f64) -> f64 {
    if got.is_nan() || want.is_nan() {
        return if same(got, want) { 0.0 } else { f64::INFINITY };
    }
    let [got, want] = [got, want].map(|value| value.clamp(f32::MIN.into(), f32::MAX.into()));
    (got - want).abs() / want.abs().max(floor)
}

#[test]
fn fast_math_keeps_its_bounds_and_special_cases() {
    let inputs = single::inputs();
    let mut results = vec![([7.0; 13], [7.0; 2]); inputs.len()];
    with_fast_math(&inputs, &mut results);
    let mut worst = [0f64; 13];
    for (&(x, y), (single, double)) in inputs.iter().zip(results) {
        let want = fast_functions!(f64::from(x), f64::from(y), libm::exp10, libm::erf, libm::erfc);
        for (k, (name, limit, floor)) in FAST.into_iter().enumerate() {
            let error = relative_error(single[k].into(), want[k], floor.max(f32::MIN_POSITIVE.into()));
            assert!(error <= limit, "{name} of {:?} is {:e}, not {:e}", (x, y), single[k], want[k]);
            worst[k] = worst[k].max(error);
        }
        for (got, &want) in double.into_iter().zip(&want[11..]) {
            assert!(
                relative_error(got, want, f64::MIN_POSITIVE) < 3e-15,
                "erf or erfc of {x:e}: {got:e}, not {want:e}"
            );
        }
    }
    for ((name, ..), error) in FAST.iter().zip(worst) {
        println!("fast {name}: {error:.1e}");
    }
}

#[test]
#[offload::offload]
fn fast_math_spares_the_exact_routines_of_libm() {
    let mut y = [2.3, 2.5, -3.5, 1e300];
    #[target(fast_math)]
    for value in y.iter_mut() {
        *value = libm::roundeven(*value);
    }
    assert_eq!(y, [2.0, 2.0, -4.0, 1e300]);
}
