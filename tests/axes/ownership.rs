//! What an iteration owns of a `Grid`, of an array of fixed arrays, and of a flat array in tiles.

use crate::agree::agree;
use crate::panic_of;
use offload::{Buffer, Grid, offload};

fn numbered<const N: usize>(shape: [usize; N]) -> Grid<i64, N> {
    Grid::new(shape, (0..shape.iter().product::<usize>() as i64).map(|k| k * k % 101).collect::<Buffer<_>>())
}

#[test]
fn a_stencil_owns_its_elements() {
    agree! {
        let (u, mut w) = (numbered([5, 6, 7]), numbered([5, 6, 7]));
        => [collapse(3)] {
            for k in 1..w.shape()[0] - 1 {
                for j in 1..w.shape()[1] - 1 {
                    for i in 1..w.shape()[2] - 1 {
                        let at = [k, j, i];
                        w[at] = u[[k - 1, j, i]] + 2 * u[[k, j + 1, i]] - u[[k, j, i - 1]] + w.len() as i64;
                    }
                }
            }
        } => w
    }
}

#[test]
fn an_overwritten_box_leaves_its_border() {
    agree! {
        let (mut whole, mut inside) = (numbered([6, 5]), numbered([8, 7]));
        => [collapse(2)] {
            for i in 0..5 {
                for j in 0..6 {
                    whole[[j, i]] = (10 * j + i) as i64;
                    inside[[j + 1, i + 1]] = -1;
                }
            }
        } => (whole, inside)
    }
}

#[test]
fn a_term_with_no_loop_variable_gives_the_whole_axis() {
    agree! {
        let mut u = numbered([9, 40]);
        => [] {
            for i in 0..40 {
                for j in 1..u.shape()[0] {
                    u[[j, i]] += u[[j - 1, i]];
                }
            }
        } => u
    }
}

#[test]
fn two_borders_leave_the_inside_to_nobody() {
    agree! {
        let (mut q, nx) = (numbered([7, 33]), 5);
        => [] {
            for j in 1..32 {
                q[[0, j]] = q[[1, j - 1]];
                q[[nx + 1, j]] = q[[nx, j + 1]];
            }
        } => q
    }
}

#[test]
fn a_diagonal_leaves_the_rest_to_nobody() {
    agree! {
        let mut a = numbered([12, 12]);
        => [] {
            for i in 0..12 {
                a[[i, i]] = (0..12).map(|k| a[[i, k]] + a[[k, i]]).sum();
            }
        } => a
    }
}

#[test]
fn components_tell_loops_apart_together() {
    agree! {
        let mut a = numbered([12, 6]);
        => [collapse(2)] {
            for j in 0..6 {
                for i in 0..6 {
                    a[[i + j, i]] *= 3;
                }
            }
        } => a
    }
}

#[test]
fn a_tile_ends_with_its_axis() {
    agree! {
        let (mut c, mut d, ny, nx) = (numbered([10, 14]), numbered([10, 14]), 10, 14);
        => [collapse(2)] {
            for bj in 0..3 {
                for i0 in (0..nx).step_by(4) {
                    let j0 = bj * 4;
                    for j in j0..(j0 + 4).min(ny) {
                        for i in 0..4.min(nx - i0) {
                            c[[j, i0 + i]] += c[[j0, i0]];
                            d[[bj * 4 + (j - j0) % 4, i0 + i]] = i as i64;
                        }
                    }
                }
            }
        } => (c, d)
    }
}

#[test]
fn a_flat_index_owns_a_tile() {
    agree! {
        let (ny, nx, base) = std::hint::black_box((10, 14, 3 * 14));
        let [mut c, mut d, mut e] = [(); 3].map(|()| numbered([3 * 13 * 14]).into_buffer().into_vec());
        => [collapse(2)] {
            for bj in 0..3 {
                for bi in 0..4 {
                    for j in 0..4.min(ny - bj * 4) {
                        for i in bi * 4..(bi * 4 + 4).min(nx) {
                            let row = bj * 4 + j;
                            c[row * nx + i] += c[bj * 4 * nx + bi * 4];
                            d[base + i + nx * row] -= d[i];
                            for channel in 0..3 {
                                e[(row * nx + i) * 3 + channel] = channel as i64;
                            }
                        }
                    }
                }
            }
        } => (c, d, e)
    }
}

