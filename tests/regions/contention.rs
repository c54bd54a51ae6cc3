//! Many iterations update the same few elements. `tests/simulated` counts what that costs.

use offload::offload;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI8, AtomicI16, AtomicU8, AtomicU16, AtomicU32, AtomicU64};

const ITERATIONS: usize = 3000;
/// An array that gets bins, and one that is too long for them.
const LENGTHS: [usize; 2] = [5, 40_000];

/// Defines a test that compares a reduction with its plain loop. Iterations diverge, and meet at three elements.
macro_rules! reductions {
    ($($name:ident: [$start:expr] $op:tt, |$h:ident, $k:ident, $i:ident| $body:block)*) => {$(
        #[test]
        #[offload]
        #[allow(unused_braces)]
        fn $name() {
            for len in LENGTHS {
                let (mut $h, mut expected) = (vec![$start; len], vec![$start; len]);
                #[target(reduction($op: $h))]
                for $i in 0..ITERATIONS {
                    let $k = $i % 7 % 3;
                    if $i % 11 != 0 $body
                }
                for ($i, $k) in (0..ITERATIONS).filter(|i| i % 11 != 0).map(|i| (i, i % 7 % 3)) {
                    let $h = &mut expected;
                    $body
                }
                assert!($h == expected, "{:?} and {:?}, of {len}", &$h[..5], &expected[..5]);
            }
        }
    )*};
}

reductions! {
    sums_of_u128_carry: [u128::from(u64::MAX) - 9] +, |h, k, i| { h[k] += (i as u128) << (i % 70); }
    sums_of_i128_cross_zero: [-5i128] +, |h, k, i| { if i % 2 == 0 { h[k] += i as i128 } else { h[k] -= 1 << (i % 3 * 40) } }
    balances_of_u128_borrow_what_they_carried: [u128::from(u64::MAX)] +, |h, k, i| { h[k] += i as u128; h[k] -= i as u128 / 2 * 2; }
    products_of_u128: [3u128] *, |h, k, i| { h[k] *= 1 + u128::from(i % 40 == 1); }
    maxima_of_i128: [i128::MIN] max, |h, k, i| { h[k] = h[k].max((i as i128 - 9) << 60); }
    parities_of_u128: [7u128] ^, |h, k, i| { h[k] ^= (i as u128) << (i % 100); }
    balances_of_u32: [5000u32] +, |h, k, i| { if i % 2 == 0 { h[k] += 3 } else { h[k] -= 2 } }
    products_of_i64: [1i64] *, |h, k, i| { h[k] *= if i % 100 == 1 { 3 } else { -1 }; }
    sums_of_u16: [9u16] +, |h, k, i| { h[k] += i as u16 % 20; }
    balances_of_i16: [0i16] +, |h, k, i| { if i % 2 == 0 { h[k] += 3 } else { h[k] -= 4 } }
    minima_of_i8: [100i8] min, |h, k, i| { h[k] = h[k].min(99 - (i / 30) as i8 - k as i8); }
    parities_of_u8: [1u8] ^, |h, k, i| { h[k] ^= i as u8; }
    balances_of_f32: [0.5f32] +, |h, k, i| { if i % 2 == 0 { h[k] += 3.0 } else { h[k] -= 0.25 } }
    balances_of_f64: [0.5f64] +, |h, k, i| { if i % 2 == 0 { h[k] += 3.0 } else { h[k] -= 0.25 } }
    subnormal_sums_of_f32: [f32::from_bits(1)] +, |h, k, i| { h[k] += f32::from_bits(i as u32 % 4); }
    normal_f32_that_cancel_to_subnormals: [f32::from_bits(3)] +, |h, k, i| { if i == 1 { h[k] += f32::from_bits(1 << 23 | 5) } else if i == 8 { h[k] -= f32::MIN_POSITIVE } }
    minima_of_f64_pass_over_nan: [1e9f64] min, |h, k, i| { let e = if i % 5 == 0 { f64::NAN } else { -(i as f64) }; if e < h[k] { h[k] = e; } }
}

/// Sorted keys, in runs of every length up to two warps and more.
fn sorted_keys() -> Vec<usize> {
    (0..70).flat_map(|k| std::iter::repeat_n(k, k * 29 % 70 + 1)).collect()
}

/// As `reductions`, where neighbouring iterations meet at an element. All take part, or a few, or all but a few.
macro_rules! runs {
    ($($name:ident: [$start:expr] $op:tt, |$h:ident, $k:ident, $i:ident| $body:block)*) => {$(
        #[test]
        #[offload]
        #[allow(unused_braces)]
        fn $name() {
            let keys = sorted_keys();
            for (len, lanes) in [70, 40_000].into_iter().flat_map(|len| [!0, 0x8421_1043, !0x0300_8001u32].map(|it| (len, it))) {
                let (mut $h, mut expected) = (vec![$start; len], vec![$start; len]);
                #[target(reduction($op: $h))]
                for $i in 0..keys.len() {
                    let $k = keys[$i];
                    if lanes >> ($i % 32) & 1 == 1 $body
                }
                for ($i, &$k) in keys.iter().enumerate().filter(|(i, _)| lanes >> (i % 32) & 1 == 1) {
                    let $h = &mut expected;
                    $body
                }
                // As text, so that the sign of a zero counts.
                assert_eq!(format!("{:?}", &$h[..70]), format!("{:?}", &expected[..70]), "{len} {lanes:x}");
            }
        }
    )*};
}

