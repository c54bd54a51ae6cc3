//! Outer code and inner loops that allocate.

use super::agrees;
use std::hint::black_box;

#[test]
fn inner_loops_write_the_outer_iterations_vectors() {
    agrees!(|t| {
        let ((mut y, mut out), w) = (t.outputs(), t.width);
        #[target]
        for i in 0..t.rows.min(24) {
            let x = t.row(i);
            let (mut zeros, mut sum) = (vec![0; x.len()], 0);
            #[target]
            for (zero, &v) in zeros.iter_mut().zip(x) {
                *zero += v;
            }
            zeros.push(i as i64);
            zeros.reverse();
            let copy = zeros.clone();
            // The next one takes this one's place.
            drop(zeros);
            let mut ones = vec![1; x.len()];
            #[target(reduction(+: sum))]
            for k in 0..x.len() {
                ones[k] += copy[k + 1];
                sum += ones[k];
            }
            #[target]
            for k in 0..x.len() {
                y[i * w + k] = ones[x.len() - 1 - k];
            }
            out[i] = sum + copy[0] + ones.last().unwrap_or(&0);
        }
        (y, out)
    });
}

#[test]
fn only_inner_iterations_allocate_and_may_leak() {
    agrees!(|t| {
        let ((mut y, _), w) = (t.outputs(), t.width);
        #[target]
        for i in 0..t.rows.min(40) {
            let x = t.row(i);
            #[target]
            for k in 0..x.len().min(70) {
                let mut own = black_box(Vec::with_capacity(5000));
                own.extend([x[k], 0, 0]);
                #[target]
                for (j, value) in own.iter_mut().enumerate() {
                    *value += *black_box(Box::new(j as i64));
                }
                y[i * w + k] = own.leak().iter().sum();
            }
        }
        y
    });
}

/// It recurses, so that one copy of it serves outer code and inner loops.
#[allow(clippy::vec_box, reason = "each digit is to be an allocation")]
fn digits(number: i64, into: &mut Vec<Box<i64>>) {
    if number != 0 {
        digits(number / 100, into);
        into.push(Box::new(number % 100));
    }
}

#[test]
fn one_function_allocates_for_outer_code_and_for_inner_loops() {
    agrees!(|t| {
        let (_, mut out) = t.outputs();
        #[target]
        for i in 0..t.rows.min(3) {
            let (x, mut outer, mut sum) = (t.row(i), Vec::new(), 0);
            digits(123_456_789 * (i as i64 + 1), &mut outer);
            #[target(reduction(+: sum))]
            for k in 0..x.len().min(40) {
                let mut inner = Vec::new();
                digits(x[k], &mut inner);
                sum += inner.iter().zip(&outer).map(|(a, b)| **a * **b).sum::<i64>();
            }
            digits(sum, &mut outer);
            out[i] = outer.iter().fold(0, |all, digit| 3 * all + **digit);
        }
        out
    });
}

#[test]
fn outer_code_holds_far_more_than_an_iteration_and_may_leak() {
    agrees!(|t| {
        let (_, mut out) = t.outputs();
        #[target]
        for i in 0..t.rows.min(4) {
            let mut large = black_box(Vec::with_capacity(1 << 18));
            large.extend([0, i as i64, 5]);
            #[target]
            for value in large.iter_mut() {
                *value += 1;
            }
            out[i] = large.leak().iter().product();
        }
        out
    });
}

#[test]
fn a_block_has_vectors_of_its_own() {
    agrees!(|t| {
        let (x, mut total) = (t.row(0), 0);
        #[target]
        {
            let mut u = x.to_vec();
            for step in 0..2 {
                let mut next = vec![0; u.len()];
                #[target]
                for k in 0..u.len() {
                    next[k] = u[k] + u[u.len() - 1 - k] * black_box(vec![step; k % 3]).len() as i64;
                }
                next.push(step);
                u = next;
            }
            #[target(reduction(+: total))]
            for &v in &u {
                total += v;
            }
        }
        total
    });
}
