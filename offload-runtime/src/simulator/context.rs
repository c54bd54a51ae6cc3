//! The driver's interface to the simulated machine.

use super::machine::{EventState, KernelRun, Machine, Mark, Operation, out_of_memory};
use super::memory::owner;
use crate::copy::rebuild::Rebuilt;
use crate::driver::{
    Context, Direction, Driver, Error, ErrorKind, Event, Function, Memory, Pattern, Properties, Result, Stream,
};
use crate::lock;
use crate::request::Request;
use crate::version::{Parcel, Share, Version};
use offload_kernels::geometry::{Geometry, outer_axis};
use offload_kernels::kernel::Kernel;
use std::ffi::c_void;
use std::ops::Range;
use std::ptr;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

const MULTIPROCESSORS: u32 = 8;
const RESIDENT_THREADS: u32 = 1024;

pub(super) struct Simulated {
    pub machine: &'static Mutex<Machine>,
    pub count: usize,
}

impl Driver for Simulated {
    fn device_count(&self) -> usize {
        self.count
    }

    fn open(&self, number: usize) -> Result<Box<dyn Context>> {
        let gpu = Gpu { machine: self.machine, number };
        drop(gpu.call()?);
        Ok(Box::new(gpu))
    }
}

struct Gpu {
    machine: &'static Mutex<Machine>,
    number: usize,
}

impl Gpu {
    fn call(&self) -> Result<MutexGuard<'static, Machine>> {
        let mut machine = lock(self.machine);
        machine.begin_call(self.number, false).map(|()| machine)
    }

    /// Whether the stream has passed a mark. With `block` it is made to.
    fn wait(&self, block: bool, mark: impl FnOnce(&Machine) -> Option<Mark>) -> Result<bool> {
        let mut machine = lock(self.machine);
        machine.begin_call(self.number, true)?;
        let Some(mark) = mark(&machine) else { return Ok(true) };
        if block {
            machine.run_until(mark);
        }
        Ok(machine.has_passed(mark))
    }
}

impl Context for Gpu {
    fn properties(&self) -> Properties {
        let (resident_threads, memory) = (MULTIPROCESSORS * RESIDENT_THREADS, lock(self.machine).config.device_memory);
        Properties { multiprocessors: MULTIPROCESSORS, resident_threads: resident_threads as usize, memory }
    }

    fn allocate(&self, memory: Memory, bytes: usize) -> Result<u64> {
        let (Machine { heap, counts, config, .. }, owner) = (&mut *self.call()?, owner(memory, self.number));
        let (limit, peak) = match memory {
            Memory::Device => (config.device_memory, &mut counts.peak_device_memory),
            Memory::Pinned => (config.pinned_memory, &mut counts.peak_pinned_memory),
        };
        let used = heap.used(owner).checked_add(bytes).filter(|&used| used <= limit).ok_or_else(out_of_memory)?;
        assert!(bytes > 0, "a driver refuses an allocation of 0 bytes");
        *peak = used.max(*peak);
        counts.allocations += 1;
        Ok(heap.allocate(owner, bytes))
    }

    /// It frees the memory even if it fails, so that every leak is the runtime's.
    unsafe fn free(&self, memory: Memory, address: u64) -> Result<()> {
        let mut machine = lock(self.machine);
        let freed = machine.heap.free(owner(memory, self.number), address);
        machine.note(freed);
        machine.counts.frees += 1;
        machine.begin_call(self.number, false)
    }

    fn create_stream(&self) -> Result<Stream> {
        let mut machine = self.call()?;
        machine.counts.creations += 1;
        Ok(Stream(machine.create_stream(self.number)))
    }

    fn query_stream(&self, stream: Stream) -> Result<bool> {
        self.wait(false, |machine| Some(machine.end_of(stream.0)))
    }

    fn synchronize_stream(&self, stream: Stream) -> Result<()> {
        self.wait(true, |machine| Some(machine.end_of(stream.0))).map(drop)
    }

    fn create_event(&self, _timed: bool) -> Result<Event> {
        let mut machine = self.call()?;
        machine.counts.creations += 1;
        machine.events.push(EventState::default());
        Ok(Event(machine.events.len() - 1))
    }

    fn record(&self, event: Event, stream: Stream) -> Result<()> {
        let mut machine = self.call()?;
        machine.enqueue(self.number, stream.0, Operation::Record { event: event.0 });
        machine.events[event.0] = EventState { mark: Some(machine.end_of(stream.0)), happened: None };
        Ok(())
    }

    fn query_event(&self, event: Event) -> Result<bool> {
        self.wait(false, |machine| machine.events[event.0].mark)
    }

    fn synchronize_event(&self, event: Event) -> Result<()> {
        self.wait(true, |machine| machine.events[event.0].mark).map(drop)
    }

    fn wait_for_event(&self, stream: Stream, event: Event) -> Result<()> {
        let mut machine = self.call()?;
        machine.counts.stream_waits += 1;
        if let Some(mark) = machine.events[event.0].mark {
            machine.enqueue(self.number, stream.0, Operation::Wait(mark));
        }
        Ok(())
    }

