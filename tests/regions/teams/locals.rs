//! Inner loops that write the outer iteration's local arrays.

use super::agrees;
use std::sync::atomic::{AtomicI64, AtomicU32, Ordering::Relaxed};

#[test]
fn a_small_tile_is_new_in_each_iteration() {
    agrees!(|t| {
        let ((mut y, mut out), w) = (t.outputs(), t.width);
        #[target]
        for i in 0..t.rows {
            let (x, mut tile) = (t.row(i), [i as i64; 8]);
            tile[i % 8] += 1;
            #[target]
            for k in 0..x.len() {
                y[i * w + k] = tile[k % 8];
            }
            #[target]
            for k in 0..x.len().min(7) {
                tile[k + 1] += x[k];
            }
            tile[0] += tile[1];
            #[target]
            for k in 0..x.len() {
                y[i * w + k] += tile[7 - k % 8];
            }
            out[i] = tile.iter().sum();
        }
        (y, out)
    });
}

#[test]
fn tiles_for_shared_and_for_global_memory() {
    agrees!(|t| {
        fn reverse<const N: usize>(t: &Table) -> Vec<i64> {
            let ((mut y, _), w) = (t.outputs(), t.width);
            #[target(num_teams(t.blocks), thread_limit(t.threads))]
            for i in 0..t.rows.min(5) {
                let (x, mut tile) = (t.row(i), [0; N]);
                #[target]
                for (k, &v) in x.iter().enumerate() {
                    tile[N - 1 - k] += v;
                }
                tile[N - 1] += 1;
                #[target]
                for k in 0..x.len() {
                    y[i * w + k] = tile[N - x.len() + k] + tile[k];
                }
            }
            y
        }
        (reverse::<1500>(t), reverse::<7000>(t))
    });
}

#[test]
fn tiles_of_several_axes_are_filled_anew_in_each_iteration() {
    agrees!(|t| {
        let (_, mut out) = t.outputs();
        #[target]
        for i in 0..t.rows.min(9) {
            let (x, mut square, mut cube) = (t.row(i), [[i as i64 - 3; 17]; 16], [[[(7u8, -1i16); 5]; 6]; 7]);
            let mut wide = [[[1, i as i32]; 40]; 3];
            #[target(collapse(2))]
            for j in 0..x.len().min(7) {
                for k in 0..x.len().min(5) {
                    square[j][k] += x[k];
                    cube[j][k][2].0 += 1;
                }
            }
            #[target]
            for k in 0..x.len().min(3) {
                wide[k][k][1] += square[k][0] as i32;
            }
            out[i] = square.as_flattened().iter().sum::<i64>()
                + cube.as_flattened().as_flattened().iter().map(|&(a, b)| i64::from(a) * i64::from(b)).sum::<i64>()
                + i64::from(wide.as_flattened().as_flattened().iter().sum::<i32>());
        }
        out
    });
}

#[test]
fn through_references_and_swapped_halves() {
    agrees!(|t| {
        let (_, mut out) = t.outputs();
        #[target]
        for i in 0..t.rows {
            let (x, mut tile, mut other) = (t.row(i), [1; 24], [2; 12]);
            let (mut from, mut to) = tile.split_at_mut(12);
            for round in 0..3 {
                #[target]
                for k in 0..x.len().min(12) {
                    to[k] = from[11 - k] + x[k] + round;
                }
                std::mem::swap(&mut from, &mut to);
            }
            let either = if i % 2 == 0 { &mut other[..] } else { from };
            #[target]
            for (k, v) in either.iter_mut().enumerate() {
                *v *= k as i64;
            }
            out[i] = tile.iter().chain(&other).fold(0, |all, v| (all * 3 + v) % 1_000_003);
        }
        out
    });
}

#[test]
fn a_reference_to_a_local_or_to_memory() {
    agrees!(|t| {
        let (mut y, mut out) = t.outputs();
        #[target]
        for (i, (row, out)) in y.chunks_mut(t.width).zip(&mut out).enumerate() {
            let mut tile = [3; 6];
            let either = if i % 2 == 0 { &mut tile[..] } else { &mut *row };
            #[target]
            for (to, v) in either.iter_mut().zip(t.row(i)) {
                *to += v;
            }
            either[0] += 1;
            *out = tile[i % 6] + row[0];
        }
        (y, out)
    });
}

