//! The entry points of NVIDIA's driver that offload-rs calls, as `cuda.h` declares and describes them.
//!
//! Each checks its use at least as strictly as the driver does. A wrong use gives the driver's error, and is reported
//! too. So is a flag, attribute or option that the simulator does not model.
//!
//! To add one, write a function whose body is a call of `in_context`. If it puts something new on a stream, give that
//! a variant of the machine's `Work`.
#![allow(non_snake_case, reason = "the names are the driver's")]

mod devices;
mod graphs;
mod handle;
mod memory;
mod modules;
mod streams;
mod strided;

pub use devices::*;
pub use graphs::*;
pub use handle::Handle;
pub use memory::*;
pub use modules::*;
pub use streams::*;
pub use strided::*;

use crate::machine::registry::{self, Shared};
use crate::machine::{Error, Machine, Result, Status, misuse};
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const CAPTURE_MODE_RELAXED: u32 = 2;
/// What a thread may not call while another captures a graph, unless its own mode is relaxed.
const BARRED_BY_CAPTURE: [&str; 6] = ["Alloc", "Free", "Query", "Synchronize", "Load", "Graph"];

/// The driver's exit handler has run.
static HAS_SHUT_DOWN: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The machine and the GPU of this thread's current context.
    static CURRENT: Cell<Option<(&'static Shared, usize)>> = const { Cell::new(None) };
    static CAPTURE_MODE: Cell<u32> = const { Cell::new(0) };
}

/// Runs a call on a machine, and reports its misuse under its name.
fn on_machine(shared: &Shared, name: &str, call: impl FnOnce(&mut Machine) -> Result<()>) -> Status {
    shared.call(|machine| {
        let Err(error) = call(machine) else { return Status::Success };
        error.misuse.inspect(|misuse| machine.report(format_args!("{name} is refused: {misuse}")));
        error.status
    })
}

/// Runs a call that needs a current context, and gives it that context's GPU. It must begin the call itself.
fn with_context(name: &str, call: impl FnOnce(&mut Machine, usize) -> Result<()>) -> Status {
    match CURRENT.get() {
        _ if HAS_SHUT_DOWN.load(Relaxed) => Status::Deinitialized,
        Some((shared, gpu)) => on_machine(shared, name, |machine| {
            let is_barred = || BARRED_BY_CAPTURE.iter().any(|verb| name.contains(verb));
            if machine.spec.is_capturing && CAPTURE_MODE.get() != CAPTURE_MODE_RELAXED && is_barred() {
                return Err(misuse(Status::CaptureUnsupported, "it spoils another thread's capture"));
            }
            call(machine, gpu)
        }),
        None => {
            on_machine(registry::selected(), name, |_| Err(misuse(Status::InvalidContext, "no context is current")))
        }
    }
}

/// Runs an ordinary call: it needs a current context, is counted, and can be made to fail.
fn in_context(name: &str, call: impl FnOnce(&mut Machine, usize) -> Result<()>) -> Status {
    with_context(name, |machine, gpu| machine.begin_call(gpu).and_then(|()| call(machine, gpu)))
}

/// Where a call leaves a result. To C it is a pointer, which may be null.
pub type Out<'a, T> = Option<&'a mut T>;

fn place<T>(out: Out<'_, T>) -> Result<&mut T> {
    out.ok_or_else(|| misuse(Status::InvalidValue, "the pointer for a result is null"))
}

fn not_modelled(what: &str, value: u32) -> Error {
    misuse(Status::InvalidValue, format_args!("the simulator does not model the {what} {value}"))
}

/// Refuses any flag but the `known` ones.
fn check_flags(flags: u32, known: u32) -> Result<()> {
    if flags & !known == 0 { Ok(()) } else { Err(not_modelled("flags", flags)) }
}
