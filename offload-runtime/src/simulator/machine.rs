//! The simulated GPUs' streams, and the order in which their work happens.

use super::memory::{Heap, Owner};
use super::{Config, Random};
use crate::copy::rebuild::Rebuilt;
use crate::device::host_pointer;
use crate::driver::{Direction, Error, ErrorKind, Pattern, Result};
use crate::request::HostEntry;
use crate::version::Parcel;
use offload_kernels::environment::{Environment, Report, Scratch};
use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::time::Instant;

/// What the driver has been asked to do.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// All calls.
    pub calls: u64,
    /// Allocations of device or pinned memory.
    pub allocations: u64,
    /// Frees of either.
    pub frees: u64,
    /// Streams and events created.
    pub creations: u64,
    /// Kernels loaded.
    pub loads: u64,
    /// Copy calls in any direction.
    pub copies: u64,
    /// Bytes copied to a GPU.
    pub uploaded: usize,
    /// Bytes copied to the host.
    pub downloaded: usize,
    /// Bytes that went to a GPU as kernel arguments, in parcels.
    pub carried: usize,
    /// Times that a stream was made to wait for an event.
    pub stream_waits: u64,
    /// Each launch's GPU, stream, blocks and threads in a block.
    pub launches: Vec<[usize; 4]>,
    /// The most memory that a GPU had allocated after an allocation.
    pub peak_device_memory: usize,
    /// The same for pinned memory.
    pub peak_pinned_memory: usize,
    /// The last stack size that was set.
    pub stack_size: Option<usize>,
}

/// How a driver call fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// With no effect, and later calls work. A query or a wait can only fail for good.
    Once,
    /// The same, for lack of memory.
    OutOfMemory,
    /// The GPU drops its work and fails every call from then on, as after an illegal address.
    Sticky,
}

/// A place in a stream: after this many operations.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub stream: usize,
    pub position: u64,
}

pub(super) enum Operation {
    Copy {
        direction: Direction,
        to: u64,
        from: u64,
        bytes: usize,
    },
    Set {
        to: u64,
        pattern: Pattern,
        bytes: usize,
    },
    Kernel(KernelRun),
    /// The threads of a kernel that are still running when one has panicked.
    Stragglers {
        scratch: u64,
    },
    Record {
        event: usize,
    },
    Wait(Mark),
}

/// A launch, with its own copies of the parameters.
pub(super) struct KernelRun {
    pub entry: HostEntry,
    pub rebuilt: Rebuilt,
    pub iterations: Range<usize>,
    pub parcel: Option<Box<Parcel>>,
}

struct Queue {
    device: usize,
    operations: VecDeque<Operation>,
    done: u64,
}

#[derive(Default)]
pub(super) struct EventState {
    pub mark: Option<Mark>,
    pub happened: Option<Instant>,
}

pub(super) struct Machine {
    pub config: Config,
    pub heap: Heap,
    pub counts: Counts,
    pub planned_failure: Option<(u64, Failure)>,
    pub events: Vec<EventState>,
    streams: Vec<Queue>,
    /// The streams that have work.
    busy: BTreeSet<usize>,
    lost: BTreeSet<usize>,
    misuses: BTreeSet<&'static str>,
    random: Random,
}

impl Machine {
    pub fn new(config: &Config) -> Self {
        Self {
            config: config.clone(),
            heap: Heap::default(),
            counts: Counts::default(),
            planned_failure: None,
            events: Vec::new(),
            streams: Vec::new(),
            busy: BTreeSet::new(),
            lost: BTreeSet::new(),
            misuses: BTreeSet::new(),
            random: Random(config.seed),
        }
    }

