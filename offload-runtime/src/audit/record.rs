//! Makes a recording of one launch.

use super::environment::{self, OUTPUT, REPORT, RESULTS};
use super::survey::{self, Survey};
use crate::buffer::{Problem, Segment};
use crate::captures::{DeepCopy, Pointer};
use crate::compare::{self, Subject, filled, frozen};
use crate::driver::ALIGN;
use crate::launch::{Launch, Order, Setup};
use crate::model::fault::Fault;
use crate::recording::{About, Bytes, Expected, General, Link, Memory, Planning, Program, RELEASE, Recording, Step};
use crate::trace::Cause;
use offload_kernels::contract::captures::Captures;
use offload_kernels::contract::environment::Report;
use offload_kernels::contract::ordered::{Pass, Stage};
use std::mem::offset_of;

/// What a launch starts from.
pub(super) struct Recorder<'a> {
    launch: &'a Launch<'a>,
    number: u64,
    setup: Setup,
    survey: Survey<'a>,
    captures: DeepCopy,
    arrays: Vec<Pointer>,
    results: Vec<Expected>,
}

impl<'a> Recorder<'a> {
    /// # Safety
    /// The launch's region and bindings are valid, and it has not started.
    pub unsafe fn start(launch: &'a Launch<'a>, number: u64) -> Result<Self, Problem> {
        // SAFETY: the conditions are the same.
        let (survey, captures, arrays) = unsafe { Survey::with_inputs(launch) }?;
        launch.order.inspect(|order| *order.launched.borrow_mut() = Some(Vec::new()));
        Ok(Self { launch, number, setup: launch.rehearse()?, survey, captures, arrays, results: Vec::new() })
    }

    /// # Safety
    /// The launch has ended, with this `failure` or none, and the region still borrows all that it did.
    pub unsafe fn finish(mut self, failure: Option<&Fault>) -> Result<Recording, Problem> {
        let Launch { request, kernel, code, device, order, .. } = *self.launch;
        let has_left = order.is_some_and(|order| order.left.get().is_some());
        let is_whole = failure.is_none() && !has_left;
        for place in self.survey.places.iter().filter(|_| is_whole) {
            // SAFETY: the region borrows it, and has ended.
            let bytes = unsafe { place.source.read(Cause::Region(request.site, "a recording")) }?;
            self.results
                .push(Expected { ignored: place.pointers.clone(), ..expected(place.subject(), place.copy, bytes) });
        }
        let parameters = self.parameters();
        let mut steps = environment::arrange(self.launch, &self.setup, &mut self.survey.memories, &parameters);
        if let Some(order) = order {
            // SAFETY: the launch has ended.
            steps = unsafe { self.stages(order, &steps[0], failure.is_none()) }?;
        }
        let about = About {
            release: RELEASE.into(),
            file: request.site.file.into(),
            line: request.site.line,
            function: request.site.function.into(),
            launch: self.number,
            iterations: request.iterations,
            reasons: compare::reasons(kernel.exceptions),
            failure: failure.map(Fault::to_string).unwrap_or_default(),
            kernel_failed: failure.is_some_and(|fault| fault.is_located() || device.check().is_err()),
        };
        let program = Program {
            ptx: code.ptx.to_string_lossy().into(),
            stack_bytes: device.stack_size().filter(|_| kernel.recursive).unwrap_or(0),
            // A later iteration than the one that has left may have panicked.
            panic_at: if has_left { Pointer::DANGLING } else { REPORT.offset(offset_of!(Report, fault.site)) },
            panics: kernel.panics.iter().map(|it| format!("{}:{}:{}", it.file, it.line, it.column)).collect(),
            printed_at: if kernel.prints { OUTPUT } else { Pointer::DANGLING },
        };
        let planning = order.is_none().then(|| self.planning());
        Ok(Recording { about, program, memories: self.survey.memories, steps, results: self.results, planning })
    }

    /// Those after the environment.
    fn parameters(&self) -> Vec<Bytes> {
        let inline_bytes = self.captures.inline_bytes();
        // SAFETY: they are the deep copy's own.
        let inline_bytes = unsafe { frozen(inline_bytes.cast(), inline_bytes.len()) }.into();
        let array = |&to| Bytes { bytes: vec![0; size_of::<u64>()], links: vec![Link { at: 0, to }] };
        [inline_bytes].into_iter().chain(self.arrays.iter().map(array)).collect()
    }