#[test]
fn a_flat_index_owns_a_brick() {
    agree! {
        let (n, mut u) = (std::hint::black_box(5), vec![0; 125]);
        => [collapse(3)] {
            for k0 in (0..n).step_by(2) {
                for j0 in (0..n).step_by(2) {
                    for i0 in (0..n).step_by(3) {
                        for k in k0..n.min(k0 + 2) {
                            for j in j0..n.min(j0 + 2) {
                                for i in i0..n.min(i0 + 3) {
                                    u[(k * n + j) * n + i] += 100 * k0 + 10 * j0 + i0;
                                }
                            }
                        }
                    }
                }
            }
        } => u
    }
}

#[test]
fn a_plain_loop_counts_from_its_start_only_where_that_is_needed() {
    agree! {
        let (n, mut rows, mut upper, mut grid) = (6, vec![1; 36], vec![1; 36], numbered([6, 6]));
        => [] {
            for i in 0..n {
                for k in i * n..(i + 1) * n {
                    rows[k] += k;
                }
                for k in i..n {
                    upper[i * n + k] += upper[i * n];
                    grid[[i, k]] += grid[[i, 0]];
                }
            }
        } => (rows, upper, grid)
    }
}

#[test]
fn fixed_arrays_are_owned_by_axis() {
    agree! {
        let (mut a, mut b, mut c) = ([[1.5f32; 7]; 5], vec![[[0u8; 2]; 7]; 5], Buffer::filled([3u16; 5], 9));
        => [collapse(2)] {
            for j in 0..5 {
                for i in 0..7 {
                    a[j][i] *= (j + i + a.len()) as f32;
                    b[j][i][i % 2] = j as u8;
                    c[i][j] += c[8][0] + i as u16;
                }
            }
        } => (a, b, c)
    }
}

#[test]
fn a_bracket_with_no_new_loop_variable_lies_inside_an_element() {
    agree! {
        let mut a = [[1; 8]; 8];
        => [] {
            for j in 0..8 {
                a[j][j] = a[j].iter().sum::<usize>() + j;
            }
        } => a
    }
}

#[test]
fn shared_takes_any_components() {
    agree! {
        let (mut a, mut b, order) = (numbered([9, 9]), [[0; 9]; 9], [4, 2, 0, 8, 6, 1, 3, 5, 7]);
        => [collapse(2), shared(a, b)] {
            for j in 0..9 {
                for i in 0..9 {
                    let mirrored = [j, i].map(|it| order[it]);
                    a[mirrored] += j as i64;
                    b[order[j]][order[i]] = 10 * j + i;
                }
            }
        } => (a, b)
    }
}

#[test]
fn a_reduction_takes_any_components() {
    agree! {
        let (mut counts, mut most, mut nested) = (numbered([3, 5]), numbered([2, 2, 2]), [[0u32; 4]; 3]);
        => [reduction(+: counts, nested), reduction(max: most)] {
            for k in 0..500 {
                let columns = counts.shape()[1];
                counts[[k % 3, k * k % columns]] += 1;
                let at = [k % 2, k / 2 % 2, k / 4 % 2];
                most[at] = most[at].max(k as i64 % 77);
                nested[k % 3][k / 7 % 4] += 2;
            }
        } => (counts, most, nested)
    }
}

#[test]
fn a_grid_is_a_source() {
    agree! {
        let (u, mut w, mut v, mut none) = (numbered([4, 3, 5]), numbered([12, 2]), numbered([3, 4]), numbered([12, 0]));
        => [] {
            for ((((from, to), v), empty), first) in u.rows().rev().zip(w.rows_mut()).zip(v.iter_mut()).zip(none.rows_mut()).zip(&u) {
                to[1] = from.iter().sum::<i64>() + empty.len() as i64;
                *v = *first;
            }
        } => (w, v)
    }
}

