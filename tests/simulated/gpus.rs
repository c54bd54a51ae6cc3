//! What `gpus`, `upload`, `release_memory` and `borrow_from_gpu` ask of the driver, and how they take its failures.

use crate::foreign::{Foreign, current_context, make_current};
use crate::machine::{Config, Failure};
use crate::regions::*;
use crate::{assert_mentions, attempt, borrows, panic_of};
use offload::{Buffer, ErrorKind, gpu_count, gpus, release_memory};
use std::mem;
use std::ptr::null_mut;

const LEN: usize = 1000;
const FAILURES: [Failure; 3] = [Failure::Once, Failure::OutOfMemory, Failure::Sticky];

#[test]
fn gpus_are_described_and_their_memory_is_counted() {
    Config::new(0).devices(2).device_memory(1 << 20).set("OFFLOAD_DEVICE", "1").run(|gpu| {
        let all = gpus().unwrap();
        let described = Vec::from_iter(all.iter().map(|it| (it.name(), it.memory(), it.compute_capability())));
        assert_eq!(described, [("Simulated GPU 0", 1 << 20, (7, 5)), ("Simulated GPU 1", 1 << 20, (7, 5))]);
        let used = || [0, 1].map(|number| (1 << 20) - all[number].free_memory().unwrap());
        make_current(None);
        assert_eq!((used(), current_context()), ([0, 0], null_mut()));

        let (x, y) = (Buffer::from(vec![1u32; 1024]), Buffer::filled(1u32, 2048));
        assert_eq!(gpu.count(|| [&x, &y, &x].into_iter().for_each(|it| it.upload().unwrap())).uploaded, 4096);
        drop(y);
        assert_eq!(used(), [0, 3 * 4096]);
        release_memory();
        assert_eq!(used(), [0, 4096]);
        assert_eq!(gpu.count(|| assert_eq!(sum(&x), 1024)).uploaded, 0);
    });
}

#[test]
fn with_no_gpu_each_says_why_or_does_nothing() {
    let cases = [
        (Config::new(0).devices(0), "CUDA_ERROR_NO_DEVICE", true),
        (Config::new(0).devices(0).set("OFFLOAD_TARGET", "gpu"), "CUDA_ERROR_NO_DEVICE", true),
        (Config::new(0).set("OFFLOAD_TARGET", "cpu"), "OFFLOAD_TARGET", true),
        (Config::new(0).old_gpus(1), "GPU 0 cannot be used: its compute capability is 6.5", true),
        (Config::new(0).set("OFFLOAD_DEVICE", "1"), "OFFLOAD_DEVICE is 1", false),
        (Config::new(0).set("OFFLOAD_NUM_STREAMS", "many"), "OFFLOAD_NUM_STREAMS", false),
    ];
    for (config, reason, has_good_settings) in cases {
        config.run(|gpu| {
            let error = gpus().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::NoGpu);
            assert_mentions(&error.to_string(), &[reason]);
            assert_eq!(Buffer::filled(1, 4).upload().is_ok(), has_good_settings);
            release_memory();
            // SAFETY: it has no elements.
            let borrow = || unsafe { Buffer::<u8>::borrow_from_gpu(null_mut(), 0, null_mut(), |_| ()) };
            assert_mentions(&panic_of(borrow), &["cannot borrow", reason]);
            assert_eq!(gpu.take_log(), "");
        });
    }
}

#[test]
fn a_gpus_place_in_the_list_is_its_number() {
    Config::new(0).devices(3).old_gpus(0b100).run(|gpu| {
        assert_eq!((gpus().unwrap().len(), gpu_count()), (2, 3));
        for (number, listed) in gpus().unwrap().iter().enumerate() {
            let counts = gpu.count(|| increment_on(number as i32, &mut Buffer::filled(0, 1)));
            assert_eq!(listed.name(), format!("Simulated GPU {}", counts.launches[0][0]));
        }
        assert_mentions(&panic_of(|| Foreign::new(2, 4).borrow(0, 4, increment)), &["GPU 2 cannot be used"]);
    });
    Config::new(0).devices(2).old_gpus(0b01).run(|gpu| {
        assert_mentions(&gpus().unwrap_err().to_string(), &["GPU 0 cannot be used", "CUDA_VISIBLE_DEVICES"]);
        assert_eq!((gpu_count(), gpu.count(|| increment_on(1, &mut Buffer::filled(0, 1))).launches[0][0]), (2, 1));
    });
    Config::new(0).devices(2).old_gpus(0b11).run(|_| {
        assert_mentions(&gpus().unwrap_err().to_string(), &["GPU 0 cannot be used", "GPU 1 cannot be used"]);
    });
}

