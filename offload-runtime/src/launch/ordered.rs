//! Runs an ordered region, as `offload_kernels::contract::ordered` says: one plan, whose kernel is launched once for each
//! stage of each batch.
//!
//! The host waits after each batch that may have left, or has pushed. So only a region that does neither can be `nowait`.

use super::Launch;
use super::plan::Plan;
use super::submit::Stopped;
use crate::buffer::Segment;
use crate::captures::{self, Pointer};
use crate::device::{AnyAllocation, LaunchMemory, bytes};
use crate::driver::{Error, ErrorKind, Pattern, Result, Stream};
use crate::model::address::{DeviceAddress, PinnedAddress};
use crate::model::request::Request;
use crate::trace::Cause;
use offload_kernels::contract::environment::SyncWords;
use offload_kernels::contract::geometry::{Geometry, Limits, Needs, WARP};
use offload_kernels::contract::ordered::{
    Capacity, EXCHANGE_ALIGN, Form, GROUP, LONGEST_STEP, Pass, PushBinding, Stage,
};
use std::cell::{Cell, RefCell};
use std::sync::atomic::Ordering::Relaxed;

const LANES: usize = WARP as usize;
/// A batch's staging memory takes at most one part in so many of the GPU's.
const STAGING_SHARE: usize = 64;
/// A loop that is too long to finish is meant to be left. Its batches have so many iterations.
const ENDLESS: (usize, usize) = (1 << 40, 1 << 22);
/// A search's batch ends after so many iterations. Other kernels may keep the block that would leave from starting.
const LONGEST_SEARCH: usize = 1 << 30;
/// A warp gets up to so many tiles of a batch, for iterations of unequal cost to even out.
const TILES_EACH: usize = 4;
/// The neighbouring iterations that a lane takes in a search that fills the GPU.
const SEARCH_MEMBERS: usize = 4;

/// What an ordered region adds to its `Request`, and what its launch finds besides the usual results.
pub(crate) struct Order {
    pub form: Form,
    /// The region's `Pass`.
    pub pass_at: *const Pass,
    pub pushes: Vec<PushBinding>,
    /// The offset of the `Exit` among the results, and room for its value.
    pub exit: (usize, *mut [u8]),
    /// The iteration that has left, if one has. Its value is then in that room.
    pub left: Cell<Option<usize>>,
    /// What has been pushed onto each array, unless an iteration has left or panicked.
    pub segments: RefCell<Vec<Vec<Segment>>>,
    /// If there is a list, each stage that is launched joins it, with its number of blocks.
    pub launched: RefCell<Option<Vec<(Pass, u32)>>>,
}

impl Launch<'_> {
    /// Blocks of whole warps, no more than can run at once. Where threads have memory, `limits` bound them in all.
    #[cold]
    pub(super) fn ordered_geometry(&self, form: Form, limits: Limits) -> Geometry {
        let Request { needs, iterations, .. } = *self.request;
        let multiprocessors = limits.multiprocessors as usize;
        let (fixed, each) = (needs.bin_bytes + EXCHANGE_ALIGN, needs.partial_size + form.exchange_bytes);
        let room = Needs::SHARED_LIMIT.saturating_sub(fixed).checked_div(each).unwrap_or(usize::MAX);
        let share = (iterations / multiprocessors).min(limits.threads as usize).min(room);
        let threads = share.max(LANES) / LANES * LANES;
        let allowed =
            limits.blocks.saturating_mul(limits.threads.into()) as usize / threads.max(limits.threads as usize);
        let resident = multiprocessors * (limits.resident_threads as usize / threads.max(64));
        let blocks = iterations.div_ceil(threads).min(allowed).min(resident).max(1);
        Geometry {
            grid: [blocks as u32, 1, 1],
            block: [threads as u32, 1, 1],
            shared_bytes: fixed + each * threads,
            partial_bytes: needs.partial_bytes(blocks),
        }
    }
}

