//! What Rust cannot say on a host target.
//!
//! The builder finds these functions by path and gives them their device bodies. The bodies here only let the
//! host link; apart from [`on_gpu`] and [`rare`], the host never calls them.

pub mod team;

use core::any::TypeId;
use core::hint::black_box;

/// Bits of the `flags` that a kernel's entry passes to [`mark`].
pub mod flags {
    /// The region has the `fast_math` clause.
    pub const FAST_MATH: u32 = 1;
    /// A `Buffer` that the body can reach may be a placeholder, because the region writes the real one.
    pub const PLACEHOLDERS: u32 = 2;
    /// The region is a marked block: one iteration, whose team is the whole grid.
    pub const BLOCK: u32 = 4;
    /// The region's iterations are *steps*. Each is a launch of its own, all of whose threads run it. Its blocks are
    /// full, and may use `team::wait_for_block`; an inner loop runs on the thread that reaches it.
    pub const STEPS: u32 = 8;
    /// The region is [ordered](crate::contract::ordered). `enter_iteration` takes an iteration's number, and an inner
    /// loop runs on the thread that reaches it.
    pub const ORDERED: u32 = 16;
    /// It reduces with a function of the user's, which may settle ties by the order of its arguments.
    pub const OWN_OPERATOR: u32 = 32;
    /// It is written in a crate that comes from a registry or a git repository, which its user cannot edit.
    pub const PUBLISHED: u32 = 64;
}

/// Says that the calling function is a kernel's entry. Both arguments are constants.
#[inline(never)]
pub extern "C" fn mark(key: &'static TypeId, flags: u32) {
    black_box((key, flags));
}

/// Whether this code runs on a GPU.
#[inline(never)]
pub extern "C" fn on_gpu() -> bool {
    black_box(false)
}

/// Adds a constant to `Kernel::exceptions`, for each kernel whose code has this call.
#[inline(never)]
pub extern "C" fn note_exceptions(exceptions: u32) {
    black_box(exceptions);
}

/// Adds an inner loop that depends on its order to `Kernel::ordered_loops`. Its `InnerLoop::label` is a constant.
#[inline(never)]
pub extern "C" fn note_ordered_loop(label: *const u8, len: usize) {
    black_box((label, len));
}

/// `%tid` along axis 0 (x), 1 (y) or 2 (z).
#[inline(never)]
pub extern "C" fn thread_index(axis: u32) -> u32 {
    black_box(axis)
}

/// `%ntid` along an axis.
#[inline(never)]
pub extern "C" fn block_size(axis: u32) -> u32 {
    black_box(axis)
}

/// `%ctaid` along an axis.
#[inline(never)]
pub extern "C" fn block_index(axis: u32) -> u32 {
    black_box(axis)
}

/// `%nctaid` along an axis.
#[inline(never)]
pub extern "C" fn grid_size(axis: u32) -> u32 {
    black_box(axis)
}

/// The alignment of [`shared_memory`].
pub const SHARED_ALIGN: usize = 256;

/// The block's dynamic shared memory.
#[inline(never)]
pub extern "C" fn shared_memory() -> *mut u8 {
    black_box(core::ptr::null_mut())
}

/// Waits for every thread of the block that has not exited, and orders their memory accesses (`bar.sync`).
#[inline(never)]
pub extern "C" fn barrier() {
    black_box(());
}

/// A [`barrier`] that tells whether any thread passed `true` (`bar.red.or`).
#[inline(never)]
pub extern "C" fn barrier_any(vote: bool) -> bool {
    black_box(vote)
}

/// A [`barrier`] that tells how many threads have come (`bar.red.popc`).
#[inline(never)]
pub extern "C" fn barrier_count() -> u32 {
    black_box(0)
}

/// Orders this thread's accesses for its block (`fence.acq_rel.cta`).
#[inline(never)]
pub extern "C" fn fence_block() {
    black_box(());
}

/// Orders this thread's accesses for the whole GPU (`fence.acq_rel.gpu`).
#[inline(never)]
pub extern "C" fn fence_device() {
    black_box(());
}

/// Orders this thread's accesses for the host too (`fence.acq_rel.sys`).
#[inline(never)]
pub extern "C" fn fence_system() {
    black_box(());
}

/// Adds to `*place` atomically, with relaxed order.
///
/// # Safety
/// `place` is valid and aligned, and all concurrent accesses to it are atomic.
#[inline(never)]
pub unsafe extern "C" fn atomic_add_f64(place: *mut f64, value: f64) {
    black_box((place, value));
}

/// As [`atomic_add_f64`], in shared memory if `is_shared` and otherwise in device memory. There it takes subnormal
/// operands and sums for zero.
///
/// # Safety
/// `place` is valid, aligned and in that memory, and all concurrent accesses to it are atomic.
#[inline(never)]
pub unsafe extern "C" fn atomic_add_f32(place: *mut f32, value: f32, is_shared: bool) {
    black_box((place, value, is_shared));
}

/// Stores `new` if `*place` is `old`, with relaxed order, and gives what it has found. It never backs off.
///
/// # Safety
/// As [`atomic_add_f32`].
#[inline(never)]
pub unsafe extern "C" fn compare_and_swap(place: *mut u32, old: u32, new: u32, is_shared: bool) -> u32 {
    black_box((place, old, new, is_shared)).1
}

/// Copies a word of shared memory to `to` by a relaxed atomic operation. The word may hold padding.
///
/// # Safety
/// Both are valid and aligned, `from` is in shared memory, and all concurrent accesses to it are atomic.
#[inline(never)]
pub unsafe extern "C" fn fetch_shared_word(from: *mut u32, to: *mut u32) {
    black_box((from, to));
}

