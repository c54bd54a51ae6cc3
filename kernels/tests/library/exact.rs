//! Exact operations give the host's bits.

use std::hint::black_box;

use crate::accurate::same;
use crate::inputs::{Format, Random, samples};
use crate::library::exports::*;

#[test]
fn remainder() {
    let mut random = Random(2);
    for format in [Format::F32, Format::F64] {
        let mut pairs = random.pairs(format);
        // Near a multiple of the divisor, the quotient rounds to the wrong side of an integer.
        for y in random.binades(format) {
            let multiple = y * random.within(0.0..60.0).exp2().round();
            pairs.extend(format.around(multiple).map(|x| (x, y)));
        }
        for (x, y) in pairs {
            let got = if format == Format::F32 { offload_fmodf(x as f32, y as f32).into() } else { offload_fmod(x, y) };
            assert!(same(got, x % y), "{format:?}: {x:e} % {y:e} is not {got:e}");
        }
    }
}

#[test]
#[expect(deprecated, reason = "`abs_sub` is how std calls `fdim`")]
fn positive_difference() {
    for (x, y) in Random(3).pairs(Format::F64) {
        assert!(same(offload_fdim(x, y), x.abs_sub(y)), "{x:e}, {y:e}");
        let (x, y) = (x as f32, y as f32);
        assert!(same(offload_fdimf(x, y).into(), x.abs_sub(y).into()), "{x:e}, {y:e}");
    }
}

#[test]
fn integer_powers() {
    for x in Random(4).sweep(Format::F64, &[-2.0..2.0, 0.999..1.001]) {
        for power in [0, 1, 2, 3, 7, 10, 29, 1000, -1, -2, -13, -1074, i32::MAX, i32::MIN].map(black_box) {
            assert!(same(offload_powi(x, power), x.powi(power)), "{x:e}^{power}");
            assert!(same(offload_powif(x as f32, power).into(), (x as f32).powi(power).into()), "{x:e}^{power}");
        }
    }
}

#[test]
fn scaling_by_powers_of_two() {
    let mut random = Random(5);
    for x in random.sweep(Format::F64, &[]) {
        for shift in [0, -1, 1023, -1074, random.within(-1074.0..1023.0) as i32] {
            assert!(same(offload_ldexp(x, shift), x * f64::from(shift).exp2()), "{x:e}, {shift}");
        }
    }
    for x in random.sweep(Format::F32, &[]) {
        for shift in [i32::MIN, i32::MAX, random.within(-300.0..300.0) as i32] {
            let expected = (x * f64::from(shift.clamp(-400, 400)).exp2()) as f32;
            assert!(same(offload_ldexpf(x as f32, shift).into(), expected.into()), "{x:e}, {shift}");
        }
    }
}

#[test]
fn wide_integers_to_floats() {
    let mut random = Random(6);
    let mut values = vec![0, u128::MAX];
    for shift in 0..128 {
        // Ties for each format, to an even and to an odd neighbour, and the integers beside them.
        for pattern in [0, 1 << 103, 3 << 103, 1 << 74, 3 << 74, u128::MAX << 103] {
            let value = (pattern | (1 << 127)) >> shift;
            values.extend([value - 1, value, value + 1]);
        }
        let mut draw = || ((u128::from(random.bits()) << 64) | u128::from(random.bits())) >> shift;
        values.extend((0..samples() / 100).map(|_| draw()));
    }
    for value in values.into_iter().flat_map(|value| [value, value.wrapping_neg()]) {
        let (low, high) = (value as u64, (value >> 64) as u64);
        assert_eq!(offload_u128_to_f32(low, high).to_bits(), (value as f32).to_bits(), "{value:#x}");
        assert_eq!(offload_u128_to_f64(low, high).to_bits(), (value as f64).to_bits(), "{value:#x}");
        assert_eq!(offload_i128_to_f32(low, high).to_bits(), (value as i128 as f32).to_bits(), "{value:#x}");
        assert_eq!(offload_i128_to_f64(low, high).to_bits(), (value as i128 as f64).to_bits(), "{value:#x}");
    }
}

#[test]
fn floats_to_wide_integers() {
    let join = |low: u64, high: u64| (u128::from(high) << 64) | u128::from(low);
    let limits = [63, 64, 127, 128].map(|exponent| 2f64.powi(exponent));
    let limits = limits.into_iter().flat_map(|x| [Format::F32.around(x), Format::F64.around(x)]).flatten();
    for x in Random(7).sweep(Format::F64, &[]).into_iter().chain(limits.flat_map(|x| [x, -x])) {
        assert_eq!(join(offload_f64_to_u128_low(x), offload_f64_to_u128_high(x)), x as u128, "{x:e}");
        assert_eq!(join(offload_f64_to_i128_low(x), offload_f64_to_i128_high(x)) as i128, x as i128, "{x:e}");
        let x = x as f32;
        assert_eq!(join(offload_f32_to_u128_low(x), offload_f32_to_u128_high(x)), x as u128, "{x:e}");
        assert_eq!(join(offload_f32_to_i128_low(x), offload_f32_to_i128_high(x)) as i128, x as i128, "{x:e}");
    }
}

#[test]
fn bytes_compare_as_unsigned() {
    let words = [[0, 0, 0], [0, 0, 1], [0, 200, 0], [0, 100, 255], [255, 0, 0]];
    for (left, right) in words.iter().flat_map(|left| words.iter().map(move |right| (left, right))) {
        for length in 0..=3 {
            let (a, b) = (left.as_ptr(), right.as_ptr());
            // SAFETY: both arrays have three bytes.
            let (order, difference) = unsafe { (offload_memcmp(a, b, length), offload_bcmp(a, b, length)) };
            assert_eq!(order.cmp(&0), left[..length].cmp(&right[..length]));
            assert_eq!(difference == 0, left[..length] == right[..length]);
        }
    }
}
