//! Streams, pools and launch environments.

use crate::machine::{Config, Counts, Failure};
use crate::regions::*;
use crate::{assert_mentions, panic_of, routes};
use offload::{Buffer, offload};
use std::thread;

fn streams(counts: &Counts) -> Vec<usize> {
    counts.launches.iter().map(|launch| launch[1]).collect()
}

#[test]
fn streams_are_made_lazily_and_taken_round_robin() {
    Config::new(1).set("OFFLOAD_NUM_STREAMS", "3").run(|gpu| {
        let first = gpu.count(|| increment_slice(&mut [0; 8]));
        assert_eq!((first.creations, first.loads), (1, 1));
        let next = gpu.count(|| (0..7).for_each(|_| increment_slice(&mut [0; 8])));
        assert_eq!((streams(&next), next.loads), (vec![1, 2, 0, 1, 2, 0, 1], 0));
    });
}

#[test]
fn a_warm_region_allocates_and_creates_nothing() {
    Config::new(2).lazy().set("OFFLOAD_NUM_STREAMS", "4").run(|gpu| {
        let (mut x, mut large) = (Buffer::filled(0, 100), vec![0; 1_100_000]);
        let mut round = || {
            increment(&mut x);
            start_add(&Buffer::filled(1, 100), &mut x);
            increment_slice(&mut large[..100]);
            increment_slice(&mut large);
            sum_each(10, &mut [0; 8]);
            sum(&x);
        };
        (0..2).for_each(|_| round());
        let counts = gpu.count(round);
        assert_eq!((counts.allocations, counts.frees, counts.loads), (0, 0, 0));
        let streams = gpu.count(|| (0..20).for_each(|_| increment(&mut x)));
        assert_eq!(streams.creations, 0);
    });
}

#[test]
fn small_regions_make_one_driver_call() {
    Config::new(3).lazy().set("OFFLOAD_NUM_STREAMS", "1").run(|gpu| {
        let (mut x, mut slice) = (Buffer::filled(1, 4096), [0; 128]);
        let mut regions: [&mut dyn FnMut(); 2] = [&mut || increment_slice(&mut slice), &mut || {
            increment(&mut x);
            sum(&x);
        }];
        for region in &mut regions {
            region();
            // A waiter that has lost its core for a while also asks whether the GPU still works.
            let counts = (0..10).map(|_| gpu.count(&mut **region)).min_by_key(|counts| counts.calls).unwrap();
            assert_eq!((counts.calls, counts.copies), (counts.launches.len() as u64, 0));
        }
        assert_eq!((slice, sum(&x)), ([11; 128], 12 * 4096));
    });
}

#[test]
fn the_pool_keeps_only_blocks_up_to_its_threshold() {
    for (threshold, frees) in [("0", 2), ("4K", 1), ("1M", 0)] {
        Config::new(4).set("OFFLOAD_POOL_THRESHOLD", threshold).run(|gpu| {
            let counts = gpu.count(|| [1024, 1025].into_iter().for_each(|len| increment(&mut Buffer::filled(0, len))));
            assert_eq!(counts.frees, frees, "{threshold}");
        });
    }
}

#[test]
fn memory_comes_back_from_the_pool_and_from_regions_in_flight_before_it_runs_out() {
    Config::new(5).lazy().device_memory(1 << 20).run(|_| {
        let mut table = vec![0; 100];
        for len in [150_000, 60_000, 200_000] {
            let mut x = Buffer::filled(0, len);
            increment(&mut x);
            assert_eq!(x.read(len - 1..), [1]);
        }
        // Each region keeps a copy of the long slice while it is in flight.
        let (long, mut x) = (vec![1; 100_000], Buffer::filled(0, 60_000));
        (0..8).for_each(|_| start_add_slice(&long, &mut x));
        add_to_rows(&[1; 10], 1, &mut table);
        assert_eq!((x.read(..1), table), (vec![8], vec![1; 100]));

        let mut huge = Buffer::filled(7, 300_000);
        assert_mentions(
            &panic_of(|| increment(&mut huge)),
            &["GPU 0 is out of memory", "1200000", "1048576", "regions.rs"],
        );
        assert_eq!(huge.read(..1), [7], "a region that never started poisons nothing");
    });
}

