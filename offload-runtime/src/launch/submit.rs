//! Gives a plan's pointers their addresses, and puts its copies and its kernel on one stream.

use super::Launch;
use super::ordered::Stages;
use super::overlap::{Pieces, Run};
use super::placement::{ChunkedUpload, Step};
use super::plan::Plan;
use super::route::{self, Route};
use crate::captures::Pointer;
use crate::device::{CopyRange, Device, Gapped, LaunchMemory, SharedEvent, Timer};
use crate::driver::{Direction, Ends, Error, Pattern, Result, Stream};
use crate::task::{CopyBack, Origin, RunningKernel};
use crate::trace::Cause;
use offload_kernels::contract::environment::{BlockOffset, Environment};
use offload_kernels::contract::teams::TeamLaunch;
use smallvec::SmallVec;
use std::sync::Arc;

/// Why a kernel is not in flight. None of the launch's work is left on a stream.
pub(super) enum Stopped {
    /// It has not run.
    Before(Error),
    /// It may have run, and so have written its arrays.
    After(Error),
}

impl Stopped {
    fn map(self, change: impl FnOnce(Error) -> Error) -> Self {
        match self {
            Self::Before(error) => Self::Before(change(error)),
            Self::After(error) => Self::After(change(error)),
        }
    }
}

/// Where a plan's work has gone.
pub(super) struct Submitted {
    stream_number: usize,
    timer: Option<Box<Timer>>,
    /// Shows the end of a kernel that does not signal.
    shared_event: Option<Arc<SharedEvent>>,
}

/// After a failure, what is on the stream must end before its memory is freed.
fn abandon(device: &Device, stream: Stream, error: Error) -> Error {
    device.synchronize(stream).err().unwrap_or(error)
}

impl Plan {
    /// Starts the launch.
    ///
    /// # Safety
    /// The region that it was planned for is still borrowed, and `memory` is what it was planned with. After a success,
    /// both go to [`Self::hand_over`].
    #[inline(always)]
    pub unsafe fn submit(
        &mut self,
        launch: &Launch,
        memory: &mut LaunchMemory,
    ) -> std::result::Result<Submitted, Stopped> {
        let device = self.device;
        // SAFETY: the region is borrowed, and nothing uses the plan's memory yet.
        unsafe { self.upload_from_host() }.map_err(Stopped::Before)?;
        let stream_number = self.transfers.dependencies.choose_stream(device, self.may_batch);
        let is_brief = self.is_brief && self.transfers.dependencies.are_all_on(stream_number);
        if self.may_batch && is_brief && memory.is_clean() {
            // SAFETY: the captures are relocated, and the plan's memory goes on to the running kernel.
            return unsafe { self.submit_in_batch(memory, stream_number) };
        }
        let stream = device.stream(stream_number).map_err(Stopped::Before)?;
        if !is_brief {
            device.close_shared_event(stream_number).map_err(Stopped::Before)?;
        }
        let abandon = |error| abandon(device, stream, error);
        // SAFETY: the plan, and then the running kernel, keep all the memory until the stream is done with it.
        let timer = unsafe {
            let timer = self.enqueue_before(memory, stream_number, stream).map_err(abandon).map_err(Stopped::Before)?;
            if let Some(pieces) = self.pieces.take() {
                device.synchronize(stream).map_err(Stopped::Before)?;
                self.run_pieces(memory, &pieces).map_err(Stopped::After)?;
            } else if let Some(order) = launch.order {
                let stages =
                    Stages { plan: self, request: launch.request, order, memory, stream: (stream_number, stream) };
                stages.run().map_err(|stopped| stopped.map(abandon))?;
            } else {
                self.enqueue_kernel(memory, stream).map_err(abandon).map_err(Stopped::Before)?;
            }
            if self.steps > 1 {
                self.enqueue_later_steps(self.environment(memory), stream).map_err(abandon).map_err(Stopped::After)?;
            }
            self.enqueue_after(timer.as_deref(), stream).map_err(abandon).map_err(Stopped::After)?;
            timer
        };
        let shared_event = (!self.signals).then(|| {
            let shared_event = device.shared_event(stream_number)?;
            // Only brief launches wait for others to share their event.
            if !is_brief {
                shared_event.event()?;
            }
            Ok(shared_event)
        });
        let shared_event = shared_event.transpose().map_err(abandon).map_err(Stopped::After)?;
        Ok(Submitted { stream_number, timer, shared_event })
    }

