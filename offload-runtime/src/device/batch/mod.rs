//! Sends brief `nowait` regions out as graphs, where the same kernels have followed each other before.
//!
//! The brief launches on a stream form *batches*. A batch ends when it is full, and whenever anybody asks for the
//! stream. Its kernels are then noted. If a batch starts as one did that has come up often, its launches are *held*
//! until it ends, and go out together: as a graph if there is one for those kernels, and else one by one.
//!
//! Nothing can overtake a held launch, or wait for it in vain: [`Device::stream`] is the only way to a region's stream,
//! also for the event that shows the region's end, and it ends the batch first. The [`alarm`] ends one that nobody asks
//! for.

mod alarm;
mod graphs;

use super::Device;
use super::launch_memory::refuse;
use crate::captures::{DeepCopy, SavedParameters};
use crate::driver::{Error, Function, Node, Result, Stream};
use crate::model::lock;
use graphs::Graphs;
use offload_kernels::contract::environment::Environment;
use offload_kernels::contract::geometry::Geometry;
use smallvec::SmallVec;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

/// From this length, a graph's own cost is small beside that of its kernels.
const ENOUGH: usize = 16;
pub(super) const MOST_LAUNCHES: usize = 32;
/// An anchor that has not come up in so many launches is given up.
const LONGEST_PERIOD: usize = 256;
/// After batches have been held in vain, at most so many in a row are not held.
const LONGEST_PAUSE: u32 = 63;

pub(super) struct Batches {
    /// For each of the device's streams.
    lanes: Box<[Lane]>,
    alarm: alarm::Alarm,
}

#[derive(Default)]
struct Lane {
    /// The batch has launches. It is cleared only once they are all on the stream.
    is_open: AtomicBool,
    held_since: alarm::Since,
    batch: Mutex<Batch>,
}

#[derive(Default)]
struct Batch {
    /// The handle of each launch's function.
    kernels: Vec<usize>,
    /// All of its launches, or none.
    held: Vec<Held>,
    spare: Vec<SavedParameters>,
    /// Full batches end with this kernel, so that a loop is cut at the same places each time round.
    anchor: Option<usize>,
    /// The launches since a batch has ended at the anchor, or has been cut short.
    since_anchor: usize,
    /// How many batches are still not to be held, and how many after the next that is held in vain.
    pause: u32,
    next_pause: u32,
    graphs: Graphs,
}

struct Held {
    function: &'static Function,
    geometry: Geometry,
    parameters: SavedParameters,
}

impl Batches {
    pub fn new(streams: usize) -> Self {
        Self { lanes: (0..streams).map(|_| Lane::default()).collect(), alarm: alarm::Alarm::default() }
    }
}

impl Device {
    /// Launches a brief kernel, now or with the rest of its batch, and tells whether that is full. If the driver
    /// refuses a launch that was held, its report says so.
    ///
    /// # Safety
    /// The captures are relocated, and are the function's. The memory that they and the environment name is valid until
    /// an event that is recorded on the stream after this call has happened.
    pub unsafe fn launch_in_batch(
        &'static self,
        stream_number: usize,
        function: &'static Function,
        geometry: &Geometry,
        environment: &Environment,
        captures: &mut DeepCopy,
    ) -> Result<bool> {
        let (stream, lane) = (self.stream_behind_batch(stream_number)?, &self.batches.lanes[stream_number]);
        let batch = &mut *lock(&lane.batch);
        let holds = match batch.kernels.is_empty() {
            true => batch.is_promising(function) && self.set_alarm(&lane.held_since),
            false => !batch.held.is_empty(),
        };
        if holds {
            let parameters = captures.save_parameters(environment, batch.spare.pop());
            batch.held.push(Held { function, geometry: *geometry, parameters });
        } else {
            // SAFETY: the parameters are the function's, and their memory outlives the kernel.
            unsafe { self.context.launch(function, geometry, stream, captures.parameters(environment)) }?;
        }
        lane.is_open.store(true, Release);
        let is_full = batch.add(function.handle);
        if is_full {
            self.send(stream_number, batch);
        }
        Ok(is_full)
    }

    /// Puts all that is held on the stream.
    #[inline]
    pub(super) fn end_batch(&self, stream_number: usize) {
        if self.batches.lanes[stream_number].is_open.load(Acquire) {
            self.cut_batch_short(stream_number);
        }
    }

