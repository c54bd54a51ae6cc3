//! `nowait` regions in flight, and the order among them.
//!
//! Any thread that sees a task's work end *settles* it: it fixes the verdict and frees the memory.
//! Only the task's guard *lands* it, by copying its results to the host; until then those keep their memory.
//! Locks are taken in this order: a `Buffer`'s, a task's, a milestone's or a pool's.
//! Nobody waits for a kernel under a task's lock.

mod guard;
mod outcome;
mod printed;
mod running;

pub use guard::Guard;
pub(crate) use outcome::Outcome;
pub(crate) use printed::HEADER_BYTES;
pub(crate) use running::{Flight, Origin, Return, wait};

use crate::device::{Device, Milestone, Pending};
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
    /// It has sources, which a wait for it settles too.
    pub is_chained: bool,
    stream_number: usize,
    /// A dependent region has taken its stream, so the next one had better run beside that.
    followed: AtomicBool,
    work: Mutex<Work>,
    verdict: OnceLock<std::result::Result<(), Fault>>,
}

struct Work {
    flight: Option<Flight>,
    /// The writers of the `Buffer`s that it uses, until it is settled.
    sources: Tasks,
}

impl Task {
    pub(crate) fn new(flight: Flight, sources: Tasks) -> Arc<Self> {
        Arc::new(Self {
            device: flight.device,
            bytes: flight.bytes(),
            is_chained: !sources.is_empty(),
            stream_number: flight.stream_number,
            followed: AtomicBool::new(false),
            work: Mutex::new(Work { flight: Some(flight), sources }),
            verdict: OnceLock::new(),
        })
    }

    /// How it ended, if it has been settled.
    pub fn verdict(&self) -> Option<&std::result::Result<(), Fault>> {
        self.verdict.get()
    }

    /// Blocks until it is settled.
    pub fn wait(self: &Arc<Self>) -> std::result::Result<(), Fault> {
        if !self.is_settled() {
            self.settle(wait(self.device, |check| self.progress(check)));
        }
        self.verdict.wait().clone()
    }

    /// Waits, and puts the results in their places.
    ///
    /// # Safety
    /// What the region writes is still borrowed.
    pub unsafe fn land(self: &Arc<Self>) -> std::result::Result<(), Fault> {
        self.wait()?;
        let flight = lock(&self.work).flight.take();
        // SAFETY: the caller's promise, and the region has succeeded.
        flight.map_or(Ok(()), |flight| unsafe { flight.land() })
    }

    fn progress(&self, check: bool) -> Progress {
        match &mut lock(&self.work).flight {
            Some(flight) if !self.is_settled() => flight.progress(check),
            _ => Progress::Ended(Ok(())),
        }
    }

    /// Its sources ended before it did. They are settled first, with a list, since their chain may be long.
    fn settle(self: &Arc<Self>, ended: Result<()>) {
        let (mut task, mut dependents) = (self.clone(), Vec::new());
        loop {
            match task.settle_after_sources(&ended) {
                Some(source) => dependents.push(std::mem::replace(&mut task, source)),
                None => match dependents.pop() {
                    Some(dependent) => task = dependent,
                    None => return,
                },
            }
        }
    }

    /// Settles it, or returns a source that must be settled first.
    fn settle_after_sources(&self, ended: &Result<()>) -> Option<Arc<Self>> {
        let Work { flight: kept, sources } = &mut *lock(&self.work);
        let flight = kept.as_mut().filter(|_| !self.is_settled())?;
        if let Some(source) = sources.iter().find(|source| !source.is_settled()) {
            return Some(source.clone());
        }
        let verdict = conclude(flight, ended.clone(), &std::mem::take(sources));
        if verdict.is_err() || flight.returns.is_empty() {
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

    fn is_settled(&self) -> bool {
        self.verdict.get().is_some()
    }

    fn poll(self: Arc<Self>, check: bool, ahead: &mut Option<Arc<Milestone>>) {
        if self.is_settled() {
            return;
        }
        match self.progress(check) {
            Progress::Ended(result) => self.settle(result),
            Progress::Running => {}
            Progress::Until(milestone) if ahead.as_ref().is_some_and(|ahead| Arc::ptr_eq(ahead, &milestone)) => {}
            Progress::Until(milestone) => match milestone.is_reached() {
                Ok(false) => *ahead = Some(milestone),
                ended => self.settle(ended.map(drop)),
            },
        }
    }

    fn block(self: Arc<Self>) {
        drop(self.wait());
    }
}

/// The verdict on a flight that has ended. A source's failure comes first, as the likely cause of any of its own.
pub(crate) fn conclude(
    flight: &mut Flight,
    ended: Result<()>,
    sources: &[Arc<Task>],
) -> std::result::Result<(), Fault> {
    sources.iter().for_each(|source| {
        if !source.is_settled() {
            source.settle(ended.clone());
        }
    });
    let own = flight.conclude(ended);
    match sources.iter().find_map(|source| source.verdict()?.as_ref().err()) {
        Some(fault) => Err(fault.inherited_by(flight.site)),
        None => own,
    }
}

/// The unsettled regions, all on its own device, that a region must follow.
#[derive(Default)]
pub(crate) struct Dependencies {
    /// They write a `Buffer` that it uses, so their failure is its failure.
    pub(crate) sources: Tasks,
    /// They read a `Buffer` that it writes.
    readers: Tasks,
}

impl Dependencies {
    pub fn add_source(&mut self, task: &Arc<Task>) {
        if !self.sources.iter().any(|source| Arc::ptr_eq(source, task)) {
            self.sources.push(task.clone());
        }
    }

    pub fn add_reader(&mut self, task: &Arc<Task>) {
        self.readers.push(task.clone());
    }

    /// The stream of a region that it follows, where no event is needed, or else the next one.
    pub(crate) fn choose_stream(&self, device: &Device) -> usize {
        let mut all = self.sources.iter().chain(self.readers.iter().rev());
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
            if let Some(flight) = lock(&task.work).flight.as_mut().filter(|_| !task.is_settled()) {
                task.device.context.wait_for_event(stream, flight.milestone()?.event()?)?;
            }
        }
        Ok(())
    }

    fn elsewhere(&self, stream_number: usize) -> impl Iterator<Item = &Arc<Task>> {
        self.sources.iter().chain(&self.readers).filter(move |task| task.stream_number != stream_number)
    }
}
