//! Generated loops and chains, on seeded data and bounds, give what the same ones give sequentially.
//!
//! `BLESS=1 cargo test --test regions differential` writes the generated files in `differential` anew.

mod chains;
mod generator;
mod nested;

use crate::random::Random;

/// No loop variable of a single loop reaches this, once it is made an index.
const BOUND: usize = 400;

/// What the generated loops read and write.
#[derive(Clone, PartialEq)]
struct State {
    /// A single loop's length, and the lengths of collapsed ones.
    n: usize,
    sizes: [usize; 4],
    /// An offset, a step and a row's width.
    a: usize,
    s: usize,
    w: usize,
    x: Vec<i64>,
    y: Vec<i64>,
    z: Vec<i64>,
    bins: Vec<i64>,
    total: i64,
}

impl State {
    fn new(seed: u64) -> Self {
        let mut random = Random(seed);
        let n = random.below(if seed.is_multiple_of(3) { 4 } else { BOUND - 20 });
        let sizes = [(); 4].map(|()| random.below(6) + usize::from(!seed.is_multiple_of(4)));
        let (a, s, w) = (random.below(4), 1 + random.below(3), 1 + random.below(5));
        let mut values = |len| (0..len).map(|_| random.below(2000) as i64 - 1000).collect();
        Self { n, sizes, a, s, w, x: values(n), y: values(24 * BOUND), z: values(n + 5), bins: values(11), total: 3 }
    }
}

fn shifted(index: usize, offset: usize) -> usize {
    index * 2 + offset
}

fn compare(run: fn(&mut State, bool)) {
    let mut changed = 0;
    for seed in 0..12 {
        let before = State::new(seed);
        let mut plain = before.clone();
        run(&mut plain, false);
        let mut region = before.clone();
        run(&mut region, true);
        assert!(plain == region, "the region differs from the plain loop with seed {seed}");
        changed += usize::from(plain != before);
    }
    assert!(changed > 0, "the loop does nothing");
}

macro_rules! cases {
    ($state:pat => $($name:ident: #[target $clauses:tt] { $($marked:tt)* })*) => {$(
        #[offload::offload]
        #[test]
        #[allow(unused, clippy::all)]
        fn $name() {
            compare(|state, as_region| {
                let $state = *state;
                if as_region {
                    #[target $clauses]
                    $($marked)*
                } else {
                    $($marked)*
                }
            });
        }
    )*};
}

include!("differential/generated.rs");

macro_rules! chains {
    ($state:pat => $($name:ident: $chain:expr;)*) => {$(
        #[offload::offload]
        #[test]
        #[allow(unused, clippy::all)]
        fn $name() {
            for seed in 0..12 {
                let $state = State::new(seed);
                #[target]
                let found = $chain;
                assert_eq!(found, $chain, "with seed {seed}");
            }
        }
    )*};
}

include!("differential/generated_chains.rs");

/// Beside the other tests of teams in name, so that they also run with other orders of the threads.
#[allow(unused, clippy::all)]
mod teams {
    use crate::teams::agrees;

    include!("differential/generated_nests.rs");
}

#[test]
fn the_generated_loops_are_current() {
    for (file, source, current) in [
        ("generated.rs", generator::source(), include_str!("differential/generated.rs")),
        ("generated_chains.rs", chains::source(1), include_str!("differential/generated_chains.rs")),
        ("generated_nests.rs", nested::source(), include_str!("differential/generated_nests.rs")),
    ] {
        if std::env::var_os("BLESS").is_some() {
            let path = format!("{}/tests/regions/differential/{file}", env!("CARGO_MANIFEST_DIR"));
            std::fs::write(path, source).expect("the file should be writable");
        } else {
            assert!(source.lines().eq(current.lines()), "run this test with `BLESS=1`");
        }
    }
}
