//! What the driver's codes mean for us.

use super::entry_points::loaded;
use crate::driver::{Error, ErrorKind, Result};
use cudarc::driver::sys::CUresult::{self, *};
use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::sync::Once;
use std::time::Duration;
use std::{ptr, thread};

/// The driver or the GPU cannot run our PTX.
const UNSUPPORTED: &[CUresult] = &[
    CUDA_ERROR_INVALID_PTX,
    CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
    CUDA_ERROR_NO_BINARY_FOR_GPU,
    CUDA_ERROR_JIT_COMPILER_NOT_FOUND,
    CUDA_ERROR_JIT_COMPILATION_DISABLED,
];
/// After these, `cuda.h` says, the context runs no more work.
const STICKY: &[CUresult] = &[
    CUDA_ERROR_ILLEGAL_ADDRESS,
    CUDA_ERROR_MISALIGNED_ADDRESS,
    CUDA_ERROR_INVALID_ADDRESS_SPACE,
    CUDA_ERROR_ILLEGAL_INSTRUCTION,
    CUDA_ERROR_INVALID_PC,
    CUDA_ERROR_HARDWARE_STACK_ERROR,
    CUDA_ERROR_LAUNCH_TIMEOUT,
    CUDA_ERROR_LAUNCH_FAILED,
    CUDA_ERROR_ASSERT,
];
/// A wait that still fails after so many tries, each twice as long after the last, counts as failed for good.
const WAIT_TRIES: u32 = 12;
/// How long the process gets to finish exiting, before its other threads hear that the driver has shut down.
const EXIT: Duration = Duration::from_secs(5);

thread_local! {
    /// This thread runs the exit handlers.
    static IS_EXITING: Cell<bool> = const { Cell::new(false) };
}

/// A `CUresult`, which may be one that cudarc does not know.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Status(u32);

impl Status {
    #[inline]
    pub fn is(self, known: CUresult) -> bool {
        self.0 == known as u32
    }

    /// Names the entry point `call` in the error.
    #[inline]
    pub fn check(self, call: &str) -> Result<()> {
        if self.is(CUDA_SUCCESS) { Ok(()) } else { Err(self.error(call)) }
    }

    #[cold]
    fn error(self, call: &str) -> Error {
        let kind = match self {
            _ if self.is(CUDA_ERROR_DEINITIALIZED) => return shut_down(),
            _ if self.is(CUDA_ERROR_OUT_OF_MEMORY) => ErrorKind::OutOfMemory,
            _ if UNSUPPORTED.iter().any(|&known| self.is(known)) => ErrorKind::Unsupported,
            _ if STICKY.iter().any(|&known| self.is(known)) => ErrorKind::Sticky,
            _ => ErrorKind::Other,
        };
        let lookup = |describe: unsafe extern "C" fn(Self, *mut *const c_char) -> Self| {
            let mut text = ptr::null();
            // SAFETY: the driver leaves null, or a static string that ends in NUL.
            unsafe {
                describe(self, &mut text);
                (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy())
            }
        };
        match lookup(loaded().cuGetErrorName).zip(lookup(loaded().cuGetErrorString)) {
            Some((name, meaning)) => Error::new(kind, format_args!("{call} gave {name} ({meaning})")),
            None => Error::new(kind, format_args!("{call} gave error {}", self.0)),
        }
    }
}

/// Whether a query or a wait finds its work done.
///
/// An error that is not sticky says nothing about that work, whose memory must not be freed yet. So it asks again.
#[inline]
pub(super) fn has_ended(call: &str, ask: impl Fn() -> Status) -> Result<bool> {
    let mut tries = 0;
    loop {
        let status = ask();
        if status.is(CUDA_ERROR_NOT_READY) {
            return Ok(false);
        }
        tries += 1;
        match status.check(call) {
            Err(error) if tries < WAIT_TRIES && !matches!(error.kind, ErrorKind::Sticky | ErrorKind::Unreachable) => {
                thread::sleep(Duration::from_micros(250 << tries));
            }
            ended => return ended.map(|()| true),
        }
    }
}

/// Notes which thread exits. Called after `cuInit`, it runs before the handler with which the driver shuts down.
pub(super) fn watch_for_exit() {
    extern "C" fn note() {
        IS_EXITING.set(true);
    }
    static WATCHING: Once = Once::new();
    // SAFETY: the handler only sets a thread-local that has no destructor.
    WATCHING.call_once(|| _ = unsafe { libc::atexit(note) });
}

/// The process is exiting. Its other threads are about to be ended, and would only print a false alarm.
fn shut_down() -> Error {
    if !IS_EXITING.get() {
        // The wait is bounded, since an exit handler may join this thread.
        static WAITED: Once = Once::new();
        WAITED.call_once(|| thread::sleep(EXIT));
    }
    Error::new(ErrorKind::Unreachable, "the process is exiting, and NVIDIA's driver has shut down")
}