    fn elapsed(&self, from: Event, to: Event) -> Option<Duration> {
        let machine = self.call().ok()?;
        machine.events[to.0].happened?.checked_duration_since(machine.events[from.0].happened?)
    }

    unsafe fn copy(&self, direction: Direction, to: u64, from: u64, bytes: usize, stream: Stream) -> Result<()> {
        let mut machine = self.call()?;
        machine.counts.copies += 1;
        match direction {
            Direction::Up => machine.counts.uploaded += bytes,
            Direction::Down => machine.counts.downloaded += bytes,
            Direction::WithinDevice => {}
        }
        machine.enqueue(self.number, stream.0, Operation::Copy { direction, to, from, bytes });
        Ok(())
    }

    unsafe fn set(&self, to: u64, pattern: Pattern, bytes: usize, stream: Stream) -> Result<()> {
        self.call()?.enqueue(self.number, stream.0, Operation::Set { to, pattern, bytes });
        Ok(())
    }

    fn load(&self, kernel: &'static Kernel, version: Version) -> Result<Function> {
        let mut machine = self.call()?;
        machine.counts.loads += 1;
        let handle = ptr::from_ref(kernel).expose_provenance();
        let is_refused = machine.config.only_plain_kernels && version != Version::Plain;
        match machine.config.jit_log.or(is_refused.then_some("the simulated driver refuses this version")) {
            Some(log) => Err(Error::new(ErrorKind::Unsupported, log)),
            None => Ok(Function {
                handle,
                block_threads: Geometry::BLOCK_THREADS,
                resident_threads: RESIDENT_THREADS,
                version,
            }),
        }
    }

    fn set_stack_size(&self, bytes: usize) -> Result<()> {
        let mut machine = self.call()?;
        if bytes.saturating_mul((MULTIPROCESSORS * RESIDENT_THREADS) as usize) > machine.config.device_memory {
            return Err(out_of_memory());
        }
        machine.counts.stack_size = Some(bytes);
        Ok(())
    }

    unsafe fn launch(
        &self,
        function: &Function,
        geometry: &Geometry,
        stream: Stream,
        parameters: &mut [*mut c_void],
        request: &Request,
    ) -> Result<()> {
        let mut machine = self.call()?;
        // SAFETY: `load` made the handle from a kernel, and the caller vouches for its parameters.
        let (kernel, rebuilt) = unsafe {
            let kernel = &*ptr::with_exposed_provenance::<Kernel>(function.handle);
            (kernel, Rebuilt::new(&kernel.captures, parameters.as_ptr()))
        };
        let (arrays, rest) = parameters[2..].split_at(kernel.captures.arrays.len());
        // SAFETY: after the environment and the block, these parameters are addresses.
        let aligned = arrays.iter().all(|parameter| unsafe { *parameter.cast::<u64>() }.is_multiple_of(16));
        machine.note(if aligned { Ok(()) } else { Err("an array that is not aligned to 16") });
        machine.note(if kernel.key == request.key { Ok(()) } else { Err("a launch of another region's kernel") });
        let threads = geometry.block.iter().product::<u32>();
        machine.counts.launches.push([self.number, stream.0, geometry.blocks() as usize, threads as usize]);
        assert_eq!(rest.len(), usize::from(function.version != Version::Plain), "a launch with the wrong parameters");
        // SAFETY: the version says what follows the arrays.
        let (parcel, share) = unsafe {
            let parcel = function.version.capacity().map(|_| Box::new(rest[0].cast::<Parcel>().read()));
            (parcel, (function.version == Version::Share).then(|| rest[0].cast::<Share>().read()))
        };
        let fits = parcel.as_ref().zip(function.version.capacity()).is_none_or(|(parcel, capacity)| {
            parcel.returned <= parcel.len && parcel.len as usize <= capacity && geometry.blocks() == 1
        });
        machine.note(if fits { Ok(()) } else { Err("a parcel that does not fit its launch") });
        machine.counts.carried += parcel.as_ref().map_or(0, |parcel| parcel.len as usize);
        let iterations = iterations(kernel, geometry, share, request);
        let run = KernelRun { entry: request.host_entry, rebuilt, iterations, parcel };
        machine.enqueue(self.number, stream.0, Operation::Kernel(run));
        Ok(())
    }

    fn as_current(&self, work: &mut dyn FnMut()) -> Result<()> {
        drop(self.call()?);
        work();
        Ok(())
    }

    fn make_progress(&self) {
        lock(self.machine).advance_any();
    }
}

/// The iterations that a launch runs, numbered in the order of the sequential loops.
fn iterations(kernel: &Kernel, geometry: &Geometry, share: Option<Share>, request: &Request) -> Range<usize> {
    let (count, rank) = (request.iterations, request.numbering.rank);
    let Some(Share { first, grid }) = share.filter(|share| share.grid != geometry.grid) else { return 0..count };
    let (axis, whole) = (outer_axis(rank), Geometry { grid, ..*geometry });
    let turns = whole.turns_per_block(request.extent, rank, kernel.group).expect("a grid in pieces does not stride");
    let before = |block: u32| count.min(block as usize * turns * (count / request.extent.0[axis]));
    before(first[axis])..before(first[axis] + geometry.grid[axis])
}
