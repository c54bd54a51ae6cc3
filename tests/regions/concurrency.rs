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

/// Runs one ignored test of this module in a process of its own, and tells whether this is that process.
fn is_alone(test: &str) -> bool {
    const CHILD: &str = "REGIONS_TEST_CHILD";
    if std::env::var_os(CHILD).is_some() {
        return true;
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    let output = command.args(["--ignored", "--exact", &format!("concurrency::{test}")]).env(CHILD, "1").output();
    let output = output.unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.contains("1 passed"), "{report}");
    false
}

fn resident_kib() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

#[test]
#[ignore = "slow, and only for Linux"]
#[offload]
fn a_million_regions_in_flight_take_bounded_memory() {
    if !is_alone("a_million_regions_in_flight_take_bounded_memory") {
        return;
    }
    let (mut x, mut sums) = (Buffer::filled(0, 100), vec![1; 1_000_000]);
    let mut round = |count: usize| {
        (0..count).for_each(|_| start_increment(&mut x));
        #[taskgroup]
        for _ in 0..count {
            start_increment(&mut x);
        }
        sum_each(0, &mut sums[..count]);
        resident_kib()
    };
    let (warm, after) = (round(10_000), round(1_000_000));
    assert!(after < warm + (16 << 10), "{warm} KiB have grown to {after} KiB");
    assert_eq!((x[99], sums[999_999]), (2_020_000, 1 + 4096 * 1_000_000));
}

#[test]
#[ignore = "needs a GPU or the simulator, and leaves it unusable for its process"]
#[offload]
fn a_stack_overflow_names_the_setting() {
    fn descend(depth: u64) -> u64 {
        let frame = std::hint::black_box([depth; 16]);
        if depth == 0 { 0 } else { descend(depth - 1).rotate_left(1) ^ std::hint::black_box(&frame)[3] }
    }
    if !is_alone("a_stack_overflow_names_the_setting") {
        return;
    }
    assert!(offload::gpu_count() > 0, "there is no GPU");
    let mut depths = [10_000_000];
    let overflow = std::panic::AssertUnwindSafe(|| {
        #[target]
        for i in 0..depths.len() {
            depths[i] = descend(depths[i]);
        }
    });
    let text = std::panic::catch_unwind(overflow).unwrap_err().downcast::<String>().unwrap();
    assert!(text.contains("OFFLOAD_STACK_SIZE"), "{text}");
}
