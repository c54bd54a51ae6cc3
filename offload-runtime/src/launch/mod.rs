//! Runs a region on a GPU: places its arrays, puts its copies and its kernel on one stream, and sees it end.
//!
//! A region without `nowait` ends before [`Launch::run`] returns, so nothing else ever hears of it. One with `nowait`
//! becomes a [`Task`], which its `Buffer`s, its guard and its device share.

mod overlap;
mod placement;
mod route;
mod shape;

use crate::buffer::{self, Problem, State};
use crate::captures::DeepCopy;
use crate::device::{Device, LaunchMemory, Timer, bytes, host_pointer};
use crate::driver::{self, Function, Memory, Stream};
use crate::model::fault::Fault;
use crate::model::request::Request;
use crate::task::{self, HEADER_BYTES, Origin, Outcome, Return, RunningKernel, Task};
use offload_kernels::contract::binding::Binding;
use offload_kernels::contract::environment::{BlockOffset, Environment, Output};
use offload_kernels::contract::geometry::Geometry;
use offload_kernels::contract::kernel::Kernel;
use overlap::Plan;
use placement::Arrays;
use std::cell::Cell;

/// Up to this many blocks, counting them as they end costs less than an event does.
const MOST_SIGNALLING_BLOCKS: u64 = 1024;

thread_local! {
    /// The last launch's working memory.
    static SPARE_COPY: Cell<Option<Box<DeepCopy>>> = const { Cell::new(None) };
}

/// A region, and where it runs.
pub(crate) struct Launch<'a> {
    pub request: &'a Request<'a>,
    pub device: &'static Device,
    pub kernel: &'static Kernel,
    pub function: &'static Function,
}

/// Why a kernel is not in flight.
enum Stopped {
    /// It has not run.
    Before(Problem),
    /// It has run, but what should have followed it failed.
    After(driver::Error),
}

impl<E: Into<Problem>> From<E> for Stopped {
    fn from(problem: E) -> Self {
        Self::Before(problem.into())
    }
}

