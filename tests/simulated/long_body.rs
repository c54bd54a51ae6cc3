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
