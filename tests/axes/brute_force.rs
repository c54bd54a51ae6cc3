//! Compares ownership by axis with sets of elements, for seeded offsets, strides and trip counts.
//!
//! A region's written indices never run. One of its iterations reads or writes one element instead.

use crate::random::Random;
use offload::{Grid, offload};
use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

const SIDE: usize = 9;
type Element = (isize, isize);

#[derive(Clone, Copy, Debug)]
struct Case {
    /// Of the loops over `j` and `i`.
    counts: [isize; 2],
    strides: [isize; 3],
    offsets: [isize; 3],
    /// The iteration that makes the access.
    iteration: [isize; 2],
    at: [usize; 2],
    writes: bool,
    never: bool,
}

/// Through a method, a write is no written index.
trait Mark {
    fn mark(&mut self);
}

impl Mark for u8 {
    fn mark(&mut self) {
        *self = 1;
    }
}

/// Defines a test from the written indices, with `e` and `f` for anything else, and the part that they should give.
macro_rules! family {
    ($name:ident, $is_exact:literal, |$case:ident, $u:ident, $j:ident, $i:ident, $e:ident, $f:ident| { $($writes:tt)* }, $new:expr, $element:expr, $part:expr) => {
        #[test]
        fn $name() {
            #[offload]
            fn run($case: Case) {
                let mut $u = $new;
                #[target(collapse(2))]
                for $j in 0..$case.counts[0] {
                    for $i in 0..$case.counts[1] {
                        if $case.never {
                            #[allow(unused_variables)]
                            for ($e, $f) in [(0isize, 1isize), (1, 0)] {
                                $($writes)*
                            }
                        }
                        if [$j, $i] == $case.iteration && $case.writes {
                            $u[$element].mark();
                        } else if [$j, $i] == $case.iteration {
                            assert!($u[$element] == 0);
                        }
                    }
                }
            }
            check(run, $is_exact, |$case, $j, $i| $part);
        }
    };
}

fn product(
    rows: impl IntoIterator<Item = isize>,
    columns: impl IntoIterator<Item = isize> + Clone,
) -> BTreeSet<Element> {
    rows.into_iter().flat_map(|row| columns.clone().into_iter().map(move |column| (row, column))).collect()
}

fn run_of(start: isize, stride: isize) -> std::ops::Range<isize> {
    start..start + stride.abs()
}

/// With `is_exact`, a region is refused only if parts overlap. Otherwise also where its strides do not nest.
fn check(run: fn(Case), is_exact: bool, part: fn(Case, isize, isize) -> BTreeSet<Element>) {
    let (mut random, mut seen) = (Random(16), [0; 3]);
    for _ in 0..600 {
        let mut between = |low: isize, high: isize| low + random.below((high - low + 1) as usize) as isize;
        let counts = [between(1, 3), between(1, 3)];
        let mut case = Case {
            counts,
            strides: [(); 3].map(|()| between(-2, 3)),
            offsets: [(); 3].map(|()| between(-1, 5)),
            iteration: counts.map(|count| between(0, count - 1)),
            at: [(); 2].map(|()| between(0, SIDE as isize - 1) as usize),
            writes: between(0, 1) == 1,
            never: false,
        };
        let parts: Vec<_> = product(0..counts[0], 0..counts[1]).into_iter().map(|(j, i)| part(case, j, i)).collect();
        let all: BTreeSet<_> = parts.iter().flatten().copied().collect();
        let inside: Vec<_> =
            all.iter().filter(|(j, i)| [j, i].iter().all(|it| (0..SIDE as isize).contains(it))).collect();
        if !inside.is_empty() && between(0, 1) == 1 {
            let (j, i) = inside[between(0, inside.len() as isize - 1) as usize];
            case.at = [*j as usize, *i as usize];
        }
        let element = (case.at[0] as isize, case.at[1] as isize);
        let overlaps = parts.iter().map(BTreeSet::len).sum::<usize>() > all.len();
        let is_own = part(case, case.iteration[0], case.iteration[1]).contains(&element);
        let is_allowed = is_own || (!case.writes && !all.contains(&element));

        let panic = catch_unwind(AssertUnwindSafe(|| run(case))).err();
        let message = panic.map(|payload| payload.downcast_ref::<String>().expect("a message").clone());
        if message.as_ref().is_some_and(|it| it.contains("iterations cannot each own")) {
            assert!(overlaps || !is_exact || all.is_empty(), "{case:?} is refused");
            continue;
        }
        assert!(!overlaps, "{case:?} has parts that overlap");
        assert_eq!(message.is_none(), is_allowed, "{case:?}: {message:?}");
        assert!(message.is_none_or(|it| it.contains("It owns")), "{case:?}");
        seen[usize::from(is_allowed) + usize::from(is_own)] += 1;
    }
    assert!(seen.iter().all(|&count| count >= 20), "denied, nobody's and own: {seen:?}");
}

