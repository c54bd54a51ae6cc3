//! An ordered region on the CPU. Its chunks depend only on the trip count and the number of threads, and what they give
//! is joined in their order.

mod kept;

pub(crate) use kept::all_or_none;
pub use kept::{Author, Growing, Kept, Pushable, Refusal, Segments};

use super::block::{InBlock, is_in_block};
use super::schedule::{self, Chunks};
use super::{Bins, lay_out, panics};
use crate::model::fault::Fault;
use crate::model::lock;
use crate::model::request::{Numbering, Site};
use crate::trace::Cause;
use offload_kernels::contract::geometry::Point;
use offload_kernels::contract::ordered::Exit;
use offload_kernels::intrinsics::on_gpu;
use offload_kernels::ordered::{Ordered, OrderedBody, Scans};
use offload_kernels::sink::{Block, Blocks, Sink};
use offload_kernels::source::Source;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A shorter scan runs on one thread, which needs only one pass.
const SHORTEST_SHARED_SCAN: usize = 1 << 16;
/// A chunk asks after so many iterations whether an earlier one has ended.
const POLL: usize = 1024;

/// What consecutive iterations hand from one to the next.
struct Carried<W: Sink, R: Scans, O: Kept> {
    partial: W::Partial,
    running: R::Values,
    store: O::Store,
}

/// The iteration that is running, whose point a panic leaves in `failed_at`. Until then it stays in registers.
struct Progress<'a, P: Fn(usize) -> Point> {
    number: usize,
    point: P,
    failed_at: &'a mut Option<Point>,
}

impl<P: Fn(usize) -> Point> Drop for Progress<'_, P> {
    #[inline(always)]
    fn drop(&mut self) {
        *self.failed_at = Some((self.point)(self.number));
    }
}

