//! Whichever driver call fails, a result is right or its region panics; and nothing leaks or hangs.

use crate::machine::{Config, Failure};
use crate::random::Random;
use crate::regions::*;
use crate::{assert_mentions, attempt, panic_of};
use offload::Buffer;
use std::thread;

/// Each returns whether its results are right.
const JOBS: [fn(usize) -> bool; 5] = [
    |len| {
        let mut x = vec![1; len];
        increment_slice(&mut x);
        x == vec![2; len]
    },
    |len| {
        let mut table = vec![1; 3 * len];
        add_to_rows(&vec![2; len], 1, &mut table);
        table == vec![3; 3 * len]
    },
    |len| {
        let mut sums = [1; 3];
        sum_each(len, &mut sums);
        sums == [1, 2, 3].map(|k| 1 + k * len)
    },
    |len| {
        let (mut x, mut y, mut z) = (Buffer::from(vec![1; len]), Buffer::filled(5, len), Buffer::filled(0, len));
        start_increment(&mut x);
        start_add(&x, &mut y);
        start_add(&x, &mut z);
        start_add_slice(&vec![10; len], &mut x);
        let copy = y.clone();
        y.write(0, &[0]);
        (sum(&x), sum(&y), copy.read(..1), z.into_vec())
            == (12 * len as u64, 7 * (len as u64 - 1), vec![7], vec![2; len])
    },
    |len| {
        let mut x = Buffer::filled(1, len);
        start_division(0, &mut x);
        attempt(|| sum(&x)).is_err() && attempt(|| x[0]).is_err()
    },
];

/// Runs a job. A panic must name the injected failure.
fn run_job(job: usize, len: usize) -> Result<(), String> {
    match attempt(|| JOBS[job](len)) {
        Ok(true) => Ok(()),
        Ok(false) => panic!("job {job} of length {len} has a wrong result"),
        Err(text) if text.contains("simulated") || text.contains("out of") => Err(text),
        Err(text) => panic!("job {job} of length {len}: {text}"),
    }
}

#[test]
fn each_driver_call_fails_in_turn() {
    for failure in [Failure::Once, Failure::OutOfMemory, Failure::Sticky] {
        for (job, len) in (0..JOBS.len()).map(|job| (job, 40)).chain([(1, 5000)]) {
            for call in 0.. {
                let config = Config::new(call).set("OFFLOAD_TARGET", "gpu");
                let config = config.set("OFFLOAD_POOL_THRESHOLD", if call % 2 == 0 { "0" } else { "" });
                let has_failed = config.run(|gpu| {
                    increment_slice(&mut []);
                    gpu.fail_after(call, failure);
                    let first = run_job(job, len);
                    let has_failed = !gpu.cancel_failure();
                    assert!(has_failed || first.is_ok(), "{first:?}");
                    // Only a sticky fault lasts.
                    let second = run_job(job, len);
                    assert!(second.is_ok() || failure == Failure::Sticky, "{second:?}");
                    second.unwrap_or_else(|text| assert_mentions(&text, &["sticky"]));
                    has_failed
                });
                if !has_failed && call > 10 {
                    break;
                }
            }
        }
    }
}

#[test]
fn a_code_that_only_a_later_driver_has_is_a_passing_error() {
    Config::new(0).run(|gpu| {
        increment_slice(&mut [0]);
        gpu.fail_after(0, Failure::Unheard);
        assert_mentions(&panic_of(|| increment_slice(&mut [0])), &["CUDA_ERROR_OF_A_LATER_DRIVER"]);
        assert_eq!(run_job(0, 40), Ok(()));
    });
}

#[test]
fn a_wait_that_fails_once_is_tried_again() {
    Config::new(0).lazy().run(|gpu| {
        let mut x = Buffer::filled(1, 8);
        // A region with an upload gets its event at once, so the next call is the query.
        start_add_slice(&vec![1; 1 << 20], &mut x);
        gpu.fail_after(0, Failure::Once);
        x.fill(3);
        assert!(!gpu.cancel_failure());
        assert_eq!(sum(&x), 24);
    });
}

#[test]
fn regions_run_while_another_library_captures_a_graph() {
    Config::new(0).capturing().set("OFFLOAD_POOL_THRESHOLD", "0").run(|_| {
        (0..JOBS.len()).for_each(|job| assert_eq!(run_job(job, 5000), Ok(())));
    });
}

#[test]
fn a_failure_in_a_staged_transfer_stops_all_its_threads() {
    for call in (1..120).step_by(13) {
        Config::new(call).run(|gpu| {
            let x = Buffer::from(vec![1u32; 9 << 18]);
            increment_slice(&mut [0]);
            gpu.fail_after(call, Failure::Once);
            let round_trip = |mut x: Buffer<u32>| {
                // SAFETY: nothing uses the pointer.
                unsafe { x.lend_to_gpu(None, |_, _| ()) };
                x.into_vec()
            };
            match attempt(|| round_trip(x)) {
                Ok(x) => assert!(x == vec![1; 9 << 18]),
                Err(text) => assert_mentions(&text, &["simulated"]),
            }
        });
    }
}

#[test]
fn random_mixes_of_threads_sizes_and_failures() {
    for seed in 0..24 {
        let mut random = Random(seed);
        let config = Config::new(seed).set("OFFLOAD_NUM_STREAMS", ["1", "3", "32"][random.below(3)]);
        config.set("OFFLOAD_POOL_THRESHOLD", ["", "", "0", "4K"][random.below(4)]).run(|gpu| {
            increment_slice(&mut [0]);
            let failure = [None, Some(Failure::Once), Some(Failure::Sticky)][seed as usize % 3];
            failure.inspect(|&failure| gpu.fail_after(random.below(600) as u64, failure));
            let work = |mut random: Random| {
                for _ in 0..10 {
                    let scale = 1 << random.below(14);
                    let result = run_job(random.below(JOBS.len()), 1 + random.below(scale));
                    assert!(result.is_ok() || failure.is_some(), "seed {seed}: {result:?}");
                }
            };
            thread::scope(|scope| {
                (0..2 + seed % 5).for_each(|t| drop(scope.spawn(move || gpu.enter(|| work(Random(100 * seed + t))))));
            });
        });
    }
}

#[test]
fn a_sticky_fault_gives_every_waiter_one_message() {
    Config::new(0).lazy().run(|gpu| {
        let (mut x, mut y) = (Buffer::filled(1, 8), Buffer::filled(1, 8));
        start_increment(&mut x);
        start_increment(&mut y);
        gpu.fail_after(0, Failure::Sticky);
        for text in [panic_of(|| x[0]), panic_of(|| drop(y)), panic_of(|| sum_each(1, &mut [0]))] {
            assert_mentions(&text, &["GPU 0 has failed", "sticky", "OFFLOAD_FORCE_SYNCHRONIZE", "regions.rs"]);
        }
    });
}
