//! Parts that follow from an index of the form *offset + stride × loop variable + …*.

use super::lattice::{LIMIT, Lattice};
use super::{Conflict, Reach, Rule, refuse};
use crate::array::divisor::Divisor;
use crate::contract::geometry::{Extent, Point};
use crate::intrinsics;
use crate::source::Source;
use core::num::Wrapping;
use core::ops::Range;

/// What an iteration owns.
pub mod shape {
    /// One element for each written index.
    pub const ELEMENT: u8 = 0;
    /// A run of elements.
    pub const ROW: u8 = 1;
    /// For each written index, elements a pitch apart, all through the array.
    pub const LANE: u8 = 2;
}

/// An array's `N` written indices, without the terms that are computed inside an iteration.
pub struct Indices<const RANK: usize, const N: usize> {
    /// Their values in the first iteration.
    firsts: [isize; N],
    strides: [isize; RANK],
    same_strides: bool,
    /// A row's length or a lane's pitch.
    size: usize,
    /// Every iteration assigns each of them, and reads nothing.
    assigned: bool,
}

impl<const RANK: usize, const N: usize> Indices<RANK, N> {
    /// Evaluates `indices` at the first iteration and its neighbours: only at points that the loop visits.
    #[inline]
    pub fn sample<S: Source>(source: &S, indices: impl Fn(S::Counters) -> [Wrapping<isize>; N]) -> Self {
        const { assert!(RANK == S::RANK && N > 0) };
        let mut this = Self { firsts: [0; N], strides: [0; RANK], same_strides: true, size: 1, assigned: false };
        let extent = source.extent();
        if extent.count() == 0 {
            return this;
        }
        this.start_at(indices(source.counters([0; 4])));
        // Closures here would be compiled again for each region, and with them all that they are passed to.
        for axis in 0..RANK {
            if extent.0[axis] > 1 {
                let mut neighbour = [0; 4];
                neighbour[axis] = 1;
                this.step_to(axis, indices(source.counters(neighbour)));
            }
        }
        this
    }

    #[inline]
    fn start_at(&mut self, firsts: [Wrapping<isize>; N]) {
        self.firsts = firsts.map(|first| first.0);
    }

    #[inline]
    fn step_to(&mut self, axis: usize, next: [Wrapping<isize>; N]) {
        let stride = |k: usize| next[k].0.wrapping_sub(self.firsts[k]);
        self.same_strides &= (0..N).all(|k| stride(k) == stride(0));
        self.strides[axis] = stride(0);
    }

    /// Sets a row's length or a lane's pitch to the smallest of `factors`, evaluated in the first iteration.
    #[inline]
    pub fn sized<S: Source, const M: usize>(
        mut self,
        source: &S,
        factors: impl FnOnce(S::Counters) -> [Wrapping<isize>; M],
    ) -> Self {
        if source.extent().count() > 0 {
            self.size =
                factors(source.counters([0; 4])).iter().map(|factor| factor.0.unsigned_abs()).min().unwrap_or(1);
        }
        self
    }

    /// Sets a row's length to the smallest stride, for an index whose factors are hidden in a call.
    #[inline]
    pub fn sized_by_strides(mut self) -> Self {
        let strides = self.strides.iter().map(|stride| stride.unsigned_abs()).filter(|&stride| stride > 0);
        self.size = strides.min().unwrap_or(LIMIT / 2);
        self
    }

    /// Rounds each index's offset down to a multiple of the row's length, for an index that subtracts a term.
    #[inline]
    pub fn rounded_down<S: Source>(
        mut self,
        source: &S,
        offsets: impl FnOnce(S::Counters) -> [Wrapping<isize>; N],
    ) -> Self {
        if let (1.., Ok(size @ 1..)) = (source.extent().count(), isize::try_from(self.size)) {
            for (first, offset) in self.firsts.iter_mut().zip(offsets(source.counters([0; 4]))) {
                *first = first.wrapping_sub(offset.0.rem_euclid(size));
            }
        }
        self
    }

