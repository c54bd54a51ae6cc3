//! The runtime of `offload-rs`: devices, streams, memory and the CPU back end.
//!
//! This crate is no public interface: use `offload-rs`.
//!
//! A module imports only those below it in this table.
//!
//! | Module | Its job |
//! |---|---|
//! | [`region`] | What an expansion calls, and the choice of a back end. |
//! | `replay` | Runs a recorded launch, for the program `offload-replay`. |
//! | `audit` | Records a launch, and verifies it against the CPU. |
//! | `grid` | `Grid`, a `Buffer` with a shape. |
//! | `strided` | The trait for a user's own array of several axes. |
//! | `launch` | The GPU back end: it plans a launch, and then submits the plan. |
//! | `cpu` | The CPU back end. |
//! | `buffer` | `Buffer`, its copies and its order of use. |
//! | `gpus` | What a program may ask about its GPUs. |
//! | `error` | The public `Error`. |
//! | `task` | A region that has started, and who waits for it. |
//! | `process` | What a process has one of: its settings, its GPUs and its kernels. |
//! | `device` | One GPU's resources. |
//! | `trace` | Reports. It takes numbers and names. |
//! | `driver` | The narrow interface to a GPU, and CUDA behind it. |
//! | `recording` | The stored form of a launch. |
//! | `compare` | The comparison of values by their shape. |
//! | `captures` | The deep copy of what a region borrows, and the way home of what a marked block changes. |
//! | `model` | Plain data. |

mod audit;
mod buffer;
mod captures;
mod compare;
mod cpu;
mod device;
mod driver;
mod error;
mod gpus;
mod grid;
mod launch;
mod model;
mod process;
mod recording;
pub mod region;
#[cfg(feature = "replay")]
pub mod replay;
mod strided;
mod task;
mod trace;

pub use buffer::Buffer;
pub use error::{Error, ErrorKind};
pub use gpus::{Gpu, gpus, release_memory};
pub use grid::Grid;
pub use model::request::{Clauses, Site};
#[cfg(feature = "isolation")]
pub use process::Isolated;
pub use process::{Embedded, Image, embedded_kernels, gpu_count, register};
pub use strided::Strided;
pub use task::Guard;
