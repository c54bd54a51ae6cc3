//! Turns a crate's bitcode into the kernels of `offload-rs`. This crate is no public interface: use that one.
//!
//! It runs inside a procedural macro, and needs only the rustc that is running that. The stages, in order:
//!
//! | Where | Stages |
//! |---|---|
//! | In the macro | `invocation` reads rustc's command line, `device_pass` repeats it for bitcode, and `worker` starts a child process for all that follows. |
//! | For the crate, in `pipeline` | `catalogue` lists the symbols of the crate and of `archives`. The later stages run in `parallel`. |
//! | For each `batch` of regions | `link` gathers their code, `print` redirects its output, and `isolate` cuts its ties to the host. `regions` reads the entries and `captures` describes what they borrow. `fingerprint` and `locations` key the `cache`. |
//! | For each kernel, in `kernel` | `host_code`, `fast_math`, `intrinsics`, `inline`, `panics`, `frame`, `in_place`, `maths`, `speculate`, LLVM's optimiser, `validate`, `atomics` and LLVM's code generator. |
//! | At the end | `image` writes the kernels as Rust source, or `problem` words the errors. |
#![cfg(target_os = "linux")]
#![allow(clippy::mutable_key_type, reason = "handles hash by address, and not by their context's list of errors")]

mod describe;
mod known;
mod link;
mod llvm;
mod nvptx;
mod passes;
mod pipeline;
mod rustc;
mod worker;

pub use rustc::device_pass::in_device_pass;
pub use worker::work;

use rustc::{device_pass, invocation};

/// What became of a crate's regions.
pub enum Image {
    /// This compilation gets no kernels: it generates no code, or none for a target that can use them.
    Skipped,
    /// Rust expressions of type `Kernel`, with commas between them. They name the items of the modules `captures`,
    /// `kernel` and `panic_site` of `offload_kernels` without a path.
    Kernels(String),
    /// The build errors.
    Errors(Vec<String>),
    /// What rustc said when it compiled the crate again. Usually the crate has an error that the running rustc is
    /// about to report.
    DevicePassFailed(String),
}

/// Whether the device pass of another crate may instantiate regions of the one that is being compiled.
pub fn serves_other_crates() -> bool {
    static SERVES: std::sync::OnceLock<bool> = std::sync::OnceLock::new();
    *SERVES.get_or_init(|| !invocation::Invocation::current().is_some_and(|invocation| invocation.is_executable()))
}

/// Compiles the regions of the crate that the running rustc is compiling.
pub fn build() -> Image {
    let invocation = invocation::Invocation::current().filter(invocation::Invocation::wants_kernels);
    let Some(invocation) = invocation.filter(|_| !in_device_pass()) else { return Image::Skipped };
    match device_pass::run(&invocation) {
        Ok(()) => worker::run(&invocation).map_or_else(Image::Errors, Image::Kernels),
        Err(messages) => Image::DevicePassFailed(messages),
    }
}