    /// The start of every call: some work may happen, and the call may fail.
    pub fn begin_call(&mut self, device: usize, is_wait: bool) -> Result<()> {
        self.counts.calls += 1;
        while !self.config.lazy && self.random.below(3) == 0 {
            self.advance_any();
        }
        match &mut self.planned_failure {
            None => {}
            Some((calls @ 1.., _)) => *calls -= 1,
            Some((0, failure)) => {
                let failure = *failure;
                self.planned_failure = None;
                match failure {
                    Failure::Once if !is_wait => return Err(Error::new(ErrorKind::Other, "a simulated failure")),
                    Failure::OutOfMemory if !is_wait => return Err(out_of_memory()),
                    _ => self.crash(device),
                }
            }
        }
        if self.lost.contains(&device) {
            Err(Error::new(ErrorKind::Sticky, "a simulated sticky fault"))
        } else {
            Ok(())
        }
    }

    pub fn note(&mut self, check: std::result::Result<(), &'static str>) {
        self.misuses.extend(check.err());
    }

    pub fn create_stream(&mut self, device: usize) -> usize {
        self.streams.push(Queue { device, operations: VecDeque::new(), done: 0 });
        self.streams.len() - 1
    }

    pub fn enqueue(&mut self, device: usize, stream: usize, operation: Operation) {
        self.require(self.streams[stream].device == device, "work on another GPU's stream");
        self.streams[stream].operations.push_back(operation);
        self.busy.insert(stream);
    }

    pub fn end_of(&self, stream: usize) -> Mark {
        Mark { stream, position: self.streams[stream].done + self.streams[stream].operations.len() as u64 }
    }

    pub fn has_passed(&self, mark: Mark) -> bool {
        self.streams[mark.stream].done >= mark.position
    }

    /// Does only the work that `mark` depends on.
    pub fn run_until(&mut self, mark: Mark) {
        while !self.has_passed(mark) {
            self.advance(mark.stream);
        }
    }

    /// Does one operation of a random stream.
    pub fn advance_any(&mut self) {
        let chosen = self.random.below(self.busy.len().max(1));
        if let Some(&stream) = self.busy.iter().nth(chosen) {
            self.advance(stream);
        }
    }

    pub fn pending_kernels(&self) -> usize {
        let operations = self.streams.iter().flat_map(|queue| &queue.operations);
        operations.filter(|operation| matches!(operation, Operation::Kernel(..))).count()
    }

    /// The bytes that are still allocated, and what has been done wrong.
    pub fn finish(&mut self) -> (usize, BTreeSet<&'static str>) {
        let released = self.heap.release(0);
        self.note(released);
        (self.heap.live_bytes(), std::mem::take(&mut self.misuses))
    }

    fn crash(&mut self, device: usize) {
        self.lost.insert(device);
        for (stream, queue) in self.streams.iter_mut().enumerate().filter(|(_, queue)| queue.device == device) {
            queue.done += queue.operations.drain(..).count() as u64;
            self.busy.remove(&stream);
        }
    }

    /// Does the stream's next operation, or one that this waits for.
    fn advance(&mut self, mut stream: usize) {
        while let Some(&Operation::Wait(mark)) = self.streams[stream].operations.front()
            && !self.has_passed(mark)
        {
            stream = mark.stream;
        }
        let Some(operation) = self.streams[stream].operations.pop_front() else { return };
        let rest = self.perform(self.streams[stream].device, operation);
        let queue = &mut self.streams[stream];
        match rest {
            Some(rest) => queue.operations.push_front(rest),
            None => queue.done += 1,
        }
        if queue.operations.is_empty() {
            self.busy.remove(&stream);
        }
    }

