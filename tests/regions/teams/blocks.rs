//! A marked block uses what is outside it as the plain block does.

use super::agrees;
use offload::{Buffer, offload};
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

#[offload]
#[test]
fn it_runs_once_where_its_clauses_say() {
    for is_allowed in [true, false] {
        let (mut runs, mut places, mut called) = (0, [false; 3], [false; 3]);
        #[target(if(is_allowed), device(0), fast_math, map(tofrom: places), reduction(+: runs))]
        {
            runs += 1;
            places[0] = offload::on_gpu();
            #[target]
            for k in 1..3 {
                places[k] = offload::on_gpu();
            }
            note_place(&mut called);
        }
        let expected = [is_allowed && offload::gpu_count() > 0; 3];
        assert_eq!((runs, places, called), (1, expected, expected));
    }
}

#[offload::target]
fn note_place(places: &mut [bool]) {
    for place in places.iter_mut() {
        *place = offload::on_gpu();
    }
}

#[test]
fn values_without_pointers_come_home() {
    agrees!(|t| {
        #[derive(Debug)]
        enum Phase {
            Start,
            Running(u8, f64),
        }
        let (mut phase, mut found, mut lost, mut flag) = (Phase::Start, None, Some(3u16), false);
        let (mut sum, mut pair, mut table, mut boxed) = (1, (1u8, 2i128), [1i64; 700], Box::new((1, 2)));
        #[target]
        {
            #[target(reduction(+: sum))]
            for &v in t.row(0) {
                sum += v;
            }
            for _ in 0..2 {
                phase = match phase {
                    Phase::Start => Phase::Running(1, sum as f64),
                    Phase::Running(count, value) => Phase::Running(count + 1, value / 2.0),
                };
            }
            (found, flag) = (found.or(lost.take().map(|it| i64::from(it) + sum)), !flag);
            pair.1 -= i128::from(sum);
            table[t.rows] += sum;
            boxed.1 += table[t.rows];
        }
        (phase, found, lost, flag, sum, pair, table, boxed)
    });
}

#[test]
fn a_solver_with_methods_and_swapped_buffers() {
    agrees!(|t| {
        struct Solver {
            u: Buffer<i64>,
            next: Buffer<i64>,
            name: String,
            residual: i64,
            steps: usize,
        }
        impl Solver {
            fn mean(&self, k: usize) -> i64 {
                (self.u[k.saturating_sub(1)] + self.u[(k + 1) % self.u.len()]) / 2
            }
            fn step(&mut self) {
                let mut residual = 0;
                #[target(reduction(max: residual))]
                for k in 0..self.u.len() {
                    self.next[k] = self.mean(k);
                    residual = std::cmp::max(residual, (self.next[k] - self.u[k]).abs());
                }
                std::mem::swap(&mut self.u, &mut self.next);
                (self.residual, self.steps) = (residual, self.steps + 1);
            }
        }
        let (u, next) = (Buffer::from(t.row(0).to_vec()), Buffer::filled(0, t.lens[0]));
        let mut solver = Solver { u, next, name: "heat".into(), residual: 1, steps: 0 };
        solver.step();
        #[target]
        {
            while solver.steps < solver.name.len() && solver.residual >= 0 {
                solver.step();
            }
        }
        solver.step();
        (solver.u.to_vec(), solver.next.to_vec(), solver.name, solver.residual, solver.steps)
    });
}

#[test]
fn buffers_of_other_lengths_change_places() {
    agrees!(|t| {
        let (mut a, mut b) = (Buffer::from(t.row(0).to_vec()), Buffer::filled(7, 3));
        let mut more = Vec::from([Buffer::filled(1, 2), Buffer::from(Vec::new()), Buffer::filled(3, 4)]);
        #[target]
        {
            std::mem::swap(&mut a, &mut b);
            more.swap(0, 1);
            std::mem::swap(&mut a, &mut more[2]);
            #[target]
            for k in 0..b.len() {
                b[k] += a[k % a.len()];
            }
            more[1][0] += b[0];
        }
        (a.to_vec(), b.to_vec(), more.iter().map(|it| it.to_vec()).collect::<Vec<_>>())
    });
}

