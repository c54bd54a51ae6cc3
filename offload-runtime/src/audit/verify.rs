//! Runs a region on the GPU and then on the CPU, and compares.
//!
//! Both work on the program's own data. What the region may change is put back before the CPU's turn, and gets the GPU's
//! results again after it.

use super::survey::{self, Place, Survey};
use super::{EachArray, Twin, explain, record};
use crate::buffer::{self, Problem};
use crate::compare::{self, Differences, Mismatch, Subject, frozen};
use crate::cpu::ordered::{Author, Refusal};
use crate::cpu::{InBlock, InTrial, Trial, panics, run_on_cpu};
use crate::launch::{Launch, Order};
use crate::model::fault::Fault;
use crate::process::Runtime;
use crate::task::{Outcome, printed};
use crate::trace::{Audit, Cause};
use offload_kernels::contract::binding::Binding;
use offload_kernels::contract::captures::Captures;
use offload_kernels::contract::exceptions;

const CAUSES: &str =
    "a compiler or the GPU has a fault, unless the region breaks a rule, such as that a sort's order be total";

/// # Safety
/// As `audit::run`. `on_gpu` runs the launch to its end.
pub(super) unsafe fn run(
    runtime: &'static Runtime,
    audit: &Audit,
    launch: &Launch,
    twin: Twin,
    on_gpu: impl FnOnce() -> Outcome,
) -> Outcome {
    let Launch { request, kernel, .. } = *launch;
    // SAFETY: the region is valid, and has not started.
    let before =
        obstacle(launch).map_or_else(|| unsafe { Snapshot::take(launch) }.map_err(explain), |it| Err(it.into()));
    let before = match before {
        Ok(before) => before,
        Err(reason) => {
            audit.say(request.site, format_args!("it is not verified: {reason}"));
            return on_gpu();
        }
    };
    // Nothing can keep the CPU from printing, and an exact region prints the same lines there.
    let (outcome, printed) = printed::hold_back(on_gpu);
    // The region's own failure comes before that of printing, as it does when nothing is held back.
    let show = || printed.into_iter().for_each(|printed| drop(printed.show()));
    if !matches!(outcome, Outcome::Done) {
        show();
        return outcome;
    }
    // SAFETY: the launch has succeeded, and the region still borrows all that it did.
    let compared = unsafe { repeat(runtime, launch, twin, &before) };
    let is_exact = compare::reasons(kernel.exceptions).is_empty();
    let failure = match compared {
        Ok(Ok(Differences { count, first, largest, unknown })) => {
            for name in unknown {
                let text = format_args!("not all of {name} is verified: its type has a union, or is not understood");
                audit.say(request.site, text);
            }
            audit.verified(request.site, kernel.exceptions, largest.filter(|_| !is_exact));
            first.filter(|_| is_exact).map(|first| {
                format!("{}; values that differ: {count}\n  ({CAUSES})", first.describe(["on the GPU", "on the CPU"]))
            })
        }
        Ok(Err(Stopped::Panicked(fault))) if !is_exact || may_depend_on_order(launch, &fault) => {
            audit.say(request.site, format_args!("a launch is not verified, since only the CPU panics: {fault}"));
            if kernel.prints {
                audit.say(request.site, "all that the GPU has printed follows, so some lines may come twice");
                show();
            }
            None
        }
        Ok(Err(Stopped::Panicked(fault))) => Some(format!("the CPU panics, and the GPU does not: {fault}")),
        Ok(Err(Stopped::MovedMemory)) => {
            Some("on the CPU alone the block has moved or resized an array, so it keeps the CPU's values".into())
        }
        Err(problem) => Some(format!("the results could not be compared: {}", explain(problem))),
    };
    let Some(failure) = failure else { return Outcome::Done };
    // SAFETY: the bindings are valid.
    unsafe { buffer::fail(request.bindings, Fault::failed(request.site, format_args!("OFFLOAD_VERIFY: {failure}"))) }
}

