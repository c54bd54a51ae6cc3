//! Describes a recording.

use super::ptx;
use crate::recording::{About, Memory, Recording, Step};
use std::fmt::{self, Display};

impl Recording {
    /// The recorded kernel.
    pub fn ptx(&self) -> &str {
        &self.program.ptx
    }

    pub(super) fn title(&self) -> String {
        let About { file, line, function, launch, .. } = &self.about;
        format!("Launch {launch} of the region at {file}:{line}, in `{function}`")
    }

    /// That of its largest step.
    pub(super) fn geometry(&self) -> String {
        let Step { grid, block, .. } = self.steps.iter().max_by_key(|step| step.grid[0]).expect("it has a step");
        let [grid, block] = [grid, block].map(|[x, y, z]| format!("{x} x {y} x {z}"));
        let steps = if self.steps.len() > 1 { format!("{} steps of up to ", self.steps.len()) } else { String::new() };
        format!("as {steps}{grid} blocks of {block} threads")
    }
}

impl Display for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let About { release, iterations, reasons, failure, .. } = &self.about;
        let (kernel, parameters) = ptx::entry(self.ptx()).unwrap_or_default();
        writeln!(f, "{}\nRecorded by offload {release}", self.title())?;
        writeln!(f, "Iterations: {iterations}, {}", self.geometry())?;
        writeln!(f, "Shared memory at launch: {} bytes", self.steps[0].shared_bytes)?;
        writeln!(f, "Kernel: `{kernel}`, {} bytes of PTX, with parameters of {parameters:?} bytes", self.ptx().len())?;
        writeln!(f, "Exact: {}", if reasons.is_empty() { "yes".into() } else { format!("no ({reasons})") })?;
        writeln!(f, "Memory:")?;
        for Memory { name, size, is_scratch, start, .. } in self.memories.iter().filter(|memory| memory.size > 0) {
            let contents = match (is_scratch, start.bytes.is_empty()) {
                (true, _) => "scratch",
                (false, true) => "zeros",
                (false, false) => "recorded",
            };
            writeln!(f, "  {size:>12} bytes  {contents:<8}  {name}")?;
        }
        if !failure.is_empty() {
            return writeln!(f, "It failed: {failure}");
        }
        writeln!(f, "Results:")?;
        self.results.iter().try_for_each(|result| writeln!(f, "  {:>12} bytes  {}", result.bytes.len(), result.name))
    }
}
