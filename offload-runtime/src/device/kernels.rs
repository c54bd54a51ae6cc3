//! Loads each kernel on its first use.

use super::Device;
use crate::driver::{Error, ErrorKind, Function, Result};
use crate::model::lock;
use offload_kernels::contract::kernel::{Code, Kernel};
use std::sync::{Mutex, OnceLock};
use std::time::Instant;

/// Unless the user says otherwise, stacks take about a sixteenth of the GPU's memory, within these sizes each.
const STACK_SIZES: (usize, usize) = (2 << 10, 32 << 10);

/// The function, or why the driver cannot compile it.
type Entry = OnceLock<Result<Function>>;

pub(super) struct Functions {
    /// For each of the runtime's kernels: its general code, and its proven codes.
    loaded: Box<[[Entry; 1 + Kernel::MOST_PROVEN]]>,
    loading: Mutex<()>,
    /// Set with the first kernel that recurses.
    pub stack_size: OnceLock<usize>,
}

impl Functions {
    pub fn new(kernels: usize) -> Self {
        let loaded = (0..kernels).map(|_| Default::default()).collect();
        Self { loaded, loading: Mutex::new(()), stack_size: OnceLock::new() }
    }
}

impl Device {
    /// The size of each thread's stack, once a kernel that recurses has been loaded.
    pub fn stack_size(&self) -> Option<usize> {
        self.functions.stack_size.get().copied()
    }

    /// `index` is the kernel's place in the runtime's list, and `code` is one of its own.
    #[inline]
    pub fn function(&self, index: usize, kernel: &'static Kernel, code: &Code) -> Result<&Function> {
        let proven = kernel.proven.iter().position(|proven| std::ptr::eq(proven, code));
        let entry = &self.functions.loaded[index][proven.map_or(0, |number| number + 1)];
        let known = entry.get().map_or_else(|| self.load(entry, kernel, code), Ok)?;
        known.as_ref().map_err(Error::clone)
    }

    /// It fills the entry, unless it fails in a way that may pass.
    #[cold]
    fn load<'e>(&self, entry: &'e Entry, kernel: &'static Kernel, code: &Code) -> Result<&'e Result<Function>> {
        let _alone = lock(&self.functions.loading);
        if let Some(known) = entry.get() {
            return Ok(known);
        }
        if kernel.recursive && self.functions.stack_size.get().is_none() {
            let size = self.enlarge_stacks()?;
            self.functions.stack_size.get_or_init(|| size);
        }
        let start = Instant::now();
        let result = self.with_room(|| self.context.load(code.ptx, kernel.name)).map_err(|error| {
            Error::new(
                error.kind,
                format_args!("GPU {} cannot load the kernel {:?}: {error}", self.number, kernel.name),
            )
        });
        if let Some(tracer) = self.tracer {
            tracer.compiled(kernel.name, code.ptx.count_bytes(), start.elapsed());
        }
        match result {
            Err(error) if error.kind != ErrorKind::Unsupported => Err(error),
            lasting => Ok(entry.get_or_init(|| lasting)),
        }
    }

    /// The driver reserves a stack for every thread that the GPU can hold.
    fn enlarge_stacks(&self) -> Result<usize> {
        let share =
            (self.properties.memory / 16 / self.properties.resident_threads).clamp(STACK_SIZES.0, STACK_SIZES.1);
        let mut size = self.settings.stack_size.unwrap_or(1 << share.ilog2());
        loop {
            let error = match self.with_room(|| self.context.raise_stack_size(size)) {
                Ok(size) => return Ok(size),
                Err(error) => error,
            };
            if error.kind != ErrorKind::OutOfMemory || self.settings.stack_size.is_some() || size <= STACK_SIZES.0 {
                let text = format!(
                    "GPU {} cannot give each thread a stack of {size} bytes; lower OFFLOAD_STACK_SIZE: {error}",
                    self.number
                );
                return Err(Error::new(error.kind, text));
            }
            size /= 2;
        }
    }
}