impl Launch<'_> {
    /// # Safety
    /// The request is valid, and `kernel` is its kernel.
    pub unsafe fn run(&self) -> Outcome {
        let Self { request, device, .. } = *self;
        // Text is printed by the region's own thread, under no lock: a thread that holds stdout's may want any of ours.
        let nowait = request.clauses.nowait && !device.settings.force_synchronize && !self.kernel.prints;
        if nowait {
            device.in_flight.make_room(device);
        }
        let (started, writers, buffers_read);
        {
            let mut arrays = Arrays::new(device, request, self.kernel, nowait);
            let mut copy = SPARE_COPY.try_with(Cell::take).ok().flatten().unwrap_or_default();
            // SAFETY: the caller's promise.
            unsafe { started = self.start(&mut arrays, &mut copy, nowait) };
            copy.clear();
            let _ = SPARE_COPY.try_with(|spare| spare.set(Some(copy)));
            (writers, buffers_read) = (arrays.dependencies.writers, arrays.buffers_read);
        }
        // SAFETY: the region borrows the `Buffer`s that it writes.
        let written = unsafe { buffer::written_by(request.bindings) };
        let verdict = match started {
            Err(Stopped::Before(Problem::Driver(error))) => {
                return Outcome::Refused(Fault::refused(request.site, device.explain(error)));
            }
            // SAFETY: the bindings are valid.
            Err(Stopped::Before(problem)) => return unsafe { problem.into_outcome(request) },
            Err(Stopped::After(error)) => Err(Fault::panicked(request.site, &error.text, None, None)),
            Ok(running) if nowait => {
                let task = Task::new(running, writers);
                written.for_each(|state| state.written_by_task(&task));
                buffers_read.iter().for_each(|state| state.read_by_task(&task));
                device.in_flight.add(task.clone());
                return Outcome::Running(task);
            }
            Ok(mut running) => {
                let ended = task::wait(device, |check| running.progress(check));
                // SAFETY: the launch has not returned, so its places are borrowed.
                task::conclude(&mut running, ended, &writers).and_then(|()| unsafe { running.copy_back() })
            }
        };
        written.for_each(|state: &State| state.written_on(device, verdict.as_ref().err()));
        verdict.map_or_else(Outcome::Panicked, |()| Outcome::Done)
    }

    /// If it fails, none of its work is left on a stream.
    ///
    /// # Safety
    /// As for [`Self::run`].
    unsafe fn start(&self, arrays: &mut Arrays, copy: &mut DeepCopy, nowait: bool) -> Result<RunningKernel, Stopped> {
        let Self { request, device, kernel, .. } = *self;
        device.check()?;
        let mut slot = device.slot()?;
        // SAFETY: the caller's promise.
        unsafe {
            arrays.place_written()?;
            copy.walk(&kernel.captures, request.region, arrays)?;
        }
        if let Some(layout) = copy.packed_layout() {
            arrays.place_packed(layout, |address| copy.relocate(address).as_ptr().cast())?;
        }
        let geometry = self.geometry();
        let pieces = self.plan_pieces(geometry, arrays)?;
        let environment = self.environment(&slot, &geometry, arrays, nowait, pieces.is_some())?;
        let stream_number = arrays.dependencies.choose_stream(device);
        let stream = device.stream(stream_number)?;
        let is_brief =
            self.is_brief(&geometry) && arrays.has_no_steps() && arrays.dependencies.are_all_on(stream_number);
        if !is_brief {
            device.close_shared_event(stream_number)?;
        }
        let abandon = |error| self.abandon(stream, error);
        // SAFETY: the slot and the arrays, and then the running kernel, keep all the memory until the stream is done with it,
        // also on the paths that fail.
        let timer =
            unsafe { self.enqueue_before(&mut slot, arrays, &geometry, stream_number, stream) }.map_err(abandon)?;
        if let Some(pieces) = pieces {
            device.synchronize(stream)?;
            // SAFETY: the caller's promise, and the other uploads have ended.
            unsafe { pieces.run(self, &environment, copy.parameters(&environment), &mut slot) }
                .map_err(Stopped::After)?;
        } else {
            // SAFETY: as above.
            unsafe { device.context.launch(self.function, &geometry, stream, copy.parameters(&environment)) }
                .map_err(abandon)?;
        }
        // This comes after the launch, where it does not delay a small region.
        let mut running = RunningKernel {
            device,
            kernel,
            site: request.site,
            extent: request.extent,
            numbering: *request.numbering,
            stream_number,
            stream,
            slot,
            allocations: std::mem::take(&mut arrays.blocks),
            returns: std::mem::take(&mut arrays.returns),
            output: kernel.prints.then(|| environment.output.addr() as u64),
            signals: environment.signal != 0,
            shared_event: None,
            timer,
        };
        // SAFETY: as above.
        unsafe { self.enqueue_after(&mut running, arrays, is_brief) }.map_err(abandon).map_err(Stopped::After)?;
        Ok(running)
    }

    /// Unless it returns a plan for them, it sees to the large slices itself.
    fn plan_pieces(&self, geometry: Geometry, arrays: &mut Arrays) -> driver::Result<Option<Plan>> {
        if arrays.strips.is_empty() {
            return Ok(None);
        }
        // Pieces land as they end, which is too early if a region that this one follows may yet fail.
        let may_land =
            overlap::are_possible(self.request, self.device, self.kernel) && arrays.dependencies.writers.is_empty();
        let plan = may_land.then(|| Plan::new(self, geometry, &mut arrays.strips)).flatten();
        arrays.move_strips_whole().map(|()| plan)
    }

    fn environment(
        &self,
        slot: &LaunchMemory,
        geometry: &Geometry,
        arrays: &mut Arrays,
        nowait: bool,
        in_pieces: bool,
    ) -> driver::Result<Environment> {
        let needs = self.request.needs;
        // A single block has no others to leave its result for.
        let partials = match geometry.partial_bytes > 0 && geometry.blocks() > 1 {
            true => arrays.scratch(Memory::Device, bytes(geometry.partial_bytes))?,
            false => crate::captures::DANGLING,
        };
        let results = match needs.result_bytes <= LaunchMemory::RESULT_BYTES {
            true => slot.results(),
            false => arrays.scratch(Memory::Pinned, bytes(needs.result_bytes))?,
        };
        for binding in self.request.bindings {
            if let Binding::Result(result) = binding {
                let from = Origin::Pinned(results + result.offset as u64);
                arrays.returns.push(Return { name: None, to: result.place, from, bytes: result.size });
            }
        }
        let mut output = 0;
        if self.kernel.prints {
            output = arrays.scratch(Memory::Device, bytes(size_of::<Output>()))?;
            arrays.zero(output, HEADER_BYTES);
        }
        // A flag shows the end soonest, but its fence delays the next kernel; in a chain a shared event costs less.
        let awaited = !nowait || !arrays.returns.is_empty();
        let cheap = needs.partial_size > 0 || geometry.blocks() <= MOST_SIGNALLING_BLOCKS;
        let timed = self.device.tracer.is_some_and(|tracer| tracer.times());
        let is_last = !arrays.has_downloads() && !in_pieces;
        Ok(Environment {
            sync: slot.scratch(),
            report: slot.report(),
            partials: host_pointer(partials),
            results: host_pointer(results),
            output: host_pointer(output),
            offset: BlockOffset::none(geometry, self.request.numbering.rank),
            signal: u32::from(awaited && cheap && !timed && is_last),
        })
    }

    /// Returns the kernel's timer, if it is timed.
    ///
    /// # Safety
    /// The slot and the arrays outlive the stream's work.
    unsafe fn enqueue_before(
        &self,
        slot: &mut LaunchMemory,
        arrays: &Arrays,
        geometry: &Geometry,
        stream_number: usize,
        stream: Stream,
    ) -> driver::Result<Option<Box<Timer>>> {
        slot.reset(stream)?;
        if !arrays.has_no_steps() {
            // SAFETY: the caller's promise.
            unsafe { arrays.enqueue_uploads(stream) }?;
        }
        arrays.dependencies.enforce(stream_number, stream)?;
        let Some(tracer) = self.device.tracer else { return Ok(None) };
        tracer.launch(self.request.site, self.device.number, stream_number, geometry);
        tracer
            .times()
            .then(|| Timer::start(tracer, self.device, self.request.site, stream_number).map(Box::new))
            .transpose()
    }

    /// # Safety
    /// The running kernel outlives the stream's work.
    unsafe fn enqueue_after(&self, running: &mut RunningKernel, arrays: &Arrays, is_brief: bool) -> driver::Result<()> {
        if let Some(timer) = &running.timer {
            timer.stop()?;
        }
        if self.device.settings.force_synchronize {
            self.device.synchronize(running.stream)?;
        }
        // SAFETY: the caller's promise.
        unsafe { arrays.enqueue_downloads(running.stream) }?;
        if running.signals {
            return Ok(());
        }
        let shared_event = running.shared_event()?;
        if is_brief { Ok(()) } else { shared_event.event().map(drop) }
    }

    /// Waits for what is on the stream already, so that its memory can be freed.
    #[cold]
    fn abandon(&self, stream: Stream, error: driver::Error) -> driver::Error {
        self.device.synchronize(stream).err().unwrap_or(error)
    }
}
