//! Compiles the host's code at the same time as the kernels, in a crate's first incremental build.
//!
//! The rustc that expands the macro can do nothing until it has the image. So a copy of it compiles the crate with an
//! empty one meanwhile, only to fill rustc's incremental cache. A rustc reads that cache before it expands macros, so
//! this process then starts over. To rustc, all that has happened is an edit of the image.
//!
//! No failure here matters: the build only takes longer.

use crate::invocation::Invocation;
use crate::process;
use std::os::unix::process::{CommandExt, parent_id};
use std::process::{Child, Stdio};
use std::{env, thread};

// Each holds the first rustc's process id, so that no other compiler which inherits it takes it as its own.
const COPY: &str = "OFFLOAD_HEAD_START_FOR";
const RESTARTED: &str = "OFFLOAD_RESTARTED";

/// The copy of the compiler.
pub struct HeadStart(Child);

/// Whether this process is such a copy.
pub fn is_copy() -> bool {
    env::var(COPY).is_ok_and(|id| id == parent_id().to_string())
}

/// Whether this process has started over, and so has the worker's reply already.
pub fn has_restarted() -> bool {
    env::var(RESTARTED).is_ok_and(|id| id == std::process::id().to_string())
}

impl HeadStart {
    /// `None` if it would gain nothing. After the first build, the host's code takes little longer than a restart.
    pub fn begin(invocation: &Invocation) -> Option<Self> {
        let has_cores = thread::available_parallelism().is_ok_and(|cores| cores.get() > 1);
        if !has_cores || invocation.value("-Cincremental").is_none() || invocation.cache_folder().exists() {
            return None;
        }
        // Even the folder for the output must be the same, or rustc generates all code again. So what the copy writes
        // there is replaced later. The cache is complete before linking, and does not depend on the linker.
        let mut copy = process::same_command();
        copy.arg("-Clinker=true").env(COPY, std::process::id().to_string());
        process::end_with_this_thread(&mut copy);
        copy.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok().map(Self)
    }

    /// Waits for the copy. Even if this build fails, the next one gains from its work.
    pub fn finish(mut self) {
        let _ = self.0.wait();
    }

    /// Waits for the copy, and replaces this process by a new rustc. It returns only if that fails.
    pub fn finish_and_restart(self) {
        self.finish();
        let _ = process::same_command().env(RESTARTED, std::process::id().to_string()).exec();
    }
}
