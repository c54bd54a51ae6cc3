//! A matrix in compressed sparse rows, each of about 100 `f64`, times a vector.

use crate::harness::{Report, near};
use crate::inputs::{all, filled, noise};
use crate::measure::{size, time};
use crate::sparse::pattern;
use offload::{Buffer, offload};

struct Csr {
    starts: Buffer<u32>,
    columns: Buffer<u32>,
    values: Buffer<f64>,
}

#[offload]
fn multiply(a: &Csr, x: &Buffer<f64>, y: &mut Buffer<f64>) {
    #[target]
    for row in 0..y.len() {
        let mut sum = 0.0;
        for k in a.starts[row] as usize..a.starts[row + 1] as usize {
            sum += a.values[k] * x[a.columns[k] as usize];
        }
        y[row] = sum;
    }
}

pub fn run(report: &mut Report) {
    let rows = size(1 << 20, 300);
    let (starts, columns) = pattern(rows, 80, 120);
    let a = Csr { values: filled(columns.len(), |k| noise(k, 2)), starts: starts.into(), columns: columns.into() };
    let x: Buffer<f64> = filled(rows, |i| noise(i, 3));
    let mut y = Buffer::filled(-1.0, rows);
    report.ms("plain", time(|| multiply(&a, &x, &mut y)));
    let y = y.into_vec();
    report.check(all(rows, |row| {
        let entries = a.starts[row] as usize..a.starts[row + 1] as usize;
        near(y[row], entries.map(|k| a.values[k] * x[a.columns[k] as usize]).sum::<f64>(), 1e-13)
    }));
}
