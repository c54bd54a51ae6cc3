//! The entry of an ordered region: one warp's share of a stage.

mod ends;
mod exchange;
mod memory;
mod run;

use super::combine::{self, BlockReduction, thread_in_block};
use super::outside_iterations;
use crate::contract::environment::Environment;
use crate::contract::geometry::WARP;
use crate::contract::ordered::{Exit, Form, GROUP, Pass, Stage};
use crate::intrinsics::{self, barrier, block_index, block_size, flags, grid_size, lane, thread_index};
use crate::ordered::{Joined, Ordered, OrderedBody, Outputs, Scans, Totals};
use crate::sink::{Block, Sink};
use crate::source::Source;
use core::any::TypeId;
use ends::Ends;
use exchange::Exchange;
use memory::Memory;
use run::Warp;

/// What the runtime must know to launch [`entry`].
pub const fn form<W: Sink, R: Scans, O: Outputs, X>() -> Form {
    Form {
        scans: R::ANY,
        has_outputs: O::ANY,
        pushed_bytes: O::PUSHED_BYTES,
        exchange_bytes: exchange::bytes::<R, O, X>(),
        leaves: Exit::<X>::IS_POSSIBLE,
        memory: |capacity| Memory::<W, R, O>::at(0, capacity).end,
    }
}

/// Does this thread's share of `region.pass`. `K` keys the kernel.
///
/// # Safety
/// Only a kernel calls it, in blocks of whole warps along x. The region is planned and bound, and the launches follow
/// `contract::ordered`. All launches of `Stage::Run` have the same grid.
#[inline(never)]
pub unsafe extern "C" fn entry<K: 'static, const FLAGS: u32, S, W, R, O, X, F>(
    region: &Ordered<S, W, R, O, X, F>,
    environment: &Environment,
) where
    S: Source,
    W: Sink,
    R: Scans,
    O: Outputs,
    F: OrderedBody<S, W, R, O, X>,
{
    intrinsics::mark(const { &TypeId::of::<K>() }, const { FLAGS | flags::ORDERED });
    outside_iterations();
    let (thread, threads) = thread_in_block(1);
    // SAFETY: the sync words live as long as the launch.
    let sync = unsafe { &*environment.sync };
    let bins = intrinsics::shared_memory();
    let block = Block { bins, thread, threads, versions: Some(&sync.versions), touches: None, on_gpu: true };
    let Ordered { scans, outputs, sinks, pass, .. } = region;
    let (memory, ends) = (Memory::<W, R, O>::at(pass.memory, pass.capacity), Ends::new(sync));
    let bin_bytes = if W::HAS_BINS { region.bin_bytes } else { 0 };
    let warp = || {
        let exchange = Exchange::at(bins, bin_bytes.wrapping_add(threads.wrapping_mul(size_of::<W::Partial>())));
        Warp { region: region.for_thread(), memory: &memory, ends, block, exchange, results: environment.results }
    };

    // SAFETY: each stage reads only what those before it have stored for the iterations that count, and each tile or
    // group has one warp.
    unsafe {
        match pass.stage {
            Stage::Run => {
                let reduction = BlockReduction { sinks, slots: bins.wrapping_add(bin_bytes).cast(), block };
                let number = (block_index(0) as usize).wrapping_mul(threads).wrapping_add(thread);
                let kept = memory.partials.wrapping_add(number);
                let mut partial = if pass.batch > 0 { kept.read() } else { sinks.start() };
                reduction.publish(partial);
                if W::HAS_BINS {
                    sinks.open(block);
                    barrier();
                }
                warp().run(&mut partial);
                outside_iterations();
                if W::HAS_BINS {
                    barrier();
                    sinks.close(block, combine::blocks::<W>(1, environment));
                }
                if pass.is_last { reduction.conclude::<S>(partial, environment) } else { kept.write(partial) }
            }
            Stage::Sum if R::ANY => warp().sum(),
            Stage::GroupSums if R::ANY => store_groups(scans, &memory.sums, pass, ends),
            Stage::GroupOutputs if O::ANY => store_groups(outputs, &memory.outputs, pass, ends),
            Stage::Count if O::ANY && !ends.any() => each_of_warp(1, |_| {
                let total = memory.outputs.before(outputs, tiles(pass));
                if lane() == 0 {
                    outputs.report(total, environment.results);
                }
                true
            }),
            Stage::Gather if O::PUSHED_BYTES > 0 => each_of_warp(tiles(pass), |tile| {
                let (before, own) = (memory.outputs.before(outputs, tile), memory.outputs.tiles.add(tile).read());
                outputs.gather(before, own, memory.staging(tile), pass.capacity.tile);
                true
            }),
            _ => {}
        }
    }
}

/// Stores the total of each whole group, up to the first iteration that has ended.
///
/// # Safety
/// As [`entry`], in the stage after the one that stores these totals for the tiles.
#[inline(always)]
unsafe fn store_groups<J: Joined>(joined: &J, totals: &Totals<J>, pass: &Pass, ends: Ends) {
    each_of_warp(tiles(pass) / GROUP, |group| {
        let tiles = group.wrapping_add(1).wrapping_mul(GROUP);
        let next = pass.start.wrapping_add(tiles.saturating_mul(pass.capacity.tile).min(pass.len));
        if ends.any_before(next) {
            return false;
        }
        intrinsics::enter_iteration(next.wrapping_sub(1) as u64, 0, 0);
        // SAFETY: no iteration of the group has ended, so each of its tiles has a total.
        unsafe { totals.store_group(joined, group) };
        true
    });
}

/// How many tiles the batch has.
#[inline(always)]
fn tiles(pass: &Pass) -> usize {
    pass.len.div_ceil(pass.capacity.tile.max(1))
}

/// Visits this warp's numbers below `count`, in order, until `visit` gives `false`.
#[inline(always)]
fn each_of_warp(count: usize, mut visit: impl FnMut(usize) -> bool) {
    let each = block_size(0) as usize / WARP as usize;
    let warps = (grid_size(0) as usize).wrapping_mul(each);
    let mut number =
        (block_index(0) as usize).wrapping_mul(each).wrapping_add(thread_index(0) as usize / WARP as usize);
    while number < count && visit(number) {
        number = number.wrapping_add(warps);
    }
}
