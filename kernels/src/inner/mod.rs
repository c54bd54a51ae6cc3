//! An inner loop on the GPU: a region that the team of an outer iteration shares.
//!
//! Before the builder sees this code, rustc's optimiser and the host's may copy a barrier into both sides of a branch.
//! So a function here that waits takes only branches that the whole team takes, and the others are in functions that
//! are not inlined until the builder has marked the barriers.

mod combine;
mod share;
mod walk;

use crate::array::written::Label;
use crate::contract::binding::{ArrayBinding, Binding, Home};
use crate::contract::geometry::{Extent, MAX_RANK, Point};
use crate::contract::teams::{InnerIteration, Teams};
use crate::intrinsics::team::{self, Word};
use crate::region::{Body, Region};
use crate::sink::Sink;
use crate::source::Source;

/// A thread should have so many of a loop's iterations, for its team's size to be worth the waiting.
pub const TRIPS_EACH: u64 = 4;

/// Runs `region`, on at most `limit` of the team's threads. `label` gives an `InnerLoop::label`.
///
/// # Safety
/// This is a GPU, and the pointers of the arrays that the region writes are valid.
#[inline(always)]
#[track_caller]
pub unsafe fn run<S: Source, W: Sink, F: Body<S, W>>(
    label: impl Label + Copy,
    limit: u32,
    region: &mut Region<S, W, F>,
) {
    let is_serial = is_serial::<W>();
    let limit = if is_serial { 1 } else { limit };
    let (text, count) = (label.text(), region.source.extent().count());
    // A probe takes 0 for no answer.
    team::reach(
        text.as_ptr(),
        text.len(),
        is_serial,
        (count as u64).clamp(1, u64::from(limit).wrapping_mul(TRIPS_EACH)),
    );
    holds_no_pointers::<S, W, F>(core::ptr::null());
    if count == 0 {
        return;
    }
    plan(&mut region.sinks, region.source.extent());
    let mut is_private = false;
    each_array(region, |start, _| is_private |= team::lend(start));

    let size = team::size();
    let is_private = is_private & (size > 1);
    let sharers = if is_private | (size == 0) { 1 } else { sharers(size, limit) };
    team::settle();
    team::part();
    // SAFETY: the region is planned, its pointers are valid, and each thread has another number.
    let partial = unsafe { share::run(label, region, team::member(size), sharers, size > 0) };
    // SAFETY: the whole team is here, and has the same arrays.
    let total = unsafe {
        if is_private {
            each_array(region, |start, array| spread(size, start, array));
        }
        combine::total(&region.sinks, partial, size, count.min(sharers as usize) as u32)
    };
    team::join(size);
    // SAFETY: the places are this thread's own, or the builder has one thread store to them.
    unsafe { region.sinks.finish(total, None) }
}

/// Whether one thread runs all of a loop with these sinks, in order.
#[inline(always)]
const fn is_serial<W: Sink>() -> bool {
    W::HAS_TAGS || W::HAS_BINS || size_of::<W::Partial>() > Teams::SLOT_BYTES
}

/// Checks that the iterations, of which there are some, cannot disturb each other.
#[inline(always)]
#[track_caller]
pub fn plan(sinks: &mut impl Sink, extent: Extent) {
    if let Err((array, conflict)) = sinks.plan(extent) {
        let conflict = conflict.text();
        panic!(
            "iterations cannot each own a part of `{array}`: {conflict}; use `shared({array})` to write at any index, \
             or `reduction(+: {array})` or `atomic({array})` to combine updates"
        );
    }
}

/// The builder refuses an instance of this function if the source or the sinks write or reduce a type with a pointer.
/// With `F`, the instance is this loop's own, and not a dependency's, which may have no bitcode.
#[inline(never)]
#[allow(clippy::extra_unused_type_parameters)]
fn holds_no_pointers<S, W, F>(_written: *const (S, W)) {}

/// How many threads share a loop. Below the team's size it is a power of two, by which a GPU can divide.
#[inline(always)]
fn sharers(size: u32, limit: u32) -> u32 {
    if limit >= size { size } else { 1 << (limit | 1).ilog2() }
}

/// Shows each array that the region writes, after the address of its element 0.
#[inline(always)]
fn each_array<S: Source, W: Sink, F>(region: &mut Region<S, W, F>, mut visit: impl FnMut(*mut u8, &ArrayBinding)) {
    region.bind(&mut |binding| match binding {
        Binding::Array(ArrayBinding { home: Home::Zeroed | Home::Locks, .. }) | Binding::Result(_) => {}
        // SAFETY: it is a field of the region.
        Binding::Array(array) => visit(unsafe { *array.pointer_at }, &array),
    });
}

/// Gives every thread's copy of a private array what the first thread has written to its own.
///
/// # Safety
/// The whole team of `size` calls it, with an array whose element 0 is at `start`.
#[inline(always)]
unsafe fn spread(size: u32, start: *mut u8, array: &ArrayBinding) {
    if team::is_private(start) {
        for offset in array.written.start.wrapping_mul(array.size)..array.written.end.wrapping_mul(array.size) {
            let (byte, mut word) = (start.wrapping_add(offset), Word::zeroed());
            // SAFETY: the byte is this thread's own, and is copied as it is.
            unsafe {
                word.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(byte, 1);
                word = team::broadcast(size, word);
                byte.copy_from_nonoverlapping(word.as_ptr().cast(), 1);
            }
        }
    }
}

/// Names the iteration `at` by the first variable of each loop.
#[inline(always)]
pub fn iteration<S: Source>(source: &S, at: Point) -> InnerIteration {
    let (mut leaves, mut values, mut leaf) = ([0; MAX_RANK], at.map(|position| position as u64), InnerIteration::LEAF);
    source.leaves(at, &mut |axis, value| {
        let fits =
            |value: &i128| (i64::MIN.into()..=u64::MAX.into()).contains(value) && leaf < InnerIteration::NEGATIVE;
        match value.filter(fits) {
            _ if leaves[axis] > InnerIteration::POSITION => {}
            Some(value) => {
                (leaves[axis], values[axis]) =
                    (leaf | if value < 0 { InnerIteration::NEGATIVE } else { 0 }, value as u64);
            }
            None => leaves[axis] = InnerIteration::POSITION,
        }
        leaf = leaf.saturating_add(1);
    });
    InnerIteration { number: 0, leaves, values }
}
