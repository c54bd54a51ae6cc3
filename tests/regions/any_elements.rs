//! Reductions into arrays whose elements are no primitive numbers, or whose operator is a function.

use crate::language::{agrees, data, reals};
use crate::panic_of;
use glam::Vec3;
use num_complex::Complex;
use offload::{Buffer, Grid, offload};
use std::ops::{AddAssign, BitOrAssign};
use std::time::Duration;

/// An array that gets bins, and one that is too long for them.
const LENGTHS: [usize; 2] = [5, 4000];

#[derive(Clone, Copy, Debug, PartialEq)]
struct Moments([i64; 3]);

impl AddAssign for Moments {
    fn add_assign(&mut self, other: Self) {
        let [count, sum, double] = self.0;
        assert!(2 * sum == double, "the operator has seen parts of two values");
        assert!(count + other.0[0] <= 1000, "an element is full");
        self.0 = [count + other.0[0], sum + other.0[1], double + other.0[2]];
    }
}

fn moments(value: i64) -> Moments {
    Moments([1, value, 2 * value])
}

/// Three bytes, whose `|` counts. So the old value must take part just once.
#[derive(Clone, Copy, Debug)]
struct Colour([u8; 3]);

impl BitOrAssign for Colour {
    fn bitor_assign(&mut self, other: Self) {
        self.0 = [0, 1, 2].map(|k| self.0[k].wrapping_add(other.0[k]));
    }
}

/// Neighbours differ, recur at a distance, or agree, and the last element gets nothing.
fn key(i: usize, len: usize) -> usize {
    [i * 7, i % 3, i / 50][i / 100 % 3] % (len - 1)
}

#[offload]
fn add_by_key<T: Copy + AddAssign + Send + Sync>(values: &[T], sums: &mut [T], threads: usize) {
    #[target(reduction(+: sums), thread_limit(threads))]
    for (i, &value) in values.iter().enumerate() {
        sums[key(i, sums.len())] += value;
    }
}

#[test]
fn sums_in_blocks_of_any_size() {
    let values: Vec<_> = data(600).into_iter().map(moments).collect();
    // With small blocks there are so many that they merge their bins in several levels.
    for (len, threads) in [(5, 256), (5, 40), (5, 7), (3, 1), (300, 64), (4000, 256), (4000, 7)] {
        let (mut sums, mut expected) = (vec![moments(3); len], vec![moments(3); len]);
        values.iter().enumerate().for_each(|(i, &value)| expected[key(i, len)] += value);
        add_by_key(&values, &mut sums, threads);
        assert_eq!(sums, expected, "{len} elements, {threads} threads");
    }
}

#[test]
#[ignore = "it fills a large GPU, which takes the interpreter too long"]
fn sums_on_a_full_gpu() {
    let values: Vec<_> = data(1 << 22).into_iter().map(|value| Moments([0, value, 2 * value])).collect();
    for len in [2, 9, 1000, 4000, 3_000_000] {
        let (mut sums, mut expected) = (vec![moments(3); len], vec![moments(3); len]);
        values.iter().enumerate().for_each(|(i, &value)| expected[key(i, len)] += value);
        add_by_key(&values, &mut sums, 256);
        assert!(sums == expected, "{len} elements");
    }
}

#[test]
fn types_of_other_crates_and_subtraction() {
    agrees! { (near, far, spent, count, total);
        let (x, mut total) = (reals(500), 0.0);
        let (mut near, mut far) = (Buffer::filled(Vec3::ONE, 5), vec![Complex::new(1.0, -1.0); 4000]);
        let (mut spent, mut count) = ([Duration::from_secs(9); 4], [0; 4]);
        #[target(reduction(+: near, far, spent, count, total))]
        for i in 0..x.len() {
            let push = Vec3::new(x[i] as f32, 1.0, -0.5);
            near[key(i, 5)] += push;
            near[i % 2] -= push;
            far[key(i, 4000)] = far[key(i, 4000)] + Complex::new(x[i], 2.0) - Complex::new(0.5, x[i]);
            spent[i % 3] += Duration::from_millis(i as u64);
            count[i % 4] += 1;
            total += x[i];
        }
    }
}

