//! A simulated machine for one test, with a runtime of its own.

use crate::environment::Environments;
use crate::interface::{self, Control, LaunchView, MachineId, Observer, Spec};
use offload::__private::Isolated;
use std::ffi::{CStr, CString, OsString, c_char, c_void};
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{LazyLock, Mutex, OnceLock};
use std::time::Duration;

pub use interface::Failure;

/// The stand-in for the driver.
// SAFETY: the driver's initialisers have no precondition.
pub static DRIVER: LazyLock<libloading::Library> =
    LazyLock::new(|| unsafe { libloading::Library::new("libcuda.so.1") }.unwrap());

// SAFETY: the symbol is a `Control`, and its library is never closed.
pub static CONTROL: LazyLock<&Control> =
    LazyLock::new(|| unsafe { &**DRIVER.get::<*const Control>(interface::SYMBOL).unwrap() });

/// A simulated machine, before it runs.
#[derive(Clone, Debug)]
pub struct Config {
    spec: Spec,
    has_kernels: bool,
    jit_log: Option<&'static str>,
    variables: Vec<(&'static str, OsString)>,
}

impl Config {
    /// One GPU with 1 GiB that holds 8192 threads, and no environment variable set.
    pub fn new(seed: u64) -> Self {
        let spec = Spec { seed, multiprocessors: 8, resident_threads: 1024, device_memory: 1 << 30, ..Spec::default() };
        Self { spec, has_kernels: true, jit_log: None, variables: Vec::new() }
    }

    /// The number of GPUs. With 0 the driver finds none.
    pub fn devices(self, gpus: usize) -> Self {
        Self { spec: Spec { gpus, ..self.spec }, ..self }
    }

    /// Bit `n` is set if GPU `n` is too old.
    pub fn old_gpus(self, old_gpus: u64) -> Self {
        Self { spec: Spec { old_gpus, ..self.spec }, ..self }
    }

    /// The multiprocessors of each GPU.
    pub fn multiprocessors(self, multiprocessors: u32) -> Self {
        Self { spec: Spec { multiprocessors, ..self.spec }, ..self }
    }

    /// The bytes that each GPU has.
    pub fn device_memory(self, device_memory: usize) -> Self {
        Self { spec: Spec { device_memory, ..self.spec }, ..self }
    }

    /// The bytes that can be pinned.
    pub fn pinned_memory(self, pinned_memory: usize) -> Self {
        Self { spec: Spec { pinned_memory, ..self.spec }, ..self }
    }

    /// The most bytes from one row of a strided copy to the next.
    pub fn max_pitch(self, max_pitch: u32) -> Self {
        Self { spec: Spec { max_pitch, ..self.spec }, ..self }
    }

    /// Streams run only when the host waits.
    pub fn lazy(self) -> Self {
        Self { spec: Spec { lazy: true, ..self.spec }, ..self }
    }

    /// Another library captures a graph throughout.
    pub fn capturing(self) -> Self {
        Self { spec: Spec { is_capturing: true, ..self.spec }, ..self }
    }

    /// Events show that each kernel takes so long, which is not 0, whatever the interpreter needs.
    pub fn kernels_take(self, time: Duration) -> Self {
        Self { spec: Spec { kernel_nanoseconds: time.as_nanos() as u64, ..self.spec }, ..self }
    }

    /// The driver needs at least so long for each kernel.
    pub fn compiling_takes(self, time: Duration) -> Self {
        Self { spec: Spec { compile_milliseconds: time.as_millis() as u64, ..self.spec }, ..self }
    }

    /// The program has embedded no kernel.
    pub fn without_kernels(self) -> Self {
        Self { has_kernels: false, ..self }
    }

    /// No kernel compiles, and this is the compiler's log.
    pub fn jit_fails(self, log: &'static str) -> Self {
        Self { jit_log: Some(log), ..self }
    }

    /// Sets an environment variable.
    pub fn set(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.variables.insert(0, (name, value.into()));
        self
    }

    /// Runs `test` with a fresh runtime on this machine. The process's own environment plays no part.
    ///
    /// # Panics
    /// If the driver has been misused or the interpreter has stopped, or if memory has leaked once `test` has returned.
    #[track_caller]
    pub fn run<R>(self, test: impl FnOnce(&'static Simulation) -> R) -> R {
        let simulation = self.start();
        let result = catch_unwind(AssertUnwindSafe(|| simulation.enter(|| test(simulation))));
        // A problem is the likely cause of a panic, and may also lie behind one that the test expected.
        simulation.watcher.assert_no_problem();
        let result = result.unwrap_or_else(|payload| resume_unwind(payload));
        let leaked = simulation.finish();
        assert!(leaked == 0, "the runtime has leaked {leaked} bytes");
        result
    }

    /// As [`Self::run`], for a test that enters and finishes the simulation itself.
    pub fn start(self) -> &'static Simulation {
        let watcher: &Watcher = Box::leak(Box::default());
        // SAFETY: the watcher is `Sync`, and lives for good.
        let id = *watcher.id.get_or_init(|| unsafe { (CONTROL.create)(self.spec, watcher.observer()) });
        if let Some(log) = self.jit_log {
            // SAFETY: the log ends in NUL.
            unsafe { (CONTROL.fail_jit)(id, CString::new(log).unwrap().as_ptr()) };
        }
        let lookup = |name: &str| self.variables.iter().find(|(set, _)| *set == name).map(|(_, value)| value.clone());
        let advance = Box::new(move || (CONTROL.advance)(id));
        let runtime = selecting(id, || Isolated::new(&lookup, self.has_kernels, advance));
        Box::leak(Box::new(Simulation { id, runtime, watcher }))
    }
}

fn selecting<R>(id: MachineId, work: impl FnOnce() -> R) -> R {
    struct Restore(MachineId);
    impl Drop for Restore {
        fn drop(&mut self) {
            (CONTROL.select)(self.0);
        }
    }
    let _restore = Restore((CONTROL.select)(id));
    work()
}

/// What the driver has been asked to do.
#[derive(Debug)]
pub struct Counts {
    totals: interface::Counts,
    /// Each launch's GPU, stream, blocks and threads in a block.
    pub launches: Vec<[usize; 4]>,
    pub spans: Vec<Span>,
}

/// A launch's module, and its threads along x, y and z.
type Span = (usize, [usize; 3]);

impl Deref for Counts {
    type Target = interface::Counts;

