//! Starting the driver, describing its GPUs and errors, and contexts.

use super::handle::Kind;
use super::{
    CAPTURE_MODE, CAPTURE_MODE_RELAXED, CURRENT, HAS_SHUT_DOWN, Handle, Out, check_flags, in_context, not_modelled,
    on_machine, place,
};
use crate::machine::{Machine, Result, Status, misuse, record, registry, require};
use std::ffi::{CStr, c_char, c_int};
use std::sync::Once;
use std::sync::atomic::Ordering::Relaxed;

/// CUDA 13.0.
const VERSION: c_int = 13_000;
/// The oldest that kernels are compiled for.
const COMPUTE_CAPABILITY: (u32, u32) = (7, 5);

const ATTRIBUTE_MAX_PITCH: u32 = 11;
const ATTRIBUTE_MULTIPROCESSOR_COUNT: u32 = 16;
const ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: u32 = 39;
const ATTRIBUTE_UNIFIED_ADDRESSING: u32 = 41;
const ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: u32 = 75;
const ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: u32 = 76;
const LIMIT_STACK_SIZE: u32 = 0;

pub(super) fn after_init(name: &str, call: impl FnOnce(&mut Machine) -> Result<()>) -> Status {
    on_machine(registry::selected(), name, |machine| match machine.is_initialised {
        true => call(machine),
        false => Err(misuse(Status::NotInitialized, "cuInit has not succeeded")),
    })
}

/// Runs a call that names its GPU.
fn on_device(name: &str, device: c_int, call: impl FnOnce(&mut Machine, usize) -> Result<()>) -> Status {
    after_init(name, |machine| {
        let gpu = usize::try_from(device).ok().filter(|&gpu| gpu < machine.gpus.len());
        let gpu = gpu.ok_or_else(|| misuse(Status::InvalidDevice, format_args!("there is no GPU {device}")))?;
        machine.begin_call(gpu)?;
        call(machine, gpu)
    })
}

/// Starts the driver, until the process exits.
#[unsafe(no_mangle)]
pub extern "C" fn cuInit(flags: u32) -> Status {
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> c_int;
    }
    extern "C" fn shut_down() {
        HAS_SHUT_DOWN.store(true, Relaxed);
        drop(record::hold_off_exit());
    }
    static STARTED: Once = Once::new();
    STARTED.call_once(|| assert_eq!(atexit(shut_down), 0));
    on_machine(registry::selected(), "cuInit", |machine| {
        check_flags(flags, 0)?;
        machine.is_initialised = !machine.gpus.is_empty();
        if machine.is_initialised { Ok(()) } else { Err(Status::NoDevice.into()) }
    })
}

/// Gives the newest version of CUDA that the driver supports.
#[unsafe(no_mangle)]
pub extern "C" fn cuDriverGetVersion(version: Out<c_int>) -> Status {
    on_machine(registry::selected(), "cuDriverGetVersion", |_| place(version).map(|version| *version = VERSION))
}

/// Gives the number of GPUs.
#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGetCount(count: Out<c_int>) -> Status {
    after_init("cuDeviceGetCount", |machine| place(count).map(|count| *count = machine.gpus.len() as c_int))
}

/// Gives the `CUdevice` of the GPU with this number.
#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGet(device: Out<c_int>, ordinal: c_int) -> Status {
    on_device("cuDeviceGet", ordinal, |_, _| place(device).map(|device| *device = ordinal))
}

/// Gives the size of a GPU's memory.
#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceTotalMem_v2(bytes: Out<usize>, device: c_int) -> Status {
    on_device("cuDeviceTotalMem", device, |machine, _| place(bytes).map(|bytes| *bytes = machine.spec.device_memory))
}

/// Gives a GPU's name, which ends in NUL.
///
/// # Safety
/// `name` has room for `room` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuDeviceGetName(name: *mut c_char, room: c_int, device: c_int) -> Status {
    on_device("cuDeviceGetName", device, |_, gpu| {
        let text = format!("Simulated GPU {gpu}\0");
        require(!name.is_null() && room >= text.len() as c_int, "there is no room for the name")?;
        // SAFETY: it has room for the text.
        unsafe { name.copy_from_nonoverlapping(text.as_ptr().cast(), text.len()) };
        Ok(())
    })
}