    /// Starts a launch that is only a kernel. It has no stream to put anything else on, since that would end the batch.
    ///
    /// # Safety
    /// The captures are relocated, and the plan's memory outlives the stream's work.
    #[inline(never)]
    unsafe fn submit_in_batch(
        &mut self,
        memory: &mut LaunchMemory,
        stream_number: usize,
    ) -> std::result::Result<Submitted, Stopped> {
        let Self { device, function, site, .. } = *self;
        memory.reset_report();
        device.tracer.inspect(|tracer| tracer.launch(site, device.number, stream_number, &self.geometry));
        let environment = self.environment(memory);
        // SAFETY: the memory is kept until the event below has happened, or else the stream has been waited for.
        let is_full = unsafe {
            device.launch_in_batch(stream_number, function, &self.geometry, &environment, &mut self.captures)
        }
        .map_err(Stopped::Before)?;
        let shared_event = device.shared_event(stream_number).and_then(|shared_event| {
            if is_full {
                shared_event.event()?;
                device.in_flight.make_room_for_batch(device);
            }
            Ok(shared_event)
        });
        let abandon =
            |error| device.stream(stream_number).map_or_else(|it| it, |stream| abandon(device, stream, error));
        Ok(Submitted {
            stream_number,
            timer: None,
            shared_event: Some(shared_event.map_err(abandon).map_err(Stopped::After)?),
        })
    }

    /// The kernel's first parameter.
    #[inline(always)]
    pub fn environment(&self, memory: &LaunchMemory) -> Environment {
        let address = |pointer| self.transfers.allocations.address(pointer);
        Environment {
            sync: memory.sync_words(),
            report: memory.report(),
            partials: address(self.partials).pointer(),
            results: address(self.results).pointer(),
            output: self.output.map_or(std::ptr::null_mut(), |output| address(output).pointer()),
            frames: address(self.frames).pointer(),
            give_ups: self.watch.as_ref().map_or(std::ptr::null_mut(), |watch| watch.give_ups()),
            teams: TeamLaunch { memory: address(self.team_memory).pointer(), ..self.teams },
            signal: self.signals.into(),
            offset: BlockOffset::none(&self.geometry, self.rank),
            step: 0,
            heap_grains: self.device.settings.heap_grains,
        }
    }

    /// Does the chunked uploads, and starts the packed captures on their route.
    ///
    /// # Safety
    /// The region is borrowed, and no work in flight uses the plan's own memory.
    unsafe fn upload_from_host(&mut self) -> Result<()> {
        let Self { device, site, .. } = *self;
        let address = |pointer| self.transfers.allocations.address(pointer);
        for &ChunkedUpload { name, to, from, bytes, ref gaps } in &self.transfers.chunked {
            let (whole, cause) = (CopyRange { host: from, device: address(to), bytes }, Cause::Region(site, name));
            // SAFETY: the region borrows the source, and the destination was allocated for it.
            unsafe {
                match gaps {
                    // Only a download needs chunks of whole elements.
                    Some(footprint) => {
                        device.copy_gapped(Gapped { whole, footprint, element_size: 1 }, Direction::Up, cause)
                    }
                    None => device.upload(whole.device, from.pointer(), bytes, cause),
                }
            }?;
        }
        let start = self.packed.map_or(Pointer::DANGLING, |packed| packed.pointer);
        let bytes = self.captures.relocate(start, |pointer| address(pointer).0);
        let Some(packed) = self.packed else { return Ok(()) };
        let (from, cause) = (bytes.as_ptr().cast(), Cause::Region(site, super::PACKED));
        // SAFETY: the placement was found for the packed bytes' layout.
        unsafe {
            match packed.route {
                Route::Mapped(to) | Route::Staged(to) => route::stage(device, to, from, bytes.len(), None, cause),
                Route::Chunked => device.upload(address(start), from, bytes.len(), cause)?,
            }
        }
        Ok(())
    }

    /// Enqueues all that precedes the kernel, and returns the kernel's timer if it is timed.
    ///
    /// # Safety
    /// The plan's memory outlives the stream's work.
    #[inline]
    unsafe fn enqueue_before(
        &mut self,
        memory: &mut LaunchMemory,
        stream_number: usize,
        stream: Stream,
    ) -> Result<Option<Box<Timer>>> {
        memory.reset(stream)?;
        // SAFETY: the steps name only the plan's memory.
        self.transfers.before.iter().try_for_each(|step| unsafe { self.enqueue(step, stream) })?;
        self.transfers.dependencies.enforce(stream_number, stream)?;
        let Some(tracer) = self.device.tracer else { return Ok(None) };
        // SAFETY: the watch is part of the plan's memory.
        self.watch.iter().try_for_each(|watch| unsafe { watch.clear(self.device, stream) })?;
        tracer.launch(self.site, self.device.number, stream_number, &self.geometry);
        tracer.times().then(|| Timer::start(tracer, self.device, self.site, stream_number).map(Box::new)).transpose()
    }

