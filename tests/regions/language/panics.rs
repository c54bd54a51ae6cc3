//! What a region says when it stops: the array, the index, the iteration, the line, and the clauses that would help.

use super::data;
use crate::panic_of;
use offload::offload;

const COMBINE: &str = "`reduction(+: y)` or `atomic(y)`";

/// Runs `action`, and compares its panic with `message` and `iteration`. The two lines are counted from the caller's.
#[track_caller]
fn panics(message: &str, iteration: &str, [region, access]: [u32; 2], action: impl FnOnce()) {
    let (found, here) = (panic_of(action), std::panic::Location::caller());
    let place = |lines: u32| format!("{}:{}", here.file(), here.line() + lines);
    let (first, rest) = found.split_once("\n  ").unwrap_or((&found, ""));
    // `tests/axes` checks what an ownership panic goes on to say.
    assert_eq!(first.split(". It owns ").next(), Some(message));
    let (before, after) = rest.split_once("the region at ").unwrap_or_else(|| panic!("no region in {found:?}"));
    assert!(after.contains(&place(region)), "expected {} in {found:?}", place(region));
    if iteration.is_empty() {
        assert_eq!(before, "before the start of ");
    } else {
        assert!(before.starts_with(&format!("at {}:", place(access))), "expected {} in {found:?}", place(access));
        assert!(before.ends_with(&format!(", in iteration {iteration} of ")), "expected {iteration} in {found:?}");
    }
}

fn foreign_read(name: &str, index: usize) -> String {
    format!(
        "this iteration reads `{name}[{index}]`, which another one owns; read from a copy, or use `shared({name})` if \
         that element is not written, or `reduction(+: {name})` or `atomic({name})` to combine updates"
    )
}

fn foreign_write(index: usize) -> String {
    format!(
        "this iteration writes `y[{index}]`, which it does not own; use `shared(y)` to write at any index, or \
         {COMBINE} to combine updates"
    )
}

fn refusal(reason: &str) -> String {
    format!(
        "iterations cannot each own a part of `y`: {reason}; use `shared(y)` to write at any index, or {COMBINE} to \
         combine updates"
    )
}

#[offload]
#[test]
fn reading_what_another_iteration_owns() {
    let mut y = data(9);
    panics(&foreign_read("y", 1), "i = 2", [2, 3], || {
        #[target]
        for i in 1..3 {
            y[i] += y[i - 1];
        }
    });
    let mut grid = (data(40), 0);
    panics(&foreign_read("grid.0", 8), "j = -1, i = 4", [2, 6], || {
        #[target(collapse(2))]
        for j in -1..2i32 {
            for i in (2..6).step_by(2) {
                let at = (j + 1) as usize * 6 + i;
                let ahead = if (j, i) == (-1, 4) { 4 } else { 0 };
                grid.0[at] = grid.1 + grid.0[at..=at + ahead].iter().sum::<i64>();
            }
        }
    });
}

#[offload]
#[test]
fn writing_outside_the_part() {
    let mut y = data(40);
    panics(&foreign_write(12), "i = 2", [2, 4], || {
        #[target]
        for i in 0..3 {
            for e in 0..i + 3 {
                y[i * 4 + e] = 0;
            }
        }
    });
    panics(&foreign_write(4), "i = 5", [2, 3], || {
        #[target]
        for i in 0..6usize {
            y[i.min(4)] = y[39];
        }
    });
    panics(&foreign_write(4), "i = 0", [2, 3], || {
        #[target]
        for i in 0..2 {
            y[i * 4..][..5 - i].fill(0);
        }
    });
}

#[offload]
#[test]
fn bounds_are_checked_as_on_a_slice() {
    let (mut y, mut h) = (data(5), [0; 3]);
    panics("index out of bounds: the len is 5 but the index is 5", "i = 5", [2, 3], || {
        #[target]
        for i in 0..6 {
            y[i] = 0;
        }
    });
    panics("index out of bounds: the len is 3 but the index is 3", "k = 3", [2, 3], || {
        #[target(reduction(+: h))]
        for k in 0..4 {
            h[k] += 1;
        }
    });
}

#[offload]
#[test]
fn parts_that_overlap_stop_the_region_before_it_starts() {
    let mut y = data(40);
    let overlap = refusal("the parts that different iterations write overlap, or their strides do not nest");
    panics(&overlap, "", [2, 0], || {
        #[target(collapse(2))]
        for j in 0..3 {
            for i in 0..5 {
                y[j * 4 + i] = 0;
            }
        }
    });
    panics(&refusal("its written indices have different strides"), "", [2, 0], || {
        #[target]
        for i in 0..3 {
            (y[i], y[39 - i]) = (0, 0);
        }
    });
    assert_eq!(y, data(40));
}

#[offload]
#[test]
fn shared_finds_a_conflict() {
    let mut y = data(4);
    let found = panic_of(|| {
        #[target(shared(y))]
        for i in 0..4 {
            y[i.min(2)] += 1;
        }
    });
    let expected = format!(
        "two iterations use `y[2]`, and one of them writes it; to combine their updates, use {COMBINE} instead of \
         `shared`\n  at {}:{}:",
        file!(),
        line!() - 7
    );
    assert!(found.starts_with(&expected), "{found}");
    assert!(found.contains("iteration i = 2 ") || found.contains("iteration i = 3 "), "{found}");
}
