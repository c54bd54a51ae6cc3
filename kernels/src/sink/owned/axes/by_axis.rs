//! An iteration owns every combination of the positions that it owns along each axis.

use super::along::Parts;
use super::{Access, AxesRule, BoxReach};
use crate::array::components::each_axis;
use crate::array::layout::{Layout, count};
use crate::contract::geometry::{Extent, MAX_RANK, Point};
use crate::intrinsics;
use crate::sink::Conflict;

/// The rule for an index of `K` components. `OWN_READS` says that an iteration reads only what it owns.
pub struct ByAxis<P, const OWN_READS: bool, const RANK: usize, const K: usize> {
    pub(super) parts: P,
    /// Every iteration assigns the written index, and reads nothing.
    assigned: bool,
    /// A box that holds every part.
    start: [usize; K],
    end: [usize; K],
}

impl<P: Parts, const OWN_READS: bool, const RANK: usize, const K: usize> ByAxis<P, OWN_READS, RANK, K> {
    /// Nothing is checked until `plan`. `assigned` is as `Indices::assigned` says.
    #[inline(always)]
    pub fn new(parts: P, assigned: bool) -> Self {
        Self { parts, assigned, start: [0; K], end: [0; K] }
    }

    /// Two iterations that share an element agree in the loops that the first axis tells apart, then in those that the
    /// second does, and so on. So they are one, if that leaves no loop.
    #[inline(always)]
    pub(super) fn plan_for(&mut self, extent: Extent, shape: [usize; K]) -> Result<BoxReach<K>, Conflict> {
        let mut untold = extent;
        self.parts.plan(&mut untold, &shape, P::ARE_COUPLED)?;
        let [x, y, z, w] = untold.0;
        if x | y | z | w != 1 {
            return Err(Conflict::Overlap);
        }
        let [x, y, z, w] = extent.0;
        let mut last = [x.wrapping_sub(1), y.wrapping_sub(1), z.wrapping_sub(1), w.wrapping_sub(1)];
        (self.start, self.end) = ([0; K], shape);
        let is_inside = self.parts.bound(last, &mut self.start, &mut self.end);
        let Self { start, end, .. } = *self;

        // Each iteration assigns another element of the box.
        let is_filled = count::<K>(each_axis(|axis| end[axis].saturating_sub(start[axis]))) == extent.count();
        let overwritten = self.assigned && OWN_READS && P::ARE_SINGLE && P::COUNT == K && is_filled;
        let (mut first_end, mut steps) = (shape, [0; K]);
        last[RANK - 1] = 0;
        self.parts.bound(last, &mut [0; K], &mut first_end);
        self.parts.outer_steps(&mut steps);
        let outer_steps = (OWN_READS && is_inside).then_some([first_end, steps]);
        Ok(BoxReach { start, end, reads_inside: OWN_READS, overwritten, outer_steps })
    }

    #[inline(always)]
    pub(super) fn admits(&self, at: Point, components: [usize; K], write: bool, on_gpu: bool) -> bool {
        let owns = self.parts.owns(at, &components, on_gpu);
        if write || OWN_READS {
            return owns;
        }
        (owns | P::is_outside(&components, &self.start, &self.end)) || {
            intrinsics::rare();
            !self.anyone_owns(components, on_gpu)
        }
    }

    #[inline(always)]
    fn anyone_owns(&self, components: [usize; K], on_gpu: bool) -> bool {
        if const { !P::ARE_COUPLED } {
            return self.parts.covers(&components, on_gpu);
        }
        let mut owner = [0; MAX_RANK];
        self.parts.find(&components, &mut owner);
        self.parts.owns(owner, &components, on_gpu)
    }

    /// As [`AxesRule::part`].
    #[inline(always)]
    pub(super) fn corners(&self, at: Point, shape: [usize; K]) -> [[usize; K]; 2] {
        let (mut first, mut last) = ([0; K], each_axis(|axis| shape[axis].wrapping_sub(1)));
        self.parts.ends(at, &shape, &mut first, &mut last);
        [first, last]
    }
}

// SAFETY: `plan_for` proves that the parts are disjoint. Any other element is read only if no iteration owns it.
unsafe impl<P: Parts, const OWN_READS: bool, const RANK: usize, const K: usize> AxesRule<K>
    for ByAxis<P, OWN_READS, RANK, K>
{
    const FASTEST: usize = P::FASTEST;

    #[inline(always)]
    fn plan<L: Layout<K>>(&mut self, extent: Extent, layout: &L) -> Result<BoxReach<K>, Conflict> {
        self.plan_for(extent, layout.shape())
    }

    #[inline(always)]
    unsafe fn allows<L: Layout<K>>(&self, _: &L, access: Access<'_, K>) -> bool {
        self.admits(access.at, access.components, access.write, access.on_gpu)
    }

    #[inline(always)]
    fn part<L: Layout<K>>(&self, layout: &L, at: Point) -> [[usize; K]; 2] {
        self.corners(at, layout.shape())
    }
}