#[test]
fn vecs_and_slices_that_it_swaps_by_reference() {
    agrees!(|t| {
        let (mut a, mut b, mut rows) = (t.row(0).to_vec(), vec![0; t.lens[0]], vec![vec![1; 3], vec![2; 5]]);
        let last = &mut rows[..];
        #[target]
        {
            let (mut from, mut to) = (&mut a[..], &mut b[..]);
            for round in 0..3 {
                #[target]
                for k in 0..to.len() {
                    to[k] = from[from.len() - 1 - k] + round;
                }
                to[0] += from[0];
                std::mem::swap(&mut from, &mut to);
            }
            for row in last.iter_mut() {
                #[target]
                for v in row.iter_mut() {
                    *v += from[0];
                }
            }
        }
        (a, b, rows)
    });
}

#[test]
fn fill_and_copy_from_slice() {
    agrees!(|t| {
        let n = t.lens[0];
        let (mut a, mut b, mut bytes, mut pairs) =
            (vec![1; n], Buffer::filled(2, n), vec![3u8; n], vec![(0u8, 0.0); n]);
        #[target]
        {
            a.copy_from_slice(t.row(0));
            b.fill(a[n - 1]);
            b[n / 2..].copy_from_slice(&a[..n - n / 2]);
            a[..n / 3].fill(0);
            bytes[n / 4..].fill(b[n - 1] as u8);
            pairs.fill((bytes[n - 1], a[n / 2] as f64));
        }
        (a, b.to_vec(), bytes, pairs)
    });
}

#[test]
fn arrays_inside_enums() {
    agrees!(|t| {
        #[derive(Debug)]
        enum Store {
            Dense(Vec<i64>, i64),
            Constant(i64),
        }
        let mut stores = [Store::Constant(4), Store::Dense(t.row(0).to_vec(), 0)];
        let (mut some, mut none) = (Some(Buffer::filled(1, 5)), None::<Vec<i64>>);
        #[target]
        {
            for store in &mut stores {
                match store {
                    Store::Constant(value) => *value += 1,
                    Store::Dense(values, sum) =>
                    {
                        #[target(reduction(+: *sum))]
                        for v in values.iter_mut() {
                            *v += 1;
                            *sum += *v;
                        }
                    }
                }
            }
            if let Some(values) = &mut some {
                values[2] = none.as_mut().map_or(9, |it| it[0]);
            }
        }
        (stores, some.map(|it| it.to_vec()), none)
    });
}

#[test]
fn local_arrays_and_arrays_in_a_struct() {
    agrees!(|t| {
        #[derive(Debug)]
        struct State {
            small: [i64; 6],
            count: i64,
        }
        let (mut state, mut few, mut y) = (State { small: [1; 6], count: 0 }, [2; 4], t.row(0).to_vec());
        let whole = &mut state;
        #[target]
        {
            let mut tile = [5; 40];
            #[target]
            for k in 0..40 {
                tile[k] += y[k % y.len()];
            }
            #[target]
            for k in 0..6 {
                whole.small[k] += tile[39 - k];
            }
            #[target]
            for k in 0..4 {
                few[k] += whole.small[5 - k];
            }
            whole.count += few[3];
            #[target]
            for k in 0..y.len() {
                y[k] = tile[k % 40] + few[k % 4] + whole.count;
            }
        }
        (state, few, y)
    });
}

#[test]
fn atomics() {
    agrees!(|t| {
        let (mut count, mut bins, mut seen) = (AtomicI64::new(1), [const { AtomicI64::new(0) }; 4], 0);
        #[target(atomic(count, bins))]
        {
            let old = count.fetch_add(2, Relaxed);
            #[target(atomic(count, bins))]
            for &v in t.row(0) {
                count.fetch_add(old, Relaxed);
                bins[(v & 3) as usize].fetch_add(v, Relaxed);
            }
            seen += count.load(Relaxed) + bins[1].swap(0, Relaxed);
        }
        (count, bins, seen)
    });
}

