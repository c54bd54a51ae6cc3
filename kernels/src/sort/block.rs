//! What the threads of a sort's block do together.

use crate::contract::geometry::Geometry;
use crate::intrinsics::{self, shuffle, team};

pub(super) const THREADS: u32 = Geometry::BLOCK_THREADS;
pub(super) const LANES: u32 = 32;
pub(super) const WARPS: u32 = THREADS / LANES;
pub(super) const ALL_LANES: u32 = u32::MAX;

/// This thread's number in its block.
#[inline(always)]
pub(super) fn thread() -> u32 {
    intrinsics::thread_index(0) % THREADS
}

/// This block's number, and how many there are.
#[inline(always)]
pub(super) fn in_grid() -> (usize, usize) {
    (intrinsics::block_index(0) as usize, intrinsics::grid_size(0) as usize)
}

/// Deals the numbers below `count` out to the grid's blocks, and calls `work` with each of this one's.
#[inline(always)]
pub(super) fn share(count: usize, mut work: impl FnMut(usize)) {
    let (mut number, blocks) = in_grid();
    while number < count {
        work(number);
        number += blocks;
    }
}

/// Waits for the block. If one of its threads has panicked this one ends too, so it never reads what that has left out.
#[inline(always)]
pub(super) fn wait() {
    team::wait_for_block();
}

/// An array in shared memory.
pub(super) struct Shared<T>(pub *mut T);

impl<T> Clone for Shared<T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Shared<T> {}

impl<T> Shared<T> {
    /// The one that starts so many bytes into the block's memory.
    #[inline(always)]
    pub fn at(offset: u32) -> Self {
        Self(intrinsics::shared_memory().wrapping_add(offset as usize).cast())
    }

    /// The rest of it, from `index` on.
    #[inline(always)]
    pub fn skip(self, index: u32) -> Self {
        Self(self.0.wrapping_add(index as usize))
    }

    /// # Safety
    /// The element is in bounds, and has been set. No other thread sets it between the waits around this.
    #[inline(always)]
    pub unsafe fn get(self, index: u32) -> T {
        // SAFETY: the element is valid, and does not change meanwhile.
        unsafe { self.skip(index).0.read() }
    }

    /// # Safety
    /// The element is in bounds. No other thread uses it between the waits around this.
    #[inline(always)]
    pub unsafe fn set(self, index: u32, value: T) {
        // SAFETY: the element is this thread's alone.
        unsafe { self.skip(index).0.write(value) }
    }
}

/// The sum of the values that the threads before this one have passed.
///
/// # Safety
/// The whole block calls it. `sums` has a word for each warp, which nothing has used since the last wait.
#[inline(always)]
pub(super) unsafe fn sum_before(value: u64, sums: Shared<u64>) -> u64 {
    let (warp, lane, mut sum) = (thread() / LANES, thread() % LANES, value);
    for round in 0..LANES.ilog2() {
        let other = lane.wrapping_sub(1 << round);
        let half = |half: u64| u64::from(shuffle(ALL_LANES, half as u32, other % LANES));
        let earlier = half(sum) | half(sum >> 32) << 32;
        sum = sum.wrapping_add(if other < LANES { earlier } else { 0 });
    }
    // SAFETY: one lane sets each warp's word before the wait, and all get them after it.
    unsafe {
        if lane == LANES - 1 {
            sums.set(warp, sum);
        }
        wait();
        for other in 0..WARPS {
            let theirs = sums.get(other);
            sum = sum.wrapping_add(if other < warp { theirs } else { 0 });
        }
    }
    sum.wrapping_sub(value)
}
