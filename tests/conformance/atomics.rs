//! Updates from different iterations to one element are all kept.

use offload::offload;
use std::sync::atomic::{AtomicI32, AtomicU32, AtomicUsize, Ordering};

#[offload]
fn scatter(slot_of: &[usize], sums: &mut [f32], own: &mut [f32]) {
    #[target(reduction(+: sums))]
    for i in 0..slot_of.len() {
        let slot = slot_of[i];
        let value = i as f32;
        sums[slot] += value;
        own[i] += 2.0 * value;
    }
}

// The fault: colliding float updates are lost. All sums are exact, so their order does not matter.
// After OpenMP/Examples atomic.1.
#[test]
fn scatter_add_beside_a_plain_write() {
    let slot_of: Vec<usize> = (0..10_000).map(|i| i % 1000).collect();
    let (mut sums, mut own) = (vec![0.5; 1000], vec![0.0; 10_000]);
    scatter(&slot_of, &mut sums, &mut own);
    assert_eq!(sums, (0..1000).map(|slot| (45_000 + 10 * slot) as f32 + 0.5).collect::<Vec<_>>());
    assert_eq!(own, (0..10_000).map(|i| (2 * i) as f32).collect::<Vec<_>>());
}

#[offload]
fn track_extremes(highest: &mut [AtomicI32], lowest: &mut [AtomicU32]) {
    #[target(atomic(highest), atomic(lowest))]
    for i in 0..256u32 {
        highest[0].fetch_max(i as i32, Ordering::Relaxed);
        lowest[0].fetch_min(i, Ordering::Relaxed);
    }
}

// The fault: atomic min and max compare with the wrong signedness.
// After llvm-project offloading/atomic-compare-signedness.c.
#[test]
fn atomic_min_and_max_respect_signedness() {
    let (mut highest, mut lowest) = ([AtomicI32::new(-1)], [AtomicU32::new(u32::MAX)]);
    track_extremes(&mut highest, &mut lowest);
    assert_eq!(highest[0].load(Ordering::Relaxed), 255);
    assert_eq!(lowest[0].load(Ordering::Relaxed), 0);
}

#[offload]
fn keep_multiples(of: u32, x: &[u32], kept: &mut [u32]) -> usize {
    let mut next = AtomicUsize::new(0);
    #[target(atomic(next), shared(kept))]
    for i in 0..x.len() {
        if x[i] % of == 0 {
            let slot = next.fetch_add(1, Ordering::Relaxed);
            kept[slot] = x[i];
        }
    }
    next.into_inner()
}

// The fault: a lone atomic is passed by value, so tickets repeat or its last value is lost.
#[test]
fn tickets_from_a_lone_atomic() {
    let mut kept = vec![1; 5000];
    assert_eq!(keep_multiples(3, &(0..9000).collect::<Vec<_>>(), &mut kept), 3000);
    kept[..3000].sort_unstable();
    assert!(kept.into_iter().eq((0..9000).step_by(3).chain([1; 2000])));
}
