//! Copies that the host waits for: those of `Buffer`s, and of slices too large to stage in one piece.
//!
//! They run on lanes, apart from the regions' streams, so that none queues behind a kernel.

use super::{Device, bytes, host_pointer};
use crate::driver::{Direction, Event, Memory, Result, Stream};
use crate::lock;
use crate::trace::Cause;
use std::num::NonZero;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};
use std::thread;

/// A thread stages this much at a time, through each of two pinned pieces in turn.
const CHUNK: usize = 1 << 20;
/// What makes a thread worth starting.
const BYTES_PER_THREAD: usize = 4 << 20;
/// More threads than this only compete for the link.
static MOST_THREADS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get).min(16));

#[derive(Default)]
pub(super) struct Lanes {
    idle: Mutex<Vec<Lane>>,
    /// The threads that help with the device's transfers just now. Bounding them bounds the pinned memory.
    helpers: AtomicUsize,
}

#[derive(Clone, Copy)]
pub(crate) struct Lane {
    pub stream: Stream,
    events: [Event; 2],
}

/// A copy between pageable and device memory, which threads share out in chunks.
struct Job {
    direction: Direction,
    host: u64,
    device: u64,
    bytes: usize,
    claimed: AtomicUsize,
}

impl Job {
    fn claim(&self) -> Option<Range<usize>> {
        let start = self.claimed.fetch_add(CHUNK, Relaxed);
        (start < self.bytes).then(|| start..self.bytes.min(start + CHUNK))
    }
}

impl Device {
    /// # Safety
    /// Both ranges are valid, and no work in flight uses the device's.
    pub unsafe fn upload(&'static self, to: u64, from: *const u8, bytes: usize, cause: Cause) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.transfer(Direction::Up, from.expose_provenance() as u64, to, bytes, cause) }
    }

    /// # Safety
    /// Both ranges are valid, and no work in flight writes the device's.
    pub unsafe fn download(&'static self, to: *mut u8, from: u64, bytes: usize, cause: Cause) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.transfer(Direction::Down, to.expose_provenance() as u64, from, bytes, cause) }
    }

    /// Lets `enqueue` put work on a lane, and waits for that, also if it fails.
    pub fn on_lane(&self, enqueue: impl FnOnce(Lane) -> Result<()>) -> Result<()> {
        self.check()?;
        let idle = lock(&self.lanes.idle).pop();
        let lane = idle.map_or_else(|| self.create_lane(), Ok)?;
        let enqueued = enqueue(lane);
        let ended = self.synchronize(lane.stream);
        lock(&self.lanes.idle).push(lane);
        ended.and(enqueued)
    }

    fn create_lane(&self) -> Result<Lane> {
        let events = [self.context.create_event(false)?, self.context.create_event(false)?];
        Ok(Lane { stream: self.context.create_stream()?, events })
    }

    /// # Safety
    /// As for [`Self::upload`] or [`Self::download`].
    unsafe fn transfer(
        &'static self,
        direction: Direction,
        host: u64,
        device: u64,
        bytes: usize,
        cause: Cause,
    ) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        let _span = self.tracer.map(|tracer| tracer.copy(self.number, direction, bytes, cause));
        let job = Job { direction, host, device, bytes, claimed: AtomicUsize::new(0) };
        // SAFETY: the caller's promise, and each chunk goes to one thread.
        let work = || unsafe { self.work_on(&job) };
        let wanted = (bytes / BYTES_PER_THREAD).saturating_sub(1);
        if wanted == 0 {
            return work();
        }
        let granted = |busy: usize| wanted.min((*MOST_THREADS - 1).saturating_sub(busy));
        let helpers = granted(self.lanes.helpers.update(Relaxed, Relaxed, |busy| busy + granted(busy)));
        let result = thread::scope(|scope| {
            // The others take the share of a thread that cannot be started.
            let spawn = |_| thread::Builder::new().name("offload-copy".into()).spawn_scoped(scope, work).ok();
            let threads: Vec<_> = (0..helpers).filter_map(spawn).collect();
            let own = work();
            threads.into_iter().map(|thread| thread.join().expect("copying does not panic")).fold(own, Result::and)
        });
        self.lanes.helpers.fetch_sub(helpers, Relaxed);
        result
    }

    /// Moves chunks until none is left.
    ///
    /// # Safety
    /// The job's ranges are valid.
    unsafe fn work_on(&'static self, job: &Job) -> Result<()> {
        let pinned = self.try_allocate(Memory::Pinned, bytes(job.bytes.min(2 * CHUNK)));
        // SAFETY: the caller's promise. The pinned block outlives the lane's work.
        self.on_lane(|lane| unsafe {
            match &pinned {
                Ok(pinned) => self.stage(job, lane, pinned.address()),
                // The driver can copy pageable memory itself, only more slowly.
                Err(_) => std::iter::from_fn(|| job.claim())
                    .try_for_each(|chunk| self.copy_chunk(job, &chunk, job.host + chunk.start as u64, lane)),
            }
        })
    }

    /// Fills or empties one half of `pinned` while the link moves the other.
    ///
    /// # Safety
    /// As for [`Self::work_on`]. `pinned` has room for two chunks, or for the whole job.
    unsafe fn stage(&self, job: &Job, lane: Lane, pinned: u64) -> Result<()> {
        let mut moving: [Option<Range<usize>>; 2] = [None, None];
        for turn in (0..2).cycle() {
            let (piece, event) = (pinned + (turn * CHUNK) as u64, lane.events[turn]);
            let host = |chunk: &Range<usize>| host_pointer::<u8>(job.host + chunk.start as u64);
            if let Some(chunk) = moving[turn].take() {
                self.context.synchronize_event(event).map_err(|error| self.lose(error))?;
                if job.direction == Direction::Down {
                    // SAFETY: the piece holds the chunk, which is this thread's.
                    unsafe { host(&chunk).copy_from_nonoverlapping(host_pointer(piece), chunk.len()) };
                }
            }
            let Some(chunk) = job.claim() else {
                if moving[1 - turn].is_none() {
                    break;
                }
                continue;
            };
            // SAFETY: the piece is idle. Chunks are claimed in order, so the second piece never gets more than fits.
            unsafe {
                if job.direction == Direction::Up {
                    host(&chunk).copy_to_nonoverlapping(host_pointer(piece), chunk.len());
                }
                self.copy_chunk(job, &chunk, piece, lane)?;
            }
            self.context.record(event, lane.stream)?;
            moving[turn] = Some(chunk);
        }
        Ok(())
    }

    /// # Safety
    /// `host` has room for the chunk until the lane has moved it.
    unsafe fn copy_chunk(&self, job: &Job, chunk: &Range<usize>, host: u64, lane: Lane) -> Result<()> {
        let device = job.device + chunk.start as u64;
        let (to, from) = if job.direction == Direction::Up { (device, host) } else { (host, device) };
        // SAFETY: the caller's promise.
        unsafe { self.context.copy(job.direction, to, from, chunk.len(), lane.stream) }
    }
}
