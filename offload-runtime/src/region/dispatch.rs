//! Checks a region's clauses, and sends it to a GPU or to the CPU. Nothing here unwinds.

use crate::audit::{self, EachArray, Twin};
use crate::cpu::{self, OnCpu, run_on_cpu};
use crate::driver::ErrorKind;
use crate::launch::{Launch, Order};
use crate::model::fault::Fault;
use crate::model::request::{Clauses, Request, Site};
use crate::process::{Backend, Runtime, why_omitted};
use crate::task::Outcome;
use offload_kernels::contract::kernel::FeatureCache;

/// Starts a region. Without `nowait`, and on the CPU, it also ends it.
///
/// # Safety
/// The request's region and bindings are valid, and what they borrow is borrowed until the call returns. What a
/// `nowait` region writes, `Buffer`s apart, stays borrowed until the outcome is waited for or forgotten.
pub(crate) unsafe fn dispatch(request: &Request, on_cpu: OnCpu) -> Outcome {
    // SAFETY: the request's region is valid.
    let chosen = Runtime::current().and_then(|runtime| Ok((runtime, unsafe { choose(runtime, request) }?)));
    match chosen {
        // SAFETY: the request's region and bindings are valid, and borrowed throughout.
        Ok((runtime, Some(launch))) => unsafe { run(runtime, &launch, || Twin::Loop(on_cpu, None)) },
        // SAFETY: the request's region and bindings are valid, and borrowed throughout.
        Ok((runtime, None)) => unsafe { run_on_cpu(runtime, request, on_cpu) },
        Err(reason) => Outcome::Refused(Fault::refused(request.site, reason)),
    }
}

/// As [`dispatch`], for an ordered region.
///
/// # Safety
/// As [`dispatch`], and `order` and `arrays` are the region's. `on_cpu` leaves its exit in `order`, as a launch does.
pub(crate) unsafe fn dispatch_ordered(request: &Request, order: &Order, on_cpu: OnCpu, arrays: EachArray) -> Outcome {
    // SAFETY: the request's region and bindings are valid, and borrowed throughout.
    unsafe {
        match Runtime::current().and_then(|runtime| Ok((runtime, choose(runtime, request)?))) {
            Ok((runtime, Some(launch))) => {
                run(runtime, &Launch { order: Some(order), ..launch }, || Twin::Loop(on_cpu, Some(arrays)))
            }
            Ok((runtime, None)) => run_on_cpu(runtime, request, on_cpu),
            Err(reason) => Outcome::Refused(Fault::refused(request.site, reason)),
        }
    }
}

/// Runs a marked block on a GPU, or else gives the runtime under which the caller is to run it.
///
/// # Safety
/// The request's region is valid, and what it borrows is borrowed until the call returns. `body` runs the block.
pub(crate) unsafe fn dispatch_block(request: &Request, body: &mut dyn FnMut()) -> Result<Outcome, &'static Runtime> {
    // SAFETY: the request's region is valid.
    match Runtime::current().and_then(|runtime| Ok((runtime, unsafe { choose(runtime, request) }?))) {
        // SAFETY: the region is valid, and borrowed throughout.
        Ok((runtime, Some(launch))) => Ok(unsafe { run(runtime, &launch, || Twin::Block(body)) }),
        Ok((runtime, None)) => Err(runtime),
        Err(reason) => Ok(Outcome::Refused(Fault::refused(request.site, reason))),
    }
}

/// # Safety
/// As `Launch::run`, and the twin is the same region.
#[inline(always)]
unsafe fn run<'a>(runtime: &'static Runtime, launch: &Launch, twin: impl FnOnce() -> Twin<'a>) -> Outcome {
    // SAFETY: the conditions are the same.
    unsafe {
        match &runtime.audit {
            None => launch.run(),
            Some(audit) => audit::run(runtime, audit, launch, twin()),
        }
    }
}

/// A loop with no iterations. It is checked as any other, and moves nothing.
pub(crate) fn skip(site: &'static Site, clauses: Clauses) -> Outcome {
    match Runtime::current().and_then(|runtime| place(runtime, clauses)) {
        Ok(_) => Outcome::Done,
        Err(reason) => Outcome::Refused(Fault::refused(site, reason)),
    }
}

#[inline]
fn place(runtime: &'static Runtime, clauses: Clauses) -> Result<Backend, String> {
    for (name, limit) in [("num_teams", clauses.num_teams), ("thread_limit", clauses.thread_limit)] {
        if let Some(limit @ ..=0) = limit {
            return Err(format!("`{name}({limit})` must be at least 1"));
        }
    }
    let stays = runtime.is_quietly_on_cpu || !clauses.offload || cpu::is_in_block();
    if stays { Ok(Backend::Cpu) } else { runtime.place(clauses.device) }
}

#[cold]
fn why_no_kernel(request: &Request) -> String {
    let site = request.site;
    match why_omitted(request.key) {
        Some(reason) => format!("the region at {site} has no kernel: {reason}"),
        None => format!(
            "the region at {site} has no kernel; if it is in a generic function, the crate that calls it must say \
             `offload::embed_kernels!();`"
        ),
    }
}

#[cold]
fn why_overridden(request: &Request, cache: &FeatureCache) -> String {
    format!(
        "the region at {} uses the static `{}`, which the program has set by hand; its kernel takes that static to \
         hold only the detected features of the CPU",
        request.site, cache.path
    )
}

/// `None` stands for the CPU. The error says why the region must panic.
///
/// # Safety
/// The request's region is valid.
#[inline(always)]
unsafe fn choose<'a>(runtime: &'static Runtime, request: &'a Request) -> Result<Option<Launch<'a>>, String> {
    let Backend::Gpu(device) = place(runtime, request.clauses)? else { return Ok(None) };
    let Some((index, kernel)) = runtime.kernel(request) else {
        return runtime.fall_back(why_no_kernel(request)).map(|()| None);
    };
    if let Some(cache) = kernel.feature_caches.iter().find(|cache| !cache.expected.contains(&(cache.load)())) {
        return runtime.fall_back(why_overridden(request, cache)).map(|()| None);
    }
    // SAFETY: the region is valid, and the kernel has been found by its key.
    match unsafe { Launch::new(request, device, index, kernel) } {
        Ok(launch) => Ok(Some(launch)),
        Err(error) if error.kind == ErrorKind::Unsupported => runtime.fall_back(error.to_string()).map(|()| None),
        Err(error) => Err(device.explain(error).to_string()),
    }
}
