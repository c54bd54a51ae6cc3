//! What the builder, the runtime and the device agree on about teams.

use super::geometry::MAX_RANK;

/// What a kernel needs whose iterations get teams.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Teams {
    /// The most teams in a block, for whose local variables it has room: a power of two.
    pub per_block: u32,
    /// The shared memory that the kernel declares for each block.
    pub shared_bytes: usize,
    /// The local variables of a team that are in `TeamLaunch::memory`: a multiple of [`Self::ALIGN`].
    pub global_bytes: usize,
    /// Whether it needs `TeamLaunch::scratch_bytes`.
    pub has_scratch: bool,
}

impl Teams {
    /// The most threads in a block.
    pub const BLOCK_THREADS: u32 = 1024;
    /// The alignment of a team's global memory.
    pub const ALIGN: usize = 256;
    /// The largest partial result that threads exchange. An inner loop with a larger one runs on one thread.
    pub const SLOT_BYTES: usize = 128;
    /// The size of the local variable in which a loop inside another inner loop checks its shared arrays.
    pub const NESTED_SCRATCH: usize = 64 << 10;
}

/// The part of an `Environment` that only teams use.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct TeamLaunch {
    /// In device memory, with any contents. Each block has `Teams::global_bytes` and then `scratch_bytes`. If the team
    /// is the grid, it has them once, and then two sets of `Teams::SLOT_BYTES` for each block.
    pub memory: *mut u8,
    /// A multiple of `Teams::ALIGN`.
    pub scratch_bytes: usize,
    /// How many iterations a block takes at a time: at least 1, and at most one for each thread.
    pub batch: u32,
    /// The least size of a team, by `Teams::per_block`: a power of two, and at most the block's.
    pub least_size: u32,
    /// From so many trips on an iteration is *long*, and gets the whole block.
    pub long: u32,
    /// Whether each warp keeps its own iterations if all of the batch are long.
    pub keeps_even: bool,
}

impl TeamLaunch {
    /// For a kernel with no teams.
    pub const NONE: Self =
        Self { memory: core::ptr::null_mut(), scratch_bytes: 0, batch: 0, least_size: 0, long: 0, keeps_even: false };
}

/// An inner loop that a kernel holds.
#[derive(Debug)]
pub struct InnerLoop {
    /// `file:line`, and after a NUL each the name of each leaf of its items, which may be empty.
    pub label: &'static str,
    /// Why one thread runs all of it, if one does.
    pub serial: Option<Serial>,
}

/// Why a team does not share an inner loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Serial {
    /// It lies in another inner loop.
    Nested,
    /// It checks a shared array, or reduces into an array or a large value.
    Clause,
    /// It may write a local variable that the builder cannot find, and then one thread does.
    HiddenLocal,
    /// It depends on its order, or is a sort.
    Ordered,
    /// Its region depends on its order, or is a sort.
    InOrdered,
}

/// An iteration of an inner loop, as its panic names it.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct InnerIteration {
    /// 0 outside inner loops. Otherwise one more than an index into `Kernel::inner_loops`.
    pub number: u32,
    /// A byte for each loop, the innermost first: 0 for one that is not there, [`Self::POSITION`], or else
    /// [`Self::LEAF`] plus the number of the leaf that its value is, perhaps with [`Self::NEGATIVE`].
    pub leaves: [u8; MAX_RANK],
    /// For each loop, a value of its variable or its position.
    pub values: [u64; MAX_RANK],
}

impl InnerIteration {
    /// The loop has no variable whose value fits.
    pub const POSITION: u8 = 1;
    /// See [`Self::leaves`].
    pub const LEAF: u8 = 2;
    /// The value is an `i64`.
    pub const NEGATIVE: u8 = 0x80;
}