/// Why the region must not run on the CPU too.
fn obstacle(&Launch { kernel, .. }: &Launch) -> Option<&'static str> {
    if kernel.exceptions & exceptions::ASKS_PROCESSOR != 0 {
        Some("it calls `on_gpu`, and so may do anything else on the CPU")
    } else if kernel.exceptions & exceptions::CONSUMES != 0 {
        Some("the block takes an outer value's memory for its own, and so cannot run twice")
    } else if kernel.prints && kernel.exceptions != 0 {
        Some("it prints and is not exact, so the CPU might print other lines")
    } else {
        None
    }
}

/// Whether a partial result overflows depends on the order, even where the total does not.
fn may_depend_on_order(&Launch { request, kernel, order, .. }: &Launch, fault: &Fault) -> bool {
    let is_atomic = |it: &_| matches!(it, Binding::Array(array) if array.atomic);
    let may_reduce = request.needs.partial_size > 0 || request.bindings.iter().any(is_atomic);
    (may_reduce || order.is_some() || kernel.teams.is_some()) && fault.to_string().contains("with overflow")
}

/// Why the CPU has no results.
enum Stopped {
    Panicked(Fault),
    /// A marked block has other memory than before, so the GPU's values would hold dangling pointers.
    MovedMemory,
}

/// All that a region may change, at one moment.
struct Snapshot {
    places: Vec<(Place, Vec<u8>)>,
    /// The iteration that has left, and its value.
    left: Option<(usize, Vec<u8>)>,
}

impl Snapshot {
    /// # Safety
    /// The region is valid, and is not running.
    unsafe fn take(launch: &Launch) -> Result<Self, Problem> {
        // SAFETY: the region borrows each place. An iteration that has left has put its value in the room for it.
        unsafe {
            let read = |place: Place| place.source.read(cause(launch)).map(|bytes| (place, bytes));
            let left = |order: &Order| Some((order.left.get()?, frozen(order.exit.1.cast(), order.exit.1.len())));
            let places = Survey::places(launch)?.into_iter().map(read).collect::<Result<_, _>>()?;
            Ok(Self { places, left: launch.order.and_then(left) })
        }
    }

    /// # Safety
    /// The region is not running, and has the memory that it had for the snapshot.
    unsafe fn restore(&self, launch: &Launch) -> Result<(), Problem> {
        if let Some(order) = launch.order {
            order.left.set(self.left.as_ref().map(|(number, _)| *number));
            // SAFETY: the value is from there.
            self.left.iter().for_each(|(_, it)| unsafe { it.as_ptr().copy_to(order.exit.1.cast(), it.len()) });
        }
        // All are tried, since a block's values may be valid only together.
        // SAFETY: the bytes are from each place.
        let written = self.places.iter().map(|(place, bytes)| unsafe { place.source.write(bytes, cause(launch)) });
        written.fold(Ok(()), Result::and)
    }

    fn has_memory_of(&self, places: &[Place]) -> bool {
        let mut own: Vec<_> = self.places.iter().map(|(place, _)| place.source.identity()).collect();
        let mut others: Vec<_> = places.iter().map(|place| place.source.identity()).collect();
        own.sort_unstable();
        others.sort_unstable();
        own == others
    }
}

fn cause(launch: &Launch) -> Cause {
    Cause::Region(launch.request.site, "OFFLOAD_VERIFY")
}

