//! `nowait` regions in flight, and the order among them.
//!
//! Any thread that sees a task's work end *settles* it: it fixes the verdict and frees the memory.
//! Only the task's guard *lands* it, by copying its results to the host; until then those keep their memory.
//! Locks are taken in this order: a `Buffer`'s, a task's, a milestone's or a pool's.
//! Nobody waits for a kernel under a task's lock.

use super::flight::{self, Flight, Progress};
use crate::device::{Device, Milestone};
use crate::driver::{Result, Stream};
use crate::fault::Fault;
use crate::lock;
use smallvec::SmallVec;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

/// The most `nowait` regions that a device, or a guard, keeps. It is more than any GPU runs at once.
const MOST_TASKS: usize = 256;
/// The most memory that they keep, unless they are only two.
const MOST_BYTES: usize = 128 << 20;

/// Whether so many tasks, with so much memory, leave no room for another.
pub(crate) fn is_crowded(tasks: usize, bytes: usize) -> bool {
    tasks >= MOST_TASKS || (tasks >= 2 && bytes >= MOST_BYTES)
}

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
    pub(super) fn new(flight: Flight, sources: Tasks) -> Arc<Self> {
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

    pub fn is_settled(&self) -> bool {
        self.verdict.get().is_some()
    }

    /// Blocks until it is settled.
    pub fn wait(self: &Arc<Self>) -> std::result::Result<(), Fault> {
        if !self.is_settled() {
            self.settle(flight::wait(self.device, |check| self.progress(check)));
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

    /// Settles it if it has ended. `ahead` is the last milestone that was found not to be reached.
    fn poll(self: &Arc<Self>, check: bool, ahead: &mut Option<Arc<Milestone>>) {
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

/// The verdict on a flight that has ended. A source's failure comes first, as the likely cause of any of its own.
pub(super) fn conclude(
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
    pub(super) sources: Tasks,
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
    pub(super) fn choose_stream(&self, device: &Device) -> usize {
        let mut all = self.sources.iter().chain(self.readers.iter().rev());
        all.find(|task| !task.followed.swap(true, Relaxed))
            .map_or_else(|| device.next_stream(), |task| task.stream_number)
    }

    pub(super) fn are_all_on(&self, stream_number: usize) -> bool {
        self.elsewhere(stream_number).next().is_none()
    }

    /// Makes `stream` wait for those that are on other streams.
    #[inline]
    pub(super) fn enforce(&self, stream_number: usize, stream: Stream) -> Result<()> {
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

/// A device's tasks, which it keeps until they are settled, whether or not anybody waits for them.
#[derive(Default)]
pub(crate) struct InFlight(Mutex<List>);

#[derive(Default)]
struct List {
    tasks: Vec<Arc<Task>>,
    bytes: usize,
}

impl InFlight {
    pub(super) fn add(&self, task: Arc<Task>) {
        let mut list = lock(&self.0);
        list.bytes += task.bytes;
        list.tasks.push(task);
    }

    /// If there is no room for another task, blocks until a quarter is free, so that one round of queries serves many.
    pub(super) fn make_room(&self, device: &Device) {
        if !lock(&self.0).is_crowded() {
            return;
        }
        device.spin(|check| {
            // The newest first: one that has ended settles its whole chain with no further query.
            let mut ahead = None;
            self.unsettled().iter().rev().for_each(|task| task.poll(check, &mut ahead));
            let mut list = lock(&self.0);
            list.forget_settled();
            (!is_crowded(list.tasks.len() * 4 / 3, list.bytes)).then_some(())
        });
    }

    /// Waits for every task.
    pub fn drain(&self) {
        // A fault stays with its task, for whoever raises it.
        self.unsettled().iter().for_each(|task| drop(task.wait()));
        lock(&self.0).forget_settled();
    }

    fn unsettled(&self) -> Vec<Arc<Task>> {
        lock(&self.0).tasks.iter().filter(|task| !task.is_settled()).cloned().collect()
    }
}

impl List {
    fn is_crowded(&self) -> bool {
        is_crowded(self.tasks.len(), self.bytes)
    }

    fn forget_settled(&mut self) {
        self.tasks.retain(|task| !task.is_settled());
        self.bytes = self.tasks.iter().map(|task| task.bytes).sum();
    }
}
