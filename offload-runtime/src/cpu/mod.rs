//! The CPU back end: the same closure on the original data, a block of iterations at a time.

mod bind;
mod panics;
mod schedule;

pub(crate) use bind::{OnCpu, run_on_cpu};

use crate::model::fault::Fault;
use crate::model::request::{Numbering, Site};
use offload_kernels::contract::binding::Binding;
use offload_kernels::contract::geometry::{Extent, Needs, Point};
use offload_kernels::region::{Body, Region};
use offload_kernels::sink::{BinBudget, Block, Sink};
use offload_kernels::source::Source;
use panics::Caught;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicU32;

/// The most memory that a block spends on its own copies of reduced arrays.
const BIN_BYTES: usize = 16 << 20;

/// Runs all iterations, and stores the results of the reductions.
///
/// # Safety
/// The region is planned, not empty, and bound to host memory.
pub(crate) unsafe fn run<S: Source, W: Sink, F: Body<S, W>>(
    site: &Site,
    numbering: &Numbering,
    region: &mut Region<S, W, F>,
) -> Result<(), Fault> {
    let count = region.source.extent().count();
    let chunks = schedule::Chunks::new(count);
    let mut needs = Needs::default();
    region
        .sinks
        .lay_out(&mut needs, BinBudget { bytes: BIN_BYTES, elements: (count / chunks.count).saturating_mul(4) });
    region.bin_bytes = needs.bin_bytes;
    let hints = NoAliasHints::of(region);
    let region = &*region;

    let fault = |Caught { message, location }, at: Option<Point>| {
        Fault::panicked(site, &message, location.as_deref(), at.map(|at| numbering.name(at)))
    };
    // SAFETY: the schedule hands out each block once, and chunks do not overlap.
    let run =
        |numbers| unsafe { run_chunk(region, &hints, chunks.iterations(numbers)) }.map_err(|(c, at)| fault(c, at));
    if size_of::<W::Partial>() == 0 {
        return schedule::run(site, chunks, &|numbers| run(numbers).map(drop));
    }

    // The chunks are fixed and combine in order, so a reduction repeats bit for bit however they are scheduled.
    let partials: Vec<_> = (0..chunks.count).map(|_| Mutex::new(region.sinks.start())).collect();
    schedule::run(site, chunks, &|mut numbers| {
        numbers.try_for_each(|k| run(k..k + 1).map(|partial| *partials[k].lock().expect("no holder panics") = partial))
    })?;
    panics::catch(&mut || {
        let mut total = region.sinks.start();
        for partial in &partials {
            region.sinks.merge(&mut total, *partial.lock().expect("no holder panics"));
        }
        // SAFETY: this is the host, and the only call.
        unsafe { region.sinks.finish(total, None) };
    })
    .map_err(|caught| fault(caught, None))
}

/// The addresses of the first few arrays whose elements iterations own.
///
/// The loop gets each as a `&mut` parameter, which tells the optimiser that a write to the array changes nothing
/// else. It can then load a borrowed `Vec`'s address and length once, and vectorise. The references are to nothing,
/// so they claim no element of another block's.
struct NoAliasHints([*mut NoAliasHint; 6]);

type NoAliasHint = [u8; 0];

// SAFETY: the addresses are those in a `Region`, which is `Sync`.
unsafe impl Sync for NoAliasHints {}

impl NoAliasHints {
    fn of<S: Source, W: Sink, F: Body<S, W>>(region: &mut Region<S, W, F>) -> Self {
        let (mut hints, mut next) = ([std::ptr::dangling_mut(); 6], 0);
        region.bind(&mut |binding| {
            if let Some((pointer_at, hint)) = owned_pointer(binding).zip(hints.get_mut(next)) {
                // SAFETY: a pointer is a field of the region.
                (*hint, next) = (unsafe { *pointer_at }.cast(), next + 1);
            }
        });
        Self(hints.map(|hint: *mut NoAliasHint| if hint.is_null() { std::ptr::dangling_mut() } else { hint }))
    }
}

#[inline(always)]
fn owned_pointer(binding: Binding) -> Option<*mut *mut u8> {
    match binding {
        Binding::Array(array) if !array.atomic => Some(array.pointer_at),
        _ => None,
    }
}

