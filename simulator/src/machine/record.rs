//! Writes down what has run, as `OFFLOAD_SIMULATOR_RECORD` asks.

use super::{Function, Machine};
use crate::interpreter::Statistics;
use std::fs::{self, File};
use std::io::Write;

pub(super) const VARIABLE: &str = "OFFLOAD_SIMULATOR_RECORD";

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
