//! What a team needs of the builder.
//!
//! Every thread of a team runs the *outer code*, on its own copy of the local variables, and the builder keeps the
//! copies equal: one thread makes each change that others can see. Between [`part`] and [`join`] a thread is *apart*,
//! and its code is left as it is.

use core::hint::black_box;

/// A constant: whether the kernel's iterations get teams.
#[inline(never)]
pub extern "C" fn is_used() -> bool {
    black_box(false)
}

/// A constant: whether the team is the whole grid, as a marked block's is.
#[inline(never)]
pub extern "C" fn is_grid() -> bool {
    black_box(false)
}

/// How many threads run this code together, or 0 if the thread is apart. Unless it is the grid's, it is a power of two,
/// and either at most a warp or a whole block.
#[inline(never)]
pub extern "C" fn size() -> u32 {
    black_box(0)
}

/// This thread's number in its team of `size`.
#[inline(never)]
pub extern "C" fn member(size: u32) -> u32 {
    black_box(size)
}

/// Makes a team of `size` for an iteration, up to the matching [`part`]. A kernel has one call; a marked block's is the
/// builder's own.
#[inline(never)]
pub extern "C" fn form(size: u32) {
    black_box(size);
}

/// From here on the thread is apart.
#[inline(never)]
pub extern "C" fn part() {
    black_box(());
}

/// Undoes [`part`], and makes [`size`] so many. They have waited for each other since they last touched memory.
#[inline(never)]
pub extern "C" fn join(size: u32) {
    black_box(size);
}

/// Has the team [`wait`], unless the outer code has touched nothing that it shares since it last did.
#[inline(never)]
pub extern "C" fn settle() {
    black_box(());
}

/// Waits for the team of `size`, and orders its accesses. If one of its threads has panicked, this one ends too.
#[inline(never)]
pub extern "C" fn wait(size: u32) {
    black_box(size);
}

/// As [`wait`], for the whole block.
#[inline(never)]
pub extern "C" fn wait_for_block() {
    black_box(());
}

/// The middle of the grid's [`wait`], between two of [`wait_for_block`]. Each block's first warp calls it, with its lanes.
#[inline(never)]
pub extern "C" fn wait_for_other_blocks(lanes: u32) {
    black_box(lanes);
}

/// Waits for these lanes of the warp, and orders nothing. If one of them has panicked, this thread ends too.
#[inline(never)]
pub extern "C" fn confirm_lanes(lanes: u32) {
    black_box(lanes);
}

/// As [`shuffle`](super::shuffle), for bits of which some may be padding.
#[inline(never)]
pub extern "C" fn shuffle(lanes: u32, word: Word, lane: u32) -> Word {
    black_box((lanes, word, lane)).1
}

/// Waits for the team of `size` as [`wait`] does, and gives what its first thread has passed.
#[inline(never)]
pub extern "C" fn broadcast(size: u32, word: Word) -> Word {
    black_box((size, word)).1
}

/// Gives `value`, but the optimiser does not know that, and computes nothing from it any earlier.
#[inline(never)]
pub extern "C" fn hide(value: u32) -> u32 {
    black_box(value)
}

/// Gives `position`, which fits in 31 bits. Once checks have left its loop the builder hides it, or the optimiser would
/// keep each unrolled iteration's addresses in registers of their own.
#[inline(never)]
pub extern "C" fn position(position: usize) -> usize {
    black_box(position)
}

/// Four bytes of any value.
pub type Word = core::mem::MaybeUninit<u32>;

/// The alignment of [`block_slots`]. That of [`grid_slots`] is `Teams::SLOT_BYTES`.
pub const SLOT_ALIGN: usize = 16;

/// Shared memory through which a block's warps exchange values across their next wait. `bytes` is a constant. It is
/// not the memory of the last call, which a slow warp may still read.
#[inline(never)]
pub extern "C" fn block_slots(bytes: usize) -> *mut u8 {
    black_box(core::ptr::without_provenance_mut(bytes))
}

/// Shared memory with a word for each warp of the block.
#[inline(never)]
pub extern "C" fn warp_words() -> *mut u32 {
    black_box(core::ptr::null_mut())
}

/// Global memory through which the grid's blocks exchange values across their next [`wait`]: `Teams::SLOT_BYTES` for
/// each. It is not the memory of the last call, which a slow block may still read.
#[inline(never)]
pub extern "C" fn grid_slots() -> *mut u8 {
    black_box(core::ptr::null_mut())
}

/// Says that an inner loop writes the array at `pointer`, so that the builder moves it to the team's memory if it is a
/// local variable. It gives [`is_private`].
#[inline(never)]
pub extern "C" fn lend(pointer: *mut u8) -> bool {
    black_box(pointer).is_null()
}

/// Whether each thread has a variable of its own at `pointer`.
#[inline(never)]
pub extern "C" fn is_private(pointer: *mut u8) -> bool {
    black_box(pointer).is_null()
}

/// Whether this thread, while apart, has changed an atomic that [`is_private`].
#[inline(never)]
pub extern "C" fn has_updated_private() -> bool {
    black_box(false)
}

/// Says, with a constant, how much shared memory is left for the local variables of a block's teams.
#[inline(never)]
pub extern "C" fn shared_room(bytes: usize) {
    black_box(bytes);
}

/// The start of the team's `TeamLaunch::scratch_bytes` of global memory, which are aligned to 16 and hold anything.
#[inline(never)]
pub extern "C" fn scratch() -> *mut u8 {
    black_box(core::ptr::null_mut())
}

/// `TeamLaunch::scratch_bytes`.
#[inline(never)]
pub extern "C" fn scratch_bytes() -> usize {
    black_box(0)
}

/// Stands first in each inner loop. `label` and `is_serial` are constants, and `trips` is the work that it has to share.
#[inline(never)]
pub extern "C" fn reach(label: *const u8, len: usize, is_serial: bool, trips: u64) {
    black_box((label, len, is_serial, trips));
}

/// What a probe returns. The builder ends that function at its first [`reach`], with those trips; or with 0 at its
/// first effect or panic.
#[inline(never)]
pub extern "C" fn probed() -> u64 {
    black_box(0)
}

/// Names the inner iteration that starts here, for the fault record of any panic up to [`leave_iteration`]. `label` is
/// that of a [`reach`], and the rest an `InnerIteration`'s. It costs nothing.
#[inline(never)]
pub extern "C" fn enter_iteration(label: *const u8, len: usize, leaves: u32, x: u64, y: u64, z: u64, w: u64) {
    black_box((label, len, leaves, [x, y, z, w]));
}

/// See [`enter_iteration`].
#[inline(never)]
pub extern "C" fn leave_iteration() {
    black_box(());
}
