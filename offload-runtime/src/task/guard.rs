//! Who waits for a `nowait` region, and who raises its panic.

use super::{Outcome, Task};
use crate::device::{Pending, is_crowded};
use crate::model::fault::Fault;
use offload_kernels::intrinsics::on_gpu;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::thread;

thread_local! {
    /// For each of the thread's open taskgroups, its regions that write `Buffer`s and nothing else.
    static TASKGROUPS: RefCell<Vec<Regions>> = const { RefCell::new(Vec::new()) };
}

/// Keeps what `nowait` regions write borrowed, and waits for them when it drops.
///
/// `'g` is invariant and covers the drop. Results reach a borrowed place only while the guard is in use, so one that
/// leaks loses them and writes nothing.
///
/// In a kernel it does nothing, since an inner loop has ended when it returns.
pub struct Guard<'g> {
    /// It is dropped by hand, since a kernel cannot even hold code that frees.
    regions: ManuallyDrop<Regions>,
    /// How many taskgroups are around it, if it is one.
    depth: Option<usize>,
    /// `panicking()` alone would swallow the panic of a region that runs inside a destructor.
    was_panicking: bool,
    held: PhantomData<*mut &'g ()>,
}

impl Guard<'_> {
    /// The guard of a fn or closure.
    #[inline]
    #[expect(clippy::new_without_default, reason = "only expansions call it")]
    pub fn new() -> Self {
        let regions = ManuallyDrop::new(Regions { running: VecDeque::new(), bytes: 0, faults: Vec::new() });
        Self { regions, depth: None, was_panicking: !on_gpu() && thread::panicking(), held: PhantomData }
    }

    /// The guard of a `#[taskgroup]`. It also waits for the regions that write only `Buffer`s, which hold no borrow
    /// and may start in a callee.
    #[inline]
    pub fn taskgroup() -> Self {
        if on_gpu() { Self::new() } else { Self::taskgroup_on_host() }
    }

    fn taskgroup_on_host() -> Self {
        let open = |groups: &RefCell<Vec<Regions>>| {
            let mut groups = groups.borrow_mut();
            groups.push(Regions::default());
            groups.len() - 1
        };
        let mut guard = Self::new();
        guard.depth = TASKGROUPS.try_with(open).ok();
        guard
    }

    /// Takes over a region that writes borrowed memory, `Buffer`s, both or neither.
    #[inline]
    #[track_caller]
    pub(crate) fn keep_outcome(&mut self, outcome: Outcome, borrows: bool, buffers: bool) {
        if !matches!(outcome, Outcome::Done) {
            self.keep_on_host(outcome, borrows, buffers);
        }
    }

    #[track_caller]
    fn keep_on_host(&mut self, outcome: Outcome, borrows: bool, buffers: bool) {
        match outcome {
            Outcome::Refused(_) => outcome.wait(),
            _ if borrows || !buffers => self.regions.add(outcome),
            _ => {
                let mut outcome = Some(outcome);
                // Outside a taskgroup, the `Buffer`s alone wait for it.
                let join = |groups: &RefCell<Vec<Regions>>| {
                    let mut groups = groups.borrow_mut();
                    groups.last_mut().zip(outcome.take()).map(|(group, outcome)| group.add(outcome))
                };
                // A thread that is ending has no record of its taskgroups, so every guard waits.
                if TASKGROUPS.try_with(join).is_err() {
                    outcome.into_iter().for_each(|outcome| self.regions.add(outcome));
                }
            }
        }
    }
}

impl Drop for Guard<'_> {
    #[inline]
    fn drop(&mut self) {
        if !on_gpu() {
            self.wait_for_all();
        }
    }
}

impl Guard<'_> {
    fn wait_for_all(&mut self) {
        let mut faults = std::mem::take(&mut *self.regions).finish();
        if let Some(depth) = self.depth {
            // There are deeper ones only if their guards have leaked.
            let close = |groups: &RefCell<Vec<Regions>>| {
                let mut groups = groups.borrow_mut();
                let depth = depth.min(groups.len());
                groups.split_off(depth)
            };
            faults.extend(TASKGROUPS.try_with(close).unwrap_or_default().iter_mut().flat_map(Regions::finish));
        }
        // One panic speaks for all, so that no `Buffer` raises another later.
        let first = faults.iter().find(|fault| !fault.is_raised());
        for fault in &faults {
            fault.acknowledge();
        }
        if let Some(fault) = first.filter(|_| thread::panicking() == self.was_panicking) {
            fault.raise();
        }
    }
}

/// Regions that have not been waited for, in bounded memory.
#[derive(Default)]
struct Regions {
    /// The oldest first.
    running: VecDeque<Arc<Task>>,
    bytes: usize,
    faults: Vec<Fault>,
}

impl Regions {
    fn add(&mut self, outcome: Outcome) {
        let Outcome::Running(task) = outcome else { return self.end(outcome) };
        self.bytes += task.bytes;
        self.running.push_back(task);
        while self.running[0].is_complete() && self.running.len() > 1 {
            self.end_oldest(1);
        }
        if self.running.len() > 1 && is_crowded(self.running.len() - 1, self.bytes) {
            self.end_oldest(self.running.len().div_ceil(4));
        }
    }

    fn end_oldest(&mut self, count: usize) {
        // In a chain, one wait for the last completes them all. Otherwise it is better to copy the first ones back
        // while the last ones run.
        if self.running[count - 1].is_chained {
            drop(self.running[count - 1].wait());
        }
        for _ in 0..count {
            let Some(task) = self.running.pop_front() else { break };
            self.bytes -= task.bytes;
            self.end(Outcome::Running(task));
        }
    }

    fn end(&mut self, outcome: Outcome) {
        let Err(fault) = outcome.finish() else { return };
        if self.faults.len() == self.faults.capacity() {
            // Beside the one that will be raised, only those matter that a `Buffer` could raise again.
            let mut is_first = true;
            self.faults.retain(|fault| !fault.is_raised() && (std::mem::take(&mut is_first) || fault.is_shared()));
        }
        self.faults.push(fault);
    }

    #[inline]
    fn finish(&mut self) -> Vec<Fault> {
        if !self.running.is_empty() {
            self.end_oldest(self.running.len());
        }
        std::mem::take(&mut self.faults)
    }
}