    /// Notes that every iteration assigns each index, and reads nothing of the array, as `Overwritten` confirms.
    #[inline]
    pub fn assigned(self) -> Self {
        Self { assigned: true, ..self }
    }
}

/// Up to so many written indices, each access compares its index with them all, in line.
const FEW: usize = 32;

/// The rule for [`Indices`].
///
/// The type holds the constants that let the optimiser remove the check. `STEP` is the innermost loop's stride, or 0
/// if that is not a constant. `OWN_READS` says that an iteration reads only what it owns.
pub struct Affine<const SHAPE: u8, const STEP: isize, const OWN_READS: bool, const RANK: usize, const N: usize> {
    indices: Indices<RANK, N>,
    lattice: Lattice<RANK>,
    /// How far the lowest part of an index lies below the first iteration's.
    descent: usize,
    /// The start and the length of a run that holds every part.
    hull: (usize, usize),
    /// The start and the length of a run that the first iteration owns all of. It may be empty.
    run: (usize, usize),
    /// A lane's pitch.
    pitch: Divisor,
}

impl<const SHAPE: u8, const STEP: isize, const OWN_READS: bool, const RANK: usize, const N: usize>
    Affine<SHAPE, STEP, OWN_READS, RANK, N>
{
    /// Nothing is checked until `plan`.
    #[inline]
    pub fn new(indices: Indices<RANK, N>) -> Self {
        Self { indices, lattice: Lattice::EMPTY, descent: 0, hull: (0, 0), run: (0, 0), pitch: Divisor::new(1) }
    }

    #[inline(always)]
    pub(super) fn width(&self) -> usize {
        if SHAPE == shape::ROW { self.indices.size } else { 1 }
    }

    /// Where the parts start in the first iteration. A row has one start.
    #[inline(always)]
    fn firsts(&self) -> &[isize] {
        if SHAPE == shape::ROW { &self.indices.firsts[..1] } else { &self.indices.firsts }
    }

    /// `index`, moved back to the first iteration. A loop at each of many accesses would make the build slow.
    #[inline(always)]
    fn relative(&self, [x, y, z, w]: Point, index: usize) -> usize {
        self.back::<3>(w, self.back::<2>(z, self.back::<1>(y, self.back::<0>(x, index))))
    }

    /// `index`, moved back by `steps` along one axis.
    #[inline(always)]
    fn back<const AXIS: usize>(&self, steps: usize, index: usize) -> usize {
        if const { AXIS >= RANK } {
            return index;
        }
        let stride = if const { AXIS == 0 && STEP != 0 } { STEP } else { self.indices.strides[AXIS] };
        index.wrapping_sub(steps.wrapping_mul(stride as usize))
    }

    #[inline(always)]
    pub(super) fn owns(&self, at: Point, index: usize, on_gpu: bool) -> bool {
        let relative = self.relative(at, index);
        if const { SHAPE == shape::ROW || N == 1 } {
            self.part_has(self.indices.firsts[0], relative, on_gpu)
        } else if const { N <= FEW } {
            self.any_part_has(relative, on_gpu)
        } else {
            relative.wrapping_sub(self.run.0) < self.run.1 || self.any_of_many_has(relative, on_gpu)
        }
    }

    /// Whether the first iteration's part that starts at `first` has an element.
    #[inline(always)]
    fn part_has(&self, first: isize, relative: usize, on_gpu: bool) -> bool {
        let offset = relative.wrapping_sub(first as usize);
        if const { SHAPE == shape::LANE } { self.pitch.remainder(offset, on_gpu) == 0 } else { offset < self.width() }
    }

    #[inline(never)]
    fn any_of_many_has(&self, relative: usize, on_gpu: bool) -> bool {
        self.any_part_has(relative, on_gpu)
    }

    #[inline(always)]
    fn any_part_has(&self, relative: usize, on_gpu: bool) -> bool {
        let (mut owned, mut number) = (false, 0);
        while number < N {
            owned |= self.part_has(self.indices.firsts[number], relative, on_gpu);
            number = number.wrapping_add(1);
        }
        owned
    }

    /// Whether `index` is the element that the written index `number` gives the iteration `at`.
    #[inline(always)]
    pub(super) fn is_element(&self, at: Point, index: usize, number: usize) -> bool {
        self.relative(at, index) == self.indices.firsts[number] as usize
    }

    #[inline(always)]
    fn outside_hull(&self, index: usize) -> bool {
        SHAPE != shape::LANE && index.wrapping_sub(self.hull.0) >= self.hull.1
    }

    #[inline(always)]
    pub(super) fn anyone_owns(&self, index: usize, on_gpu: bool) -> bool {
        let mut owned = false;
        for &first in self.firsts() {
            let offset = index.wrapping_sub(first as usize).wrapping_add(self.descent);
            let offset = if SHAPE == shape::LANE { self.pitch.remainder(offset, on_gpu) } else { offset };
            owned |= self.lattice.covers(offset, on_gpu);
        }
        owned
    }

    /// A run that holds what the first iteration owns, unless that is a lane.
    #[inline(always)]
    fn first_part(&self) -> Range<isize> {
        let (mut lowest, mut highest, mut number) = (self.indices.firsts[0], self.indices.firsts[0], 1);
        while number < N {
            (lowest, highest) = (lowest.min(self.indices.firsts[number]), highest.max(self.indices.firsts[number]));
            number = number.wrapping_add(1);
        }
        lowest..highest.wrapping_add_unsigned(self.width())
    }

    /// A run that holds the parts of the iterations up to `last`. A lane has none, nor has what overflows.
    #[inline(always)]
    pub(super) fn bounds(&self, last: Point) -> Option<Range<isize>> {
        if const { SHAPE == shape::LANE } {
            return None;
        }
        let Range { mut start, mut end } = self.first_part();
        let mut axis = 0;
        while axis < RANK {
            let moved = self.indices.strides[axis].checked_mul(last[axis].try_into().ok()?)?;
            (start, end) = (start.checked_add(moved.min(0))?, end.checked_add(moved.max(0))?);
            axis = axis.wrapping_add(1);
        }
        Some(start..end)
    }

    /// The steps from `at`, along the loops that it was `planned` for, to the iteration that owns `index`. If none
    /// does, they lead to any.
    #[inline]
    pub(super) fn steps_to_owner(&self, at: Point, index: usize, planned: Extent) -> Point {
        let strides = self.indices.strides;
        for &first in self.firsts() {
            let mut rest = self.relative(at, index).wrapping_sub(first as usize).wrapping_add(self.descent);
            rest = if SHAPE == shape::LANE { rest % self.pitch.value } else { rest };
            // The strides nest, so the largest that is left decides its own loop.
            let (mut steps, mut left) = ([0; 4], planned.0);
            while let Some(axis) = (0..RANK).filter(|&it| left[it] > 1).max_by_key(|&it| strides[it].unsigned_abs()) {
                let (stride, last) = (strides[axis].unsigned_abs().max(1), left[axis] - 1);
                let taken = (rest / stride).min(last);
                rest -= taken * stride;
                (steps[axis], left[axis]) = (if strides[axis] < 0 { last - taken } else { taken }, 1);
            }
            if rest < self.width() {
                return steps;
            }
        }
        [0; 4]
    }

    /// `extent` with one iteration for each loop that does not move the parts.
    #[inline(always)]
    pub(super) fn without_idle(&self, mut extent: Extent) -> Extent {
        (0..RANK).filter(|&axis| self.indices.strides[axis] == 0).for_each(|axis| extent.0[axis] = 1);
        extent
    }

    /// How far a part moves with each iteration of the outermost loop.
    #[inline(always)]
    pub(super) fn outer_stride(&self) -> isize {
        self.indices.strides[RANK - 1]
    }

    /// The least and the most that a loop moves the parts, of the loops that do.
    #[inline(always)]
    pub(super) fn stride_range(&self) -> [usize; 2] {
        let strides = self.indices.strides.iter().map(|stride| stride.unsigned_abs()).filter(|&stride| stride > 0);
        strides.fold([usize::MAX, 0], |[least, most], stride| [least.min(stride), most.max(stride)])
    }

    /// Moves all parts before they are planned, and gives the lowest start.
    #[inline(always)]
    pub(super) fn move_by(&mut self, distance: isize) -> isize {
        self.indices.firsts = self.indices.firsts.map(|first| first.wrapping_add(distance));
        self.indices.firsts.into_iter().fold(isize::MAX, isize::min)
    }

    /// Checks the parts of different indices against each other, and counts the distinct ones.
    #[inline]
    fn distinct_parts(&self) -> Result<usize, Conflict> {
        let firsts = self.firsts();
        let mut distinct = 0;
        for (k, first) in firsts.iter().enumerate() {
            let mut repeated = false;
            for distance in firsts[..k].iter().map(|earlier| earlier.abs_diff(*first)) {
                let wraps = SHAPE == shape::LANE && self.lattice.has_distance(self.pitch.value - distance);
                if distance != 0 && (wraps || self.lattice.has_distance(distance)) {
                    return Err(Conflict::Overlap);
                }
                repeated |= distance == 0;
            }
            distinct += usize::from(!repeated);
        }
        Ok(distinct)
    }

    /// A lane runs through the whole array, so this moves each lane's start, by whole pitches, to before element 0.
    #[inline]
    fn plan_lanes(&mut self) -> Result<(), Conflict> {
        let pitch = self.indices.size;
        if self.lattice.span > pitch {
            return Err(Conflict::Overlap);
        }
        self.indices.firsts = self.indices.firsts.map(|first| first.rem_euclid(pitch as isize) - 2 * pitch as isize);
        self.pitch = Divisor::new(pitch);
        Ok(())
    }
}

