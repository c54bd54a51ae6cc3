//! Chooses a launch's grid.

use super::Launch;
use crate::device::Device;
use crate::model::request::Request;
use offload_kernels::contract::geometry::{Geometry, Limits};

fn thread_limit(request: &Request, device: &Device) -> u64 {
    least(request.clauses.thread_limit, device.settings.thread_limit)
}

fn least(clause: Option<i128>, setting: Option<u64>) -> u64 {
    clause.and_then(|limit| u64::try_from(limit).ok()).unwrap_or(u64::MAX).min(setting.unwrap_or(u64::MAX))
}

impl Launch<'_> {
    pub(super) fn geometry(&self) -> Geometry {
        let Self { request, device, function, .. } = *self;
        let blocks = least(request.clauses.num_teams, device.settings.num_teams);
        let limits = Limits {
            threads: thread_limit(request, device).min(function.block_threads.into()) as u32,
            blocks,
            multiprocessors: device.properties.multiprocessors,
            resident_threads: function.resident_threads,
        };
        Geometry::new(request.extent, request.numbering.rank, self.kernel.group, request.needs, limits)
    }

    /// Whether the kernel takes only microseconds: its body is light, and the GPU runs all iterations in one wave.
    pub(super) fn is_brief(&self, geometry: &Geometry) -> bool {
        let threads = geometry.blocks().saturating_mul(geometry.block.iter().product::<u32>().into());
        self.kernel.light && self.request.iterations <= self.device.properties.resident_threads.min(threads as usize)
    }
}
