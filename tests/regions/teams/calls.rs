//! A marked loop in a function that an iteration calls is an inner loop.

use super::agrees;
use offload::Buffer;

#[test]
fn plain_and_generic_functions_that_the_host_calls_too() {
    agrees!(|t| {
        fn total(x: &[i64]) -> i64 {
            let mut sum = 0;
            #[target(reduction(+: sum))]
            for &v in x {
                sum += v;
            }
            sum
        }
        #[inline(never)]
        fn apply<T: Send + Sync>(y: &mut [T], rule: impl Fn(usize) -> T + Sync) {
            #[target]
            for k in 0..y.len() {
                y[k] = rule(k);
            }
        }
        let (mut y, mut out) = t.outputs();
        apply(&mut out, |i| i as i64);
        #[target]
        for (i, (row, out)) in y.chunks_mut(t.width).zip(&mut out).enumerate() {
            let (x, mut tile) = (t.row(i), [0u8; 9]);
            let sum = total(x);
            apply(&mut tile, |k| (k + i) as u8);
            apply(&mut row[..x.len()], |k| sum - x[k] + i64::from(tile[k % 9]));
            *out += total(&row[..x.len()]);
        }
        (total(&out), y, out)
    });
}

#[test]
fn a_call_from_an_inner_loop() {
    agrees!(|t| {
        fn squares(x: &[i64]) -> i64 {
            let (mut sum, mut tile) = (0, [0; 3]);
            #[target(reduction(+: sum))]
            for (k, &v) in x.iter().enumerate().take(3) {
                tile[k] = v;
                sum += v * v;
            }
            sum + tile[x.len() % 3]
        }
        let (_, mut out) = t.outputs();
        #[target]
        for i in 0..t.rows {
            let mut sum = 0;
            #[target(reduction(+: sum))]
            for part in t.row(i).chunks(2) {
                sum += squares(part);
            }
            out[i] = sum + squares(t.row(i));
        }
        out
    });
}

#[test]
fn recursion() {
    agrees!(|t| {
        fn halve(y: &mut [i64], depth: usize) -> i64 {
            let (mut sum, mut tile) = (0, [1; 4]);
            #[target(reduction(+: sum))]
            for v in y.iter_mut() {
                *v += 1;
                sum += *v;
            }
            #[target]
            for k in 0..y.len().min(4) {
                tile[k] += y[k];
            }
            if depth > 0 && y.len() > 1 {
                let (left, right) = y.split_at_mut(y.len() / 2);
                left[0] += sum % 10;
                sum += halve(left, depth - 1) - 2 * halve(right, depth - 1);
            }
            sum + tile[depth]
        }
        let (mut y, (_, mut out)) = (t.x.clone(), t.outputs());
        #[target]
        for (i, (row, out)) in y.chunks_mut(t.width).zip(&mut out).enumerate() {
            *out += halve(&mut row[..t.lens[i]], 1 + i % 2);
        }
        (y, out)
    });
}

/// Each thread of a team has its own stack, and so its own copy of the atomic.
#[test]
#[offload::offload]
fn a_recursive_functions_local_atomic_is_right_or_refused() {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
    fn count(len: usize) -> usize {
        let mut counted = AtomicUsize::new(0);
        #[target(atomic(counted))]
        for _ in 0..len {
            counted.fetch_add(1, Relaxed);
        }
        let counted = counted.into_inner();
        if len > 20 { counted * count(len / 2) + count(len / 3) } else { counted }
    }
    let result = std::panic::catch_unwind(|| {
        let mut out = [0; 2];
        #[target]
        for i in 0..2 {
            out[i] = count(40 + 2 * i);
        }
        out
    });
    match result.map_err(|payload| payload.downcast::<String>().unwrap()) {
        Ok(out) => assert_eq!(out, [40 * 20 + 13, 42 * (21 * 10 + 7) + 14]),
        Err(message) => assert!(offload::gpu_count() > 0 && message.contains("outside any recursion"), "{message}"),
    }
}