/// Runs all iterations up to the first that leaves, and gives that one's number and value. If none does, it stores the
/// results.
///
/// # Safety
/// The region is planned, not empty, and bound to host memory.
pub(crate) unsafe fn run<S: Source, W: Sink, R: Scans, O: Kept, X: Send, F: OrderedBody<S, W, R, O, X>>(
    site: &'static Site,
    numbering: &Numbering,
    region: &mut Ordered<S, W, R, O, X, F>,
) -> Result<Option<(usize, X)>, Fault> {
    let extent = region.source.extent();
    let chunks = divide(extent.count(), R::ANY, Exit::<X>::IS_POSSIBLE);
    region.bin_bytes = lay_out(&mut region.sinks, extent.count() / chunks.count);
    let (shared, is_in_block) = (&*region, is_in_block());
    let guarded = |work: &mut dyn FnMut(&mut Option<Point>)| {
        let (_inherited, mut failed_at) = (InBlock::set(is_in_block), None);
        panics::catch(&mut || work(&mut failed_at)).map_err(|caught| (caught, failed_at))
    };
    let fault = |(caught, at): (panics::Caught, _)| caught.into_fault(site, numbering, at);

    // Each chunk starts from the running values that the earlier ones would leave.
    let mut starts = vec![shared.scans.old()];
    if R::ANY && chunks.count > 1 {
        let sums: Vec<_> = (1..chunks.count).map(|_| Mutex::new(R::EMPTY)).collect();
        schedule::run(site, chunks, &|numbers| {
            numbers
                .filter_map(|k| Some((k, sums.get(k)?)))
                .try_for_each(|(k, sum)| {
                    guarded(&mut |failed_at| {
                        // SAFETY: the schedule hands out each chunk once, and none has run.
                        *lock(sum) = unsafe { sum_of(shared, chunks.iterations(k..k + 1), failed_at) }
                    })
                })
                .map_err(fault)
        })?;
        let mut running = starts[0];
        let mut next = |sum: &Mutex<_>| {
            shared.scans.apply(&mut running, *lock(sum));
            running
        };
        guarded(&mut |_| starts.extend(sums.iter().map(&mut next))).map_err(fault)?;
    }

    // The first chunk that has ended early, and how.
    let (first_end, end) = (AtomicUsize::new(usize::MAX), Mutex::new(None));
    // Each chunk has a place of its own, since threads would queue at one lock.
    let kept = if size_of::<Carried<W, R, O>>() > 0 { chunks.count } else { 0 };
    let done: Vec<_> = (0..kept).map(|_| Mutex::new(None)).collect();
    let run_chunk = |k: usize| {
        let running = starts[k.min(starts.len() - 1)];
        let (mut bins, mut result) = (Bins::new(shared.bin_bytes), None);
        let goes_on = || first_end.load(Relaxed) > k;
        // SAFETY: the schedule hands out each chunk once. The steps are in the order of `Sink`.
        let outcome = guarded(&mut |failed_at| unsafe {
            let block = bins.block();
            shared.sinks.open(block);
            result = Some(run_apart(shared, chunks.iterations(k..k + 1), running, block, goes_on, failed_at));
            shared.sinks.close(block, Blocks::ALONE);
        });
        let ended = match outcome.map(|()| result.expect("it has not panicked")) {
            Ok(Ok(carried)) => {
                if let Some(place) = done.get(k) {
                    *lock(place) = Some(carried);
                }
                return Ok(());
            }
            Ok(Err(left)) => Ok(left),
            Err(caught) => Err(fault(caught)),
        };
        let mut end = lock(&end);
        // A later chunk's value drops when the lock is free again.
        let _later = if first_end.fetch_min(k, Relaxed) > k { end.replace(ended) } else { Some(ended) };
        drop(end);
        Err(())
    };
    if schedule::run(site, chunks, &|mut numbers| numbers.try_for_each(&run_chunk)).is_err() {
        return lock(&end).take().expect("the first chunk to end has said how");
    }

    let mut done: Vec<_> = done.iter().map(|place| lock(place).take().expect("each chunk has run")).collect();
    let (mut committed, by) = (Ok(()), Author(Some(Cause::Region(site, ""))));
    guarded(&mut |_| {
        let mut total = region.sinks.start();
        done.iter().for_each(|carried| region.sinks.merge(&mut total, carried.partial));
        // SAFETY: this is the host, and the only time. What may panic comes before any array grows.
        unsafe {
            region.sinks.finish(total, None);
            done.last().inspect(|last| region.scans.finish(last.running, None));
            let mut stores = done.drain(..).map(|carried| carried.store);
            committed =
                all_or_none(&mut region.outputs, by, |outputs| stores.try_for_each(|it| outputs.commit(it, by)));
        }
    })
    .map_err(fault)?;
    committed.map(|()| None).map_err(|problem| problem.into_fault(site))
}

fn divide(iterations: usize, scans: bool, leaves: bool) -> Chunks {
    // A scan's first pass could not know where the loop is left.
    if scans && (leaves || iterations < SHORTEST_SHARED_SCAN || rayon::current_num_threads() == 1) {
        return Chunks::whole(iterations);
    }
    let chunks = Chunks::new(iterations, iterations);
    if leaves { chunks.growing() } else { chunks }
}

/// Runs the whole region on this thread, which may be a GPU's, and gives the iteration that has left, with its value.
/// A panic unwinds, and leaves its iteration in `failed_at`.
///
/// # Safety
/// The region is planned and bound, has no bins of its own, and runs once.
#[inline(always)]
#[track_caller]
pub(crate) unsafe fn run_alone<S: Source, W: Sink, R: Scans, O: Kept, X, F: OrderedBody<S, W, R, O, X>>(
    region: &mut Ordered<S, W, R, O, X, F>,
    block: Block<'_>,
    failed_at: &mut Option<Point>,
    cause: Option<Cause>,
) -> Option<(usize, X)> {
    let (all, old) = (0..region.source.extent().count(), region.scans.old());
    // SAFETY: each iteration runs once, and the places are this thread's to store to.
    unsafe {
        let Carried { partial, running, store } = match run_in_order(region, all, old, block, || true, failed_at) {
            Ok(carried) => carried,
            Err(left) => return left,
        };
        region.sinks.finish(partial, None);
        region.scans.finish(running, None);
        match region.outputs.commit(store, Author(cause)) {
            Err(Refusal(problem)) if !on_gpu() => problem.raise(),
            // A kernel cannot hold the code that drops a problem.
            committed => std::mem::forget(committed),
        }
    }
    None
}

