//! Works out all that a launch needs, and puts nothing on the region's stream.
//!
//! Planning takes memory from the pools, copies small arrays to pinned memory, and has each `Buffer` refresh its copy
//! on the device. The rest is only written down.

use super::Launch;
use super::overlap::Pieces;
use super::placement::{Arrays, Buffers, Step, Transfers};
use super::route::{HostBytes, Placement};
use crate::buffer::Problem;
use crate::captures::{DeepCopy, Pointer};
use crate::device::{Device, LaunchMemory, Watch, bytes};
use crate::driver::{Function, Result};
use crate::model::address::PinnedAddress;
use crate::model::request::Site;
use crate::task::{CopyBack, HEADER_BYTES, Origin};
use offload_kernels::contract::binding::Binding;
use offload_kernels::contract::environment::Output;
use offload_kernels::contract::geometry::Geometry;
use offload_kernels::contract::heap::Heaps;
use offload_kernels::contract::kernel::Kernel;
use offload_kernels::contract::teams::TeamLaunch;
use std::cell::Cell;
use std::mem::MaybeUninit;

/// Up to this many blocks, counting them as they end costs less than an event does.
const MOST_SIGNALLING_BLOCKS: u64 = 1024;

thread_local! {
    /// The last launch's deep copy, whose vectors the next one reuses.
    static SPARE_COPY: Cell<Option<Box<DeepCopy>>> = const { Cell::new(None) };
}

/// A launch that has not been submitted. It names device memory by [`Pointer`]s into its own allocations,
/// and into the `LaunchMemory` that it was planned with.
///
/// It refers to the region's own memory only for chunked uploads, pieces and copies back.
pub(super) struct Plan {
    pub device: &'static Device,
    pub kernel: &'static Kernel,
    pub function: &'static Function,
    pub site: &'static Site,
    /// How many loops the region has.
    pub rank: usize,
    pub geometry: Geometry,
    pub transfers: Transfers,
    /// The bytes of the kernel's parameters, and of the small values that those point to.
    pub captures: Box<DeepCopy>,
    /// Where those small values go, if there are any.
    pub packed: Option<Placement>,
    /// These six are the `Environment`'s.
    pub partials: Pointer,
    pub results: Pointer,
    pub output: Option<Pointer>,
    pub frames: Pointer,
    pub teams: TeamLaunch,
    pub team_memory: Pointer,
    /// Where the host finds `results`.
    pub results_on_host: PinnedAddress,
    /// All of its grid must be on the GPU at once.
    pub is_block: bool,
    /// As `Needs::steps`.
    pub steps: u32,
    /// The kernel raises its flag when it ends. Otherwise an event shows that.
    pub signals: bool,
    /// The launch holds its stream for only microseconds, so it may share an event with those around it.
    pub is_brief: bool,
    /// It may also be held back, and go out in a graph with those around it.
    pub may_batch: bool,
    /// How the grid is cut, if it runs as several launches.
    pub pieces: Option<Pieces>,
    /// Only the summary needs one.
    pub watch: Option<Box<Watch>>,
}

impl<'r> Launch<'r> {
    /// A plan with nothing to transfer yet. It is too large to move around in the time that a small launch has, so
    /// [`Self::plan`] completes it in place.
    #[inline(always)]
    pub(super) fn blank_plan(&self) -> Plan {
        let Self { request, device, kernel, function, .. } = *self;
        Plan {
            device,
            kernel,
            function,
            site: request.site,
            rank: request.numbering.rank,
            geometry: self.geometry(),
            transfers: Transfers::new(),
            captures: SPARE_COPY.try_with(Cell::take).ok().flatten().unwrap_or_default(),
            packed: None,
            partials: Pointer::DANGLING,
            results: Pointer::DANGLING,
            results_on_host: PinnedAddress(0),
            output: None,
            frames: Pointer::DANGLING,
            teams: TeamLaunch::NONE,
            team_memory: Pointer::DANGLING,
            is_block: request.is_block,
            steps: request.needs.steps,
            signals: false,
            is_brief: false,
            may_batch: false,
            pieces: None,
            watch: None,
        }
    }

