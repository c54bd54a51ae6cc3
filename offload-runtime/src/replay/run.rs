//! Puts a recording's memories on a GPU, launches its steps, and looks at what they leave.

use super::reshape::SITE;
use crate::captures::Pointer;
use crate::compare::{Differences, Subject, filled};
use crate::device::{Allocation, Device};
use crate::driver::{Event, Function, Pattern, Result, Stream};
use crate::model::address::DeviceAddress;
use crate::recording::{Bytes, Expected, Recording, Step};
use crate::task::printed;
use crate::trace::Cause;
use offload_kernels::contract::geometry::Geometry;
use std::alloc::Layout;
use std::borrow::Cow;
use std::time::Duration;

const CAUSE: Cause = Cause::Region(&SITE, "its memory");

/// How a run has ended, and how long its steps took.
pub(super) enum Ending {
    Done(Differences, Duration),
    /// With the place, unless the file does not list it.
    Panicked(Option<String>, Duration),
    /// With the driver's error.
    Crashed(String),
}

impl Ending {
    pub fn time(&self) -> Option<Duration> {
        match *self {
            Self::Done(_, time) | Self::Panicked(_, time) => Some(time),
            Self::Crashed(_) => None,
        }
    }
}

pub(super) struct Loaded<'a> {
    recording: &'a Recording,
    device: &'static Device,
    function: Function,
    /// One for each memory that has a size.
    allocations: Vec<Option<Allocation<DeviceAddress>>>,
    stream: Stream,
    events: [Event; 2],
}

impl<'a> Loaded<'a> {
    /// The recording is consistent, and `function` takes its steps' parameters.
    pub fn new(recording: &'a Recording, device: &'static Device, function: Function) -> Result<Self> {
        let layouts =
            recording.memories.iter().map(|it| Layout::from_size_align(it.size, it.align).expect("it is consistent"));
        let allocations = layouts.map(|layout| (layout.size() > 0).then(|| device.allocate(layout)).transpose());
        let events = [device.context.create_event(true)?, device.context.create_event(true)?];
        Ok(Self {
            recording,
            device,
            function,
            allocations: allocations.collect::<Result<_>>()?,
            stream: device.stream(0)?,
            events,
        })
    }

    /// Runs it from its inputs.
    pub fn run(&self, prints: bool) -> Result<Ending> {
        let Self { recording, device, stream, events: [start, stop], .. } = *self;
        self.fill()?;
        let link = |step: &'a Step| (step, Vec::from_iter(step.parameters.iter().map(|it| self.linked(it))));
        let steps: Vec<_> = recording.steps.iter().map(link).collect();
        device.context.record(start, stream)?;
        let launched = steps.iter().try_for_each(|(step, values)| self.launch(step, values));
        let stopped = device.context.record(stop, stream);
        if let Err(error) = device.context.synchronize_stream(stream) {
            return Ok(Ending::Crashed(error.to_string()));
        }
        launched.and(stopped)?;
        let (time, program) = (device.context.elapsed(start, stop)?, &recording.program);
        if prints && program.printed_at.allocation != 0 {
            // SAFETY: the memory has an `Output`'s size, and the kernel has ended.
            unsafe { printed::print(device, self.address(program.printed_at), &SITE) }?;
        }
        if program.panic_at.allocation != 0 {
            let number = u32::from_le_bytes(self.download(program.panic_at, 4)?.try_into().expect("it has 4 bytes"));
            if let Some(position) = number.checked_sub(1) {
                return Ok(Ending::Panicked(program.panics.get(position as usize).cloned(), time));
            }
        }
        let mut differences = Differences::default();
        for Expected { name, shape, size, first, at, ignored, bytes } in &recording.results {
            let (mut found, mut expected) = (self.download(*at, bytes.len())?, Cow::from(bytes));
            for range in ignored {
                found[range.clone()].fill(0);
                expected.to_mut()[range.clone()].fill(0);
            }
            differences.compare(Subject { name, shape, size: *size, first: *first }, [&found, &expected]);
        }
        Ok(Ending::Done(differences, time))
    }

    fn fill(&self) -> Result<()> {
        let Self { device, stream, .. } = *self;
        for (memory, allocation) in self.recording.memories.iter().zip(&self.allocations) {
            let Some(to) = allocation.as_ref().map(Allocation::address) else { continue };
            let start = self.linked(&memory.start);
            // SAFETY: the allocation has the memory's size, rounded up to whole words, and nothing else uses it.
            unsafe {
                if !memory.is_scratch {
                    let zeroed = device.context.set(to, Pattern::Word(0), memory.size.next_multiple_of(4), stream);
                    device.synchronize(stream).and(zeroed)?;
                }
                device.upload(to, start.as_ptr(), start.len(), CAUSE)?;
            }
        }
        Ok(())
    }

    fn launch(
        &self,
        &Step { grid, block, shared_bytes, is_cooperative, .. }: &Step,
        values: &[Cow<[u8]>],
    ) -> Result<()> {
        let mut pointers: Vec<_> = values.iter().map(|value| value.as_ptr().cast_mut().cast()).collect();
        let (context, geometry) = (&self.device.context, Geometry { grid, block, shared_bytes, partial_bytes: 0 });
        // SAFETY: the parameters have the function's sizes, and the stream is waited for before any memory is freed.
        unsafe {
            match is_cooperative {
                true => context.launch_cooperatively(&self.function, &geometry, self.stream, &mut pointers),
                false => context.launch(&self.function, &geometry, self.stream, &mut pointers),
            }
        }
    }

    fn linked<'b>(&self, Bytes { bytes, links }: &'b Bytes) -> Cow<'b, [u8]> {
        let mut bytes = Cow::from(bytes);
        for link in links {
            bytes.to_mut()[link.at..][..8].copy_from_slice(&self.address(link.to).0.to_le_bytes());
        }
        bytes
    }

    fn address(&self, Pointer { allocation, offset }: Pointer) -> DeviceAddress {
        let allocation = allocation.checked_sub(1).and_then(|number| self.allocations[number].as_ref());
        allocation.map_or(DeviceAddress::DANGLING, Allocation::address) + offset
    }

    fn download(&self, from: Pointer, len: usize) -> Result<Vec<u8>> {
        // SAFETY: a consistent recording has those bytes, and the stream is idle.
        let (bytes, result) = filled(len, |to| unsafe { self.device.download(to, self.address(from), len, CAUSE) });
        result.map(|()| bytes)
    }
}
