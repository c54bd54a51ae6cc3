//! One thread's walk over the grid of iterations.

use crate::contract::environment::{BlockOffset, Environment};
use crate::contract::geometry::{WARP, outer_axis};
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
    environment: &Environment,
) {
    let offset = environment.offset;
    // SAFETY: the copy ends with this function.
    let region = unsafe { region.for_thread() };
    let extent = region.source.extent();
    let mut run = |[x, y, z]: [u64; 3]| {
        intrinsics::enter_iteration(x, y, z);
        let at = if const { S::RANK == 4 } { extent.point([x, y, z]) } else { [x as usize, y as usize, z as usize, 0] };
        let position = |axis: usize| if axis < S::RANK { intrinsics::position(axis as u32, at[axis]) } else { 0 };
        let at = [position(0), position(1), position(2), position(3)];
        // SAFETY: the loops below stay inside the extent, and no two threads share a point.
        unsafe { region.run(at, partial, block) }
    };

    // The optimiser computes all that it can before a loop, and keeps it in registers. So where it can, the walk goes.
    let runs_once = const { size_of::<W::Partial>() == 0 && !W::HAS_BINS } && intrinsics::runs_once();

    if const { S::RANK == 1 } {
        let (mut thread, threads) = along(0, S::RANK, offset);
        let width = extent.0[0] as u64;
        let group = group_for(threads, width);
        loop {
            let first = (thread & !(WARP - 1)).wrapping_mul(group) | (thread % WARP);
            if first >= width {
                return;
            }
            let group = Group { size: group, first, step: WARP, end: width, columns: 1 };
            run_group::<false>(group, environment, |_, x| run([x, 0, 0]));
            if runs_once {
                return;
            }
            thread = thread.wrapping_add(threads);
        }
    }

    // One loop walks all axes, and carries from each to the next. Given three nested loops, the optimiser would spend
    // registers on making their later iterations cheap, though most threads run only one.
    let depth = extent.0[2].wrapping_mul(extent.0[3]);
    let [width, height, depth] = led(S::RANK, extent.0[0] as u64, extent.0[1] as u64, depth as u64);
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
        let (across, most) = (along(0, S::RANK, offset).1, u64::from(intrinsics::group_columns()));
        let columns = members(x, across, width, most);
        run_group::<true>(Group { size: group, first: y, step: 1, end: height, columns }, environment, |column, y| {
            run(led(S::RANK, x.wrapping_add(column.wrapping_mul(across)), y, z));
        });
        if runs_once {
            return;
        }
        x = x.wrapping_add(across.wrapping_mul(most));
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

/// Takes coordinates from the grid's axes to the loops', or back.
#[inline(always)]
fn led(rank: usize, x: u64, y: u64, z: u64) -> [u64; 3] {
    let along = |axis| intrinsics::coordinate(axis, x, y, z);
    [along(0), along(1), if rank == 2 { z } else { along(2) }]
}

/// How many positions a thread takes at a time. A small loop gets a thread for each, so that none waits for another.
#[inline(always)]
fn group_for(threads: u64, positions: u64) -> u64 {
    if (threads >= positions) & !intrinsics::is_jammed() { 1 } else { u64::from(intrinsics::group_size()) }
}

/// How many positions, `step` apart from `first`, lie below `end` as that does; but no more than `most`.
#[inline(always)]
fn members(first: u64, step: u64, end: u64, most: u64) -> u64 {
    let further = end.wrapping_sub(1).wrapping_sub(first).checked_div(step).unwrap_or(0);
    further.min(most.wrapping_sub(1)).wrapping_add(1)
}

/// Up to `size` positions, `step` apart, from `first`, which is below `end`. Each has so many `columns`.
struct Group {
    size: u64,
    first: u64,
    step: u64,
    end: u64,
    columns: u64,
}

/// Calls `run` with each column and position. Without `COLUMNS` there is one column.
#[inline(always)]
fn run_group<const COLUMNS: bool>(group: Group, environment: &Environment, mut run: impl FnMut(u64, u64)) {
    let Group { size, first, step, end, columns } = group;
    let full = u64::from(intrinsics::group_size());
    let last = first.wrapping_add(size.wrapping_sub(1).wrapping_mul(step));
    // Each loop also tests its constant, so that the builder's choice of 1 removes it.
    let ends_row = |column| !COLUMNS || (intrinsics::group_columns() == 1) | (column >= columns);
    let (mut row, mut column) = (0u64, 0u64);
    let is_jammed = COLUMNS && intrinsics::is_jammed();
    let is_partial = || !is_jammed & ((size != full) | (last >= end));
    if intrinsics::speculate() {
        if is_partial() {
            intrinsics::give_up();
        }
        let rows = if is_jammed { members(first, step, end, full) } else { full };
        loop {
            intrinsics::member(1);
            loop {
                if COLUMNS {
                    intrinsics::member(0);
                }
                run(column, first.wrapping_add(row.wrapping_mul(step)));
                column = column.wrapping_add(1);
                if ends_row(column) {
                    break;
                }
            }
            (row, column) = (row.wrapping_add(1), 0);
            if (full == 1) | (row >= rows) {
                return;
            }
        }
    } else {
        intrinsics::rare();
        // SAFETY: the counts are the launch's.
        unsafe { intrinsics::count_give_up(environment.give_ups.cast(), !is_partial()) };
        let mut position = first;
        loop {
            loop {
                run(column, position);
                column = column.wrapping_add(1);
                if ends_row(column) {
                    break;
                }
            }
            (position, column) = (position.wrapping_add(step), 0);
            if full == 1 || position > last || position >= end {
                return;
            }
        }
    }
}
