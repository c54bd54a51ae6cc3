//! Local variables too large for a GPU thread's stack.

use offload::offload;
use std::hint::black_box;

#[test]
#[offload]
fn nearly_all_that_the_limit_allows() {
    const N: usize = 500 << 10;
    let mut counts = [0; 2];
    #[target]
    for i in 0..counts.len() {
        let mut crossed = [false; N];
        (0..N).step_by(i + 2).for_each(|at| crossed[at] = true);
        counts[i] = crossed.iter().filter(|&&mark| mark).count();
    }
    assert_eq!(counts, [2, 3].map(|step| N.div_ceil(step)));
}

#[repr(align(1024))]
struct Aligned([std::mem::MaybeUninit<u64>; 3000]);

/// Adds `seed`, kept in a large variable meanwhile, to what `inner` gives.
fn through_a_large_variable(seed: u64, inner: impl Fn() -> u64) -> u64 {
    let mut large = Aligned([const { std::mem::MaybeUninit::uninit() }; _]);
    assert!(black_box(&raw const large).is_aligned());
    let kept = black_box(&mut large).0[seed as usize % 2 * 2999].write(seed);
    inner() + *black_box(kept)
}

#[test]
#[offload]
fn each_thread_of_a_collapsed_loop_and_each_call_has_its_own() {
    let mut y = vec![0; 3 * 20 * 70];
    #[target(collapse(3))]
    for k in 0..3 {
        for j in 0..20 {
            for i in 0..70 {
                let at = k * 1400 + j * 70 + i;
                y[at] = through_a_large_variable(at as u64, || through_a_large_variable(2 * at as u64, || 1));
            }
        }
    }
    assert!(y.into_iter().eq((0..4200).map(|at| 3 * at + 1)));
}

#[test]
#[offload]
fn below_a_recursion() {
    #[inline(never)]
    fn leaves(depth: u32, seed: u64) -> u64 {
        // Called through a pointer, so that it is not inlined into the recursion.
        let leaf: fn(u64) -> u64 = black_box(|seed| through_a_large_variable(seed, || 0));
        if depth == 0 { leaf(seed) } else { leaves(depth - 1, seed) ^ leaves(depth - 1, 2 * seed) }
    }
    let mut y = vec![0; 100];
    #[target]
    for i in 0..y.len() {
        y[i] = leaves(i as u32 % 3, i as u64);
    }
    assert!(y.into_iter().eq((0..100).map(|i| leaves(i % 3, i.into()))));
}

#[test]
#[offload]
fn fills_and_copies_of_any_length_and_alignment() {
    fn checksum(i: usize) -> usize {
        let (mut from, mut to) = ([1u8; 9000], [2u8; 9001]);
        black_box(&mut from)[i % 17..600 + i].fill(i as u8);
        black_box(&mut to)[i % 3 * 8..][..700 + i].copy_from_slice(&from[i % 2 * 16..][..700 + i]);
        black_box(&to).iter().enumerate().skip(i % 5).step_by(5).map(|(at, &byte)| at * usize::from(byte)).sum()
    }
    let mut y = vec![0; 40];
    #[target]
    for i in 0..y.len() {
        y[i] = checksum(i);
    }
    assert!(y.into_iter().eq((0..40).map(checksum)));
}