/// What these iterations add to the running values.
///
/// # Safety
/// The region is planned and bound. None of the iterations has run, and no other thread is in one.
#[inline(never)]
unsafe fn sum_of<S: Source, W: Sink, R: Scans, O: Kept, X, F: OrderedBody<S, W, R, O, X>>(
    region: &Ordered<S, W, R, O, X, F>,
    numbers: Range<usize>,
    failed_at: &mut Option<Point>,
) -> R::Total {
    let (copy, mut total) = (region.for_thread(), R::EMPTY);
    let mut progress = Progress { number: numbers.start, point: |number| copy.point(number), failed_at };
    let mut add = |total: &mut R::Total, number| {
        progress.number = number;
        // SAFETY: the iteration is this thread's, and has not run.
        region.scans.join(total, unsafe { copy.change(number, Block::inner(None, false)) });
    };
    // After the first, the optimiser mostly knows that the total has a value.
    add(&mut total, numbers.start);
    for number in numbers.start + 1..numbers.end {
        add(&mut total, number);
    }
    std::mem::forget(progress);
    total
}

/// As [`run_in_order`], in a function of its own, whose variables unwinding need not find.
///
/// # Safety
/// As that, on the CPU.
#[inline(never)]
unsafe fn run_apart<S: Source, W: Sink, R: Scans, O: Kept, X, F: OrderedBody<S, W, R, O, X>>(
    region: &Ordered<S, W, R, O, X, F>,
    numbers: Range<usize>,
    running: R::Values,
    block: Block<'_>,
    goes_on: impl Fn() -> bool,
    failed_at: &mut Option<Point>,
) -> Result<Carried<W, R, O>, Option<(usize, X)>> {
    // SAFETY: the conditions are the same.
    unsafe {
        run_in_order(region, numbers, running, Block { touches: None, on_gpu: false, ..block }, goes_on, failed_at)
    }
}

/// Runs consecutive iterations. The error is the one that has left, or `None` if `goes_on` has said to stop.
///
/// # Safety
/// The region is planned and bound, the block is open, and no other call has any of these iterations.
#[inline(always)]
unsafe fn run_in_order<S: Source, W: Sink, R: Scans, O: Kept, X, F: OrderedBody<S, W, R, O, X>>(
    region: &Ordered<S, W, R, O, X, F>,
    mut numbers: Range<usize>,
    mut running: R::Values,
    block: Block<'_>,
    goes_on: impl Fn() -> bool,
    failed_at: &mut Option<Point>,
) -> Result<Carried<W, R, O>, Option<(usize, X)>> {
    let (copy, mut partial, mut store) = (region.for_thread(), region.sinks.start(), O::Store::default());
    let mut progress = Progress { number: numbers.start, point: |number| copy.point(number), failed_at };
    let ended = 'all: loop {
        if numbers.is_empty() || !goes_on() {
            break (!numbers.is_empty()).then_some(None);
        }
        let polled =
            if Exit::<X>::IS_POSSIBLE && !block.on_gpu { numbers.start.saturating_add(POLL) } else { usize::MAX };
        let mut part = numbers.start..numbers.end.min(polled);
        let is_primed = |partial: &_, store: &_| block.on_gpu || (W::is_primed(partial) && O::is_primed(store));
        // A closure might not be inlined twice.
        macro_rules! run {
            ($number:ident) => {
                progress.number = $number;
                let mut slots = O::slots();
                // SAFETY: the iteration is this call's, and comes up once.
                if let Some(value) = unsafe { copy.run($number, &mut partial, &mut running, &mut slots, block) } {
                    break 'all Some(Some(($number, value)));
                }
                region.outputs.keep(&mut store, slots);
            };
        }
        // The second loop knows that every accumulator has a value, and so can vectorise.
        while !is_primed(&partial, &store)
            && let Some(number) = part.next()
        {
            run!(number);
        }
        if is_primed(&partial, &store) {
            for number in part {
                run!(number);
            }
        }
        numbers.start = polled;
    };
    std::mem::forget(progress);
    ended.map_or(Ok(Carried { partial, running, store }), Err)
}