/// How many iterations a batch has at most, and its sizes.
fn cut(form: Form, iterations: usize, threads: usize, memory: usize) -> (usize, Capacity) {
    if !form.scans && !form.has_outputs {
        let members = if iterations / threads >= SEARCH_MEMBERS { SEARCH_MEMBERS } else { 1 };
        let threads = if iterations > LONGEST_SEARCH { threads } else { 0 };
        return (iterations.min(LONGEST_SEARCH), Capacity { tile: members * LANES, tiles: 0, threads });
    }
    let staged = (memory / STAGING_SHARE).checked_div(form.pushed_bytes).unwrap_or(usize::MAX).max(LANES);
    let len = if form.leaves && iterations > ENDLESS.0 { ENDLESS.1 } else { iterations }.min(staged);
    let each = len.div_ceil(threads / LANES);
    let tile = match (each / LONGEST_STEP).min(TILES_EACH) {
        0 => each.next_multiple_of(LANES),
        tiles => each.div_ceil(tiles).next_multiple_of(LONGEST_STEP),
    };
    (len, Capacity { tile, tiles: len.div_ceil(tile), threads: if len < iterations { threads } else { 0 } })
}

/// A plan on its way through its stages.
pub(super) struct Stages<'a> {
    pub plan: &'a mut Plan,
    pub request: &'a Request<'a>,
    pub order: &'a Order,
    pub memory: &'a LaunchMemory,
    pub stream: (usize, Stream),
}

