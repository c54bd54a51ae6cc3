//! Runs PTX on the host. This is the interface alone: it refuses every module.
#![allow(dead_code, unused_variables)]

mod stop;

use crate::memory::{Memory, MemoryError};
pub use stop::{Reason, Stop};

/// A PTX module, decoded. It belongs to no GPU, and a clone is cheap.
#[derive(Clone)]
pub struct Module(());

impl Module {
    /// Reads a module. Anything in it that the interpreter does not know is refused here.
    pub fn parse(text: &str) -> Result<Self, Stop> {
        let detail = "the interpreter knows no instruction".into();
        Err(Stop { reason: Reason::Unsupported, detail, kernel: String::new(), instruction: None, thread: None })
    }

    /// The `.entry` of this name.
    pub fn kernel(&self, name: &str) -> Option<Kernel> {
        None
    }

    /// Gives the module's variables their memory on a GPU, and their first values. `None` if there is no room.
    pub fn load(&self, memory: &Memory, gpu: usize) -> Option<Globals> {
        None
    }
}

/// A module's variables on one GPU.
pub struct Globals(());

impl Globals {
    /// The address and size of a `.global` variable.
    pub fn variable(&self, name: &str) -> Option<(u64, usize)> {
        None
    }

    /// Frees the variables.
    pub fn unload(&self, memory: &Memory) -> Result<(), MemoryError> {
        Ok(())
    }
}

/// A module's `.entry`. A clone is cheap, and keeps the module alive.
#[derive(Clone)]
pub struct Kernel(());

/// Where a parameter lies in [`Launch::parameters`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// Its first byte.
    pub offset: usize,
    /// Its length in bytes.
    pub size: usize,
}

impl Kernel {
    /// Its name in the PTX.
    pub fn name(&self) -> &str {
        ""
    }

    /// Its parameters, in order.
    pub fn parameters(&self) -> &[Parameter] {
        &[]
    }

    /// The length of [`Launch::parameters`].
    pub fn parameter_bytes(&self) -> usize {
        0
    }

    /// The most threads that a block may have: what `.maxntid` says, or 1024.
    pub fn max_threads(&self) -> u32 {
        1024
    }

    /// The shared memory that its module declares with a size.
    pub fn static_shared_bytes(&self) -> usize {
        0
    }

    /// The size of its own `.local` variables.
    pub fn local_bytes(&self) -> usize {
        0
    }
}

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
    /// Instructions executed, summed over all threads.
    pub instructions: u64,
}

/// Runs a launch to its end, on the calling thread. Several threads may each run one at the same time.
pub fn run(launch: &Launch<'_>, memory: &Memory) -> Result<Statistics, Stop> {
    unreachable!("no module parses, so there is no kernel")
}
