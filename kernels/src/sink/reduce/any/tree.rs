//! Merges the bins of a GPU's blocks. Were each block to update the array itself, they would all take turns at its locks.
//!
//! At each level the blocks form groups. Each leaves its bins in device memory, and the last of a group to do so merges
//! them all and goes on to the next level. No block waits for another.

use super::bin::{self, Bin};
use crate::intrinsics::{barrier_any, barrier_count, fence_device};
use crate::sink::{Block, Blocks};
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// How many groups the first level has. Each later one has [`FAN_IN`] times fewer, down to one.
const GROUPS: usize = FAN_IN * FAN_IN;
const FAN_IN: usize = 8;
/// One for each group of each level, for the members that have arrived.
pub const COUNTERS: usize = GROUPS + FAN_IN + 1;

/// Tells whether this block's `count` bins at `offset` now hold the totals of all blocks. After a panic, none's may.
///
/// # Safety
/// Each thread of the grid that has not panicked calls it once, when its block has ended its iterations. The `counters`
/// are 0 at the launch, and nothing else uses them. `Needs::exchange_bytes` reaches the end of these bins.
#[inline(always)]
pub unsafe fn merge<T: Copy>(
    block: Block<'_>,
    blocks: Blocks,
    offset: usize,
    count: usize,
    mut counters: *const AtomicU32,
    combine: impl Fn(&mut T, T),
) -> bool {
    let (start, bytes) = (offset.wrapping_mul(blocks.count), count.wrapping_mul(size_of::<Bin<T>>()));
    let left_by = |member: usize, index| {
        Bin::<T>::at(blocks.exchange.wrapping_add(start).wrapping_add(member.wrapping_mul(bytes)), index)
    };
    let (mut own, mut members, mut groups) = (blocks.number, blocks.count, GROUPS);
    while members > 1 {
        if members > groups {
            let group = own & groups.wrapping_sub(1);
            let others = members.wrapping_sub(group).wrapping_sub(1).wrapping_shr(groups.trailing_zeros());
            // SAFETY: a member's place is written by its block before that arrives, and read only by the last of its
            // group. That block then takes the place of the group's first member. Each bin is one thread's throughout.
            unsafe {
                bin::each_own(count, block, |index| left_by(own, index).set(Bin::in_block(block, offset, index).get()));
                // A thread that has panicked has not written its share.
                if barrier_count() as usize != block.threads
                    || !barrier_any(is_last::<T>(block, counters.add(group), others))
                {
                    return false;
                }
                bin::each_own(count, block, |index| {
                    let (mut total, mut member) = (None, group);
                    while member < members {
                        crate::sink::reduce::single::absorb(&mut total, left_by(member, index).get(), &combine);
                        member = member.wrapping_add(groups);
                    }
                    Bin::in_block(block, offset, index).set(total);
                });
            }
            (own, members) = (group, groups);
        }
        (counters, groups) = (counters.wrapping_add(groups), groups / FAN_IN);
    }
    // The caller shares the bins out among the threads in its own way.
    barrier_count() as usize == block.threads
}

/// Has the block's first thread count it as arrived, and tells that thread whether so many `others` had before.
/// The last sets the counter back to 0, for an ordered region's next batch.
///
/// Inlined, its branch would let rustc give each side its own copy of the barrier that follows. It is generic so that
/// the program's crate compiles it, which then needs no bitcode of ours.
///
/// # Safety
/// `arrived` is valid.
#[inline(never)]
#[expect(clippy::extra_unused_type_parameters)]
unsafe fn is_last<T>(block: Block<'_>, arrived: *const AtomicU32, others: usize) -> bool {
    if block.thread != 0 {
        return false;
    }
    fence_device();
    // SAFETY: it is valid.
    let arrived = unsafe { &*arrived };
    let is_last = arrived.fetch_add(1, Relaxed) as usize == others;
    fence_device();
    if is_last {
        arrived.store(0, Relaxed);
    }
    is_last
}
