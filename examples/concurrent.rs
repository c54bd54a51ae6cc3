//! Many regions at once: from many threads, and from one thread with `nowait`.
//!
//! Each region takes its own stream, so small regions share the GPU and none waits for another.

use offload::offload;
use std::thread;

#[offload]
fn add_index(x: &mut [i32]) {
    #[target(map(tofrom: x))]
    for i in 0..x.len() {
        x[i] += i as i32;
    }
}

/// 64 threads each map an array of their own.
fn arrays_from_threads() {
    thread::scope(|scope| {
        for number in 0..64 {
            scope.spawn(move || {
                let mut x = [number; 128];
                add_index(&mut x);
                assert_eq!(x.iter().sum::<i32>(), 8128 + 128 * number, "thread {number}");
            });
        }
    });
}

/// Starts a reduction for each of `sums`, and waits once for them all.
#[offload]
fn reduce_all(first: usize, sums: &mut [i64]) {
    #[taskgroup]
    for (k, sum) in (first..).zip(sums) {
        #[target(reduction(+: *sum), nowait)]
        for _ in 0..4096 {
            *sum += k as i64 + 1;
        }
    }
}

/// 32 reductions in flight, shared out among `threads`.
fn reductions(threads: usize) {
    let mut sums = [0; 32];
    let each = sums.len() / threads;
    thread::scope(|scope| {
        for (number, share) in sums.chunks_mut(each).enumerate() {
            scope.spawn(move || reduce_all(number * each, share));
        }
    });
    assert_eq!(sums, std::array::from_fn(|k| 4096 * (k as i64 + 1)));
}

fn main() {
    println!("Running on the {}.", if offload::gpu_count() > 0 { "GPU" } else { "CPU" });
    arrays_from_threads();
    println!("64 threads with an array each: right.");
    reductions(1);
    println!("32 nowait reductions from one thread: right.");
    reductions(8);
    println!("32 nowait reductions from 8 threads: right.");
}

#[test]
fn no_region_disturbs_another() {
    main();
}
