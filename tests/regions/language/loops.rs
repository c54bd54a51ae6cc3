//! Sources, adaptors, `collapse` and `continue`.

use super::{agrees, data};
use offload::{Buffer, offload};
use std::iter::zip;

#[test]
fn ranges_reach_the_ends_of_their_types() {
    agrees! { y;
        let mut y = data(256);
        #[target]
        for i in i8::MIN..=i8::MAX {
            y[(i as isize + 128) as usize] = i64::from(i);
        }
    }
    agrees! { y;
        let mut y = vec![0; 9];
        let held = u128::MAX - 20..=u128::MAX;
        #[target]
        for (k, value) in held.rev().step_by(3).enumerate() {
            y[k] = value;
        }
    }
}

#[offload]
#[test]
fn an_empty_or_backwards_loop_evaluates_nothing() {
    for (start, end) in [(0, 0), (5, 2)] {
        let (mut y, offsets) = (data(3), Vec::<usize>::new());
        #[target(collapse(2))]
        for j in start..end {
            for i in 0..offsets[0] {
                y[offsets[1] + j * offsets[2] + i] = 0;
            }
        }
        assert_eq!(y, data(3));
    }
}

#[test]
fn arrays_and_their_ranges() {
    agrees! { y;
        let (x, mut y) = (data(50), data(60).into_boxed_slice());
        #[target]
        for (out, w) in zip(&mut y[3..][..=40], x[1..].windows(3).rev()) {
            *out = w[0] - 2 * w[1] + w[2];
        }
    }
    agrees! { y;
        let (x, mut y) = (Buffer::from(data(47)), [7; 50]);
        #[target]
        for (k, (out, part)) in y.chunks_mut(4).zip(x[2..].chunks_exact(3)).enumerate().skip(1) {
            out[k % 2] = part.iter().sum::<i64>();
        }
    }
    agrees! { y;
        let (x, mut y) = (data(20), data(30));
        let (from, into) = (&x[..], &mut y[..]);
        #[target]
        for (out, &value) in into.iter_mut().zip(from) {
            *out = value;
        }
    }
}

#[test]
fn an_item_that_is_not_always_assigned_keeps_its_old_value() {
    agrees! { y;
        let mut y = data(100);
        #[target]
        for (k, out) in y.iter_mut().enumerate().step_by(2) {
            *out = k as i64;
        }
    }
    agrees! { y;
        let mut y = data(100);
        #[target]
        for (_, out) in y.iter_mut().enumerate().filter(|(k, _)| k % 3 == 0) {
            *out = 1;
        }
    }
    agrees! { (y, z);
        let (mut y, mut z) = (data(100), data(100));
        #[target]
        for (k, (a, b)) in y.iter_mut().zip(&mut z).enumerate() {
            'skip: {
                if k % 2 == 0 {
                    break 'skip;
                }
                *a = 1;
            }
            #[cfg(any())]
            {
                *b = 1;
            }
            let b = &mut *b;
            *b += 2;
        }
    }
}

#[test]
fn collapse_with_lets_adaptors_and_mixed_types() {
    agrees! { y;
        let mut y = data(2 * 3 * 5 * 8);
        #[target(collapse(4))]
        for a in 0..2u8 {
            let block = usize::from(a) * 120;
            for b in (-1..=1i32).rev() {
                let (plane, tag) = (block + (b + 1) as usize * 40, i64::from(b) * 100);
                for c in 0..5 {
                    for d in (1..8u64).step_by(2) {
                        y[plane + c * 8 + d as usize] += tag + c as i64;
                    }
                }
            }
        }
    }
}

#[test]
fn continue_ends_one_iteration_and_inner_exits_stay_inside() {
    agrees! { y;
        let (x, mut y) = (data(90), data(90));
        #[target]
        'cells: for i in 0..90 {
            let half = |v: i64| (v % 2 == 0).then_some(v / 2);
            let quarter = |v| half(half(v)?);
            let Some(mut v) = quarter(x[i]) else { continue };
            loop {
                v += 1;
                match v.rem_euclid(7) {
                    0 => continue 'cells,
                    3 => break,
                    5 => continue,
                    _ => v += 1,
                }
            }
            y[i] = v;
        }
    }
}

#[offload]
#[test]
fn clauses_may_repeat_and_never_change_the_result() {
    let (x, mut y, mut z) = (data(300), data(300), data(300));
    for (offloads, limit) in [(true, 1u8), (false, 200), (true, 33)] {
        #[target(map(to: x), map(from: y), map(tofrom: z, y), if(offloads), if(limit > 0), device(0),
                 num_teams(2), num_teams(limit), thread_limit(i32::from(limit)),)]
        for i in 1..300 {
            y[i] = x[i] + i64::from(offload::on_gpu() && !offloads);
            z[i] += x[i];
        }
        assert_eq!(y, x);
    }
    assert!((1..300).all(|i| z[i] == 4 * x[i]));
}