fn grid() -> Grid<u8, 2> {
    Grid::filled(0, [SIDE; 2])
}

family!(
    named_positions,
    true,
    |c, u, j, i, e, f| {
        u[[(c.strides[0] * j + c.offsets[0]) as usize, (c.strides[1] * i + c.offsets[1]) as usize]] = 1;
        u[[(c.strides[0] * j + c.offsets[2]) as usize, (c.strides[1] * i + c.offsets[2]) as usize]] = 1;
    },
    grid(),
    c.at,
    product([0, 2].map(|k| c.strides[0] * j + c.offsets[k]), [1, 2].map(|k| c.strides[1] * i + c.offsets[k]))
);

family!(
    tiles,
    true,
    |c, u, j, i, e, f| {
        u[[(c.strides[0] * i + c.offsets[0] + e) as usize, (c.strides[1] * j + c.offsets[1] + f) as usize]] = 1;
    },
    grid(),
    c.at,
    product(
        run_of(c.strides[0] * i + c.offsets[0], c.strides[0]),
        run_of(c.strides[1] * j + c.offsets[1], c.strides[1])
    )
);

family!(
    a_whole_axis,
    false,
    |c, u, j, i, e, f| {
        u[[e as usize, (c.strides[0] * j + c.strides[1] * i + c.offsets[0]) as usize]] = 1;
    },
    grid(),
    c.at,
    product(0..SIDE as isize, [c.strides[0] * j + c.strides[1] * i + c.offsets[0]])
);

family!(
    skewed,
    false,
    |c, u, j, i, e, f| {
        u[[
            (c.strides[0] * j + c.strides[1] * i + c.offsets[0]) as usize,
            (c.strides[2] * i + c.offsets[1]) as usize,
        ]] = 1;
    },
    grid(),
    c.at,
    product([c.strides[0] * j + c.strides[1] * i + c.offsets[0]], [c.strides[2] * i + c.offsets[1]])
);

family!(
    skewed_runs,
    false,
    |c, u, j, i, e, f| {
        u[[
            (c.strides[0] * j + c.strides[1] * i + c.offsets[0]) as usize,
            (c.strides[2] * j + c.offsets[1] + e) as usize,
        ]] = 1;
    },
    grid(),
    c.at,
    product(
        [c.strides[0] * j + c.strides[1] * i + c.offsets[0]],
        run_of(c.strides[2] * j + c.offsets[1], c.strides[2])
    )
);

family!(
    flat_tiles,
    true,
    |c, u, j, i, e, f| {
        u[((c.strides[0] * j + c.offsets[0] + e) * SIDE as isize + c.strides[1] * i + c.offsets[1] + f) as usize] = 1;
    },
    vec![0u8; SIDE * SIDE],
    c.at[0] * SIDE + c.at[1],
    product(
        run_of(c.strides[0] * j + c.offsets[0], c.strides[0]),
        run_of(c.strides[1] * i + c.offsets[1], c.strides[1])
    )
);
