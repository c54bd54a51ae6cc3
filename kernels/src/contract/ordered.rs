//! How an ordered region's launches go: one that scans, pushes, folds in order or can leave early.
//!
//! Its iterations are numbered in the loop's order. They run in *batches*, one after another, and each batch is cut into
//! *tiles* of consecutive iterations, which a warp runs in order. The kernel is launched once for each [`Stage`] of each
//! batch, so no warp waits for another.
//!
//! # The first iteration to end
//! An iteration that leaves or panics raises `SyncWords::first_end` to its [`urgency`]. If it has, it takes the lock
//! `SyncWords::fault_claimed`, and records its value or its panic unless an earlier iteration has ended meanwhile. So
//! the earliest one's record is the last of its kind. Warps start no iteration beyond that one.

use core::marker::PhantomData;

/// What a launch does with a batch. They come in this order, and those that the region has no need of are left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Totals what each tile adds to the running values.
    Sum,
    /// Totals those for each [`GROUP`].
    GroupSums,
    /// Runs the iterations. Each tile keeps what it pushes, and totals its outputs.
    Run,
    /// Totals those for each [`GROUP`].
    GroupOutputs,
    /// Stores the outputs' totals among the results.
    Count,
    /// Moves what the tiles have pushed to its place.
    Gather,
}

/// So many tiles have a total together, so that what precedes a tile is a short sum.
pub const GROUP: usize = 256;

/// The most iterations that a warp takes at a time. A tile of a multiple of this has no steps that are partly empty.
pub const LONGEST_STEP: usize = 256;

/// What one launch is to do. It lies in the region, and the host changes it in the inline bytes.
#[derive(Clone, Copy, Debug)]
pub struct Pass {
    /// What it does.
    pub stage: Stage,
    /// The batch's number.
    pub batch: usize,
    /// The number of its first iteration.
    pub start: usize,
    /// How many iterations it has.
    pub len: usize,
    /// No batch follows.
    pub is_last: bool,
    /// What the memory is laid out for.
    pub capacity: Capacity,
    /// The device's address of that memory, which is aligned to [`ALIGN`] and holds anything at first.
    pub memory: usize,
}

impl Pass {
    /// Stands in a region until it is launched.
    pub const NONE: Self = Self {
        stage: Stage::Run,
        batch: 0,
        start: 0,
        len: 0,
        is_last: true,
        capacity: Capacity { tile: 0, tiles: 0, threads: 0 },
        memory: 0,
    };
}

/// The sizes of a region's largest batch.
#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    /// The iterations in a tile: a multiple of a warp.
    pub tile: usize,
    /// The most tiles in a batch.
    pub tiles: usize,
    /// The threads of `Stage::Run`, if there are several batches, or else 0.
    pub threads: usize,
}

/// The alignment of each part of `Pass::memory`.
pub const ALIGN: usize = 256;

/// See [`Form::exchange_bytes`].
pub const EXCHANGE_ALIGN: usize = 16;

/// What the runtime knows of an ordered region's types.
#[derive(Clone, Copy, Debug)]
pub struct Form {
    /// It has running values.
    pub scans: bool,
    /// It pushes, or folds in order.
    pub has_outputs: bool,
    /// The most bytes that an iteration pushes.
    pub pushed_bytes: usize,
    /// The shared memory that each thread needs for the running values. It follows the bins and the partial results, at a
    /// multiple of [`EXCHANGE_ALIGN`].
    pub exchange_bytes: usize,
    /// It can leave early.
    pub leaves: bool,
    /// The size of `Pass::memory`.
    pub memory: fn(Capacity) -> usize,
}

/// An array that a region pushes onto.
#[derive(Clone, Copy, Debug)]
pub struct PushBinding {
    /// Its name, as the user wrote it.
    pub name: &'static str,
    /// An element's size.
    pub size: usize,
    /// Where `Stage::Count` leaves the batch's number of elements, as a `usize` among the results.
    pub count_offset: usize,
    /// The field of the region that tells `Stage::Gather` the device's address of their place.
    pub target_at: *const usize,
    /// As `ResultBinding::described_at`.
    pub described_at: *const u8,
}

/// Ranks the end of the iteration with this number: the earlier, the higher. It is never 0.
#[inline(always)]
pub const fn urgency(number: u64) -> u64 {
    if number == u64::MAX { 1 } else { !number }
}

/// Where among the results a kernel leaves a `T`, or a number of them. The builder refuses a `T` that holds pointers.
pub struct Homeward<T> {
    /// From the start of `Environment::results`.
    pub offset: usize,
    value: PhantomData<fn() -> T>,
}

/// Where among the results a kernel leaves its `X`, after a `u64` that is one more than the iteration's number, or 0.
///
/// The builder refuses an `X` with any other pointer than a `&str`, and describes those as `Captures::exit`.
pub struct Exit<X> {
    /// From the start of `Environment::results`.
    pub offset: usize,
    value: PhantomData<fn() -> X>,
}

impl<T> Homeward<T> {
    /// It has no room yet.
    pub const NEW: Self = Self { offset: 0, value: PhantomData };
}

impl<X> Exit<X> {
    /// It has no room yet.
    pub const NEW: Self = Self { offset: 0, value: PhantomData };
    /// Whether there is such a value at all.
    pub const IS_POSSIBLE: bool = size_of::<Option<X>>() > 0;
}
