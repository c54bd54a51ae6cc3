//! A region with steps, such as a sort: one plan, whose kernel is launched once for each step.

use super::Launch;
use super::plan::Plan;
use crate::driver::{Result, Stream};
use offload_kernels::contract::environment::Environment;
use offload_kernels::contract::geometry::{Geometry, Limits};

/// The blocks for each multiprocessor. It is a multiple of the numbers that one is likely to hold at once.
const BLOCKS_EACH: u64 = 12;

impl Launch<'_> {
    /// Full blocks, and at most as many as the extent says. Where there are frames or heaps, `limits` bound the threads in all.
    #[cold]
    pub(super) fn step_geometry(&self, limits: Limits) -> Geometry {
        let threads = Geometry::BLOCK_THREADS;
        let allowed = match self.thread_bytes() {
            0 => limits.blocks,
            _ => (limits.blocks.saturating_mul(limits.threads.into()) / u64::from(threads)).max(1),
        };
        let blocks = allowed.min(BLOCKS_EACH * u64::from(limits.multiprocessors)).min(self.request.extent.0[0] as u64);
        let shared_bytes = self.request.needs.bin_bytes;
        Geometry { grid: [blocks as u32, 1, 1], block: [threads, 1, 1], shared_bytes, partial_bytes: 0 }
    }
}

impl Plan {
    /// # Safety
    /// The first step is on the stream with this environment, and the plan's memory outlives the stream's work.
    #[cold]
    pub unsafe fn enqueue_later_steps(&mut self, first: Environment, stream: Stream) -> Result<()> {
        (1..u16::try_from(self.steps).expect("a region has few steps")).try_for_each(|step| {
            let environment = Environment { step, ..first };
            let parameters = self.captures.parameters(&environment);
            // SAFETY: the parameters name the same memory as the first step's.
            unsafe { self.device.context.launch(self.function, &self.geometry, stream, parameters) }
        })
    }
}
