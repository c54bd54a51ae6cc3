//! Every iteration runs exactly once, whatever the loop's shape and launch clauses.

use offload::{gpu_count, offload, on_gpu};

#[offload]
fn visit(n: usize, visits: &mut [u32]) {
    #[target]
    for i in 0..n {
        visits[i] += 1;
    }
}

// The fault: lost or extra iterations in a partly filled block.
// After llvm-project offloading/small_trip_count.c.
#[test]
fn trip_counts_around_a_block() {
    for n in [1, 31, 33, 127, 128, 129, 1023, 1025, 70_001] {
        let mut visits = vec![0; n + 64];
        visit(n, &mut visits);
        assert!(visits[..n].iter().all(|&v| v == 1), "n = {n}");
        assert_eq!(visits[n..], [0; 64], "n = {n}");
    }
}

#[offload]
fn running_totals(n: usize, terms: &[usize], totals: &mut [usize]) {
    let w = n + 1;
    #[target(collapse(1), num_teams(8))]
    for i in 0..n {
        for e in 1..w {
            let left = e - 1;
            totals[i * w + e] = totals[i * w + left] + terms[i * n + left];
        }
    }
}

// The fault: an inner loop below the collapse depth run out of order.
// After OpenMP_VV 4.5 test_target_teams_distribute_collapse.
#[test]
fn inner_loop_stays_sequential() {
    let n = 128;
    let terms: Vec<usize> = (0..n * n).map(|at| at / n + at % n).collect();
    let mut totals = vec![0; n * (n + 1)];
    running_totals(n, &terms, &mut totals);
    for (i, row) in totals.chunks(n + 1).enumerate() {
        for (e, &total) in row.iter().enumerate() {
            assert_eq!(total, i * e + (e * e - e) / 2, "row {i}, column {e}");
        }
    }
}

#[offload]
fn stamp_cells(h: usize, w: usize, grid: &mut [usize]) {
    #[target(collapse(2))]
    for i in 0..h {
        for j in 0..w {
            grid[i * w + j] += 100 * i + j;
        }
    }
}

// The fault: collapsed indices swapped on a non-square grid.
// After OpenMP_VV 5.0 test_target_imperfect_loop (its inner nest).
#[test]
fn collapse_two_non_square() {
    for (h, w) in [(10, 16), (16, 10), (1, 77), (77, 1)] {
        let mut grid = vec![5; h * w];
        stamp_cells(h, w, &mut grid);
        let expected: Vec<usize> = (0..h * w).map(|at| 5 + 100 * (at / w) + at % w).collect();
        assert_eq!(grid, expected, "{h} x {w}");
    }
}

#[offload]
fn add_index_with_teams(teams: usize, y: &mut [usize]) {
    #[target(num_teams(teams))]
    for i in 0..y.len() {
        y[i] += i;
    }
}

// The fault: too few or too many teams change the result.
// After OpenMP_VV 4.5 test_target_teams_distribute_parallel_for_num_teams.
#[test]
fn any_number_of_teams() {
    for teams in [1, 10, 100, 10_000] {
        let mut y = vec![1; 1024];
        add_index_with_teams(teams, &mut y);
        assert_eq!(y, (1..=1024).collect::<Vec<_>>(), "{teams} teams");
    }
}

#[offload]
fn successor_if_large(x: &[i32], y: &mut [i32], ran_on_gpu: &mut [bool]) {
    let n = x.len();
    #[target(if(n > 512))]
    for i in 0..n {
        y[i] = x[i] + 1;
        ran_on_gpu[i] = on_gpu();
    }
}

// The fault: a false condition skips the loop, or offloads it anyway.
// After OpenMP_VV 4.5 test_target_if.
#[test]
fn if_clause_picks_the_place_only() {
    for n in [256, 512, 768, 1024] {
        let x: Vec<i32> = (0..n).collect();
        let mut y = vec![-1; x.len()];
        let mut ran_on_gpu = vec![true; x.len()];
        successor_if_large(&x, &mut y, &mut ran_on_gpu);
        assert_eq!(y, (1..=n).collect::<Vec<_>>());
        if n <= 512 {
            assert!(!ran_on_gpu.contains(&true), "n = {n}");
        }
    }
}

