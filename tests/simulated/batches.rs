//! Repeated brief `nowait` regions are held back and go out as graphs, which changes nothing that a program can see.

use crate::machine::{Config, Failure, Simulation};
use crate::random::Random;
use crate::regions::*;
use crate::{assert_mentions, attempt, panic_of};
use offload::Buffer;
use std::thread;
use std::time::{Duration, Instant};

fn one_stream(seed: u64) -> Config {
    Config::new(seed).lazy().set("OFFLOAD_NUM_STREAMS", "1")
}

fn increment_times(times: usize, x: &mut Buffer<u32>) {
    (0..times).for_each(|_| start_increment(x));
}

/// Four regions and a wait. All but the first form a batch.
fn step(x: &mut Buffer<u32>) -> u32 {
    increment_times(4, x);
    x.read(..1)[0]
}

/// Repeats [`step`] until the next one will build a graph, and gives the `Buffer`, which holds 16.
fn learn() -> Buffer<u32> {
    let mut x = Buffer::filled(0, 8);
    (0..4).for_each(|_| _ = step(&mut x));
    x
}

/// As [`learn`], with the graph built. The `Buffer` holds 20.
fn warm_up(gpu: &Simulation) -> Buffer<u32> {
    let mut x = learn();
    assert_eq!(gpu.count(|| _ = step(&mut x)).graphs_built, 1);
    x
}

/// As [`warm_up`], with one more region launched and three held. The `Buffer` will hold 24.
fn hold(gpu: &Simulation) -> Buffer<u32> {
    let mut x = warm_up(gpu);
    assert_eq!(gpu.count(|| increment_times(4, &mut x)).launches.len(), 1);
    x
}

#[test]
fn a_stepper_goes_out_as_graphs_whatever_its_arguments() {
    for config in [Config::new(0).lazy(), Config::new(1), Config::new(2).capturing()] {
        config.run(|gpu| {
            let (mut x, mut y) = (Buffer::filled(1, 200), Buffer::filled(2, 200));
            let (mut plain_x, mut plain_y, mut random) = (vec![1; 200], vec![2; 200], Random(0));
            let mut steps = |count| {
                for _ in 0..count {
                    let (end, by) = (1 + random.below(200), 1 + random.below(5) as u32);
                    start_numbering(0..end, by, &mut x);
                    start_add(&x, &mut y);
                    start_division(2, &mut y);
                    std::mem::swap(&mut x, &mut y);
                    (0..end).for_each(|i| plain_x[i] = i as u32 / by);
                    (0..200).for_each(|i| plain_y[i] = (plain_y[i] + plain_x[i]) / 2);
                    std::mem::swap(&mut plain_x, &mut plain_y);
                }
            };
            steps(200);
            let counts = gpu.count(|| steps(120));
            assert_eq!((counts.graph_launches, counts.graphs_built, counts.launches.len()), (20, 0, 360));
            assert_eq!((x.into_vec(), y.into_vec()), (plain_x, plain_y));
        });
    }
}

#[test]
fn brief_regions_that_fork_and_join_stay_on_one_stream() {
    Config::new(0).lazy().run(|gpu| {
        let [mut x, mut left, mut right] = [1, 0, 0].map(|value| Buffer::filled(value, 8));
        let mut plain = [1, 0, 0];
        let mut steps = |count| {
            for _ in 0..count {
                start_add(&x, &mut left);
                start_add(&x, &mut right);
                start_division(1000, &mut x);
                start_increment(&mut x);
                plain = [plain[0] / 1000 + 1, plain[1] + plain[0], plain[2] + plain[0]];
            }
        };
        steps(160);
        let counts = gpu.count(|| steps(40));
        assert_eq!((counts.graph_launches, counts.stream_waits), (10, 0));
        assert_eq!([x[0], left[0], right[0]], plain);
    });
}

#[test]
fn long_regions_behind_brief_siblings_still_overlap() {
    Config::new(0).lazy().run(|gpu| {
        let (mut x, mut parts) = (Buffer::filled(1, 9000), vec![Buffer::filled(0, 9000); 2]);
        let mut small = vec![Buffer::filled(0, 8); 2];
        let counts = gpu.count(|| {
            start_increment(&mut x);
            small.iter_mut().for_each(|small| start_add(&x, small));
            small.iter().zip(&mut parts).for_each(|(small, part)| start_spreading(small, part));
        });
        let streams: Vec<_> = counts.launches.iter().map(|launch| launch[1]).collect();
        assert!(streams[1] == streams[2] && streams[3] != streams[4], "{streams:?}");
        assert_eq!((parts[1][8999], gpu.pending_kernels(), parts[0][0]), (2, 1, 2));
    });
}

