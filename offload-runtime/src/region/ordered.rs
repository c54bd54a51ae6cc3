//! Starts an ordered region; or inside another region, runs it in order on the spot.

use super::compilation::{Launch, Work};
use super::staged::{IN_BLOCK, OUTERMOST};
use super::{Key, dispatch, needs, numbering, refuse};
use crate::buffer;
use crate::cpu;
use crate::cpu::ordered::{Author, Kept, Segments, all_or_none};
use crate::launch::Order;
use crate::model::request::{Clauses, Request, Site};
use crate::task::Outcome;
use crate::trace::Cause;
use offload_kernels::array::written::Label;
use offload_kernels::contract::exceptions;
use offload_kernels::contract::teams::Teams;
use offload_kernels::entry::ordered::{entry, form};
use offload_kernels::inner;
use offload_kernels::intrinsics::{self, flags, team};
use offload_kernels::ordered::{Ordered, OrderedBody, Scans};
use offload_kernels::sink::owned::Touches;
use offload_kernels::sink::{Block, Sink};
use offload_kernels::source::Source;
use smallvec::SmallVec;
use std::mem::MaybeUninit;

/// An ordered region that is about to run, and that is written at a `staged` `PLACE`.
pub(super) struct Marked<K, const HASH: u64, const FLAGS: u32, const PLACE: u8, G> {
    pub label: K,
    pub clauses: Clauses,
    /// As for `run_inner`.
    pub may_be_on_gpu: bool,
    pub region: G,
}

impl<K, const HASH: u64, const FLAGS: u32, const PLACE: u8, S, W, R, O, X, F> Work
    for Marked<K, HASH, FLAGS, PLACE, Ordered<S, W, R, O, X, F>>
where
    K: Label + Copy + 'static,
    S: Source,
    W: Sink,
    R: Scans,
    O: Kept,
    X: Send,
    F: OrderedBody<S, W, R, O, X>,
{
    /// With the iteration that has left, and its value.
    type Output = (Outcome, Option<(usize, X)>);

    #[inline(always)]
    #[track_caller]
    fn on_host(self, site: &'static Site) -> Self::Output {
        let Self { label, clauses, mut region, .. } = self;
        if const { PLACE == OUTERMOST } {
            start(Key::<K, HASH, FLAGS>::bits(), FLAGS, site, clauses, &mut region)
        } else if const { PLACE == IN_BLOCK } {
            // No kernel is looked for.
            start([0; 2], 0, site, clauses.with_if(false), &mut region)
        } else {
            clauses.inner_limit();
            (Outcome::Done, cpu::run_inner_in_order(label, site, region))
        }
    }

    /// To a team this is outer code, which takes effect once.
    #[inline(always)]
    #[track_caller]
    unsafe fn on_device(self) -> Self::Output {
        let Self { label, clauses, may_be_on_gpu, mut region } = self;
        assert!(may_be_on_gpu);
        intrinsics::note_ordered_loop(label.text().as_ptr(), label.text().len());
        // The CPU may run it in chunks, and the builder does not look at what it combines.
        intrinsics::note_exceptions(
            const {
                let combines = R::ANY || (O::ANY && O::PUSHED_BYTES == 0) || size_of::<W::Partial>() > 0 || W::HAS_BINS;
                if combines { exceptions::REDUCTION } else { 0 }
            },
        );
        clauses.inner_limit();
        let extent = region.source.extent();
        if extent.count() == 0 {
            return (Outcome::Done, None);
        }
        inner::plan(&mut region.sinks, extent);
        let mut own = MaybeUninit::<[u128; Teams::NESTED_SCRATCH / 16]>::uninit();
        let touches = W::HAS_TAGS.then(|| {
            let (memory, bytes) = match team::is_used() && team::size() > 0 {
                true => (team::scratch(), team::scratch_bytes()),
                false => (own.as_mut_ptr().cast(), Teams::NESTED_SCRATCH),
            };
            // SAFETY: only this loop uses the memory, until it ends.
            unsafe { Touches::within(memory, bytes) }
        });
        // SAFETY: on a GPU, a written array has its pointer from the start.
        let left =
            unsafe { cpu::ordered::run_alone(&mut region, Block::inner(touches.as_ref(), true), &mut None, None) };
        (Outcome::Done, left)
    }
}

impl<K, const HASH: u64, const FLAGS: u32, const PLACE: u8, S, W, R, O, X, F> Launch
    for Marked<K, HASH, FLAGS, PLACE, Ordered<S, W, R, O, X, F>>
