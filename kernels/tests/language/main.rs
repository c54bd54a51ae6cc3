//! Seeded tests of the code where a slip would be silent, each against a slow and obvious model.

mod geometry;
mod partitions;
mod sources;
mod tags;

use offload_kernels::contract::geometry::{Extent, Point};

/// SplitMix64.
struct Random(u64);

impl Random {
    fn below(&mut self, end: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % end as u64) as usize
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// `rank` loops of 1 to `most` iterations each.
    fn extent(&mut self, rank: usize, most: usize) -> Extent {
        Extent(std::array::from_fn(|axis| if axis < rank { 1 + self.below(most) } else { 1 }))
    }
}

/// In the order of the sequential loops.
fn points(Extent([x, y, z, w]): Extent) -> Vec<Point> {
    (0..x * y * z * w).map(|k| [k % x, k / x % y, k / x / y % z, k / x / y / z]).collect()
}