    /// # Safety
    /// The captures are relocated, and the plan's memory outlives the stream's work.
    #[inline]
    unsafe fn enqueue_kernel(&mut self, memory: &LaunchMemory, stream: Stream) -> Result<()> {
        let environment = self.environment(memory);
        let parameters = self.captures.parameters(&environment);
        // SAFETY: the parameters follow the kernel's own description, and name only the plan's and `Buffer`s' memory.
        unsafe {
            match self.is_block {
                true => self.device.context.launch_cooperatively(self.function, &self.geometry, stream, parameters),
                false => self.device.context.launch(self.function, &self.geometry, stream, parameters),
            }
        }
    }

    /// # Safety
    /// The region is borrowed, the captures are relocated, and the steps before the kernel have ended.
    unsafe fn run_pieces(&mut self, memory: &mut LaunchMemory, pieces: &Pieces) -> Result<()> {
        let Self { device, function, geometry, .. } = *self;
        let environment = &self.environment(memory);
        let run = Run {
            pieces,
            device,
            function,
            allocations: &self.transfers.allocations,
            geometry,
            environment,
            parameters: self.captures.parameters(environment),
            memory: std::sync::Mutex::new(memory),
        };
        // SAFETY: all but the strips is on the device, and no kernel has used the launch memory.
        unsafe { run.all() }
    }

    /// # Safety
    /// The plan's memory outlives the stream's work.
    #[inline]
    unsafe fn enqueue_after(&self, timer: Option<&Timer>, stream: Stream) -> Result<()> {
        timer.map_or(Ok(()), Timer::stop)?;
        // SAFETY: the watch is part of the plan's memory.
        self.watch.iter().try_for_each(|watch| unsafe { watch.fetch(self.device, stream) })?;
        self.synchronize_if_forced(stream)?;
        // SAFETY: the steps name only the plan's memory.
        self.transfers.after.iter().try_for_each(|step| unsafe { self.enqueue(step, stream) })
    }

    /// # Safety
    /// The step's memory outlives the stream's work.
    unsafe fn enqueue(&self, step: &Step, stream: Stream) -> Result<()> {
        let (context, address) = (&self.device.context, |pointer| self.transfers.allocations.address(pointer));
        // SAFETY: the memory is valid, and only this stream uses it. Allocations are rounded up to whole words.
        unsafe {
            match *step {
                Step::Upload { to, from, bytes } => {
                    context.copy(Ends::Up { to: address(to), from: from.on_host() }, bytes, stream)
                }
                Step::Download { to, from, bytes } => {
                    context.copy(Ends::Down { to: to.on_host(), from: address(from) }, bytes, stream)
                }
                Step::Zero { to, bytes } => {
                    context.set(address(to), Pattern::Word(0), bytes.next_multiple_of(4), stream)
                }
            }
        }?;
        self.synchronize_if_forced(stream)
    }

    fn synchronize_if_forced(&self, stream: Stream) -> Result<()> {
        if self.device.settings.force_synchronize { self.device.synchronize(stream) } else { Ok(()) }
    }

    /// Gives up what the kernel still needs. This comes after the launch, where it does not delay a small region.
    #[inline(always)]
    pub fn hand_over(&mut self, submitted: Submitted, memory: LaunchMemory, launch: &Launch) -> RunningKernel {
        let Submitted { stream_number, timer, shared_event } = submitted;
        let Self { device, kernel, site, ref transfers, signals, .. } = *self;
        let address = |pointer| transfers.allocations.address(pointer);
        let mut copies_back = SmallVec::new();
        for &CopyBack { name, to, from, bytes, ref gaps } in &transfers.copies_back {
            let from = match from {
                Origin::Pinned(pinned) => Origin::Pinned(pinned),
                Origin::Device { start, element_size } => Origin::Device { start: address(start), element_size },
            };
            copies_back.push(CopyBack { name, to, from, bytes, gaps: gaps.clone() });
        }
        RunningKernel {
            device,
            kernel,
            site,
            extent: launch.request.extent,
            numbering: *launch.request.numbering,
            is_ordered: launch.order.is_some(),
            stream_number,
            memory,
            copies_back,
            output: self.output.map(address),
            allocations: std::mem::take(&mut self.transfers.allocations.owned),
            signals,
            shared_event,
            timer,
            watch: self.watch.take(),
        }
    }
}
