//! Runs PTX on the host, and stops at what would go wrong silently on a GPU.
//!
//! [`Module::parse`] decodes the text once (`decode`, into `code`), [`Module::load`] gives its variables their memory
//! on one GPU, and [`run`] executes a [`Launch`] (`machine`). Meanings come from the PTX ISA. [`Reason`] lists the
//! stops.
//!
//! Threads run one at a time, in turns that a seed decides, so a load always sees the latest store. What weaker
//! hardware could do is caught as a race instead: `machine::order` follows the ISA's memory model. Each bit of a
//! register or of memory also carries whether anything wrote it (`value`).

mod code;
mod decode;
mod float;
mod machine;
mod module;
mod stop;
mod value;

use crate::memory::Memory;
pub use module::{Globals, Kernel, Module, Parameter};
pub use stop::{Reason, Stop};

/// One run of a kernel.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    /// What to run.
    pub kernel: &'a Kernel,
    /// The variables of the kernel's module. They decide which GPU it runs on.
    pub globals: &'a Globals,
    /// How many blocks there are along x, y and z.
    pub grid: [u32; 3],
    /// How many threads a block has along x, y and z.
    pub block: [u32; 3],
    /// Dynamic shared memory for each block.
    pub shared_bytes: usize,
    /// Each thread's stack. As the driver grows it for what it can foresee, only recursive and indirect calls overflow.
    pub stack_bytes: usize,
    /// The arguments, laid out as [`Kernel::parameters`] says.
    pub parameters: &'a [u8],
    /// How many blocks run at once.
    pub resident_blocks: usize,
    /// Decides the order of blocks, and how threads interleave.
    pub seed: u64,
}

/// What a launch did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// Instructions executed, summed over all threads. A guard and each element of a vector may count as one more.
    pub instructions: u64,
    /// Compare-and-swaps, successful or not. Other threads get turns before each, so contention shows here.
    pub swaps: u64,
}

/// Runs a launch to its end, on the calling thread. Several threads may each run one at the same time.
pub fn run(launch: &Launch<'_>, memory: &Memory) -> Result<Statistics, Stop> {
    machine::run(launch, memory)
}