#[test]
fn a_local_that_the_builder_cannot_trace() {
    agrees!(|t| {
        let ((mut y, _), w) = (t.outputs(), t.width);
        #[target]
        for i in 0..t.rows {
            let (mut a, mut b) = ([1; 5], [2; 5]);
            let both = std::hint::black_box([&mut a[..], &mut b[..]]);
            let hidden = &mut *both[i % 2];
            #[target]
            for k in 1..t.lens[i].min(5) {
                hidden[k] += t.row(i)[k];
            }
            #[target]
            for k in 0..t.lens[i] {
                y[i * w + k] = a[k % 5] * 3 + b[k % 5];
            }
        }
        y
    });
}

#[test]
fn a_struct_with_an_array_a_count_and_a_reference() {
    agrees!(|t| {
        struct Work<'a> {
            tile: [i64; 6],
            count: i64,
            input: &'a [i64],
            own: &'a mut i64,
        }
        let (_, mut out) = t.outputs();
        #[target]
        for i in 0..t.rows {
            let mut own = 4;
            let mut work = Work { tile: [1; 6], count: 2, input: t.row(i), own: &mut own };
            for _ in 0..1 + i % 2 {
                #[target(reduction(+: work.count))]
                for k in 0..work.input.len().min(6) {
                    work.tile[k] += work.input[k] + *work.own;
                    work.count += 1;
                }
                *work.own += work.count;
                work.count += work.tile[i % 6];
            }
            out[i] = work.count + own;
        }
        out
    });
}

#[test]
fn tiles_are_copied_assigned_and_declared_in_a_plain_loop() {
    agrees!(|t| {
        let mut out = vec![[0; 18]; t.rows];
        #[target]
        for i in 0..t.rows {
            let mut kept = [1; 18];
            for round in 0..2 {
                let mut tile = kept;
                #[target]
                for (k, &v) in t.row(i).iter().take(18).enumerate() {
                    tile[k] += v + kept[17 - k] + round;
                }
                kept = tile;
            }
            out[i] = kept;
        }
        out
    });
}

#[test]
fn a_large_array_that_only_outer_code_writes() {
    agrees!(|t| {
        let (_, mut out) = t.outputs();
        #[target]
        for i in 0..t.rows.min(4) {
            let (mut table, mut sum) = ([0u8; 20_000], 0);
            table[i * 3] += 5;
            table[19_999 - i] += 1;
            #[target(reduction(+: sum))]
            for k in 0..t.lens[i] {
                sum += i64::from(table[k] + table[19_999 - k]);
            }
            out[i] = sum;
        }
        out
    });
}

#[test]
fn each_inner_iteration_has_arrays_of_its_own() {
    agrees!(|t| {
        let ((mut y, _), w) = (t.outputs(), t.width);
        #[target]
        for i in 0..t.rows {
            #[target]
            for (k, &v) in t.row(i).iter().enumerate() {
                let mut own = [1; 4];
                own[(v & 3) as usize] += v;
                y[i * w + k] = own[k % 4];
            }
        }
        y
    });
}

#[test]
fn local_atomics_under_their_clause() {
    agrees!(|t| {
        let (_, mut out) = t.outputs();
        #[target]
        for i in 0..t.rows {
            let (mut sum, mut bins) = (AtomicI64::new(1), [const { AtomicU32::new(0) }; 4]);
            let before = sum.fetch_add(2, Relaxed);
            #[target(atomic(sum, bins))]
            for &v in t.row(i) {
                sum.fetch_add(v, Relaxed);
                bins[(v & 3) as usize].fetch_add(1, Relaxed);
            }
            out[i] = before + sum.into_inner() * 1000 + i64::from(bins[i % 4].load(Relaxed));
        }
        out
    });
}

#[test]
fn an_inner_iterations_atomics_on_the_third_level() {
    agrees!(|t| {
        let (_, mut out) = t.outputs();
        #[target]
        for (pair, out) in out.chunks_mut(2).enumerate() {
            #[target]
            for (half, out) in out.iter_mut().enumerate() {
                let (mut sum, mut bins) = (AtomicI64::new(1), [const { AtomicU32::new(0) }; 4]);
                #[target(atomic(sum, bins))]
                for &v in t.row(2 * pair + half) {
                    sum.fetch_add(v, Relaxed);
                    bins[(v & 3) as usize].fetch_add(1, Relaxed);
                }
                *out = sum.into_inner() * 1000 + i64::from(bins[pair % 4].load(Relaxed));
            }
        }
        out
    });
}
