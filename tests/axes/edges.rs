//! Indices and headers that only look like those of an array of several axes.

use crate::agree::agree;
use crate::panic_of;
use std::hint::black_box;

#[test]
fn a_row_may_be_spelt_like_a_tile() {
    // The images, their height and width, what lies between them, and what comes before them.
    const CASES: [[usize; 5]; 7] = [
        [3, 8, 5, 0, 0],
        [3, 8, 5, 7, 3],
        [1, 8, 5, 0, 3],
        [3, 4, 5, 7, 0],
        [3, 3, 5, 0, 1],
        [3, 1, 5, 0, 0],
        [3, 8, 1, 0, 0],
    ];

    #[offload::offload]
    fn number([images, h, w, gap, first]: [usize; 5]) {
        let size = h * w + gap;
        let mut y = vec![0; first + images * size];
        #[target(collapse(2))]
        for b in 0..images {
            for band in 0..h.div_ceil(4) {
                for r in 0..h.min(4) {
                    for c in 0..w {
                        y[first + b * size + (band * 4 + r) * w + c] += 1 + b;
                    }
                }
            }
        }
        let expected = |at: usize| at.checked_sub(first).filter(|at| at % size < h * w).map_or(0, |at| 1 + at / size);
        assert_eq!(y, Vec::from_iter((0..y.len()).map(expected)), "{images} of {h} x {w}");
    }
    CASES.into_iter().for_each(number);
}

#[test]
fn a_row_that_is_spelt_like_a_tile_ends() {
    #[offload::target(collapse(2))]
    fn count(y: &mut [u32], [size, w, band_height]: [usize; 3]) {
        for b in 0..64 {
            for band in 0..16 {
                for r in 0..band_height {
                    for c in 0..8 {
                        y[b * size + (band * 4 + r) * w + c] += 1;
                    }
                }
            }
        }
    }
    let mut y = vec![0; 65 * 512];
    count(&mut y, black_box([512, 8, 4]));
    assert_eq!(y.iter().sum::<u32>(), 64 * 512);
    for sizes in [[512, 8, 5], [512, 7, 4]] {
        let message = panic_of(|| count(&mut y, black_box(sizes)));
        assert!(message.contains("It owns"), "{message}");
    }
}

#[test]
fn a_lane_may_be_spelt_like_a_tile() {
    agree! {
        let (ny, nx, species) = black_box((4, 5, 3 * 4 * 5));
        let mut f = vec![0; 2 * species];
        => [collapse(2)] {
            for j in 0..ny {
                for i in 0..nx {
                    for s in 0..2 {
                        for q in 0..3 {
                            f[s * species + (q * ny + j) * nx + i] = 100 * s + 10 * q + i;
                        }
                    }
                }
            }
        } => f
    }
}

#[test]
fn a_tile_may_be_as_wide_as_its_array() {
    #[offload::offload]
    fn number(n: usize) {
        let mut c = vec![0; 9 * n];
        #[target(collapse(2))]
        for bj in 0..3 {
            for bi in 0..n / 4 + 1 {
                for j in bj * 4..(bj * 4 + 4).min(9) {
                    for i in bi * 4..(bi * 4 + 4).min(n) {
                        c[j * n + i] += j * n + i;
                    }
                }
            }
        }
        assert_eq!(c, Vec::from_iter(0..9 * n));
    }
    (0..10).for_each(number);
}

#[test]
fn a_term_with_the_pitch_in_it_lies_above_the_cut() {
    agree! {
        let (m, n) = black_box((8, 12));
        let mut c = vec![0; 2 * m * n];
        => [collapse(3)] {
            for b in 0..2 {
                for bj in 0..2 {
                    for bi in 0..3 {
                        for j in 0..4 {
                            for i in 0..4 {
                                c[b * m * n + (bj * 4 + j) * n + bi * 4 + i] += 100 * b + 10 * bj + bi;
                            }
                        }
                    }
                }
            }
        } => c
    }
}

struct Table {
    cells: Vec<u32>,
    width: usize,
}

impl Table {
    fn columns(&self, count: impl Fn(&Self) -> usize) -> std::ops::Range<usize> {
        0..count(self)
    }

    fn rows_mut(&mut self, first_cell: usize) -> &mut [u32] {
        &mut self.cells[first_cell..]
    }
}

#[test]
fn another_types_method_keeps_its_arguments() {
    agree! {
        let mut table = Table { cells: vec![1; 6], width: 3 };
        => [] {
            for cell in table.rows_mut(table.width) {
                *cell += 1;
            }
        } => table.cells
    }
    agree! {
        let (table, mut y) = (Table { cells: Vec::new(), width: 3 }, vec![0; 4]);
        => [] {
            for i in table.columns(|table| table.width) {
                y[i] = i + 1;
            }
        } => y
    }
}

#[test]
fn a_receiver_may_be_a_struct_literal() {
    struct Lines {
        count: usize,
    }
    impl Lines {
        fn rows(&self) -> std::ops::Range<usize> {
            0..self.count
        }
    }
    agree! {
        let mut y = vec![0; 4];
        => [] {
            for j in (Lines { count: 3 }).rows() {
                y[j] = j + 1;
            }
        } => y
    }
}
