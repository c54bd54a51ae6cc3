//! A region that has started.
//!
//! A region without `nowait` stays a [`RunningKernel`] that only its own thread knows, and has ended when its launch
//! returns. One with `nowait` becomes a [`Task`], and this is the protocol of those.
//!
//! # Who holds a task
//! - Its *device*, until it is complete, so that its memory outlives its kernel whatever the program forgets.
//! - Each *`Buffer`* that it reads or writes, to order later uses after it.
//! - Each later *task* that uses a `Buffer` which it writes, since its failure is that one's failure too.
//! - At most one [`Guard`], which keeps what it writes borrowed and raises its panic. A task that writes only
//!   `Buffer`s has a guard only inside a taskgroup; otherwise those `Buffer`s raise its panic.
//!
//! # States
//! 1. *Running*: its work is on a stream, or is held back for one, and it keeps all its memory.
//! 2. *Complete*: any holder, on any thread, has seen its work end or its GPU fail, and has fixed the verdict. The
//!    writers of the `Buffer`s that it uses are completed first. It keeps its memory only if it has succeeded and has
//!    results for the host.
//! 3. *Copied back*: its guard has put those results in their places, and it keeps nothing.
//!
//! # Who may free and write what
//! Memory goes back to its pool only when the `RunningKernel` drops, and so never before the task is complete. Only
//! the guard follows pointers to the host, as only it knows that they are still borrowed. A guard that leaks thus
//! loses its results, and writes nothing.
//!
//! # Locks
//! They are taken in this order: a `Buffer`'s, a task's, a shared event's, a batch's, a pool's. No thread holds two
//! tasks' locks. None waits for a kernel under a task's lock, unless the driver has refused it an event or a graph. The
//! device's list is locked only to change or copy it.

mod dependencies;
mod guard;
mod outcome;
pub(crate) mod printed;
mod running;

pub(crate) use dependencies::Dependencies;
pub use guard::Guard;
pub(crate) use outcome::Outcome;
pub(crate) use printed::HEADER_BYTES;
pub(crate) use running::{CopyBack, Origin, RunningKernel, wait};

use crate::device::{Device, Pending, SharedEvent};
use crate::driver::Result;
use crate::model::fault::Fault;
use crate::model::lock;
use running::Progress;
use smallvec::SmallVec;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};

pub(crate) type Tasks = SmallVec<[Arc<Task>; 2]>;

/// A `nowait` region that has been submitted.
pub(crate) struct Task {
    pub device: &'static Device,
    /// The memory that it keeps.
    pub bytes: usize,
    /// It follows other tasks, which a wait for it completes too.
    pub is_chained: bool,
    stream_number: usize,
    /// Its stream's `Device::long_launches` when it started, and whether it is brief itself.
    long_launches: usize,
    is_brief: bool,
    /// A flag shows its end, so it has no event until it needs one.
    signals: bool,
    /// A dependent region has taken its stream, so the next one had better run beside that.
    followed: AtomicBool,
    work: Mutex<Work>,
    verdict: OnceLock<std::result::Result<(), Fault>>,
}

struct Work {
    running: Option<Box<RunningKernel>>,
    /// The writers of the `Buffer`s that it uses, until it is complete.
    writers: Tasks,
}

impl Task {
    #[inline]
    pub(crate) fn new(running: Box<RunningKernel>, writers: Tasks, is_brief: bool) -> Arc<Self> {
        Arc::new(Self {
            device: running.device,
            bytes: running.bytes(),
            is_chained: !writers.is_empty(),
            stream_number: running.stream_number,
            long_launches: running.device.long_launches(running.stream_number),
            is_brief,
            signals: running.signals,
            followed: AtomicBool::new(false),
            work: Mutex::new(Work { running: Some(running), writers }),
            verdict: OnceLock::new(),
        })
    }

    /// Whether no long work has joined its stream since it did.
    fn is_clear(&self) -> bool {
        self.long_launches == self.device.long_launches(self.stream_number)
    }

    /// Joins its stream's open event. One that it got only when another stream needs it might come after long work.
    #[inline(never)]
    pub fn mark_end(&self) {
        if let Some(running) = lock(&self.work).running.as_mut().filter(|_| !self.is_complete()) {
            // Whoever needs the event asks again, and hears of any error.
            let _ = running.shared_event();
        }
    }

    /// How it ended, if it is complete.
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
        // SAFETY: what the region writes is still borrowed, and it has succeeded.
        running.map_or(Ok(()), |running| unsafe { running.copy_back() })
    }

    fn progress(&self, check: bool) -> Progress {
        match &mut lock(&self.work).running {
            Some(running) if !self.is_complete() => running.progress(check),
            _ => Progress::Ended(Ok(())),
        }
    }

    /// Completes its writers, which ended before it did, and then it. Their chain may be too long to recurse along.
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

    /// Completes it, or returns a writer that must be completed first.
    fn complete_after_writers(&self, ended: &Result<()>) -> Option<Arc<Self>> {
        let Work { running: kept, writers } = &mut *lock(&self.work);
        let running = kept.as_mut().filter(|_| !self.is_complete())?;
        if let Some(writer) = writers.iter().find(|writer| !writer.is_complete()) {
            return Some(writer.clone());
        }
        let verdict = conclude(running, ended.clone(), &std::mem::take(writers));
        if verdict.is_err() || running.copies_back.is_empty() {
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
            Progress::Until(shared_event) if shared_event.is_held_back() => {}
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

/// The verdict on a kernel that has ended. A writer's failure comes first, as the likely cause of any of its own.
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
