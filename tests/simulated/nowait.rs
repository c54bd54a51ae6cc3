//! The order of `nowait` regions, who waits for them, and who raises their panics.

use crate::machine::Config;
use crate::regions::*;
use crate::{assert_mentions, panic_of};
use offload::{Buffer, offload};

/// Machines on which a failure is known at once, at some time, and only when somebody waits.
fn machines() -> impl Iterator<Item = Config> {
    let at_once = [("OFFLOAD_TARGET", "cpu"), ("OFFLOAD_FORCE_SYNCHRONIZE", "on")];
    let at_once = at_once.into_iter().map(|(name, value)| Config::new(0).set(name, value));
    at_once.chain((0..4).map(Config::new)).chain([Config::new(0).lazy()])
}

#[test]
fn a_chain_stays_on_one_stream_and_does_not_block() {
    Config::new(1).lazy().run(|gpu| {
        let (mut x, mut y) = (Buffer::filled(1, 8), Buffer::filled(0, 8));
        sum(&x);
        sum(&y);
        let counts = gpu.count(|| {
            for _ in 0..10 {
                start_add(&x, &mut y);
                std::mem::swap(&mut x, &mut y);
            }
        });
        assert_eq!((gpu.pending_kernels(), counts.stream_waits), (10, 0));
        assert!(counts.launches.iter().all(|launch| launch[1] == counts.launches[0][1]));
        assert_eq!((x[0], y[0]), (89, 55));
    });
}

#[test]
fn readers_run_side_by_side_and_a_writer_follows_them_all() {
    // More than the GPU holds at once, since brief readers share a stream.
    const LEN: usize = 8200;
    for seed in 0..4 {
        Config::new(seed).lazy().run(|gpu| {
            let (mut x, mut copies) = (Buffer::filled(1, LEN), vec![Buffer::filled(0, LEN); 4]);
            let counts = gpu.count(|| {
                start_increment(&mut x);
                copies.iter_mut().for_each(|copy| start_add(&x, copy));
                start_increment(&mut x);
            });
            let streams: std::collections::BTreeSet<_> = counts.launches.iter().map(|launch| launch[1]).collect();
            assert_eq!((gpu.pending_kernels(), streams.len()), (6, 4));
            assert_eq!(sum(&x), 3 * LEN as u64);
            assert_eq!(copies, vec![Buffer::filled(2, LEN); 4]);
        });
    }
}

#[test]
fn a_host_access_waits_only_for_its_own_buffer() {
    Config::new(2).lazy().run(|gpu| {
        let (mut x, mut y) = (Buffer::filled(1, 8), Buffer::filled(1, 8));
        start_increment(&mut x);
        start_increment(&mut y);
        assert_eq!((y.len(), y[0], gpu.pending_kernels()), (8, 2, 1));
    });
}

#[test]
fn a_chain_of_brief_regions_shares_events() {
    Config::new(8).lazy().set("OFFLOAD_NUM_STREAMS", "1").run(|gpu| {
        let mut x = Buffer::filled(0, 8);
        let mut chain = || {
            let counts = gpu.count(|| (0..128).for_each(|_| start_increment(&mut x)));
            (counts.calls - counts.graph_launches, x.read(..1)[0])
        };
        chain();
        chain();
        // Each region takes a launch or an update, and each batch an event and perhaps a query.
        let (calls, value) = chain();
        assert!(calls <= 128 + 2 * 128 / 16 && value == 384, "{calls} calls, {value}");
    });
}

#[test]
fn a_brief_region_does_not_wait_for_a_long_one_behind_it() {
    Config::new(9).lazy().set("OFFLOAD_NUM_STREAMS", "1").run(|gpu| {
        let (mut brief, mut long) = (Buffer::filled(1, 8), Buffer::filled(1, 100_000));
        start_increment(&mut brief);
        start_increment(&mut long);
        start_increment(&mut long);
        assert_eq!((brief[0], gpu.pending_kernels()), (2, 2));
        assert_eq!(long.read(..1), [3]);
    });
}

#[test]
fn a_brief_region_does_not_wait_for_what_the_next_one_waits_for() {
    Config::new(10).lazy().run(|gpu| {
        let [mut brief, mut both] = [(); 2].map(|()| Buffer::filled(1, 8));
        let mut long = Buffer::filled(1, 100_000);
        start_add(&both, &mut brief);
        start_increment(&mut long);
        // This takes the lower stream, which is that of `both`'s reader.
        let counts = gpu.count(|| start_add(&long, &mut both));
        assert_eq!((brief[0], gpu.pending_kernels(), counts.stream_waits), (2, 2, 1));
        assert_eq!(both[0], 3);
    });
}

#[test]
fn a_region_that_prints_leaves_no_text_for_another_thread_to_print() {
    #[offload]
    fn start_report(x: &mut Buffer<u32>) {
        #[target(nowait)]
        for i in 0..x.len() {
            x[i] += 1;
            println!("{i}");
        }
    }
    Config::new(11).lazy().run(|gpu| {
        let mut x = Buffer::filled(1, 2);
        start_report(&mut x);
        assert_eq!((gpu.pending_kernels(), x[1]), (0, 2));
    });
}

#[test]
fn an_empty_loop_neither_raises_nor_clears_a_failure() {
    for config in machines() {
        config.run(|_| {
            let mut x = Buffer::filled(6, 8);
            start_division(0, &mut x);
            for expected in ["attempt to divide by zero", "a Buffer is poisoned"] {
                start_numbering(0..0, 1, &mut x);
                start_add(&x, &mut Buffer::default());
                let text = panic_of(|| x[0]);
                assert!(text.starts_with(expected), "{text}");
            }
        });
    }
}

