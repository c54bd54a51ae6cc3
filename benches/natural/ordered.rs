//! Running sums, filters and searches, and chains beside the same `for` loops.

use crate::harness::{Report, near};
use crate::inputs::{filled, noise};
use crate::measure::{size, time};
use offload::{Buffer, offload};
use std::hint::black_box;

/// Numbers below 16, whose sum fits.
fn numbers() -> Buffer<u32> {
    filled(size(1 << 28, 9000), |i| (noise(i, 0) * 16.0) as u32)
}

/// A generic fn's kernels would share one name in `figures.txt`.
macro_rules! running_sum {
    ($name:ident, $number:ty) => {
        #[offload]
        fn $name(x: &Buffer<$number>, sums: &mut Buffer<$number>) {
            let mut sum = <$number>::default();
            #[target(reduction(+: sum))]
            for i in 0..x.len() {
                sum += x[i];
                sums[i] = sum;
            }
        }
    };
}
running_sum!(sum_integers, u32);
running_sum!(sum_floats, f32);

pub fn scan(report: &mut Report) {
    let x = numbers();
    let mut sums = Buffer::filled(0, x.len());
    report.ms("u32", time(|| sum_integers(&x, &mut sums)));
    report.check(sums[0] == x[0] && sums.windows(2).zip(&x[1..]).all(|(pair, x)| pair[0] + x == pair[1]));

    let (x, mut floats) = (Buffer::from_iter(x.iter().map(|&x| x as f32)), Buffer::filled(0.0, x.len()));
    report.ms("f32", time(|| sum_floats(&x, &mut floats)));
    report.check(floats.iter().zip(&sums).all(|(&float, &sum)| near(float, sum, 1e-4)));
}

#[offload]
pub fn keep(report: &mut Report) {
    let (x, mut kept) = (numbers(), Buffer::default());
    let expected = Vec::from_iter(x.iter().copied().filter(|x| x % 2 == 1));
    let seconds = time(|| {
        kept.truncate(0);
        #[target(push(kept))]
        for &x in &x {
            if x % 2 == 1 {
                kept.push(x);
            }
        }
    });
    report.ms("push", seconds);
    report.check(kept[..] == expected);

    let seconds = time(|| {
        #[target]
        kept = x.iter().copied().filter(|x| x % 2 == 1).collect();
    });
    report.ms("collect", seconds);
    report.check(kept[..] == expected);
}

#[offload]
pub fn search(report: &mut Report) {
    let (wanted, mut found) = (black_box(9), None);
    let seconds = time(|| {
        #[target]
        found = (0..u64::MAX).find(|n| n * n == wanted);
    });
    report.us("hits at once", seconds);
    report.check(found == Some(3));

    let (x, mut at) = (numbers(), Some(0));
    let seconds = time(|| {
        #[target]
        at = x.iter().position(|&x| x == 16);
    });
    report.ms("never hits", seconds);
    report.check(at.is_none());
}

#[offload]
pub fn chains(report: &mut Report) {
    let (x, mut sums) = (numbers(), [0; 2]);
    let seconds = time(|| {
        let mut sum = 0;
        #[target(reduction(+: sum))]
        for &x in &x {
            sum += u64::from(x * x);
        }
        sums[0] = sum;
    });
    report.ms("sum, loop", seconds);
    let seconds = time(|| {
        #[target]
        sums[1] = x.iter().map(|&x| u64::from(x * x)).sum();
    });
    report.ms("sum, chain", seconds);
    report.check(sums == [x.iter().map(|&x| u64::from(x * x)).sum(); 2]);

    let (mut written, mut collected) = (Buffer::filled(0, x.len()), Buffer::default());
    let seconds = time(|| {
        #[target]
        for (y, x) in written.iter_mut().zip(&x) {
            *y = x * x;
        }
    });
    report.ms("map, loop", seconds);
    let seconds = time(|| {
        #[target]
        collected = x.iter().map(|x| x * x).collect();
    });
    report.ms("map, chain", seconds);
    report.check(written == collected && written.iter().zip(&x).all(|(&y, x)| y == x * x));

    let mut greatest = None;
    let seconds = time(|| {
        #[target]
        greatest = x.iter().copied().enumerate().max_by_key(|&(_, x)| x);
    });
    report.ms("max_by_key", seconds);
    report.check(greatest == x.iter().copied().enumerate().max_by_key(|&(_, x)| x));

    let mut folded = None;
    let seconds = time(|| {
        #[target]
        folded = x.iter().copied().reduce(u32::wrapping_add);
    });
    report.ms("reduce", seconds);
    report.check(folded == x.iter().copied().reduce(u32::wrapping_add));
}
