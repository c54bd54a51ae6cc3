//! Streams and events, and waiting for them.

use super::handle::Kind;
use super::{Handle, Out, check_flags, in_context, place, with_context};
use crate::machine::{Event, Machine, Mark, Result, Status, Work, misuse};

const STREAM_NON_BLOCKING: u32 = 1;
const EVENT_DISABLE_TIMING: u32 = 2;

/// Creates a stream.
#[unsafe(no_mangle)]
pub extern "C" fn cuStreamCreate(stream: Out<Handle>, flags: u32) -> Status {
    in_context("cuStreamCreate", |machine, gpu| {
        check_flags(flags, STREAM_NON_BLOCKING)?;
        let stream = place(stream)?;
        *stream = Handle::new(Kind::Stream, machine.number, machine.streams.create(gpu));
        machine.counts.creations += 1;
        Ok(())
    })
}

/// Tells whether a stream has done all its work.
#[unsafe(no_mangle)]
pub extern "C" fn cuStreamQuery(stream: Handle) -> Status {
    wait("cuStreamQuery", false, |machine, gpu| end_of(machine, gpu, stream))
}

/// Waits until a stream has done all its work.
#[unsafe(no_mangle)]
pub extern "C" fn cuStreamSynchronize(stream: Handle) -> Status {
    wait("cuStreamSynchronize", true, |machine, gpu| {
        let stream = stream.or_default_stream(machine, gpu);
        end_of(machine, gpu, stream)
    })
}

/// Makes a stream's later work wait for what an event, of any GPU, stands for now.
#[unsafe(no_mangle)]
pub extern "C" fn cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32) -> Status {
    in_context("cuStreamWaitEvent", |machine, gpu| {
        check_flags(flags, 0)?;
        let stream = stream.find_on(Kind::Stream, machine, gpu)?;
        if let Some(mark) = mark_of(machine, event)? {
            machine.streams.push(stream, Work::Wait(mark));
        }
        machine.counts.stream_waits += 1;
        Ok(())
    })
}

/// Creates an event.
#[unsafe(no_mangle)]
pub extern "C" fn cuEventCreate(event: Out<Handle>, flags: u32) -> Status {
    in_context("cuEventCreate", |machine, gpu| {
        check_flags(flags, EVENT_DISABLE_TIMING)?;
        *place(event)? = Handle::new(Kind::Event, machine.number, machine.events.len());
        machine.events.push(Event { gpu, is_timed: flags & EVENT_DISABLE_TIMING == 0, mark: None, happened: None });
        machine.counts.creations += 1;
        Ok(())
    })
}

/// Makes an event stand for the work that is on a stream now.
#[unsafe(no_mangle)]
pub extern "C" fn cuEventRecord(event: Handle, stream: Handle) -> Status {
    in_context("cuEventRecord", |machine, gpu| {
        let (event, stream) = (event.find_on(Kind::Event, machine, gpu)?, stream.find_on(Kind::Stream, machine, gpu)?);
        machine.streams.push(stream, Work::Record { event });
        let event = &mut machine.events[event];
        (event.mark, event.happened) = (Some(machine.streams.end(stream)), None);
        Ok(())
    })
}

/// Tells whether an event has happened. One that was never recorded has.
#[unsafe(no_mangle)]
pub extern "C" fn cuEventQuery(event: Handle) -> Status {
    wait("cuEventQuery", false, |machine, _| mark_of(machine, event))
}

/// Waits until an event has happened.
#[unsafe(no_mangle)]
pub extern "C" fn cuEventSynchronize(event: Handle) -> Status {
    wait("cuEventSynchronize", true, |machine, _| mark_of(machine, event))
}

/// Gives the host's time between two timed events.
#[unsafe(no_mangle)]
pub extern "C" fn cuEventElapsedTime(milliseconds: Out<f32>, start: Handle, end: Handle) -> Status {
    in_context("cuEventElapsedTime", |machine, gpu| {
        let time = |event: Handle| match &machine.events[event.find_on(Kind::Event, machine, gpu)?] {
            Event { is_timed: true, mark: Some(_), happened, .. } => happened.ok_or(Status::NotReady.into()),
            _ => Err(misuse(Status::InvalidHandle, "an event is not timed, or was never recorded")),
        };
        let (start, end) = (time(start)?, time(end)?);
        *place(milliseconds)? =
            1e3 * (end.duration_since(start).as_secs_f32() - start.duration_since(end).as_secs_f32());
        Ok(())
    })
}

fn end_of(machine: &Machine, gpu: usize, stream: Handle) -> Result<Option<Mark>> {
    Ok(Some(machine.streams.end(stream.find_on(Kind::Stream, machine, gpu)?)))
}

fn mark_of(machine: &Machine, event: Handle) -> Result<Option<Mark>> {
    Ok(machine.events[event.find(Kind::Event, machine)?.0].mark)
}

/// Tells whether a stream has passed a mark. With `block` it is made to.
fn wait(name: &str, block: bool, mark: impl FnOnce(&mut Machine, usize) -> Result<Option<Mark>>) -> Status {
    with_context(name, |machine, gpu| {
        machine.begin_call(gpu)?;
        let Some(mark) = mark(machine, gpu)? else { return Ok(()) };
        // A host that asks twice in a row is waiting, and a lazy machine then does just what it waits for.
        if block || machine.spec.lazy && machine.last_asked.replace(mark) == Some(mark) {
            machine.run_until(mark);
        }
        machine.check(machine.streams.gpu(mark.stream))?;
        if machine.streams.has_passed(mark) { Ok(()) } else { Err(Status::NotReady.into()) }
    })
}
