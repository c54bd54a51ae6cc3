//! Which of a kernel's codes a launch runs, and on what grid. `tests/regions` checks more results.

#[path = "../regions/proofs/loops.rs"]
mod loops;

use crate::machine::Config;
use loops::{Sizes, Twins, input, outcome};

/// Whether the launch ran the proven code, and its threads along each axis. Its outcome must be the plain loop's.
#[track_caller]
fn launch(config: Config, twins: Twins, sizes: Sizes, len: usize) -> (bool, [usize; 3]) {
    config.run(|gpu| {
        let small = gpu.count(|| drop(outcome(twins.region, Sizes::new(2, 3), &input(1000)).unwrap()));
        let x = input(len);
        let counts = gpu.count(|| {
            let (found, expected) = (outcome(twins.region, sizes, &x), outcome(twins.plain, sizes, &x));
            assert!(found == expected, "{}: {:?} for {:?}", twins.name, found.err(), expected.err());
        });
        assert_eq!((small.loads, counts.loads), (2, 0), "a warm-up loads both codes");
        let ((general, _), (module, span)) = (small.spans[0], counts.spans[0]);
        (module != general, span)
    })
}

fn is_proven(twins: Twins, sizes: Sizes, len: usize) -> bool {
    launch(Config::new(1), twins, sizes, len).0
}

#[test]
fn the_proof_holds_with_just_enough_elements_and_not_with_fewer() {
    use loops::{CAPPED, CHOSEN, CLAMPED, MASKED, NARROW, ROWS, WRAPPED};
    let sizes = Sizes { limit: 70, ..Sizes::new(131, 65) };
    let enough =
        [(ROWS, 4612), (NARROW, 202), (CLAMPED, 199), (CAPPED, 69), (MASKED, 275), (WRAPPED, 35), (CHOSEN, 65)];
    assert_eq!(enough.len(), loops::INDICES.len());
    for (twins, len) in enough {
        assert_eq!([len, len - 1].map(|len| is_proven(twins, sizes, len)), [true, false], "{}", twins.name);
    }
}

#[test]
fn the_programs_own_bounds_count_in_a_proof() {
    let sizes = Sizes { depth: 3, limit: 60, ..Sizes::new(131, 65) };
    assert_eq!([131 * 60, 131 * 60 - 1].map(|len| is_proven(loops::BORDERED, sizes, len)), [true, false]);
}

#[test]
fn a_loop_that_never_runs_needs_no_elements() {
    assert!(is_proven(loops::ROWS, Sizes { depth: 0, ..Sizes::new(131, 65) }, 0));
}

#[test]
fn a_small_launch_is_not_proven() {
    assert!(!is_proven(loops::ROWS, Sizes::new(40, 40), 5000));
}

#[test]
fn a_thread_takes_several_rows_and_columns_of_a_product() {
    let (proven, [across, down, _]) = launch(Config::new(1), loops::PRODUCT, Sizes::new(259, 257), 518);
    assert!(proven && across < 259 / 2 && down < 257 / 2, "{proven} {across} {down}");
    assert!(!is_proven(loops::PRODUCT, Sizes::new(259, 257), 517));
}

#[test]
fn the_proven_code_runs_only_on_a_grid_that_covers_the_loop() {
    let limited = |name, limit| launch(Config::new(2).set(name, limit), loops::PRODUCT, Sizes::new(259, 257), 518);
    // The proven code would leave out what so few threads do not reach.
    assert!(limited("OFFLOAD_NUM_TEAMS", "3").1.iter().product::<usize>() <= 3 * 256);
    assert!(limited("OFFLOAD_THREAD_LIMIT", "7").0);
}

#[test]
fn the_loop_along_which_elements_are_neighbours_leads() {
    for twins in [loops::BY_COLUMNS, loops::PLANES_INNERMOST] {
        let (proven, [across, ..]) = launch(Config::new(3), twins, Sizes::new(1000, 9), 9000);
        assert!(proven && across >= 1000, "{}: {proven} {across}", twins.name);
        assert!(!is_proven(twins, Sizes::new(1000, 9), 8999));
    }
    assert!(is_proven(loops::INSIDE_OUT, Sizes::new(1000, 9), 9000));
}