#[offload::offload]
fn start_spreading(x: &Buffer<u32>, y: &mut Buffer<u32>) {
    #[target(nowait)]
    for i in 0..y.len() {
        y[i] += x[0];
    }
}

/// Runs `meanwhile` while a reduction over `x` and `y` is in flight, whose end a flag shows.
#[offload::offload]
fn while_summing(x: &mut Buffer<u32>, y: &mut Buffer<u32>, meanwhile: impl FnOnce(&mut Buffer<u32>, &mut Buffer<u32>)) {
    let mut sum = 0;
    #[taskgroup]
    {
        #[target(reduction(+: sum), nowait)]
        for i in 0..x.len() {
            sum += x[i] + y[i];
        }
        meanwhile(x, y);
    }
    assert_eq!(sum, 16);
}

#[test]
fn a_region_that_follows_a_reduction_does_not_wait_for_a_long_one_behind_that() {
    // The long region comes to the reduction's stream behind its sibling, or behind a region that follows it.
    for is_sibling in [true, false] {
        Config::new(0).lazy().run(|gpu| {
            let [mut x, mut y, mut small] = [u32::from(!is_sibling), 1, 0].map(|value| Buffer::filled(value, 8));
            let mut long = Buffer::filled(0, 9000);
            if is_sibling {
                start_increment(&mut x);
            }
            while_summing(&mut x, &mut y, |x, y| {
                if !is_sibling {
                    start_increment(x);
                }
                start_add(x, &mut small);
                start_spreading(&small, &mut long);
                start_increment(y);
                assert_eq!((y[0], gpu.pending_kernels()), (2, 1), "{is_sibling}");
            });
        });
    }
}

#[test]
fn a_region_that_leaves_a_stream_to_a_long_one_does_not_come_back_in_turn() {
    for others in 0..3 {
        Config::new(0).lazy().set("OFFLOAD_NUM_STREAMS", "3").run(|gpu| {
            let [mut x, mut left, mut right] = [(); 3].map(|()| Buffer::filled(0, 8));
            let mut long = Buffer::filled(0, 9000);
            start_increment(&mut x);
            start_add(&x, &mut left);
            start_add(&x, &mut right);
            start_spreading(&left, &mut long);
            (0..others).for_each(|_| increment(&mut Buffer::filled(0, 8)));
            start_increment(&mut right);
            assert_eq!((right[0], gpu.pending_kernels()), (2, 1), "after {others} others");
        });
    }
}

#[test]
fn nothing_overtakes_a_held_region_or_waits_for_it_in_vain() {
    let uses: [fn(&Simulation, Buffer<u32>) -> u32; 9] = [
        |_, x| x[7],
        |_, x| x.clone()[7],
        |_, x| sum(&x) as u32 / 8,
        |gpu, x| thread::scope(|scope| scope.spawn(|| gpu.enter(|| x[7])).join().unwrap()),
        |_, mut x| (increment(&mut x), x[7] - 1).1,
        |_, mut x| (increment_if(false, &mut x), x[7] - 1).1,
        |_, mut x| (increment_on(1, &mut x), x[7] - 1).1,
        |_, x| {
            let mut long = Buffer::filled(0, 9000);
            start_spreading(&x, &mut long);
            long[0]
        },
        |gpu, x| {
            // The next `Buffer` gets this one's memory.
            drop(x);
            let mut next = Buffer::filled(23, 8);
            increment(&mut next);
            assert_eq!(gpu.pending_kernels(), 0);
            next[7]
        },
    ];
    for (number, value_of) in uses.into_iter().enumerate() {
        one_stream(0).devices(2).run(|gpu| assert_eq!(value_of(gpu, hold(gpu)), 24, "use {number}"));
    }
    one_stream(0).run(|gpu| {
        let mut x = hold(gpu);
        // SAFETY: nothing uses the pointer.
        let seen = unsafe { x.lend_to_gpu(None, |_, _| (gpu.take_counts().launches.len(), gpu.pending_kernels())) };
        assert_eq!(seen, Some((3, 0)));
    });
}