    fn deref(&self) -> &Self::Target {
        &self.totals
    }
}

/// A simulated machine, and the runtime on it.
pub struct Simulation {
    id: MachineId,
    runtime: &'static Isolated,
    watcher: &'static Watcher,
}

impl Simulation {
    /// Runs `work` with this thread's regions and new `Buffer`s on this machine. A spawned thread must call it too.
    pub fn enter<R>(&self, work: impl FnOnce() -> R) -> R {
        selecting(self.id, || self.runtime.enter(work))
    }

    /// What the driver has been asked to do since the last call of this method.
    pub fn take_counts(&self) -> Counts {
        let totals = (CONTROL.take_counts)(self.id);
        let (launches, spans) = self.watcher.launches.lock().unwrap().drain(..).unzip();
        Counts { totals, launches, spans }
    }

    /// What `work` asks the driver to do.
    pub fn count(&self, work: impl FnOnce()) -> Counts {
        self.take_counts();
        work();
        self.take_counts()
    }

    /// How many kernels have been launched and have not run.
    pub fn pending_kernels(&self) -> usize {
        (CONTROL.pending_kernels)(self.id)
    }

    /// Lets `calls` more driver calls succeed, and fails the next.
    pub fn fail_after(&self, calls: u64, failure: Failure) {
        (CONTROL.fail_after)(self.id, calls, failure);
    }

    /// Calls the planned failure off, and tells whether it was still to come.
    pub fn cancel_failure(&self) -> bool {
        (CONTROL.cancel_failure)(self.id)
    }

    /// Advances the clock by which held launches become due. It stands still otherwise.
    pub fn pass_time(&self, time: Duration) {
        self.runtime.pass_time(time);
    }

    /// Does what the runtime does when memory runs out.
    pub fn release_memory(&self) {
        self.runtime.release_memory();
    }

    /// What the runtime has printed since the last call of this method.
    pub fn take_log(&self) -> String {
        self.runtime.take_log()
    }

    /// Does what the process's exit does, frees all idle memory, and returns how many bytes are still allocated.
    ///
    /// # Panics
    /// If the driver has been misused, or the interpreter has stopped.
    #[track_caller]
    pub fn finish(&self) -> usize {
        self.cancel_failure();
        self.enter(|| self.runtime.shut_down());
        let leaked = (CONTROL.finish)(self.id);
        self.watcher.assert_no_problem();
        leaked
    }
}

/// Keeps what a machine tells its observer.
#[derive(Default)]
struct Watcher {
    id: OnceLock<MachineId>,
    launches: Mutex<Vec<([usize; 4], Span)>>,
    problems: Mutex<Vec<String>>,
    environments: Environments,
}

impl Watcher {
    fn observer(&'static self) -> Observer {
        /// # Safety
        /// `data` is that of the observer below.
        unsafe fn watcher(data: *const c_void) -> &'static Watcher {
            // SAFETY: it was made from a `&'static Watcher`.
            unsafe { &*data.cast() }
        }
        unsafe extern "C" fn launched(data: *const c_void, launch: &LaunchView) {
            let size = |shape: [u32; 3]| shape.iter().map(|&length| length as usize).product();
            let summary = [launch.gpu, launch.stream, size(launch.grid), size(launch.block)];
            let span = [0, 1, 2].map(|axis| launch.grid[axis] as usize * launch.block[axis] as usize);
            // SAFETY: the machine passes the observer's own data.
            unsafe { watcher(data) }.launches.lock().unwrap().push((summary, (launch.module, span)));
        }
        unsafe extern "C" fn starting(data: *const c_void, launch: &LaunchView) {
            // SAFETY: the machine passes the observer's own data, and every launch is a region's.
            unsafe {
                let this = watcher(data);
                let checked = this.environments.check(*this.id.wait(), launch);
                this.problems.lock().unwrap().extend(checked.err().map(String::from));
            }
        }
        unsafe extern "C" fn ran(data: *const c_void, launch: &LaunchView) -> u64 {
            // SAFETY: the machine passes the observer's own data, and the region's kernel has just run.
            unsafe { watcher(data).environments.leave_stragglers(*watcher(data).id.wait(), launch) }
        }
        unsafe extern "C" fn problem(data: *const c_void, text: *const c_char) {
            // SAFETY: the machine passes the observer's own data, and a text that ends in NUL.
            unsafe { watcher(data).problems.lock().unwrap().push(CStr::from_ptr(text).to_string_lossy().into()) };
        }
        Observer { data: std::ptr::from_ref(self).cast(), launched, starting, ran, problem }
    }

    #[track_caller]
    fn assert_no_problem(&self) {
        let problems = std::mem::take(&mut *self.problems.lock().unwrap());
        assert!(problems.is_empty(), "the simulator has found: {}", problems.join("\n"));
    }
}
