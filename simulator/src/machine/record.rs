//! Writes down what has run, as `OFFLOAD_SIMULATOR_RECORD` asks.

use super::{Function, Machine};
use crate::interpreter::Statistics;
use std::fs::{self, File};
use std::io::Write;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub(super) const VARIABLE: &str = "OFFLOAD_SIMULATOR_RECORD";

/// It is held from the start of a kernel until that is recorded, and by a process that exits. A kernel tells the host
/// that it has ended before its record is written.
pub(crate) fn hold_off_exit() -> MutexGuard<'static, ()> {
    static RECORDING: Mutex<()> = Mutex::new(());
    RECORDING.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Machine {
    /// Writes the module to `<number>.ptx`, and adds its number, the kernel's name and the instructions to `launches`.
    pub(super) fn record(&self, Function { module, kernel }: &Function, statistics: Statistics) -> Result<(), String> {
        let Some(folder) = &self.record else { return Ok(()) };
        let write = || {
            fs::write(folder.join(format!("{module}.ptx")), kernel.ptx())?;
            let mut launches = File::options().create(true).append(true).open(folder.join("launches"))?;
            writeln!(launches, "{module} {} {}", kernel.name(), statistics.instructions)
        };
        write().map_err(|error| format!("{VARIABLE} is {folder:?}, which cannot be written: {error}"))
    }
}
