//! Methods in a loop's header that are not the slice's.

use crate::language::{agrees, data};

#[test]
fn a_traits_own_iter_decides_what_the_loop_runs_over() {
    trait Cells {
        fn iter(&self) -> std::slice::Iter<'_, i64>;
    }
    impl Cells for Vec<i64> {
        fn iter(&self) -> std::slice::Iter<'_, i64> {
            self[..].iter()
        }
    }
    impl Cells for [i64; 5] {
        fn iter(&self) -> std::slice::Iter<'_, i64> {
            self[1..4].iter()
        }
    }
    agrees! { y;
        let (x, framed, mut y) = (&data(9), [1, 2, 3, 4, 5], data(9));
        #[target]
        for (i, (a, b)) in x.iter().zip(framed.iter().rev()).enumerate() {
            y[i] = a * b;
        }
    }
}

#[test]
#[allow(clippy::needless_borrow, reason = "the borrow chooses the method")]
fn a_borrow_before_iter_may_choose_a_traits() {
    trait Tail {
        fn iter(&self) -> std::slice::Iter<'_, i64>;
    }
    impl Tail for &Vec<i64> {
        fn iter(&self) -> std::slice::Iter<'_, i64> {
            self[1..].iter()
        }
    }
    agrees! { sum;
        let (x, mut sum) = (data(9), 0);
        #[target(reduction(+: sum))]
        for (a, b) in (&x).iter().zip(x.iter()) {
            sum += a * b;
        }
    }
}
