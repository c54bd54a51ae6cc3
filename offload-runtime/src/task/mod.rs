//! `nowait` regions in flight, and the order among them.
//!
//! Any thread that sees a task's work end *completes* it: it fixes the verdict and frees the memory.
//! Only the task's guard *lands* it, by copying its results to the host; until then those keep their memory.
//! Locks are taken in this order: a `Buffer`'s, a task's, a shared event's or a pool's.
//! Nobody waits for a kernel under a task's lock.

mod guard;
mod outcome;
mod printed;
mod running;

pub use guard::Guard;
pub(crate) use outcome::Outcome;
pub(crate) use printed::HEADER_BYTES;
pub(crate) use running::{Origin, Return, RunningKernel, wait};

use crate::device::{Device, Pending, SharedEvent};
use crate::driver::{Result, Stream};
use crate::model::fault::Fault;
use crate::model::lock;
use running::Progress;
use smallvec::SmallVec;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

type Tasks = SmallVec<[Arc<Task>; 2]>;

pub(crate) struct Task {
    pub device: &'static Device,
    /// The memory that it keeps.
    pub bytes: usize,
    /// It has writers, which a wait for it completes too.
    pub is_chained: bool,
    stream_number: usize,
    /// A dependent region has taken its stream, so the next one had better run beside that.
    followed: AtomicBool,
    work: Mutex<Work>,
    verdict: OnceLock<std::result::Result<(), Fault>>,
}

struct Work {
    running: Option<RunningKernel>,
    /// The writers of the `Buffer`s that it uses, until it is complete.
    writers: Tasks,
}

impl Task {
    pub(crate) fn new(running: RunningKernel, writers: Tasks) -> Arc<Self> {
        Arc::new(Self {
            device: running.device,
            bytes: running.bytes(),
            is_chained: !writers.is_empty(),
            stream_number: running.stream_number,
            followed: AtomicBool::new(false),
            work: Mutex::new(Work { running: Some(running), writers }),
            verdict: OnceLock::new(),
        })
    }

    /// How it ended, if it has been complete.
    pub fn verdict(&self) -> Option<&std::result::Result<(), Fault>> {
        self.verdict.get()
    }

    /// Blocks until it is complete.
    pub fn wait(self: &Arc<Self>) -> std::result::Result<(), Fault> {
        if !self.is_complete() {
            self.complete(wait(self.device, |check| self.progress(check)));
        }
        self.verdict.wait().clone()
    }

    /// Waits, and puts the results in their places.
    ///
    /// # Safety
    /// What the region writes is still borrowed.
    pub unsafe fn copy_back(self: &Arc<Self>) -> std::result::Result<(), Fault> {
        self.wait()?;
        let running = lock(&self.work).running.take();
        // SAFETY: the caller's promise, and the region has succeeded.
        running.map_or(Ok(()), |running| unsafe { running.copy_back() })
    }

    fn progress(&self, check: bool) -> Progress {
        match &mut lock(&self.work).running {
            Some(running) if !self.is_complete() => running.progress(check),
            _ => Progress::Ended(Ok(())),
        }
    }

    /// Its writers ended before it did. They are complete first, with a list, since their chain may be long.
    fn complete(self: &Arc<Self>, ended: Result<()>) {
        let (mut task, mut dependents) = (self.clone(), Vec::new());
        loop {
            match task.complete_after_writers(&ended) {
                Some(writer) => dependents.push(std::mem::replace(&mut task, writer)),
                None => match dependents.pop() {
                    Some(dependent) => task = dependent,
                    None => return,
                },
            }
        }
    }

    /// Settles it, or returns a writer that must be complete first.
    fn complete_after_writers(&self, ended: &Result<()>) -> Option<Arc<Self>> {
        let Work { running: kept, writers } = &mut *lock(&self.work);
        let running = kept.as_mut().filter(|_| !self.is_complete())?;
        if let Some(writer) = writers.iter().find(|writer| !writer.is_complete()) {
            return Some(writer.clone());
        }
        let verdict = conclude(running, ended.clone(), &std::mem::take(writers));
        if verdict.is_err() || running.returns.is_empty() {
            *kept = None;
        }
        self.verdict.get_or_init(|| verdict);
        None
    }
}

impl Pending for Task {
    fn bytes(&self) -> usize {
        self.bytes
    }

    fn is_complete(&self) -> bool {
        self.verdict.get().is_some()
    }

    fn poll(self: Arc<Self>, check: bool, ahead: &mut Option<Arc<SharedEvent>>) {
        if self.is_complete() {
            return;
        }
        match self.progress(check) {
            Progress::Ended(result) => self.complete(result),
            Progress::Running => {}
            Progress::Until(shared_event) if ahead.as_ref().is_some_and(|ahead| Arc::ptr_eq(ahead, &shared_event)) => {}
            Progress::Until(shared_event) => match shared_event.is_reached() {
                Ok(false) => *ahead = Some(shared_event),
                ended => self.complete(ended.map(drop)),
            },
        }
    }

    fn block(self: Arc<Self>) {
        drop(self.wait());
    }
}

/// The verdict on a running kernel that has ended. A writer's failure comes first, as the likely cause of any of its own.
pub(crate) fn conclude(
    running: &mut RunningKernel,
    ended: Result<()>,
    writers: &[Arc<Task>],
) -> std::result::Result<(), Fault> {
    writers.iter().for_each(|writer| {
        if !writer.is_complete() {
            writer.complete(ended.clone());
        }
    });
    let own = running.conclude(ended);
    match writers.iter().find_map(|writer| writer.verdict()?.as_ref().err()) {
        Some(fault) => Err(fault.inherited_by(running.site)),
        None => own,
    }
}

/// The incomplete regions, all on its own device, that a region must follow.
#[derive(Default)]
pub(crate) struct Dependencies {
    /// They write a `Buffer` that it uses, so their failure is its failure.
    pub(crate) writers: Tasks,
    /// They read a `Buffer` that it writes.
    readers: Tasks,
}

impl Dependencies {
    pub fn add_writer(&mut self, task: &Arc<Task>) {
        if !self.writers.iter().any(|writer| Arc::ptr_eq(writer, task)) {
            self.writers.push(task.clone());
        }
    }

    pub fn add_reader(&mut self, task: &Arc<Task>) {
        self.readers.push(task.clone());
    }

    /// The stream of a region that it follows, where no event is needed, or else the next one.
    pub(crate) fn choose_stream(&self, device: &Device) -> usize {
        let mut all = self.writers.iter().chain(self.readers.iter().rev());
        all.find(|task| !task.followed.swap(true, Relaxed))
            .map_or_else(|| device.next_stream(), |task| task.stream_number)
    }

    pub(crate) fn are_all_on(&self, stream_number: usize) -> bool {
        self.elsewhere(stream_number).next().is_none()
    }

    /// Makes `stream` wait for those that are on other streams.
    #[inline]
    pub(crate) fn enforce(&self, stream_number: usize, stream: Stream) -> Result<()> {
        for task in self.elsewhere(stream_number) {
            if let Some(running) = lock(&task.work).running.as_mut().filter(|_| !task.is_complete()) {
                task.device.context.wait_for_event(stream, running.shared_event()?.event()?)?;
            }
        }
        Ok(())
    }

    fn elsewhere(&self, stream_number: usize) -> impl Iterator<Item = &Arc<Task>> {
        self.writers.iter().chain(&self.readers).filter(move |task| task.stream_number != stream_number)
    }
}