#[test]
fn a_region_tells_of_poison_on_the_cpu_as_on_a_gpu() {
    let [on_gpu, on_cpu] = ["gpu", "cpu"].map(|target| {
        Config::new(0).set("OFFLOAD_TARGET", target).run(|_| {
            let (mut x, mut y) = (Buffer::filled(1, 1), Buffer::filled(1, 1));
            start_division(0, &mut x);
            let first = panic_of(|| sum(&x));
            // The first time the panic is that of `start_division`, and from then on the poison's.
            [first, panic_of(|| sum(&x)), panic_of(|| (start_add(&x, &mut y), y[0])), panic_of(|| y[0])]
        })
    });
    assert_mentions(&on_cpu[0], &["divide by zero", "on which the region at"]);
    assert_eq!(on_gpu, on_cpu);
}

#[test]
fn an_upload_succeeds_once_there_is_room() {
    Config::new(0).device_memory(1 << 20).run(|_| {
        let (first, mut second) = (Buffer::filled(1u32, 150_000), Buffer::from(vec![2; 150_000]));
        first.upload().unwrap();
        let error = second.upload().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::OutOfMemory);
        assert_mentions(&error.to_string(), &["GPU 0 is out of memory", "600000 bytes"]);
        second.truncate(140_000);
        increment_if(false, &mut second);
        drop(first);
        second.upload().unwrap();
        assert_eq!(second.read(139_999..), [3]);
        assert_mentions(&panic_of(|| (start_division(0, &mut second), second[0])), &["divide by zero"]);
        assert_mentions(&panic_of(|| second.upload()), &["poisoned"]);
    });
}

#[test]
fn a_failure_of_any_call_is_an_error_and_loses_no_element() {
    for failure in FAILURES {
        for call in 0.. {
            let has_failed = Config::new(call).run(|gpu| {
                let x = Buffer::from(vec![3u32; LEN]);
                gpu.fail_after(call, failure);
                let result = gpus().and_then(|all| all[0].free_memory()).and_then(|_| x.upload());
                release_memory();
                let has_failed = !gpu.cancel_failure();
                if let Err(error) = result {
                    let is_memory = failure == Failure::OutOfMemory;
                    assert_eq!(error.kind(), if is_memory { ErrorKind::OutOfMemory } else { ErrorKind::Driver });
                    assert!(has_failed, "{error}");
                    if failure != Failure::Sticky {
                        // Asking has not cost the program its GPU, even if that could not be set up.
                        x.upload().unwrap();
                    }
                }
                assert_eq!(x[..], [3; LEN]);
                has_failed
            });
            if !has_failed {
                assert!(call > 15);
                break;
            }
        }
    }
}

#[test]
fn borrows_hold_whenever_streams_run_and_under_each_setting() {
    let records = concat!(env!("CARGO_TARGET_TMPDIR"), "/records of borrows");
    let _ = std::fs::remove_dir_all(records);
    let configs = [
        Config::new(1).lazy(),
        Config::new(2).set("OFFLOAD_POOL_THRESHOLD", "0"),
        Config::new(3).lazy().set("OFFLOAD_VERIFY", "1"),
        Config::new(4).lazy().set("OFFLOAD_RECORD", "1").set("OFFLOAD_RECORD_DIR", records),
    ];
    for config in configs {
        config.run(|_| {
            borrows::check_cases(0);
            borrows::check_nesting();
            borrows::check_streams();
            borrows::check_atomics();
            borrows::check_panics();
        });
    }
    std::fs::remove_dir_all(records).unwrap();
}

