//! A panic ends the whole team, and races among inner iterations are panics.

use super::Table;
use crate::panic_of;
use offload::offload;

#[track_caller]
fn assert_mentions(message: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| message.contains(part)), "{parts:?} should be in: {message}");
}

/// Fails at one element: in the first loop, between the loops, or in the second.
#[offload]
fn centre(t: &Table, stage: usize, bad: (usize, usize)) -> Vec<i64> {
    let ((mut y, _), w) = (t.outputs(), t.width);
    #[target(num_teams(t.blocks), thread_limit(t.threads))]
    for i in 0..t.rows {
        let mut sum = 0;
        #[target(reduction(+: sum))]
        for k in 0..t.lens[i] {
            assert!((stage, (i, k)) != (0, bad), "first {k}");
            sum += t.row(i)[k];
        }
        assert!((stage, i) != (1, bad.0), "between");
        #[target]
        for e in 0..t.lens[i] {
            assert!((stage, (i, e)) != (2, bad), "second {e}");
            y[i * w + e] = sum;
        }
        y[i * w] = sum;
    }
    y
}

#[test]
fn one_thread_panics_and_the_next_region_works() {
    for t in Table::all() {
        let i = t.rows * 5 / 8;
        for k in [0, t.lens[i] - 1] {
            let (outer, message) =
                (format!("i = {i} of the region at"), |stage| panic_of(|| centre(&t, stage, (i, k))));
            assert_mentions(&message(0), &[&format!("first {k}"), &format!("k = {k} of the inner loop at"), &outer]);
            assert_mentions(&message(2), &[&format!("second {k}"), &format!("e = {k} of the inner loop at"), &outer]);
        }
        let message = panic_of(|| centre(&t, 1, (i, 0)));
        assert_mentions(&message, &["between", &format!("i = {i} of the region at")]);
        assert!(!message.contains("inner loop"), "{message}");
        assert_eq!(centre(&t, 3, (0, 0))[i * t.width], t.row(i).iter().sum::<i64>());
    }
}

#[offload]
#[test]
fn all_threads_panic_beside_an_outer_reduction() {
    for t in Table::all() {
        let (mut total, mut bins) = (5, [0; 2]);
        let message = panic_of(|| {
            #[target(reduction(+: total, bins), num_teams(t.blocks), thread_limit(t.threads))]
            for i in 0..t.rows {
                #[target]
                for k in 0..t.lens[i] {
                    bins[k % 2] += 1;
                    total += t.x[k + i % 2 * t.x.len() + usize::from(t.rows == 1) * t.width];
                }
            }
        });
        assert_mentions(&message, &["index out of bounds", "of the inner loop at"]);
    }
}

#[offload]
#[test]
fn collapsed_and_called_loops_are_named() {
    fn check(bad: i32) {
        #[target(collapse(2))]
        for a in -4..4 {
            for b in 0..9u8 {
                assert!((a, b) != (bad, 7), "no good");
            }
        }
    }
    let message = panic_of(|| {
        #[target]
        for i in 0..6 {
            check(if i == 4 { -3 } else { 9 });
        }
    });
    assert_mentions(&message, &["no good", "a = -3, b = 7", "i = 4"]);
}

/// Runs a loop over `i` and `k`, in which the inner iterations disturb each other.
macro_rules! race {
    (|$y:ident, $i:ident, $k:ident| #[target $outer:tt] #[target $inner:tt] { $statement:expr }) => {{
        #[offload]
        fn run($y: &mut [usize]) {
            #[target $outer]
            for $i in 0..3 {
                #[target $inner]
                for $k in 1..40 {
                    $statement;
                }
            }
        }
        panic_of(|| run(&mut [0; 300]))
    }};
}

#[test]
fn an_inner_iteration_reads_what_another_owns() {
    let message = race!(|y, i, k| #[target()]
    #[target()]
    {
        y[i * 100 + k] = y[i * 100 + k - 1]
    });
    assert_mentions(&message, &["which another one owns", "of the inner loop at"]);
}

#[test]
fn an_inner_iteration_leaves_the_outer_ones_part() {
    let message = race!(|y, i, k| #[target()]
    #[target()]
    {
        y[i * 30 + k] = 1
    });
    assert_mentions(&message, &["`y[", "of the inner loop at"]);
}

#[test]
fn a_plan_that_fails_is_a_panic_of_the_outer_iteration() {
    let message = race!(|y, i, k| #[target()]
    #[target()]
    {
        y[i * 100 + k * (i % 2)] = k
    });
    assert_mentions(&message, &["cannot each own a part of `y`", "of the region at"]);
    assert!(!message.contains("of the inner loop at"), "{message}");
}

#[test]
fn shared_arrays_are_checked_among_inner_iterations() {
    let messages = [
        race!(|y, i, k| #[target()]
        #[target(shared(y))]
        {
            y[i * 100 + k % 38] = k
        }),
        race!(|y, i, k| #[target(shared(y))]
        #[target()]
        {
            y[i * 100 + k % 38] = k
        }),
        race!(|y, i, k| #[target(shared(y))]
        #[target(shared(y))]
        {
            y[i * 100 + k % 50] = y[i * 100 + 39]
        }),
        race!(|y, i, k| #[target(shared(y))]
        #[target()]
        {
            y[i * 100 + k] = y[i * 100 + k - 1]
        }),
    ];
    messages.iter().for_each(|message| assert_mentions(message, &["`y[", "of the inner loop at"]));
}

#[test]
fn shared_arrays_are_checked_among_outer_iterations() {
    let message = race!(|y, i, k| #[target(shared(y))]
    #[target()]
    {
        y[i * 38 + k] = k
    });
    assert_mentions(&message, &["`y["]);
}

#[offload]
#[test]
fn a_race_on_a_local_array_or_on_the_third_level() {
    let mut y = [0; 3];
    let message = panic_of(|| {
        #[target]
        for i in 0..3 {
            let mut tile = [1; 40];
            #[target]
            for k in 1..40 {
                tile[k] += tile[k - 1];
            }
            y[i] = tile[39];
        }
    });
    assert_mentions(&message, &["`tile[", "which another one owns"]);
    let message = panic_of(|| {
        #[target]
        for i in 0..3 {
            let mut tile = [1; 40];
            #[target]
            for j in 0..4 {
                #[target(shared(tile))]
                for k in 0..10 {
                    tile[j * 10 + k % 9] += k;
                }
            }
            y[i] = tile[39];
        }
    });
    assert_mentions(&message, &["`tile["]);
}
