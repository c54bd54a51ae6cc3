//! Many regions at once, from threads and with `nowait`.

use offload::{Buffer, offload};
use std::process::Command;
use std::thread;

#[offload]
fn add_index(x: &mut [u32]) {
    #[target]
    for i in 0..x.len() {
        x[i] += i as u32;
    }
}

#[offload]
fn sum_each(first: usize, sums: &mut [usize]) {
    #[taskgroup]
    for (k, sum) in (first..).zip(sums) {
        #[target(reduction(+: *sum), nowait)]
        for _ in 0..4096 {
            *sum += k + 1;
        }
    }
}

#[offload]
fn start_increment(x: &mut Buffer<u32>) {
    #[target(nowait)]
    for i in 0..x.len() {
        x[i] += 1;
    }
}

#[test]
fn overlapping_maps_of_sixty_four_threads() {
    let total = |t| {
        let mut own = [t; 128];
        add_index(&mut own);
        own.iter().sum::<u32>()
    };
    let threads: Vec<_> = (0..64).map(|t| thread::spawn(move || total(t))).collect();
    assert!(threads.into_iter().map(|thread| thread.join().unwrap()).eq((0..64).map(|t| 8128 + 128 * t)));
}

#[test]
fn overlapping_reductions_of_one_thread_and_of_eight() {
    for share in [32, 4] {
        let mut sums = [0; 32];
        thread::scope(|scope| {
            for (t, part) in sums.chunks_mut(share).enumerate() {
                scope.spawn(move || sum_each(t * share, part));
            }
        });
        assert_eq!(sums, std::array::from_fn(|k| 4096 * (k + 1)));
    }
}

#[test]
fn overlapping_work_is_still_in_flight_at_exit() {
    let (mut awaited, mut forgotten) = (Buffer::filled(0, 100), Buffer::filled(0, 100));
    (0..1000).for_each(|_| start_increment(&mut awaited));
    assert_eq!(awaited[..], [1000; 100]);
    (0..100).for_each(|_| start_increment(&mut forgotten));
    std::mem::forget(forgotten);
}

/// Settings are read once, so each needs a process.
#[test]
fn any_number_of_streams_gives_the_same_results() {
    for (name, value) in
        [("NUM_STREAMS", "1"), ("NUM_STREAMS", "256"), ("FORCE_SYNCHRONIZE", "1"), ("POOL_THRESHOLD", "0")]
    {
        let mut command = Command::new(std::env::current_exe().unwrap());
        let output = command.arg("concurrency::overlapping_").env(format!("OFFLOAD_{name}"), value).output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success() && report.contains("3 passed"), "{name}={value}: {report}");
    }
}

#[test]
fn arrays_of_every_way_of_travelling_from_several_threads() {
    thread::scope(|scope| {
        for len in [1, 5000, 300_000, 900_001, 3_000_003] {
            scope.spawn(move || {
                let mut x = vec![7; len];
                add_index(&mut x);
                assert!(x.into_iter().eq(7..7 + len as u32), "{len}");
            });
        }
    });
}
