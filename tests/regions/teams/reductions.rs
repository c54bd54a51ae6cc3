//! An inner loop's own reductions, and its updates of the outer loop's.

use super::{Table, agrees};
use offload::offload;

#[test]
fn every_operator_and_width() {
    agrees!(|t| {
        let mut out = vec![Default::default(); t.rows];
        #[target]
        for (i, out) in out.iter_mut().enumerate() {
            let (mut sum, mut sign, mut bits, mut any, mut all) = (0.5, 1i8, 0u16, false, true);
            let (mut wide, mut least) = (1i128 << 70, (i64::MAX, 0));
            #[target(reduction(+: sum, wide), reduction(*: sign), reduction(^: bits), reduction(|: any), reduction(&: all), reduction(min: least))]
            for (k, &v) in t.row(i).iter().enumerate() {
                sum += v as f64 / 8.0;
                wide -= i128::from(v) << 60;
                sign *= if v < 0 { -1 } else { 1 };
                bits ^= v as u16;
                any |= v > 4900;
                all &= v > -4900;
                least = least.min((v / 100, k));
            }
            *out = (sum, sign, bits, any, all, wide, least);
        }
        out
    });
}

#[test]
fn large_values_and_local_arrays() {
    agrees!(|t| {
        fn add<const N: usize>(a: [i64; N], b: [i64; N]) -> [i64; N] {
            std::array::from_fn(|k| a[k] + b[k])
        }
        let mut out = vec![([0; 3], 0, [0; 4]); t.rows];
        #[target]
        for (i, out) in out.iter_mut().enumerate() {
            let (mut small, mut large, mut bins) = ([1; 3], [2; 40], [3; 4]);
            #[target(reduction(add: small))]
            for &v in t.row(i) {
                small = add(small, [v, 1, v * v]);
            }
            #[target(reduction(add: large))]
            for &v in t.row(i).iter().take(3) {
                large = add(large, [v; 40]);
            }
            #[target(reduction(+: bins))]
            for &v in t.row(i) {
                bins[(v & 3) as usize] += v;
            }
            *out = (small, large[i % 40], bins);
        }
        out
    });
}

#[test]
fn into_an_array_that_the_outer_iteration_owns() {
    agrees!(|t| {
        let mut bins = vec![1; 4 * t.rows];
        #[target]
        for (i, bins) in bins.chunks_mut(4).enumerate() {
            bins[1] += 5;
            #[target(reduction(+: bins))]
            for &v in t.row(i) {
                bins[(v & 3) as usize] += v;
            }
            bins[0] -= bins[3];
        }
        bins
    });
}

#[test]
fn outer_scalars_count_each_update_once() {
    agrees!(|t| {
        let (mut total, mut top, mut left, mut bits) = (7, i64::MIN, 1u64 << 40, 0);
        #[target(reduction(+: total, left), reduction(max: top), reduction(^: bits))]
        for i in 0..t.rows {
            total += 1000;
            left -= 3;
            #[target]
            for &v in t.row(i) {
                total += v;
                left -= v.unsigned_abs();
                if v > top {
                    top = v;
                }
            }
            bits ^= i + 1;
            #[target(reduction(+: total), reduction(^: bits))]
            for k in 0..t.lens[i] {
                total -= 1;
                bits ^= k << 8;
            }
            if i as i64 > top {
                top = i as i64;
            }
        }
        (total, top, left, bits)
    });
}

#[test]
fn outer_arrays_count_each_update_once() {
    agrees!(|t| {
        let (mut few, mut many, mut tops) = ([1i64; 5], vec![1u32 << 20; 20_000], vec![0.0f32; 3]);
        #[target(reduction(+: few, many), reduction(max: tops))]
        for i in 0..t.rows {
            few[i % 5] += 1000;
            many[i * 7] -= 1;
            #[target]
            for &v in t.row(i) {
                few[v.rem_euclid(5) as usize] -= v;
                let bin = (v + 5000) as usize % many.len();
                many[bin] += 2;
            }
            tops[i % 3] = tops[i % 3].max(i as f32);
            #[target(reduction(max: tops), reduction(+: few))]
            for (k, &v) in t.row(i).iter().enumerate() {
                tops[k % 3] = tops[k % 3].max(v as f32);
                few[0] += 1;
            }
            few[0] += 1;
        }
        (few, many, tops)
    });
}

