//! The error of the functions that return one. A region panics instead.

use crate::driver;
use std::fmt::{self, Display};

/// Why a GPU could not do what was asked. Its text names the cause.
///
/// ```
/// if let Err(error) = offload::gpus() {
///     assert_eq!(error.kind(), offload::ErrorKind::NoGpu);
///     println!("no GPU, because {error}");
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    text: String,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The machine has no usable GPU, the build or a setting rules it out, or the process is a forked child.
    NoGpu,
    /// The GPU has too little free memory. The call may succeed once some has been freed.
    OutOfMemory,
    /// NVIDIA's driver has reported any other failure.
    Driver,
}

impl Error {
    /// What kind of failure it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn no_gpu(reason: impl Display) -> Self {
        Self { kind: ErrorKind::NoGpu, text: reason.to_string() }
    }

    pub(crate) fn of_driver(error: driver::Error) -> Self {
        use driver::ErrorKind::*;
        let kind = match error.kind {
            NoDriver | Unsupported | Unreachable => ErrorKind::NoGpu,
            OutOfMemory => ErrorKind::OutOfMemory,
            Sticky | Other => ErrorKind::Driver,
        };
        Self { kind, text: error.to_string() }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for Error {}