/// Runs the CPU from what there was `before`, and compares.
///
/// # Safety
/// The launch has succeeded, and its region still borrows all that it did.
unsafe fn repeat(
    runtime: &'static Runtime,
    launch: &Launch,
    twin: Twin,
    before: &Snapshot,
) -> Result<Result<Differences, Stopped>, Problem> {
    let (request, mut differences) = (launch.request, Differences::default());
    // SAFETY: a launch leaves every pointer as it was, and the CPU is checked for that. Neither is running meanwhile.
    unsafe {
        let on_gpu = Snapshot::take(launch)?;
        if let Err(problem) = before.restore(launch) {
            return on_gpu.restore(launch).and(Err(problem));
        }
        // The marked loops that it reaches stay on the CPU.
        let _in_block = InBlock::set(true);
        // A GPU's lines are printed by this thread, which may hold the lock of stdout, or have a test's capture.
        let _in_trial = InTrial::set(Some(if launch.kernel.prints { Trial::Alone } else { Trial::Shared }));
        let (mut ended, mut pushed) = (Ok(()), Ok(Vec::new()));
        match twin {
            Twin::Loop(on_cpu, mut arrays) => {
                let mut lengths = Vec::new();
                arrays.iter_mut().for_each(|arrays| arrays(&mut |array| lengths.push(array.count())));
                // A panic on the CPU must poison nothing.
                let mut run = || {
                    ended = on_cpu();
                    Ok(())
                };
                ended = run_on_cpu(runtime, request, &mut run).finish().and(ended);
                pushed = arrays.map_or(pushed, |arrays| take_back(arrays, lengths, cause(launch)));
            }
            Twin::Block(body) => {
                ended = panics::catch(body).map_err(|caught| caught.into_fault(request.site, request.numbering, None));
                if !on_gpu.has_memory_of(&Survey::places(launch)?) {
                    return Ok(Err(Stopped::MovedMemory));
                }
            }
        }
        let on_cpu = ended.map(|()| Snapshot::take(launch));
        on_gpu.restore(launch)?;
        let on_cpu = match on_cpu {
            Ok(snapshot) => snapshot?,
            Err(fault) => return Ok(Err(Stopped::Panicked(fault))),
        };
        if on_gpu.left.is_some() || on_cpu.left.is_some() {
            compare_exits(launch, [&on_gpu, &on_cpu].map(|it| it.left.as_ref()), &mut differences);
            return Ok(Ok(differences));
        }
        for ((place, one), (_, other)) in on_gpu.places.iter().zip(&on_cpu.places) {
            differences.compare(place.subject(), [one, other]);
        }
        launch.order.map_or(Ok(()), |order| compare_pushes(launch, order, pushed?, &mut differences))?;
    }
    Ok(Ok(differences))
}

/// Cuts each array to its old length, and gives what has been pushed onto it.
fn take_back(arrays: EachArray, lengths: Vec<usize>, cause: Cause) -> Result<Vec<Vec<u8>>, Problem> {
    let (mut lengths, mut pushed) = (lengths.into_iter(), Vec::new());
    arrays(&mut |array| pushed.extend(lengths.next().map(|len| array.take_back(len, Author(Some(cause))))));
    pushed.into_iter().collect::<Result<_, _>>().map_err(|Refusal(problem)| problem)
}

fn compare_exits(launch: &Launch, both: [Option<&(usize, Vec<u8>)>; 2], differences: &mut Differences) {
    let request = launch.request;
    match both {
        [Some((number, one)), Some((same, other))] if number == same => {
            let shape = survey::shape(launch, Captures::EXIT);
            let subject = Subject { name: "the value with which it leaves", shape, size: one.len(), first: None };
            differences.compare(subject, [one, other]);
        }
        _ => {
            let name =
                |&(number, _): &(usize, _)| request.numbering.name(request.extent.nth(request.numbering.rank, number));
            differences.add(Mismatch::of("the iteration that leaves", both.map(|it| it.map_or("none".into(), name))));
        }
    }
}

/// What a GPU has pushed is still in its segments.
fn compare_pushes(
    launch: &Launch,
    order: &Order,
    on_cpu: Vec<Vec<u8>>,
    differences: &mut Differences,
) -> Result<(), Problem> {
    for ((push, segments), on_cpu) in order.pushes.iter().zip(&*order.segments.borrow()).zip(on_cpu) {
        let on_gpu = segments.iter().map(|segment| record::download(launch, segment, push.size));
        let on_gpu = on_gpu.collect::<Result<Vec<_>, _>>()?.concat();
        let (name, shape) = (survey::pushed_onto(push.name), survey::shape_at(launch, push.described_at));
        differences.compare(Subject { name: &name, shape, size: push.size, first: Some(0) }, [&on_gpu, &on_cpu]);
    }
    Ok(())
}
