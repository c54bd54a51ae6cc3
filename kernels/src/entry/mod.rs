//! A kernel's entry: one GPU thread's share of a region.

mod combine;
mod iterate;
pub mod ordered;
mod teams;

use crate::contract::environment::{Environment, FaultRecord};
use crate::intrinsics::{self, barrier, flags, team};
use crate::region::{Body, Region};
use crate::sink::{Block, Sink};
use crate::source::Source;
use combine::{BlockReduction, thread_in_block};
use core::any::TypeId;
use core::sync::atomic::Ordering::Relaxed;
use iterate::iterate;

/// Runs this thread's iterations, then its share of ending the launch. `K` keys the kernel.
///
/// # Safety
/// Only a kernel calls it, launched with the `Geometry` and `Environment` of a planned and bound region.
#[inline(never)]
pub unsafe extern "C" fn entry<K: 'static, const FLAGS: u32, S: Source, W: Sink, F: Body<S, W>>(
    region: &Region<S, W, F>,
    environment: &Environment,
) {
    intrinsics::mark(const { &TypeId::of::<K>() }, FLAGS);
    outside_iterations();
    let (thread, threads) = thread_in_block(S::RANK);
    // SAFETY: the sync words live as long as the launch.
    let versions = Some(unsafe { &(*environment.sync).versions });
    let block = Block { bins: intrinsics::shared_memory(), thread, threads, versions, touches: None, on_gpu: true };
    if const { FLAGS & flags::BLOCK != 0 } {
        // SAFETY: the block is the only iteration, and all of its kernel is outer code.
        return unsafe { region.for_thread().run([0; 4], &mut region.sinks.start(), block) };
    }
    if const { FLAGS & flags::STEPS != 0 } {
        // SAFETY: the sync words live as long as the launch. The body of such a region expects the whole grid.
        return unsafe {
            if (*environment.sync).fault_claimed.load(Relaxed) == 0 {
                region.for_thread().run([environment.step as usize, 0, 0, 0], &mut region.sinks.start(), block);
            }
        };
    }
    let slots = block.bins.wrapping_add(if W::HAS_BINS { region.bin_bytes } else { 0 }).cast::<W::Partial>();
    let reduction = BlockReduction { sinks: &region.sinks, slots, block };

    let mut partial = region.sinks.start();
    // SAFETY: the region is planned and bound, and all threads of its grid come here. The barriers keep `open`, the
    // iterations and `close` apart, and the grid visits each point once.
    unsafe {
        // A thread that panics exits at once, and must still leave a valid value for the others to combine.
        reduction.publish(partial);
        if W::HAS_BINS {
            region.sinks.open(block);
            barrier();
        }
        if team::is_used() {
            teams::iterate(region, &mut partial, block, environment);
        } else {
            iterate(region, &mut partial, block, environment);
        }
        outside_iterations();
        if W::HAS_BINS {
            barrier();
            region.sinks.close(block, combine::blocks::<W>(S::RANK, environment));
        }
        reduction.conclude::<S>(partial, environment);
    }
}

#[inline(always)]
fn outside_iterations() {
    intrinsics::enter_iteration(FaultRecord::NO_ITERATION, 0, 0);
}