#[test]
fn a_held_region_starts_though_the_program_makes_no_call() {
    one_stream(0).run(|gpu| {
        let mut x = hold(gpu);
        for round in 0..2 {
            gpu.pass_time(Duration::from_millis(1));
            let start = Instant::now();
            while gpu.pending_kernels() < 4 {
                assert!(start.elapsed() < Duration::from_secs(60), "the batch is still held");
                thread::yield_now();
            }
            assert_eq!(x.read(..1), [24 + 4 * round]);
            // The second time, the thread that sends it has had time to fall asleep.
            thread::sleep(Duration::from_millis(20));
            assert_eq!(gpu.count(|| increment_times(4, &mut x)).launches.len(), 1);
        }
    });
}

#[test]
fn a_panic_in_a_graph_is_its_regions_alone() {
    one_stream(0).run(|gpu| {
        let [mut x, mut before, mut after] = [(); 3].map(|()| Buffer::filled(0, 8));
        for round in 0..8 {
            start_increment(&mut x);
            start_add(&x, &mut before);
            start_division(u32::from(round < 7), &mut x);
            start_add(&x, &mut after);
            let counts = gpu.count(|| _ = before.read(..1));
            assert!(round < 7 || counts.graph_launches == 1);
            assert_eq!(attempt(|| after.read(..1)).is_ok(), round < 7);
        }
        assert_eq!(before[..], [36; 8]);
        assert_mentions(&panic_of(|| x[0]), &["divide by zero", "region at tests/simulated/regions.rs"]);
        x.fill(0);
        assert_eq!((step(&mut x), step(&mut x)), (4, 8));
    });
}

#[test]
fn each_call_that_builds_updates_launches_or_destroys_a_graph_fails_in_turn() {
    for failure in [Failure::Once, Failure::OutOfMemory, Failure::Sticky] {
        let mut panics = Vec::new();
        for call in 0.. {
            let has_failed = one_stream(call).run(|gpu| {
                let (mut x, mut other) = (learn(), Buffer::filled(0, 8));
                gpu.fail_after(call, failure);
                let first = attempt(|| [step(&mut x), step(&mut x)]).map(|values| assert_eq!(values, [20, 24]));
                gpu.release_memory();
                let has_failed = !gpu.cancel_failure();
                first.unwrap_or_else(|text| panics.push(text));
                match attempt(|| (0..6).map(|_| step(&mut other)).last()) {
                    Ok(last) => assert_eq!(last, Some(24)),
                    Err(text) => assert!(failure == Failure::Sticky && text.contains("sticky"), "{text}"),
                }
                has_failed
            });
            if !has_failed {
                break;
            }
        }
        panics.iter().for_each(|text| assert_mentions(text, &["simulated"]));
        let names = |call| panics.iter().any(|text| text.contains(call));
        if failure != Failure::Sticky {
            // Single launches stand in for a graph that cannot be built or updated.
            assert!(names("cuGraphLaunch") && names("cuLaunchKernel"), "{panics:?}");
            assert!(
                !["cuGraphCreate", "cuGraphAdd", "cuGraphInst", "cuGraphExec"].into_iter().any(names),
                "{panics:?}"
            );
        }
    }
}

#[test]
fn a_held_launch_that_the_driver_refuses_poisons_what_it_writes() {
    one_stream(0).run(|gpu| {
        let (mut x, mut y, mut z) = (warm_up(gpu), Buffer::filled(0, 8), Buffer::filled(0, 8));
        let _ = (sum(&y), sum(&z));
        increment_times(2, &mut x);
        start_add(&x, &mut y);
        start_add(&x, &mut z);
        gpu.fail_after(1, Failure::Once);
        assert_eq!((x[0], z[0]), (22, 22));
        assert_mentions(&panic_of(|| y[0]), &["cuLaunchKernel gave", "tests/simulated/regions.rs"]);
        assert_mentions(&panic_of(|| y[0]), &["poisoned"]);
    });
}

