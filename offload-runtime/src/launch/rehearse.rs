//! Works out a launch's grid and its threads' memory, for a recording, and launches nothing.

use super::Launch;
use super::plan;
use crate::device::AnyAllocation;
use crate::driver::Result;
use offload_kernels::contract::geometry::Geometry;
use offload_kernels::contract::heap::Heaps;
use offload_kernels::contract::teams::TeamLaunch;

/// The part of a plan that follows from the grid.
pub(crate) struct Setup {
    pub geometry: Geometry,
    /// It has no memory yet.
    pub teams: TeamLaunch,
    pub team_bytes: usize,
    /// What lies below `Environment::frames`.
    pub heap_bytes: usize,
}

impl Launch<'_> {
    /// It uses nothing of the request's region.
    pub fn rehearse(&self) -> Result<Setup> {
        let mut plan = self.blank_plan();
        if self.kernel.frame_bytes > 0 || self.kernel.heaps != Heaps::NONE {
            self.plan_threads_memory(&mut plan)?;
        }
        plan.transfers.allocations.owned.clear();
        self.kernel.teams.map_or(Ok(()), |teams| self.plan_teams(teams, &mut plan))?;
        let team_bytes = plan.transfers.allocations.owned.iter().map(AnyAllocation::size).sum();
        let setup = Setup { geometry: plan.geometry, teams: plan.teams, team_bytes, heap_bytes: plan.frames.offset };
        plan::recycle(plan.captures);
        Ok(setup)
    }
}
