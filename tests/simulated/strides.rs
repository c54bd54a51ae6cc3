//! Which code a launch runs on arrays whose strides only it knows, and how views with gaps travel.

use crate::machine::{Config, Failure};
use crate::{assert_mentions, attempt, panic_of};
use ndarray::{Array2, ArrayRef2, ArrayView1, ShapeBuilder, s};
use offload::offload;

fn numbered(shape: (usize, usize), by_columns: bool) -> Array2<u32> {
    Array2::from_shape_fn(shape.set_f(by_columns), |(j, i)| (j * 7919 + i * i) as u32)
}

/// `a[[j, i]]` as a release build has it. Checks for overflow would hide the strides from the builder.
fn at(a: &ArrayRef2<u32>, j: usize, i: usize) -> u32 {
    assert!(j < a.nrows() && i < a.ncols(), "out of bounds");
    let along = |axis: usize, position: usize| a.strides()[axis].wrapping_mul(position as isize);
    // SAFETY: both components lie within the shape.
    unsafe { *a.as_ptr().wrapping_offset(along(0, j).wrapping_add(along(1, i))) }
}

fn neighbours(a: &ArrayRef2<u32>, b: &ArrayRef2<u32>, j: usize, i: usize) -> u32 {
    at(a, j, i) ^ at(a, j + 1, i).rotate_left(3) ^ at(a, j, i + 1).rotate_left(7) ^ at(b, j, i).rotate_left(11)
}

#[offload]
fn assert_sums(a: &ArrayRef2<u32>, b: &ArrayRef2<u32>) {
    let (rows, columns, mut sum) = (b.nrows(), b.ncols(), 0u64);
    #[target(collapse(2), reduction(+: sum))]
    for j in 0..rows {
        for i in 0..columns {
            sum += u64::from(neighbours(a, b, j, i));
        }
    }
    assert_eq!(sum, b.indexed_iter().map(|((j, i), _)| u64::from(neighbours(a, b, j, i))).sum::<u64>());
}

#[test]
fn each_layout_has_a_code_that_runs_along_its_contiguous_axis() {
    Config::new(1).run(|gpu| {
        let launch = |a: &ArrayRef2<u32>, b: &ArrayRef2<u32>| gpu.count(|| assert_sums(a, b)).spans[0];
        let dense = |a, b| launch(&numbered((10, 1001), a), &numbered((9, 1000), b));
        let (by_rows, by_columns) = (dense(false, false), dense(true, true));
        assert!(by_rows.1[0] >= 1000 && by_columns.1[0] < 100, "{by_rows:?} {by_columns:?}");

        let (wide, b) = (numbered((10, 2002), false), numbered((9, 1000), false));
        let (stepped, backwards) = (launch(&wide.slice(s![.., ..;2]), &b), launch(&wide.slice(s![.., ..;-1]), &b));
        assert_eq!((stepped.0, launch(&wide.slice(s![..;-1, 5..]), &b).0), (backwards.0, by_rows.0));

        let small = launch(&wide, &numbered((2, 2), false));
        let mut modules = [by_rows, by_columns, dense(true, false), dense(false, true), stepped, small].map(|it| it.0);
        modules.sort_unstable();
        assert!(modules.is_sorted_by(|a, b| a < b), "{modules:?}");
    });
}

#[offload]
fn assert_doubles(x: ArrayView1<u32>) {
    let mut y = vec![0; x.len()];
    #[target]
    for i in 0..y.len() {
        y[i] = x[i].wrapping_mul(2);
    }
    assert!(y.into_iter().eq(x.iter().map(|x| x.wrapping_mul(2))));
}

#[test]
fn a_light_loop_has_a_code_for_a_stride_of_1() {
    Config::new(2).run(|gpu| {
        let a = numbered((20_001, 2), true);
        let module = |x| gpu.count(|| assert_doubles(x)).spans[0].0;
        let general = module(a.slice(s![..9, 0]));
        assert_ne!(module(a.column(1)), general);
        assert_eq!([module(a.slice(s![..;2, 0])), module(a.slice(s![..;-1, 0]))], [general; 2]);
    });
}

