//! The builder gives a body's own loops plain counters, and unrolls some. Each spelling must still end where it does.

use crate::panic_of;

/// Checks `$body`, a function of an iteration's number, against the host's value of it.
macro_rules! assert_as_on_host {
    ($count:expr, |$i:ident| $body:expr) => {{
        #[offload::target]
        fn each(body: impl Fn(usize) -> u32 + Sync, y: &mut [u32]) {
            for i in 0..y.len() {
                y[i] = body(i);
            }
        }
        let (body, mut y) = (|$i: usize| $body, vec![0; $count]);
        each(body, &mut y);
        assert_eq!(y, Vec::from_iter((0..$count).map(body)));
    }};
}

fn mix(state: u32, value: u32) -> u32 {
    state.wrapping_mul(31).wrapping_add(value)
}

#[test]
fn inclusive_ranges_reach_the_ends_of_their_types() {
    assert_as_on_host!(1024, |i| {
        let (first, last) = (250 + (i % 6) as u8, 252 + (i / 6 % 4) as u8);
        let mut state = 1;
        for k in first..=last {
            state = mix(state, k.into());
        }
        for k in (first - 128) as i8..=(last - 128) as i8 {
            state = mix(state, k as u32);
        }
        for k in (255 - first..=255 - last).rev() {
            state = mix(state, k.into());
        }
        state
    });
}

#[test]
fn an_inclusive_range_checks_its_last_index() {
    let x = Vec::from_iter(0..1030);
    let sums = |last: usize| {
        assert_as_on_host!(1024, |i| {
            let mut state = 0;
            for k in 0..=last {
                state = mix(state, x[i + k]);
            }
            state
        })
    };
    sums(0);
    sums(6);
    let text = panic_of(|| sums(7));
    assert!(text.contains("the len is 1030 but the index is 1030") && text.contains("i = 1023"), "{text}");
}

#[test]
fn iterators_over_slices() {
    let x = Vec::from_iter((0..1100).map(|at| [at, at * 3, 7]));
    assert_as_on_host!(1024, |i| {
        let (row, mut state) = (&x[i..][..i % 19], 0);
        for (k, [a, b, _]) in row.iter().enumerate() {
            state = mix(state, a ^ b ^ k as u32);
        }
        for value in row.as_flattened().iter().rev() {
            state = mix(state, *value);
        }
        mix(state, row.iter().position(|it| it[0] % 16 == 15).map_or(99, |at| at as u32))
    });
}

/// Such a loop starts with the test for the slice's end, which the builder replaces.
#[test]
fn an_iterator_that_is_stepped_by_hand() {
    let x = Vec::from_iter(1..1030);
    let sums = |count: u32| {
        assert_as_on_host!(1024, |i| {
            let (mut rest, mut state) = (x[i..].iter(), 0);
            for _ in 0..count {
                state = mix(state, *rest.next().expect("it has run out"));
            }
            state
        })
    };
    sums(6);
    let text = panic_of(|| sums(7));
    assert!(text.contains("it has run out") && text.contains("i = 1023"), "{text}");
}

#[test]
fn an_index_from_the_iteration_before() {
    let x = Vec::from_iter(0..1027);
    let sums = |count: usize| {
        assert_as_on_host!(1024, |i| {
            let (mut previous, mut state) = (None, 0);
            for k in 0..count {
                state = mix(state, previous.map_or(5, |at: usize| x[at]));
                previous = Some(i + k);
            }
            state
        })
    };
    sums(5);
    let text = panic_of(|| sums(6));
    assert!(text.contains("the len is 1027 but the index is 1027"), "{text}");
}

/// If the table's length were taken for the loop's, the build would unroll all of it, and seem never to end.
#[test]
fn a_long_loop_that_seldom_indexes_a_short_table() {
    let (table, used) = ([3, 1, 4, 1], std::hint::black_box(3));
    assert_as_on_host!(2, |i| {
        let mut state = i as u32;
        #[allow(clippy::needless_range_loop)]
        for k in 0..200_000 {
            state = state.wrapping_mul(state) ^ 77;
            if k < used {
                state ^= table[k];
            }
        }
        state
    });
}

/// Nor does a test that the counter steps over, or moves away from, give the loop's length.
#[test]
fn a_long_loop_whose_other_counter_misses_its_limits() {
    assert_as_on_host!(2, |i| {
        let (mut state, mut odd) = (i as u32, 3u32);
        for _ in 0..100_000 {
            assert!(odd != 11);
            state = state.wrapping_mul(state) ^ odd;
            odd = odd.wrapping_add(6 * 50_001);
            assert!(odd > 2);
        }
        state
    });
}
