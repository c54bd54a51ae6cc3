//! One thread's walk over the grid of iterations.

use crate::contract::environment::BlockOffset;
use crate::contract::geometry::{Point, WARP, outer_axis};
use crate::intrinsics::{self, block_index, block_size, grid_size, thread_index};
use crate::region::{Body, Region};
use crate::sink::{Block, Sink};
use crate::source::Source;

/// This thread's position in the whole grid along an axis, and the number of threads along it.
#[inline(always)]
fn along(axis: u32, rank: usize, offset: BlockOffset) -> (u64, u64) {
    let (block, blocks) = match axis as usize == outer_axis(rank) && intrinsics::has_block_offset() {
        true => (block_index(axis).wrapping_add(offset.first), offset.whole),
        false => (block_index(axis), grid_size(axis)),
    };
    let size = u64::from(block_size(axis));
    let position = u64::from(block).wrapping_mul(size).wrapping_add(u64::from(thread_index(axis)));
    (position, u64::from(blocks).wrapping_mul(size))
}

/// Visits this thread's points. A grid too small for the extent strides over it.
///
/// # Safety
/// As [`entry`](super::entry), with the block open.
#[inline(always)]
pub(super) unsafe fn iterate<S: Source, W: Sink, F: Body<S, W>>(
    region: &Region<S, W, F>,
    partial: &mut W::Partial,
    block: Block<'_>,
    offset: BlockOffset,
) {
    // SAFETY: the copy ends with this function.
    let region = unsafe { region.for_thread() };
    let extent = region.source.extent();
    let (width, height) = (extent.0[0] as u64, extent.0[1] as u64);
    let mut run = |[x, y, z]: [u64; 3], outer: Point| {
        intrinsics::enter_iteration(x, y, z);
        // SAFETY: the loops below stay inside the extent, and no two threads share a point.
        unsafe { region.run([x as usize, y as usize, outer[2], outer[3]], partial, block) }
    };

    if const { S::RANK == 1 } {
        let (mut thread, threads) = along(0, S::RANK, offset);
        let group = group_for(threads, width);
        loop {
            let first = (thread & !(WARP - 1)).wrapping_mul(group) | (thread % WARP);
            if first >= width {
                return;
            }
            run_group(group, first, WARP, width, |x| run([x, 0, 0], [0; 4]));
            thread = thread.wrapping_add(threads);
        }
    }

    // One loop walks all axes, and carries from each to the next. Given three nested loops, the optimiser would spend
    // registers on making their later iterations cheap, though most threads run only one.
    let depth = extent.0[2].wrapping_mul(extent.0[3]) as u64;
    let group = group_for(along(1, S::RANK, offset).1, height);
    let (mut x, mut y, mut z) = (
        along(0, S::RANK, offset).0,
        along(1, S::RANK, offset).0.wrapping_mul(group),
        if S::RANK == 2 { 0 } else { along(2, S::RANK, offset).0 },
    );
    if x >= width || y >= height || z >= depth {
        return;
    }
    loop {
        let outer = if S::RANK == 4 { extent.point([0, 0, z]) } else { [0, 0, z as usize, 0] };
        run_group(group, y, 1, height, |y| run([x, y, z], outer));
        x = x.wrapping_add(along(0, S::RANK, offset).1);
        let next_row = x >= width;
        x = if next_row { along(0, S::RANK, offset).0 } else { x };
        y = y.wrapping_add(if next_row { along(1, S::RANK, offset).1.wrapping_mul(group) } else { 0 });
        let next_plane = y >= height;
        y = if next_plane { along(1, S::RANK, offset).0.wrapping_mul(group) } else { y };
        if S::RANK > 2 {
            z = z.wrapping_add(if next_plane { along(2, S::RANK, offset).1 } else { 0 });
        }
        if next_plane && (S::RANK == 2 || z >= depth) {
            return;
        }
    }
}

/// How many positions a thread takes at a time. A small loop gets a thread for each, so that none waits for another.
#[inline(always)]
fn group_for(threads: u64, positions: u64) -> u64 {
    if threads >= positions { 1 } else { u64::from(intrinsics::group_size()) }
}

/// Runs up to `group` positions, `step` apart, from `first`, which is below `end`.
#[inline(always)]
fn run_group(group: u64, first: u64, step: u64, end: u64, mut run: impl FnMut(u64)) {
    let full = u64::from(intrinsics::group_size());
    let last = first.wrapping_add(group.wrapping_sub(1).wrapping_mul(step));
    if intrinsics::speculate() {
        if (group != full) | (last >= end) {
            intrinsics::give_up();
        }
        let mut member = 0;
        while member < full {
            run(first.wrapping_add(member.wrapping_mul(step)));
            member = member.wrapping_add(1);
        }
    } else {
        intrinsics::rare();
        let mut position = first;
        loop {
            run(position);
            position = position.wrapping_add(step);
            if full == 1 || position > last || position >= end {
                return;
            }
        }
    }
}
