//! Two million updates of a few elements, where the GPU has no instruction for the update, or none that is exact.

use crate::harness::{Report, median, seconds};
use offload::offload;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU32};

const UPDATES: usize = 1 << 21;
/// Too many elements for a block's bins.
const LONG: usize = 1 << 16;

/// Times a reduction into `hot` elements of `len`, and checks it against the plain loop.
macro_rules! reduction {
    ($name:ident: [$start:expr] $op:tt, |$h:ident, $k:ident, $i:ident| $body:block) => {
        #[offload]
        #[allow(unused_braces)]
        fn $name(report: &mut Report, len: usize, hot: usize) {
            let element = |i: usize| (i.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as u32 as usize % hot;
            let mut result = Vec::new();
            let time = median(3, || {
                let mut $h = vec![$start; len];
                #[target(reduction($op: $h))]
                for $i in 0..UPDATES {
                    let $k = element($i);
                    $body
                }
                result = $h;
            });
            report.ms(&format!("{}, {hot} of {len}", stringify!($name)), time);
            let mut $h = vec![$start; len];
            for ($i, $k) in (0..UPDATES).map(|i| (i, element(i))) $body
            report.check($h == result);
        }
    };
}

reduction!(u128_sums: [0u128] +, |h, k, i| { h[k] += (i as u128) << 50; });
reduction!(u128_balances: [1u128 << 64] +, |h, k, i| { if i % 2 == 0 { h[k] += 3 } else { h[k] -= 3 } });
reduction!(u128_maxima: [0u128] max, |h, k, i| { h[k] = h[k].max((i as u128) << 50); });
reduction!(f32_sums: [0f32] +, |h, k, i| { h[k] += (i % 3) as f32; });
reduction!(f32_balances: [0f32] +, |h, k, i| { if i % 2 == 0 { h[k] += 3.0 } else { h[k] -= 1.0 } });
reduction!(f32_maxima: [0f32] max, |h, k, i| { h[k] = h[k].max(i as f32); });
reduction!(i32_products: [1i32] *, |h, k, i| { h[k] *= if i % 5 == 0 { 1 } else { -1 }; });

#[offload::target(atomic(bytes))]
fn count_in_bytes(bytes: &mut [AtomicU8]) {
    for i in 0..UPDATES {
        bytes[i % 3].fetch_add(1, Relaxed);
    }
}

#[offload]
fn count_by_swapping() -> u32 {
    let mut count = AtomicU32::new(0);
    #[target(atomic(count))]
    for _ in 0..UPDATES {
        count.update(Relaxed, Relaxed, |old| old + 1);
    }
    count.into_inner()
}

pub fn run(report: &mut Report) {
    let reductions = [f32_sums, f32_maxima, i32_products, f32_balances, u128_sums, u128_balances, u128_maxima];
    for (len, hot) in [(256, 256), (LONG, LONG), (16, 16), (1, 1), (LONG, 1)] {
        reductions.iter().for_each(|reduction| reduction(report, len, hot));
    }
    let mut bytes = [0; 3].map(AtomicU8::new);
    report.ms("three adjacent AtomicU8", seconds(|| count_in_bytes(&mut bytes)));
    report.check(bytes.map(AtomicU8::into_inner) == [171, 171, 170]);
    let mut count = 0;
    report.ms("AtomicU32::update", seconds(|| count = count_by_swapping()));
    report.check(count as usize == UPDATES);
}