#[test]
fn recursion_through_an_inner_loop() {
    agrees!(|t| {
        fn tree(x: &[i64], depth: i64) -> i64 {
            let mut sum = depth;
            #[target(reduction(+: sum))]
            for part in x.chunks(if depth == 0 { 3 } else { 1 }) {
                sum += if part.len() == 1 { part[0] } else { 2 * tree(part, depth + 1) };
            }
            sum
        }
        let (_, mut out) = t.outputs();
        #[target]
        for i in 0..t.rows {
            out[i] = tree(t.row(i), 0);
        }
        out
    });
}

#[test]
fn dyn_and_fn_pointers() {
    agrees!(|t| {
        trait Step {
            fn run(&mut self, y: &mut [i64]);
        }
        struct Shift(i64);
        struct Count(i64);
        impl Step for Shift {
            fn run(&mut self, y: &mut [i64]) {
                self.0 += 1;
                #[target]
                for v in y.iter_mut() {
                    *v += self.0;
                }
            }
        }
        impl Step for Count {
            fn run(&mut self, y: &mut [i64]) {
                #[target(reduction(+: self.0))]
                for k in 0..y.len() {
                    self.0 += y[k];
                }
            }
        }
        fn negate(y: &mut [i64]) {
            #[target]
            for v in y.iter_mut() {
                *v = -*v;
            }
        }
        fn mark(y: &mut [i64]) {
            y.iter_mut().take(2).for_each(|v| *v += 1);
        }
        let (mut y, (_, mut out)) = (t.x.clone(), t.outputs());
        #[target]
        for (i, (row, out)) in y.chunks_mut(t.width).zip(&mut out).enumerate() {
            let (row, mut tile, mut shift, mut count) = (&mut row[..t.lens[i]], [3; 5], Shift(1), Count(2));
            let steps: [&mut dyn Step; 2] = std::hint::black_box([&mut shift, &mut count]);
            let function = std::hint::black_box([negate as fn(&mut [i64]), mark])[i % 2];
            steps[i % 2].run(row);
            function(row);
            function(&mut tile);
            steps[1 - i % 2].run(&mut tile);
            *out = shift.0 + count.0 + tile[i % 5];
        }
        (y, out)
    });
}

#[test]
fn closures_with_marked_loops() {
    agrees!(|t| {
        let total = |x: &[i64]| {
            let mut sum = 0;
            #[target(reduction(+: sum))]
            for &v in x {
                sum += v;
            }
            sum
        };
        let (_, mut out) = t.outputs();
        #[target]
        for i in 0..t.rows {
            let top = |scale: i64| {
                let mut top = 0;
                #[target(reduction(max: top))]
                for &v in t.row(i) {
                    top = std::cmp::max(top, v * scale);
                }
                top
            };
            out[i] = total(t.row(i)) + [1, -1].into_iter().map(top).sum::<i64>();
        }
        out
    });
}

#[offload::offload]
#[test]
fn an_iteration_on_the_cpu_sends_a_closure_with_a_marked_loop_to_the_gpu() {
    macro_rules! closure {
        ($i:ident, $body:expr) => {
            |$i: usize| $body
        };
    }
    fn tabulate(y: &mut [usize], function: impl Fn(usize) -> usize + Sync) {
        #[target]
        for (i, y) in y.iter_mut().enumerate() {
            *y = function(i);
        }
    }
    let mut y = [0; 6];
    #[target(if(false))]
    for row in y.chunks_mut(3) {
        let triangle = closure!(i, {
            let mut sum = 0;
            #[target(reduction(+: sum))]
            for k in 0..i + 5 {
                sum += k;
            }
            sum
        });
        tabulate(row, triangle);
    }
    assert_eq!(y, [10, 15, 21, 10, 15, 21]);
}

#[test]
fn clauses_for_the_host_do_nothing() {
    agrees!(|t| {
        fn total(x: &[i64]) -> i64 {
            let mut sum = 0;
            #[taskgroup]
            {
                #[target(reduction(+: sum), if(x.len() > 7), device(0), num_teams(1), fast_math)]
                for &v in x {
                    sum += v;
                }
            }
            sum
        }
        let (_, mut out) = t.outputs();
        #[target]
        for i in 0..t.rows {
            out[i] = total(t.row(i));
        }
        out
    });
}