#[test]
fn sixty_four_threads_map_their_own_arrays() {
    for (seed, streams) in [(6, "1"), (7, "32")] {
        Config::new(seed).set("OFFLOAD_NUM_STREAMS", streams).run(|gpu| {
            let work = |t: u32| {
                let mut own: Vec<u32> = (0..128).map(|i| t + i).collect();
                increment_slice(&mut own);
                assert_eq!(own.iter().sum::<u32>(), 8128 + 128 * (t + 1));
            };
            thread::scope(|scope| (0..64).for_each(|t| drop(scope.spawn(move || gpu.enter(|| work(t))))));
        });
    }
}

#[test]
fn concurrent_reductions_have_their_own_environments() {
    let settings = [("1", "0"), ("32", "0"), ("256", "0"), ("32", "1")];
    for (seed, (streams, force)) in (0..).zip(settings) {
        Config::new(seed).set("OFFLOAD_NUM_STREAMS", streams).set("OFFLOAD_FORCE_SYNCHRONIZE", force).run(|gpu| {
            let mut sums = [5; 32];
            assert_eq!(gpu.count(|| sum_each(4096, &mut sums)).copies, 0);
            assert_eq!(sums, std::array::from_fn(|k| 5 + 4096 * (k + 1)));

            let mut sums = [0; 32];
            thread::scope(|scope| {
                sums.chunks_mut(4).for_each(|part| drop(scope.spawn(|| gpu.enter(|| sum_each(4096, part)))));
            });
            assert_eq!(sums, std::array::from_fn(|k| 4096 * (k % 4 + 1)));
        });
    }
}

#[test]
fn the_environment_of_a_panic_is_reused_only_after_the_kernels_last_thread() {
    Config::new(10).lazy().run(|_| {
        for _ in 0..20 {
            routes::panic_half_way(5);
            increment_slice(&mut [0; 8]);
        }
    });
}

#[offload]
fn limited(teams: i64, threads: i64, x: &mut [u32]) {
    #[target(num_teams(teams), thread_limit(threads))]
    for i in 0..x.len() {
        x[i] += 1;
    }
}

#[test]
fn the_smaller_of_clause_and_setting_limits_the_grid() {
    Config::new(8).set("OMP_NUM_TEAMS", "5").set("OMP_TEAMS_THREAD_LIMIT", "64").run(|gpu| {
        let mut x = vec![0; 20_000];
        for (teams, threads, shape) in [(3, 32, [3, 32]), (i64::MAX, 1 << 32, [5, 64])] {
            assert_eq!(gpu.count(|| limited(teams, threads, &mut x)).launches[0][2..], shape);
        }
        assert_mentions(&panic_of(|| limited(0, 1, &mut x)), &["num_teams(0)", "launches.rs"]);
        assert_mentions(&panic_of(|| limited(1, -4, &mut [])), &["thread_limit(-4)"]);
        assert_eq!(x, [2; 20_000]);
    });
}

#[offload]
fn fibonacci(x: &mut [u32]) {
    fn nth(n: u32) -> u32 {
        if n < 2 { n } else { nth(n - 1) + nth(n - 2) }
    }
    #[target]
    for i in 0..x.len() {
        x[i] = nth(x[i]);
    }
}

#[test]
fn only_a_kernel_that_recurses_gets_a_stack() {
    Config::new(9).run(|gpu| {
        let mut x = [10];
        assert_eq!(gpu.count(|| increment_slice(&mut x)).stack_size, 0);
        assert_eq!((gpu.count(|| fibonacci(&mut x)).stack_size, x), (8 << 10, [89]));
        gpu.fail_after(0, Failure::Sticky);
        assert_mentions(&panic_of(|| fibonacci(&mut [1])), &["8192 bytes of stack", "OFFLOAD_STACK_SIZE"]);
    });
    let with_stack = |size| Config::new(9).set("OFFLOAD_STACK_SIZE", size);
    assert_eq!(with_stack("64K").run(|gpu| gpu.count(|| fibonacci(&mut [1])).stack_size), 64 << 10);
    assert_mentions(&with_stack("1G").run(|_| panic_of(|| fibonacci(&mut [1]))), &["lower OFFLOAD_STACK_SIZE"]);
}