#[test]
fn a_local_hides_an_outer_reduction() {
    agrees!(|t| {
        let ((_, mut out), mut sum) = (t.outputs(), 0);
        #[target(reduction(+: sum))]
        for i in 0..t.rows {
            sum += 1;
            let mut sum = 0;
            #[target(reduction(max: sum))]
            for &v in t.row(i) {
                sum = std::cmp::max(sum, v);
            }
            out[i] = sum;
        }
        (out, sum)
    });
}

#[offload]
#[test]
fn all_threads_get_the_same_one_of_a_tie() {
    fn later(a: (i64, usize), b: (i64, usize)) -> (i64, usize) {
        if a.0 > b.0 { a } else { b }
    }
    for t in Table::all() {
        let ((mut y, _), w) = (t.outputs(), t.width);
        #[target(num_teams(t.blocks), thread_limit(t.threads))]
        for i in 0..t.rows {
            let mut best = (-1, 0);
            #[target(reduction(later: best))]
            for (k, &v) in t.row(i).iter().enumerate() {
                best = later(best, (v & 1, k));
            }
            #[target]
            for k in 0..t.lens[i] {
                y[i * w + k] = best.1 as i64;
            }
        }
        for i in (0..t.rows).filter(|&i| t.lens[i] > 0) {
            let (x, y) = (t.row(i), &y[i * w..][..t.lens[i]]);
            assert!(y.iter().all(|&it| it == y[0]), "{y:?}");
            assert_eq!(Some(x[y[0] as usize] & 1), x.iter().map(|v| v & 1).max());
        }
    }
}

#[offload]
#[test]
fn rounding_repeats() {
    for t in Table::all() {
        let run = || {
            let (mut out, mut total) = (vec![0.0f32; t.rows], 0.0f32);
            #[target(reduction(+: total), num_teams(t.blocks), thread_limit(t.threads))]
            for i in 0..t.rows {
                let mut sum = 0.0;
                #[target(reduction(+: sum))]
                for &v in t.row(i) {
                    sum += 1.0 / (v as f32 + 0.3);
                    total += v as f32 / 7.0;
                }
                out[i] = sum;
            }
            (out, total)
        };
        assert_eq!(run(), run());
    }
}

#[test]
fn outer_updates_in_a_closure_a_macro_and_a_filter() {
    agrees!(|t| {
        let (mut total, mut least) = (0, f64::INFINITY);
        #[target(reduction(+: total), reduction(min: least))]
        for i in (0..t.rows).filter(|i| i % 4 != 1) {
            let mut add = |scale: i64| {
                total += scale;
                #[target]
                for &v in t.row(i) {
                    assert!(v < 10_000, "{v}");
                    total += v * scale;
                    least = least.min(if v % 3 == 0 { f64::NAN } else { v as f64 });
                }
            };
            add(2);
            add(3);
        }
        (total, least)
    });
}

/// Outer code reads the partial result, but each thread must have its own.
#[offload]
#[test]
fn values_that_together_are_too_large_for_the_stack() {
    fn add(a: [i64; 700], b: [i64; 700]) -> [i64; 700] {
        std::array::from_fn(|k| a[k] + b[k])
    }
    let mut out = vec![0; 2];
    #[target(thread_limit(4))]
    for i in 0..2 {
        let mut sum = [1; 700];
        #[target(reduction(add: sum))]
        for k in 0..3 {
            sum = add(sum, [k + i as i64; 700]);
        }
        out[i] = sum[i];
    }
    assert_eq!(out, [4, 7]);
}

/// In a release build rustc duplicates code, and the team must still meet at one barrier.
#[test]
fn outer_updates_from_a_recursive_call() {
    agrees!(|t| {
        fn walk(depth: usize, visit: &mut dyn FnMut(usize)) {
            visit(depth);
            if depth > 0 {
                walk(depth - 1, visit);
                walk(depth / 2, visit);
                visit(1);
            }
        }
        let (mut bins, mut visits) = (vec![0; 4], 0);
        #[target(reduction(+: bins, visits))]
        for i in 0..t.rows {
            let mut sum = 0;
            #[target(reduction(+: sum))]
            for &v in t.row(i) {
                sum += v;
            }
            walk(i % 3, &mut |depth| {
                bins[depth] += sum;
                visits += 1;
            });
        }
        (bins, visits)
    });
}
