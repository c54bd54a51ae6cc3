//! Every statement that may update a reduction's place, on every kind of place.

use crate::language::{agrees, data, reals};
use offload::{Buffer, offload};
use std::cmp::min;

#[derive(Clone, Copy, Debug, Default)]
struct Momentum(f64, f64);

impl std::ops::Add for Momentum {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[test]
fn operators_and_their_spellings() {
    agrees! { (sum, left, product, all, any, parity, divisor);
        let (x, mut sum, mut left, mut product) = (data(700), 5, 10_000u32, 3.0);
        let (mut all, mut any, mut parity, mut divisor) = (true, false, 9, 360);
        #[target(reduction(+: sum, left), reduction(*: product), reduction(&: all), reduction(|: any),
                 reduction(^: parity), reduction(gcd: divisor))]
        for (k, value) in x.iter().enumerate() {
            sum += value;
            sum = 2 * value + sum - 1;
            (0..k % 3).for_each(|_| left -= 1);
            product *= if k % 2 == 0 { 2.0 } else { 0.5 };
            all &= *value > -6000;
            match k {
                699 => all = false,
                350 => any = true,
                _ => parity = parity ^ value,
            }
            divisor = gcd(divisor, 24 * k as u64);
        }
    }
}

#[test]
fn extrema_and_their_spellings() {
    agrees! { (a, b, c, d, best);
        let (x, y) = (data(700), reals(700));
        let (mut a, mut b, mut c, mut d, mut best) = (0, i64::MIN, f64::INFINITY, 1e9, (f64::MAX, 0));
        #[target(reduction(min: a, c, best), reduction(max: b, d))]
        for i in 0..700 {
            a = min(x[i], a);
            b = b.max(x[i]).max(-x[i]);
            c = f64::min(c, y[i]);
            if d < y[i] {
                d = y[i];
            }
            if (y[i].abs(), i) == (0.0, 0) {
                continue;
            } else if (y[i], i) < best {
                best = (y[i], i)
            }
        }
    }
}

#[test]
fn nan_is_passed_over_or_kept_as_in_the_plain_loop() {
    agrees! { (by_method, by_test, stuck, bins);
        let x = reals(600).into_iter().map(|v| if v % 2.0 == 0.0 { v } else { f64::NAN }).collect::<Vec<_>>();
        let (mut by_method, mut by_test, mut stuck, mut bins) = (f64::NAN, 0.0, f64::NAN, [0.0, f64::NAN]);
        #[target(reduction(min: by_method, by_test, stuck, bins))]
        for i in 0..600 {
            by_method = by_method.min(x[i]);
            if x[i] < by_test {
                by_test = x[i];
            }
            if stuck >= x[i] {
                stuck = x[i];
            }
            if x[i] < bins[i % 2] {
                bins[i % 2] = x[i];
            }
        }
    }
}

#[test]
fn fields_references_and_types_of_the_users() {
    #[derive(Debug, Default)]
    struct Totals {
        scale: f64,
        momentum: Momentum,
        counts: (u8, u128),
    }
    agrees! { (totals, energy, zero);
        let (x, mut totals, mut energy, mut zero) = (reals(200), Totals { scale: 2.0, ..Totals::default() }, 1.0, -0.0);
        let through = &mut energy;
        #[target(reduction(+: totals.momentum, totals.counts.0, totals.counts.1, *through, zero), collapse(2))]
        for j in 0..10 {
            for i in 0..20 {
                let v = x[j * 20 + i] * totals.scale;
                totals.momentum = totals.momentum + Momentum(v, -v);
                totals.counts.0 += 1;
                totals.counts.1 += 1 << 100;
                *through += v * v;
                zero += -0.0;
            }
        }
    }
}

#[test]
fn arrays_of_any_length() {
    agrees! { (small, &large[..], balance, seen, peaks, wide);
        let (x, mut small, mut large) = (data(3000), [1u32; 7], Buffer::from(vec![0.5f32; 10_007]));
        let (mut balance, mut seen, mut peaks, mut wide) = (vec![4000u16; 3], [false; 9], vec![-3i8; 5], [1i128; 2]);
        #[target(reduction(+: small, large, balance), reduction(|: seen), reduction(max: peaks), reduction(*: wide))]
        for (i, &value) in x.iter().enumerate() {
            let key = value.unsigned_abs() as usize;
            small[key % small.len()] += 1;
            large[key] = large[key] + 0.25;
            balance[i % 3] -= 2;
            balance[key % 3] += 1;
            seen[key % 8] = true;
            peaks[i % 4] = peaks[i % 4].max(value as i8 / 2);
            wide[i % 2] *= if i % 25 == 0 { -2 } else { 1 };
        }
    }
}

#[offload]
fn harmonic(n: u32, from: f32) -> f32 {
    let mut sum = from;
    #[target(reduction(+: sum))]
    for k in 1..=n {
        sum += 1.0 / k as f32;
    }
    sum
}

#[test]
fn the_old_value_counts_once_and_the_bits_repeat() {
    assert_eq!((harmonic(0, 7.0), harmonic(1, 7.0)), (7.0, 8.0));
    let first = harmonic(100_000, 0.0);
    assert!((first - 12.090_146).abs() < 1e-3, "{first}");
    assert!((0..5).all(|_| harmonic(100_000, 0.0).to_bits() == first.to_bits()));
}
