//! Stable sorts of random data: numbers, pairs by a numeric key, and records of 16 bytes by a comparison.

use crate::harness::Report;
use crate::inputs::{filled, noise};
use crate::measure::{median_trial, restore, size, waited};
use offload::{Buffer, offload};
use rayon::prelude::*;

#[derive(Clone, Copy, PartialEq)]
struct Record {
    key: f64,
    from: u32,
    payload: u32,
}

#[offload]
fn sort_keys(keys: &mut Buffer<u32>) {
    #[target]
    keys.sort();
}

#[offload]
fn sort_pairs(pairs: &mut Buffer<(u32, u32)>) {
    #[target]
    pairs.sort_by_key(|pair| pair.0);
}

#[offload]
fn sort_records(records: &mut Buffer<Record>) {
    #[target]
    records.sort_by(|a, b| a.key.total_cmp(&b.key));
}

fn key(i: usize) -> u32 {
    ((noise(i, 0) * 65536.0) as u32) << 16 | (noise(i, 1) * 65536.0) as u32
}

fn measure<T: Copy + PartialEq + Send + Sync>(
    report: &mut Report,
    mut input: Vec<T>,
    marked: fn(&mut Buffer<T>),
    plain: fn(&mut [T]),
) {
    let (original, mut sorted) = (Buffer::from(input.clone()), Buffer::filled(input[0], input.len()));
    let seconds = median_trial(|| {
        restore(&original, &mut sorted);
        waited(|| marked(&mut sorted))
    });
    report.ms("random", seconds);
    plain(&mut input);
    report.check(sorted[..] == input);
}

pub fn keys(report: &mut Report) {
    measure(report, filled(size(1 << 26, 6000), key), sort_keys, |keys| keys.par_sort());
}

pub fn pairs(report: &mut Report) {
    let pairs = filled(size(1 << 26, 6000), |i| (key(i), i as u32));
    measure(report, pairs, sort_pairs, |pairs| pairs.par_sort_by_key(|pair| pair.0));
}

pub fn records(report: &mut Report) {
    let record = |i| Record { key: noise(i, 0), from: i as u32, payload: (noise(i, 1) * 1e9) as u32 };
    let records = filled(size(1 << 24, 6000), record);
    measure(report, records, sort_records, |records| records.par_sort_by(|a, b| a.key.total_cmp(&b.key)));
}
