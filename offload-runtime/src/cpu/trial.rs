//! Marks the CPU's run under `OFFLOAD_VERIFY`, which the program must not notice. Helper threads take the mark over.

use std::cell::Cell;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Trial {
    Shared,
    /// It gets no helpers.
    Alone,
}

thread_local! {
    static CURRENT: Cell<Option<Trial>> = const { Cell::new(None) };
}

pub(super) fn current() -> Option<Trial> {
    CURRENT.get()
}

/// Restores the thread's earlier state when it drops.
pub(crate) struct InTrial(Option<Trial>);

impl InTrial {
    pub fn set(trial: Option<Trial>) -> Self {
        Self(CURRENT.replace(trial))
    }
}

impl Drop for InTrial {
    fn drop(&mut self) {
        CURRENT.set(self.0);
    }
}
