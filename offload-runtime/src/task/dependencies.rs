//! The order among regions on one GPU, which their streams keep.

use super::{Task, Tasks};
use crate::device::{Device, Pending};
use crate::driver::{Result, Stream};
use crate::model::lock;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// The incomplete regions, all on its own device, that a region must follow.
#[derive(Default)]
pub(crate) struct Dependencies {
    /// They write a `Buffer` that it uses, so their failure is its failure.
    pub writers: Tasks,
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
    ///
    /// Regions that follow the same one get a stream each. Those that `may_batch` gather on the lowest instead, since
    /// launching them takes longer than running them. The long regions behind those part again, and so still overlap.
    #[inline]
    pub fn choose_stream(&self, device: &Device, may_batch: bool) -> usize {
        if self.is_empty() { device.next_stream() } else { self.choose_among_theirs(device, may_batch) }
    }

    #[inline(never)]
    fn choose_among_theirs(&self, device: &Device, may_batch: bool) -> usize {
        let chosen = if may_batch {
            let lowest = self.all().filter(|task| task.is_clear()).min_by_key(|task| task.stream_number);
            lowest.inspect(|task| task.followed.store(true, Relaxed))
        } else {
            self.all().find(|task| (!task.is_brief || task.is_clear()) && !task.followed.swap(true, Relaxed))
        };
        let Some(chosen) = chosen else { return self.next_clear_stream(device) };
        for task in self.writers.iter().chain(&self.readers) {
            if task.signals && task.stream_number == chosen.stream_number {
                task.mark_end();
            }
        }
        chosen.stream_number
    }

    /// The next stream, but if possible none on which long work has come behind a region that it follows.
    #[inline(never)]
    fn next_clear_stream(&self, device: &Device) -> usize {
        let is_clear = |&number: &usize| self.all().all(|task| task.stream_number != number || task.is_clear());
        let mut next = (0..device.settings.streams).map(|_| device.next_stream());
        next.find(is_clear).unwrap_or_else(|| device.next_stream())
    }

    /// The writers, and then the readers from the newest on.
    fn all(&self) -> impl Iterator<Item = &Arc<Task>> {
        self.writers.iter().chain(self.readers.iter().rev())
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.writers.is_empty() && self.readers.is_empty()
    }

    /// Whether the stream's own order is enough.
    #[inline]
    pub fn are_all_on(&self, stream_number: usize) -> bool {
        self.is_empty() || self.elsewhere(stream_number).next().is_none()
    }

    /// Makes `stream` wait for those that are on other streams.
    #[inline]
    pub fn enforce(&self, stream_number: usize, stream: Stream) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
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