runs! {
    runs_of_f32: [0.5f32] +, |h, k, i| { h[k] += i as f32; }
    runs_of_subnormal_f32: [0f32] +, |h, k, i| { h[k] += f32::from_bits(i as u32); }
    runs_of_f64_added_and_subtracted: [0.5f64] +, |h, k, i| { if i % 3 == 0 { h[k] += i as f64 } else { h[k] -= 0.25 } }
    runs_that_cancel_keep_the_sign_of_zero: [-0f64] +, |h, k, i| { h[k] -= if i % 2 == 0 { 1.0 } else { -1.0 }; }
    runs_of_u64: [7u64] +, |h, k, i| { h[k] += (i as u64) << (i % 40); }
    runs_of_u128_added_and_subtracted: [1u128 << 64] +, |h, k, i| { if i % 3 == 0 { h[k] += 1 << 70 } else { h[k] -= i as u128 } }
    runs_of_u8: [3u8] +, |h, k, i| { h[k] += i as u8 % 4; }
    runs_of_i32_products: [3i32] *, |h, k, i| { h[k] *= if i % 5 == 0 { 2 } else { -1 }; }
    runs_of_f64_products: [3f64] *, |h, k, i| { h[k] *= if i % 3 == 0 { 0.5 } else { -2.0 }; }
}

#[test]
#[offload]
fn a_run_may_overflow_where_its_element_does_not() {
    let (mut sums, mut products) = (vec![i64::MIN; 40_000], vec![0i32; 40_000]);
    #[target(reduction(+: sums), reduction(*: products))]
    for i in 0..64 {
        sums[i / 2] += i64::MAX;
        products[i / 8] *= 1000;
    }
    assert_eq!((&sums[..32], &products[..8]), (&[i64::MAX - 1; 32][..], &[0; 8][..]));

    let (mut sums, mut products) = (vec![f32::MIN; 40_000], vec![0f64; 40_000]);
    #[target(reduction(+: sums), reduction(*: products))]
    for i in 0..64 {
        sums[i / 2] += f32::MAX;
        products[i / 8] *= 1e200;
    }
    assert_eq!((&sums[..32], &products[..8]), (&[f32::MAX; 32][..], &[0.0; 8][..]));
}

#[test]
#[cfg(debug_assertions)]
#[offload]
fn an_element_that_a_run_overflows_panics() {
    // The run's own sum overflows, or wraps to zero, or only the element overflows.
    for (len, (start, value)) in
        LENGTHS.into_iter().flat_map(|len| [(0, 3 << 58), (0, 1 << 59), (!30, 1)].map(|it| (len, it)))
    {
        let text = crate::panic_of(|| {
            let mut h: Vec<u64> = vec![start; len];
            #[target(reduction(+: h))]
            for _ in 0..32 {
                h[1] += value;
            }
        });
        assert!(text.contains("add with overflow"), "{text}");
    }
}

#[test]
#[offload]
fn a_run_does_not_wait_for_iterations_that_have_panicked() {
    for len in LENGTHS {
        let text = crate::panic_of(|| {
            let mut h = vec![0f32; len];
            #[target(reduction(+: h))]
            for i in 0..ITERATIONS {
                h[if i % 13 == 5 { len } else { i / 1000 }] += 1.0;
            }
        });
        assert!(text.contains("out of bounds"), "{text}");
    }
}

#[test]
#[offload]
fn a_shared_element_has_many_readers_or_one_writer() {
    let spread = |y: &mut [usize], iterations: usize, writer: usize| {
        #[target(shared(y))]
        for i in 0..iterations {
            y[i + 1] += y[0];
            y[i + 1] += y[0];
            if i == writer {
                y[0] = 9;
            }
        }
    };
    let mut y = vec![1; ITERATIONS + 1];
    spread(&mut y, ITERATIONS, ITERATIONS);
    assert!(y[1..].iter().all(|&it| it == 3));
    spread(&mut y, 1, 0);
    assert_eq!(y[..3], [9, 5, 3]);
    for (iterations, writer) in [(2, 0), (2, 1), (ITERATIONS, 0), (ITERATIONS, 2047), (ITERATIONS, ITERATIONS - 1)] {
        let text = crate::panic_of(|| spread(&mut y, iterations, writer));
        assert!(text.starts_with("two iterations use `y[0]`"), "{text}");
    }
}