#[offload]
fn add_device_number(dev: usize, y: &mut [i64]) {
    #[target(device(dev))]
    for i in 0..y.len() {
        y[i] += dev as i64 + 1;
    }
}

// The fault: data and launch end up on different devices.
// After OpenMP_VV 4.5 test_target_device.
#[test]
fn each_device_by_number() {
    for dev in 0..gpu_count().max(1) {
        let mut y = vec![-1; 1000];
        add_device_number(dev, &mut y);
        assert_eq!(y, vec![dev as i64; 1000]);
    }
}

#[offload]
fn dot_by_blocks(block: usize, x: &[i64], y: &[i64]) -> i64 {
    let n = x.len();
    let mut dot: i64 = 0;
    #[target(reduction(+: dot), num_teams(8), thread_limit(16))]
    for first in (0..n).step_by(block) {
        for at in first..n.min(first + block) {
            dot += x[at] * y[at];
        }
    }
    dot
}

// The fault: the trip count of a strided loop rounded down, losing the short last block.
// After OpenMP/Examples teams.2.
#[test]
fn stride_that_does_not_divide_the_range() {
    let x: Vec<i64> = (1..=1000).collect();
    for block in [1, 7, 64, 999, 1000, 1001] {
        assert_eq!(dot_by_blocks(block, &x, &x), 333_833_500, "block = {block}");
    }
}

#[offload]
fn matrix_times_vector(scale: f32, matrix: &[f32], v: &[f32], out: &mut [f32]) {
    let w = v.len();
    #[target]
    for (slot, row) in out.iter_mut().zip(matrix.chunks_exact(w)) {
        let dot: f32 = row.iter().zip(v.iter()).map(|(m, x)| m * x).sum();
        *slot = scale * dot;
    }
}

// The fault: zipped rows and outputs out of step, or run past the shorter side.
// After OpenMP_VV 4.5 gemv_target_teams_dist_par_for.
#[test]
fn zipped_rows_and_outputs() {
    let (h, w) = (300, 256);
    let matrix: Vec<f32> = (0..h * w).map(|at| (at / w) as f32).collect();
    let mut out = vec![-1.0; h + 3];
    matrix_times_vector(0.5, &matrix, &vec![1.0; w], &mut out);
    assert_eq!(out[..h], (0..h).map(|i| 128.0 * i as f32).collect::<Vec<_>>());
    assert_eq!(out[h..], [-1.0; 3]);
}

#[offload]
fn multiply_by_columns(n: usize, a: &[usize], b: &[usize], c: &mut [usize]) {
    #[target(map(to: a), map(to: b), map(tofrom: c))]
    for i in 0..n {
        for e in 0..n {
            for k in 0..n {
                c[e * n + i] += a[e * n + k] * b[k * n + i];
            }
        }
    }
}

// The fault: an iteration that owns a column is refused, or writes a neighbour's.
// After OpenMP_VV 4.5 mmm_target.
#[test]
fn each_iteration_owns_a_column() {
    let n = 100;
    let a: Vec<usize> = (0..n * n).map(|at| 10 + at / n).collect();
    let b: Vec<usize> = (0..n * n).map(|at| 50 + at % n).collect();
    let mut c = vec![0; n * n];
    multiply_by_columns(n, &a, &b, &mut c);
    assert_eq!(c[0], 50_000);
    assert_eq!(c, (0..n * n).map(|at| n * (10 + at / n) * (50 + at % n)).collect::<Vec<_>>());
}

#[offload]
fn fill_pairs(x: &[f64], pairs: &mut [f64]) {
    #[target(num_teams(4), thread_limit(32))]
    for (i, pair) in pairs.chunks_mut(2).enumerate() {
        pair.copy_from_slice(&[x[i], -2.0 * x[i]]);
    }
}

