//! The end of a launch: the reduction across threads and blocks, and the signal to the host.

use crate::contract::environment::Environment;
use crate::intrinsics::{self, barrier, block_index, block_size, grid_size, thread_index};
use crate::sink::{Block, Blocks, Sink};
use crate::source::Source;
use core::sync::atomic::Ordering::Relaxed;

/// The threads of a block, as they combine their partial results.
pub(super) struct BlockReduction<'a, W: Sink> {
    pub sinks: &'a W,
    /// A partial result for each thread, in shared memory.
    pub slots: *mut W::Partial,
    pub block: Block<'a>,
}

impl<W: Sink> BlockReduction<'_, W> {
    const REDUCES: bool = size_of::<W::Partial>() > 0;

    /// Stores this thread's partial result where the block's other threads can read it.
    ///
    /// # Safety
    /// No other thread is reading this one's slot.
    #[inline(always)]
    pub unsafe fn publish(&self, partial: W::Partial) {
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
                self.sinks.merge(&mut partial, unsafe { self.slots.add(thread.wrapping_add(half)).read() });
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
    pub unsafe fn conclude<S: Source>(&self, mut partial: W::Partial, environment: &Environment) {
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
                    partial = self.sinks.start();
                    let mut other = thread;
                    while other < blocks {
                        self.sinks.merge(&mut partial, partials.add(other).read());
                        other = other.wrapping_add(threads);
                    }
                    partial = self.combine(partial);
                }
            }
            if thread == 0 {
                self.sinks.finish(partial, Some(environment.results));
                if environment.signal != 0 {
                    intrinsics::fence_system();
                    (*environment.report).done.as_ptr().write_volatile(environment.signal);
                }
            }
        }
    }
}

/// The memory through which blocks exchange their bins follows their partial results.
#[inline(always)]
pub(super) fn blocks<W: Sink>(rank: usize, environment: &Environment) -> Blocks {
    let (number, count) = block_in_grid(rank);
    let end = size_of::<W::Partial>().wrapping_mul(count).wrapping_add(Blocks::ALIGN - 1) & !(Blocks::ALIGN - 1);
    Blocks { number, count, exchange: environment.partials.wrapping_add(end) }
}

/// Counts this block as ended, and tells whether it is the last.
///
/// # Safety
/// One thread of each block calls it, once.
#[inline(always)]
unsafe fn count_block(environment: &Environment, blocks: usize) -> bool {
    // SAFETY: the sync words live as long as the launch.
    let done = unsafe { &(*environment.sync).blocks_done };
    intrinsics::fence_device();
    let last = done.fetch_add(1, Relaxed) as usize == blocks.wrapping_sub(1);
    if last {
        intrinsics::fence_device();
        done.store(0, Relaxed);
    }
    last
}

// This and `block_in_grid` are not generic, so that rustc instantiates them once and not for each region.
#[inline(always)]
pub(super) fn thread_in_block(rank: usize) -> (usize, usize) {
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