#[test]
#[cfg(debug_assertions)]
#[offload]
fn an_element_that_overflows_panics() {
    for len in LENGTHS {
        let texts = [
            crate::panic_of(|| {
                let mut h = vec![u128::MAX - 2000; len];
                #[target(reduction(+: h))]
                for _ in 0..ITERATIONS {
                    h[1] += 1;
                }
            }),
            crate::panic_of(|| {
                let mut h = vec![2000u128; len];
                #[target(reduction(+: h))]
                for _ in 0..ITERATIONS {
                    h[1] -= 1;
                }
            }),
            crate::panic_of(|| {
                let mut h = vec![0u8; len];
                #[target(reduction(+: h))]
                for i in 0..ITERATIONS {
                    h[i % 3] += 1;
                }
            }),
            crate::panic_of(|| {
                let mut h = vec![1u64; len];
                #[target(reduction(*: h))]
                for _ in 0..ITERATIONS {
                    h[0] *= 2;
                }
            }),
        ];
        assert!(texts.iter().all(|text| text.contains("with overflow")), "{texts:?}");
    }
}

#[test]
#[offload]
fn narrow_atomics_hand_out_each_old_value_once() {
    let (mut bytes, mut halves) = ([7, 8, 9].map(AtomicU8::new), [0, 0].map(AtomicU16::new));
    let mut tickets = vec![(0, 0); ITERATIONS];
    #[target(atomic(bytes, halves))]
    for i in 0..tickets.len() {
        let half = if i % 2 == 0 { halves[0].fetch_add(1, SeqCst) } else { halves[1].fetch_sub(1, Relaxed) };
        tickets[i] = (bytes[i % 3].fetch_add(1, Relaxed), half);
    }
    let sorted = |values: &mut dyn Iterator<Item = u16>| {
        let mut values: Vec<_> = values.collect();
        values.sort_unstable();
        values
    };
    for k in 0..3 {
        let found = sorted(&mut tickets.iter().skip(k).step_by(3).map(|ticket| ticket.0.into()));
        assert_eq!(found, sorted(&mut (0..1000).map(|n| (n + 7 + k as u16) % 256)));
    }
    assert_eq!(sorted(&mut tickets.iter().step_by(2).map(|ticket| ticket.1)), sorted(&mut (0..1500)));
    let down = &mut (0..1500).map(u16::wrapping_neg);
    assert_eq!(sorted(&mut tickets.iter().skip(1).step_by(2).map(|ticket| ticket.1)), sorted(down));
    assert_eq!(bytes.map(AtomicU8::into_inner), [239, 240, 241]);
}

#[test]
#[offload]
fn every_other_update_that_has_no_instruction() {
    let (mut signed, mut unsigned) = ([0, 0].map(AtomicI8::new), [300, 300, 0].map(AtomicU16::new));
    let (mut flag, mut half, mut word, mut wide) =
        (AtomicBool::new(false), AtomicI16::new(5), AtomicU32::new(5), AtomicU64::new(5));
    let (mut firsts, mut swapped) = (0, 0);
    #[target(atomic(signed, unsigned, flag, half, word, wide), reduction(+: firsts, swapped))]
    for i in 0..3001usize {
        signed[0].fetch_max(i as i8, Relaxed);
        signed[1].fetch_min(i as i8, AcqRel);
        unsigned[0].fetch_max(i as u16 * 20, Relaxed);
        unsigned[1].fetch_min(i as u16 * 20 + 2, Relaxed);
        swapped += usize::from(unsigned[2].swap(i as u16, Relaxed));
        firsts += u32::from(!flag.swap(true, Relaxed));
        half.fetch_nand(-1, Relaxed);
        word.fetch_nand(u32::MAX, Release);
        wide.fetch_nand(u64::MAX, Relaxed);
    }
    let [most, least, last] = unsigned.map(AtomicU16::into_inner);
    assert_eq!((signed.map(AtomicI8::into_inner), most, least), ([127, -128], 60_000, 2));
    assert_eq!((firsts, swapped + usize::from(last)), (1, 3000 * 3001 / 2));
    assert_eq!((half.into_inner(), word.into_inner(), wide.into_inner()), (!5, !5, !5));
}

#[test]
#[offload]
fn the_bodys_own_loops_of_compare_and_swap() {
    let (mut bytes, mut word, mut owner) = ([0, 0, 0].map(AtomicU8::new), AtomicU64::new(0), AtomicU16::new(0));
    let mut winners = 0;
    #[target(atomic(bytes, word, owner), reduction(+: winners))]
    for i in 0..ITERATIONS {
        bytes[i % 3].update(AcqRel, Acquire, |old| old.wrapping_add(3));
        let mut old = word.load(Relaxed);
        while let Err(found) = word.compare_exchange(old, old + i as u64, Relaxed, Relaxed) {
            assert!(found != old);
            old = found;
        }
        winners += u32::from(owner.compare_exchange(0, i as u16 + 1, SeqCst, Relaxed).is_ok());
    }
    assert_eq!((bytes.map(AtomicU8::into_inner), word.into_inner(), winners), ([184; 3], 2999 * 3000 / 2, 1));
}
