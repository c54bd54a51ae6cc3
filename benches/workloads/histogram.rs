//! 256 bins of uniform bytes, as an array reduction that is delivered to the host.

use crate::harness::{Report, median};
use crate::inputs::{filled, uniform};
use offload::{Buffer, offload};
use rayon::prelude::*;

const BYTES: usize = 1 << 28;

#[offload]
fn histogram(bytes: &Buffer<u8>) -> [u32; 256] {
    let mut bins = [0_u32; 256];
    #[target(reduction(+: bins))]
    for i in 0..bytes.len() {
        bins[usize::from(bytes[i])] += 1;
    }
    bins
}

fn histogram_on_host(bytes: &[u8]) -> [u32; 256] {
    let of_chunk = |chunk: &[u8]| {
        let mut bins = [0; 256];
        chunk.iter().for_each(|&byte| bins[usize::from(byte)] += 1);
        bins
    };
    bytes.par_chunks(1 << 20).map(of_chunk).reduce(|| [0; 256], |a, b| std::array::from_fn(|bin| a[bin] + b[bin]))
}

pub fn run(report: &mut Report) {
    let bytes: Buffer<u8> = filled(BYTES, |i| uniform(i, 0, 0.0, 256.0) as u8);
    let mut bins = [0; 256];
    report.ms("array reduction", median(50, || bins = histogram(&bytes)));
    report.check(bins == histogram_on_host(&bytes));
}
