//! Which iterations of an inner loop each thread of the team takes.
//!
//! A single loop is dealt out in turn. Under `collapse` the threads lie in rows, and each takes a column at a time. Its
//! indices then move by fixed steps, so that their checks can leave the loop.

use crate::contract::geometry::{Extent, Point};
use crate::intrinsics::team;

/// A loop with fewer iterations can count in 32 bits.
pub(super) const NARROW: usize = 1 << 31;

/// Visits all points of an extent of this `rank`, which is not empty.
#[inline(always)]
pub(super) fn walk_in_order(extent: Extent, rank: usize, run: &mut impl FnMut(Point)) {
    Steps::<false> { first: 0, step: 1, reach: extent.count().wrapping_sub(1), is_power_of_two: true }
        .visit(extent, rank, run);
}

/// Visits the points of thread number `member`, which is below `sharers`. That is a power of two, unless it is the
/// grid's size. With `IS_NARROW`, the extent has fewer points than [`NARROW`].
#[inline(always)]
pub(super) fn walk<const IS_NARROW: bool>(
    extent: Extent,
    rank: usize,
    member: u32,
    sharers: u32,
    run: &mut impl FnMut(Point),
) {
    let [width, y, z, w] = extent.0;
    if rank == 1 {
        if let Some(steps) = Steps::<IS_NARROW>::below(width, member, sharers, !team::is_grid()) {
            steps.visit(extent, 1, run);
        }
        return;
    }
    let across = width.min(sharers as usize).max(1) as u32;
    let (column, row, down) = (member % across, member / across, sharers / across);
    let columns = Steps::<IS_NARROW>::below(width, column, across, false).filter(|_| row < down);
    let rows = Steps::<IS_NARROW>::below(y.wrapping_mul(z).wrapping_mul(w), row, down, false);
    if let (Some(columns), Some(rows)) = (columns, rows) {
        columns.visit(extent, 1, &mut |[x, ..]: Point| {
            rows.visit(Extent([y, z, w, 1]), rank.wrapping_sub(1), &mut |[y, z, w, _]: Point| run([x, y, z, w]));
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

    /// Visits the points with these numbers, in an extent of this `rank`.
    #[inline(always)]
    fn visit(self, extent: Extent, rank: usize, run: &mut impl FnMut(Point)) {
        let (mut at, step) = (point(extent, rank, self.first), point(extent, rank, self.step));
        // Checks can leave a loop only if it counts its trips, but that may take a division.
        let later = match self.is_power_of_two {
            true => self.reach.wrapping_shr((self.step as u32).trailing_zeros()),
            false => self.reach / self.step.max(1),
        };
        let (count, mut trip, mut left) = (later.wrapping_add(1) as u32, 0u32, self.reach);
        loop {
            run([if IS_NARROW { team::position(at[0]) } else { at[0] }, at[1], at[2], at[3]]);
            let is_last = if IS_NARROW { trip.wrapping_add(1) == count } else { left < self.step };
            // With anything after the exit, LLVM would rotate the loop about a check, which could then not leave it.
            (at, trip, left) = (advance(extent, rank, at, step), trip.wrapping_add(1), left.wrapping_sub(self.step));
            if is_last {
                return;
            }
        }
    }
}

/// The point of the iteration with this number. Its outermost position may lie beyond the extent.
#[inline(always)]
pub(crate) fn point(extent: Extent, rank: usize, number: usize) -> Point {
    let mut rest = number;
    let mut digit = |axis: usize| {
        let base = extent.0[axis].max(1);
        let (digit, above) = if axis.wrapping_add(1) < rank { (rest % base, rest / base) } else { (rest, 0) };
        rest = above;
        digit
    };
    [digit(0), digit(1), digit(2), digit(3)]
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