fn window(a: &ArrayRef2<u32>, j: usize, i: usize) -> u32 {
    let mut sum = 0u32;
    for dj in 0..5 {
        for di in 0..5 {
            sum = sum.wrapping_mul(3).wrapping_add(at(a, j.wrapping_add(dj), i.wrapping_add(di)));
        }
    }
    sum
}

#[offload]
fn assert_windows(a: &ArrayRef2<u32>, rows: usize, columns: usize) {
    let mut found = vec![0; rows * columns];
    #[target(collapse(2))]
    for j in 0..rows {
        for i in 0..columns {
            found[j * columns + i] = window(a, j, i);
        }
    }
    assert!(found.into_iter().eq((0..rows * columns).map(|at| window(a, at / columns, at % columns))));
}

#[test]
fn a_proof_covers_each_axis_of_a_window() {
    Config::new(3).run(|gpu| {
        let (rows, columns) = (67, 131);
        let a = numbered((rows + 4, columns + 4), false);
        let general = gpu.count(|| assert_windows(&a, 2, 2)).spans[0].0;
        assert_ne!(gpu.count(|| assert_windows(&a, rows, columns)).spans[0].0, general);
        for short in [a.slice(s![1.., ..]), a.slice(s![.., 1..]), a.slice(s![.., ..3])] {
            // The comparison would panic too, but names no iteration.
            assert_mentions(&panic_of(|| assert_windows(&short, rows, columns)), &["out of bounds", "iteration"]);
        }
    });
}

/// LLVM makes such a check of those in a short loop, if their panic shows no index.
#[offload]
fn assert_room(len: usize, rows: usize, columns: usize) {
    let mut found = vec![0u8; rows * columns];
    #[target(collapse(2))]
    for j in 0..rows {
        for i in 0..columns {
            assert!(len.saturating_sub(i) > 4);
            found[j * columns + i] = 1;
        }
    }
}

#[test]
fn a_proof_covers_the_room_that_is_left_on_an_axis() {
    Config::new(5).run(|gpu| {
        let general = gpu.count(|| assert_room(9, 2, 2)).spans[0].0;
        for (len, is_enough) in [(135, true), (134, false), (3, false)] {
            let counts = gpu.count(|| assert_eq!(attempt(|| assert_room(len, 67, 131)).is_ok(), is_enough));
            assert_eq!(counts.spans[0].0 != general, is_enough, "{len}");
        }
    });
}

const SIDE: usize = 1100;

/// Changes the first and the last element of every third column.
#[offload]
fn change_ends(a: &mut Array2<char>) {
    let mut view = a.slice_mut(s![.., 1..;3]);
    #[target]
    {
        for i in 0..view.ncols() {
            (view[[0, i]], view[[SIDE - 1, i]]) = ('🦀', '🦀');
        }
    }
}

fn changed(j: usize, i: usize) -> bool {
    i % 3 == 1 && (j == 0 || j == SIDE - 1)
}

#[test]
fn a_large_view_with_gaps_needs_no_pinned_memory() {
    Config::new(4).pinned_memory(256 << 10).run(|_| {
        let mut a = Array2::from_elem((SIDE, SIDE), 'a');
        change_ends(&mut a);
        assert!(a.indexed_iter().all(|((j, i), &c)| c == if changed(j, i) { '🦀' } else { 'a' }));
    });
}

#[test]
fn a_failed_copy_leaves_each_element_of_a_view_old_or_new() {
    for calls in (0..).step_by(3) {
        let has_failed = Config::new(calls).run(|gpu| {
            let mut a = Array2::from_elem((SIDE, SIDE), 'a');
            change_ends(&mut a.clone());
            gpu.fail_after(calls, Failure::Sticky);
            let outcome = attempt(|| change_ends(&mut a));
            assert!(a.indexed_iter().all(|((j, i), &c)| c == 'a' || c == '🦀' && changed(j, i)), "{outcome:?}");
            !gpu.cancel_failure()
        });
        if !has_failed {
            return assert!(calls > 9);
        }
    }
}
