//! Which iterations of an inner loop each thread of the team takes.
//!
//! A single loop is dealt out in turn. Under `collapse` the threads lie in rows, and each takes a column at a time. Its
//! indices then move by fixed steps, so that their checks can leave the loop.

use crate::contract::geometry::{Extent, Point};
use crate::intrinsics::team;
use crate::source::Source;

/// A loop with fewer iterations can count in 32 bits.
pub(super) const NARROW: usize = 1 << 31;

/// Visits all points of an extent of `S`, which is not empty.
#[inline(always)]
pub(super) fn walk_in_order<S: Source>(extent: Extent, run: &mut impl FnMut(Point)) {
    Steps::<false> { first: 0, step: 1, reach: extent.count().wrapping_sub(1), is_power_of_two: true }
        .start(extent, S::RANK)
        .visit(run);
}

/// Visits the points of thread number `member`, which is below `sharers`. That is a power of two, unless it is the
/// grid's size. With `IS_NARROW`, the extent has fewer points than [`NARROW`].
#[inline(always)]
pub(super) fn walk<S: Source, const IS_NARROW: bool>(
    extent: Extent,
    member: u32,
    sharers: u32,
    run: &mut impl FnMut(Point),
) {
    let [width, y, z, w] = extent.0;
    if const { S::RANK == 1 } {
        if let Some(steps) = Steps::<IS_NARROW>::below(width, member, sharers, !team::is_grid()) {
            steps.start(extent, 1).visit(run);
        }
        return;
    }
    // Shown a power of two, the optimiser has shifts for the divisions below wherever the width is one too.
    let sharers = if team::is_grid() { sharers } else { 1u32.wrapping_shl(sharers.trailing_zeros()) };
    let across = (width.min(u32::MAX as usize) as u32).min(sharers).max(1);
    let (column, row, down) = (member % across, member / across, sharers / across);
    let columns = Steps::<IS_NARROW>::below(width, column, across, false).filter(|_| row < down);
    let rows = Steps::<IS_NARROW>::below(y.wrapping_mul(z).wrapping_mul(w), row, down, false);
    if let (Some(columns), Some(rows)) = (columns, rows) {
        columns.start(extent, 1).visit(&mut |[x, ..]: Point| {
            let rows = rows.start(Extent([y, z, w, 1]), S::RANK.wrapping_sub(1));
            rows.visit(&mut |[y, z, w, _]: Point| run([x, y, z, w]));
        });
    }
}

/// Numbers that are a step apart, at least one.
#[derive(Clone, Copy)]
struct Steps<const IS_NARROW: bool> {
    first: usize,
    step: usize,
    /// How far the last may lie beyond the first.
    reach: usize,
    is_power_of_two: bool,
}

impl<const IS_NARROW: bool> Steps<IS_NARROW> {
    /// Lets the optimiser compute with fewer bits.
    #[inline(always)]
    fn cut(number: usize) -> usize {
        if IS_NARROW { number as u32 as usize } else { number }
    }

    #[inline(always)]
    fn below(end: usize, first: u32, step: u32, is_power_of_two: bool) -> Option<Self> {
        if Self::cut(end) <= first as usize {
            return None;
        }
        let reach = Self::cut(end.wrapping_sub(first as usize).wrapping_sub(1));
        Some(Self { first: first as usize, step: step as usize, reach, is_power_of_two })
    }

    /// Starts on the points with these numbers, in an extent of this `rank`.
    #[inline(always)]
    fn start(self, extent: Extent, rank: usize) -> Walk<IS_NARROW> {
        let (at, step) = (extent.nth(rank, self.first), extent.nth(rank, self.step));
        // Checks can leave a loop only if it counts its trips, but that may take a division.
        let later = match self.is_power_of_two {
            true => self.reach.wrapping_shr((self.step as u32).trailing_zeros()),
            false => self.reach / self.step.max(1),
        };
        Walk { steps: self, extent, rank, at, step, trip: 0, trips: later.wrapping_add(1) as u32 }
    }
}

/// A thread's way through its points. Only `visit` is compiled again for each loop.
struct Walk<const IS_NARROW: bool> {
    /// Its `reach` counts from the present point.
    steps: Steps<IS_NARROW>,
    extent: Extent,
    rank: usize,
    at: Point,
    step: Point,
    trip: u32,
    trips: u32,
}

impl<const IS_NARROW: bool> Walk<IS_NARROW> {
    #[inline(always)]
    fn visit(mut self, run: &mut impl FnMut(Point)) {
        loop {
            run(self.point());
            // With anything after the exit, LLVM would rotate the loop about a check, which could then not leave it.
            if !self.move_on() {
                return;
            }
        }
    }

    #[inline(always)]
    fn point(&self) -> Point {
        let [x, y, z, w] = self.at;
        [if IS_NARROW { team::position(x) } else { x }, y, z, w]
    }

    /// Tells whether there is another point.
    #[inline(always)]
    fn move_on(&mut self) -> bool {
        let Steps { reach, step, .. } = self.steps;
        self.trip = self.trip.wrapping_add(1);
        let is_last = if IS_NARROW { self.trip == self.trips } else { reach < step };
        (self.at, self.steps.reach) = (advance(self.extent, self.rank, self.at, self.step), reach.wrapping_sub(step));
        !is_last
    }
}

/// The sum of two points, with carries, which spares each iteration its divisions.
#[inline(always)]
fn advance(extent: Extent, rank: usize, at: Point, step: Point) -> Point {
    let mut carry = false;
    let mut digit = |axis: usize| {
        let sum = at[axis].wrapping_add(step[axis]).wrapping_add(carry.into());
        carry = axis.wrapping_add(1) < rank && sum >= extent.0[axis];
        if carry { sum.wrapping_sub(extent.0[axis]) } else { sum }
    };
    [digit(0), digit(1), digit(2), digit(3)]
}
