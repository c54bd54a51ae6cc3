//! Gives a region the host's addresses of the arrays that it writes.

use crate::buffer;
use crate::model::fault::Fault;
use crate::model::request::Request;
use crate::process::Runtime;
use crate::task::Outcome;
use crate::trace::Cause;
use offload_kernels::contract::binding::{ArrayBinding, Binding, Home};
use std::alloc::{self, Layout};

/// Runs the region on the host, once every `ArrayBinding::pointer_at` holds the host's address.
pub(crate) type OnCpu<'a> = &'a mut dyn FnMut() -> Result<(), Fault>;

/// Brings the written `Buffer`s home, and then calls `on_cpu`.
///
/// # Safety
/// The request's bindings are valid, and what they borrow is borrowed until the call returns.
pub(crate) unsafe fn run_on_cpu(runtime: &'static Runtime, request: &Request, on_cpu: OnCpu) -> Outcome {
    let mut zeroed = Vec::new();
    for binding in request.bindings {
        let Binding::Array(array) = binding else { continue };
        let address = match array.home {
            Home::Slice | Home::Scratch => continue,
            Home::Buffer(header) => {
                // SAFETY: the region borrows the `Buffer` exclusively.
                match unsafe { buffer::bring_home(header, Cause::Region(request.site, array.name)) } {
                    Ok(address) => address,
                    // SAFETY: the request's bindings are valid.
                    Err(problem) => return unsafe { problem.into_outcome(request) },
                }
            }
            Home::Zeroed if array.len == 0 || array.size == 0 => std::ptr::without_provenance_mut(array.align),
            Home::Zeroed | Home::Locks => match Zeroed::new(array) {
                Some(memory) => zeroed.push_mut(memory).0,
                None => {
                    let reason = format_args!("the host has no memory for checking `{}`", array.name);
                    return Outcome::Refused(Fault::refused(request.site, reason));
                }
            },
        };
        // SAFETY: the pointer is valid, and the region is not running.
        unsafe { *array.pointer_at = address };
    }
    let _span = runtime.tracer.as_ref().map(|tracer| tracer.run_on_cpu(request.site, request.iterations));
    match on_cpu() {
        Ok(()) => Outcome::Done,
        // SAFETY: the request's bindings are valid.
        Err(fault) => unsafe { buffer::fail(request.bindings, fault) },
    }
}

/// The memory of a `Home::Zeroed` or `Home::Locks` array.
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
