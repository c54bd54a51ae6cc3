//! Times a kernel on the GPU, and places it on the host's clock.

use super::Device;
use crate::driver::{Event, Result, Stream};
use crate::model::lock;
use crate::model::request::Site;
use crate::trace::{Facts, Tracer};
use std::time::{Duration, Instant};

/// The driver gives times as `f32` milliseconds, which stay finer than a microsecond for about this long.
const EPOCH_LIFETIME: Duration = Duration::from_secs(4);

/// Relates a GPU's events to the host's time.
#[derive(Default)]
pub(super) struct Clock {
    epoch: Option<Epoch>,
    spare: Vec<Event>,
}

/// An event, and when the host saw it happen.
type Epoch = (Event, Instant);

/// The events around a kernel.
pub(crate) struct Timer {
    tracer: &'static Tracer,
    device: &'static Device,
    site: &'static Site,
    stream_number: usize,
    stream: Stream,
    epoch: Epoch,
    events: [Event; 2],
}

impl Timer {
    /// The kernel is the next thing on the stream.
    pub fn start(
        tracer: &'static Tracer,
        device: &'static Device,
        site: &'static Site,
        stream_number: usize,
    ) -> Result<Self> {
        let (context, stream) = (&device.context, device.stream(stream_number)?);
        let mut clock = lock(&device.clock);
        let epoch = match clock.epoch.filter(|(_, seen)| seen.elapsed() < EPOCH_LIFETIME) {
            Some(epoch) => epoch,
            None => {
                let event = context.create_event(true)?;
                device.on_copy_stream(|copy_stream| context.record(event, copy_stream.stream))?;
                *clock.epoch.insert((event, Instant::now()))
            }
        };
        let mut event = || clock.spare.pop().map_or_else(|| context.create_event(true), Ok);
        let events = [event()?, event()?];
        drop(clock);
        context.record(events[0], stream)?;
        Ok(Self { tracer, device, site, stream_number, stream, epoch, events })
    }

    /// The kernel is on the stream.
    pub fn stop(&self) -> Result<()> {
        self.device.context.record(self.events[1], self.stream)
    }

    /// The stream has passed both events. `facts` are for the summary.
    pub fn finish(self, facts: Option<Facts>) {
        let Self { tracer, device, site, epoch, events: [start, stop], .. } = self;
        match device.context.elapsed(epoch.0, start).and_then(|since| Ok((since, device.context.elapsed(start, stop)?)))
        {
            Ok((since, length)) => {
                tracer.kernel_ran(site, device.number, self.stream_number, epoch.1 + since, length, facts)
            }
            Err(error) => device.hooks.say(format_args!("{site}: a launch is left out of the times: {error}")),
        }
        lock(&device.clock).spare.extend(self.events);
    }
}
