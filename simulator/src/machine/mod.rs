//! A simulated computer's GPUs, and when their work happens.
//!
//! Work joins a stream and is done later, one piece at a time, under the machine's lock. The seed decides how many
//! pieces each call does first, and from which streams; a wait does only what it depends on. So a missing wait or an
//! early reuse of memory gives a wrong result.

pub(crate) mod record;
pub(crate) mod registry;
mod status;
mod streams;
mod variables;
mod work;

pub use status::Status;
pub(crate) use status::{Error, Result, misuse, require};
pub(crate) use streams::Mark;
pub(crate) use work::{KernelRun, Pitched, Place, Work};

use crate::interface::{Counts, Failure, MESSAGE_PREFIX, Observer, Spec};
use crate::interpreter::{Globals, Kernel, Module};
use crate::memory::Memory;
use crate::random::Random;
use std::ffi::CString;
use std::fmt::Display;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;
use streams::Streams;

pub(crate) struct Machine {
    /// Its place among the process's machines.
    pub number: usize,
    pub spec: Spec,
    pub memory: Arc<Memory>,
    pub is_initialised: bool,
    pub gpus: Vec<Gpu>,
    pub streams: Streams,
    pub events: Vec<Event>,
    pub modules: Vec<LoadedModule>,
    pub functions: Vec<Function>,
    /// Each is `None` once it has been destroyed.
    pub graphs: Vec<Option<Graph>>,
    pub executables: Vec<Option<Executable>>,
    /// The graph of each node.
    pub nodes: Vec<usize>,
    pub counts: Counts,
    /// What the last query was about.
    pub last_asked: Option<Mark>,
    /// How many more calls succeed before it.
    pub planned_failure: Option<(u64, Failure)>,
    /// If there is one, no module compiles.
    pub jit_log: Option<CString>,
    /// It is apart from `order`, so that the n-th kernel's threads interleave alike however often the host has polled.
    pub kernel_seeds: Random,
    order: Random,
    /// The time that events show, if only kernels advance it.
    clock: Option<Instant>,
    /// The folder in which launches are recorded.
    record: Option<PathBuf>,
    observer: Option<Observer>,
}

#[derive(Clone)]
pub(crate) struct Gpu {
    pub has_context: bool,
    pub stack_bytes: usize,
    /// What every call gives once it has failed.
    fault: Option<Status>,
}

pub(crate) struct Event {
    pub gpu: usize,
    pub is_timed: bool,
    /// Where it was last recorded, and when the stream got there.
    pub mark: Option<Mark>,
    pub happened: Option<Instant>,
}

pub(crate) struct LoadedModule {
    pub gpu: usize,
    pub code: Module,
    pub globals: Globals,
}

#[derive(Clone)]
pub(crate) struct Function {
    pub module: usize,
    pub kernel: Kernel,
}

#[derive(Clone)]
pub(crate) struct Graph {
    pub gpu: usize,
    /// Each node's number and launch, in the order in which they run.
    pub nodes: Vec<(usize, KernelRun)>,
}

#[derive(Clone)]
pub(crate) struct Executable {
    pub graph: Graph,
    /// Where its last launch ends.
    pub last_launch: Option<Mark>,
}

impl Machine {
    fn new(number: usize, spec: Spec, observer: Option<Observer>) -> Self {
        Self {
            number,
            spec,
            memory: Arc::default(),
            is_initialised: false,
            gpus: vec![Gpu { has_context: false, stack_bytes: 1024, fault: None }; spec.gpus],
            streams: Streams::default(),
            events: Vec::new(),
            modules: Vec::new(),
            functions: Vec::new(),
            graphs: Vec::new(),
            executables: Vec::new(),
            nodes: Vec::new(),
            counts: Counts::default(),
            last_asked: None,
            planned_failure: None,
            jit_log: None,
            kernel_seeds: Random(!spec.seed),
            order: Random(spec.seed),
            clock: (spec.kernel_nanoseconds > 0).then(Instant::now),
            record: None,
            observer,
        }
    }

    /// The start of a call on a GPU: some work may happen, and the call may fail.
    pub fn begin_call(&mut self, gpu: usize) -> Result<()> {
        self.counts.calls += 1;
        while !self.spec.lazy && self.order.below(3) == 0 {
            self.advance_any();
        }
        match self.planned_failure.take() {
            None => {}
            Some((calls @ 1.., failure)) => self.planned_failure = Some((calls - 1, failure)),
            Some((0, Failure::Once)) => return Err(Status::Unknown.into()),
            Some((0, Failure::OutOfMemory)) => return Err(Status::OutOfMemory.into()),
            Some((0, Failure::Unheard)) => return Err(Status::Unheard.into()),
            Some((0, Failure::Sticky)) => self.fail(gpu, Status::LaunchFailed),
        }
        self.check(gpu)
    }

    /// Fails if the GPU has.
    pub fn check(&self, gpu: usize) -> Result<()> {
        self.gpus[gpu].fault.map_or(Ok(()), |status| Err(status.into()))
    }

    /// Does only the work that `mark` depends on.
    pub fn run_until(&mut self, mark: Mark) {
        while !self.streams.has_passed(mark) {
            self.advance(mark.stream);
        }
    }

    /// Does one piece of some stream's work, and tells whether there was any.
    pub fn advance_any(&mut self) -> bool {
        self.streams.choose(&mut self.order).map(|stream| self.advance(stream)).is_some()
    }

    /// Says why a GPU cannot go on, and makes it fail for good.
    pub fn stop(&mut self, gpu: usize, status: Status, why: impl Display) {
        self.report(format_args!("GPU {gpu} stops, with seed {}: {why}", self.spec.seed));
        self.fail(gpu, status);
    }

    fn fail(&mut self, gpu: usize, status: Status) {
        self.gpus[gpu].fault.get_or_insert(status);
        self.streams.abandon(gpu);
    }

    /// Tells the observer, or with none the user, of something that the program has done wrong.
    pub fn report(&self, problem: impl Display) {
        let Some(observer) = self.observer else { return say(problem) };
        let text = CString::new(problem.to_string().replace('\0', " ")).expect("it has no NUL");
        // SAFETY: the observer's functions accept its data, and the text ends in NUL.
        unsafe { (observer.problem)(observer.data, text.as_ptr()) };
    }

    /// Ends the machine's life, and gives the bytes that the program has not freed. A graph that is left is reported.
    pub fn finish(&mut self) -> usize {
        (0..self.gpus.len()).for_each(|gpu| self.fail(gpu, Status::NotInitialized));
        self.functions.clear();
        let graphs = self.graphs.drain(..).flatten().count() + self.executables.drain(..).flatten().count();
        if graphs > 0 {
            self.report(format_args!("{graphs} graphs have not been destroyed"));
        }
        let unloaded = self.modules.drain(..).try_for_each(|module| module.globals.unload(&self.memory));
        if let Err(error) = unloaded.and(self.memory.release_freed()) {
            self.report(error);
        }
        self.memory.live_bytes()
    }
}

/// Prints a message with one write, so that no other thread's text cuts it.
fn say(message: impl Display) {
    let _ = std::io::stderr().write_all(format!("{MESSAGE_PREFIX}{message}\n").as_bytes());
}
