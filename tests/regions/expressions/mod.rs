//! Generated expressions, on edge values, give in a region what they give on the host.
//!
//! `BLESS=1 cargo test --test regions expressions` writes `generated.rs` anew. `scripts/fuzz.sh` builds large runs from
//! `write.rs` and `program.rs`.

mod generator;
mod harness;

use crate::random::Random;
use generator::types;
use harness::{Inputs, Output, Tables, kernels};

const SEEDS: std::ops::RangeInclusive<u64> = 1..=4;

include!("generated.rs");

#[test]
fn generated_expressions_agree_with_the_host() {
    let reports = check_all(2);
    assert_eq!(reports.len(), SEEDS.count());
    assert!(reports.iter().all(Vec::is_empty), "{}", reports.concat().concat());
}

#[test]
fn a_wrong_value_is_reported_with_its_inputs() {
    let plain = |_: usize, x: &Inputs, _: &Inputs, _: &Tables, y: &mut Output| y.i16 = x.b_i16.saturating_neg();
    let wrong = |x: &[Inputs; _], _: &Inputs, _: &Tables, y: &mut [Output]| {
        y.iter_mut().zip(x).for_each(|(y, x)| y.i16 = x.b_i16.wrapping_neg());
    };
    let report = "MISMATCH seed 7, expression 0, i16: x.b_i16.saturating_neg()\n  x.b_i16 = -32768\n  \
                  plain loop: 0x7fff\n  region:     0x8000\n";
    assert_eq!(harness::compare(7, 1, &[("i16", "x.b_i16.saturating_neg()")], &plain, &wrong), [report]);
}

#[test]
fn the_generated_expressions_are_current() {
    let source = generator::source(SEEDS);
    if std::env::var_os("BLESS").is_some() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/regions/expressions/generated.rs");
        return std::fs::write(path, source).expect("the file should be writable");
    }
    assert!(source.lines().eq(include_str!("generated.rs").lines()), "run this test with `BLESS=1`");
}
