//! Where the entries of the sparse matrices lie.

use crate::inputs::{noise, uniform};
use rayon::prelude::*;

const BAND: f64 = 2048.0;

/// The rows' starts and the entries' columns, for rows of `least..=most` entries scattered over a band.
pub fn pattern(rows: usize, least: u32, most: u32) -> (Vec<u32>, Vec<u32>) {
    let mut starts = vec![0; rows + 1];
    for row in 0..rows {
        starts[row + 1] = starts[row] + uniform(row, 0, least.into(), (most + 1).into()) as u32;
    }
    let columns_of = |row: usize| {
        (starts[row]..starts[row + 1]).map(move |k| ((row + (BAND * noise(k as usize, 1)) as usize) % rows) as u32)
    };
    let columns = (0..rows).into_par_iter().flat_map_iter(columns_of).collect();
    (starts, columns)
}