    /// Returns what is left of the operation.
    fn perform(&mut self, device: usize, operation: Operation) -> Option<Operation> {
        match operation {
            Operation::Copy { direction, to, from, bytes } => {
                let writes = direction == Direction::Down || self.require_memory(Some(device), to, bytes);
                if writes && (direction == Direction::Up || self.require_memory(Some(device), from, bytes)) {
                    // SAFETY: the device's ranges are allocated, and the caller of `copy` vouches for the host's.
                    unsafe { host_pointer::<u8>(to).copy_from(host_pointer(from), bytes) };
                }
            }
            Operation::Set { to, pattern, bytes } if self.require_memory(Some(device), to, bytes) => match pattern {
                // SAFETY: the range is allocated.
                Pattern::Byte(byte) => unsafe { host_pointer::<u8>(to).write_bytes(byte, bytes) },
                Pattern::Word(word) if self.require((to | bytes as u64).is_multiple_of(4), "a misaligned set") => {
                    // SAFETY: the range is allocated, aligned and initialised.
                    unsafe { std::slice::from_raw_parts_mut(host_pointer(to), bytes / 4) }.fill(word);
                }
                Pattern::Word(_) => {}
            },
            Operation::Kernel(run) => return self.run_kernel(device, run),
            // SAFETY: slots are freed only when no work is left.
            Operation::Stragglers { scratch } => unsafe {
                (*host_pointer::<Scratch>(scratch)).blocks_done.store(1, Relaxed)
            },
            Operation::Record { event } => self.events[event].happened = Some(Instant::now()),
            Operation::Set { .. } | Operation::Wait(_) => {}
        }
        None
    }

    fn run_kernel(&mut self, device: usize, run: KernelRun) -> Option<Operation> {
        let KernelRun { entry, rebuilt, iterations, parcel } = run;
        let environment @ &Environment { scratch, report, signal, .. } = rebuilt.environment();
        let scratch_address = scratch.addr() as u64;
        if !self.require_memory(Some(device), scratch_address, size_of::<Scratch>())
            || !self.require_memory(None, report.addr() as u64, size_of::<Report>())
            || parcel.as_ref().is_some_and(|parcel| {
                !self.require_memory(Some(device), parcel.device, Parcel::MOST)
                    || !self.require_memory(None, parcel.mirror, Parcel::MOST)
            })
        {
            return None;
        }
        // SAFETY: both are allocated, and the caller of `launch` vouches for the region's memory.
        unsafe {
            let is_zero = *scratch.cast::<[u8; size_of::<Scratch>()]>() == [0; _];
            let is_blank = (*report).done.load(Relaxed) == 0 && (*report).fault.site.load(Relaxed) == 0;
            self.require(is_zero && is_blank, "a launch with a used environment");
            let in_units = |bytes: u32| (bytes as usize).next_multiple_of(Parcel::UNIT);
            if let Some(Parcel { device, len, bytes, .. }) = parcel.as_deref() {
                bytes.as_ptr().copy_to_nonoverlapping(host_pointer(*device), in_units(*len));
            }
            entry(rebuilt.region(), environment, iterations);
            let mut signal = signal;
            if let Some(&Parcel { device, mirror, returned, done, .. }) = parcel.as_deref() {
                host_pointer::<u8>(mirror).copy_from_nonoverlapping(host_pointer(device), in_units(returned));
                let is_flag = done == 0 || done == (&raw const (*report).done).addr() as u64;
                self.require(signal == 0 && is_flag, "a signal before a parcel is back");
                signal = u32::from(done != 0);
            }
            let panicked = (*report).fault.site.load(Relaxed) != 0;
            if signal != 0 && (!panicked || self.random.below(2) == 0) {
                (*report).done.store(signal, Release);
            }
            panicked.then_some(Operation::Stragglers { scratch: scratch_address })
        }
    }

    fn require_memory(&mut self, owner: Owner, address: u64, bytes: usize) -> bool {
        self.require(bytes > 0 && self.heap.find(address, bytes) == Some(owner), "an access outside allocated memory")
    }

    fn require(&mut self, holds: bool, misuse: &'static str) -> bool {
        self.misuses.extend((!holds).then_some(misuse));
        holds
    }
}

pub(super) fn out_of_memory() -> Error {
    Error::new(ErrorKind::OutOfMemory, "simulated memory has run out")
}