/// Runs consecutive iterations on this thread. A panic comes with its iteration, if it has one.
///
/// # Safety
/// The region is planned and bound, `hints` are its own, and no other call has any of these iterations.
unsafe fn run_chunk<S: Source, W: Sink, F: Body<S, W>>(
    region: &Region<S, W, F>,
    hints: &NoAliasHints,
    iterations: Range<usize>,
) -> Result<W::Partial, (Caught, Option<Point>)> {
    static LOCKS: [AtomicU32; 62] = [const { AtomicU32::new(0) }; 62];
    let mut bins = Vec::<Aligned>::with_capacity(region.bin_bytes.div_ceil(size_of::<Aligned>()));
    let block = Block { bins: bins.as_mut_ptr().cast(), thread: 0, threads: 1, locks: &LOCKS, on_gpu: false };
    let (mut partial, mut failed_at) = (region.sinks.start(), None);
    // SAFETY: the caller's promise, in the order that `Sink` asks for. An hint is not null and takes no memory.
    let outcome = panics::catch(&mut || unsafe {
        let [a, b, c, d, e, f] = hints.0.map(|hint| &mut *hint);
        region.sinks.open(block);
        partial = iterate(a, b, c, d, e, f, region, &iterations, block, &mut failed_at);
        region.sinks.close(block);
    });
    outcome.map(|()| partial).map_err(|caught| (caught, failed_at))
}

#[repr(align(16))]
struct Aligned(#[expect(dead_code, reason = "it only gives the type its size")] u128);

/// The iteration that is running, which a panic leaves in `failed_at`. Until then it stays in registers.
struct Progress<'a> {
    at: Point,
    failed_at: &'a mut Option<Point>,
}

impl Drop for Progress<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        *self.failed_at = Some(self.at);
    }
}

/// # Safety
/// As [`run_chunk`], with the block open.
#[inline(never)]
#[expect(clippy::too_many_arguments, reason = "only a parameter of its own is known not to alias")]
unsafe fn iterate<S: Source, W: Sink, F: Body<S, W>>(
    a: &mut NoAliasHint,
    b: &mut NoAliasHint,
    c: &mut NoAliasHint,
    d: &mut NoAliasHint,
    e: &mut NoAliasHint,
    f: &mut NoAliasHint,
    original: &Region<S, W, F>,
    iterations: &Range<usize>,
    block: Block<'_>,
    failed_at: &mut Option<Point>,
) -> W::Partial {
    // SAFETY: the copy ends with this function.
    let mut region = unsafe { original.for_thread() };
    let (hints, mut next) = ([a, b, c, d, e, f].map(|hint| hint.as_mut_ptr()), 0);
    region.bind(&mut |binding| {
        if let Some((pointer_at, &hint)) = owned_pointer(binding).zip(hints.get(next)) {
            // SAFETY: a pointer is a field of the copy, and gets the address that it had.
            unsafe { *pointer_at = hint };
            next += 1;
        }
    });

    let block = Block { on_gpu: false, ..block };
    let extent = region.source.extent();
    let mut partial = region.sinks.start();
    let mut progress = Progress { at: point::<S>(extent, iterations.start), failed_at };
    let mut left = iterations.len();
    while left > 0 {
        let row = progress.at[0]..progress.at[0] + left.min(extent.0[0] - progress.at[0]);
        left -= row.len();
        // A row's first iteration runs apart, as do those until every accumulator has a value. The second loop reuses
        // their loads of `Vec`s' addresses, which could not move out of it past a bounds check, and so can vectorise.
        loop {
            // SAFETY: the caller's promise.
            unsafe { region.run(progress.at, &mut partial, block) };
            progress.at[0] += 1;
            if progress.at[0] == row.end || W::is_primed(&partial) {
                break;
            }
        }
        if W::is_primed(&partial) {
            for x in progress.at[0]..row.end {
                progress.at[0] = x;
                // SAFETY: the caller's promise.
                unsafe { region.run(progress.at, &mut partial, block) };
            }
        }
        if S::RANK == 1 {
            break;
        }
        progress.at = next_row::<S>(extent, progress.at);
    }
    std::mem::forget(progress);
    partial
}

/// The point of the iteration with this number.
#[inline(always)]
fn point<S: Source>(Extent([width, height, depth, _]): Extent, number: usize) -> Point {
    match S::RANK {
        1 => [number, 0, 0, 0],
        _ => {
            [number % width, number / width % height, number / width / height % depth, number / width / height / depth]
        }
    }
}

#[inline(always)]
fn next_row<S: Source>(Extent([_, height, depth, _]): Extent, [_, y, z, w]: Point) -> Point {
    if S::RANK == 2 || y + 1 < height {
        [0, y + 1, z, w]
    } else if z + 1 < depth {
        [0, 0, z + 1, w]
    } else {
        [0, 0, 0, w + 1]
    }
}
