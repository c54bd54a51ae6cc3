//! Chooses a launch's grid.

use super::Launch;
use crate::device::Device;
use crate::model::request::Request;
use offload_kernels::contract::geometry::{Geometry, Limits, WARP};

/// The frames and heaps of one launch's threads take at most one part in so many of the GPU's memory, and so does its teams' memory.
pub(super) const SHARE_OF_MEMORY: usize = 32;

pub(super) fn num_teams(request: &Request, device: &Device) -> u64 {
    least(request.clauses.num_teams, device.settings.num_teams)
}

pub(super) fn thread_limit(request: &Request, device: &Device) -> u64 {
    least(request.clauses.thread_limit, device.settings.thread_limit)
}

fn least(clause: Option<i128>, setting: Option<u64>) -> u64 {
    clause.and_then(|limit| u64::try_from(limit).ok()).unwrap_or(u64::MAX).min(setting.unwrap_or(u64::MAX))
}

impl Launch<'_> {
    pub(super) fn geometry(&self) -> Geometry {
        let Self { device, function, kernel, .. } = *self;
        if let Some(teams) = kernel.teams {
            return self.team_geometry(teams);
        }
        let Some(frames) = (device.properties.memory / SHARE_OF_MEMORY).checked_div(self.thread_bytes()) else {
            return self.cover(self.limits());
        };
        let resident = u64::from(device.properties.multiprocessors) * u64::from(function.resident_threads);
        self.geometry_within(resident.min(frames.max(1) as u64))
    }

    /// A grid of at most so many threads, which is not 0, in blocks small enough for each multiprocessor to get one.
    pub(super) fn geometry_within(&self, most: u64) -> Geometry {
        let limits = self.limits();
        let share = 1 << (most / u64::from(limits.multiprocessors)).max(WARP).ilog2();
        let threads = u64::from(limits.threads).min(share).min(most);
        self.cover(Limits { threads: threads as u32, blocks: limits.blocks.min(most / threads), ..limits })
    }

    fn limits(&self) -> Limits {
        let Self { request, device, function, .. } = *self;
        Limits {
            threads: thread_limit(request, device).min(function.block_threads.into()) as u32,
            blocks: num_teams(request, device),
            multiprocessors: device.properties.multiprocessors,
            resident_threads: function.resident_threads,
        }
    }

    fn cover(&self, limits: Limits) -> Geometry {
        let request = self.request;
        if request.needs.steps > 0 {
            return self.step_geometry(limits);
        }
        if let Some(order) = self.order {
            return self.ordered_geometry(order.form, limits);
        }
        Geometry::new(request.extent, request.numbering.rank, &self.code.tiling, request.needs, limits)
    }

    /// Whether the kernel takes only microseconds: its body is light, and the GPU runs all iterations in one wave.
    pub(super) fn is_brief(&self, geometry: &Geometry) -> bool {
        let threads = geometry.threads();
        self.kernel.light && self.request.iterations <= self.device.properties.resident_threads.min(threads as usize)
    }
}
