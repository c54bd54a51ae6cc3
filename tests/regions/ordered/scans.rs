//! Running values.

use super::{many, numbers};
use crate::panic_of;
use crate::teams::agrees;
use offload::{Buffer, offload};

#[offload]
fn starts(counts: &[u32], mut total: u64) -> (Vec<u64>, u64) {
    let mut starts = vec![0; counts.len()];
    #[target(reduction(+: total))]
    for (start, &count) in starts.iter_mut().zip(counts) {
        *start = total;
        total += u64::from(count);
    }
    (starts, total)
}

#[test]
fn a_sum_around_the_edges_of_steps_and_tiles() {
    for len in [0, 1, 31, 32, 33, 255, 256, 257, 6143, 6144, 6145, many()] {
        let (counts, mut total) = (numbers(len), 7);
        let before = |&count| {
            total += u64::from(count);
            total - u64::from(count)
        };
        let expected: Vec<_> = counts.iter().map(before).collect();
        assert!(starts(&counts, 7) == (expected, total), "of {len}");
    }
}

#[test]
fn a_sum_that_overflows_panics_or_wraps_as_the_plain_loop() {
    let attempt = || starts(&[5; 700], u64::MAX - 1000).1;
    match cfg!(debug_assertions) {
        true => assert!(panic_of(attempt).contains("attempt to add with overflow")),
        false => assert_eq!(attempt(), 2499),
    }
}

#[test]
#[allow(clippy::useless_vec, reason = "a macro reads the running value")]
fn in_place_with_two_values_and_a_plain_reduction() {
    agrees!(|t| {
        let (mut y, mut sum, mut top, mut odd) = (t.x.clone(), 3, i64::MIN, 0);
        #[target(reduction(+: sum, odd), reduction(max: top))]
        for i in 0..y.len() {
            let old = y[i];
            sum -= old;
            top = top.max(old);
            y[i] = vec![sum; 3].iter().sum::<i64>() + top;
            odd += old & 1;
        }
        (y, sum, top, odd)
    });
}

#[test]
fn an_update_under_a_condition_numbers_what_is_kept() {
    agrees!(|t| {
        let (mut kept, mut next) = (vec![0; t.x.len()], 0);
        #[target(reduction(+: next), shared(kept))]
        for &v in &t.x {
            if v < -4000 {
                continue;
            } else if v % 3 == 0 {
                kept[next] = v;
                next += 1;
            }
        }
        (kept, next)
    });
}

/// Applies `first` and then `second`, where each is `x * .0 + .1`.
fn then(first: (u32, u32), second: (u32, u32)) -> (u32, u32) {
    (first.0.wrapping_mul(second.0), first.1.wrapping_mul(second.0).wrapping_add(second.1))
}

#[test]
fn a_function_need_not_be_commutative() {
    agrees!(|t| {
        let (mut y, mut forwards, mut backwards) = (vec![(0, 0); t.x.len()], (1, 2), (3, 4));
        #[target(reduction(then: forwards, backwards))]
        for (y, &v) in y.iter_mut().zip(&t.x).rev() {
            let step = (v as u32 | 1, v as u32 >> 3);
            forwards = then(forwards, step);
            *y = (forwards.1, backwards.1);
            backwards = then(step, backwards);
        }
        (y, forwards, backwards)
    });
}

#[test]
fn collapsed_loops_run_in_their_own_order() {
    agrees!(|t| {
        let (mut y, mut level) = (vec![0; t.x.len()], 0);
        #[target(collapse(2), reduction(+: level))]
        for j in 0..t.rows {
            for i in 0..t.width {
                level = level + t.x[j * t.width + i] - j as i64;
                y[j * t.width + i] = level;
            }
        }
        (y, level)
    });
}

#[test]
fn a_nan_does_not_hide_a_later_record() {
    agrees!(|t| {
        let x: Vec<_> =
            t.x.iter().enumerate().map(|(i, &v)| if v % 5 == 0 { f32::NAN } else { (v + i as i64) as f32 }).collect();
        let (mut records, mut top) = (vec![0.0; x.len()], -1e9);
        #[target(reduction(max: top))]
        for (i, &v) in x.iter().enumerate() {
            if v > top {
                top = v;
            }
            records[i] = top;
        }
        (records, top)
    });
}

#[offload]
#[test]
fn floats_repeat_their_bits_also_under_nowait() {
    let x = Buffer::from_iter(numbers(many()).into_iter().map(|bits| bits as f32 / 4e9));
    let run = || {
        let (mut sums, mut sum) = (Buffer::filled(0.0, x.len()), 0.0);
        #[taskgroup]
        {
            #[target(reduction(+: sum), nowait)]
            for i in 0..x.len() {
                sum += x[i];
                sums[i] = sum;
            }
        }
        (sums, sum)
    };
    let ((first, sum), (second, _)) = (run(), run());
    assert!(first == second && first[x.len() - 1] == sum);
    let mut exact = 0.0;
    for (&v, &found) in x.iter().zip(&first) {
        exact += f64::from(v);
        assert!((f64::from(found) - exact).abs() <= 2e-3 * exact, "{found} for {exact}");
    }
}

#[offload]
#[test]
fn a_panic_in_what_is_added_names_its_iteration() {
    let (mut x, mut y, mut sum) = (vec![1; 5000], vec![0; 5000], 0);
    (x[1234], x[4321]) = (0, 0);
    let message = panic_of(|| {
        #[target(reduction(+: sum))]
        for i in 0..x.len() {
            sum += 6 / x[i];
            y[i] = sum;
        }
    });
    assert!(message.contains("divide by zero") && message.contains("i = 1234"), "{message}");
}

#[derive(Clone, Copy)]
#[repr(align(32))]
struct Load(u32);

fn both(a: Load, b: Load) -> Load {
    Load(a.0.checked_add(b.0).expect("the load is too large"))
}

#[offload]
fn fill_up(parts: &[u32], loads: &mut [u32]) -> Result<u32, usize> {
    let mut load = Load(0);
    #[target(reduction(both: load))]
    for i in 0..parts.len() {
        load = both(load, Load(u32::MAX / parts[i]));
        if load.0 > 1 << 30 {
            return Err(i);
        }
        loads[i] = load.0;
    }
    Ok(load.0)
}

#[test]
fn an_exit_comes_before_a_later_panic_in_what_is_added_or_in_the_operator() {
    // Each part adds 1. A 2 makes the loop leave, a 1 overflows, and a 0 cannot divide.
    let run = |changes: &[(usize, u32)]| {
        let (mut parts, mut loads) = (vec![u32::MAX; 2000], vec![0; 2000]);
        changes.iter().for_each(|&(at, part)| parts[at] = part);
        let result = fill_up(&parts, &mut loads);
        assert!(loads.into_iter().zip(1..).take(result.err().unwrap_or(2000)).all(|(load, count)| load == count));
        result
    };
    assert_eq!(run(&[]), Ok(2000));
    for (at, later) in [(5, 6), (30, 31), (31, 32), (1001, 1007), (1001, 1900)] {
        assert_eq!([0, 1].map(|part| run(&[(at, 2), (later, part)])), [Err(at); 2]);
    }
    for (part, text) in [(0, "divide by zero"), (1, "too large")] {
        let message = panic_of(|| run(&[(1001, part), (1002, 2)]));
        assert!(message.contains(text) && message.contains("i = 1001"), "{message}");
    }
}
