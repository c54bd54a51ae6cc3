//! Gives a recording another grid: the one that the runtime would choose for that region, on this GPU, with new limits.

use super::ptx;
use crate::audit::environment;
use crate::device::Device;
use crate::driver::Function;
use crate::launch::{Launch, Setup};
use crate::model::request::{Clauses, Numbering, Request, Site};
use crate::recording::{General, Planning, RELEASE, Recording};
use offload_kernels::contract::captures::Captures;
use offload_kernels::contract::geometry::{Extent, MAX_RANK, Needs};
use offload_kernels::contract::kernel::{Checks, Code, Kernel};
use offload_kernels::contract::teams::InnerLoop;
use offload_kernels::contract::tiling::Tiling;

pub(super) static SITE: Site = Site::new("the recording", 0, 0, "", &[]);

impl Recording {
    /// `function` is the recorded code, or the user's own. Gives the one that suits the new grid.
    pub(super) fn reshape(
        &mut self,
        device: &'static Device,
        function: Function,
        limits: [Option<u64>; 2],
        has_own_ptx: bool,
        notes: &mut String,
    ) -> Result<Function, String> {
        let planning = self.planning.take().ok_or_else(|| match &self.about.release {
            release if release != RELEASE => format!("only offload-replay {release} can give this file another grid"),
            _ => "it runs only in its recorded grid, since its region scans, pushes or leaves early, or another build has \
                  recorded it; record it under OFFLOAD_NUM_TEAMS or OFFLOAD_THREAD_LIMIT instead"
                .into(),
        })?;
        if !planning.is_sane() {
            return Err("it is corrupt: no launch has such a plan".into());
        }
        let Planning { extent, rank, needs, .. } = planning;
        let [num_teams, thread_limit] = [0, 1].map(|it| limits[it].or(planning.limits[it]).map(i128::from));
        let request = &Request {
            site: &SITE,
            key: [0; 2],
            has_placeholders: false,
            is_block: self.steps[0].is_cooperative,
            region: std::ptr::null(),
            extent: Extent(extent),
            iterations: self.about.iterations.max(1),
            numbering: &Numbering { rank, variables: [None; MAX_RANK] },
            needs,
            clauses: Clauses { num_teams, thread_limit, ..Clauses::new(false) },
            bindings: &[],
        };
        let rehearse = |function: Function, tiling| -> Result<(Launch, Setup), String> {
            let (kernel, function) = (planning.kernel(tiling), &*Box::leak(Box::new(function)));
            let launch = Launch { request, device, kernel, code: &kernel.code, function, order: None };
            let setup = launch.rehearse().map_err(|error| error.to_string())?;
            Ok((launch, setup))
        };
        let (mut launch, mut setup) = rehearse(function, planning.tiling)?;
        let walks = needs.partial_size + needs.bin_bytes > 0;
        if let Some(General { ptx, tiling }) = &planning.general
            && !walks
            && !setup.geometry.covers(request.extent, rank, &planning.tiling)
        {
            if has_own_ptx {
                return Err(
                    "the recorded code needs a grid that covers the loop, so `--ptx` does too; raise the limits".into(),
                );
            }
            *notes += "The recorded code needs a grid that covers the loop, so the kernel's general code runs.\n";
            (launch, setup) = rehearse(ptx::load(device, ptx, &self.steps)?, *tiling)?;
        }
        let parameters = self.steps[0].parameters.get(1..).unwrap_or_default();
        self.steps = environment::arrange(&launch, &setup, &mut self.memories, parameters);
        if !self.is_consistent()
            || ptx::entry(self.ptx()).is_none_or(|(_, sizes)| sizes[0] != self.steps[0].parameters[0].bytes.len())
        {
            return Err("its kernel is not of this release, and so cannot have another grid".into());
        }
        Ok(*launch.function)
    }
}

impl Planning {
    /// As much of the kernel as decides on a grid.
    fn kernel(&self, tiling: Tiling) -> &'static Kernel {
        Box::leak(Box::new(Kernel {
            key: [0; 2],
            name: c"",
            code: Code { ptx: c"", tiling, checks: Checks::None, local_array: false, proof: &[], unit_strides: &[] },
            proven: &[],
            captures: Captures { inline_bytes: 0, inline_values: &[], arrays: &[], exit: &[], shapes: &[], types: &[] },
            panics: &[],
            light: false,
            recursive: false,
            frame_bytes: self.frame_bytes,
            heaps: self.heaps,
            prints: false,
            exceptions: 0,
            teams: self.teams,
            inner_loops: Vec::from_iter((0..self.inner_loops).map(|_| InnerLoop { label: "", serial: None })).leak(),
            ordered_loops: &[],
            feature_caches: &[],
        }))
    }

    /// The planner divides by some of these, and multiplies others.
    fn is_sane(&self) -> bool {
        let (Needs { partial_size, bin_bytes, exchange_bytes, steps, .. }, small) = (self.needs, 1 << 30);
        let is_tiling = |it: &Tiling| {
            it.lead < 3 && [it.group, it.columns, it.block_width].iter().all(|it| (1..=1024).contains(it))
        };
        self.extent.iter().try_fold(1usize, |count, &each| count.checked_mul(each)).is_some_and(|count| count > 0)
            && (1..=MAX_RANK).contains(&self.rank)
            && partial_size.saturating_add(bin_bytes) <= Needs::SHARED_LIMIT
            && [exchange_bytes, self.frame_bytes].iter().all(|&bytes| bytes < small)
            && steps.max(self.inner_loops.try_into().unwrap_or(u32::MAX)) <= u16::MAX.into()
            && !self.limits.contains(&Some(0))
            && self.teams.is_none_or(|it| it.per_block > 0 && it.shared_bytes.max(it.global_bytes) < small)
            && is_tiling(&self.tiling)
            && self.general.as_ref().is_none_or(|general| is_tiling(&general.tiling))
    }
}
