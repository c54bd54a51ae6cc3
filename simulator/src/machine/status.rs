//! How a call to the driver ends.

use crate::interpreter::Reason;
use std::ffi::CStr;

macro_rules! statuses {
    ($($variant:ident = $code:literal, $name:literal, $meaning:literal;)*) => {
        /// The values of `CUresult` that the simulator gives.
        #[repr(u32)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(missing_docs, reason = "each is described by its name and meaning")]
        pub enum Status {
            $($variant = $code,)*
        }

        impl Status {
            /// The name and the meaning of a `CUresult`.
            pub(crate) fn describe(code: u32) -> Option<(&'static CStr, &'static CStr)> {
                match code {
                    $($code => Some(($name, $meaning)),)*
                    _ => None,
                }
            }
        }
    };
}

// No meaning quotes the interpreter. A test that expects a region to panic with "out of bounds" must not take a stray
// access for that panic.
statuses! {
    Success = 0, c"CUDA_SUCCESS", c"no error";
    InvalidValue = 1, c"CUDA_ERROR_INVALID_VALUE", c"invalid argument";
    OutOfMemory = 2, c"CUDA_ERROR_OUT_OF_MEMORY", c"out of simulated memory";
    NotInitialized = 3, c"CUDA_ERROR_NOT_INITIALIZED", c"initialization error";
    Deinitialized = 4, c"CUDA_ERROR_DEINITIALIZED", c"driver shutting down";
    NoDevice = 100, c"CUDA_ERROR_NO_DEVICE", c"no CUDA-capable device is detected";
    InvalidDevice = 101, c"CUDA_ERROR_INVALID_DEVICE", c"invalid device ordinal";
    InvalidContext = 201, c"CUDA_ERROR_INVALID_CONTEXT", c"invalid device context";
    UnsupportedLimit = 215, c"CUDA_ERROR_UNSUPPORTED_LIMIT", c"limit is not supported on this architecture";
    InvalidPtx = 218, c"CUDA_ERROR_INVALID_PTX", c"a PTX JIT compilation failed";
    InvalidHandle = 400, c"CUDA_ERROR_INVALID_HANDLE", c"invalid resource handle";
    NotFound = 500, c"CUDA_ERROR_NOT_FOUND", c"named symbol not found";
    NotReady = 600, c"CUDA_ERROR_NOT_READY", c"device not ready";
    IllegalAddress = 700, c"CUDA_ERROR_ILLEGAL_ADDRESS", c"the simulator says why on standard error";
    StackError = 714, c"CUDA_ERROR_HARDWARE_STACK_ERROR", c"the simulator says why on standard error";
    IllegalInstruction = 715, c"CUDA_ERROR_ILLEGAL_INSTRUCTION", c"the simulator says why on standard error";
    MisalignedAddress = 716, c"CUDA_ERROR_MISALIGNED_ADDRESS", c"the simulator says why on standard error";
    InvalidAddressSpace = 717, c"CUDA_ERROR_INVALID_ADDRESS_SPACE", c"the simulator says why on standard error";
    InvalidPc = 718, c"CUDA_ERROR_INVALID_PC", c"the simulator says why on standard error";
    LaunchFailed = 719, c"CUDA_ERROR_LAUNCH_FAILED", c"a simulated sticky fault";
    CaptureUnsupported = 900, c"CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED", c"operation not permitted when stream is capturing";
    Unknown = 999, c"CUDA_ERROR_UNKNOWN", c"a simulated failure";
    Unheard = 4242, c"CUDA_ERROR_OF_A_LATER_DRIVER", c"a simulated new failure";
}

impl From<Reason> for Status {
    /// Each is sticky. An unknown instruction is not `InvalidPtx`, after which a program may go on with the CPU.
    fn from(reason: Reason) -> Self {
        match reason {
            Reason::OutOfBounds | Reason::Freed | Reason::OtherGpu => Self::IllegalAddress,
            Reason::Misaligned => Self::MisalignedAddress,
            Reason::WrongSpace => Self::InvalidAddressSpace,
            Reason::StackOverflow => Self::StackError,
            Reason::BadTarget => Self::InvalidPc,
            _ => Self::IllegalInstruction,
        }
    }
}

/// Why a call does not succeed.
#[derive(Debug)]
pub(crate) struct Error {
    pub status: Status,
    /// What the caller did wrong, if it is to blame.
    pub misuse: Option<String>,
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        Self { status, misuse: None }
    }
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

pub(crate) fn misuse(status: Status, what: impl ToString) -> Error {
    Error { status, misuse: Some(what.to_string()) }
}

/// Refuses an argument unless the condition holds.
pub(crate) fn require(holds: bool, otherwise: impl ToString) -> Result<()> {
    if holds { Ok(()) } else { Err(misuse(Status::InvalidValue, otherwise)) }
}