/// The reverse of [`fetch_shared_word`].
///
/// # Safety
/// The same, with `to` in shared memory.
#[inline(never)]
pub unsafe extern "C" fn exchange_shared_word(from: *const u32, to: *mut u32) {
    black_box((from, to));
}

/// This thread's number in its warp.
#[inline(never)]
pub extern "C" fn lane() -> u32 {
    black_box(0)
}

/// A bit for each lane of the warp that happens to be here now, this one included.
#[inline(never)]
pub extern "C" fn active_lanes() -> u32 {
    black_box(1)
}

/// Waits for `peers` to call it too, and gives a bit for each of them that has passed `true`.
#[inline(never)]
pub extern "C" fn ballot(peers: u32, vote: bool) -> u32 {
    black_box((peers, vote)).0
}

/// A bit for each lane of the warp that happens to be here now with the same `key`, this one included.
#[inline(never)]
pub extern "C" fn peers(key: u64) -> u32 {
    black_box(key as u32)
}

/// Waits for the whole warp to call it too, and gives a bit for each lane whose `key` has the same low byte. Where most
/// differ, it is much faster than [`peers`].
#[inline(never)]
pub extern "C" fn peers_by_byte(key: u32) -> u32 {
    black_box(key)
}

/// Waits for `peers` to call it too, and gives the `value` that `lane`, which is one of them, has passed.
#[inline(never)]
pub extern "C" fn shuffle(peers: u32, value: u32, lane: u32) -> u32 {
    black_box((peers, value, lane)).1
}

/// As [`shuffle`], for bits of which some may be padding.
#[inline(never)]
pub extern "C" fn shuffle_word(peers: u32, word: team::Word, lane: u32) -> team::Word {
    black_box((peers, word, lane)).1
}

/// Waits for `peers` to call it too, and orders their memory accesses.
#[inline(never)]
pub extern "C" fn warp_barrier(peers: u32) {
    black_box(peers);
}

/// The multiprocessor's cycles so far, wrapping.
#[inline(never)]
pub extern "C" fn clock() -> u32 {
    black_box(0)
}

/// Lets other threads run for up to twice this time.
#[inline(never)]
pub extern "C" fn sleep(nanoseconds: u32) {
    black_box(nanoseconds);
}

/// Names the iteration that starts here, for the fault record of any panic up to the next call. It costs nothing.
#[inline(never)]
pub extern "C" fn enter_iteration(x: u64, y: u64, z: u64) {
    black_box((x, y, z));
}

/// How many iterations a thread runs together: a constant, `Tiling::group`, which the builder chooses.
#[inline(never)]
pub extern "C" fn group_size() -> u32 {
    black_box(1)
}

/// A constant: `Tiling::columns`.
#[inline(never)]
pub extern "C" fn group_columns() -> u32 {
    black_box(1)
}

/// A constant: `Tiling::jammed`.
#[inline(never)]
pub extern "C" fn is_jammed() -> bool {
    black_box(false)
}

/// A constant: `Tiling::once`.
#[inline(never)]
pub extern "C" fn runs_once() -> bool {
    black_box(false)
}

/// Gives `position`, which is an iteration's in the loop `axis`, and so lies below that loop's trip count.
#[inline(never)]
pub extern "C" fn position(axis: u32, position: usize) -> usize {
    black_box((axis, position)).1
}

/// The `axis` of [`member`] in an ordered region. That loop has a constant length, but must stay whole for speculation.
pub const OF_STEP: u32 = 2;

/// Stands first in each loop over a group's members, which runs at most [`group_columns`] times for `axis` 0, and
/// [`group_size`] times for 1. The builder may interleave that loop's iterations.
#[inline(never)]
pub extern "C" fn member(axis: u32) {
    black_box(axis);
}

/// The coordinate along `axis` of a point of the grid, once x has changed places with the axis `Tiling::lead`.
#[inline(never)]
pub extern "C" fn coordinate(axis: u32, x: u64, y: u64, z: u64) -> u64 {
    black_box((axis, x, y, z)).1
}

/// `dividend % divisor`, where `reciprocal` is `u64::MAX / divisor`. The builder's prechecks can reason about it.
#[inline(never)]
pub extern "C" fn remainder(dividend: u64, divisor: u64, reciprocal: u64) -> u64 {
    black_box((dividend, divisor, reciprocal)).0
}

/// Whether the kernel may be launched on a part of its grid: a constant, `Kernel::light`, which the builder chooses.
///
/// Other kernels take no block offset, since `ptxas` schedules a heavy body worse for one more live value.
#[inline(never)]
pub extern "C" fn has_block_offset() -> bool {
    black_box(false)
}

/// Chooses between two equivalent versions of a group of iterations.
///
/// The builder may make this `false`. Or it may take checks out of the `true` version, and jump from there to the
/// `false` one whenever one of them might fail, as long as nothing has been written yet.
#[inline(never)]
pub extern "C" fn speculate() -> bool {
    black_box(false)
}

/// Marks a path that is legal, but that the [`speculate`]d version need not contain. It does nothing.
#[cold]
#[inline(never)]
pub extern "C" fn rare() {
    black_box(());
}

/// Counts a group that runs the other version, if it `is_whole` and `counts` is not null. In a kernel with no
/// [`speculate`]d version it does nothing.
///
/// # Safety
/// `counts` is the launch's `Environment::give_ups`.
#[inline(never)]
pub unsafe extern "C" fn count_give_up(counts: *mut (), is_whole: bool) {
    black_box((counts, is_whole));
}

/// Leaves the [`speculate`]d version for the other one. Nothing has been written yet.
#[inline(never)]
pub extern "C" fn give_up() -> ! {
    unreachable!("the host does not speculate")
}
