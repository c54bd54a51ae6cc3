//! A large launch may run code that lacks the checks which the host has shown to pass, with a thread's iterations in
//! step and the grid's axes exchanged. No result may show it, and a check that fails just once must still fire.

mod loops;

use crate::panic_of;
use crate::random::Random;
use loops::{Sizes, Twins, input, outcome};
use offload::offload;

/// Compares the two forms with just enough of `x`, and with one element less.
#[track_caller]
fn assert_agree(twins: Twins, sizes: Sizes, x: &[u32]) {
    let context = format!("{} with {sizes:?}", twins.name);
    if outcome(twins.plain, sizes, x).is_err() {
        return assert!(outcome(twins.region, sizes, x).is_err(), "{context}");
    }
    let enough = Vec::from_iter(0..x.len()).partition_point(|&len| outcome(twins.plain, sizes, &x[..len]).is_err());
    for x in [&x[..enough], &x[..enough.saturating_sub(1)]] {
        let (found, expected) = (outcome(twins.region, sizes, x), outcome(twins.plain, sizes, x));
        assert!(found == expected, "{context}: {:?} for {:?}", found.err(), expected.err());
    }
}

#[test]
fn iterations_in_step_run_once_each_at_ragged_edges() {
    for (width, height) in [(128, 192), (129, 193), (191, 135), (131, 199)] {
        assert_agree(loops::PRODUCT, Sizes::new(width, height), &input(500));
    }
    // Here only the last column of the last term is out of bounds.
    assert_agree(loops::PRODUCT, Sizes { shift: 200, ..Sizes::new(130, 197) }, &input(500));
}

#[test]
fn iterations_in_step_on_a_large_gpu() {
    let (sizes, x) = (Sizes { depth: 1, ..Sizes::new(1153, 1027) }, input(1153));
    assert!(outcome(loops::PRODUCT.region, sizes, &x) == outcome(loops::PRODUCT.plain, sizes, &x));
}

#[test]
fn an_outer_loop_may_lie_along_the_grids_first_axis() {
    for twins in [loops::BY_COLUMNS, loops::PLANES_INNERMOST, loops::INSIDE_OUT] {
        for (width, height) in [(6, 3), (70, 33), (4, 300), (600, 3)] {
            assert_agree(twins, Sizes::new(width, height), &input(width * height));
        }
    }
}

#[test]
fn indices_of_many_shapes() {
    let (mut random, x) = (Random(1), input(1 << 12));
    for &twins in loops::INDICES.iter().chain([&loops::BORDERED]) {
        for _ in 0..8 {
            let mut pick = |values: &[isize]| values[random.below(values.len())] as usize;
            let sizes = Sizes {
                depth: pick(&[0, 1, 2, 3, 3]),
                step: pick(&[0, 1, 1, 7, -1, -2, 1 << 32, isize::MIN]),
                shift: pick(&[0, 0, 4, 4, -1, u32::MAX as isize - 99]),
                limit: pick(&[0, 31, 40, 40, 63, 100]),
                ..Sizes::new(pick(&[128, 131]), pick(&[25, 28]))
            };
            assert_agree(twins, sizes, &x);
        }
        assert_agree(twins, Sizes::new(131, 25), &x);
    }
}

#[offload]
fn count_up(first: usize, width: usize, y: &mut [u32]) {
    #[target(collapse(2))]
    for j in 0..y.len() / 1000 {
        for i in 0..width {
            y[j * 1000 + i] = u32::from(u16::try_from(first + i).expect("too high")) ^ j as u32;
        }
    }
}

#[test]
fn one_column_that_overflows() {
    let mut y = vec![0; 300_000];
    count_up(64_536, 1000, &mut y);
    assert!(y.iter().copied().eq((0..300_000).map(|at| (64_536 + at % 1000) ^ (at / 1000))));
    let text = panic_of(|| count_up(64_537, 1000, &mut y));
    assert!(text.contains("too high") && text.contains("i = 999"), "{text}");
}

const PITCH: usize = 140;

/// Each iteration adds `count` elements, counted from the column `first` of its row.
#[offload]
fn add_margins(rows: usize, first: usize, count: usize, y: &mut [u32]) {
    #[target(collapse(2))]
    for j in 1..rows - 1 {
        for i in 2..PITCH - 3 {
            for k in 0..count {
                let margin = y[j.wrapping_mul(PITCH).wrapping_add(first).wrapping_add(k)];
                y[j * PITCH + i] = y[j * PITCH + i].wrapping_add(margin);
            }
        }
    }
}

#[test]
fn the_gaps_between_parts_may_be_read_up_to_their_ends() {
    let (rows, old) = (1100, input(1100 * PITCH));
    let mut y = old.clone();
    add_margins(rows, PITCH - 3, 5, &mut y);
    let is_inside = |at: usize| (1..rows - 1).contains(&(at / PITCH)) && (2..PITCH - 3).contains(&(at % PITCH));
    let margin = |at: usize| old[at / PITCH * PITCH + PITCH - 3..][..5].iter().sum::<u32>();
    assert!(y.iter().copied().eq((0..y.len()).map(|at| old[at] + if is_inside(at) { margin(at) } else { 0 })));
    for (first, count) in [(PITCH - 4, 5), (PITCH - 3, 6), (PITCH - 3, PITCH + 1)] {
        let text = panic_of(|| add_margins(rows, first, count, &mut y));
        assert!(text.contains("which another one owns"), "{text}");
    }
}

#[offload]
fn add_distant(width: usize, distance: usize, y: &mut [u32]) {
    #[target(collapse(2))]
    for j in 0..300 {
        for i in 0..width {
            y[j * 1024 + i] ^= y[(j * 1024 + i).wrapping_add(distance)];
        }
    }
}

#[test]
fn one_iteration_that_reads_anothers_element() {
    let (old, last) = (input(600 * 1024), 299 * 1024 + 999);
    let mut y = old.clone();
    add_distant(1000, last + 1, &mut y);
    let read = |at: usize| if at <= last && at % 1024 < 1000 { old[at + last + 1] } else { 0 };
    assert!(y.iter().copied().eq((0..y.len()).map(|at| old[at] ^ read(at))));
    let text = panic_of(|| add_distant(1000, last, &mut y));
    assert!(text.contains(&format!("reads `y[{last}]`, which another")) && text.contains("i = 0"), "{text}");
}