#[test]
fn forced_synchronisation_leaves_nothing_in_flight() {
    Config::new(3).lazy().set("OFFLOAD_FORCE_SYNCHRONIZE", "yes").run(|gpu| {
        let mut x = Buffer::filled(1, 8);
        start_increment(&mut x);
        assert_eq!((gpu.pending_kernels(), x[0]), (0, 2));
    });
}

#[test]
fn work_in_flight_is_bounded_in_count() {
    Config::new(4).lazy().run(|gpu| {
        let (mut x, mut sums) = (Buffer::filled(0, 1), vec![0; 5000]);
        let counts = gpu.count(|| {
            for _ in 0..5000 {
                start_increment(&mut x);
                assert!(gpu.pending_kernels() <= 256);
            }
            sum_each(1, &mut sums);
        });
        assert!(counts.peak_pinned_memory <= 2 << 20 && counts.creations <= 1024, "{}", counts.peak_pinned_memory);
        assert!(x[0] == 5000 && sums.into_iter().eq(1..=5000));
    });
}

#[test]
fn work_in_flight_is_bounded_in_bytes() {
    Config::new(5).lazy().run(|gpu| {
        let (long, mut x) = (vec![1; 4 << 20], Buffer::filled(0, 1));
        let counts = gpu.count(|| (0..12).for_each(|_| start_add_slice(&long, &mut x)));
        assert!(counts.peak_device_memory <= 145 << 20, "{}", counts.peak_device_memory);
        assert_eq!(x[0], 12);
    });
}

#[test]
fn the_next_use_raises_the_panic_and_later_ones_tell_of_the_poison() {
    for config in machines() {
        config.run(|_| {
            let mut x = Buffer::filled(6, 8);
            start_division(0, &mut x);
            assert_eq!(x.len(), 8);
            let first = panic_of(|| x[0]);
            assert!(first.starts_with("attempt to divide by zero"), "{first}");
            assert_mentions(&first, &["iteration i = ", "region at tests/simulated/regions.rs"]);
            for later in [panic_of(|| x.read(..1)), panic_of(|| sum(&x)), panic_of(|| start_increment(&mut x))] {
                assert_mentions(&later, &["poisoned", "divide by zero"]);
            }
            x.fill(4);
            start_division(2, &mut x);
            assert_eq!(x[..], [2; 8]);

            start_division(0, &mut x);
            assert_mentions(&panic_of(|| x.fill(1)), &["divide by zero"]);
            x.copy_from_slice(&[1; 8]);
            start_division(0, &mut x);
            assert_mentions(&panic_of(|| drop(x)), &["divide by zero"]);
        });
    }
}

#[test]
fn a_failure_passes_to_the_regions_that_depend_on_it() {
    for config in machines() {
        config.run(|_| {
            let [mut source, mut derived, mut apart] = [(); 3].map(|()| Buffer::filled(1, 8));
            start_add(&source, &mut apart);
            start_division(0, &mut source);
            (0..300).for_each(|_| start_increment(&mut source));
            start_add(&source, &mut derived);
            assert_mentions(&panic_of(|| derived[0]), &["divide by zero"]);
            assert_mentions(&panic_of(|| source[0]), &["divide by zero"]);
            assert_eq!(apart[..], [2; 8]);
        });
    }
}

#[test]
fn no_kernel_reads_what_a_failed_region_left_unwritten() {
    Config::new(6).lazy().run(|gpu| {
        let (mut x, mut y) = (Buffer::from(vec![1; 8]), Buffer::filled(0, 8));
        assert_eq!(gpu.count(|| start_numbering(0..8, 0, &mut x)).uploaded, 0);
        assert_eq!(gpu.count(|| start_add(&x, &mut y)).launches.len(), 0);
        assert_mentions(&panic_of(|| y[0]), &["divide by zero"]);
    });
}

#[offload]
fn divide_all(divisors: &[u32], parts: &mut [Buffer<u32>], leave_early: bool) {
    #[taskgroup]
    for (part, &by) in parts.iter_mut().zip(divisors) {
        start_division(by, part);
        if leave_early {
            return;
        }
    }
}

#[test]
fn a_taskgroup_waits_on_every_exit_and_raises_one_panic_for_all() {
    for config in machines() {
        config.run(|gpu| {
            let mut parts = vec![Buffer::filled(12, 8); 3];
            divide_all(&[2, 2, 2], &mut parts, true);
            assert_eq!(gpu.pending_kernels(), 0);
            assert_mentions(&panic_of(|| divide_all(&[3, 0, 0], &mut parts, false)), &["divide by zero"]);
            assert_eq!(parts[0][..], [2; 8]);
            assert_mentions(&panic_of(|| parts[1][0]), &["poisoned"]);
        });
    }
}

#[test]
fn a_forgotten_buffer_leaks_only_itself() {
    let gpu = Config::new(7).lazy().start();
    gpu.enter(|| {
        let (mut x, mut y) = (Buffer::filled(1, 1024), Buffer::filled(1, 1024));
        start_increment(&mut x);
        start_add(&x, &mut y);
        std::mem::forget(x);
        assert_eq!(y[..], [3; 1024]);
    });
    assert_eq!(gpu.finish(), 4096);
}