    /// The steps that an ordered region has taken, made from one of its `whole` grid. Adds what it has given.
    ///
    /// # Safety
    /// The launch has ended.
    unsafe fn stages(&mut self, order: &Order, whole: &Step, has_succeeded: bool) -> Result<Vec<Step>, Problem> {
        let (region, launched) = (self.launch.request.region, order.launched.take().unwrap_or_default());
        let Some((Pass { capacity, .. }, _)) = launched.first() else { return Err(super::unstarted()) };
        let memory = self.survey.add(Memory::scratch("tiles", (order.form.memory)(*capacity), ALIGN));
        if order.form.leaves && has_succeeded {
            let (at, left) = (RESULTS.offset(order.exit.0), order.left.get());
            self.add_number("the iteration that leaves (from 1, or 0 for none)", at, left.map_or(0, |it| it + 1));
            if left.is_some() {
                let (shape, size) = (survey::shape(self.launch, Captures::EXIT), order.exit.1.len());
                let subject = Subject { name: "the value with which it leaves", shape, size, first: None };
                // SAFETY: the launch has left it there.
                self.results
                    .push(expected(subject, at.offset(size_of::<u64>()), unsafe { frozen(order.exit.1.cast(), size) }));
            }
        }
        // For each array that is pushed onto, the place of each batch's elements.
        let (mut targets, is_whole) = (Vec::new(), has_succeeded && order.left.get().is_none());
        for (push, segments) in order.pushes.iter().zip(&*order.segments.borrow()) {
            let (name, mut first) = (survey::pushed_onto(push.name), 0);
            let places = targets.push_mut(Vec::new());
            for segment in segments {
                let align = ALIGN.max(1 << push.size.max(1).trailing_zeros().min(12));
                let at = *places.push_mut(self.survey.add(Memory::scratch(push.name, segment.len * push.size, align)));
                if is_whole {
                    let shape = survey::shape_at(self.launch, push.described_at);
                    let subject = Subject { name: &name, shape, size: push.size, first: Some(first) };
                    self.results.push(expected(subject, at, download(self.launch, segment, push.size)?));
                    first += segment.len;
                }
            }
            if let Some(last) = segments.last().filter(|_| is_whole) {
                self.add_number(
                    &format!("the last batch's count of {name}"),
                    RESULTS.offset(push.count_offset),
                    last.len,
                );
            }
        }
        let step = |(pass, blocks): (Pass, u32)| {
            // SAFETY: the pass is a field of the region.
            unsafe { self.captures.set_in_region(region, order.pass_at, pass) };
            let mut step = Step { grid: [blocks, 1, 1], ..whole.clone() };
            let inline_bytes = &mut step.parameters[1];
            *inline_bytes = self.parameters().swap_remove(0);
            let mut link = |field: usize, to| inline_bytes.links.push(Link { at: field - region.addr(), to });
            link(order.pass_at.addr() + offset_of!(Pass, memory), memory);
            for (push, places) in order.pushes.iter().zip(&targets).filter(|_| pass.stage == Stage::Gather) {
                link(push.target_at.addr(), places[pass.batch]);
            }
            step
        };
        Ok(launched.into_iter().map(step).collect())
    }

    fn add_number(&mut self, name: &str, at: Pointer, number: usize) {
        let subject = Subject { name, shape: "u8@0", size: size_of::<u64>(), first: None };
        self.results.push(expected(subject, at, (number as u64).to_le_bytes().into()));
    }

    fn planning(&self) -> Planning {
        let Launch { request, kernel, code, device, .. } = *self.launch;
        let least =
            |clause: Option<i128>, setting| clause.and_then(|it| it.try_into().ok()).into_iter().chain(setting).min();
        let general = || General { ptx: kernel.code.ptx.to_string_lossy().into(), tiling: kernel.code.tiling };
        Planning {
            extent: request.extent.0,
            rank: request.numbering.rank,
            needs: request.needs,
            limits: [
                least(request.clauses.num_teams, device.settings.num_teams),
                least(request.clauses.thread_limit, device.settings.thread_limit),
            ],
            heap_grains: device.settings.heap_grains,
            frame_bytes: kernel.frame_bytes,
            heaps: kernel.heaps,
            teams: kernel.teams,
            inner_loops: kernel.inner_loops.len(),
            tiling: code.tiling,
            general: (!std::ptr::eq(code, &kernel.code)).then(general),
        }
    }
}

fn expected(Subject { name, shape, size, first }: Subject, at: Pointer, bytes: Vec<u8>) -> Expected {
    // A reader refuses any other.
    let shape = if compare::is_shape(shape, size) { shape } else { compare::UNKNOWN };
    Expected { name: name.into(), shape: shape.into(), size, first, at, ignored: Vec::new(), bytes }
}

/// The bytes of a segment whose elements have this size.
pub(super) fn download(launch: &Launch, segment: &Segment, size: usize) -> Result<Vec<u8>, Problem> {
    let Some(allocation) = &segment.allocation else { return Ok(Vec::new()) };
    let (len, cause) = (segment.len * size, Cause::Region(launch.request.site, "what it has pushed"));
    // SAFETY: both have room, and no work in flight uses a segment.
    let (bytes, result) = filled(len, |to| unsafe { segment.device.download(to, allocation.address(), len, cause) });
    Ok(result.map(|()| bytes)?)
}