struct Table(usize, Vec<usize>);

impl Table {
    fn rows(&self) -> std::ops::Range<usize> {
        0..self.0
    }

    fn columns(self) -> std::ops::Range<usize> {
        1..self.0
    }

    fn pixels_mut(&mut self) -> &mut [usize] {
        &mut self.1
    }
}

#[test]
fn another_types_rows_is_its_own_method() {
    agree! {
        let (table, mut other, mut y) = (Table(5, Vec::new()), Table(0, vec![7; 5]), vec![0; 5]);
        => [] {
            for ((j, i), pixel) in table.rows().zip(Table(9, Vec::new()).columns()).zip(other.pixels_mut()) {
                y[j] = i;
                *pixel += j;
            }
        } => (y, other.1)
    }
}

#[test]
fn a_receiver_may_borrow_from_a_temporary_and_is_evaluated_in_its_turn() {
    agree! {
        let (calls, mut y) = (std::cell::Cell::new(0), vec![0; 9]);
        let next = || calls.replace(calls.get() + 1) + 3;
        let table = || std::cell::RefCell::new(Table(next(), Vec::new()));
        => [] {
            for ((k, j), i) in (next()..9).zip(table().borrow().rows()).zip(Table(next(), Vec::new()).columns()) {
                y[k] = 10 * j + i + 1;
            }
        } => (y, calls.get())
    }
}

struct Solver {
    old: Grid<i64, 2>,
    new: Grid<i64, 2>,
}

#[offload]
impl Solver {
    fn flux(&self, j: usize, i: usize) -> i64 {
        self.old[[j, (i + 1) % self.new.shape()[1]]] - self.old[[j, i]]
    }

    fn step(&mut self) {
        #[target(collapse(2), nowait)]
        for j in 0..3 {
            for i in 0..4 {
                self.new[[j, i]] = self.flux(j, i);
            }
        }
        std::mem::swap(&mut self.old, &mut self.new);
    }

    fn steps(&mut self, count: usize) {
        #[target]
        {
            for _ in 0..count {
                self.step();
            }
        }
    }
}

#[test]
fn a_body_uses_self_beside_a_written_grid() {
    let mut want = numbered([3, 4]);
    for _ in 0..5 {
        want = Grid::from_fn([3, 4], |[j, i]| want[[j, (i + 1) % 4]] - want[[j, i]]);
    }
    let mut solver = Solver { old: numbered([3, 4]), new: Grid::filled(0, [3, 4]) };
    solver.step();
    solver.step();
    solver.steps(3);
    assert_eq!(solver.old, want);
}

#[test]
#[offload]
fn inner_loops_own_tiles_by_axis() {
    let (a, mut turned) = (numbered([16, 24]), Grid::filled(0, [24, 16]));
    #[target(collapse(2))]
    for bj in 0..2 {
        for bi in 0..3 {
            let mut tile = [[0; 9]; 8];
            #[target(collapse(2))]
            for j in 0..8 {
                for i in 0..8 {
                    tile[j][i] = a[[bj * 8 + j, bi * 8 + i]];
                }
            }
            #[target(collapse(2))]
            for j in 0..8 {
                for i in 0..8 {
                    turned[[bi * 8 + j, bj * 8 + i]] = tile[i][j];
                }
            }
        }
    }
    assert_eq!(turned, Grid::from_fn([24, 16], |[j, i]| a[[i, j]]));
}

