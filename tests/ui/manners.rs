//! Expansions raise no warning.
#![forbid(unsafe_code, unused_must_use, unused_imports, unused_mut, unreachable_code)]
#![warn(clippy::pedantic, clippy::nursery, clippy::undocumented_unsafe_blocks, missing_docs)]
#![warn(rust_2018_idioms, trivial_casts, trivial_numeric_casts, unused_qualifications, unused_results)]

use offload::{Buffer, offload};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Fields of each kind.
pub struct Grid {
    nx: usize,
    u: Buffer<f64>,
    counts: Vec<u32>,
    hits: AtomicU32,
    energy: f64,
}

#[offload]
impl Grid {
    const fn at(&self, i: usize, j: usize) -> usize {
        j * self.nx + i
    }

    /// Every clause.
    pub fn step(&mut self, x: &[f64], order: &[usize], limit: u32) {
        #[target(collapse(2), map(to: x), if(limit > 0), device(0), num_teams(limit), thread_limit(limit + 1), fast_math)]
        for j in 1..9 {
            let row = j - 1;
            for i in 1..self.nx - 1 {
                self.u[self.at(i, row)] = x[self.at(i, j)];
            }
        }
        #[target(reduction(+: self.energy, self.counts), atomic(self.hits), shared(self.u))]
        for &k in order.iter().rev().skip(1).filter(|&&k| k > 0) {
            self.energy -= x[k];
            self.counts[k % self.counts.len()] -= 1;
            self.counts[k] += 1;
            self.u[k] += self.u[k + 1];
            let _ = self.hits.fetch_add(1, Relaxed);
        }
    }
}

/// Every kind of part.
#[offload]
pub fn parts(y: &mut [u64], z: &mut [u64], shape: &(usize, usize), shift: i16) {
    #[target]
    for i in 0..y.len() {
        if i % 2 == 0 {
            continue;
        }
        y[y.len() - 1 - i] = y[y.len() - 1 - i].max(y[y.len() - 1 - i] % 7);
        y[y.len() - 1 - i] += y[y.len() - 1 - i] / 2;
    }
    #[target]
    for j in (0..shape.0).step_by(2) {
        let &(rows, width) = shape;
        let start = (j + usize::from(shift.unsigned_abs())) * width;
        y[start..][..width].fill(0);
        for e in 0..width {
            z[e * rows + j] = 1;
            y[start + width - 1 - e] = 2;
        }
    }
    #[taskgroup]
    for part in y.chunks_mut(4) {
        #[target(nowait)]
        for (out, value) in std::iter::zip(part, &z[1..]) {
            *out = *value;
        }
    }
    #[target(nowait)]
    for _ in 0..0 {}
}

/// Every kind of update.
#[must_use]
#[offload::target(reduction(min: least), reduction(max: most), reduction(|: any), reduction(u64::wrapping_add: hash))]
pub fn updates(x: &[u64]) -> (u64, u64, bool, u64) {
    let (mut least, mut most, mut any, mut hash) = (u64::MAX, 0, false, 0);
    for &value in x {
        least = least.min(value);
        if value > most {
            most = value;
        }
        if value == 7 {
            any = true;
        }
        hash = u64::wrapping_add(hash, value);
    }
    (least, most, any, hash)
}

/// Inner loops, with a tile and an outer reduction.
#[offload]
pub fn rows(x: &[u64], y: &mut [u64], total: &mut u64) {
    #[target(reduction(+: *total))]
    for row in 0..y.len() / 8 {
        let (mut sum, mut tile) = (0, [0; 8]);
        #[target(reduction(+: sum), thread_limit(4))]
        for (column, value) in tile.iter_mut().enumerate() {
            *value = x[row * 8 + column];
            sum += *value;
        }
        #[target]
        for column in 0..8 {
            y[row * 8 + column] = sum - tile[7 - column];
            *total += sum;
        }
    }
}

/// A block.
#[offload]
pub fn halve(y: &mut [u64], rounds: &mut u32) {
    #[target]
    {
        while y[0] > 1 {
            #[target]
            for value in y.iter_mut() {
                *value /= 2;
            }
            *rounds += 1;
        }
    }
}

/// The function is left as it is.
#[offload]
pub const fn no_region() {}

/// A field that no reference may point to.
#[repr(C, packed)]
pub struct Packed(u8, [u32; 9]);

trait Check: Sized {
    fn check(self, _: &mut u32) {}
}

impl<T> Check for T {}

/// Methods that are called for their effect, and change nothing outside their iteration.
#[offload]
pub fn effects(y: &mut [u32], names: &[&str], packed: &Packed, seen: &[AtomicU32]) {
    #[target(nowait)]
    for i in 0..9 {
        let name = |k: usize| names[k].trim();
        if i > 2 {
            packed.1[i].check(&mut y[i]);
        }
        seen[i].store(names[i].parse().unwrap_or_default(), Relaxed);
        let mut seen = [name(i), names.first().map_or("", |first| first)];
        seen.reverse();
        seen.check(&mut y[i]);
    }
}

/// The same in loops that clippy would have advice on.
#[offload]
pub fn effects_in_nests(y: &mut [[u32; 9]], seen: &[AtomicU32], mut total: u32) -> u32 {
    #[target(collapse(2), reduction(+: total))]
    for j in 0..9 {
        for i in 0..9 {
            total = total + y[j][i];
            y[j][i] = 0;
            seen[j].store(0, Relaxed);
        }
    }
    #[target]
    for flag in seen.iter() {
        seen[0].store(flag.load(Relaxed), Relaxed);
    }
    total
}

/// Sorts, outermost and inner.
#[offload]
pub fn sorts(x: &mut Buffer<u32>, y: &mut [f32], rows: &mut [[u8; 4]]) {
    #[target(nowait)]
    x[1..].sort_unstable_by_key(|x| x % 7);
    #[target(if(y.len() > 9))]
    y.sort_by(f32::total_cmp);
    #[target]
    for row in rows.iter_mut() {
        #[target]
        row.sort_unstable();
    }
}

/// Marks that are on, off and compiled out.
#[offload(nowait, fast_math)]
pub fn conditional(y: &mut [f32]) {
    #[cfg_attr(not(test), taskgroup)]
    #[cfg_attr(not(test), target(nowait))]
    for y in y.iter_mut() {
        *y += 1.0;
    }
    #[cfg(test)]
    #[target(nowait)]
    for y in y.iter_mut() {
        *y += 2.0;
    }
}

/// No region is left.
#[offload]
pub fn plain(y: &mut [f32]) {
    #[cfg_attr(test, target(nowait), taskgroup)]
    for y in y.iter_mut() {
        *y += 1.0;
    }
}

/// Closures whose last statement never ends.
#[must_use]
#[offload]
pub fn diverging(x: &[u32]) -> u32 {
    #[target]
    x.iter()
        .map(|&x| {
            if x < 9 {
                return x;
            }
            panic!("too large");
        })
        .sum()
}
