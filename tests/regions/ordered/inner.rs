//! The same inside a region or a marked block.

use crate::teams::agrees;

#[test]
fn chains_are_inner_loops() {
    agrees!(|t| {
        let (mut y, mut tops) = (t.outputs().0, vec![(0, None); t.rows]);
        #[target]
        for (i, (y, top)) in y.chunks_mut(t.width).zip(&mut tops).enumerate() {
            let row = t.row(i);
            #[target]
            let sum: i64 = row.iter().map(|v| v * v).sum();
            #[target]
            let least = row.iter().copied().enumerate().min_by_key(|(_, v)| v % 3);
            #[target]
            y.iter_mut().zip(row).for_each(|(y, v)| *y = sum - v);
            *top = (sum, least);
        }
        (y, tops)
    });
}

#[test]
fn inner_loops_scan_push_and_leave() {
    agrees!(|t| {
        let (mut y, mut found) = (t.outputs().0, vec![(0, 0, 0); t.rows]);
        #[target]
        for (i, y) in y.chunks_mut(t.width).enumerate() {
            let (row, mut sum, mut kept, mut at) = (t.row(i), 0, Vec::new(), usize::MAX);
            #[target(reduction(+: sum), push(kept))]
            for k in 0..row.len() {
                sum += row[k];
                y[k] = sum;
                if sum % 4 == 0 {
                    kept.push(k as i64);
                }
            }
            #[target]
            for (k, v) in row.iter().enumerate() {
                if v % 5 == 0 {
                    at = k;
                    break;
                }
            }
            #[target]
            let doubled: Vec<i64> = kept.iter().map(|k| k * 2).collect();
            found[i] = (sum, at, doubled.iter().fold(0, |hash, k| (hash * 3 + k) % 1009));
        }
        (y, found)
    });
}

#[test]
fn a_block_scans_and_searches_between_its_loops() {
    agrees!(|t| {
        let (mut y, mut sum, mut at, mut count) = (t.outputs().0, 0, None, 0);
        let x = &t.x[..t.x.len().min(2000)];
        #[target]
        {
            #[target(reduction(+: sum))]
            for i in 0..x.len() {
                y[i] = sum;
                sum += x[i];
            }
            #[target]
            let found = y.iter().position(|v| v % 7 == 3);
            at = at.or(found);
            #[target]
            count += y.iter().filter(|&&v| v > sum).count();
        }
        (y, sum, at, count)
    });
}

#[test]
fn an_ordered_region_holds_inner_loops() {
    agrees!(|t| {
        let mut large = Vec::new();
        #[target(push(large))]
        for i in 0..t.rows {
            #[target]
            let sum: i64 = t.row(i).iter().sum();
            if sum > 0 {
                large.push((i, sum));
            }
        }
        #[target]
        let sums: Vec<i64> = (0..t.rows).map(|i| row_sum(t.row(i))).collect();
        (large, sums)
    });
}

#[offload::target]
fn row_sum(row: &[i64]) -> i64 {
    row.iter().sum()
}
