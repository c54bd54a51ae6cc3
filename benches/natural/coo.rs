//! A matrix of `f32` coordinate triples, sorted by row, times a vector. The time includes clearing the result.

use crate::harness::{Report, near};
use crate::inputs::{all, filled, noise};
use crate::measure::{size, time};
use crate::sparse::pattern;
use offload::{Buffer, offload};

struct Coo {
    rows: Buffer<u32>,
    columns: Buffer<u32>,
    values: Buffer<f32>,
}

#[offload]
fn multiply(a: &Coo, x: &Buffer<f32>, y: &mut Buffer<f32>) {
    y.fill(0.0);
    #[target(reduction(+: y))]
    for k in 0..a.values.len() {
        y[a.rows[k] as usize] += a.values[k] * x[a.columns[k] as usize];
    }
}

pub fn run(report: &mut Report) {
    let n = size(1 << 20, 300);
    let (starts, columns) = pattern(n, 8, 24);
    let entries = |row: usize| starts[row] as usize..starts[row + 1] as usize;
    let a = Coo {
        rows: (0..n).flat_map(|row| entries(row).map(move |_| row as u32)).collect(),
        values: filled(columns.len(), |k| noise(k, 2) as f32),
        columns: columns.into(),
    };
    let x: Buffer<f32> = filled(n, |i| noise(i, 3) as f32);
    let mut y = Buffer::filled(-1.0, n);
    report.ms("plain", time(|| multiply(&a, &x, &mut y)));
    let y = y.into_vec();
    let want = |row| entries(row).map(|k| a.values[k] * x[a.columns[k] as usize]).sum::<f32>();
    report.check(all(n, |row| near(y[row], want(row), 1e-5)));
}
