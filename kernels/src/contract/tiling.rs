//! Which iterations a kernel's threads take: the builder's choice, which the grid must fit.

use super::geometry::Extent;

/// Where this says x and y, it means the grid's axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tiling {
    /// The iterations that a thread runs together: along y, or in a single loop a warp apart.
    pub group: u32,
    /// How many such groups it runs together, a whole row of threads apart. It is 1 unless the kernel is `jammed`.
    pub columns: u32,
    /// A thread's iterations run in step with each other, and share their loads.
    pub jammed: bool,
    /// The loop that lies along x, counted from the innermost, which takes its place in turn. It is at most 2.
    pub lead: usize,
    /// A block's threads along x, unless the other axes have too few iterations to fill it.
    pub block_width: u32,
    /// Unless the region reduces, a thread ends after one group, so the grid must cover the extent.
    pub once: bool,
}

impl Default for Tiling {
    fn default() -> Self {
        Self::PLAIN
    }
}

impl Tiling {
    /// An iteration for each thread, in blocks whose rows share what they read.
    pub const PLAIN: Self = Self { group: 1, columns: 1, jammed: false, lead: 0, block_width: 32, once: false };

    /// The iterations along x, y and z.
    #[inline]
    pub fn iterations(&self, extent: Extent) -> [u64; 3] {
        let [x, y, z, w] = extent.0.map(|count| count as u64);
        let mut iterations = [x, y, z * w];
        iterations.swap(0, self.lead);
        iterations
    }

    /// Whether a grid would have at least so many `threads`, and few of them with iterations to spare.
    pub fn is_filled(&self, extent: Extent, threads: u64) -> bool {
        let [x, y, z] = self.iterations(extent);
        let [(across, wide), (down, high)] = [(x, self.columns), (y, self.group)].map(|(count, members)| {
            (count.div_ceil(members.into()), count / u64::from(members) >= 3 || count.is_multiple_of(members.into()))
        });
        wide && high && across >= x.min(self.block_width.into()) && across * down * z >= threads
    }
}
