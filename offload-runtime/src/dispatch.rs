//! Checks a region's clauses, and sends it to a GPU or to the CPU. Nothing here unwinds.

pub(crate) use crate::outcome::Outcome;

use crate::buffer;
use crate::driver::ErrorKind;
use crate::fault::Fault;
use crate::launch::Launch;
use crate::request::{Clauses, Request, Site};
use crate::runtime::{Placement, Runtime};
use crate::trace::Cause;
use offload_kernels::contract::binding::{ArrayBinding, Binding, Home};
use std::alloc::{self, Layout};

/// Runs the region on the host, once every `ArrayBinding::pointer_at` holds the host's address.
type OnCpu<'a> = &'a mut dyn FnMut() -> Result<(), Fault>;

/// Starts a region. Without `nowait`, and on the CPU, it also ends it.
///
/// # Safety
/// The request's region and bindings are valid, and what they borrow is borrowed until the call returns. What a
/// `nowait` region writes, `Buffer`s apart, stays borrowed until the outcome is waited for or forgotten.
pub(crate) unsafe fn dispatch(request: &Request, on_cpu: OnCpu) -> Outcome {
    let chosen = Runtime::current().and_then(|runtime| Ok((runtime, choose(runtime, request)?)));
    match chosen {
        // SAFETY: the caller's promise.
        Ok((_, Some(launch))) => unsafe { launch.run() },
        // SAFETY: the caller's promise.
        Ok((runtime, None)) => unsafe { run_on_cpu(runtime, request, on_cpu) },
        Err(reason) => Outcome::failed(Fault::refused(request.site, reason)),
    }
}

/// A loop with no iterations. It is checked as any other, and moves nothing.
pub(crate) fn skip(site: &'static Site, clauses: Clauses) -> Outcome {
    match Runtime::current().and_then(|runtime| place(runtime, clauses)) {
        Ok(_) => Outcome::Done,
        Err(reason) => Outcome::failed(Fault::refused(site, reason)),
    }
}

#[inline]
fn place(runtime: &'static Runtime, clauses: Clauses) -> Result<Placement, String> {
    for (name, limit) in [("num_teams", clauses.num_teams), ("thread_limit", clauses.thread_limit)] {
        if let Some(limit @ ..=0) = limit {
            return Err(format!("`{name}({limit})` must be at least 1"));
        }
    }
    if runtime.is_quietly_on_cpu || !clauses.offload { Ok(Placement::Cpu) } else { runtime.place(clauses.device) }
}

/// `None` stands for the CPU. The error says why the region must panic.
#[inline]
fn choose<'a>(runtime: &'static Runtime, request: &'a Request) -> Result<Option<Launch<'a>>, String> {
    let Placement::Gpu(device) = place(runtime, request.clauses)? else { return Ok(None) };
    let Some((index, kernel)) = runtime.kernel(request) else {
        let reason = format!(
            "the region at {} has no kernel; if it is in a generic function, the crate that calls it must say \
             `offload::embed_kernels!();`",
            request.site
        );
        return runtime.fall_back(reason).map(|()| None);
    };
    match device.function(index, kernel) {
        Ok(function) => Ok(Some(Launch { request, device, kernel, function })),
        Err(error) if error.kind == ErrorKind::Unsupported => runtime.fall_back(error.text).map(|()| None),
        Err(error) => Err(device.explain(error).text),
    }
}

/// # Safety
/// As for [`dispatch`].
unsafe fn run_on_cpu(runtime: &'static Runtime, request: &Request, on_cpu: OnCpu) -> Outcome {
    let mut zeroed = Vec::new();
    for binding in request.bindings {
        let Binding::Array(array) = binding else { continue };
        let address = match array.home {
            Home::Slice => continue,
            Home::Buffer(header) => {
                // SAFETY: the region borrows the `Buffer` exclusively.
                match unsafe { buffer::bring_home(header, Cause::Region(request.site, array.name)) } {
                    Ok(address) => address,
                    // SAFETY: the caller's promise.
                    Err(problem) => return unsafe { problem.into_outcome(request) },
                }
            }
            Home::Zeroed => match Zeroed::new(array) {
                Some(memory) => zeroed.push_mut(memory).0,
                None => {
                    let reason = format_args!("the host has no memory for checking `{}`", array.name);
                    return Outcome::failed(Fault::refused(request.site, reason));
                }
            },
        };
        // SAFETY: the slot is valid, and the region is not running.
        unsafe { *array.pointer_at = address };
    }
    let _span = runtime.tracer.as_ref().map(|tracer| tracer.run_on_cpu(request.site, request.iterations));
    match on_cpu() {
        Ok(()) => Outcome::Done,
        // SAFETY: the caller's promise.
        Err(fault) => unsafe { buffer::fail(request.bindings, fault) },
    }
}

/// The memory of a `Home::Zeroed` array.
struct Zeroed(*mut u8, Layout);

impl Zeroed {
    fn new(array: &ArrayBinding) -> Option<Self> {
        let layout = Layout::from_size_align(array.len.checked_mul(array.size)?.max(1), array.align).ok()?;
        // SAFETY: the size is not 0.
        let memory = unsafe { alloc::alloc_zeroed(layout) };
        (!memory.is_null()).then(|| Self(memory, layout))
    }
}

impl Drop for Zeroed {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it so.
        unsafe { alloc::dealloc(self.0, self.1) };
    }
}