// SAFETY: `plan` proves that the parts are disjoint for the very strides, starts and width that `owns` uses, and
// keeps them small enough that wrapping cannot bring two together. Any other element is read only if no part has it.
unsafe impl<const SHAPE: u8, const STEP: isize, const OWN_READS: bool, const RANK: usize, const N: usize> Rule
    for Affine<SHAPE, STEP, OWN_READS, RANK, N>
{
    const IS_ONE_ELEMENT: bool = SHAPE == shape::ELEMENT && N == 1;

    #[inline]
    fn plan(&mut self, extent: Extent, len: usize) -> Result<Reach, Conflict> {
        let Indices { firsts, strides, same_strides, size, .. } = &mut self.indices;
        if !*same_strides {
            return Err(Conflict::DifferentStrides);
        }
        if *size >= LIMIT || len >= LIMIT || firsts.iter().any(|first| first.unsigned_abs() >= LIMIT) {
            return Err(Conflict::TooLarge);
        }
        if extent.0[RANK..].iter().any(|&count| count > 1) {
            return Err(Conflict::Overlap);
        }
        if STEP != 0 {
            strides[0] = STEP;
        }
        let (lowest, highest) =
            firsts.iter().fold((isize::MAX, isize::MIN), |(low, high), &f| (low.min(f), high.max(f)));
        match SHAPE {
            shape::ROW => *firsts = [lowest; N],
            // With a pitch of 0 the index stays at one element, which a lane longer than the array also does.
            shape::LANE if *size == 0 => *size = LIMIT - 1,
            _ => {}
        }
        let anywhere = |own: Range<usize>| if OWN_READS { own } else { 0..len };
        if self.width() == 0 {
            return Ok(Reach { touched: anywhere(0..0), ..Reach::default() });
        }

        let strides = self.indices.strides;
        self.lattice = Lattice::new(strides, &extent.0, self.width(), highest.max(0) as usize)?;
        let downwards = strides.iter().zip(extent.0).filter(|(stride, _)| **stride < 0);
        self.descent = downwards.map(|(stride, count)| stride.unsigned_abs() * (count - 1)).sum();
        if SHAPE == shape::LANE {
            self.plan_lanes()?;
            self.distinct_parts()?;
            return Ok(Reach::whole(len));
        }

        let start = lowest - self.descent as isize;
        let length = self.lattice.span + if SHAPE == shape::ROW { 0 } else { highest.abs_diff(lowest) };
        self.hull = (start as usize, length);
        let parts = self.distinct_parts()?;
        self.run = (lowest as usize, if parts == highest.abs_diff(lowest) + 1 { parts } else { 0 });
        let dense = parts.checked_mul(extent.count()) == Some(length);
        let clamp = |index: isize| index.clamp(0, len as isize) as usize;
        let written = clamp(start)..clamp(start + length as isize);
        let overwritten = SHAPE == shape::ELEMENT && OWN_READS && self.indices.assigned && dense;
        let outer = strides[RANK - 1].max(0) as usize;
        let in_order = OWN_READS && start >= 0 && length <= outer.saturating_mul(extent.0[RANK - 1]);
        let outer_stride = if in_order { outer } else { 0 };
        Ok(Reach { touched: anywhere(written.clone()), written, overwritten, outer_stride })
    }

    #[inline(always)]
    unsafe fn allows(&self, at: Point, index: usize, write: bool, on_gpu: bool) -> bool {
        if write || OWN_READS {
            return self.owns(at, index, on_gpu);
        }
        (self.owns(at, index, on_gpu) | self.outside_hull(index)) || {
            intrinsics::rare();
            !self.anyone_owns(index, on_gpu)
        }
    }

    #[inline(always)]
    fn surely_allows(&self, at: Point, range: &Range<usize>, write: bool) -> bool {
        let (hull_start, hull_length) = (self.hull.0 as isize, self.hull.1 as isize);
        let in_row = |index| self.relative(at, index).wrapping_sub(self.indices.firsts[0] as usize) < self.width();
        let own = SHAPE == shape::ROW && in_row(range.start) && in_row(range.end.wrapping_sub(1));
        let apart = range.end as isize <= hull_start || range.start as isize >= hull_start.wrapping_add(hull_length);
        own || (!write && !OWN_READS && SHAPE != shape::LANE && apart)
    }

    #[inline(always)]
    fn ends(&self, at: Point, len: usize) -> [usize; 2] {
        if const { SHAPE == shape::LANE } {
            return [0, len.wrapping_sub(1)];
        }
        let (moved, Range { start, end }) = (self.relative(at, 0).wrapping_neg(), self.first_part());
        let inside =
            |position: isize| position.wrapping_add_unsigned(moved).max(0).cast_unsigned().min(len.wrapping_sub(1));
        [inside(start), inside(end.wrapping_sub(1))]
    }

    #[cold]
    #[inline(always)]
    fn refuse(&self, at: Point, name: &'static str, _: usize, index: usize, write: bool) -> ! {
        let first = (self.indices.firsts[0] as usize).wrapping_sub(self.relative(at, 0)).cast_signed();
        if const { SHAPE == shape::LANE } {
            let (first, pitch) =
                (self.pitch.divide(first.cast_unsigned().wrapping_add(2 * self.pitch.value)).1, self.pitch.value);
            let others = if N > 1 { ", and likewise for its other written indices" } else { "" };
            refuse!(write, name, "{}", index, "the lane from `{name}[{}]` in steps of {}{}", first, pitch, others)
        } else if const { SHAPE == shape::ROW } {
            refuse!(
                write,
                name,
                "{}",
                index,
                "the row `{name}[{}..{}]`",
                first,
                first.wrapping_add_unsigned(self.width())
            )
        } else if const { N == 1 } {
            refuse!(write, name, "{}", index, "`{name}[{}]`", first)
        } else {
            refuse!(write, name, "{}", index, "`{name}[{}]`, and what its other written indices name", first)
        }
    }
}
