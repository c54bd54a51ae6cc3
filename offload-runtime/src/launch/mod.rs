//! The GPU back end. [`plan`] works out all that a launch needs as one owned value, and [`submit`] alone puts that on
//! a stream.

mod allocations;
mod choose;
mod facts;
mod ordered;
mod overlap;
mod placement;
mod plan;
mod rehearse;
mod route;
mod shape;
mod steps;
mod submit;
mod teams;
mod threads_memory;

pub(crate) use ordered::Order;
pub(crate) use rehearse::Setup;

use crate::buffer::{self, Problem};
use crate::captures::DeepCopy;
use crate::device::Device;
use crate::driver::Function;
use crate::model::fault::Fault;
use crate::model::request::Request;
use crate::task::{self, Outcome, RunningKernel, Task};
use offload_kernels::contract::kernel::{Code, Kernel};
use placement::Buffers;
use submit::Stopped;

/// A region, and where it runs.
pub(crate) struct Launch<'a> {
    pub request: &'a Request<'a>,
    pub device: &'static Device,
    pub kernel: &'static Kernel,
    /// The kernel's code that suits the launch, which `function` is made from.
    pub code: &'static Code,
    pub function: &'static Function,
    /// Only an ordered region has one.
    pub order: Option<&'a Order>,
}

impl Launch<'_> {
    /// Starts the region and, unless it has `nowait`, sees it end.
    ///
    /// # Safety
    /// The request's region and bindings are valid until this returns, and `kernel` is that region's.
    pub unsafe fn run(&self) -> Outcome {
        let Self { request, device, .. } = *self;
        // Text is printed by the region's own thread, under no lock: a thread that holds stdout's may want any of ours.
        let nowait = request.clauses.nowait && !device.settings.force_synchronize && !self.kernel.prints;
        if nowait {
            device.in_flight.make_room(device);
        }
        let refused = |error| Outcome::Refused(Fault::refused(request.site, device.explain(error)));
        let mut buffers = Buffers::default();
        let mut memory = match device.check().and_then(|()| device.launch_memory()) {
            Ok(memory) => memory,
            Err(error) => return refused(error),
        };
        let mut plan = self.blank_plan();
        // SAFETY: the region and its bindings are valid.
        match unsafe { self.plan(&mut plan, &memory, nowait, &mut buffers) } {
            Ok(()) => {}
            Err(Problem::Driver(error)) => return refused(error),
            // SAFETY: the bindings are valid.
            Err(problem) => return unsafe { problem.into_outcome(request) },
        }
        // SAFETY: the region borrows what the plan names on the host, and the `Buffer`s that it writes.
        let (submitted, written) = unsafe { (plan.submit(self, &mut memory), buffer::written_by(request.bindings)) };
        let mut written = written.chain(buffers.changed.iter().copied());
        let verdict = match submitted {
            Err(Stopped::Before(error)) => return refused(error),
            Err(Stopped::After(error)) => Err(Fault::failed(request.site, error)),
            Ok(submitted) if nowait => {
                let running = Box::write(Box::new_uninit(), plan.hand_over(submitted, memory, self));
                // Its siblings may gather behind it, and bring long regions there that do not follow it.
                let may_have_siblings = plan.signals && plan.is_brief && !plan.transfers.dependencies.is_empty();
                let task = Task::new(running, plan.transfers.dependencies.writers, plan.is_brief);
                if may_have_siblings {
                    task.mark_end();
                }
                for state in &mut written {
                    state.written_by_task(&task);
                }
                buffers.read.iter().for_each(|state| state.read_by_task(&task));
                device.in_flight.add(task.clone());
                plan::recycle(plan.captures);
                return Outcome::Running(task);
            }
            Ok(submitted) => {
                let mut running = plan.hand_over(submitted, memory, self);
                let ended = task::wait(device, |check| running.progress(check));
                // SAFETY: the region has succeeded, and still borrows what it writes.
                task::conclude(&mut running, ended, &plan.transfers.dependencies.writers).and_then(|()| unsafe {
                    if request.is_block {
                        store_changes(&mut running, &mut plan.captures)?;
                    }
                    running.copy_back()
                })
            }
        };
        plan::recycle(plan.captures);
        for state in written {
            state.written_on(device, verdict.as_ref().err());
        }
        verdict.map_or_else(Outcome::Panicked, |()| Outcome::Done)
    }
}

/// What reports call the packed bytes. No variable can have this name.
pub(crate) const PACKED: &str = "captured values";

/// Brings home a marked block's values, and leaves only its large arrays to be copied back.
///
/// # Safety
/// The block has succeeded, and still borrows all that it did. `captures` is its launch's.
unsafe fn store_changes(running: &mut RunningKernel, captures: &mut DeepCopy) -> Result<(), Fault> {
    let (arrays, values) = running.copies_back.drain(..).partition(|copy| copy.name.is_some_and(|name| name != PACKED));
    running.copies_back = values;
    // SAFETY: what is left goes to the arrivals of `captures`, and fills them.
    let stored = unsafe {
        running.copy_back()?;
        captures.store_changes(running.kernel.captures.types)
    };
    running.copies_back = arrays;
    stored.map_err(|name| {
        let place = if name.is_empty() { "a value outside it".into() } else { format!("`{name}`") };
        let reason = format_args!(
            "the block has changed a pointer in {place}; on a GPU a block can swap two `Buffer`s, but cannot move, \
             resize or replace any other array"
        );
        Fault::failed(running.site, reason)
    })
}
