//! Turns a crate's bitcode into the kernels of `offload-rs`. This crate is no public interface: use that one.
//!
//! It runs inside a procedural macro, and needs only the rustc that is running that. [`build`] has rustc compile the
//! crate again, to bitcode, and starts a child process in which [`work`] takes each region from there to PTX.
//!
//! A module imports only those below it in this table.
//!
//! | Module | Its job |
//! |---|---|
//! | `testing` | What unit tests need in order to call LLVM. |
//! | `worker` | The child process, and how the macro talks to it. |
//! | `pipeline` | One crate's way to its image: batches of regions, the cache, and the source that embeds the kernels. |
//! | `passes` | One kernel's way to PTX. |
//! | `link` | Gathers the code that regions reach, from the crate and its dependencies. |
//! | `describe` | What a region is, what it borrows, and what may be wrong with it. |
//! | `nvptx` | All that is NVIDIA's: the target, its intrinsics and atomics, and the device library. |
//! | `known` | All that is assumed of rustc's output, and may change with a Rust release. |
//! | `llvm` | The binding to LLVM. It is given the target, and names none. |
//! | `rustc` | Running the compiler, and reading its files. |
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
#[cfg(test)]
mod testing;
mod worker;

pub use rustc::device_pass::in_device_pass;
pub use worker::work;

use rustc::invocation::Invocation;
use rustc::work_folder::WorkFolder;
use rustc::{device_pass, sources};

/// What became of a crate's regions.
pub enum Image {
    /// This compilation gets no kernels: it generates no code, or none for a target that can use them.
    Skipped,
    /// A Rust expression of type `Contents`. It names the items of the modules `captures`, `heap`,
    /// `kernel`, `panic_site`, `proof`, `teams` and `tiling` of `offload_kernels::contract` without a path.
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
    *SERVES.get_or_init(|| !matches!(Invocation::current(), Ok(Some(invocation)) if invocation.is_executable()))
}

/// Whether the crate that is being compiled is someone else's, from a registry or a git repository.
pub fn is_published() -> bool {
    static PUBLISHED: std::sync::OnceLock<bool> = std::sync::OnceLock::new();
    *PUBLISHED.get_or_init(|| match in_device_pass() {
        true => device_pass::is_of_published_crate(),
        false => matches!(Invocation::current(), Ok(Some(invocation)) if invocation.is_published()),
    })
}

/// Compiles the regions of the crate that the running rustc is compiling.
pub fn build() -> Image {
    try_build().unwrap_or_else(|error| Image::Errors(vec![error]))
}

fn try_build() -> Result<Image, String> {
    let invocation = Invocation::current()?.filter(Invocation::wants_kernels);
    let Some(invocation) = invocation.filter(|_| !in_device_pass()) else { return Ok(Image::Skipped) };
    let folder = WorkFolder::create(&invocation.folder())?;
    if let Err(messages) = device_pass::run(&invocation, &folder) {
        return Ok(Image::DevicePassFailed(messages));
    }
    let image = worker::run(&invocation, folder.path()).map_or_else(Image::Errors, Image::Kernels);
    // This comes last, since the running rustc may yet have files to read.
    sources::check(&invocation, folder.path())?;
    Ok(image)
}
