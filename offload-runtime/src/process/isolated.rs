//! The one seam for tests: a runtime apart from the process's own, so that one process can try many settings and
//! many failures. It reaches its GPUs through the driver's library, as any other does.

use super::{Runtime, embedded_kernels};
use crate::model::hooks::Hooks;
use crate::model::lock;
use crate::model::settings::Settings;
use std::cell::Cell;
use std::ffi::OsString;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

thread_local! {
    static CURRENT: Cell<Option<&'static Isolated>> = const { Cell::new(None) };
}

/// A runtime with its own settings, GPUs and log. Like the process's, it is never dropped.
pub struct Isolated {
    runtime: OnceLock<Result<Runtime, String>>,
    log: Mutex<String>,
    now: Mutex<Instant>,
    while_spinning: Box<dyn Fn() + Send + Sync>,
}

impl Isolated {
    /// Reads its settings from `variables`, and connects to the driver on this thread. Without `has_kernels` it acts
    /// as in a program that has embedded none. `while_spinning` is called while a thread polls pinned memory.
    pub fn new(
        variables: &dyn Fn(&str) -> Option<OsString>,
        has_kernels: bool,
        while_spinning: Box<dyn Fn() + Send + Sync>,
    ) -> &'static Self {
        let (runtime, log, now) = (OnceLock::new(), Mutex::default(), Mutex::new(Instant::now()));
        let this: &Self = Box::leak(Box::new(Self { runtime, log, now, while_spinning }));
        let kernels = embedded_kernels().filter(|_| has_kernels);
        this.runtime.get_or_init(|| Runtime::new(Settings::read(variables)?, kernels, this));
        this
    }

    /// Runs `work` with this thread's regions and new `Buffer`s on this runtime. A spawned thread must call it too.
    pub fn enter<R>(&'static self, work: impl FnOnce() -> R) -> R {
        struct Leave(Option<&'static Isolated>);
        impl Drop for Leave {
            fn drop(&mut self) {
                CURRENT.set(self.0);
            }
        }
        let _leave = Leave(CURRENT.replace(Some(self)));
        work()
    }

    /// What it has printed since the last call of this method.
    pub fn take_log(&self) -> String {
        std::mem::take(&mut lock(&self.log))
    }

    /// Advances its clock, which otherwise stands still, so that no held launch goes out behind a test's back.
    pub fn pass_time(&self, time: Duration) {
        *lock(&self.now) += time;
    }

    /// Waits for the regions in flight, and frees what the pools and the graphs hold.
    pub fn release_memory(&self) {
        self.runtime.wait().iter().for_each(Runtime::release_memory);
    }

    /// Does what the process's exit does, and frees all idle memory, so that what the driver still holds has leaked.
    pub fn shut_down(&'static self) {
        let Some(Ok(runtime)) = self.runtime.get() else { return };
        for device in runtime.open_devices() {
            device.release_idle_memory();
            device.release_launch_memory();
        }
        runtime.report();
    }
}

impl Hooks for Isolated {
    fn print(&self, line: &str) {
        lock(&self.log).push_str(line);
    }

    fn now(&self) -> Instant {
        *lock(&self.now)
    }

    fn while_spinning(&self) {
        (self.while_spinning)();
    }
}

/// The runtime that this thread has entered.
#[inline]
pub(crate) fn current() -> Option<&'static Result<Runtime, String>> {
    CURRENT.get()?.runtime.get()
}
