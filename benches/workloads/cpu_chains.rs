//! Marked chains and sorts on the CPU against the same ones in rayon, and a scan against the plain loop.

use crate::harness::{Report, median};
use crate::inputs::{filled, noise};
use offload::offload;
use rayon::prelude::*;

const LEN: usize = 1 << 24;
const REPETITIONS: usize = 10;

fn compare<T: PartialEq>(report: &mut Report, name: &str, x: &[u32], [marked, unmarked]: [fn(&[u32]) -> T; 2]) {
    report.ms(&format!("{name}, marked"), median(REPETITIONS, || drop(std::hint::black_box(marked(x)))));
    report.ms(&format!("{name}, unmarked"), median(REPETITIONS, || drop(std::hint::black_box(unmarked(x)))));
    report.check(marked(x) == unmarked(x));
}

/// A function of `x` with its mark, which follows any `let`s, and without.
macro_rules! both {
    (|$x:ident| -> $result:ty { $(let $pattern:pat = $value:expr;)* #[$mark:meta] $($rest:tt)* }) => {{
        #[offload]
        fn marked($x: &[u32]) -> $result {
            $(let $pattern = $value;)*
            #[$mark]
            $($rest)*
        }
        fn unmarked($x: &[u32]) -> $result {
            $(let $pattern = $value;)*
            $($rest)*
        }
        [marked, unmarked]
    }};
}

pub fn run(report: &mut Report) {
    if offload::gpu_count() > 0 {
        return report.rerun_with("OFFLOAD_TARGET", "cpu");
    }
    let x: Vec<u32> = filled(LEN, |i| (noise(i, 0) * 1e6) as u32);
    let sum = both!(|x| -> u64 {
        #[target]
        x.par_iter().map(|&x| u64::from(x)).sum()
    });
    compare(report, "sum", &x, sum);
    let count = both!(|x| -> usize {
        #[target]
        x.par_iter().filter(|&&x| x % 3 == 0).count()
    });
    compare(report, "count", &x, count);
    let map = both!(|x| -> Vec<u32> {
        #[target]
        x.par_iter().map(|x| x + 1).collect()
    });
    compare(report, "map", &x, map);
    let keep = both!(|x| -> Vec<u32> {
        #[target]
        x.par_iter().copied().filter(|x| x % 2 == 1).collect()
    });
    compare(report, "keep", &x, keep);
    let max = both!(|x| -> Option<u32> {
        #[target]
        x.par_iter().copied().max()
    });
    compare(report, "max", &x, max);
    let least = both!(|x| -> Option<(usize, u32)> {
        #[target]
        x.par_iter().copied().enumerate().min_by_key(|it| it.1)
    });
    compare(report, "min_by_key", &x, least);
    let reduce = both!(|x| -> u32 {
        #[target]
        x.par_iter().copied().reduce(|| 0, u32::wrapping_add)
    });
    compare(report, "reduce", &x, reduce);
    let search = both!(|x| -> Option<usize> {
        #[target]
        x.par_iter().position_first(|&x| x > 1_000_000)
    });
    compare(report, "search", &x, search);
    let sort = both!(|x| -> Vec<u32> {
        let mut sorted = x.to_vec();
        #[target]
        sorted.par_sort();
        sorted
    });
    compare(report, "sort", &x, sort);
    let scan = both!(|x| -> Vec<u64> {
        let (mut sums, mut sum) = (vec![0; x.len()], 0);
        #[target(reduction(+: sum))]
        for (y, &x) in sums.iter_mut().zip(x) {
            sum += u64::from(x);
            *y = sum;
        }
        sums
    });
    compare(report, "scan", &x, scan);
}
