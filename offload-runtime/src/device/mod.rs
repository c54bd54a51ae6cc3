//! One GPU, and the resources that regions share on it. All of them are made on first use.

mod batch;
mod chunked;
mod gapped;
mod in_flight;
mod kernels;
mod launch_memory;
mod memory;
mod pool;
mod shared_event;
mod strided;
mod timer;
mod transfer;
mod waiting;
mod watch;

pub(crate) use chunked::{Chunk, ChunkedTransfer, chunk_bytes};
pub(crate) use gapped::Gapped;
pub(crate) use in_flight::{Pending, is_crowded};
pub(crate) use launch_memory::LaunchMemory;
pub(crate) use memory::{Allocation, AnyAllocation, bytes};
pub(crate) use shared_event::SharedEvent;
pub(crate) use timer::Timer;
pub(crate) use transfer::{CopyRange, Landing};
pub(crate) use watch::Watch;

use crate::driver::{self, Context, Error, ErrorKind, Properties, Result, Stream};
use crate::model::address::{DeviceAddress, PinnedAddress};
use crate::model::fork::Owner;
use crate::model::hooks::Hooks;
use crate::model::lock;
use crate::model::settings::Settings;
use crate::trace::Tracer;
use in_flight::InFlight;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

pub(crate) struct Device {
    pub number: usize,
    pub context: Box<dyn Context>,
    pub properties: Properties,
    pub settings: &'static Settings,
    pub tracer: Option<&'static Tracer>,
    hooks: &'static dyn Hooks,
    pub in_flight: InFlight,
    /// The regions' streams, and last the one that is lent to other libraries.
    streams: Box<[OnceLock<Stream>]>,
    creating_stream: Mutex<()>,
    next_stream: AtomicUsize,
    batches: batch::Batches,
    shared_events: shared_event::SharedEvents,
    device_pool: pool::Pool<DeviceAddress>,
    pinned_pool: pool::Pool<PinnedAddress>,
    launch_memory: launch_memory::Slabs,
    copy_streams: chunked::CopyStreams,
    functions: kernels::Functions,
    clock: Mutex<timer::Clock>,
    owner: Owner,
    /// Why nothing runs on it any more.
    lost: OnceLock<Error>,
}

impl Device {
    pub fn new(
        number: usize,
        context: Box<dyn Context>,
        settings: &'static Settings,
        tracer: Option<&'static Tracer>,
        hooks: &'static dyn Hooks,
        kernels: usize,
    ) -> Self {
        Self {
            number,
            properties: context.properties(),
            context,
            settings,
            tracer,
            hooks,
            in_flight: InFlight::default(),
            streams: (0..=settings.streams).map(|_| OnceLock::new()).collect(),
            creating_stream: Mutex::new(()),
            next_stream: AtomicUsize::new(0),
            batches: batch::Batches::new(settings.streams + 1),
            shared_events: shared_event::SharedEvents::new(settings.streams),
            device_pool: pool::Pool::new(settings.pool_threshold),
            pinned_pool: pool::Pool::new(settings.pool_threshold),
            launch_memory: launch_memory::Slabs::default(),
            copy_streams: chunked::CopyStreams::default(),
            functions: kernels::Functions::new(kernels),
            clock: Mutex::default(),
            owner: Owner::this_process(),
            lost: OnceLock::new(),
        }
    }

    /// The number of the next stream, round-robin.
    pub fn next_stream(&self) -> usize {
        self.next_stream.fetch_add(1, Relaxed) % self.settings.streams
    }

    /// The stream, with every launch on it that has been made for it so far. So whoever comes back to a stream later
    /// keeps its number, and asks again.
    #[inline]
    pub fn stream(&self, number: usize) -> Result<Stream> {
        self.end_batch(number);
        self.stream_behind_batch(number)
    }

    /// Only a batch may use a stream for which launches may be held.
    #[inline]
    fn stream_behind_batch(&self, number: usize) -> Result<Stream> {
        let entry = &self.streams[number];
        entry.get().copied().map_or_else(|| self.create_stream(entry), Ok)
    }

    #[cold]
    fn create_stream(&self, entry: &OnceLock<Stream>) -> Result<Stream> {
        let _alone = lock(&self.creating_stream);
        let stream = entry.get().copied().map_or_else(|| self.context.create_stream(), Ok)?;
        Ok(*entry.get_or_init(|| stream))
    }

    pub fn lent_stream(&self) -> Result<Stream> {
        self.stream(self.settings.streams)
    }

    /// Waits for everything on `stream`.
    pub fn synchronize(&self, stream: Stream) -> Result<()> {
        self.context.synchronize_stream(stream).map_err(|error| self.lose(error))
    }

    /// Fails in a forked child, which must not touch pinned memory either.
    #[inline]
    pub fn check_process(&self) -> Result<()> {
        driver::check_process(self.owner)
    }

    /// Fails if the GPU has.
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.check_process()?;
        self.lost.get().map_or(Ok(()), |error| Err(error.clone()))
    }

    /// Tells of the GPU's failure instead, if that is what `error` shows.
    #[cold]
    pub fn explain(&self, error: Error) -> Error {
        if error.kind == ErrorKind::Sticky { self.lose(error) } else { error }
    }

    /// Takes note of an error from a query or a wait, which is for good. All later work gets the same message.
    #[cold]
    pub fn lose(&self, error: Error) -> Error {
        if error.kind == ErrorKind::Unreachable {
            return error;
        }
        let explain = || {
            let mut text =
                format!("GPU {} has failed, and stays unusable until the program ends: {error}", self.number);
            if let Some(size) = self.functions.stack_size.get() {
                text += &format!("; a recursion may have overflowed its {size} bytes of stack (OFFLOAD_STACK_SIZE)");
            }
            if !self.settings.force_synchronize {
                text += "; another region may be the cause, which OFFLOAD_FORCE_SYNCHRONIZE=1 shows";
            }
            Error::new(ErrorKind::Other, text)
        };
        self.lost.get_or_init(explain).clone()
    }
}
