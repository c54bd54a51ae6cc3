//! Passes large pageable arrays through pinned memory in pieces, on several threads.
//!
//! The pieces go by lanes, apart from the regions' streams, so that none queues behind another region's kernel.

use super::{Device, bytes};
use crate::driver::{Event, Memory, Result, Stream};
use crate::model::lock;
use std::num::NonZero;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};
use std::thread;

/// What makes a thread worth starting.
const BYTES_PER_THREAD: usize = 4 << 20;
/// More threads than this only compete for the link.
static MOST_THREADS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get).min(16));

/// The most bytes in a piece of `total`. Larger pieces need fewer calls, but their memory takes longer to pin.
pub(crate) fn piece_bytes(total: usize) -> usize {
    if total < 256 << 20 { 1 << 20 } else { 2 << 20 }
}

/// Work in pieces, of which each thread has two in flight.
///
/// # Safety
/// No piece uses more pinned memory than [`Self::bytes`], or than [`piece_bytes`] of that.
pub(crate) unsafe trait Relay: Sync {
    /// What a piece in flight needs of its own. It passes from one to the next.
    type Kit;

    /// The size of all pieces together.
    fn bytes(&self) -> usize;

    fn pieces(&self) -> usize;

    fn kit(&self) -> Result<Self::Kit>;

    /// Puts a piece's work on its stream.
    ///
    /// # Safety
    /// The kit and the pinned memory are the piece's alone, and outlive that work.
    unsafe fn send(&self, piece: Piece, kit: &mut Self::Kit) -> Result<()>;

    /// Takes a piece's results. `Break` calls off the pieces that have not been sent.
    ///
    /// # Safety
    /// The work that `send` began has ended.
    unsafe fn receive(&self, piece: Piece, kit: &mut Self::Kit) -> Result<ControlFlow<()>>;
}

#[derive(Clone, Copy)]
pub(crate) struct Piece {
    pub number: usize,
    pub stream: Stream,
    /// Room for its bytes. Without it, the driver can copy pageable memory itself, only more slowly.
    pub pinned: Option<u64>,
}

#[derive(Default)]
pub(super) struct Lanes {
    idle: Mutex<Vec<Lane>>,
    /// The threads that help with the device's relays just now. Bounding them bounds the pinned memory.
    helpers: AtomicUsize,
}

#[derive(Clone, Copy)]
pub(crate) struct Lane {
    pub stream: Stream,
    events: [Event; 2],
}

impl Device {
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

    /// Sends and receives each piece once. When it returns, also with an error, none is in flight.
    pub fn relay(&'static self, relay: &impl Relay) -> Result<()> {
        let claimed = AtomicUsize::new(0);
        let call_off = || _ = claimed.fetch_max(relay.pieces(), Relaxed);
        let work = |kits| self.work_on(relay, kits, &claimed).inspect_err(|_| call_off());
        // A kit may need pinned memory, so this thread takes its own before the pieces take what is left.
        let kits = || Ok([relay.kit()?, relay.kit()?]);
        let own_kits = kits()?;
        let wanted = (relay.bytes() / BYTES_PER_THREAD).saturating_sub(1);
        if wanted == 0 {
            return work(own_kits);
        }
        let granted = |busy: usize| wanted.min((*MOST_THREADS - 1).saturating_sub(busy));
        let helpers = granted(self.lanes.helpers.update(Relaxed, Relaxed, |busy| busy + granted(busy)));
        let result = thread::scope(|scope| {
            // The others take the share of a thread that cannot be started or equipped.
            let help = || kits().map_or(Ok(()), work);
            let spawn = |_| thread::Builder::new().name("offload-copy".into()).spawn_scoped(scope, help).ok();
            let threads: Vec<_> = (0..helpers).filter_map(spawn).collect();
            let own = work(own_kits);
            threads.into_iter().map(|thread| thread.join().expect("copying does not panic")).fold(own, Result::and)
        });
        self.lanes.helpers.fetch_sub(helpers, Relaxed);
        result
    }

    /// Takes pieces until none is left. It fills or empties one half of its pinned memory while the link moves the other.
    fn work_on<R: Relay>(&'static self, relay: &R, mut kits: [R::Kit; 2], claimed: &AtomicUsize) -> Result<()> {
        let half = piece_bytes(relay.bytes());
        let room = if relay.pieces() > 1 { 2 * half } else { relay.bytes().min(half) };
        let halves = self.try_allocate(Memory::Pinned, bytes(room)).ok();
        self.on_lane(|lane| {
            let mut moving: [Option<Piece>; 2] = [None, None];
            for turn in (0..2).cycle() {
                if let Some(piece) = moving[turn].take() {
                    self.context.synchronize_event(lane.events[turn]).map_err(|error| self.lose(error))?;
                    // SAFETY: the event follows the piece's work.
                    if unsafe { relay.receive(piece, &mut kits[turn]) }?.is_break() {
                        claimed.fetch_max(relay.pieces(), Relaxed);
                    }
                }
                let number = claimed.fetch_add(1, Relaxed);
                if number < relay.pieces() {
                    let pinned = halves.as_ref().map(|halves| halves.address() + (turn * half) as u64);
                    let piece = Piece { number, stream: lane.stream, pinned };
                    // SAFETY: the half and the kit are idle, and outlive the lane's work.
                    unsafe { relay.send(piece, &mut kits[turn]) }?;
                    self.context.record(lane.events[turn], lane.stream)?;
                    moving[turn] = Some(piece);
                } else if moving[1 - turn].is_none() {
                    break;
                }
            }
            Ok(())
        })
    }
}
