//! The memory that each thread of a launch has to itself: its frame and its heap. The teams' heaps lie beside those.

use super::Launch;
use super::plan::Plan;
use crate::driver::{Error, ErrorKind, Result};
use offload_kernels::contract::heap::Heaps;
use std::alloc::Layout;

impl Launch<'_> {
    /// What each thread of the grid takes.
    #[inline]
    pub(super) fn thread_bytes(&self) -> usize {
        self.kernel.frame_bytes + self.kernel.heaps.thread_bytes(self.device.settings.heap_grains)
    }

    /// What each team's heap takes.
    pub(super) fn team_heap_bytes(&self) -> usize {
        self.kernel.heaps.team_bytes(self.device.settings.heap_grains)
    }

    /// Finds that memory, and makes do with fewer threads if it is short.
    #[cold]
    pub(super) fn plan_threads_memory(&self, plan: &mut Plan) -> Result<()> {
        let (frame, heaps) = (self.kernel.frame_bytes, self.kernel.heaps);
        let align = if frame > 0 { 1 << frame.trailing_zeros() } else { Heaps::LINE };
        // The bits of a reduction into a single value depend on the grid, and must repeat. An inner loop may have one.
        let may_shrink = self.request.needs.partial_size == 0 && self.kernel.teams.is_none() && !self.has_stages();
        loop {
            let threads = plan.geometry.threads() as usize;
            let teams = if self.request.is_block { 1 } else { plan.geometry.blocks() as usize };
            let of_heaps = threads * (self.thread_bytes() - frame) + teams * self.team_heap_bytes();
            let of_heaps = of_heaps.next_multiple_of(align);
            let layout = Layout::from_size_align(of_heaps + threads * frame, align);
            match self.device.allocate(layout.expect("the grid has been cut to a share of the GPU's memory")) {
                Ok(memory) => {
                    plan.frames = plan.transfers.allocations.own(memory).offset(of_heaps);
                    return Ok(());
                }
                Err(error) if error.kind != ErrorKind::OutOfMemory => return Err(error),
                Err(_) if threads > 1 && may_shrink => plan.geometry = self.geometry_within(threads as u64 / 2),
                Err(error) if heaps == Heaps::NONE => return Err(error),
                Err(error) => {
                    let advice = "a lower OFFLOAD_HEAP_SIZE or `num_teams` makes them smaller";
                    return Err(Error::new(
                        error.kind,
                        format!("{error}; the region's heaps take {of_heaps} bytes, and {advice}"),
                    ));
                }
            }
        }
    }
}
