//! A stand-in for NVIDIA's driver whose GPUs interpret PTX, for tests on machines with no GPU.
//!
//! `scripts/simulate.sh` builds this crate as `libcuda.so.1`. A module imports only those below it.
//!
//! | Module | Its job |
//! |---|---|
//! | [`control`] | What a test calls to make machines of its own, count their calls and make them fail. |
//! | [`driver`] | The driver's entry points, which check their arguments. |
//! | [`machine`] | GPUs and their streams, and the order in which work happens. |
//! | [`interpreter`] | Runs one launch. |
//! | `ptx` | Parses PTX. |
//! | [`memory`], [`random`] | Device and pinned memory, and seeded choices. |
//! | [`interface`] | The types that pass between a test and the stand-in. |

pub mod control;
pub mod driver;
pub mod interface;
pub mod interpreter;
pub mod machine;
pub mod memory;
mod ptx;
pub mod random;
