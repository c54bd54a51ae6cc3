//! A kernel on its stream: what it keeps alive, how its end is seen, and what it brings back.

use super::printed;
use crate::captures::Footprint;
use crate::device::{AnyAllocation, CopyRange, Device, Gapped, LaunchMemory, SharedEvent, Timer, Watch};
use crate::driver::{Direction, Result};
use crate::model::address::{DeviceAddress, HostAddress, PinnedAddress};
use crate::model::fault::{Fault, Scene};
use crate::model::request::{Numbering, Site, name_inner_iteration};
use crate::trace::Cause;
use offload_kernels::contract::environment::FaultRecord;
use offload_kernels::contract::geometry::Extent;
use offload_kernels::contract::kernel::Kernel;
use smallvec::SmallVec;
use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;

/// Bytes that go to borrowed host memory if the region succeeds. `D` is how a place on the device is named.
pub(crate) struct CopyBack<D> {
    /// The array's name; a reduction's result has none.
    pub name: Option<&'static str>,
    pub to: *mut u8,
    pub from: Origin<D>,
    pub bytes: usize,
    /// Which of the bytes, if not all.
    pub gaps: Option<Box<Footprint>>,
}

impl<D> CopyBack<D> {
    /// Bytes that are no array.
    pub fn value(to: *mut u8, from: Origin<D>, bytes: usize) -> Self {
        Self { name: None, to, from, bytes, gaps: None }
    }
}

/// Where the bytes are once the stream has done the launch's work.
#[derive(Clone, Copy)]
pub(crate) enum Origin<D> {
    Pinned(PinnedAddress),
    Device { start: D, element_size: usize },
}

/// A launch that has been submitted. It is dropped only after its work has ended, or the GPU has failed.
pub(crate) struct RunningKernel {
    pub device: &'static Device,
    pub kernel: &'static Kernel,
    pub site: &'static Site,
    pub extent: Extent,
    pub numbering: Numbering,
    /// Its fault record has an iteration's number, and not its coordinates.
    pub is_ordered: bool,
    pub stream_number: usize,
    pub memory: LaunchMemory,
    pub allocations: SmallVec<[AnyAllocation; 1]>,
    pub copies_back: SmallVec<[CopyBack<DeviceAddress>; 1]>,
    /// Where the kernel prints.
    pub output: Option<DeviceAddress>,
    /// The kernel raises `Report::done`, and nothing follows it.
    pub signals: bool,
    /// After the region's work, and perhaps after later work too.
    pub shared_event: Option<Arc<SharedEvent>>,
    pub timer: Option<Box<Timer>>,
    pub watch: Option<Box<Watch>>,
}

// SAFETY: only `copy_back` follows the pointers to the host, and its caller holds the borrows.
unsafe impl Send for RunningKernel {}

/// How far a running kernel is.
pub(crate) enum Progress {
    Ended(Result<()>),
    /// Its flag is not up yet.
    Running,
    /// Only this event can tell.
    Until(Arc<SharedEvent>),
}

impl RunningKernel {
    /// A point after the region's work.
    pub fn shared_event(&mut self) -> Result<&Arc<SharedEvent>> {
        let shared_event = self.shared_event.take().map_or_else(|| self.device.shared_event(self.stream_number), Ok)?;
        Ok(self.shared_event.insert(shared_event))
    }

    /// Looks at pinned memory. With `check` it also asks the driver whether the GPU still works.
    pub fn progress(&mut self, check: bool) -> Progress {
        if let Err(error) = self.device.check_process() {
            return Progress::Ended(Err(error));
        }
        let (done, panicked) = (self.memory.is_done(), self.memory.has_panicked());
        // After a panic the flag means nothing: other threads may still run.
        if panicked || !self.signals {
            return self.shared_event().cloned().map_or_else(
                |_| Progress::Ended(self.device.stream(self.stream_number).and_then(|it| self.device.synchronize(it))),
                Progress::Until,
            );
        }
        if done {
            return Progress::Ended(Ok(()));
        }
        match check.then(|| self.device.context.query_stream(self.device.stream(self.stream_number)?)) {
            Some(Err(error)) => Progress::Ended(Err(self.device.lose(error))),
            Some(Ok(true)) => Progress::Ended(Ok(())),
            _ => Progress::Running,
        }
    }

