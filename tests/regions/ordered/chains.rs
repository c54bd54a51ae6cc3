//! Iterator chains.

use super::{many, numbers};
use crate::teams::agrees;
use offload::{Buffer, offload, target};
use rayon::prelude::*;

#[target]
fn norm(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(x, y)| x * y).sum::<f64>().sqrt()
}

#[test]
fn a_fn_marks_its_last_chain_and_the_host_runs_what_follows() {
    assert_eq!(norm(&[3.0, 4.0, 9.0], &[3.0, 4.0]), 5.0);
    assert_eq!(norm(&[], &[]).to_bits(), std::iter::empty::<f64>().sum::<f64>().sqrt().to_bits());
}

#[test]
fn for_each_writes_as_a_loop_and_its_return_goes_on() {
    agrees!(|t| {
        let (mut y, mut z) = (vec![0; t.x.len()], t.x.clone());
        #[target]
        (0..t.x.len()).filter(|i| i % 5 != 1).for_each(|i| {
            if t.x[i] < 0 {
                return;
            }
            y[i] = t.x[i] * 2;
        });
        #[target]
        z.par_chunks_mut(3).with_min_len(7).enumerate().for_each(|(k, chunk)| chunk[0] += k as i64);
        (y, z)
    });
}

#[test]
fn ties_are_stds_and_an_item_points_into_the_hosts_array() {
    agrees!(|t| {
        #[target]
        let least = t.x.iter().min_by_key(|v| *v % 4).unwrap();
        #[target]
        let greatest = t.x.iter().enumerate().filter(|(i, _)| i % 2 == 0).max_by(|a, b| (a.1 % 4).cmp(&(b.1 % 4)));
        #[target]
        let found = t.x.chunks(2).find(|pair| pair[0] % 11 == 0);
        (t.x.element_offset(least), greatest, found, found.map(|pair| t.x.element_offset(&pair[0])))
    });
}

#[test]
fn reduce_keeps_its_operands_order() {
    agrees!(|t| {
        let then = |a: (u32, u32), b: (u32, u32)| (a.0.wrapping_mul(b.0), a.1.wrapping_mul(b.0).wrapping_add(b.1));
        #[target]
        let plain = t.x.iter().filter(|&&v| v > 4000).map(|&v| (v as u32 | 1, 5)).reduce(then);
        #[target]
        let rayons = t.x.par_iter().map(|&v| (v as u32 | 1, 5)).reduce(|| (1, 0), then);
        (plain, rayons)
    });
}

#[test]
#[allow(clippy::needless_late_init, reason = "the mark is to stand on an assignment")]
fn a_position_counts_only_what_the_filters_pass() {
    agrees!(|t| {
        let at;
        #[target]
        at = t.x.iter().filter_map(|v| (v % 3 == 0).then_some(v / 3)).position(|v| v % 50 == 1);
        at
    });
}

#[test]
fn the_first_error_ends_a_collection_or_a_sum() {
    agrees!(|t| {
        let small = |v: i64| if v.abs() < 4990 { Ok(v as i16) } else { Err((v, "too large")) };
        #[target]
        let all: Result<Vec<_>, _> = t.x.iter().map(|&v| small(v)).collect();
        #[target]
        let some = t.x.iter().filter(|&&v| v < 0).map(|&v| Some(small(v).ok()? + 1)).collect::<Option<Vec<_>>>();
        #[target]
        let sum: Result<i64, i64> = t.x.iter().map(|&v| if v > 4990 { Err(v) } else { Ok(v) }).sum();
        #[target]
        let tried = t.x.iter().try_for_each(|&v| small(v).map(drop));
        (all, some, sum, tried)
    });
}

#[offload]
#[test]
fn buffers_are_collected_and_read_where_they_are() {
    let x = numbers(many());
    #[target]
    let halves: Buffer<u32> = x.par_iter().map(|v| v / 2).collect();
    #[target]
    let odd: Buffer<(u32, u8)> = halves.par_iter().filter(|&&v| v % 2 == 1).map(|&v| (v, 1)).collect();
    #[target]
    let count = odd.iter().filter(|pair| pair.0 > 99 && pair.1 == 1).count();
    let expected: Buffer<_> = x.par_iter().map(|v| (v / 2, 1)).filter(|pair| pair.0 % 2 == 1).collect();
    assert!(odd == expected && count == odd.par_iter().filter(|pair| pair.0 > 99).count());
}

#[offload]
#[test]
fn a_search_of_all_numbers_ends_soon_after_its_hit() {
    let wanted = std::hint::black_box(1234 * 1234);
    #[target]
    let root = (0..u64::MAX).into_par_iter().find_first(|v| v * v == wanted);
    #[target]
    let any = (5u64..).step_by(3).any(|v| v > wanted / 1000);
    assert_eq!((root, any), (Some(1234), true));
}

#[test]
fn into_iter_consumes_an_array_and_borrows_a_reference_again() {
    agrees!(|t| {
        let (owned, mut y) = (t.x.clone(), vec![0; t.x.len()]);
        let (lent, numbers) = (&mut y[..], 3..999usize);
        let mut hints = 0;
        let mut hint = || {
            hints += 1;
            hints
        };
        #[target]
        lent.into_par_iter()
            .zip(owned.into_par_iter().rev())
            .zip(numbers.into_par_iter())
            .with_min_len(hint())
            .for_each(|((y, x), k)| *y = x * k as i64);
        (lent.to_vec(), hints)
    });
}

#[offload]
#[test]
fn a_filter_may_hold_an_inner_loop_and_a_closure_may_end_in_any_way() {
    let x = numbers(2000);
    let odd_rows = x.par_chunks(50).filter(|row| row.iter().filter(|&&v| v > 1 << 31).count() % 2 == 1);
    #[target]
    let sum: u32 = (x.par_chunks(50))
        .filter(|row| {
            #[target]
            let large = row.iter().filter(|&&v| v > 1 << 31).count();
            large % 2 == 1
        })
        .map(|row| {
            let mut digits = row[0];
            #[cfg(test)]
            loop {
                if digits < 10 {
                    return digits;
                }
                digits /= 10;
            }
            #[cfg(not(test))]
            0
        })
        .sum();
    assert_eq!(sum, odd_rows.map(|row| row[0] / 10u32.pow(row[0].ilog10())).sum::<u32>());
}
