//! The loop over one chunk's iterations, in a form that the optimiser can vectorise.

use super::hints::{Hints, NoAliasHint, owned_pointer};
use offload_kernels::contract::geometry::{Extent, Point};
use offload_kernels::region::{Body, Region, ThreadCopy};
use offload_kernels::sink::{Block, Sink};
use offload_kernels::source::Source;
use std::ops::Range;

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

/// Runs consecutive iterations, and gives what they have reduced. If one panics, `failed_at` says which.
///
/// # Safety
/// The region is planned and bound, the block is open, and no other call has any of these iterations. `hints` are
/// those of this region and these iterations.
#[inline]
pub(super) unsafe fn iterate<S: Source, W: Sink, F: Body<S, W>>(
    region: &Region<S, W, F>,
    hints: Option<&Hints>,
    iterations: &Range<usize>,
    block: Block<'_>,
    failed_at: &mut Option<Point>,
) -> W::Partial {
    // SAFETY: each hint is a part of an array that only these iterations touch, so it can be borrowed exclusively.
    unsafe {
        let Some(Hints { parts, starts }) = hints else { return without_hints(region, iterations, block, failed_at) };
        let [a, b, c, d, e, f] = parts.map(|part| &mut *part);
        with_hints(a, b, c, d, e, f, starts, region, iterations, block, failed_at)
    }
}

/// # Safety
/// As for [`iterate`], whose hints the first seven arguments are.
#[inline(never)]
#[expect(clippy::too_many_arguments, reason = "only a parameter of its own is known not to alias")]
unsafe fn with_hints<S: Source, W: Sink, F: Body<S, W>>(
    a: &mut NoAliasHint,
    b: &mut NoAliasHint,
    c: &mut NoAliasHint,
    d: &mut NoAliasHint,
    e: &mut NoAliasHint,
    f: &mut NoAliasHint,
    starts: &[usize; Hints::MOST],
    original: &Region<S, W, F>,
    iterations: &Range<usize>,
    block: Block<'_>,
    failed_at: &mut Option<Point>,
) -> W::Partial {
    // SAFETY: the copy ends with this function.
    let mut region = unsafe { original.for_thread() };
    let (parts, mut next) = ([a, b, c, d, e, f].map(|part| part.as_mut_ptr()), 0);
    region.bind(&mut |binding| {
        if let Some((pointer_at, part)) = owned_pointer(&binding).zip(parts.get(next)) {
            // SAFETY: it is a field of the copy. It keeps its address, and now reaches the elements through the hint.
            unsafe { *pointer_at = part.cast::<u8>().wrapping_sub(starts[next]) };
            next += 1;
        }
    });
    // SAFETY: the iterations touch only the hints' parts of those arrays, and are this call's alone.
    unsafe { run_rows::<S, W, F>(&region, iterations, block, failed_at) }
}

/// # Safety
/// As for [`iterate`].
#[inline(never)]
unsafe fn without_hints<S: Source, W: Sink, F: Body<S, W>>(
    original: &Region<S, W, F>,
    iterations: &Range<usize>,
    block: Block<'_>,
    failed_at: &mut Option<Point>,
) -> W::Partial {
    // SAFETY: the copy ends with this function, and the iterations are this call's alone.
    unsafe { run_rows::<S, W, F>(&original.for_thread(), iterations, block, failed_at) }
}

/// # Safety
/// As for [`iterate`].
// A build that does not optimise gains nothing from the hints, and is spared a second copy of the body.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn run_rows<S: Source, W: Sink, F: Body<S, W>>(
    region: &ThreadCopy<'_, S, W, F>,
    iterations: &Range<usize>,
    block: Block<'_>,
    failed_at: &mut Option<Point>,
) -> W::Partial {
    // SAFETY: the conditions are the same.
    unsafe { walk::<S, W, F>(region, iterations, Block { touches: None, on_gpu: false, ..block }, failed_at) }
}

/// # Safety
/// As for [`iterate`].
#[inline(always)]
pub(super) unsafe fn walk<S: Source, W: Sink, F: Body<S, W>>(
    region: &ThreadCopy<'_, S, W, F>,
    iterations: &Range<usize>,
    block: Block<'_>,
    failed_at: &mut Option<Point>,
) -> W::Partial {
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
            // SAFETY: the point is one of this call's iterations, and comes up once.
            unsafe { region.run(progress.at, &mut partial, block) };
            progress.at[0] += 1;
            if progress.at[0] == row.end || W::is_primed(&partial) {
                break;
            }
        }
        if W::is_primed(&partial) {
            for x in progress.at[0]..row.end {
                progress.at[0] = x;
                // SAFETY: the point is one of this call's iterations, and comes up once.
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
