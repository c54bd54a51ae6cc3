//! What it costs when all threads update the same few elements. `tests/regions` checks more values.

use crate::machine::Config;
use offload::offload;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

/// One for each thread that the GPU holds. If they only retried, each would need about 90 swaps.
const UPDATES: usize = 8192;
/// An array that gets bins, and one that is too long for them.
const LENGTHS: [usize; 2] = [2, 40_000];

fn swaps_for_each_update(work: impl FnOnce()) -> f64 {
    Config::new(1).run(|gpu| gpu.count(work).swaps as f64 / UPDATES as f64)
}

#[test]
#[offload]
fn sums_and_bitwise_operations_need_no_swap() {
    for len in LENGTHS {
        let (mut wide, mut floats, mut balances) = (vec![0u128; len], vec![0f32; len], vec![9000u32; len]);
        let (mut parities, mut bits) = (vec![0u8; len], [0, 0].map(AtomicU8::new));
        let swaps = swaps_for_each_update(|| {
            #[target(reduction(+: wide, floats, balances), reduction(^: parities), atomic(bits))]
            for i in 0..UPDATES {
                wide[0] += u128::from(u64::MAX);
                floats[0] += 3.0;
                floats[0] -= 1.0;
                balances[0] -= 1;
                parities[0] ^= u8::from(i > 0);
                bits[1].fetch_or(1 << (i % 7), Relaxed);
            }
        });
        assert_eq!((wide[0], floats[0], balances[0]), (8192 * u128::from(u64::MAX), 16384.0, 808));
        assert_eq!((parities[0], bits.map(AtomicU8::into_inner), swaps), (1, [0, 127], 0.0));
    }
}

#[test]
#[offload]
fn other_reductions_need_a_few_swaps_for_each_update() {
    for len in LENGTHS {
        let (mut signs, mut wide, mut narrow) = (vec![1i32; len], vec![1i128; len], vec![0u16; len]);
        let swaps = [
            swaps_for_each_update(|| {
                #[target(reduction(*: signs))]
                for i in 0..UPDATES {
                    signs[0] *= if i == 0 { 5 } else { -1 };
                }
            }),
            swaps_for_each_update(|| {
                #[target(reduction(*: wide))]
                for i in 0..UPDATES {
                    wide[0] *= if i == 0 { 5 } else { -1 };
                }
            }),
            swaps_for_each_update(|| {
                #[target(reduction(+: narrow))]
                for i in 0..UPDATES {
                    narrow[i % 2] += 1;
                }
            }),
        ];
        assert_eq!((signs[0], wide[0], &narrow[..2]), (-5, -5, &[4096; 2][..]));
        assert!(swaps.iter().all(|&swaps| swaps < 4.0), "{swaps:?}");
    }
}

#[test]
#[offload]
fn so_do_atomics_that_have_no_instruction() {
    let (mut bytes, mut word) = ([0, 0, 0].map(AtomicU8::new), AtomicU64::new(5));
    let swaps = swaps_for_each_update(|| {
        #[target(atomic(bytes, word))]
        for i in 0..UPDATES {
            if i < UPDATES / 2 {
                bytes[i % 3].fetch_add(1, Relaxed);
            } else {
                word.fetch_nand(u64::MAX, Relaxed);
            }
        }
    });
    assert_eq!((bytes.map(AtomicU8::into_inner), word.into_inner()), ([86, 85, 85], 5));
    assert!(swaps < 4.0, "{swaps}");
}

#[test]
#[offload]
fn the_bodys_own_loop_backs_off() {
    let mut word = AtomicU32::new(0);
    let swaps = swaps_for_each_update(|| {
        #[target(atomic(word))]
        for _ in 0..UPDATES {
            word.update(Relaxed, Relaxed, |old| old + 2);
        }
    });
    assert_eq!(word.into_inner(), 2 * 8192);
    assert!(swaps < 25.0, "{swaps}");
}

#[test]
#[offload]
fn neighbours_at_one_element_share_their_swaps() {
    for len in LENGTHS {
        let mut signs = vec![1i32; len];
        let swaps = swaps_for_each_update(|| {
            #[target(reduction(*: signs))]
            for i in 0..UPDATES {
                signs[0] *= if i % 32 == 0 { -1 } else { 1 };
            }
        });
        assert!(signs[0] == 1 && swaps < 0.25, "{} {swaps}", signs[0]);
    }
}

#[test]
#[offload]
fn elements_under_locks_need_fewer_swaps_than_updates() {
    let add = |a: [usize; 3], b: [usize; 3]| [a[0] + b[0], a[1] + b[1], a[2] + b[2]];
    for len in LENGTHS {
        let mut sums = vec![[0; 3]; len];
        let swaps = swaps_for_each_update(|| {
            #[target(reduction(add: sums))]
            for i in 0..UPDATES {
                sums[i % 2] = add(sums[i % 2], [1, i / 2, 2]);
            }
        });
        assert_eq!(sums[..2], [[4096, 2048 * 4095, 8192]; 2]);
        assert!(swaps < 0.5, "{swaps}");
    }
}
