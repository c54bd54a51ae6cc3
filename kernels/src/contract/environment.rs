//! The launch environment: the memory through which one launch's threads and the host talk to each other.
//!
//! # Who owns what
//! A launch has all of it to itself, from before its kernel is submitted until the host has seen that kernel end.
//! Only then may the runtime give it to another launch, so concurrent regions share nothing.
//!
//! | Memory | Where | At the start | While the kernel runs |
//! |---|---|---|---|
//! | [`SyncWords`] | Device | Its counters are 0, and its versions even | The threads use it atomically, and the host not at all. |
//! | [`Report`] | Pinned | `done` and `fault.site` are 0 | The host reads those two words, and nothing else. |
//! | `partials` | Device | Anything | Each block writes its own entry, and the last block reads them all. After those comes `Blocks::exchange`. |
//! | `results` | Pinned | Anything | Thread 0 of the last block writes it. |
//! | `frames` | Device | Anything | Each thread uses its own frame and heap, and each team its heap. |
//! | `teams.memory` | Device | Anything | Each team uses its own. |
//! | [`Output`] | Device | Its three counters are 0 | A thread reserves room atomically, and writes only there. |
//! | [`GiveUps`] | Device | 0 | The threads add to it atomically. |
//!
//! # How a launch ends
//! A kernel that neither reduces into a single value nor has `signal` set just returns. Otherwise:
//!
//! 1. Each block waits for its threads, and combines their partial results. Thread 0 stores the block's in
//!    `partials`, fences, and adds 1 to [`SyncWords::blocks_done`]. A grid of one block only waits and combines.
//! 2. The block that counts last fences, zeroes the counter, combines `partials` in a fixed order, and stores the
//!    new values in `results`.
//! 3. With `signal` set, its thread 0 fences for the host, and stores `signal` in [`Report::done`]. All that the
//!    kernel wrote is then visible, and no thread touches the environment again.
//!
//! The host knows that the kernel has ended when `done` is set and `fault.site`, read after it, is still 0; or when
//! the stream says so. It also asks the driver while it waits, since a kernel that has crashed sets nothing. After
//! such an end `SyncWords` is as at the start, so the next launch need not clear it.
//!
//! # What a panic leaves
//! A thread that panics swaps 1 into [`SyncWords::fault_claimed`]. If it is the first, it fills [`Report::fault`],
//! and writes `site` last, between two fences for the host. First or not, it then exits; barriers do not wait for it.
//!
//! A thread that waits for its team ends too, if one of the team has. All other threads run on. So once `site` is set, `done` says nothing: it may stay 0, or be set while threads still
//! run. The host waits for the stream, and only then reads the rest of the record. It ignores `results`, still prints
//! `Output`, and must zero `SyncWords`, which may hold anything, before another launch uses it.

use crate::contract::geometry::{Geometry, outer_axis};
use crate::contract::teams::{InnerIteration, TeamLaunch};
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
    /// In device memory: `Kernel::frame_bytes` for each thread of the grid, with any contents. The
    /// [heaps](super::heap) lie below it.
    pub frames: *mut u8,
    /// In device memory; null unless the host wants to know.
    pub give_ups: *mut GiveUps,
    /// Read only if `Kernel::teams`.
    pub teams: TeamLaunch,
    /// What to store in [`Report::done`]. With 0 nothing is stored, which spares a large grid its counting.
    pub signal: u32,
    /// Read only if `Kernel::light`. Any other kernel runs its whole grid in one launch.
    pub offset: BlockOffset,
    /// Read only with `flags::STEPS`. The steps share all the rest, none signals, and those after a panic do nothing.
    pub step: u16,
    /// What a thread's heap can hand out, in units of `Heaps::GRAIN`. It is not 0.
    pub heap_grains: u16,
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
    /// The offset of a launch which runs all of `geometry`, for `rank` loops.
    #[inline]
    pub fn none(geometry: &Geometry, rank: usize) -> Self {
        Self { first: 0, whole: geometry.grid[outer_axis(rank)] }
    }
}

/// The counters are zero and the versions even when a launch starts, and again when it has ended without a panic.
#[repr(C)]
pub struct SyncWords {
    /// Set by the first thread to panic.
    pub fault_claimed: AtomicU32,
    /// How many blocks have ended.
    pub blocks_done: AtomicU32,
    /// The barrier of a grid that is one team. The blocks' arrivals add up to its top bit, which may stay set.
    pub arrivals: AtomicU32,
    /// Sequence locks, for reductions into arrays whose elements are too wide for atomics.
    pub versions: Versions,
    /// Only an [ordered](super::ordered) region uses it.
    pub first_end: AtomicU64,
}

/// See [`SyncWords::versions`].
pub type Versions = [AtomicU32; 61];

/// What the kernel tells the host.
#[repr(C)]
pub struct Report {
    /// 0 until the kernel's last block stores `Environment::signal` here.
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
    /// Stored only by a kernel with inner loops.
    pub inner: InnerIteration,
    /// The values in the message, laid out as the `PanicSite` says.
    pub values: [u8; Self::CAPACITY],
}

impl FaultRecord {
    /// The length of `values`.
    pub const CAPACITY: usize = 984;
    /// The `iteration[0]` of a panic outside any iteration, while partial results are combined.
    pub const NO_ITERATION: u64 = u64::MAX;
}

/// What a kernel counts for the summary. With a single row, all its threads would wait for each other.
///
/// The rows' first words add up to the whole groups that have left the speculated version because a precheck failed.
/// Their words `1 + k` add up to the iterations whose teams had 2 to the power of `k` threads.
#[repr(C)]
pub struct GiveUps(pub [[u64; 16]; Self::ROWS]);

impl GiveUps {
    /// A power of two.
    pub const ROWS: usize = 16;

    /// Where `block` counts its teams of `size`, which is a power of two and at most a block's.
    #[inline(always)]
    pub(crate) fn teams(counts: *mut Self, block: u32, size: u32) -> *mut u64 {
        let row = counts.cast::<[u64; 16]>().wrapping_add(block as usize % Self::ROWS);
        row.cast::<u64>().wrapping_add(1).wrapping_add(size.trailing_zeros() as usize)
    }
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
    /// Each record's length and text, one after another.
    pub records: [u8; Self::CAPACITY],
}

impl Output {
    /// The length of `records`.
    pub const CAPACITY: usize = (1 << 20) - 24;
    /// Set in the length of a record that goes to standard error.
    pub const STDERR: u32 = 1 << 31;
}
