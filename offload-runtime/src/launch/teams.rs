//! Chooses the grid of a kernel whose iterations get teams, and finds the teams' memory.
//!
//! The host cannot know the inner loops' lengths, so the kernel sizes each team itself. The host only sizes the blocks,
//! and says how many iterations each takes at a time.

use super::Launch;
use super::plan::Plan;
use super::shape::{SHARE_OF_MEMORY, num_teams, thread_limit};
use crate::device::bytes;
use crate::driver::Result;
use offload_kernels::contract::geometry::{Geometry, WARP};
use offload_kernels::contract::teams::{TeamLaunch, Teams};

/// The shared memory that a block may have on every GPU.
const SHARED_BYTES: usize = 48 << 10;
/// Each place for a block on the GPU should get so many batches, for long and short ones to even out.
const WAVES: u64 = 4;
/// `TeamLaunch::long`, usually and where a batch has too few iterations for all of the block's warps.
const LONG: u32 = 2048;
const LONG_BESIDE_IDLE_WARPS: u32 = 256;
/// What the team of an iteration gets for checking `shared` arrays.
const SCRATCH_BYTES: usize = 2 << 20;
/// The team of a marked block gets one part in so many of the GPU's memory.
const SCRATCH_SHARE: usize = 256;

fn power_of_two_within(most: u64) -> u64 {
    1 << most.max(1).ilog2()
}

impl Launch<'_> {
    pub(super) fn team_geometry(&self, teams: Teams) -> Geometry {
        let Self { request, device, function, .. } = *self;
        let (needs, multiprocessors) = (request.needs, u64::from(device.properties.multiprocessors));
        let budget = device.properties.memory / SHARE_OF_MEMORY;
        let with_frames = budget.checked_div(self.thread_bytes()).map_or(u64::MAX, |threads| threads.max(1) as u64);
        let room = SHARED_BYTES.saturating_sub(teams.shared_bytes + needs.bin_bytes);
        let with_partials = room.checked_div(needs.partial_size).map_or(u64::MAX, |threads| threads as u64);
        let allowed = [thread_limit(request, device), function.most_threads.into(), with_partials];
        let allowed = allowed.into_iter().fold((with_frames / multiprocessors).max(WARP).min(with_frames), u64::min);

        // Few iterations fill the GPU only with large teams.
        let wanted = (self.resident_threads() / request.iterations as u64).next_power_of_two();
        // Where a block has one team, several small ones keep a multiprocessor busy while one of them waits.
        let least = Geometry::BLOCK_THREADS / if teams.per_block == 1 { 2 } else { 1 };
        let wanted = if request.is_block { u64::MAX } else { wanted.max(least.into()) };
        let threads = power_of_two_within(allowed.min(wanted).min(Teams::BLOCK_THREADS.into()));

        let reduces = needs.partial_size + needs.bin_bytes > 0;
        let own_bytes = teams.global_bytes + self.scratch_bytes(teams) + self.team_heap_bytes();
        let blocks = if request.is_block {
            // All must be on the GPU at once, and each more makes its barrier slower.
            multiprocessors
        } else if reduces || own_bytes + self.thread_bytes() > 0 {
            let with_memory = budget.checked_div(own_bytes).map_or(u64::MAX, |blocks| blocks as u64);
            self.batches(threads).min(self.resident_blocks(threads)).min(with_memory)
        } else {
            self.batches(threads).min(i32::MAX as u64)
        };
        let blocks = blocks.min(num_teams(request, device)).min(with_frames / threads).max(1);
        Geometry {
            grid: [blocks as u32, 1, 1],
            block: [threads as u32, 1, 1],
            shared_bytes: needs.bin_bytes + needs.partial_size * threads as usize,
            partial_bytes: needs.partial_bytes(blocks as usize),
        }
    }

    /// Completes the plan's `TeamLaunch`.
    pub(super) fn plan_teams(&self, teams: Teams, plan: &mut Plan) -> Result<()> {
        let (blocks, threads) = (plan.geometry.grid[0] as usize, plan.geometry.block[0]);
        let scratch_bytes = self.scratch_bytes(teams);
        let own_bytes = teams.global_bytes + scratch_bytes;
        let size = if self.request.is_block { own_bytes + 2 * blocks * Teams::SLOT_BYTES } else { own_bytes * blocks };
        if size > 0 {
            plan.team_memory = plan.transfers.allocations.own(self.device.allocate(bytes(size))?);
        }
        let (batch, least_size) = (self.batch(threads.into()) as u32, (threads / teams.per_block).max(1));
        let fills_warps = u64::from(batch) * WARP >= threads.into();
        let long = match (u64::from(least_size) > WARP, fills_warps) {
            (true, _) => 1,
            (false, false) => LONG_BESIDE_IDLE_WARPS,
            (false, true) => LONG,
        };
        // Later loops likely read a row again, and fewer rows at a time are likelier to be in a cache still.
        let keeps_even = long > LONG_BESIDE_IDLE_WARPS && self.kernel.inner_loops.len() == 1;
        plan.teams = TeamLaunch { scratch_bytes, batch, least_size, long, keeps_even, ..TeamLaunch::NONE };
        Ok(())
    }

    fn scratch_bytes(&self, teams: Teams) -> usize {
        match (teams.has_scratch, self.request.is_block) {
            (false, _) => 0,
            (true, false) => SCRATCH_BYTES,
            (true, true) => (self.device.properties.memory / SCRATCH_SHARE).next_multiple_of(Teams::ALIGN),
        }
    }

    fn resident_threads(&self) -> u64 {
        u64::from(self.device.properties.multiprocessors) * u64::from(self.function.resident_threads)
    }

    fn resident_blocks(&self, threads: u64) -> u64 {
        (self.resident_threads() / threads.max(WARP)).clamp(1, num_teams(self.request, self.device).max(1))
    }

    /// `TeamLaunch::batch`, for blocks of so many threads.
    fn batch(&self, threads: u64) -> u64 {
        let (iterations, places) = (self.request.iterations as u64, self.resident_blocks(threads));
        let (many, warps) = (iterations / (places * WAVES), threads.div_ceil(WARP));
        if many >= warps { power_of_two_within(many.min(threads)) } else { iterations.div_ceil(places).min(warps) }
    }

    fn batches(&self, threads: u64) -> u64 {
        (self.request.iterations as u64).div_ceil(self.batch(threads))
    }
}