#[test]
fn a_block_reaches_nowait_and_taskgroup() {
    agrees!(|t| {
        fn add(x: &Buffer<i64>, y: &mut Buffer<i64>) {
            #[target(nowait)]
            for k in 0..y.len() {
                y[k] += x[x.len() - 1 - k];
            }
        }
        fn both(a: &mut Buffer<i64>, b: &mut Buffer<i64>) {
            #[taskgroup]
            {
                add(a, b);
                add(b, a);
            }
        }
        let (mut a, mut b) = (Buffer::from(t.row(0).to_vec()), Buffer::filled(1, t.lens[0]));
        add(&a, &mut b);
        #[target]
        {
            both(&mut a, &mut b);
            a[0] += b[0];
            add(&a, &mut b);
        }
        (a.to_vec(), b.to_vec())
    });
}

#[test]
fn an_iteration_reaches_a_block() {
    agrees!(|t| {
        fn centre(y: &mut [i64]) {
            #[target]
            {
                let mut sum = 0;
                #[target(reduction(+: sum))]
                for k in 0..y.len() {
                    sum += y[k];
                }
                y[0] -= sum;
            }
        }
        let mut y = t.x[..t.width * t.rows.min(5)].to_vec();
        #[target]
        for row in y.chunks_mut(t.width) {
            centre(row);
        }
        y
    });
}

#[test]
fn one_function_writes_a_teams_array_and_a_threads() {
    agrees!(|t| {
        fn raise(y: &mut [i64], by: i64) {
            #[target]
            for k in 0..y.len() {
                y[k] += by;
            }
            if y.len() > 2 {
                let (left, right) = y.split_at_mut(2);
                raise(left, by + 1);
                raise(right, by + 2);
                y[0] += y[2];
            }
        }
        let ((mut y, _), w) = (t.outputs(), t.width);
        #[target]
        for i in 0..t.rows.min(20) {
            let mut tile = [1; 4];
            raise(&mut tile[..3 + i % 2], i as i64);
            #[target]
            for k in 0..t.lens[i].min(40) {
                let mut own = [k as i64; 4];
                raise(&mut own[..2 + k % 2], tile[k % 4]);
                y[i * w + k] = own[k % 3];
            }
        }
        y
    });
}

#[test]
fn a_called_function_has_tiles_and_clauses_of_its_own() {
    agrees!(|t| {
        fn survey(x: &[i64], depth: usize) -> i64 {
            let (mut count, mut bins, mut tile) = (0, [0; 4], [0; 5]);
            #[target(reduction(+: count, bins))]
            for (k, &v) in x.iter().enumerate().take(5) {
                count += v;
                bins[(v & 3) as usize] += 1;
                tile[4 - k] = v;
            }
            let deeper = if depth > 0 { survey(&x[x.len() / 2..], depth - 1) * survey(x, depth / 2) % 1000 } else { 1 };
            count * deeper + bins[depth] + tile[depth]
        }
        let (_, mut out) = t.outputs();
        #[target]
        for i in 0..t.rows.min(4) {
            let mut sum = survey(t.row(i), i % 2);
            #[target(reduction(+: sum))]
            for part in t.row(i).chunks(3).take(4) {
                sum += survey(part, part.len() % 2);
            }
            out[i] = sum;
        }
        out
    });
}

/// The team does not wait for a store to a local, so the loop must, for the load before that.
#[test]
fn a_recursive_call_stores_to_a_local_between_a_load_and_a_loop() {
    agrees!(|t| {
        fn eliminate(depth: usize, row: &mut [i64], calls: &mut i64) {
            let pivot = row[depth % row.len()];
            *calls += 1;
            #[target]
            for v in row.iter_mut() {
                *v -= pivot;
            }
            if depth > 0 {
                eliminate(depth - 1, row, calls);
                eliminate(depth / 2, row, calls);
                *calls *= 3;
            }
        }
        let (mut y, (_, mut out)) = (t.x.clone(), t.outputs());
        #[target]
        for (i, (row, out)) in y.chunks_mut(t.width).zip(&mut out).enumerate() {
            let mut calls = 0;
            eliminate(1 + i % 2, row, &mut calls);
            *out = calls;
        }
        (y, out)
    });
}
