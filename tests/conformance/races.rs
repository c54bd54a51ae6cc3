//! A region that would race panics, though the sequential loop does not. The same region then runs on harmless input.

use offload::{Buffer, offload};
use std::panic::{AssertUnwindSafe, catch_unwind};

#[track_caller]
fn assert_panics(action: impl FnOnce()) {
    assert!(catch_unwind(AssertUnwindSafe(action)).is_err(), "the region should panic");
}

#[offload]
fn add_earlier(lag: usize, y: &mut [u32]) {
    #[target]
    for i in lag..y.len() {
        y[i] += y[i - lag];
    }
}

// The fault: a read of another iteration's element goes unchecked.
#[test]
fn reading_an_element_that_another_iteration_owns() {
    for lag in [1, 499] {
        assert_panics(|| add_earlier(lag, &mut [1; 1000]));
    }
    let mut y = [1; 1000];
    add_earlier(500, &mut y);
    assert_eq!(y[..], [[1; 500], [2; 500]].concat());
}

#[offload]
fn mark_rows(w: usize, lengths: &[usize], y: &mut [u32]) {
    #[target]
    for i in 0..lengths.len() {
        for e in 0..lengths[i] {
            y[i * w + e] += 1;
        }
    }
}

// The fault: a write past the end of a row is checked only against the end of the array.
#[test]
fn writing_past_the_end_of_a_row() {
    let mut lengths = [8; 100];
    lengths[41] = 9;
    assert_panics(|| mark_rows(8, &lengths, &mut [0; 800]));
    let mut y = [0; 800];
    mark_rows(8, &[8; 100], &mut y);
    assert_eq!(y, [1; 800]);
}

#[offload]
fn mark_grid(pitch: usize, y: &mut [u32]) {
    #[target(collapse(2))]
    for j in 0..20 {
        for i in 0..10 {
            y[j * pitch + i] += 1;
        }
    }
}

// The fault: rows that overlap go unnoticed, or are noticed only once some iterations have run.
#[test]
fn overlapping_parts_panic_before_the_start() {
    let mut y = [0; 200];
    assert_panics(|| mark_grid(9, &mut y));
    assert_eq!(y, [0; 200]);
    mark_grid(10, &mut y);
    assert_eq!(y, [1; 200]);
}

#[offload]
fn scatter(to: &[usize], y: &mut [usize]) {
    #[target(shared(y))]
    for i in 0..to.len() {
        y[to[i]] = i;
    }
}

// The fault: two writers go unnoticed, in one warp or in distant blocks.
#[test]
fn two_writers_of_a_shared_element() {
    let backwards: Vec<usize> = (0..50_000).rev().collect();
    let mut y = vec![0; 50_000];
    for second in [1, 49_999] {
        let mut to = backwards.clone();
        to[second] = to[0];
        assert_panics(|| scatter(&to, &mut y));
    }
    scatter(&backwards, &mut y);
    assert!(y == backwards);
}

#[offload]
fn copy_within(moves: &[(usize, usize)], y: &mut [usize]) {
    #[target(shared(y))]
    for &(from, to) in moves.iter() {
        y[to] = y[from];
    }
}

// The fault: a reader and a writer conflict only when they come in one order, or many readers do.
#[test]
fn a_reader_and_a_writer_of_a_shared_element() {
    let broadcast: Vec<(usize, usize)> = (1..1000).map(|to| (0, to)).collect();
    for (reader, written) in [(3, 900), (900, 3)] {
        let mut moves = broadcast.clone();
        moves[reader].0 = written;
        assert_panics(|| copy_within(&moves, &mut [0; 1000]));
    }
    let mut y: Vec<usize> = (7..1007).collect();
    copy_within(&broadcast, &mut y);
    assert_eq!(y, [7; 1000]);
}

struct Line {
    in_place: bool,
    u: Buffer<u32>,
    w: Buffer<u32>,
}

#[offload]
impl Line {
    fn left_of(&self, i: usize) -> u32 {
        if self.in_place { self.w[i - 1] } else { self.u[i - 1] }
    }

    fn shift(&mut self) {
        #[target]
        for i in 1..self.w.len() {
            self.w[i] = self.left_of(i);
        }
    }
}

// The fault: a callee reaches the written field through `self`, and reads a stale or half-written copy.
#[test]
fn callee_touches_the_written_field() {
    let line = |in_place| Line { in_place, u: (1..=1000).collect(), w: Buffer::filled(0, 1000) };
    assert_panics(|| line(true).shift());
    let mut apart = line(false);
    apart.shift();
    assert!(apart.w.iter().copied().eq(0..1000));
}
