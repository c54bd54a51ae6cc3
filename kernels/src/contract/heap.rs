//! Where a launch's heaps lie.
//!
//! They end at `Environment::frames`, and are counted downwards from there: first one for each thread of the grid, and
//! then one for each team. Each is a [`Heaps::LINE`] for the allocator's own use, and then the bytes that it hands out.

/// Which heaps a kernel allocates from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Heaps {
    /// Each thread has one of `Environment::heap_grains`, for the iteration that it runs alone.
    pub of_threads: bool,
    /// Each team has one [`Self::TEAM_FACTOR`] times as large, for outer code. A block then has only one team.
    pub of_teams: bool,
}

impl Heaps {
    /// For a kernel that does not allocate.
    pub const NONE: Self = Self { of_threads: false, of_teams: false };
    /// The alignment of a heap: a cache line.
    pub const LINE: usize = 128;
    /// The unit of a heap's size. Heaps so lie an odd number of lines apart, which spreads them over the cache's sets.
    pub const GRAIN: usize = 1 << 10;
    /// How many times more outer code may hold than an iteration.
    pub const TEAM_FACTOR: usize = 32;

    /// The memory for each thread, given `Environment::heap_grains`.
    #[inline]
    pub fn thread_bytes(self, grains: u16) -> usize {
        if self.of_threads { Self::LINE + Self::GRAIN * grains as usize } else { 0 }
    }

    /// The same for each team.
    #[inline]
    pub fn team_bytes(self, grains: u16) -> usize {
        if self.of_teams { Self::LINE + Self::TEAM_FACTOR * Self::GRAIN * grains as usize } else { 0 }
    }
}
