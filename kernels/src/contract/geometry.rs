//! The space of a region's iterations, and how a grid of threads covers it.

use super::tiling::Tiling;

/// The most loops that `collapse` joins.
pub const MAX_RANK: usize = 4;

/// An iteration's position in each loop, counted from 0. The innermost loop comes first.
pub type Point = [usize; MAX_RANK];

/// Each loop's trip count, the innermost first. A loop that is not there has 1. The product fits a `usize`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent(pub Point);

impl Extent {
    /// The number of iterations.
    #[inline]
    pub fn count(&self) -> usize {
        if self.0.contains(&0) { 0 } else { self.0.iter().product() }
    }

    /// The point at grid coordinates `x`, `y` and `z`. The two outermost loops share `z`.
    #[inline]
    pub fn point(&self, [x, y, z]: [u64; 3]) -> Point {
        let (z, third) = (z as usize, self.0[2].max(1));
        [x as usize, y as usize, z % third, z / third]
    }

    /// The point of the iteration with this number, in `rank` loops. Its outermost position may lie beyond the extent.
    #[inline(always)]
    pub fn nth(self, rank: usize, number: usize) -> Point {
        let mut rest = number;
        let mut digit = |axis: usize| {
            let base = self.0[axis].max(1);
            let (digit, above) = if axis.wrapping_add(1) < rank { (rest % base, rest / base) } else { (rest, 0) };
            rest = above;
            digit
        };
        [digit(0), digit(1), digit(2), digit(3)]
    }

    /// The inverse of [`Self::point`].
    #[inline]
    pub fn coordinates(&self, at: Point) -> [u64; 3] {
        [at[0] as u64, at[1] as u64, (at[3] * self.0[2] + at[2]) as u64]
    }
}

/// The axis of the grid along which the outermost of `rank` loops lies.
#[inline(always)]
pub const fn outer_axis(rank: usize) -> usize {
    if rank < 3 { rank.wrapping_sub(1) } else { 2 }
}

/// The memory that a region's reductions need.
#[derive(Clone, Copy, Debug, Default)]
pub struct Needs {
    /// The size of one thread's partial results; 0 if it reduces into no single value.
    pub partial_size: usize,
    /// The size of `Environment::results`.
    pub result_bytes: usize,
    /// Shared memory for each block's own copies of the arrays that it reduces into.
    pub bin_bytes: usize,
    /// Device memory in which each block can leave such copies for another. It is a multiple of 16.
    pub exchange_bytes: usize,
    /// For a region with `flags::STEPS`, how many it has. Its blocks use `bin_bytes` as they like.
    pub steps: u32,
}

impl Needs {
    /// The shared memory that a block may use on every GPU, less a little for the builder.
    pub const SHARED_LIMIT: usize = 47 << 10;
    /// How much of a block's shared memory the bins of reduced arrays may take.
    pub const BIN_LIMIT: usize = 32 << 10;

    /// Makes room for so many bytes among the results, aligned to 8, and gives their offset.
    #[inline]
    pub fn reserve_result(&mut self, bytes: usize) -> usize {
        let offset = self.result_bytes;
        self.result_bytes += bytes.next_multiple_of(8);
        offset
    }

    /// The size of `Environment::partials` for so many blocks.
    #[inline]
    pub fn partial_bytes(&self, blocks: usize) -> usize {
        (self.partial_size * blocks).next_multiple_of(16) + self.exchange_bytes * blocks
    }
}

/// What the device, the kernel and the user allow.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Threads in a block; at least 1.
    pub threads: u32,
    /// Blocks in the grid; at least 1.
    pub blocks: u64,
    /// The device's multiprocessors.
    pub multiprocessors: u32,
    /// How many threads of this kernel one multiprocessor holds at once.
    pub resident_threads: u32,
}

/// The shape of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    /// Blocks along x, y and z.
    pub grid: [u32; 3],
    /// Threads of a block along x, y and z.
    pub block: [u32; 3],
    /// Dynamic shared memory.
    pub shared_bytes: usize,
    /// The size of `Environment::partials`.
    pub partial_bytes: usize,
}

/// In a single loop, a thread's iterations lie this far apart, so that each access of a warp is contiguous.
pub const WARP: u64 = 32;

/// The most iterations that a light reduction runs in a single block.
const ONE_BLOCK: usize = 4096;

impl Geometry {
    /// The threads in a block, unless something limits them. The builder may count on no block having more.
    pub const BLOCK_THREADS: u32 = 256;
    /// The threads in a block where there is little work. A single loop of at most so many iterations gets one block.
    pub const SMALL_BLOCK: usize = 128;

    /// Covers `extent`, which is not empty, with threads that take their iterations by `tiling`.
    #[inline]
    pub fn new(extent: Extent, rank: usize, tiling: &Tiling, needs: Needs, limits: Limits) -> Self {
        let reduces = needs.partial_size + needs.bin_bytes > 0;
        // A short cut for the smallest launches, in which the time that `general` takes would show.
        if rank == 1 && !reduces && extent.0[0] <= Self::SMALL_BLOCK && limits.threads as usize >= Self::SMALL_BLOCK {
            let threads = (extent.0[0] as u32).next_multiple_of(WARP as u32);
            return Self { grid: [1; 3], block: [threads, 1, 1], shared_bytes: 0, partial_bytes: 0 };
        }
        Self::general(extent, rank, tiling, reduces, needs, limits)
    }

