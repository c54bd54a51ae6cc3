//! The `nowait` regions that a device keeps until they are complete, whether or not anybody waits for them.

use super::batch::MOST_LAUNCHES;
use super::{Device, SharedEvent};
use crate::model::lock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

/// The most `nowait` regions that a device, or a guard, keeps. It is more than any GPU runs at once.
const MOST_TASKS: usize = 256;
/// The most memory that they keep, unless they are only two.
const MOST_BYTES: usize = 128 << 20;

/// Whether so many tasks, with so much memory, leave no room for another.
pub(crate) fn is_crowded(tasks: usize, bytes: usize) -> bool {
    tasks >= MOST_TASKS || (tasks >= 2 && bytes >= MOST_BYTES)
}

/// What a device needs to know of a `nowait` region.
pub(crate) trait Pending: Send + Sync {
    /// The memory that it keeps.
    fn bytes(&self) -> usize;

    /// Whether its work is known to have ended.
    fn is_complete(&self) -> bool;

    /// Completes it if it has ended. With `check` it also asks the driver whether the GPU still works. `ahead` is the
    /// last shared event that was found not to be reached, which need not be asked about again. A region that is
    /// held back stays so.
    fn poll(self: Arc<Self>, check: bool, ahead: &mut Option<Arc<SharedEvent>>);

    /// Blocks until it is complete. A fault stays with the region, for whoever raises it.
    fn block(self: Arc<Self>);
}

#[derive(Default)]
pub(crate) struct InFlight {
    list: Mutex<List>,
    /// What the list last said, so that a launch need not lock it to ask.
    is_crowded: AtomicBool,
}

#[derive(Default)]
struct List {
    tasks: Vec<Arc<dyn Pending>>,
    bytes: usize,
}

impl InFlight {
    pub fn add(&self, task: Arc<dyn Pending>) {
        let mut list = lock(&self.list);
        list.bytes += task.bytes();
        list.tasks.push(task);
        self.is_crowded.store(list.is_crowded(), Relaxed);
    }

    /// If there is no room for another task, blocks until a quarter is free, so that one round of queries serves many.
    pub fn make_room(&self, device: &Device) {
        if self.is_crowded.load(Relaxed) {
            self.free_a_quarter(device);
        }
    }

    /// The same for a whole batch. That takes long enough to make the next batch overdue, if it were already held.
    pub fn make_room_for_batch(&self, device: &Device) {
        if lock(&self.list).tasks.len() + MOST_LAUNCHES >= MOST_TASKS {
            self.free_a_quarter(device);
        }
    }

    fn free_a_quarter(&self, device: &Device) {
        device.spin(|check| {
            // The newest first: one that has ended completes its whole chain with no further query.
            let mut ahead = None;
            self.incomplete().into_iter().rev().for_each(|task| task.poll(check, &mut ahead));
            let list = self.forget_complete();
            let has_room = !is_crowded(list.tasks.len() * 4 / 3, list.bytes);
            drop(list);
            if !has_room && ahead.is_none() {
                device.end_held_batches();
            }
            has_room.then_some(())
        });
    }

    /// Waits for every task.
    pub fn drain(&self) {
        self.incomplete().into_iter().for_each(Pending::block);
        drop(self.forget_complete());
    }

    fn forget_complete(&self) -> MutexGuard<'_, List> {
        let mut list = lock(&self.list);
        list.tasks.retain(|task| !task.is_complete());
        list.bytes = list.tasks.iter().map(|task| task.bytes()).sum();
        self.is_crowded.store(list.is_crowded(), Relaxed);
        list
    }

    fn incomplete(&self) -> Vec<Arc<dyn Pending>> {
        lock(&self.list).tasks.iter().filter(|task| !task.is_complete()).cloned().collect()
    }
}

impl List {
    fn is_crowded(&self) -> bool {
        is_crowded(self.tasks.len(), self.bytes)
    }
}
