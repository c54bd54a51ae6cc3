//! When work happens.

use crate::*;
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU32, Ordering::Acquire};
use std::time::{Duration, Instant};

#[test]
fn a_wait_does_only_what_it_depends_on() {
    let machine = Machine::lazy();
    let (store, word, [first, second]) = (store_kernel(), allocate(4), [(); 2].map(|()| new_stream()));
    let event = get(|event| cuEventCreate(event, 2));
    ok(launch(store, ONE_THREAD, first, word, 1));
    ok(cuEventRecord(event, first));
    ok(launch(store, ONE_THREAD, first, word, 2));
    assert_eq!((download(word, second), cuEventQuery(event)), (0xa5a5_a5a5, Status::NotReady));
    ok(cuStreamWaitEvent(second, event, 0));
    assert_eq!((download(word, second), (CONTROL.pending_kernels)(machine.id)), (1, 1));
    assert_eq!((cuEventQuery(event), cuStreamQuery(first)), (Status::Success, Status::NotReady));
    assert_eq!(download(word, first), 2);
}

#[test]
fn the_seed_decides_a_race_between_streams() {
    let winner = |seed| {
        let _machine = Machine::new(Spec { seed, ..Spec::default() });
        let (word, streams) = (allocate(4), [(); 3].map(|()| new_stream()));
        (0..).zip(streams).for_each(|(value, stream)| ok(cuMemsetD32Async(word, value, 1, stream)));
        streams.into_iter().for_each(|stream| ok(cuStreamSynchronize(stream)));
        download(word, streams[0])
    };
    let winners: Vec<_> = (0..200).map(winner).collect();
    assert_eq!(BTreeSet::from_iter(&winners).len(), 3);
    assert!((0..200).map(winner).eq(winners));
}

#[test]
fn work_on_memory_that_was_freed_too_early_fails_the_gpu() {
    let machine = Machine::lazy();
    let (stream, word) = (new_stream(), allocate(4));
    ok(cuMemsetD8Async(word, 1, 4, stream));
    ok(cuMemFree_v2(word));
    machine.assert_refused(cuStreamSynchronize(stream), Status::IllegalAddress, "freed memory");
    assert_eq!(cuStreamQuery(stream), Status::IllegalAddress);
}

#[test]
fn a_programs_gpu_works_while_the_host_only_polls() {
    (CONTROL.select)(MachineId::DEFAULT);
    ok(cuInit(0));
    use_gpu(0);
    let (store, stream, address) = (store_kernel(), new_stream(), get(|address| cuMemHostAlloc(address, 4, 3)));
    // SAFETY: the pinned word is aligned and never freed, and the kernel stores it atomically.
    let flag = unsafe { AtomicU32::from_ptr(address as *mut u32) };
    let start = Instant::now();
    for value in 0..100 {
        ok(launch(store, ONE_THREAD, stream, address, value));
        while flag.load(Acquire) != value {
            assert!(start.elapsed() < Duration::from_secs(60), "launch {value} has not run");
            std::thread::yield_now();
        }
    }
}