    /// Completes a blank plan, and lists the `Buffer`s that the launch borrows.
    ///
    /// # Safety
    /// The request's region and bindings are valid, and `kernel` is that region's.
    #[inline]
    pub(super) unsafe fn plan(
        &self,
        plan: &mut Plan,
        memory: &LaunchMemory,
        nowait: bool,
        buffers: &mut Buffers<'r>,
    ) -> std::result::Result<(), Problem> {
        let Self { request, device, kernel, .. } = *self;
        let mut arrays = Arrays::new(self, nowait, memory, &mut plan.transfers, buffers);
        // SAFETY: the bindings are valid, and the kernel's description is that of the live region.
        unsafe {
            arrays.place_written()?;
            plan.captures.walk(&kernel.captures, request.region, &mut arrays)?;
        }
        if let Some(layout) = plan.captures.packed_layout() {
            plan.packed = Some(arrays.find_place(&HostBytes::read(layout))?);
        }
        let arrivals = request.is_block.then(|| plan.captures.arrivals());
        let packed =
            arrivals.zip(plan.packed).filter(|([_, to], _)| !to.is_empty()).map(|([_, to], packed)| CopyBack {
                name: Some(super::PACKED),
                ..CopyBack::value(to.cast(), arrays.plan_download(packed, to.len(), 1), to.len())
            });
        let strips = arrays.finish();
        drop(arrays);
        plan.transfers.copies_back.extend(packed);
        if !strips.is_empty() {
            match Pieces::new(self, &plan.geometry, &plan.transfers.dependencies, strips) {
                Ok(pieces) => plan.pieces = Some(pieces),
                Err(strips) => plan.transfers.add_whole(strips),
            }
        }
        if kernel.frame_bytes > 0 || kernel.heaps != Heaps::NONE {
            self.plan_threads_memory(plan)?;
        }
        kernel.teams.map_or(Ok(()), |teams| self.plan_teams(teams, plan))?;
        self.plan_environment(plan, memory, arrivals.map(|[inline_bytes, _]| inline_bytes))?;
        if device.tracer.is_some_and(|tracer| tracer.summarizes()) {
            plan.watch = Some(self.watch(&plan.geometry));
        }
        plan.signals = self.should_signal(plan, nowait);
        plan.is_brief =
            self.is_brief(&plan.geometry) && plan.transfers.before.is_empty() && plan.transfers.after.is_empty();
        // One that follows no other is not worth holding back: it is alone, or the GPU can work on it meanwhile.
        plan.may_batch = nowait && !plan.transfers.dependencies.is_empty() && plan.is_brief && self.may_batch(plan);
        Ok(())
    }

    /// Finds memory for the reductions and for printed text. A marked block's results are its inline bytes, which go
    /// to `inline_bytes`.
    fn plan_environment(
        &self,
        plan: &mut Plan,
        memory: &LaunchMemory,
        inline_bytes: Option<*mut [MaybeUninit<u8>]>,
    ) -> Result<()> {
        let Transfers { allocations, before, copies_back, .. } = &mut plan.transfers;
        let (device, result_bytes) =
            (self.device, inline_bytes.map_or(self.request.needs.result_bytes, <*mut [_]>::len));
        // A single block has no others to leave its result for.
        if plan.geometry.partial_bytes > 0 && plan.geometry.blocks() > 1 {
            plan.partials = allocations.own(device.allocate(bytes(plan.geometry.partial_bytes))?);
        }
        let results = match result_bytes <= LaunchMemory::RESULT_BYTES {
            true => memory.results(),
            false => allocations.own_pinned(device.allocate(bytes(result_bytes))?),
        };
        (plan.results, plan.results_on_host) = (allocations.borrow(results.on_device()), results);
        if let Some(to) = inline_bytes {
            copies_back.push(CopyBack::value(to.cast(), Origin::Pinned(results), to.len()));
        }
        for binding in self.request.bindings {
            if let Binding::Result(result) = binding {
                let from = Origin::Pinned(results + result.offset);
                copies_back.push(CopyBack::value(result.place, from, result.size));
            }
        }
        if self.kernel.prints {
            let to = allocations.own(device.allocate(bytes(size_of::<Output>()))?);
            before.push(Step::Zero { to, bytes: HEADER_BYTES });
            plan.output = Some(to);
        }
        Ok(())
    }

    /// Whether the kernel is launched several times.
    pub(super) fn has_stages(&self) -> bool {
        self.request.needs.steps > 0 || self.order.is_some()
    }

    /// Whether a brief `nowait` region is one launch and nothing else.
    fn may_batch(&self, plan: &Plan) -> bool {
        let Device { tracer, settings, .. } = self.device;
        let is_studied = tracer.is_some_and(|tracer| tracer.times()) || settings.record.is_some();
        let is_single = plan.pieces.is_none() && !self.has_stages() && !plan.is_block;
        !plan.signals && is_single && !is_studied
    }

    /// A flag shows the end soonest, but its fence delays the next kernel, so a chain does better with a shared event.
    fn should_signal(&self, plan: &Plan, nowait: bool) -> bool {
        let is_awaited = !nowait || !plan.transfers.copies_back.is_empty();
        let is_cheap = self.request.needs.partial_size > 0 || plan.geometry.blocks() <= MOST_SIGNALLING_BLOCKS;
        let is_timed = self.device.tracer.is_some_and(|tracer| tracer.times());
        let is_last = plan.transfers.after.is_empty() && plan.pieces.is_none() && !self.has_stages();
        is_awaited && is_cheap && !is_timed && is_last && !plan.is_block
    }
}

/// Keeps a deep copy's vectors for this thread's next launch.
#[inline]
pub(super) fn recycle(captures: Box<DeepCopy>) {
    if captures.is_worth_keeping() {
        let _ = SPARE_COPY.try_with(|spare| spare.set(Some(captures)));
    }
}
