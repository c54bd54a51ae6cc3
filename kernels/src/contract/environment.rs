//! The launch environment: the memory that belongs to one launch, from before its kernel starts until it ends.
//!
//! # How a launch ends
//! With `signal` set, the kernel's last block stores it in [`Report::done`], after everything that the kernel
//! wrote has become visible to the host and [`SyncWords`] is zero again.
//!
//! A thread that panics claims [`SyncWords::fault_claimed`]. The winner fills [`Report::fault`], whose `site` it
//! writes last; winner or not, it then exits. After a panic `done` may never be set, and `SyncWords` holds anything.

use crate::contract::geometry::{Geometry, outer_axis};
use core::sync::atomic::{AtomicU32, AtomicU64};

/// A kernel's first parameter. All addresses are the device's.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Environment {
    /// In device memory.
    pub sync: *mut SyncWords,
    /// In pinned host memory.
    pub report: *mut Report,
    /// In device memory: `Geometry::partial_bytes`, aligned to 256, with any contents.
    pub partials: *mut u8,
    /// In pinned host memory: `Needs::result_bytes`, where the kernel leaves the values of its reductions.
    pub results: *mut u8,
    /// In device memory; null unless `Kernel::prints`.
    pub output: *mut Output,
    /// What to store in [`Report::done`]. With 0 nothing is stored, which spares a large grid its counting.
    pub signal: u32,
    /// Read only if `Kernel::light`. Any other kernel runs its whole grid in one launch.
    pub offset: BlockOffset,
}

/// Where a launch's blocks lie in the region's whole grid, along the axis of the outermost loop.
///
/// A launch of less than the whole grid neither signals nor reduces.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct BlockOffset {
    /// The index of the launch's first block.
    pub first: u32,
    /// The number of blocks in the whole grid.
    pub whole: u32,
}

impl BlockOffset {
    /// That of a launch which runs all of `geometry`, for `rank` loops.
    #[inline]
    pub fn none(geometry: &Geometry, rank: usize) -> Self {
        Self { first: 0, whole: geometry.grid[outer_axis(rank)] }
    }
}

/// Counters and locks. All zero when a launch starts, and again when it has ended without a panic.
#[repr(C)]
pub struct SyncWords {
    /// Set by the first thread to panic.
    pub fault_claimed: AtomicU32,
    /// How many blocks have ended.
    pub blocks_done: AtomicU32,
    /// Spin locks, for reductions into arrays whose elements are too wide for atomics.
    pub locks: [AtomicU32; 62],
}

/// What the kernel tells the host.
#[repr(C)]
pub struct Report {
    /// See the module's documentation.
    pub done: AtomicU32,
    /// The first panic.
    pub fault: FaultRecord,
}

/// A panic on the device.
#[repr(C)]
pub struct FaultRecord {
    /// 0 when a launch starts. Then one more than an index into `Kernel::panics`.
    pub site: AtomicU32,
    /// The arguments of the thread's last `enter_iteration`; see `Extent::point`.
    pub iteration: [u64; 3],
    /// The values in the message, laid out as the `PanicSite` says.
    pub values: [u8; Self::CAPACITY],
}

impl FaultRecord {
    /// The length of `values`.
    pub const CAPACITY: usize = 984;
    /// The `iteration[0]` of a panic outside any iteration, while partial results are combined.
    pub const NO_ITERATION: u64 = u64::MAX;
}

/// What a kernel prints.
///
/// `records` holds, for each call of `print!` or its kin, a little-endian `u32` with the text's length and
/// [`Self::STDERR`], then the text, with no padding. A record that does not fit is counted in `dropped`.
#[repr(C)]
pub struct Output {
    /// How many bytes of `records` are in use. Zero when a launch starts.
    pub used: AtomicU64,
    /// Zero when a launch starts.
    pub dropped: AtomicU64,
    /// How many bytes threads have asked for, which may be more than there are. Zero when a launch starts.
    pub reserved: AtomicU64,
    /// See above.
    pub records: [u8; Self::CAPACITY],
}

impl Output {
    /// The length of `records`.
    pub const CAPACITY: usize = (1 << 20) - 24;
    /// Set in the length of a record that goes to standard error.
    pub const STDERR: u32 = 1 << 31;
}
