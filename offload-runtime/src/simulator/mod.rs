//! A driver that needs no GPU, for the tests of `offload-rs`.
//!
//! Its GPUs have memory of their own, which starts as junk, and run their streams late and in a seeded random order.
//! A missing copy or wait, or an early reuse, thus gives a wrong result; a leak fails [`Config::run`].
//! A kernel runs as host code, on the region that its parameters describe.

mod context;
mod machine;
mod memory;

pub use machine::{Counts, Failure};

use crate::driver::{self, Driver, ErrorKind};
use crate::lock;
use crate::registry::embedded_kernels;
use crate::runtime::Runtime;
use crate::settings::Settings;
use machine::Machine;
use std::cell::Cell;
use std::ffi::OsString;
use std::sync::{Mutex, OnceLock};

thread_local! {
    static CURRENT: Cell<Option<&'static Simulation>> = const { Cell::new(None) };
}

/// A runtime is never dropped. This list keeps leak checkers from counting that.
static ALL: Mutex<Vec<&'static Simulation>> = Mutex::new(Vec::new());

/// A simulated machine, before it runs.
#[derive(Clone, Debug)]
pub struct Config {
    seed: u64,
    devices: usize,
    device_memory: usize,
    pinned_memory: usize,
    lazy: bool,
    has_kernels: bool,
    only_plain_kernels: bool,
    jit_log: Option<&'static str>,
    variables: Vec<(&'static str, OsString)>,
}

impl Config {
    /// One GPU with 1 GiB, and no environment variable set.
    pub fn new(seed: u64) -> Self {
        let (device_memory, pinned_memory) = (1 << 30, usize::MAX);
        Self {
            seed,
            devices: 1,
            device_memory,
            pinned_memory,
            lazy: false,
            has_kernels: true,
            only_plain_kernels: false,
            jit_log: None,
            variables: Vec::new(),
        }
    }

    /// The number of GPUs. With 0 the driver finds none.
    pub fn devices(self, devices: usize) -> Self {
        Self { devices, ..self }
    }

    /// The bytes that each GPU has.
    pub fn device_memory(self, device_memory: usize) -> Self {
        Self { device_memory, ..self }
    }

    /// The bytes that can be pinned.
    pub fn pinned_memory(self, pinned_memory: usize) -> Self {
        Self { pinned_memory, ..self }
    }

    /// Streams run only when the host waits or asks.
    pub fn lazy(self) -> Self {
        Self { lazy: true, ..self }
    }

    /// The program has embedded no kernel.
    pub fn without_kernels(self) -> Self {
        Self { has_kernels: false, ..self }
    }

    /// No kernel compiles, and this is the compiler's log.
    pub fn jit_fails(self, log: &'static str) -> Self {
        Self { jit_log: Some(log), ..self }
    }

    /// Only the plain version of a kernel compiles.
    pub fn only_plain_kernels(self) -> Self {
        Self { only_plain_kernels: true, ..self }
    }

    /// Sets an environment variable.
    pub fn set(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.variables.insert(0, (name, value.into()));
        self
    }

    /// Runs `test` with a fresh runtime on this machine. The process's own environment plays no part.
    ///
    /// # Panics
    /// If the runtime has misused the driver, or has leaked memory once `test` has returned.
    #[track_caller]
    pub fn run<R>(self, test: impl FnOnce(&'static Simulation) -> R) -> R {
        let simulation = self.start();
        let result = simulation.enter(|| test(simulation));
        let leaked = simulation.finish();
        assert!(leaked == 0, "the runtime has leaked {leaked} bytes");
        result
    }

    /// As [`Self::run`], for a test that enters and finishes the simulation itself.
    pub fn start(self) -> &'static Simulation {
        let machine = Mutex::new(Machine::new(&self));
        let simulation = Box::leak(Box::new(Simulation { machine, runtime: OnceLock::new(), log: Mutex::default() }));
        let simulation = &*simulation;
        lock(&ALL).push(simulation);
        let lookup = |name: &str| self.variables.iter().find(|(set, _)| *set == name).map(|(_, value)| value.clone());
        let connect = || match self.devices {
            0 => Err(driver::Error::new(ErrorKind::Unsupported, "the simulated driver finds no GPU")),
            count => Ok(Box::new(context::Simulated { machine: &simulation.machine, count }) as Box<dyn Driver>),
        };
        let kernels = embedded_kernels().filter(|_| self.has_kernels);
        simulation.runtime.get_or_init(|| Runtime::new(Settings::read(&lookup)?, kernels, connect));
        simulation
    }
}

/// A simulated machine, and the runtime on it.
pub struct Simulation {
    machine: Mutex<Machine>,
    runtime: OnceLock<Result<Runtime, String>>,
    log: Mutex<String>,
}

impl Simulation {
    /// Runs `work` with this thread's regions and new `Buffer`s on this machine. A spawned thread must call it too.
    pub fn enter<R>(&'static self, work: impl FnOnce() -> R) -> R {
        struct Leave(Option<&'static Simulation>);
        impl Drop for Leave {
            fn drop(&mut self) {
                CURRENT.set(self.0);
            }
        }
        let _leave = Leave(CURRENT.replace(Some(self)));
        work()
    }

    /// What the driver has been asked to do since the last call of this method.
    pub fn take_counts(&self) -> Counts {
        std::mem::take(&mut lock(&self.machine).counts)
    }

    /// What `work` asks the driver to do.
    pub fn count(&self, work: impl FnOnce()) -> Counts {
        self.take_counts();
        work();
        self.take_counts()
    }

    /// How many kernels have been launched and have not run.
    pub fn pending_kernels(&self) -> usize {
        lock(&self.machine).pending_kernels()
    }

    /// Lets `calls` more driver calls succeed, and fails the next.
    pub fn fail_after(&self, calls: u64, failure: Failure) {
        lock(&self.machine).planned_failure = Some((calls, failure));
    }

    /// Calls the planned failure off, and tells whether it was still to come.
    pub fn cancel_failure(&self) -> bool {
        lock(&self.machine).planned_failure.take().is_some()
    }

    /// What the runtime has printed since the last call of this method.
    pub fn take_log(&self) -> String {
        std::mem::take(&mut lock(&self.log))
    }

    /// Does what the process's exit does, frees all idle memory, and returns how many bytes are still allocated.
    ///
    /// # Panics
    /// If the runtime has misused the driver.
    #[track_caller]
    pub fn finish(&'static self) -> usize {
        if let Some(Ok(runtime)) = self.runtime.get() {
            self.cancel_failure();
            for device in runtime.open_devices() {
                device.release_idle_memory();
                device.release_slots();
            }
            self.enter(|| runtime.tracer.iter().for_each(|tracer| tracer.finish()));
        }
        let (leaked, misuses) = lock(&self.machine).finish();
        assert!(misuses.is_empty(), "the runtime has misused the driver: {misuses:?}");
        leaked
    }
}

/// A seeded source of random numbers (SplitMix64).
#[derive(Clone, Debug)]
pub struct Random(pub u64);

impl Random {
    /// A number less than `end`.
    pub fn below(&mut self, end: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % end as u64) as usize
    }
}

/// The runtime of this thread's simulation.
#[inline]
pub(crate) fn current() -> Option<&'static Result<Runtime, String>> {
    CURRENT.get()?.runtime.get()
}

/// Keeps what the runtime prints, if this thread is in a simulation.
pub(crate) fn capture(text: &str) -> bool {
    CURRENT.get().map(|simulation| lock(&simulation.log).push_str(text)).is_some()
}
