//! A loop that is written inside another, on the CPU: the outer iteration's thread runs it, with a GPU's checks.

use super::ordered::{self, Kept};
use super::{iterate, panics};
use crate::buffer;
use crate::model::request::{Site, name_inner_iteration};
use crate::trace::Cause;
use offload_kernels::array::written::Label;
use offload_kernels::contract::binding::{ArrayBinding, Binding, Home};
use offload_kernels::contract::geometry::Point;
use offload_kernels::contract::teams::InnerIteration;
use offload_kernels::inner;
use offload_kernels::ordered::{Ordered, OrderedBody, Scans};
use offload_kernels::region::{Body, Region};
use offload_kernels::sink::owned::Touches;
use offload_kernels::sink::{Block, Sink};
use offload_kernels::source::Source;
use std::mem::ManuallyDrop;

/// Plans and runs all of `region`. A panic unwinds to the outer iteration.
#[inline(always)]
#[track_caller]
pub(crate) fn run_inner<S: Source, W: Sink, F: Body<S, W>>(
    label: impl Label,
    site: &'static Site,
    mut region: Region<S, W, F>,
) {
    let count = region.source.extent().count();
    if count == 0 {
        return;
    }
    inner::plan(&mut region.sinks, region.source.extent());
    // SAFETY: the bindings are the region's own.
    region.bind(&mut |binding| unsafe { bring_home(site, binding) });
    // SAFETY: a bitwise copy can stand in for a source, and this one only names an iteration.
    let source = ManuallyDrop::new(unsafe { std::ptr::read(&region.source) });
    let mut failure = Failure { label, source, at: None };
    // SAFETY: the region is planned and bound, its copy ends here, and this one thread runs each iteration once.
    let total = unsafe {
        if W::HAS_TAGS {
            Touches::on_heap(|touches| {
                let block = Block::inner(Some(touches), false);
                iterate::walk::<S, W, F>(&region.for_thread(), &(0..count), block, &mut failure.at)
            })
        } else {
            iterate::walk::<S, W, F>(&region.for_thread(), &(0..count), Block::inner(None, false), &mut failure.at)
        }
    };
    drop(failure);
    // SAFETY: this is the host, and the only call.
    unsafe { region.sinks.finish(total, None) }
}

/// The same for an ordered region. It gives the iteration that has left, with its value.
#[inline(always)]
#[track_caller]
pub(crate) fn run_inner_in_order<S: Source, W: Sink, R: Scans, O: Kept, X, F: OrderedBody<S, W, R, O, X>>(
    label: impl Label,
    site: &'static Site,
    mut region: Ordered<S, W, R, O, X, F>,
) -> Option<(usize, X)> {
    let extent = region.source.extent();
    if extent.count() == 0 {
        return None;
    }
    inner::plan(&mut region.sinks, extent);
    // SAFETY: the bindings are the region's own.
    region.bind(&mut |binding| unsafe { bring_home(site, binding) });
    // SAFETY: a bitwise copy can stand in for a source, and this one only names an iteration.
    let source = ManuallyDrop::new(unsafe { std::ptr::read(&region.source) });
    let mut failure = Failure { label, source, at: None };
    let mut run = |touches: Option<&Touches>| {
        let (block, cause) = (Block::inner(touches, false), Cause::Region(site, ""));
        // SAFETY: the region is planned and bound, and runs once.
        unsafe { ordered::run_alone(&mut region, block, &mut failure.at, Some(cause)) }
    };
    if W::HAS_TAGS { Touches::on_heap(|touches| run(Some(touches))) } else { run(None) }
}

/// # Safety
/// The binding is valid, and its region is not running.
#[inline(always)]
#[track_caller]
unsafe fn bring_home(site: &'static Site, binding: Binding) {
    if let Binding::Array(ArrayBinding { name, pointer_at, home: Home::Buffer(header), .. }) = binding {
        // SAFETY: the region borrows the `Buffer` exclusively, and the pointer is one of its fields.
        unsafe { *pointer_at = buffer::bring_home(header, Cause::Region(site, name)).unwrap_or_else(|it| it.raise()) };
    }
}

/// Names the iteration that a panic has left, if one has.
struct Failure<L: Label, S: Source> {
    label: L,
    /// A reference would keep the region in memory, and with it all of the outer iteration that it points to.
    source: ManuallyDrop<S>,
    at: Option<Point>,
}

impl<L: Label, S: Source> Drop for Failure<L, S> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(at) = self.at {
            note(self.label.text(), inner::iteration(&*self.source, at));
        }
    }
}

#[cold]
fn note(label: &str, iteration: InnerIteration) {
    panics::leave_inner_iteration(name_inner_iteration(label, &iteration));
}