    /// Prints what the kernel printed, and reads its panic. Call it once, when the work has `ended`.
    pub fn conclude(&mut self, ended: Result<()>) -> std::result::Result<(), Fault> {
        ended.map_err(|error| self.failure(error))?;
        if let Some(timer) = self.timer.take() {
            // SAFETY: the launch's work has ended, and the watch's download is part of it.
            timer.finish(self.watch.take().map(|watch| unsafe { watch.finish() }));
        }
        // SAFETY: the kernel has ended, and `self` keeps the allocation.
        let printed = self.output.map_or(Ok(()), |output| unsafe { printed::print(self.device, output, self.site) });
        // SAFETY: the kernel has ended, so nothing writes the record.
        let record = unsafe { &(*self.memory.report()).fault };
        if record.site.load(Acquire) != 0 {
            return Err(self.read_panic(record));
        }
        self.memory.mark_clean();
        printed.map_err(|error| self.failure(error))
    }

    /// Puts the results in their places.
    ///
    /// # Safety
    /// The region has succeeded, and its places are still borrowed.
    pub unsafe fn copy_back(&self) -> std::result::Result<(), Fault> {
        let device = self.device;
        device.check_process().map_err(|error| self.failure(error))?;
        for &CopyBack { name, to, from, bytes, ref gaps } in &self.copies_back {
            let cause = Cause::Region(self.site, name.unwrap_or_default());
            match from {
                Origin::Pinned(from) => {
                    let tracer = device.tracer.filter(|_| name.is_some());
                    let _span = tracer.map(|tracer| tracer.copy(device.number, Direction::Down, bytes, cause));
                    // SAFETY: the destination is still borrowed, and `self` keeps the pinned memory.
                    unsafe {
                        match gaps {
                            Some(footprint) => footprint.copy(from.pointer(), to, bytes),
                            None => to.copy_from_nonoverlapping(from.pointer(), bytes),
                        }
                    }
                }
                Origin::Device { start, element_size } => {
                    let whole = CopyRange { host: HostAddress::of(to), device: start, bytes };
                    // SAFETY: the destination is still borrowed, `self` keeps the source, and the kernel has ended.
                    let copied = unsafe {
                        match gaps {
                            Some(footprint) => {
                                device.copy_gapped(Gapped { whole, footprint, element_size }, Direction::Down, cause)
                            }
                            None => device.download_elements(whole, element_size, cause),
                        }
                    };
                    copied.map_err(|error| self.failure(error))?
                }
            }
        }
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        self.allocations.iter().map(AnyAllocation::size).sum()
    }

    fn failure(&self, error: impl std::fmt::Display) -> Fault {
        Fault::failed(self.site, error)
    }

    #[cold]
    fn read_panic(&self, record: &FaultRecord) -> Fault {
        if let Some(reason) = self.memory.refusal() {
            return self.failure(reason);
        }
        let at = (record.iteration[0] != FaultRecord::NO_ITERATION).then(|| match self.is_ordered {
            true => self.extent.nth(self.numbering.rank, record.iteration[0] as usize),
            false => self.extent.point(record.iteration),
        });
        let iteration = at.map(|at| self.numbering.name(at));
        let number = record.site.load(Acquire);
        let Some(panic) = self.kernel.panics.get(number as usize - 1) else {
            return self.failure("the kernel has overwritten its fault record");
        };
        let location = Some(format!("{}:{}:{}", panic.file, panic.line, panic.column));
        let inner_loop = (record.inner.number as usize).checked_sub(1).and_then(|it| self.kernel.inner_loops.get(it));
        let inner = inner_loop.map(|inner_loop| name_inner_iteration(inner_loop.label, &record.inner));
        Fault::panicked(self.site, &panic.message(&record.values).to_string(), Scene { location, inner, iteration })
    }
}

/// Blocks until the running kernel that `progress` looks at has ended.
pub(crate) fn wait(device: &Device, mut progress: impl FnMut(bool) -> Progress) -> Result<()> {
    device.spin(|check| match progress(check) {
        Progress::Ended(result) => Some(result),
        Progress::Running => None,
        // The driver's own wait would spin for as long as the kernel runs.
        Progress::Until(event) => event.is_reached().map(|is_reached| is_reached.then_some(())).transpose(),
    })
}
