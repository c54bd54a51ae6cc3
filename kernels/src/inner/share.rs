//! One thread's share of an inner loop.

use super::is_serial;
use super::walk::{NARROW, walk, walk_in_order};
use crate::array::written::Label;
use crate::contract::teams::Teams;
use crate::intrinsics::{self, team};
use crate::region::{Body, Region};
use crate::sink::owned::Touches;
use crate::sink::{Block, Sink};
use crate::source::Source;
use core::mem::MaybeUninit;

/// Runs the share of `member`, which has none unless it is below `sharers`. A loop that `is_outermost` among inner loops
/// names its iterations.
///
/// The builder inlines it last, so that no computation moves between it and the outer code.
///
/// # Safety
/// The region is planned and not empty, and its pointers are valid. No other thread has the same `member`. If it has
/// tags or bins, `sharers` is 1.
#[inline(never)]
pub(super) unsafe fn run<S: Source, W: Sink, F: Body<S, W>>(
    label: impl Label + Copy,
    region: &Region<S, W, F>,
    member: u32,
    sharers: u32,
    is_outermost: bool,
) -> W::Partial {
    // SAFETY: the copy ends with this function.
    let region = unsafe { region.for_thread() };
    let (extent, mut partial) = (region.source.extent(), region.sinks.start());
    if member >= sharers {
        return partial;
    }
    let mut nested = MaybeUninit::<[u128; Teams::NESTED_SCRATCH / 16]>::uninit();
    let touches = W::HAS_TAGS.then(|| {
        let (memory, bytes) = match is_outermost {
            true => (team::scratch(), team::scratch_bytes()),
            false => (nested.as_mut_ptr().cast(), Teams::NESTED_SCRATCH),
        };
        // SAFETY: this thread alone uses the memory, until the function ends.
        unsafe { Touches::within(memory, bytes) }
    });
    let block = Block::inner(touches.as_ref(), true);

    let mut run = |at| {
        if is_outermost {
            let (text, name) = (label.text(), super::iteration(&region.source, at));
            let [x, y, z, w] = name.values;
            team::enter_iteration(text.as_ptr(), text.len(), u32::from_le_bytes(name.leaves), x, y, z, w);
        }
        // SAFETY: the point is inside the extent, and no other thread or trip has it.
        unsafe { region.run(at, &mut partial, block) };
    };
    // Threads wait for each other only after the loop, so each may take its own version.
    let in_order = is_serial::<W>() || !is_outermost;
    if !in_order && intrinsics::speculate() {
        // The whole GPU waits for each loop of a block, and a thread that has few trips makes their checks sooner.
        if (extent.count() >= NARROW) | (team::is_grid() & (extent.count() / 2 <= sharers as usize)) {
            intrinsics::give_up();
        }
        walk::<S, true>(extent, member, sharers, &mut run);
    } else {
        if !in_order {
            intrinsics::rare();
        }
        match in_order {
            true => walk_in_order::<S>(extent, &mut run),
            false => walk::<S, false>(extent, member, sharers, &mut run),
        }
    }
    if is_outermost {
        team::leave_iteration();
        assert!(
            !team::has_updated_private(),
            "an inner loop has changed a local atomic, of which each thread has a copy; name it in `atomic(..)` on that \
             loop, or, if it is named there, declare it in the region's body and outside any recursion"
        );
    }
    partial
}
