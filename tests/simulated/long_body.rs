//! A body so long that the builder optimises it lightly. `benches/long-bodies.sh` times such builds.
//!
//! It is here, and not among the tests for a GPU too, because NVIDIA's assembler takes very long over it.

use crate::machine::Config;
use crate::panic_of;

macro_rules! eight_times {
    ($($statement:tt)*) => { $($statement)* $($statement)* $($statement)* $($statement)* $($statement)* $($statement)* $($statement)* $($statement)* };
}

/// Over 2,000 bounds checks in a row, and a loop.
#[inline(always)]
fn follow(next: &[u16], start: usize) -> usize {
    let (mut at, mut sum) = (start, 0usize);
    eight_times!(eight_times!(eight_times!(
        at = next[next[next[next[at] as usize] as usize] as usize] as usize;
        sum = sum.wrapping_add(at);
    );););
    (0..start % 4).fold(sum, |sum, k| sum ^ next[k] as usize)
}

#[offload::target]
fn follow_all(next: &[u16], y: &mut [usize]) {
    for i in 0..y.len() {
        y[i] = follow(next, i);
    }
}

#[test]
fn thousands_of_checks() {
    Config::new(1).run(|_| {
        let (mut next, mut y): (Vec<_>, _) = ((0..101).map(|at| (at * 7 + 3) % 101).collect(), [0; 40]);
        follow_all(&next, &mut y);
        assert!(y.into_iter().eq((0..40).map(|i| follow(&next, i))));
        next[3] = 999;
        let text = panic_of(|| follow_all(&next, &mut y));
        assert!(text.contains("the len is 101 but the index is 999"), "{text}");
    });
}

macro_rules! many_reads {
    ($($k:literal)*) => {
        /// So many indexings that the host keeps the body out of line.
        #[offload::offload]
        fn read_many(x: &[u64], y: &mut [u64]) -> u64 {
            let mut total = 0;
            #[target(reduction(+: total))]
            for i in 0..y.len() {
                $(y[i] += x[i + $k] + x[i + 10 + $k] + x[i + 20 + $k] + x[i + 30 + $k] + x[i + 40 + $k];)*
                $(y[i] += x[i + 50 + $k] + x[i + 60 + $k] + x[i + 70 + $k] + x[i + 80 + $k] + x[i + 90 + $k];)*
                total += y[i];
            }
            total
        }
    };
}
many_reads!(0 1 2 3 4 5 6 7 8 9);

#[test]
fn a_body_that_the_host_keeps_out_of_line() {
    for target in ["gpu", "cpu"] {
        Config::new(2).set("OFFLOAD_TARGET", target).run(|_| {
            let (x, mut y) = (Vec::from_iter(0..139), [0; 40]);
            assert_eq!(read_many(&x, &mut y), y.iter().sum::<u64>());
            assert!(y.into_iter().eq(x.windows(100).map(|window| window.iter().sum::<u64>())));
            let text = panic_of(|| read_many(&x[1..], &mut y));
            assert!(text.contains("the len is 138 but the index is 138") && text.contains("i = 39"), "{text}");
        });
    }
}