impl Stages<'_> {
    /// Enqueues all stages, and waits for those on whose results the next depend.
    ///
    /// # Safety
    /// The captures are relocated, and the plan's memory and the order outlive the stream's work.
    #[cold]
    pub unsafe fn run(mut self) -> std::result::Result<(), Stopped> {
        let (device, form) = (self.plan.device, self.order.form);
        let threads = self.plan.geometry.threads() as usize;
        let (batch_len, capacity) = cut(form, self.request.iterations, threads, device.properties.memory);
        let memory = self.prepare(capacity).map_err(Stopped::Before)?;
        let memory = self.plan.transfers.allocations.address(memory).0 as usize;
        for (batch, start) in (0..self.request.iterations).step_by(batch_len).enumerate() {
            let rest = self.request.iterations - start;
            let (len, is_last) = (rest.min(batch_len), rest <= batch_len);
            let pass = Pass { stage: Stage::Run, batch, start, len, is_last, capacity, memory };
            // SAFETY: the batches come in order, each with the memory that its capacity needs.
            if !unsafe { self.run_batch(pass) }.map_err(Stopped::After)? {
                break;
            }
        }
        Ok(())
    }

    /// Finds `Pass::memory`.
    fn prepare(&mut self, capacity: Capacity) -> Result<Pointer> {
        let Self { plan, request, order, .. } = self;
        if plan.geometry.shared_bytes > Needs::SHARED_LIMIT || !plan.captures.has_inline(request.region) {
            let text = "the values in `reduction(..)`, or those that a `move` closure holds, are too large for a loop \
                        that scans, pushes or leaves early; reduce into an array instead, or borrow them";
            return Err(Error::new(ErrorKind::Other, text));
        }
        order.segments.borrow_mut().resize_with(order.pushes.len(), Vec::new);
        if order.form.leaves {
            // SAFETY: the results have room for the exit, and no kernel uses them yet.
            unsafe { (plan.results_on_host + order.exit.0).pointer::<u64>().write(0) };
        }
        match (order.form.memory)(capacity) {
            0 => Ok(Pointer::DANGLING),
            size => Ok(plan.transfers.allocations.own(plan.device.allocate(bytes(size))?)),
        }
    }

    /// Tells whether the loop goes on.
    ///
    /// # Safety
    /// As [`Self::run`]. All earlier batches have run to their ends.
    unsafe fn run_batch(&mut self, pass: Pass) -> Result<bool> {
        let (form, tiles) = (self.order.form, pass.len.div_ceil(pass.capacity.tile));
        let stages = [
            (Stage::Sum, form.scans, tiles - 1),
            (Stage::GroupSums, form.scans, tiles / GROUP),
            (Stage::Run, true, usize::MAX),
            (Stage::GroupOutputs, form.has_outputs, tiles / GROUP),
            (Stage::Count, form.has_outputs, 1),
        ];
        // SAFETY: the stages come in their order. The results are read once the stream has done them.
        unsafe {
            for (stage, _, warps) in stages.into_iter().filter(|&(_, is_needed, warps)| is_needed && warps > 0) {
                self.launch(Pass { stage, ..pass }, warps)?;
            }
            if !form.leaves && self.order.pushes.is_empty() {
                return Ok(true);
            }
            let ended = self.plan.device.shared_event(self.stream.0)?;
            self.plan.device.spin(|_| ended.is_reached().map(|is_reached| is_reached.then_some(())).transpose())?;
            if self.has_left()? || self.memory.has_panicked() {
                return Ok(false);
            }
            if self.place_pushed()? {
                self.launch(Pass { stage: Stage::Gather, ..pass }, tiles)?;
            }
        }
        Ok(true)
    }

    /// # Safety
    /// The stage is the next one.
    unsafe fn launch(&mut self, pass: Pass, warps: usize) -> Result<()> {
        let Self { plan, request, order, .. } = self;
        let whole = plan.geometry;
        let blocks = warps.div_ceil(whole.block[0] as usize / LANES).min(whole.grid[0] as usize);
        let (geometry, environment) =
            (Geometry { grid: [blocks as u32, 1, 1], ..whole }, plan.environment(self.memory));
        order.launched.borrow_mut().iter_mut().for_each(|launched| launched.push((pass, blocks as u32)));
        // SAFETY: the pass is a field of the region, and the parameters name only the plan's and `Buffer`s' memory.
        unsafe {
            plan.captures.set_in_region(request.region, order.pass_at, pass);
            plan.device.context.launch(plan.function, &geometry, self.stream.1, plan.captures.parameters(&environment))
        }
    }

    /// Finds memory for what the batch has pushed, and tells whether there is any.
    ///
    /// # Safety
    /// `Stage::Count` has ended.
    unsafe fn place_pushed(&mut self) -> Result<bool> {
        let Self { plan, request, order, .. } = self;
        let mut any = false;
        for (push, segments) in order.pushes.iter().zip(&mut *order.segments.borrow_mut()) {
            // SAFETY: the kernel has left the count there.
            let len = unsafe { (plan.results_on_host + push.count_offset).pointer::<usize>().read() };
            let allocation = (len * push.size > 0).then(|| plan.device.allocate(bytes(len * push.size))).transpose()?;
            let address = allocation.as_ref().map_or(DeviceAddress::DANGLING, |allocation| allocation.address());
            // SAFETY: it is a field of the region.
            unsafe { plan.captures.set_in_region(request.region, push.target_at, address.0 as usize) };
            any |= allocation.is_some();
            segments.push(Segment { device: plan.device, allocation, len });
        }
        Ok(any)
    }

    /// Takes the value of the first iteration to end, if that one has left. A later one's panic then counts for nothing.
    ///
    /// # Safety
    /// No kernel of the region is running.
    unsafe fn has_left(&mut self) -> Result<bool> {
        let Self { plan, order, memory, .. } = self;
        let record: PinnedAddress = plan.results_on_host + order.exit.0;
        // SAFETY: nothing writes the results or the report, which have room for what is read.
        unsafe {
            let left = order.form.leaves.then(|| record.pointer::<u64>().read().checked_sub(1)).flatten();
            let fault = &(*memory.report()).fault;
            let Some(left) = left.filter(|&left| !memory.has_panicked() || left < fault.iteration[0]) else {
                return Ok(false);
            };
            fault.site.store(0, Relaxed);
            let sync = DeviceAddress(memory.sync_words().expose_provenance() as u64);
            plan.device.context.set(sync, Pattern::Word(0), size_of::<SyncWords>(), self.stream.1)?;
            // Reductions keep their old values.
            plan.transfers.copies_back.retain(|copy| copy.name.is_some());
            let value = order.exit.1.cast::<u8>();
            value.copy_from_nonoverlapping((record + size_of::<u64>()).pointer(), order.exit.1.len());
            captures::replace_texts(plan.kernel.captures.exit, value, |address, len| {
                literal(plan, DeviceAddress(address), len)
            })?;
            order.left.set(Some(left as usize));
        }
        Ok(true)
    }
}

/// The host's copy of the string literal that has this address on the device.
fn literal(plan: &Plan, address: DeviceAddress, len: usize) -> Result<&'static str> {
    let refusal = || {
        let text = "the loop has left with a `&str` that is no string literal of its body, and that only the GPU has; \
                    leave with an index, and look the text up after the loop";
        Error::new(ErrorKind::Other, text)
    };
    if plan.transfers.allocations.owned.iter().any(|allocation: &AnyAllocation| allocation.contains(address)) {
        return Err(refusal());
    }
    let mut text = vec![0; len];
    // SAFETY: the text has room, and no work in flight writes what a `&str` refers to.
    unsafe { plan.device.download(text.as_mut_ptr(), address, len, Cause::Region(plan.site, "its text")) }
        .map_err(|error| if error.kind == ErrorKind::Other { refusal() } else { error })?;
    Ok(captures::intern(String::from_utf8(text).map_err(|_| refusal())?))
}