#[test]
#[offload]
fn an_inner_loop_shares_out_an_outer_element() {
    let (mut rows, mut cube, mut counts) = (vec![[0; 40]; 3], [[[0; 40]; 2]; 3], Grid::filled(0, [2, 5]));
    #[target(reduction(+: counts))]
    for j in 0..3 {
        #[target]
        for i in 0..40 {
            rows[j][i] = 100 * j + i;
            counts[[j % 2, i % 5]] += 1;
        }
    }
    #[target(collapse(2))]
    for k in 0..3 {
        for j in 0..2 {
            #[target]
            for i in 0..40 {
                cube[k][j][i] = rows[k][i] + j;
            }
        }
    }
    assert_eq!(cube, std::array::from_fn(|k| std::array::from_fn(|j| std::array::from_fn(|i| 100 * k + i + j))));
    assert_eq!(counts, Grid::from_fn([2, 5], |[j, _]| 16 - 8 * j));
}

#[test]
#[offload]
fn an_inner_loop_keeps_to_the_outer_part() {
    let mut u = numbered([2, 40]);
    let message = panic_of(|| {
        #[target]
        for j in 0..2 {
            #[target]
            for i in 0..40 {
                u[[j, i]] = u[[if i == 39 { 1 } else { j }, i]];
            }
        }
    });
    assert!(message.contains("reads `u[[1, 39]]`, which another one owns"), "{message}");
}

#[test]
#[offload]
fn an_index_out_of_bounds_names_its_axis() {
    let (u, mut w) = (numbered([3, 4]), numbered([4, 3]));
    let mut copy = |rows, columns| {
        #[target(collapse(2))]
        for j in 0..rows {
            for i in 0..columns {
                w[[j, i]] = u[[j, i]];
            }
        }
    };
    let read = panic_of(|| copy(4, 1));
    assert!(read.contains("the len of axis 0 is 3 but the index is 3"), "{read}");
    w.fill(0);
    let written = panic_of(|| {
        #[target]
        for i in 0..4 {
            w[[0, i]] = 1;
        }
    });
    assert!(written.contains("the len of axis 1 is 3 but the index is 3"), "{written}");
}

#[test]
#[offload]
fn a_panic_says_what_the_iteration_owns() {
    let (mut u, mut y) = (numbered([8, 8]), vec![0; 64]);
    let tile = panic_of(|| {
        #[target(collapse(2))]
        for bj in 0..2 {
            for bi in 0..2 {
                for e in 0..4 + bj * (1 - bi) {
                    u[[bj * 4 + e % 4, bi * 4 + e]] = 0;
                }
            }
        }
    });
    assert!(tile.contains("writes `u[[4, 4]]`, which it does not own"), "{tile}");
    assert!(tile.contains("It owns no component below [4, 0] or above [7, 3]"), "{tile}");

    let n = 8;
    let flat = panic_of(|| {
        #[target(collapse(2))]
        for bj in 0..2 {
            for bi in 0..2 {
                for e in 0..4 + bj * (1 - bi) {
                    y[(bj * 4 + e % 4) * n + bi * 4 + e] = 0;
                }
            }
        }
    });
    assert!(flat.contains("It owns the tile from `y[32]` to `y[59]`"), "{flat}");
    let element = panic_of(|| {
        #[target]
        for i in 4..6 {
            y[i] = y[4];
        }
    });
    assert!(element.contains("It owns `y[5]`"), "{element}");
    let row = panic_of(|| {
        #[target]
        for i in 0..2 {
            for e in 0..n {
                y[i * n + e] = y[0];
            }
        }
    });
    assert!(row.contains("It owns the row `y[8..16]`"), "{row}");
    let lane = panic_of(|| {
        #[target]
        for i in 2..4 {
            for e in 0..n {
                y[e * n + i] = y[2];
            }
        }
    });
    assert!(lane.contains("It owns the lane from `y[3]` in steps of 8"), "{lane}");
}

#[test]
#[offload]
fn components_that_leave_a_loop_untold_are_refused() {
    let mut u = numbered([4, 4]);
    let message = panic_of(|| {
        #[target(collapse(2))]
        for j in 0..4 {
            for i in 0..4 {
                u[[j, j]] = i;
            }
        }
    });
    assert!(message.contains("iterations cannot each own a part of `u`"), "{message}");
    assert_eq!(u, numbered([4, 4]));
}
