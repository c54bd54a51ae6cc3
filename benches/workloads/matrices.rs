//! Inner loops that are mostly loads, where bounds checks cost most: a naive matrix product and a sparse one.

use crate::harness::{Report, median, near};
use crate::inputs::{all, filled, noise, sampled, uniform};
use offload::{Buffer, offload};
use rayon::prelude::*;

const ORDER: usize = 2048;
const SPARSE_ROWS: usize = 1 << 21;
const BAND: f64 = 8192.0;

fn product_element(n: usize, a: &[f32], b: &[f32], row: usize, col: usize) -> f32 {
    let mut sum = 0.0;
    for k in 0..n {
        sum += a[row * n + k] * b[k * n + col];
    }
    sum
}

#[offload]
fn multiply(n: usize, a: &Buffer<f32>, b: &Buffer<f32>, c: &mut Buffer<f32>) {
    #[target(collapse(2))]
    for row in 0..n {
        for col in 0..n {
            c[row * n + col] = product_element(n, a, b, row, col);
        }
    }
}

#[offload]
fn multiply_fast(n: usize, a: &Buffer<f32>, b: &Buffer<f32>, c: &mut Buffer<f32>) {
    #[target(collapse(2), fast_math)]
    for row in 0..n {
        for col in 0..n {
            c[row * n + col] = product_element(n, a, b, row, col);
        }
    }
}

pub fn matmul(report: &mut Report) {
    let random = |salt| -> Buffer<f32> { filled(ORDER * ORDER, |i| noise(i, salt) as f32) };
    let (a, b) = (random(0), random(1));
    let mut variant = |name, multiply: fn(usize, &Buffer<f32>, &Buffer<f32>, &mut Buffer<f32>)| {
        let mut c = Buffer::filled(-1.0, ORDER * ORDER);
        report.ms(name, median(20, || multiply(ORDER, &a, &b, &mut c)));
        let c = c.into_vec();
        let want = |i| product_element(ORDER, &a, &b, i / ORDER, i % ORDER);
        report.check(sampled(ORDER * ORDER, 251, |i| near(c[i], want(i), 1e-5)));
    };
    variant("plain", multiply);
    variant("fast_math", multiply_fast);
}

/// A matrix in compressed sparse rows.
struct Sparse {
    starts: Buffer<u32>,
    columns: Buffer<u32>,
    values: Buffer<f64>,
}

#[offload]
impl Sparse {
    /// Rows of 8 to 24 entries, scattered over a band.
    fn random() -> Self {
        let mut starts = vec![0_u32; SPARSE_ROWS + 1];
        for row in 0..SPARSE_ROWS {
            starts[row + 1] = starts[row] + uniform(row, 0, 8.0, 25.0) as u32;
        }
        let columns_of = |row: usize| {
            let column = move |k: u32| ((row + (BAND * noise(k as usize, 1)) as usize) % SPARSE_ROWS) as u32;
            (starts[row]..starts[row + 1]).map(column)
        };
        let columns: Vec<u32> = (0..SPARSE_ROWS).into_par_iter().flat_map_iter(columns_of).collect();
        let values = filled(columns.len(), |k| noise(k, 2));
        Self { starts: starts.into(), columns: columns.into(), values }
    }

    fn row_dot(&self, row: usize, x: &[f64]) -> f64 {
        let mut sum = 0.0;
        for k in self.starts[row] as usize..self.starts[row + 1] as usize {
            sum += self.values[k] * x[self.columns[k] as usize];
        }
        sum
    }

    fn apply(&self, x: &Buffer<f64>, y: &mut Buffer<f64>) {
        #[target]
        for row in 0..y.len() {
            y[row] = self.row_dot(row, x);
        }
    }

    fn apply_fast(&self, x: &Buffer<f64>, y: &mut Buffer<f64>) {
        #[target(fast_math)]
        for row in 0..y.len() {
            y[row] = self.row_dot(row, x);
        }
    }
}

pub fn spmv(report: &mut Report) {
    let matrix = Sparse::random();
    let x: Buffer<f64> = filled(SPARSE_ROWS, |i| noise(i, 3));
    let mut variant = |name, apply: fn(&Sparse, &Buffer<f64>, &mut Buffer<f64>)| {
        let mut y = Buffer::filled(-1.0, SPARSE_ROWS);
        report.ms(name, median(50, || apply(&matrix, &x, &mut y)));
        let y = y.into_vec();
        report.check(all(SPARSE_ROWS, |row| near(y[row], matrix.row_dot(row, &x), 1e-13)));
    };
    variant("plain", Sparse::apply);
    variant("fast_math", Sparse::apply_fast);
}