where
    K: Label + Copy + 'static,
    S: Source,
    W: Sink,
    R: Scans,
    O: Kept,
    X: Send,
    F: OrderedBody<S, W, R, O, X>,
{
    fn entry() -> *const () {
        entry::<Key<K, HASH, FLAGS>, FLAGS, S, W, R, O, X, F> as *const ()
    }
}

/// The builder knows this function by its path, and does not link it into a kernel that reaches the region.
#[inline(never)]
fn start<S: Source, W: Sink, R: Scans, O: Kept, X: Send, F: OrderedBody<S, W, R, O, X>>(
    key: [u64; 2],
    flags: u32,
    site: &'static Site,
    clauses: Clauses,
    region: &mut Ordered<S, W, R, O, X, F>,
) -> (Outcome, Option<(usize, X)>) {
    let (extent, form) = (region.source.extent(), form::<W, R, O, X>());
    let iterations = extent.count();
    if iterations == 0 {
        return (dispatch::skip(site, clauses), None);
    }
    if let Err((array, conflict)) = region.sinks.plan(extent) {
        return (refuse(site, array, conflict), None);
    }
    let needs = needs::<W>(iterations, |needs, budget| region.lay_out(needs, budget));
    region.bin_bytes = needs.bin_bytes;
    let numbering = numbering(site, &region.source);

    // The bindings point into the region, so from here on it is reached through one raw pointer.
    let region = std::ptr::from_mut(region);
    let (mut bindings, mut pushes, mut value) = (SmallVec::<[_; 4]>::new(), Vec::new(), MaybeUninit::<X>::uninit());
    // SAFETY: the pointer is fresh.
    let (pass_at, exit_offset) = unsafe {
        (*region).bind(&mut |binding| bindings.push(binding));
        (*region).outputs.bind_pushes(&mut |push| pushes.push(push));
        (&raw const (*region).pass, (*region).exit.offset)
    };
    let exit = (exit_offset, std::ptr::slice_from_raw_parts_mut(value.as_mut_ptr().cast(), size_of::<X>()));
    let order =
        Order { form, pass_at, pushes, exit, left: None.into(), segments: Vec::new().into(), launched: None.into() };
    let request = Request {
        site,
        key,
        has_placeholders: flags & flags::PLACEHOLDERS != 0,
        is_block: false,
        region: region.cast_const().cast(),
        extent,
        iterations,
        numbering: &numbering,
        needs,
        // What the launch leaves in `order` must be taken up here.
        clauses: Clauses { nowait: clauses.nowait && !form.leaves && !form.has_outputs, ..clauses },
        bindings: &bindings,
    };
    // SAFETY: the region is planned and outlives the call, and is bound before it runs on the CPU. A run that has
    // succeeded has left a valid value if it says so, or else valid elements.
    unsafe {
        let mut on_cpu = || {
            if let Some((number, left)) = cpu::ordered::run(site, &numbering, &mut *region)? {
                order.exit.1.cast::<X>().write(left);
                order.left.set(Some(number));
            }
            Ok(())
        };
        let outcome =
            dispatch::dispatch_ordered(&request, &order, &mut on_cpu, &mut |it| (*region).outputs.each_array(it));
        match (outcome, order.left.get()) {
            (Outcome::Done, Some(number)) => (Outcome::Done, Some((number, value.assume_init()))),
            (Outcome::Done, None) if !order.segments.borrow().is_empty() => {
                (append(&request, &order, &mut (*region).outputs), None)
            }
            (outcome, _) => (outcome, None),
        }
    }
}

/// Gives each array what a GPU has pushed onto it, or after a failure, none of them anything.
///
/// # Safety
/// The request's bindings are valid, and its launch has left its segments in `order`.
unsafe fn append(request: &Request, order: &Order, outputs: &mut impl Kept) -> Outcome {
    let by = |name| Author(Some(Cause::Region(request.site, name)));
    let mut each = order.segments.take().into_iter().zip(&order.pushes);
    let appended = all_or_none(outputs, by(""), |outputs| {
        let mut result = Ok(());
        outputs.each_array(&mut |array| {
            if let (Ok(()), Some((segments, push))) = (&result, each.next()) {
                // SAFETY: the arrays come in the order of their bindings.
                result = unsafe { array.append_segments(Segments(segments), by(push.name)) };
            }
        });
        result
    });
    // SAFETY: the bindings are valid.
    appended.map_or_else(
        |problem| unsafe { buffer::fail(request.bindings, problem.into_fault(request.site)) },
        |()| Outcome::Done,
    )
}