#[test]
fn its_loops_share_reduce_into_arrays_and_nest() {
    agrees!(|t| {
        let (mut y, mut bins, (_, mut out), n) = (t.row(0).to_vec(), vec![1; 4], t.outputs(), t.lens[0]);
        #[target]
        {
            #[target(shared(y))]
            for k in 0..n {
                y[(k + 2) % n] += k as i64;
            }
            #[target(reduction(+: bins))]
            for k in 0..n {
                bins[k % 4] += y[k];
            }
            #[target(thread_limit(5))]
            for i in 0..t.rows {
                let mut sum = bins[i % 4];
                #[target(reduction(+: sum))]
                for &v in t.row(i) {
                    sum += v;
                }
                out[i] = sum;
            }
        }
        (y, bins, out)
    });
}

#[test]
fn cells_of_its_own_and_a_closure_from_outside() {
    agrees!(|t| {
        let (mut calls, mut y) = (0, t.row(0).to_vec());
        let mut next = |by: i64| {
            calls += by;
            calls
        };
        #[target]
        {
            let cell = std::cell::Cell::new(next(2));
            cell.set(cell.get() + next(3));
            let by = cell.get();
            #[target]
            for v in y.iter_mut() {
                *v += by;
            }
        }
        (calls, y)
    });
}

#[test]
fn every_kind_of_owner_and_borrower() {
    agrees!(|t| {
        #[derive(Debug)]
        enum Mode<'a> {
            Idle,
            Counting(i64),
            Reading(&'a [i64]),
        }
        #[derive(Debug)]
        struct Parts<'a> {
            name: String,
            boxed: Box<[i64]>,
            lent: &'a mut [i64],
            maybe: Option<&'a mut i64>,
            nested: Vec<(u8, Vec<i64>)>,
            modes: [Mode<'a>; 2],
            shared: std::sync::Arc<Vec<i64>>,
        }
        let (mut lent, mut one, cell) = (t.x.clone(), 1, &mut std::cell::Cell::new(1));
        let mut parts = Parts {
            name: "parts".into(),
            boxed: t.row(0).into(),
            lent: &mut lent,
            maybe: Some(&mut one),
            nested: vec![(1, t.x.clone()), (2, vec![])],
            modes: [Mode::Idle, Mode::Reading(t.row(0))],
            shared: vec![3, 4].into(),
        };
        let all = &mut parts;
        #[target]
        {
            let Parts { name, boxed, lent, maybe, nested, modes, shared } = all;
            name.make_ascii_uppercase();
            if let (Mode::Reading(x), Some(one)) = (&modes[1], maybe) {
                **one += x[0] + shared[1];
            }
            modes[0] = Mode::Counting(boxed[0]);
            if let Mode::Counting(count) = modes[0] {
                boxed[0] += count;
            }
            lent[t.x.len() - 1] += 2;
            nested[0].1[t.x.len() / 2] += 3;
            nested[1].0 += 1;
            *cell.get_mut() += 1;
        }
        format!("{parts:?} {cell:?}")
    });
}

#[test]
fn the_spare_capacity_of_a_vec() {
    agrees!(|t| {
        let (mut stack, mut neighbour) = (Vec::with_capacity(16), vec![7; 4]);
        let (mut rows, mut fresh) = (Vec::with_capacity(4), Vec::with_capacity(t.x.len()));
        stack.push(1);
        rows.push(&t.x[..1]);
        #[target]
        {
            stack.spare_capacity_mut().fill(std::mem::MaybeUninit::new(99_i64));
            rows.spare_capacity_mut().fill(std::mem::MaybeUninit::new(&t.x[..]));
            let spare = fresh.spare_capacity_mut();
            #[target]
            for (to, &v) in spare.iter_mut().zip(&t.x) {
                to.write(v);
            }
            neighbour[0] += rows[0][0];
        }
        // SAFETY: the loop has written so many elements.
        unsafe { fresh.set_len(t.x.len()) };
        (stack, neighbour, rows, fresh)
    });
}
