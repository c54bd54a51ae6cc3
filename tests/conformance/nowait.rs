//! Regions that return at once are complete, and in order, when their results are read.

use offload::{Buffer, offload};
use std::panic::{AssertUnwindSafe, catch_unwind};

#[offload]
fn add_then_wait(x: &[i32], y: &[i32], out: &mut [i32]) -> i32 {
    let n = out.len();
    #[taskgroup]
    {
        #[target(map(to: x), map(to: y), map(from: out), nowait)]
        for i in 0..n {
            out[i] = x[i] + y[i];
        }
    }
    out[n - 1]
}

// The fault: the wait returns before the copy back.
// After OpenMP_VV 5.0 test_target_teams_loop_nowait.
#[test]
fn taskgroup_completes_the_region() {
    let x: Vec<i32> = (1..=1024).collect();
    let y: Vec<i32> = x.iter().map(|v| 10 * v).collect();
    let mut out = vec![0; 1024];
    assert_eq!(add_then_wait(&x, &y, &mut out), 11_264);
    assert_eq!(out, (1..=1024).map(|v| 11 * v).collect::<Vec<_>>());
}

#[offload]
fn uneven_rows(w: usize, table: &mut [usize]) {
    #[taskgroup]
    for (task, row) in table.chunks_mut(w).enumerate() {
        let repeats = 8 * (16 - task);
        #[target(nowait)]
        for j in 0..w {
            for _ in 0..repeats {
                row[j] += task + j;
            }
        }
    }
}

// The fault: regions in flight share arguments, or only the last is awaited.
// After OpenMP_VV 4.5 test_target_teams_distribute_nowait.
#[test]
fn sixteen_regions_in_flight() {
    let mut table = vec![0; 16 * 1024];
    uneven_rows(1024, &mut table);
    for (task, row) in table.chunks(1024).enumerate() {
        assert!(row.iter().copied().eq((0..1024).map(|j| 8 * (16 - task) * (task + j))), "task {task}");
    }
}

#[offload]
fn produce_then_consume(n: usize) -> Vec<usize> {
    let once: Buffer<usize> = (0..n).collect();
    let twice: Buffer<usize> = (0..n).map(|i| 2 * i).collect();
    let mut between: Buffer<usize> = Buffer::from(vec![0; n]);
    let mut out: Buffer<usize> = Buffer::from(vec![0; n]);
    #[target(nowait)]
    for i in 0..n {
        between[i] = once[i] + twice[i];
    }
    #[target(nowait)]
    for i in 0..n {
        out[i] = between[i] + twice[i];
    }
    out.into_vec()
}

// The fault: a reader overtakes the region that feeds it.
// After OpenMP_VV 4.5 test_target_teams_distribute_depend_in_out.
#[test]
fn buffers_order_a_reader_after_a_writer() {
    for n in [1024, 200_000] {
        assert!(produce_then_consume(n).into_iter().eq((0..n).map(|i| 5 * i)), "n = {n}");
    }
}

#[offload]
fn square_half_each(x: &[u64], out: &mut [u64]) {
    let half = x.len() / 2;
    let (front, back) = out.split_at_mut(half);
    #[target(nowait)]
    for i in 0..half {
        front[i] = x[i] * x[i];
    }
    for (slot, v) in back.iter_mut().zip(&x[half..]) {
        *slot = v * v;
    }
}

// The fault: the copy back overwrites the half that the host computed meanwhile.
// After OpenMP/Examples async_target.3.
#[test]
fn host_works_on_the_other_half() {
    let x: Vec<u64> = (0..100_002).collect();
    let mut out = vec![1; x.len()];
    square_half_each(&x, &mut out);
    assert!(out.into_iter().eq(x.iter().map(|v| v * v)));
}

#[offload]
fn refresh_both(round: u64, first: &mut [u64], second: &mut [u64]) -> u64 {
    let n = first.len();
    #[taskgroup]
    {
        #[target(nowait)]
        for i in 0..n {
            first[i] += round;
        }
        #[target(nowait)]
        for i in 0..n {
            second[i] += 2 * round;
        }
    }
    first.iter().chain(second.iter()).sum()
}

// The fault: `taskwait` returns early, so transfers of two 512-byte arrays run out of order.
// After llvm/llvm-project #49160.
#[test]
fn taskgroup_covers_every_region_on_any_thread() {
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                let (mut first, mut second) = ([0; 64], [0; 64]);
                for round in 1..=50 {
                    assert_eq!(refresh_both(round, &mut first, &mut second), 96 * round * (round + 1));
                }
            });
        }
    });
}

#[offload]
fn start_step(addends: &[u64], state: &mut Buffer<u64>) {
    #[target(nowait)]
    for i in 0..state.len() {
        state[i] = 2 * state[i] + addends[i];
    }
}

// The fault: a region that outlives its fn reads an input that has since changed, or is overtaken.
#[test]
fn region_on_a_buffer_outlives_its_function() {
    let mut state = Buffer::filled(0, 100_000);
    let mut addends = vec![0; 100_000];
    for bit in [1, 0, 1, 1, 0, 0, 1, 0] {
        addends.fill(bit);
        start_step(&addends, &mut state);
    }
    addends.fill(9);
    drop(addends);
    assert!(state.iter().all(|&v| v == 0b1011_0010));
}

#[offload]
fn start_division(by: u32, y: &mut Buffer<u32>) {
    #[target(nowait)]
    for i in 0..y.len() {
        y[i] /= by;
    }
}

#[offload]
fn divide_each(divisors: [u32; 3], parts: &mut [Buffer<u32>; 3]) {
    #[taskgroup]
    for (part, by) in parts.iter_mut().zip(divisors) {
        start_division(by, part);
    }
}

// The fault: a taskgroup misses the regions of called functions, so their panic comes later.
#[test]
fn taskgroup_waits_for_callees() {
    let mut parts = [(); 3].map(|_| Buffer::filled(60, 10_000));
    divide_each([2, 3, 4], &mut parts);
    assert_eq!(parts, [30, 20, 15].map(|v| Buffer::filled(v, 10_000)));
    let outcome = catch_unwind(AssertUnwindSafe(|| divide_each([2, 0, 1], &mut parts)));
    assert!(outcome.is_err(), "the end of the taskgroup should raise the panic");
    assert_eq!(parts[0], Buffer::filled(15, 10_000));
}

#[offload::target(map(tofrom: x), nowait)]
fn scale(factor: f32, x: &mut [f32]) {
    for i in 0..x.len() {
        x[i] *= factor;
    }
}

// The fault: clauses that stand directly on a fn are dropped, or its end does not wait.
#[test]
fn target_directly_on_a_function() {
    let mut x: Vec<f32> = (0..50_000).map(|i| i as f32).collect();
    scale(4.0, &mut x);
    scale(0.5, &mut x);
    assert!(x.into_iter().eq((0..50_000).map(|i| (2 * i) as f32)));
}
