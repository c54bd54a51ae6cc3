//! Leaving a loop early.

use super::many;
use crate::panic_of;
use crate::teams::agrees;
use offload::{Buffer, offload};
use std::error::Error;
use std::fmt;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

#[test]
fn the_first_break_counts_with_the_assignments_before_it() {
    agrees!(|t| {
        let (mut at, mut value, mut hits) = (None, 0, 10);
        #[target]
        for (i, &v) in t.x.iter().enumerate().skip(3) {
            if v % 97 == 0 {
                at = Some(i);
                value = v * 2;
                hits += 1;
                break;
            }
            if v == 4999 {
                break;
            }
        }
        (at, value, hits)
    });
}

#[test]
fn a_jump_leaves_collapsed_loops_and_what_is_around_them() {
    agrees!(|t| {
        let mut found = Vec::new();
        'rounds: for round in 1..9 {
            let mut at = (0, 0);
            #[target(collapse(2))]
            'all: for j in 0..t.rows {
                for i in 0..t.width {
                    match t.x[j * t.width + i] % (round * 31) {
                        7 => continue 'rounds,
                        -200 => break 'rounds,
                        -9 | 9 => {
                            at = (j, i);
                            break 'all;
                        }
                        _ => {}
                    }
                }
            }
            found.push((round, at));
        }
        found
    });
}

#[offload]
fn first_factor(n: u64) -> u64 {
    #[target]
    for d in 2.. {
        if n.is_multiple_of(d) {
            return d;
        }
    }
    unreachable!()
}

#[test]
fn an_open_range_ends_at_its_first_return() {
    assert_eq!([first_factor(1 << 40), first_factor(91), first_factor(10_007 * 10_009)], [2, 7, 10_007]);
}

#[derive(Debug, PartialEq)]
enum Bad {
    Negative { at: usize, value: i32 },
    Said(&'static str),
}

impl fmt::Display for Bad {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

impl Error for Bad {}

fn checked(at: usize, value: i32) -> Result<i32, Bad> {
    match value {
        ..0 => Err(Bad::Negative { at, value }),
        77 => Err(Bad::Said("seventy-seven")),
        _ => Ok(1000 / value),
    }
}

#[derive(Default)]
struct Results {
    y: Buffer<i32>,
    sum: i32,
    bins: [i32; 3],
    large: Vec<usize>,
    calls: AtomicU32,
}

#[offload]
fn convert(x: &[i32], out: &mut Results) -> Result<(), Box<dyn Error>> {
    out.y = Buffer::filled(-1, x.len());
    #[target(reduction(+: out.sum, out.bins), push(out.large), atomic(out.calls))]
    for i in 0..x.len() {
        out.calls.fetch_add(1, Relaxed);
        out.y[i] = checked(i, x[i])?;
        match x[i] {
            88 => return Err("eighty-eight".into()),
            89 => return Err(Bad::Negative { at: i, value: 1 }.into()),
            90 => return Err(Box::new(Bad::Negative { at: i, value: 2 })),
            91 => return Err(String::from("ninety-one").into()),
            _ => {}
        }
        out.sum += 1;
        out.bins[i % 3] += 1;
        if x[i] > 100 {
            out.large.push(i);
        }
    }
    Ok(())
}

#[test]
fn an_error_leaves_a_loop_that_writes() {
    let (mut x, mut out) = (vec![2; many()], Results::default());
    x[5] = 500;
    convert(&x[..9], &mut out).unwrap();
    let cases = [(-4, "Negative { at: 3000, value: -4 }"), (77, "Said(\"seventy-seven\")"), (88, "eighty-eight")];
    let converted =
        [(89, "Negative { at: 3000, value: 1 }"), (90, "Negative { at: 3000, value: 2 }"), (91, "ninety-one")];
    for (value, message) in cases.into_iter().chain(converted) {
        // Neither the panic nor the errors after it count.
        (x[3000], x[3001], x[3040], x[60_000]) = (value, 0, -9, -9);
        assert_eq!(convert(&x, &mut out).unwrap_err().to_string(), message);
        assert_eq!((out.sum, out.bins, &out.large[..]), (9, [3; 3], &[5][..]));
        assert!(out.y[6..3000].iter().all(|&y| y == 500));
    }
    assert!(*out.calls.get_mut() > 9000);
}

#[test]
fn an_earlier_panic_comes_before_an_exit() {
    let mut x = vec![2; 9000];
    (x[4000], x[4001], x[8000]) = (0, -1, 0);
    let message = panic_of(|| convert(&x, &mut Results::default()));
    assert!(message.contains("divide by zero") && message.contains("i = 4000"), "{message}");
}

#[offload]
fn all_halves(x: &[u32]) -> Option<u32> {
    #[target]
    for v in x {
        v.checked_sub(1)?;
    }
    Some(1)
}

#[test]
fn a_question_mark_takes_an_option() {
    assert_eq!([all_halves(&[]), all_halves(&[1; 999]), all_halves(&[3, 2, 1, 0, 1])], [Some(1), Some(1), None]);
}

#[offload]
#[test]
fn only_a_literal_text_can_leave_a_gpu() {
    let names = [String::from("one"), String::from("three")];
    let first_long = || {
        #[target]
        for name in &names {
            if name.len() > 3 {
                return name.as_str();
            }
        }
        "none"
    };
    match offload::gpu_count() {
        0 => assert_eq!(first_long(), "three"),
        _ => assert!(panic_of(first_long).contains("no string literal")),
    }
}
