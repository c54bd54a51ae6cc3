//! A matrix in compressed sparse rows times a vector, with an inner loop: even rows, and lengths by a power law.

use crate::harness::{Report, near};
use crate::inputs::{all, filled, noise};
use crate::measure::{size, time};
use offload::{Buffer, offload};
use rayon::prelude::*;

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
        #[target(reduction(+: sum))]
        for k in a.starts[row] as usize..a.starts[row + 1] as usize {
            sum += a.values[k] * x[a.columns[k] as usize];
        }
        y[row] = sum;
    }
}

/// Each row's entries lie in order, spread over a band of this width.
fn matrix(rows: usize, band: usize, length: impl Fn(f64) -> f64) -> Csr {
    let mut starts = vec![0; rows + 1];
    for row in 0..rows {
        starts[row + 1] = starts[row] + (length(noise(row, 0)) as usize).min(band) as u32;
    }
    let columns_of = |row: usize| {
        let (first, len) = (starts[row] as usize, (starts[row + 1] - starts[row]) as usize);
        let (left, gap) = (row.saturating_sub(band / 2).min(rows - band), band / len);
        (0..len).map(move |k| (left + k * gap + (noise(first + k, 3) * gap as f64) as usize) as u32)
    };
    let columns: Vec<u32> = (0..rows).into_par_iter().flat_map_iter(columns_of).collect();
    Csr { values: filled(columns.len(), |k| noise(k, 1)), starts: starts.into(), columns: columns.into() }
}

pub fn run(report: &mut Report) {
    let mut variant = |name, a: Csr| {
        let rows = a.starts.len() - 1;
        let (x, mut y): (Buffer<f64>, _) = (filled(rows, |i| noise(i, 2)), Buffer::filled(-1.0, rows));
        report.ms(name, time(|| multiply(&a, &x, &mut y)));
        let y = y.into_vec();
        report.check(all(rows, |row| {
            let entries = a.starts[row] as usize..a.starts[row + 1] as usize;
            near(y[row], entries.map(|k| a.values[k] * x[a.columns[k] as usize]).sum::<f64>(), 1e-12)
        }));
    };
    variant("100 a row", matrix(size(1 << 20, 300), size(2048, 256), |u| 80.0 + 41.0 * u));
    let rows = size(1 << 21, 1500);
    variant("power law", matrix(rows, rows, |u| (6.0 * u.powf(-1.0 / 1.2)).min(1e5)));
}
