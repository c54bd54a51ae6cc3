//! `shared` arrays, in outer code and in inner loops.

use super::agrees;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

#[test]
fn the_outer_clause_covers_outer_code_and_inner_loops() {
    agrees!(|t| {
        let ((mut y, _), w, n) = (t.outputs(), t.width, t.rows);
        let order: Vec<_> = (0..n * w).rev().collect();
        #[target(shared(y))]
        for i in 0..n {
            y[order[i * w]] += 5;
            let first = y[order[i * w]];
            #[target]
            for k in 0..t.lens[i] {
                y[order[i * w + k]] += first + t.row(i)[k];
            }
            #[target(shared(y))]
            for k in 0..t.lens[i] / 2 {
                y[order[i * w + 2 * k + 1]] -= y[order[i * w]];
            }
            y[order[i * w]] *= 2;
        }
        y
    });
}

#[test]
fn segments_of_a_shared_array() {
    agrees!(|t| {
        let starts: Vec<usize> = (0..=t.rows).map(|i| t.lens[..i].iter().sum()).collect();
        let mut y = vec![1; starts[t.rows]];
        #[target(shared(y))]
        for i in 0..t.rows {
            #[target]
            for k in starts[i]..starts[i + 1] {
                y[k] += k as i64;
            }
            let segment = &mut y[starts[i]..starts[i + 1]];
            #[target]
            for (to, v) in segment.iter_mut().zip(t.row(i)) {
                *to *= v;
            }
        }
        y
    });
}

#[test]
fn an_inner_clause_on_what_the_iteration_owns() {
    agrees!(|t| {
        let ((mut y, mut out), w) = (t.outputs(), t.width);
        #[target]
        for i in 0..t.rows {
            let (x, mut tile) = (t.row(i), [0; 7]);
            for turn in 0..2 {
                #[target(shared(y))]
                for k in 0..x.len() {
                    y[i * w + (k + turn) % x.len()] += x[k];
                }
            }
            #[target(shared(tile))]
            for k in 0..x.len().min(7) {
                tile[k * 3 % 7] = x[k];
            }
            out[i] = tile[i % 7];
        }
        (y, out)
    });
}

#[test]
fn unchecked_sharing() {
    agrees!(|t| {
        let mut y = t.x.clone();
        #[target]
        for (row, &len) in y.chunks_mut(t.width).zip(&t.lens) {
            // SAFETY: a rotation gives each iteration another element.
            #[target(unsafe(shared(row)))]
            for k in 0..len {
                row[(k + 3) % len] += k as i64;
            }
        }
        y
    });
}

#[test]
fn clauses_on_fields_and_writes_by_methods() {
    agrees!(|t| {
        struct Model {
            u: Vec<i64>,
            v: Vec<Option<i64>>,
            hits: AtomicI64,
            bins: Vec<i64>,
        }
        let (w, (u, _)) = (t.width, t.outputs());
        let mut model = Model { u, v: vec![None; t.x.len()], hits: AtomicI64::new(0), bins: vec![0; 3] };
        #[target(shared(model.u), map(tofrom: model.v), atomic(model.hits), reduction(+: model.bins))]
        for i in 0..t.rows {
            let n = t.lens[i].min(50);
            #[target]
            for k in 0..n {
                model.v[i * w + k].get_or_insert(t.row(i)[k]);
                model.hits.fetch_add(1, Relaxed);
            }
            #[target(shared(model.u), atomic(model.hits), reduction(+: model.bins), map(tofrom: model.v))]
            for k in 0..n {
                model.u[i * w + (k + 1) % n] = model.v[i * w + k].replace(3).unwrap();
                model.bins[k % 3] += 1;
                model.hits.fetch_add(100, Relaxed);
            }
        }
        (model.u, model.v, model.hits, model.bins)
    });
}
