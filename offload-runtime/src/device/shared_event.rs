//! Events that show the end of regions. A run of brief regions shares one, since it costs a good part of a launch.
//!
//! Each stream has at most one *open* shared event, which is not recorded yet and which further regions may join. It is
//! recorded when somebody asks for it, when it is full, and before anything that may take long joins the stream. So a
//! waiter is never held up by more than brief regions beside its own work.

use super::Device;
use crate::driver::{Event, Result};
use crate::model::lock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock, Weak};

/// The most regions that share an event.
const MOST_REGIONS: usize = 32;

pub(super) struct SharedEvents {
    /// For each of the regions' streams.
    open: Box<[Mutex<Open>]>,
    long_launches: Box<[AtomicUsize]>,
    spare_events: Mutex<Vec<Event>>,
}

#[derive(Default)]
struct Open {
    shared_event: Weak<SharedEvent>,
    regions: usize,
}

impl SharedEvents {
    pub fn new(streams: usize) -> Self {
        Self {
            open: (0..streams).map(|_| Mutex::default()).collect(),
            long_launches: (0..streams).map(|_| AtomicUsize::new(0)).collect(),
            spare_events: Mutex::default(),
        }
    }
}

/// A point in a stream, after the work of all who hold it.
pub(crate) struct SharedEvent {
    device: &'static Device,
    stream_number: usize,
    event: OnceLock<Event>,
    /// Spares all holders but the first a driver call.
    is_reached: AtomicBool,
}

impl Device {
    /// A point after all that is on the stream now, or is held for it.
    pub fn shared_event(&'static self, stream_number: usize) -> Result<Arc<SharedEvent>> {
        let open = &mut *lock(&self.shared_events.open[stream_number]);
        let shared_event = open.shared_event.upgrade().unwrap_or_else(|| {
            let (event, is_reached) = Default::default();
            let shared_event = Arc::new(SharedEvent { device: self, stream_number, event, is_reached });
            *open = Open { shared_event: Arc::downgrade(&shared_event), regions: 0 };
            shared_event
        });
        open.regions += 1;
        if open.regions >= MOST_REGIONS {
            shared_event.record(open)?;
        }
        Ok(shared_event)
    }

    /// Records the stream's open event, so that later work on the stream does not delay those who wait for it.
    pub fn close_shared_event(&self, stream_number: usize) -> Result<()> {
        let open = &mut *lock(&self.shared_events.open[stream_number]);
        self.shared_events.long_launches[stream_number]
            .store(self.long_launches(stream_number).wrapping_add(1), Relaxed);
        open.shared_event.upgrade().map_or(Ok(()), |shared_event| shared_event.record(open).map(drop))
    }

    /// A number that changes whenever work that may take long joins the stream.
    pub fn long_launches(&self, stream_number: usize) -> usize {
        self.shared_events.long_launches[stream_number].load(Relaxed)
    }
}

impl SharedEvent {
    /// Its event, which is recorded now at the latest.
    pub fn event(&self) -> Result<Event> {
        match self.event.get() {
            Some(&event) => Ok(event),
            None => self.record(&mut lock(&self.device.shared_events.open[self.stream_number])),
        }
    }

    /// Whether asking about it would cut a batch short that is being held.
    pub fn is_held_back(&self) -> bool {
        self.event.get().is_none() && self.device.holds(self.stream_number)
    }

    /// Whether the stream has reached it. An error means that the GPU has failed, so that the work has ended too.
    pub fn is_reached(&self) -> Result<bool> {
        if self.is_reached.load(Acquire) {
            return Ok(true);
        }
        let is_reached = match self.event() {
            Ok(event) => self.device.context.query_event(event).map_err(|error| self.device.lose(error))?,
            Err(_) => self.device.synchronize(self.device.stream(self.stream_number)?).map(|()| true)?,
        };
        self.is_reached.fetch_or(is_reached, Release);
        Ok(is_reached)
    }

    /// The lock on `open` keeps a region from joining once the event is on the stream.
    fn record(&self, open: &mut Open) -> Result<Event> {
        if let Some(&event) = self.event.get() {
            return Ok(event);
        }
        let Device { context, shared_events, .. } = self.device;
        // Even if the rest fails nobody may join, because a wait for the whole stream then takes the event's place.
        if std::ptr::eq(open.shared_event.as_ptr(), self) {
            *open = Open::default();
        }
        let stream = self.device.stream(self.stream_number)?;
        let spare = lock(&shared_events.spare_events).pop();
        let event = spare.map_or_else(|| context.create_event(false), Ok)?;
        context.record(event, stream).inspect_err(|_| lock(&shared_events.spare_events).push(event))?;
        Ok(*self.event.get_or_init(|| event))
    }
}

impl Drop for SharedEvent {
    fn drop(&mut self) {
        if let Some(event) = self.event.take() {
            lock(&self.device.shared_events.spare_events).push(event);
        }
    }
}
