//! Describes a launch for the summary.

use super::Launch;
use crate::device::Watch;
use crate::trace::{Facts, Figures};
use offload_kernels::contract::binding::{ArrayBinding, Binding, Home};
use offload_kernels::contract::geometry::Geometry;

impl Launch<'_> {
    #[cold]
    pub(super) fn watch(&self, geometry: &Geometry) -> Box<Watch> {
        let Self { request, device, kernel, code, function, .. } = *self;
        let multiprocessors = u64::from(device.properties.multiprocessors);
        let resident = multiprocessors * u64::from(function.resident_threads);
        let figures = Figures {
            registers: function.registers,
            local_bytes: function.local_bytes as usize + kernel.frame_bytes,
            local_array: code.local_array,
            occupancy: 100 * resident / device.properties.resident_threads as u64,
            checks: code.checks,
            shared_bytes: kernel.teams.map(|teams| teams.shared_bytes + geometry.shared_bytes),
        };
        // Only the tags of `shared` are zeroed, and they have no size if nothing is checked.
        let shared = request.bindings.iter().filter_map(|binding| match *binding {
            Binding::Array(ArrayBinding { name, home: Home::Zeroed, size: 1.., .. }) => Some(name),
            _ => None,
        });
        let facts = Facts {
            figures,
            shared: shared.collect(),
            iterations: request.iterations as u64,
            enough: match kernel.teams {
                Some(_) if request.is_block => 0,
                Some(_) => multiprocessors,
                None if request.needs.steps > 0 => 0,
                None => multiprocessors * u64::from(Geometry::BLOCK_THREADS),
            },
            given_up: 0,
            team_sizes: request.is_block.then(|| (geometry.threads(), 1)).into_iter().collect(),
            inner_loops: [kernel.inner_loops, kernel.ordered_loops],
            could_have_teams: kernel.teams.is_none() && self.order.is_none(),
        };
        Box::new(Watch::new(device, facts, (code.tiling.group * code.tiling.columns).into()))
    }
}
