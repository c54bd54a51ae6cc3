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
    pub fn choose_stream(&self, device: &Device) -> usize {
        let mut all = self.writers.iter().chain(self.readers.iter().rev());
        all.find(|task| !task.followed.swap(true, Relaxed))
            .map_or_else(|| device.next_stream(), |task| task.stream_number)
    }

    /// Whether the stream's own order is enough.
    pub fn are_all_on(&self, stream_number: usize) -> bool {
        self.elsewhere(stream_number).next().is_none()
    }

    /// Makes `stream` wait for those that are on other streams.
    #[inline]
    pub fn enforce(&self, stream_number: usize, stream: Stream) -> Result<()> {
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
