//! What has become of a region when its launch returns.

use super::Task;
use crate::model::fault::Fault;
use std::sync::Arc;

/// A region that has ended, or is still running. What it writes is borrowed for as long as this lives.
#[must_use]
pub(crate) enum Outcome {
    /// It has ended, and its results are in place.
    Done,
    /// It never started, so no `Buffer` knows of the fault. Even with `nowait`, that is raised at once.
    Refused(Fault),
    /// It has failed, and poisoned the `Buffer`s that it writes.
    Panicked(Fault),
    /// It has `nowait`, and is on a GPU.
    Running(Arc<Task>),
}

impl Outcome {
    /// Blocks until the region has ended, copies its results back and raises its fault.
    #[inline]
    #[track_caller]
    pub fn wait(self) {
        if let Err(fault) = self.finish() {
            fault.raise();
        }
    }

    /// Blocks until the region has ended, and copies its results back.
    #[inline]
    pub fn finish(self) -> Result<(), Fault> {
        match self {
            Self::Done => Ok(()),
            Self::Refused(fault) | Self::Panicked(fault) => Err(fault),
            // SAFETY: what the region writes is borrowed for as long as `self` lives.
            Self::Running(task) => unsafe { task.copy_back() },
        }
    }
}
