//! Updates whose rewriting must keep the plain statement's functions, order and exits.

use crate::language::{agrees, data, reals};
use crate::panic_of;
use offload::offload;
use std::cmp::min;

#[test]
fn spellings_of_the_standard_minimum_may_be_mixed() {
    agrees! { (least, most);
        let (x, z, mut least, mut most) = (data(99), reals(99), 0, f64::NAN);
        #[target(reduction(min: least), reduction(max: most))]
        for i in 0..33 {
            least = min(least, x[i]);
            least = least.min(x[i + 33]);
            least = std::cmp::min(x[i + 66], least);
            most = f64::max(most, z[i]);
            most = most.max(z[i + 33]);
        }
    }
}

#[offload]
#[test]
fn two_minima_that_differ_stop_the_region() {
    #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
    struct Pair(u8, u8);
    impl Pair {
        fn min(self, other: Self) -> Self {
            Self(self.0.min(other.0), self.1.min(other.1))
        }
    }
    let (mut least, by_component) = (Pair(9, 0), std::hint::black_box(false));
    let message = panic_of(|| {
        #[target(reduction(min: least))]
        for i in 1..5 {
            if by_component {
                least = least.min(Pair(i, 5 - i));
            } else {
                least = min(least, Pair(i, 5 - i));
            }
        }
    });
    assert!(message.starts_with("the updates of `least` call functions that give different results"), "{message}");
}

#[test]
fn a_function_keeps_its_meaning_beside_a_glob_import() {
    agrees! { (least, sum);
        let (x, mut least, mut sum, add) = (data(99), 0, 0, |a: i64, b: i64| a + b);
        #[target(reduction(min: least), reduction(add: sum))]
        for i in 0..99 {
            use std::cmp::Ordering::*;
            if x[i].cmp(&7) != Equal {
                least = min(least, x[i]);
                sum = add(sum, x[i]);
            }
        }
    }
}

#[test]
fn an_update_that_an_operand_leaves_adds_nothing() {
    agrees! { (sum, least, h);
        let (x, mut sum, mut least, mut h) = (data(99), 0, 0, [0; 3]);
        #[target(reduction(+: sum, h), reduction(min: least))]
        for i in 0..99 {
            sum = sum + 1000 + if i % 2 == 0 { x[i] } else { continue };
            h[i % 3] = h[i % 3] + 1000 - if i % 4 == 0 { x[i] } else { continue };
            least = least.min(-(i as i64)).min(if i < 50 { 0 } else { continue });
        }
    }
}

#[offload]
#[test]
fn an_operand_that_moves_the_index_is_noticed() {
    fn advance(k: &mut usize) -> u32 {
        *k += 1;
        5
    }
    agrees! { h;
        let mut h = [1, 2, 3];
        #[target(reduction(+: h))]
        for i in 0..2 {
            let mut k = i;
            h[k] = advance(&mut k) + h[k];
        }
    }
    let mut h = [1, 2, 3];
    let message = panic_of(|| {
        #[target(reduction(+: h))]
        for i in 0..2 {
            let mut k = i;
            #[allow(clippy::assign_op_pattern)]
            {
                h[k] = h[k] + advance(&mut k);
            }
        }
    });
    assert!(message.starts_with("the two indices of `h` in this update differ"), "{message}");
}

#[test]
fn the_length_of_a_reduced_array_is_taken_after_the_header() {
    fn grow(h: &mut Vec<u32>) -> usize {
        h.resize(5, 0);
        20
    }
    agrees! { h;
        let mut h = vec![0; 2];
        #[target(reduction(+: h))]
        for i in 0..grow(&mut h) {
            let bin = i % h.len();
            h[bin] += 1;
        }
    }
}