    pub(super) fn end_held_batches(&self) {
        (0..self.batches.lanes.len()).filter(|&number| self.holds(number)).for_each(|number| self.end_batch(number));
    }

    /// Whether launches are held for the stream. Only speed may depend on the answer.
    pub(super) fn holds(&self, stream_number: usize) -> bool {
        self.batches.lanes[stream_number].held_since.is_set()
    }

    /// Frees the memory that graphs take.
    pub(super) fn forget_graphs(&self) {
        self.batches.lanes.iter().for_each(|lane| lock(&lane.batch).graphs.clear(&*self.context));
    }

    #[inline(never)]
    fn cut_batch_short(&self, stream_number: usize) {
        let batch = &mut *lock(&self.batches.lanes[stream_number].batch);
        batch.since_anchor = 0;
        self.send(stream_number, batch);
    }

    /// Ends the stream's batch, whose lock the caller holds.
    fn send(&self, stream_number: usize, batch: &mut Batch) {
        let lane = &self.batches.lanes[stream_number];
        if batch.held.is_empty() {
            batch.graphs.note(&batch.kernels, &*self.context);
        } else {
            let stream = *self.streams[stream_number].get().expect("a stream is made before a launch is held for it");
            lane.held_since.clear();
            if self.launch_held(stream_number, stream, batch) {
                batch.next_pause = 0;
            } else {
                (batch.pause, batch.next_pause) = (batch.next_pause, (2 * batch.next_pause + 1).min(LONGEST_PAUSE));
            }
            batch.spare.extend(batch.held.drain(..).map(|held| held.parameters));
        }
        batch.kernels.clear();
        lane.is_open.store(false, Release);
    }

    /// Tells whether holding them has paid, or will the next time.
    fn launch_held(&self, stream_number: usize, stream: Stream, batch: &mut Batch) -> bool {
        let context = &*self.context;
        let mut sequence = batch.graphs.note(&batch.kernels, context);
        let mut nodes: SmallVec<[Node; MOST_LAUNCHES]> = batch.held.iter_mut().map(Held::node).collect();
        let fail = |node: &Node, error: &Error| {
            // SAFETY: the first parameter is the environment. No event has been recorded since the launch was held, so
            // its region has not ended.
            unsafe { refuse((*node.parameters[0].cast::<Environment>()).report, &self.explain(error.clone())) }
        };
        // SAFETY: the sequence is that of the nodes' functions, and no event has been recorded since they were held.
        match sequence.as_mut().and_then(|sequence| unsafe { sequence.launch(&mut nodes, stream, context) }) {
            Some(Ok(())) => {
                self.tracer.inspect(|tracer| tracer.launch_graph(self.number, stream_number, nodes.len()));
                return true;
            }
            // The driver does not promise that none of its kernels runs, so they cannot be launched again.
            Some(Err(error)) => {
                let _ = context.synchronize_stream(stream);
                nodes.iter().for_each(|node| fail(node, &error));
                return false;
            }
            None => {}
        }
        for node in &mut nodes {
            // SAFETY: no event has been recorded since it was held, so its memory is valid.
            if let Err(error) = unsafe { context.launch(node.function, node.geometry, stream, node.parameters) } {
                fail(node, &error);
            }
        }
        // This takes too long for the launches to wait for it.
        // SAFETY: the sequence is that of the nodes' functions, and the parameters are theirs.
        sequence.is_some_and(|sequence| unsafe { sequence.build(&mut nodes, context) })
    }
}

impl Batch {
    /// Whether to hold a batch that starts with `function`.
    fn is_promising(&mut self, function: &Function) -> bool {
        let is_paused = self.pause > 0;
        self.pause -= u32::from(is_paused);
        !is_paused && self.graphs.has_frequent_start(function.handle)
    }

    /// Tells whether the batch is full.
    fn add(&mut self, kernel: usize) -> bool {
        self.kernels.push(kernel);
        self.since_anchor += 1;
        if self.anchor.is_none() || self.since_anchor > LONGEST_PERIOD {
            self.anchor = Some(kernel);
        }
        let is_at_anchor = self.anchor == Some(kernel) && self.since_anchor >= ENOUGH;
        if is_at_anchor {
            self.since_anchor = 0;
        }
        is_at_anchor || self.kernels.len() == MOST_LAUNCHES
    }
}

impl Held {
    fn node(&mut self) -> Node<'_> {
        Node { function: self.function, geometry: &self.geometry, parameters: self.parameters.addresses() }
    }
}
