//! A kernel's entry: one GPU thread's share of a region.

use crate::environment::{BlockOffset, Environment, FaultRecord};
use crate::geometry::{Point, WARP, outer_axis};
use crate::intrinsics::{self, barrier, block_index, block_size, grid_size, thread_index};
use crate::part::{Block, Part};
use crate::region::{Body, Region};
use crate::source::Source;
use core::any::TypeId;
use core::sync::atomic::Ordering::Relaxed;

/// Runs this thread's iterations, then its part in ending the launch. `K` keys the kernel.
///
/// # Safety
/// Only a kernel calls it, launched with the `Geometry` and `Environment` of a planned and bound region.
#[inline(never)]
pub unsafe extern "C" fn entry<K: 'static, const FLAGS: u32, S: Source, W: Part, F: Body<S, W>>(
    region: &Region<S, W, F>,
    environment: &Environment,
) {
    intrinsics::mark(const { &TypeId::of::<K>() }, FLAGS);
    outside_iterations();
    let (thread, threads) = thread_in_block(S::RANK);
    // SAFETY: the scratch lives as long as the launch.
    let locks = unsafe { &(*environment.scratch).locks };
    let block = Block { bins: intrinsics::shared_memory(), thread, threads, locks, on_gpu: true };
    let slots = block.bins.wrapping_add(if W::HAS_BINS { region.bin_bytes } else { 0 }).cast::<W::Partial>();
    let team = Team { parts: &region.parts, slots, block };

    let mut partial = region.parts.start();
    // SAFETY: the caller's promise. The barriers keep the steps of `Part` apart, and the grid visits each point once.
    unsafe {
        // A thread that panics exits at once, and must still leave a valid value for the others to combine.
        team.publish(partial);
        if W::HAS_BINS {
            region.parts.open(block);
            barrier();
        }
        iterate(region, &mut partial, block, environment.offset);
        outside_iterations();
        if W::HAS_BINS {
            barrier();
            region.parts.close(block);
        }
        team.conclude::<S>(partial, environment);
    }
}

#[inline(always)]
fn outside_iterations() {
    intrinsics::enter_iteration(FaultRecord::NO_ITERATION, 0, 0);
}

// These two are not generic, so that rustc instantiates them once and not for each region.
#[inline(always)]
fn thread_in_block(rank: usize) -> (usize, usize) {
    flatten(rank, |axis| thread_index(axis), |axis| block_size(axis))
}

#[inline(always)]
fn block_in_grid(rank: usize) -> (usize, usize) {
    flatten(rank, |axis| block_index(axis), |axis| grid_size(axis))
}

/// A position along the axes that a source of this rank uses as one number, and how many positions there are.
#[inline(always)]
fn flatten(rank: usize, index: impl Fn(u32) -> u32, size: impl Fn(u32) -> u32) -> (usize, usize) {
    let step = |(position, count): (usize, usize), axis| {
        (position.wrapping_add(count.wrapping_mul(index(axis) as usize)), count.wrapping_mul(size(axis) as usize))
    };
    match rank {
        1 => step((0, 1), 0),
        2 => step(step((0, 1), 0), 1),
        _ => step(step(step((0, 1), 0), 1), 2),
    }
}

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
/// As [`entry`], with the block open.
#[inline(always)]
unsafe fn iterate<S: Source, W: Part, F: Body<S, W>>(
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

    // One loop that carries from axis to axis. Given three, the optimiser would spend registers on making their
    // later turns cheap, and most threads have none.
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

/// The threads of a block, as they combine their partial results.
struct Team<'a, W: Part> {
    parts: &'a W,
    /// One for each thread, in shared memory.
    slots: *mut W::Partial,
    block: Block<'a>,
}

impl<W: Part> Team<'_, W> {
    const REDUCES: bool = size_of::<W::Partial>() > 0;

    /// # Safety
    /// No other thread is reading this one's slot.
    #[inline(always)]
    unsafe fn publish(&self, partial: W::Partial) {
        // SAFETY: `Geometry` leaves room for a slot for each thread.
        unsafe { self.slots.add(self.block.thread).write(partial) }
    }

    /// Combines the threads' values in a fixed order. Thread 0 gets the total.
    ///
    /// # Safety
    /// All threads of the block call it, and none is still reading a slot.
    #[inline(always)]
    unsafe fn combine(&self, mut partial: W::Partial) -> W::Partial {
        let Block { thread, threads, .. } = self.block;
        let mut half = (threads as u32).next_power_of_two() as usize / 2;
        let mut active = true;
        while half > 0 {
            if active {
                // SAFETY: the last round read only the slots of threads that are no longer active.
                unsafe { self.publish(partial) };
            }
            barrier();
            active = thread < half;
            if active && thread.wrapping_add(half) < threads {
                // SAFETY: that thread wrote its slot before the barrier, and will not write it again.
                self.parts.merge(&mut partial, unsafe { self.slots.add(thread.wrapping_add(half)).read() });
            }
            half /= 2;
        }
        partial
    }

    /// The last block to arrive combines all blocks' results in a fixed order, stores them and signals the host.
    ///
    /// # Safety
    /// All threads of the grid call it, once.
    #[inline(always)]
    unsafe fn conclude<S: Source>(&self, mut partial: W::Partial, environment: &Environment) {
        if !Self::REDUCES && environment.signal == 0 {
            return;
        }
        let Block { thread, threads, .. } = self.block;
        let (number, blocks) = block_in_grid(S::RANK);
        let partials = environment.partials.cast::<W::Partial>();
        // SAFETY: the environment has a partial for each block. Each is written before its block is counted, and
        // read only after all are, with a fence on either side of the count.
        unsafe {
            if Self::REDUCES {
                partial = self.combine(partial);
            } else {
                barrier();
            }
            if blocks > 1 {
                let mut last = false;
                if thread == 0 {
                    if Self::REDUCES {
                        partials.add(number).write(partial);
                    }
                    last = count_block(environment, blocks);
                }
                if !(if Self::REDUCES { intrinsics::barrier_any(last) } else { last }) {
                    return;
                }
                if Self::REDUCES {
                    partial = self.parts.start();
                    let mut other = thread;
                    while other < blocks {
                        self.parts.merge(&mut partial, partials.add(other).read());
                        other = other.wrapping_add(threads);
                    }
                    partial = self.combine(partial);
                }
            }
            if thread == 0 {
                self.parts.finish(partial, Some(environment.results));
                if environment.signal != 0 {
                    intrinsics::fence_system();
                    (*environment.report).done.as_ptr().write_volatile(environment.signal);
                }
            }
        }
    }
}

/// Counts this block as ended, and tells whether it is the last.
///
/// # Safety
/// One thread of each block calls it, once.
#[inline(always)]
unsafe fn count_block(environment: &Environment, blocks: usize) -> bool {
    // SAFETY: the scratch lives as long as the launch.
    let done = unsafe { &(*environment.scratch).blocks_done };
    intrinsics::fence_device();
    let last = done.fetch_add(1, Relaxed) as usize == blocks.wrapping_sub(1);
    if last {
        intrinsics::fence_device();
        done.store(0, Relaxed);
    }
    last
}