/// Gives a property of a GPU.
#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGetAttribute(value: Out<c_int>, attribute: u32, device: c_int) -> Status {
    on_device("cuDeviceGetAttribute", device, |machine, gpu| {
        let is_old = machine.spec.old_gpus.unbounded_shr(gpu as u32) & 1 == 1;
        *place(value)? = match attribute {
            ATTRIBUTE_MAX_PITCH => machine.spec.max_pitch,
            ATTRIBUTE_MULTIPROCESSOR_COUNT => machine.spec.multiprocessors,
            ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR => machine.spec.resident_threads,
            ATTRIBUTE_UNIFIED_ADDRESSING => 1,
            ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR => COMPUTE_CAPABILITY.0 - u32::from(is_old),
            ATTRIBUTE_COMPUTE_CAPABILITY_MINOR => COMPUTE_CAPABILITY.1,
            _ => return Err(not_modelled("attribute", attribute)),
        } as c_int;
        Ok(())
    })
}

/// Gives a GPU's primary context, which is its only one here.
#[unsafe(no_mangle)]
pub extern "C" fn cuDevicePrimaryCtxRetain(context: Out<Handle>, device: c_int) -> Status {
    on_device("cuDevicePrimaryCtxRetain", device, |machine, gpu| {
        *place(context)? = Handle::new(Kind::Context, machine.number, gpu);
        machine.gpus[gpu].has_context = true;
        Ok(())
    })
}

/// Gives this thread's current context, or null.
#[unsafe(no_mangle)]
pub extern "C" fn cuCtxGetCurrent(context: Out<Handle>) -> Status {
    match context {
        Some(context) => {
            *context =
                CURRENT.get().map_or(Handle::NULL, |(shared, gpu)| Handle::new(Kind::Context, shared.number, gpu));
            Status::Success
        }
        None => on_machine(registry::selected(), "cuCtxGetCurrent", |_| place(context).map(drop)),
    }
}

/// Makes a context this thread's current one, or with null none.
#[unsafe(no_mangle)]
pub extern "C" fn cuCtxSetCurrent(context: Handle) -> Status {
    if context == Handle::NULL {
        CURRENT.set(None);
        return Status::Success;
    }
    let shared = registry::find(context.machine()).unwrap_or_else(registry::selected);
    on_machine(shared, "cuCtxSetCurrent", |machine| {
        context.find(Kind::Context, machine).map(|(gpu, _)| CURRENT.set(Some((shared, gpu))))
    })
}

/// Swaps this thread's capture mode with `mode`.
#[unsafe(no_mangle)]
pub extern "C" fn cuThreadExchangeStreamCaptureMode(mode: Out<u32>) -> Status {
    match mode {
        Some(mode) if *mode <= CAPTURE_MODE_RELAXED => {
            *mode = CAPTURE_MODE.replace(*mode);
            Status::Success
        }
        _ => on_machine(registry::selected(), "cuThreadExchangeStreamCaptureMode", |_| {
            Err(not_modelled("capture mode", *place(mode)?))
        }),
    }
}

fn check_limit(limit: u32) -> Result<()> {
    match limit {
        LIMIT_STACK_SIZE => Ok(()),
        _ => Err(misuse(Status::UnsupportedLimit, format_args!("the simulator does not model the limit {limit}"))),
    }
}

/// Gives the size of each thread's stack.
#[unsafe(no_mangle)]
pub extern "C" fn cuCtxGetLimit(value: Out<'_, usize>, limit: u32) -> Status {
    in_context("cuCtxGetLimit", |machine, gpu| {
        check_limit(limit)?;
        *place(value)? = machine.gpus[gpu].stack_bytes;
        Ok(())
    })
}

/// Sets the size of each thread's stack, for which all threads that the GPU can hold must have room.
#[unsafe(no_mangle)]
pub extern "C" fn cuCtxSetLimit(limit: u32, value: usize) -> Status {
    in_context("cuCtxSetLimit", |machine, gpu| {
        check_limit(limit)?;
        let threads = (machine.spec.multiprocessors * machine.spec.resident_threads) as usize;
        if value.saturating_mul(threads) > machine.spec.device_memory {
            return Err(Status::OutOfMemory.into());
        }
        (machine.gpus[gpu].stack_bytes, machine.counts.stack_size) = (value, value);
        Ok(())
    })
}

/// Gives the name of an error.
#[unsafe(no_mangle)]
pub extern "C" fn cuGetErrorName(error: u32, text: Out<*const c_char>) -> Status {
    give_text(Status::describe(error).map(|(name, _)| name), text)
}

/// Gives the meaning of an error.
#[unsafe(no_mangle)]
pub extern "C" fn cuGetErrorString(error: u32, text: Out<*const c_char>) -> Status {
    give_text(Status::describe(error).map(|(_, meaning)| meaning), text)
}

fn give_text(known: Option<&'static CStr>, text: Out<*const c_char>) -> Status {
    let Some(text) = text else { return Status::InvalidValue };
    *text = known.map_or(std::ptr::null(), CStr::as_ptr);
    if known.is_some() { Status::Success } else { Status::InvalidValue }
}