    fn general(extent: Extent, rank: usize, tiling: &Tiling, reduces: bool, needs: Needs, limits: Limits) -> Self {
        let ([x, y, z], group) = (tiling.iterations(extent), tiling.group);
        // A group saves time only once the GPU is full, or if it saves a reduction blocks to combine.
        let full = u64::from(limits.multiprocessors) * u64::from(limits.resident_threads);
        let is_small = extent.count() as u64 <= if reduces { u64::from(Self::BLOCK_THREADS) } else { full };
        // A loop with groups is light, so one block runs a short reduction sooner than two could combine theirs.
        let one_block = needs.bin_bytes == 0 && reduces && group > 1 && extent.count() <= ONE_BLOCK;
        let limits = Limits { blocks: if one_block { 1 } else { limits.blocks }, ..limits };
        let group = if is_small && !tiling.jammed { 1 } else { u64::from(group) };
        let wanted = match rank {
            1 => [x.div_ceil(WARP * group) * WARP, 1, 1],
            _ => [x.div_ceil(tiling.columns.into()), y.div_ceil(group), z],
        };
        let threads = Self::block_threads(wanted, reduces, needs, limits);
        let block = Self::block_shape(wanted, threads, tiling.block_width.into());

        // Each block of a reduction has a share of the combining to do, so there are no more than can run at once.
        let resident = u64::from(limits.resident_threads).div_euclid(block.iter().product()).max(1);
        let mut budget =
            limits.blocks.min(if reduces { resident * u64::from(limits.multiprocessors) } else { u64::MAX });
        let mut grid = [1; 3];
        for axis in (0..3).filter(|&axis| wanted[axis] > block[axis]) {
            let most = if axis == 0 { i32::MAX as u64 } else { 65_535 };
            grid[axis] = wanted[axis].div_ceil(block[axis]).min(most).min(budget);
            budget /= grid[axis];
        }
        let count = |shape: [u64; 3]| shape.iter().product::<u64>() as usize;
        Self {
            grid: grid.map(|blocks| blocks as u32),
            block: block.map(|threads| threads as u32),
            shared_bytes: needs.bin_bytes + needs.partial_size * count(block),
            partial_bytes: if reduces { needs.partial_bytes(count(grid)) } else { 0 },
        }
    }

    /// The number of blocks.
    pub fn blocks(&self) -> u64 {
        self.grid.iter().map(|&blocks| u64::from(blocks)).product()
    }

    /// The number of threads in all blocks.
    #[inline]
    pub fn threads(&self) -> u64 {
        self.blocks().saturating_mul(self.block.iter().product::<u32>().into())
    }

    /// Whether it has a thread for each group, so that none needs to take a second.
    pub fn covers(&self, extent: Extent, rank: usize, tiling: &Tiling) -> bool {
        let threads = [0, 1, 2].map(|axis| u64::from(self.grid[axis]) * u64::from(self.block[axis]));
        let ([x, y, z], group) = (tiling.iterations(extent), u64::from(tiling.group));
        match rank {
            1 => threads[0] >= x || threads[0] / WARP * WARP * group >= x,
            _ => threads[0] * u64::from(tiling.columns) >= x && threads[1] * group >= y && threads[2] >= z,
        }
    }

    /// How many consecutive iterations of the outermost loop each block runs; `None` if a block's are not consecutive.
    pub fn outer_iterations_per_block(&self, extent: Extent, rank: usize, tiling: &Tiling) -> Option<usize> {
        let axis = outer_axis(rank);
        let (blocks, threads, outer) = (self.grid[axis] as usize, self.block[axis] as usize, extent.0[axis]);
        let group = if rank > 2 || blocks * threads >= outer { 1 } else { tiling.group as usize };
        let whole_warps = rank > 1 || threads.is_multiple_of(WARP as usize);
        let is_in_order = rank < MAX_RANK && tiling.lead == 0 && !tiling.jammed;
        (is_in_order && whole_warps && blocks * threads * group >= outer).then_some(threads * group)
    }

    fn block_threads(wanted: [u64; 3], reduces: bool, needs: Needs, limits: Limits) -> u64 {
        let room = (Needs::SHARED_LIMIT - needs.bin_bytes).checked_div(needs.partial_size).unwrap_or(usize::MAX);
        let most = u64::from(limits.threads.min(Self::BLOCK_THREADS)).min(room as u64);
        // With too little work for several blocks on each multiprocessor, smaller ones share it out more evenly.
        let total = wanted.iter().fold(1u64, |total, &count| total.saturating_mul(count));
        let few = total < 4 * u64::from(limits.multiprocessors) * most;
        if few && !reduces { most.min(Self::SMALL_BLOCK as u64) } else { most }
    }

    /// Fills x first, up to `preferred_width`, and beyond only where the other axes have too few iterations.
    fn block_shape(wanted: [u64; 3], threads: u64, preferred_width: u64) -> [u64; 3] {
        if let [length, 1, 1] = wanted {
            return [threads.min(length), 1, 1];
        }
        // A row a little longer than a block would leave most of its last block idle.
        let idle = |width: u64| wanted[0].next_multiple_of(width) - wanted[0];
        let rows = (wanted[1].min(threads) * wanted[2].min(threads)).next_power_of_two();
        let mut width = threads.min(wanted[0]).min(preferred_width.max(threads / rows));
        while wanted[1] > 1 && width.is_multiple_of(2 * WARP) && idle(width) * 8 > wanted[0] {
            width /= 2;
        }
        let height = (threads / width).min(wanted[1]);
        [width, height, (threads / (width * height)).min(wanted[2]).min(64)]
    }
}