#[test]
fn streams_with_the_same_kernels_stay_independent() {
    Config::new(0).lazy().run(|gpu| {
        let (mut x, mut y) = (Buffer::filled(0, 8), Buffer::filled(0, 8));
        let mut both = |times| (0..times).for_each(|_| [&mut x, &mut y].into_iter().for_each(start_increment));
        both(400);
        assert_eq!(gpu.count(|| both(32)).graph_launches, 4);
        let counts = gpu.count(|| assert_eq!(y.read(..1), [432]));
        assert!(gpu.pending_kernels() >= 32 && counts.launches.len() < 16);
        assert_eq!(x[0], 432);
    });
}

#[test]
fn threads_share_a_streams_batches_while_time_passes() {
    for seed in 0..3 {
        Config::new(seed).set("OFFLOAD_NUM_STREAMS", "2").run(|gpu| {
            let work = |mut random: Random| {
                let (mut x, mut expected) = (Buffer::filled(0, 2), 0);
                for _ in 0..40 {
                    let times = [4, 20][random.below(2)];
                    increment_times(times, &mut x);
                    gpu.pass_time(Duration::from_micros(400));
                    expected += times as u64;
                    assert_eq!(if random.below(2) == 0 { sum(&x) / 2 } else { x[1].into() }, expected);
                }
            };
            thread::scope(|scope| (0..4).for_each(|t| drop(scope.spawn(move || gpu.enter(|| work(Random(t)))))));
            assert!(gpu.take_counts().graph_launches > 0);
        });
    }
}

#[test]
fn more_held_regions_than_may_be_in_flight_make_room() {
    Config::new(0).lazy().run(|gpu| {
        let mut all = vec![Buffer::filled(0, 1); 24];
        all.iter_mut().for_each(|x| increment_times(90, x));
        (0..30).for_each(|_| all.iter_mut().for_each(start_increment));
        assert!(gpu.take_counts().graph_launches > 0 && all.iter().all(|x| x[0] == 120));
    });
}

#[test]
fn a_sequence_that_never_repeats_is_never_held() {
    one_stream(0).run(|gpu| {
        let (mut x, mut random) = (Buffer::filled(0, 1), Random(3));
        for _ in 0..800 {
            let start = [start_increment, |x: &mut _| start_division(1, x)][random.below(2)];
            let counts = gpu.count(|| start(&mut x));
            assert_eq!((counts.launches.len(), counts.graphs_built), (1, 0));
        }
    });
}

#[test]
fn holding_in_vain_becomes_rare() {
    one_stream(0).run(|gpu| {
        let mut x = warm_up(gpu);
        let is_held = |_: &u32| (gpu.count(|| increment_times(2, &mut x)).launches.len() == 1, x.read(..1)).0;
        assert_eq!(Vec::from_iter((0..100).filter(is_held)), [0, 1, 3, 7, 15, 31, 63]);
    });
}

#[test]
fn the_graphs_of_a_stream_are_bounded() {
    one_stream(0).run(|gpu| {
        let mut x = Buffer::filled(0, 1);
        for pattern in 0..20 {
            for _ in 0..8 {
                increment_times(2, &mut x);
                (0..5).for_each(|bit| [start_increment, |x: &mut _| start_division(1, x)][pattern >> bit & 1](&mut x));
                x.read(..1);
            }
        }
        let counts = gpu.take_counts();
        assert_eq!((counts.graphs_built, counts.peak_graphs), (20, 16));
    });
}

#[test]
fn reports_name_each_graph_and_launches_that_are_studied_are_never_held() {
    one_stream(0).set("OFFLOAD_INFO", "1").run(|gpu| {
        let mut x = warm_up(gpu);
        gpu.take_log();
        step(&mut x);
        let log = gpu.take_log();
        assert_eq!(log.matches("launch `start_increment`").count(), 4);
        assert_mentions(&log, &["offload: 3 launches go out as one graph on GPU 0, stream 0\n"]);
    });
    let recording = one_stream(0).set("OFFLOAD_RECORD", "1").set("OFFLOAD_RECORD_ONLY", "other.rs:1");
    for config in [one_stream(0).set("OFFLOAD_INFO", "summary"), one_stream(0).set("OFFLOAD_VERIFY", "1"), recording] {
        config.run(|gpu| {
            let mut x = learn();
            assert_eq!(gpu.count(|| increment_times(4, &mut x)).launches.len(), 4);
        });
    }
}