#[test]
fn odd_sizes_padding_and_functions() {
    /// It has padding, a tag, and more alignment than bins have.
    #[derive(Clone, Copy, Debug)]
    #[repr(align(32))]
    struct Latest(Option<(u8, u64)>);

    fn later(a: Latest, b: Latest) -> Latest {
        Latest(a.0.max(b.0))
    }

    fn both(a: (u8, i32), b: (u8, i32)) -> (u8, i32) {
        (a.0 ^ b.0, a.1 + b.1)
    }

    agrees! { (colours, long, latest, pairs, wide);
        let (x, mut latest, mut pairs, mut wide) = (data(400), [Latest(None); 4], [(1, 1); 6], [7i128; 3]);
        let (mut colours, mut long) = ([Colour([1, 2, 3]); 5], vec![Colour([1, 2, 3]); 4000]);
        #[target(reduction(|: colours, long), reduction(later: latest), reduction(both: pairs),
                 reduction(i128::wrapping_mul: wide))]
        for (i, &value) in x.iter().enumerate() {
            colours[key(i, 5)] |= Colour([value as u8, 1, i as u8]);
            long[key(i, 4000)] |= Colour([value as u8, 1, i as u8]);
            latest[i % 3] = later(latest[i % 3], Latest((value > 0).then_some((i as u8 % 5, value as u64))));
            pairs[key(i, 6)] = both(pairs[key(i, 6)], (i as u8, value as i32));
            wide[i % 2] = i128::wrapping_mul(wide[i % 2], i128::from(value) | 1);
        }
    }
}

#[test]
fn extremes_pass_over_what_does_not_compare() {
    agrees! { (least, most);
        let x = Vec::from_iter(reals(500).iter().enumerate().map(|(i, &x)| if i % 4 == 0 { f64::NAN } else { x }));
        let (mut least, mut most) = (Grid::filled((0.0, 0), [2, 3]), vec![(-9.0, 0); 4000]);
        #[target(reduction(min: least), reduction(max: most))]
        for (i, &value) in x.iter().enumerate() {
            let (row, at) = (i / 300, key(i, 4000));
            if (value, i) < least[[row, i % 2]] {
                least[[row, i % 2]] = (value, i);
            }
            if (value, i) > most[at] {
                most[at] = (value, i);
            }
        }
    }
}

#[test]
fn several_axes_and_gaps() {
    agrees! { (tiles, whole);
        let (mut tiles, mut whole) = ([[moments(1); 3]; 2], ndarray::Array2::from_elem((3, 6), moments(2)));
        let mut every_other = whole.slice_mut(ndarray::s![.., ..;2]);
        #[target(collapse(2), reduction(+: tiles, every_other))]
        for j in 0..20 {
            for i in 0..30 {
                tiles[j % 2][i % 3] += moments(j as i64);
                every_other[[i % 3, j % 3]] += moments(i as i64);
            }
        }
    }
}

#[test]
fn inner_loops_update_outer_arrays_and_their_own() {
    crate::teams::agrees!(|t| {
        let (mut sums, mut long) = ([Complex::new(1, 1); 3], vec![Complex::new(1, 1); 2500]);
        #[target(reduction(+: sums, long))]
        for i in 0..t.rows {
            let (row, mut own) = (t.row(i), [Complex::new(0, 0); 2]);
            #[target]
            for j in 0..row.len() {
                sums[j % 3] += Complex::new(row[j], 1);
                long[i + j] -= Complex::new(row[j], 1);
            }
            #[target(reduction(+: own))]
            for j in 0..row.len().min(9) {
                own[j % 2] += Complex::new(1, row[j]);
            }
            sums[i % 2] += own[0] * own[1];
        }
        (sums, long)
    });
}

#[test]
#[offload]
fn in_a_marked_block() {
    let mut sums = Buffer::filled(moments(0), 2);
    #[target]
    {
        #[target(reduction(+: sums))]
        for i in 0..9 {
            sums[i % 2] += moments(i as i64);
        }
    }
    assert_eq!(sums[..], [Moments([6, 20, 40]), Moments([5, 16, 32])]);
}

#[test]
fn an_operator_that_panics_holds_up_no_other_thread() {
    for len in LENGTHS {
        // An element gets full in a warp, in a block's bin or the array, and only when all has been merged.
        for (each, old, threads) in [(400, 1, 256), (30, 1, 256), (30, 1, 2), (1, 999, 256)] {
            let (values, mut sums) = (vec![Moments([each, 0, 0]); 600], vec![Moments([old, 0, 0]); len]);
            let text = panic_of(|| add_by_key(&values, &mut sums, threads));
            assert!(text.contains("an element is full"), "{text}");
        }
    }
}