#[test]
fn a_borrow_copies_nothing_and_runs_on_the_pointers_gpu() {
    Config::new(0).lazy().devices(2).run(|gpu| {
        let foreign = Foreign::new(1, LEN);
        foreign.borrow(0, LEN, increment);
        for current in [None, Some(0), Some(1)] {
            make_current(current);
            let before = current_context();
            let counts = gpu.count(|| foreign.borrow(4, LEN - 4, start_increment));
            assert_eq!((counts.copies, counts.allocations, counts.launches[0][0]), (0, 0, 1));
            assert_eq!((gpu.pending_kernels(), current_context()), (0, before));
        }
        // A clause still decides, and the default is back afterwards.
        assert_eq!(gpu.count(|| foreign.borrow(0, LEN, |x| increment_on(0, x))).launches[0][0], 0);
        assert_eq!(gpu.count(|| increment_slice(&mut [0])).launches[0][0], 0);
        assert_eq!(foreign.values()[3..5], [3 + 2, 4 + 5]);
        borrows::check_cases(1);
        // Nothing tells the GPU of an empty array, so its stream need not be the default GPU's.
        foreign.borrow(0, 0, increment);
    });
}

#[test]
fn a_borrow_launches_what_is_held_back() {
    Config::new(0).lazy().set("OFFLOAD_NUM_STREAMS", "1").run(|gpu| {
        let foreign = Foreign::new(0, 8);
        let steps = |x: &mut Buffer<u32>| gpu.count(|| (0..4).for_each(|_| start_increment(x))).launches.len();
        let launched = Vec::from_iter((0..8).map(|_| foreign.borrow(0, 8, steps)));
        assert_eq!(launched[7], 1, "by now three should be held back: {launched:?}");
        assert!(foreign.values().into_iter().eq(32..40));
    });
}

#[test]
fn a_forgotten_buffer_is_waited_for() {
    let gpu = Config::new(0).lazy().start();
    gpu.enter(|| {
        let foreign = Foreign::new(0, 1024);
        foreign.borrow(0, 1024, |x| {
            start_increment(x);
            mem::forget(mem::replace(x, Buffer::filled(5, 1024)));
        });
        assert_eq!((gpu.pending_kernels(), foreign.values()), (0, vec![5; 1024]));
    });
    assert_eq!(gpu.finish(), 4096, "it keeps the copy that it was given");
}

#[test]
fn a_buffer_that_is_moved_out_goes_to_the_host_if_the_gpu_is_full() {
    Config::new(0).device_memory(1 << 20).run(|_| {
        let foreign = Foreign::new(0, 200_000);
        let moved = foreign.borrow(0, 200_000, |x| mem::replace(x, Buffer::from(vec![9u32; 200_000])));
        assert!(foreign.values() == [9; 200_000] && moved.iter().copied().eq(0..200_000));
    });
}

#[test]
fn a_borrow_is_right_or_panics_whichever_call_fails() {
    for (failure, at) in FAILURES.into_iter().flat_map(|failure| [(failure, 0), (failure, 1)]) {
        for call in 0.. {
            let has_failed = Config::new(call).set("OFFLOAD_TARGET", "gpu").run(|gpu| {
                let (foreign, mut other) = (Foreign::new(0, 9), Buffer::from(vec![50; 8]));
                increment(&mut Buffer::filled(0, 1));
                let mut has_swapped = false;
                gpu.fail_after(call, failure);
                let result = attempt(|| {
                    foreign.borrow(at, 8, |x| {
                        increment(x);
                        mem::swap(x, &mut other);
                        has_swapped = true;
                    });
                });
                let has_failed = !gpu.cancel_failure();
                let moved = attempt(|| other.into_vec());
                match result {
                    Ok(()) if failure == Failure::Sticky && has_failed => {}
                    Ok(()) => assert_eq!(foreign.values()[at..][..8], [50; 8]),
                    Err(text) => {
                        assert!(has_failed && (text.contains("simulated") || text.contains("out of")), "{text}")
                    }
                }
                match moved {
                    Ok(values) if has_swapped => assert!(values.into_iter().eq((at as u32 + 1..).take(8))),
                    Ok(values) => assert_eq!(values, [50; 8]),
                    Err(text) => assert_mentions(&text, &["sticky"]),
                }
                has_failed
            });
            if !has_failed {
                assert!(call > 8);
                break;
            }
        }
    }
}
