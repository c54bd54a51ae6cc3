//! The CPU back end: the same closure on the original data, a chunk of iterations at a time.

mod bind;
mod block;
mod helpers;
mod hints;
mod inner;
mod iterate;
pub(crate) mod ordered;
pub(crate) mod panics;
mod schedule;
pub(crate) mod sort;
mod trial;

pub(crate) use bind::{OnCpu, run_on_cpu};
pub(crate) use block::{InBlock, is_in_block};
pub(crate) use inner::{run_inner, run_inner_in_order};
pub(crate) use trial::{InTrial, Trial};

use crate::model::fault::Fault;
use crate::model::request::{Numbering, Site};
use hints::Division;
use offload_kernels::contract::environment::Versions;
use offload_kernels::contract::geometry::{Needs, Point};
use offload_kernels::region::{Body, Region};
use offload_kernels::sink::{BinBudget, Block, Blocks, Sink};
use offload_kernels::source::Source;
use panics::Caught;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicU32;

/// The most memory that a chunk spends on its own copies of reduced arrays.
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
    let extent = region.source.extent();
    let count = extent.count();
    let chunks = schedule::Chunks::new(count, extent.0[S::RANK - 1]);
    let chunks = if W::FILLS { chunks.spread() } else { chunks };
    region.bin_bytes = lay_out(&mut region.sinks, count / chunks.count);
    let division = Division::of(region);
    let region = &*region;

    let fault = |caught: Caught, at| caught.into_fault(site, numbering, at);
    let is_in_block = is_in_block();
    let run = |numbers| {
        let _inherited = InBlock::set(is_in_block);
        // SAFETY: the schedule hands out each chunk once, and chunks do not overlap.
        unsafe { run_chunk(region, division.as_ref(), chunks.iterations(numbers)) }.map_err(|(c, at)| fault(c, at))
    };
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

/// Runs consecutive iterations on this thread. A panic comes with its iteration, if it has one.
///
/// # Safety
/// The region is planned and bound, `division` is its own, and no other call has any of these iterations.
unsafe fn run_chunk<S: Source, W: Sink, F: Body<S, W>>(
    region: &Region<S, W, F>,
    division: Option<&Division>,
    iterations: Range<usize>,
) -> Result<W::Partial, (Caught, Option<Point>)> {
    let mut bins = Bins::new(region.bin_bytes);
    let block = bins.block();
    let (mut partial, mut failed_at) = (region.sinks.start(), None);
    let hints = division.and_then(|division| division.hints(&iterations));
    // SAFETY: the region is bound and the iterations are this call's alone. The steps are in the order of `Sink`.
    let outcome = panics::catch(&mut || unsafe {
        region.sinks.open(block);
        partial = iterate::iterate(region, hints.as_ref(), &iterations, block, &mut failed_at);
        region.sinks.close(block, Blocks::ALONE);
    });
    outcome.map(|()| partial).map_err(|caught| (caught, failed_at))
}

/// Gives the size of the bins for a chunk of about so many iterations.
#[inline]
fn lay_out(sinks: &mut impl Sink, iterations: usize) -> usize {
    let mut needs = Needs::default();
    sinks.lay_out(&mut needs, BinBudget { bytes: BIN_BYTES, elements: iterations.saturating_mul(4) });
    needs.bin_bytes
}

/// A chunk's own copies of reduced arrays.
struct Bins(Vec<Aligned>);

impl Bins {
    #[inline]
    fn new(bytes: usize) -> Self {
        Self(Vec::with_capacity(bytes.div_ceil(size_of::<Aligned>())))
    }

    #[inline]
    fn block(&mut self) -> Block<'_> {
        static VERSIONS: Versions = [const { AtomicU32::new(0) }; _];
        Block { bins: self.0.as_mut_ptr().cast(), versions: Some(&VERSIONS), ..Block::inner(None, false) }
    }
}

#[repr(align(16))]
struct Aligned(#[expect(dead_code, reason = "it only gives the type its size")] u128);