// The fault: a stride taken from the wrong block size silently drops iterations.
// After llvm/llvm-project #198621.
#[test]
fn small_blocks_run_every_iteration() {
    for n in [64, 128, 129, 1000] {
        let x: Vec<f64> = (1..=n).map(f64::from).collect();
        let mut pairs = vec![0.0; 2 * x.len()];
        fill_pairs(&x, &mut pairs);
        assert_eq!(pairs, x.iter().flat_map(|&v| [v, -2.0 * v]).collect::<Vec<_>>(), "n = {n}");
    }
}

#[offload]
fn count_cells(top: i32, bottom: i32, left: i32, right: i32) -> u32 {
    let mut cells: u32 = 0;
    #[target(collapse(2), reduction(+: cells))]
    for _i in top..bottom {
        for _j in left..right {
            cells += 1;
        }
    }
    cells
}

// The fault: two negative extents multiply to a positive trip count.
// After taichi-dev/taichi #4449.
#[test]
fn backwards_ranges_are_empty() {
    assert_eq!(count_cells(0, 10, 0, 20), 200);
    assert_eq!(count_cells(-5, 5, -30, -10), 200);
    assert_eq!(count_cells(0, 10, 20, 0), 0);
    assert_eq!(count_cells(10, 0, 0, 20), 0);
    assert_eq!(count_cells(10, 0, 20, 0), 0);
}

#[offload]
fn label(state: &[u8], labels: &mut [i32]) {
    #[target(num_teams(1), thread_limit(32))]
    for i in 0..labels.len() {
        if state[i] == 0 {
            labels[i] = 1;
            continue;
        }
        labels[i] = 100;
    }
}

// The fault: a store just before `continue` is lost.
// After taichi-dev/taichi #7307.
#[test]
fn store_before_continue_is_kept() {
    for n in [1, 1000] {
        let state: Vec<u8> = (0..n).map(|i| (i % 3) as u8).collect();
        let mut labels = vec![0; n];
        label(&state, &mut labels);
        assert_eq!(labels, [1, 100, 100].into_iter().cycle().take(n).collect::<Vec<_>>());
    }
}

#[offload]
fn number_before_and_after(x: &[u32], before: &mut [(usize, u32)], after: &mut [(usize, u32)]) {
    #[target]
    for ((i, slot), v) in before.iter_mut().enumerate().skip(2).step_by(3).zip(x.iter().rev().copied()) {
        *slot = (i, v);
    }
    #[target]
    for (i, (slot, v)) in std::iter::zip(after.iter_mut().skip(2), x.iter().cloned()).take(50).rev().enumerate() {
        *slot = (i, v);
    }
}

// The fault: adaptors are applied in a fixed order, so `enumerate` numbers the wrong sequence.
#[test]
fn adaptors_apply_in_the_order_written() {
    let x: Vec<u32> = (1000..1060).collect();
    let (mut before, mut after) = (vec![(0, 0); 200], vec![(0, 0); 200]);
    number_before_and_after(&x, &mut before, &mut after);
    for at in 0..200 {
        let strided = at % 3 == 2 && at / 3 < 60;
        assert_eq!(before[at], if strided { (at, 1059 - at as u32 / 3) } else { (0, 0) }, "at {at}");
        assert_eq!(after[at], if (2..52).contains(&at) { (51 - at, 998 + at as u32) } else { (0, 0) }, "at {at}");
    }
}

#[offload]
fn square_wanted(range: std::ops::Range<usize>, wanted: &[bool], y: &mut [usize]) -> u32 {
    let mut done = 0;
    #[target(reduction(+: done))]
    for i in range.rev().filter(|&i| wanted[i]) {
        y[i] = i * i;
        done += 1;
    }
    done
}

// The fault: a filtered-out iteration runs, or counts as assigning its element, whose old value is then lost.
#[test]
fn filter_on_a_range_held_in_a_variable() {
    let wanted: Vec<bool> = (0..1000).map(|i| i % 4 == 0).collect();
    let mut y = vec![7; 1000];
    assert_eq!(square_wanted(100..900, &wanted, &mut y), 200);
    assert!(y.into_iter().eq((0..1000).map(|i| if (100..900).contains(&i) && i % 4 == 0 { i * i } else { 7 })));
}
