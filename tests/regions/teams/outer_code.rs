//! Code outside inner loops takes effect once, and in its order, though every thread of a team runs it.

use super::{Table, agrees};
use offload::offload;
use std::sync::atomic::{AtomicI64, AtomicU8, AtomicUsize, Ordering::Relaxed};

#[test]
fn updates_through_references_happen_once() {
    agrees!(|t| {
        #[inline(never)]
        fn bump(place: &mut i64, by: i64) -> i64 {
            *place += by;
            *place
        }
        let (_, mut out) = t.outputs();
        #[target]
        for (i, out) in out.iter_mut().enumerate() {
            let mut sum = 0;
            #[target(reduction(+: sum))]
            for &v in t.row(i) {
                sum += v;
            }
            *out += sum;
            let seen = bump(out, 3) + bump(&mut sum, 1);
            #[target(reduction(+: *out))]
            for &v in t.row(i) {
                *out += v ^ seen;
            }
            *out = *out * 3 + sum;
        }
        out
    });
}

#[test]
fn a_pointer_that_may_be_a_local() {
    agrees!(|t| {
        let (_, mut out) = t.outputs();
        #[target]
        for (i, out) in out.iter_mut().enumerate() {
            let (mut local, mut sum) = ([1, 2, 3], 0);
            #[target(reduction(+: sum))]
            for &v in t.row(i) {
                sum += v;
            }
            *(if sum % 2 == 0 { &mut *out } else { &mut local[i % 3] }) += sum;
            let places = std::hint::black_box([&mut *out, &mut local[1]]);
            *places[i % 2] += 5;
            #[target(reduction(+: sum))]
            for k in 0..t.lens[i] {
                sum += local[k % 3];
            }
            *out += sum;
        }
        out
    });
}

#[test]
fn a_recursive_call_changes_locals_and_memory() {
    agrees!(|t| {
        fn walk(depth: usize, a: &mut i64, b: &mut i64) {
            *a += *b % 7 + 1;
            if depth > 0 {
                walk(depth - 1, b, a);
                walk(depth / 2, a, b);
                *b -= 2;
            }
        }
        let (_, mut out) = t.outputs();
        #[target]
        for (i, out) in out.iter_mut().enumerate() {
            let (mut local, mut sum) = (i as i64, 0);
            walk(2 + i % 2, &mut local, out);
            #[target(reduction(+: sum))]
            for &v in t.row(i) {
                let (mut a, mut b) = (v, local);
                walk(v as usize & 1, &mut a, &mut b);
                sum += a + b;
            }
            *out += sum;
        }
        out
    });
}

#[test]
fn an_outer_load_precedes_an_inner_store() {
    agrees!(|t| {
        let mut y = t.x.clone();
        #[target]
        for (row, &len) in y.chunks_mut(t.width).zip(&t.lens) {
            for round in 0..2 {
                let pivot = row[round * (len / 2)];
                #[target]
                for v in &mut row[..len] {
                    *v -= pivot;
                }
                row[len / 3] += pivot + row[0];
            }
        }
        y
    });
}

#[test]
fn methods_of_slices() {
    agrees!(|t| {
        let (mut y, mut out) = t.outputs();
        #[target]
        for (i, (row, out)) in y.chunks_mut(t.width).zip(&mut out).enumerate() {
            let (row, mut sum) = (&mut row[..t.lens[i]], 0);
            let (len, few) = (row.len(), row.len().min(12));
            row.copy_from_slice(t.row(i));
            row[..len / 3].fill(i as i64);
            row[len - len / 4..].fill(0);
            row[..few].reverse();
            row.copy_within(..few / 2, few / 3);
            #[target(reduction(+: sum))]
            for (k, v) in row.iter().enumerate() {
                sum += v * k as i64;
            }
            if len > 0 {
                row.swap(0, len - 1);
                row[..few].rotate_left(1);
            }
            *out = sum;
        }
        (y, out)
    });
}

#[test]
fn large_values_move_between_locals_and_memory() {
    agrees!(|t| {
        let mut out: Vec<_> = (0..t.rows as i64).map(|i| [[i; 20], [-i; 20]]).collect();
        #[target]
        for (i, out) in out.iter_mut().enumerate() {
            let (mut own, mut sum) = (out[0], 0);
            own[i % 20] += 7;
            #[target(reduction(+: sum))]
            for k in 0..t.lens[i] {
                sum += own[k % 20] + out[1][k % 20];
            }
            own[3] = sum;
            out[0] = out[1];
            out[1] = own;
            out[0][i % 20] += out[1][3];
        }
        out
    });
}

#[test]
fn an_outer_atomic_happens_once_and_all_see_its_result() {
    agrees!(|t| {
        let mut counters: Vec<_> = (0..t.rows as i64).map(AtomicI64::new).collect();
        let mut flags: Vec<_> = (0..t.rows).map(|_| AtomicU8::new(1)).collect();
        let (mut calls, (mut y, _), w) = (AtomicUsize::new(0), t.outputs(), t.width);
        #[target(atomic(counters, flags, calls))]
        for i in 0..t.rows {
            let mut sum = 0;
            #[target(reduction(+: sum))]
            for &v in t.row(i) {
                sum += v;
                counters[i].fetch_add(1, Relaxed);
            }
            calls.fetch_add(1, Relaxed);
            let old = counters[i].fetch_add(sum << 32, Relaxed) + i64::from(flags[i].swap(9, Relaxed));
            let old = old + counters[i].fetch_update(Relaxed, Relaxed, |it| Some(it ^ 5)).unwrap();
            #[target(atomic(calls))]
            for k in 0..t.lens[i] {
                y[i * w + k] = old + counters[i].load(Relaxed);
                calls.fetch_add(1000, Relaxed);
            }
            counters[i].store(old, Relaxed);
        }
        (y, counters, flags, calls)
    });
}

/// Threads that rounded differently would leave the loop in different rounds.
#[offload]
#[test]
fn under_fast_math_a_team_takes_one_branch() {
    for t in Table::all() {
        let ((mut y, mut out), w) = (t.outputs(), t.width);
        #[target(fast_math, num_teams(t.blocks), thread_limit(t.threads))]
        for i in 0..t.rows {
            let (mut level, mut rounds) = (0.1 * i as f32, 0);
            while rounds < 3 && (level * 1.7 + 0.3).to_bits() % 4 != 0 {
                let mut sum = 0.0;
                #[target(reduction(+: sum))]
                for k in 0..t.lens[i] {
                    sum += (level * 1.7 + 0.3) / (k + 1) as f32;
                    y[i * w + k] += 1;
                }
                (level, rounds) = (level * 0.9 + sum, rounds + 1);
            }
            out[i] = rounds;
        }
        assert!((0..t.rows).all(|i| y[i * w..][..t.lens[i]].iter().all(|&it| it == out[i] - 1)));
    }
}

/// Some threads fail the checks that are made ahead of a loop, and others pass them.
#[test]
fn threads_differ_in_what_they_can_prove() {
    agrees!(|t| {
        let ((mut y, mut out), w) = (t.outputs(), t.width);
        #[target]
        for i in 0..t.rows {
            let (x, mut sum) = (t.row(i), 0);
            #[target(reduction(+: sum))]
            for k in 0..x.len() {
                for e in 0..4 {
                    if x[k] % 11 == 0 || k + e >= x.len() {
                        break;
                    }
                    sum += x[k + e];
                    y[i * w + k] = x[k + e];
                }
            }
            out[i] = sum;
        }
        (y, out)
    });
}
