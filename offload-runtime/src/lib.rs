//! The runtime of `offload-rs`: devices, streams, memory and the CPU back end.
//!
//! This crate is no public interface: use `offload-rs`.

mod buffer;
mod copy;
mod device;
mod dispatch;
mod driver;
mod fault;
mod guard;
mod hooks;
#[cfg(feature = "isolation")]
mod isolated;
mod launch;
mod outcome;
pub mod region;
mod registry;
mod request;
mod runtime;
mod settings;
mod trace;

pub use buffer::Buffer;
pub use guard::Guard;
#[cfg(feature = "isolation")]
pub use isolated::Isolated;
pub use registry::{Image, embedded_kernels};
pub use request::{Clauses, Site};
pub use runtime::gpu_count;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No code of the user's runs under the runtime's locks, so a panic never leaves their data half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
