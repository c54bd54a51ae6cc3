//! What a stream can hold, and doing it.

use super::streams::Mark;
use super::{Function, Machine, Status};
use crate::interface::LaunchView;
use crate::interpreter::{self, Launch};
use crate::memory::MemoryError;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
use std::time::{Duration, Instant};

pub(crate) enum Work {
    Copy { to: Place, from: Place, bytes: usize },
    CopyBox { to: Pitched, from: Pitched, extent: [usize; 3] },
    Fill { to: u64, pattern: [u8; 4], bytes: usize },
    Kernel(Box<KernelRun>),
    Record { event: usize },
    Wait(Mark),
}

/// Where a copy starts or ends.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    /// Device or pinned memory.
    Allocated(u64),
    /// An exposed address of other host memory. Whoever asks for the copy keeps it valid until the stream has done it.
    Pageable(usize),
}

/// Where a copy of a box starts or ends.
#[derive(Clone, Copy)]
pub(crate) struct Pitched {
    pub start: Place,
    /// The distance between rows in bytes, and between planes in rows.
    pub pitch: usize,
    pub height: usize,
}

impl Pitched {
    fn row(self, plane: usize, row: usize) -> Place {
        let offset = (plane * self.height + row) * self.pitch;
        match self.start {
            Place::Allocated(address) => Place::Allocated(address + offset as u64),
            Place::Pageable(address) => Place::Pageable(address + offset),
        }
    }
}

/// A launch, with its own copy of the arguments.
#[derive(Clone)]
pub(crate) struct KernelRun {
    pub function: Function,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: usize,
    pub resident_blocks: usize,
    pub arguments: Vec<u8>,
    /// It is drawn when the kernel joins a stream.
    pub seed: u64,
}

impl Machine {
    /// Does a busy stream's next work, or work that this waits for.
    pub(super) fn advance(&mut self, stream: usize) {
        let (stream, work) = self.streams.take(stream);
        let (what, done) = match work {
            Work::Copy { to, from, bytes } => ("a copy", self.copy(to, from, bytes)),
            Work::CopyBox { to, from, extent } => ("a copy", self.copy_box(to, from, extent)),
            Work::Fill { to, pattern, bytes } => ("a fill", self.fill(to, pattern, bytes)),
            Work::Kernel(run) => return self.run_kernel(stream, &run),
            Work::Record { event } => return self.stamp(event, stream),
            Work::Wait(_) => return,
        };
        if let Err(error) = done {
            self.stop(self.streams.gpu(stream), Status::IllegalAddress, format_args!("{error}, by {what} on a stream"));
        }
    }

    fn copy(&self, to: Place, from: Place, bytes: usize) -> Result<(), MemoryError> {
        match (to, from) {
            (Place::Allocated(to), Place::Allocated(from)) => self.memory.copy(to, from, bytes),
            (Place::Allocated(to), Place::Pageable(from)) => {
                // SAFETY: a pageable place is valid until its copy is done.
                self.memory.write(to, unsafe { std::slice::from_raw_parts(with_exposed_provenance(from), bytes) })
            }
            (Place::Pageable(to), Place::Allocated(from)) => {
                // SAFETY: a pageable place is valid, and otherwise untouched, until its copy is done.
                let to = unsafe { std::slice::from_raw_parts_mut(with_exposed_provenance_mut(to), bytes) };
                self.memory.read(from, to)
            }
            (Place::Pageable(_), Place::Pageable(_)) => unreachable!("each copy has an end on a GPU"),
        }
    }

    fn copy_box(&self, to: Pitched, from: Pitched, [width, rows, planes]: [usize; 3]) -> Result<(), MemoryError> {
        let copy_row = |plane, row| self.copy(to.row(plane, row), from.row(plane, row), width);
        (0..planes).try_for_each(|plane| (0..rows).try_for_each(|row| copy_row(plane, row)))
    }

    fn fill(&self, to: u64, pattern: [u8; 4], bytes: usize) -> Result<(), MemoryError> {
        let piece = pattern.repeat(bytes.div_ceil(4).min(16 << 10));
        let write = |done: usize| self.memory.write(to + done as u64, &piece[..piece.len().min(bytes - done)]);
        (0..bytes).step_by(piece.len()).try_for_each(write)
    }

    /// Gives an event its time, unless it has been recorded again since.
    fn stamp(&mut self, event: usize, stream: usize) {
        let event = &mut self.events[event];
        if event.mark == Some(self.streams.reached(stream)) {
            event.happened = Some(self.clock.unwrap_or_else(Instant::now));
        }
    }

    /// Puts a kernel on a stream.
    pub(crate) fn launch(&mut self, stream: usize, mut run: KernelRun) {
        run.seed = self.kernel_seeds.bits();
        if let Some(observer) = self.observer {
            // SAFETY: the observer's functions accept its data.
            self.view(stream, &run, |view| unsafe { (observer.launched)(observer.data, view) });
        }
        self.streams.push(stream, Work::Kernel(Box::new(run)));
    }

    fn run_kernel(&mut self, stream: usize, run: &KernelRun) {
        let gpu = self.streams.gpu(stream);
        if let Some(observer) = self.observer {
            // SAFETY: the observer's functions accept its data.
            self.view(stream, run, |view| unsafe { (observer.starting)(observer.data, view) });
        }
        let launch = Launch {
            kernel: &run.function.kernel,
            globals: &self.modules[run.function.module].globals,
            grid: run.grid,
            block: run.block,
            shared_bytes: run.shared_bytes,
            stack_bytes: self.gpus[gpu].stack_bytes,
            parameters: &run.arguments,
            resident_blocks: run.resident_blocks,
            seed: run.seed,
        };
        let _recording = self.record.is_some().then(super::record::hold_off_exit);
        match interpreter::run(&launch, &self.memory) {
            Ok(statistics) => {
                self.counts.swaps += statistics.swaps;
                self.clock = self.clock.map(|now| now + Duration::from_nanos(self.spec.kernel_nanoseconds));
                if let Err(error) = self.record(&run.function, statistics) {
                    return self.stop(gpu, Status::Unknown, error);
                }
            }
            Err(stop) => {
                let text = format_args!("{stop}\n  in a grid of {:?} blocks of {:?} threads", run.grid, run.block);
                return self.stop(gpu, stop.reason.into(), text);
            }
        }
        if let Some(observer) = self.observer {
            // SAFETY: the observer's functions accept its data.
            let to = self.view(stream, run, |view| unsafe { (observer.ran)(observer.data, view) });
            if to != 0 {
                self.streams.put_back(stream, Work::Fill { to, pattern: 1u32.to_ne_bytes(), bytes: 4 });
            }
        }
    }

    fn view<R>(&self, stream: usize, run: &KernelRun, look: impl FnOnce(&LaunchView) -> R) -> R {
        let parameters = run.function.kernel.parameters().iter();
        let arguments: Vec<_> = parameters.map(|parameter| run.arguments[parameter.offset..].as_ptr()).collect();
        look(&LaunchView {
            gpu: self.streams.gpu(stream),
            stream,
            module: run.function.module,
            grid: run.grid,
            block: run.block,
            arguments: arguments.as_ptr(),
            argument_count: arguments.len(),
        })
    }
}
