//! What the passes are given for one kernel, and what they make of it.

use super::control_flow::ControlFlow;
use super::panics::Site;
use crate::describe::captures::Strides;
use crate::describe::region::Region;
use crate::llvm::{Block, Function, Module};
use offload_kernels::contract::heap::Heaps;
use offload_kernels::contract::kernel::Checks;
use offload_kernels::contract::teams::{Serial, Teams};
use offload_kernels::contract::tiling::Tiling;
use std::ops::Range;
use std::path::PathBuf;

/// Every kernel is compiled under this name, so that the result does not depend on its line.
pub const NAME: &str = "offload_unnamed_kernel";

/// A region that is to become a kernel.
pub struct Job {
    pub region: Region,
    /// The IR of the kernel function, which rebuilds the region from its parameters and calls the entry.
    pub wrapper: String,
    /// Which of those parameters are arrays.
    pub arrays: Range<usize>,
    /// Which of the arrays stand for something that cannot be copied.
    pub obstacles: Vec<bool>,
    /// The inline bytes that are integers whatever the values are, so that the host may read them.
    pub numbers: Vec<Range<usize>>,
    /// Those of each array in the inline bytes that has axes. They are among the `numbers`.
    pub strides: Vec<Strides>,
    /// The folder for the IR after each pass, if that is asked for.
    pub dump: Option<PathBuf>,
}

/// A kernel. The fields that `offload_kernels::contract::kernel::Kernel` also has are explained there.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Compiled {
    pub code: Code,
    pub proven: Vec<Code>,
    /// For each array parameter, whether the kernel uses it.
    pub used: Vec<bool>,
    pub panics: Vec<Site>,
    pub light: bool,
    pub recursive: bool,
    pub frame_bytes: u64,
    pub heaps: Heaps,
    pub prints: bool,
    /// Only those that its code shows.
    pub exceptions: u32,
    /// The code itself holds a `Location`, and so is out of date when that moves.
    pub holds_locations: bool,
    pub teams: Option<Teams>,
    pub inner_loops: Vec<InnerLoop>,
    pub ordered_loops: Vec<InnerLoop>,
}

/// As `offload_kernels::contract::teams::InnerLoop`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct InnerLoop {
    pub label: String,
    pub serial: Option<Serial>,
}

/// As `offload_kernels::contract::kernel::Code`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Code {
    pub ptx: String,
    /// What the PTX was generated from.
    pub ir: String,
    pub tiling: Tiling,
    pub checks: Checks,
    pub local_array: bool,
    /// The source of an array of `Step`s.
    pub proof: String,
    pub unit_strides: Vec<usize>,
}

impl Compiled {
    /// Whether its code can run in a launch that was prepared for `other`.
    pub fn needs_at_most(&self, other: &Self) -> bool {
        let needs = |it: &Self| (it.recursive, it.frame_bytes, it.heaps, it.prints, it.holds_locations);
        needs(self) == needs(other) && self.used.iter().zip(&other.used).all(|(own, others)| own <= others)
    }
}

impl Job {
    /// Whether it has arrays with axes, whose addresses take more arithmetic than flat ones.
    pub fn has_strides(&self) -> bool {
        !self.strides.is_empty()
    }

    /// Whether its first passes can run on a module that other kernels share. `fast_math` would relax their code too,
    /// and a dump would show it.
    pub fn can_share(&self) -> bool {
        !self.region.has_fast_math() && self.dump.is_none()
    }
}

/// The symbols of the jobs' entry functions.
pub fn entries<'a>(jobs: &[&'a Job]) -> Vec<&'a str> {
    jobs.iter().map(|job| job.region.symbol.as_str()).collect()
}

pub(super) fn kernel_function<'c>(module: &Module<'c>) -> Function<'c> {
    module.function(NAME).expect("the wrapper defines the kernel")
}

/// How many of the kernel's outermost loops are a thread's walk over the grid. Only speed and reports depend on it.
#[derive(Clone, Copy)]
pub struct Walk(pub usize);

impl Walk {
    /// How many of the body's own loops lie around `block`.
    pub fn depth<'c>(self, flow: &ControlFlow<'c>, block: Block<'c>) -> usize {
        let around = flow.loops.iter().filter(|body| body.blocks.contains(&block)).count();
        around.saturating_sub(if block.function().name() == NAME { self.0 } else { 0 })
    }
}
