//! Passes large pageable arrays through pinned memory in chunks, on several threads.
//!
//! The chunks go by copy streams, apart from the regions' streams, so that none queues behind another region's kernel.

use super::{Device, bytes};
use crate::driver::{Event, Result, Stream};
use crate::model::address::PinnedAddress;
use crate::model::lock;
use std::num::NonZero;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};
use std::thread;

/// A transfer starts one thread for each so many bytes, since fewer do not repay the start.
const BYTES_PER_THREAD: usize = 4 << 20;
/// More threads than this only compete for the link.
static MOST_THREADS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get).min(16));

/// The most bytes in a chunk of `total`. Larger chunks need fewer calls, but their memory takes longer to pin.
pub(crate) fn chunk_bytes(total: usize) -> usize {
    if total < 256 << 20 { 1 << 20 } else { 2 << 20 }
}

/// Work in chunks, of which each thread has two in flight.
///
/// # Safety
/// No chunk uses more pinned memory than [`Self::bytes`], or than [`chunk_bytes`] of that.
pub(crate) unsafe trait ChunkedTransfer: Sync {
    /// What a chunk in flight needs of its own. It passes from one chunk to the next.
    type ChunkState;

    /// The size of all chunks together.
    fn bytes(&self) -> usize;

    fn chunks(&self) -> usize;

    fn state(&self) -> Result<Self::ChunkState>;

    /// Puts a chunk's work on its stream.
    ///
    /// # Safety
    /// The state and the pinned memory are the chunk's alone, and outlive that work.
    unsafe fn send(&self, chunk: Chunk, state: &mut Self::ChunkState) -> Result<()>;

    /// Takes a chunk's results. `Break` calls off the chunks that have not been sent.
    ///
    /// # Safety
    /// The work that `send` began has ended.
    unsafe fn receive(&self, chunk: Chunk, state: &mut Self::ChunkState) -> Result<ControlFlow<()>>;
}

#[derive(Clone, Copy)]
pub(crate) struct Chunk {
    pub number: usize,
    pub stream: Stream,
    /// Room for its bytes. Without it, the driver can copy pageable memory itself, only more slowly.
    pub pinned: Option<PinnedAddress>,
}

#[derive(Default)]
pub(super) struct CopyStreams {
    idle: Mutex<Vec<CopyStream>>,
    /// The threads that help with the device's chunked transfers just now. Bounding them bounds the pinned memory.
    helpers: AtomicUsize,
}

#[derive(Clone, Copy)]
pub(crate) struct CopyStream {
    pub stream: Stream,
    events: [Event; 2],
}

impl Device {
    /// Lets `enqueue` put work on a copy stream, and waits for that, also if it fails.
    pub fn on_copy_stream(&self, enqueue: impl FnOnce(CopyStream) -> Result<()>) -> Result<()> {
        self.check()?;
        let idle = lock(&self.copy_streams.idle).pop();
        let copy_stream = idle.map_or_else(|| self.create_copy_stream(), Ok)?;
        let enqueued = enqueue(copy_stream);
        let ended = self.synchronize(copy_stream.stream);
        lock(&self.copy_streams.idle).push(copy_stream);
        ended.and(enqueued)
    }

    fn create_copy_stream(&self) -> Result<CopyStream> {
        let events = [self.context.create_event(false)?, self.context.create_event(false)?];
        Ok(CopyStream { stream: self.context.create_stream()?, events })
    }

    /// Sends and receives each chunk once. When it returns, also with an error, none is in flight.
    pub fn run_chunked(&'static self, transfer: &impl ChunkedTransfer) -> Result<()> {
        let claimed = AtomicUsize::new(0);
        let work = |states| self.work_on(transfer, states, &claimed).inspect_err(|_| call_off(transfer, &claimed));
        // A state may need pinned memory, so this thread takes its own before the chunks take what is left.
        let states = || Ok([transfer.state()?, transfer.state()?]);
        let own_states = states()?;
        let wanted = (transfer.bytes() / BYTES_PER_THREAD).saturating_sub(1);
        if wanted == 0 {
            return work(own_states);
        }
        let granted = |busy: usize| wanted.min((*MOST_THREADS - 1).saturating_sub(busy));
        let helpers = granted(self.copy_streams.helpers.update(Relaxed, Relaxed, |busy| busy + granted(busy)));
        let result = thread::scope(|scope| {
            // The others take the share of a thread that cannot be started, or gets no state.
            let help = || states().map_or(Ok(()), work);
            let spawn = |_| thread::Builder::new().name("offload-copy".into()).spawn_scoped(scope, help).ok();
            let threads: Vec<_> = (0..helpers).filter_map(spawn).collect();
            let own = work(own_states);
            threads.into_iter().map(|thread| thread.join().expect("copying does not panic")).fold(own, Result::and)
        });
        self.copy_streams.helpers.fetch_sub(helpers, Relaxed);
        result
    }

    /// Takes chunks until none is left. It fills or empties half of its pinned memory while the link moves the other.
    fn work_on<R: ChunkedTransfer>(
        &'static self,
        transfer: &R,
        mut states: [R::ChunkState; 2],
        claimed: &AtomicUsize,
    ) -> Result<()> {
        let each = chunk_bytes(transfer.bytes());
        let room = if transfer.chunks() > 1 { 2 * each } else { transfer.bytes().min(each) };
        let halves = self.try_allocate::<PinnedAddress>(bytes(room)).ok();
        self.on_copy_stream(|copy_stream| {
            let mut moving: [Option<Chunk>; 2] = [None, None];
            for half in (0..2).cycle() {
                if let Some(chunk) = moving[half].take() {
                    self.context.synchronize_event(copy_stream.events[half]).map_err(|error| self.lose(error))?;
                    // SAFETY: the event follows the chunk's work.
                    if unsafe { transfer.receive(chunk, &mut states[half]) }?.is_break() {
                        call_off(transfer, claimed);
                    }
                }
                let number = claimed.fetch_add(1, Relaxed);
                if number < transfer.chunks() {
                    let pinned = halves.as_ref().map(|halves| halves.address() + half * each);
                    let chunk = Chunk { number, stream: copy_stream.stream, pinned };
                    // SAFETY: the half and the state are idle, and outlive the copy stream's work.
                    unsafe { transfer.send(chunk, &mut states[half]) }?;
                    self.context.record(copy_stream.events[half], copy_stream.stream)?;
                    moving[half] = Some(chunk);
                } else if moving[1 - half].is_none() {
                    break;
                }
            }
            Ok(())
        })
    }
}

/// Claims the chunks that are left, so that no thread sends them.
fn call_off(transfer: &impl ChunkedTransfer, claimed: &AtomicUsize) {
    claimed.fetch_max(transfer.chunks(), Relaxed);
}
