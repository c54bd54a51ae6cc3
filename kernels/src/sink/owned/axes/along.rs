//! What an iteration owns along each axis, as a list of the rules for one index.

use crate::contract::geometry::{Extent, MAX_RANK, Point};
use crate::sink::Conflict;
use crate::sink::owned::{Affine, Rule, shape};

/// The rule `R` for the component of one `AXIS`, and then the `Rest` of the list, which ends in `()`.
///
/// `LOOPS` has a bit for each loop that the component follows from, the innermost lowest. An axis that is not in the
/// list is owned whole.
pub struct Along<const AXIS: usize, const LOOPS: u8, R, Rest> {
    rule: R,
    /// The loops that this axis tells apart, given those that the earlier ones do.
    tells: Extent,
    rest: Rest,
}

impl<const AXIS: usize, const LOOPS: u8, R, Rest> Along<AXIS, LOOPS, R, Rest> {
    /// Nothing is checked until `plan`.
    #[inline(always)]
    pub fn new(rule: R, rest: Rest) -> Self {
        Self { rule, tells: Extent([1; MAX_RANK]), rest }
    }

    /// `values` for the component's loops, and `other` for the rest.
    #[inline(always)]
    fn only_own([x, y, z, w]: Point, other: usize) -> Point {
        let own = |bit: u8, value| if LOOPS & bit == 0 { other } else { value };
        [own(1, x), own(2, y), own(4, z), own(8, w)]
    }
}

/// A list of [`Along`]s. Each slice has an entry for every axis.
pub trait Parts: Sync {
    /// The loops that its components follow from.
    const LOOPS: u8;
    /// Whether some loop moves along two axes.
    const ARE_COUPLED: bool;
    /// The axis along which the innermost loop moves, or else 0.
    const FASTEST: usize;
    /// Whether an iteration owns one position along each axis of the list.
    const ARE_SINGLE: bool;
    /// How many axes the list has.
    const COUNT: usize;

    /// Checks each axis, and leaves a trip count of 1 in `untold` for the loops that it tells apart. If `may_overlap`, an
    /// axis need not tell any.
    fn plan(&mut self, untold: &mut Extent, shape: &[usize], may_overlap: bool) -> Result<(), Conflict>;

    /// Whether the iteration `at` owns an element.
    fn owns(&self, at: Point, components: &[usize], on_gpu: bool) -> bool;

    /// Whether each component is one that some iteration owns. No axis may overlap.
    fn covers(&self, components: &[usize], on_gpu: bool) -> bool;

    /// Whether some component lies outside the `start` and `end` that [`Self::bound`] gave.
    fn is_outside(components: &[usize], start: &[usize], end: &[usize]) -> bool;

    /// Moves `at`, from the first iteration, to the only one that may own an element.
    fn find(&self, components: &[usize], at: &mut Point);

    /// Narrows a box to the parts of the iterations up to `last`, and tells whether none starts below 0.
    fn bound(&self, last: Point, start: &mut [usize], end: &mut [usize]) -> bool;

    /// Notes `Rule::ends` for each axis.
    fn ends(&self, at: Point, shape: &[usize], first: &mut [usize], last: &mut [usize]);

    /// Notes how far a part moves with each iteration of the outermost loop. A step backwards wraps.
    fn outer_steps(&self, steps: &mut [usize]);

    /// The length of a run along `axis`, which is in the list.
    fn width(&self, axis: usize) -> usize;

    /// Moves whole multiples of each axis's pitch from its offsets to the next one's, after adding `carry`.
    fn carry(&mut self, pitches: &[usize], carry: isize);
}

impl Parts for () {
    const LOOPS: u8 = 0;
    const ARE_COUPLED: bool = false;
    const FASTEST: usize = 0;
    const ARE_SINGLE: bool = true;
    const COUNT: usize = 0;

    #[inline(always)]
    fn plan(&mut self, _: &mut Extent, _: &[usize], _: bool) -> Result<(), Conflict> {
        Ok(())
    }

    #[inline(always)]
    fn owns(&self, _: Point, _: &[usize], _: bool) -> bool {
        true
    }

    #[inline(always)]
    fn covers(&self, _: &[usize], _: bool) -> bool {
        true
    }

    #[inline(always)]
    fn is_outside(_: &[usize], _: &[usize], _: &[usize]) -> bool {
        false
    }

    #[inline(always)]
    fn find(&self, _: &[usize], _: &mut Point) {}

    #[inline(always)]
    fn bound(&self, _: Point, _: &mut [usize], _: &mut [usize]) -> bool {
        true
    }

    #[inline(always)]
    fn ends(&self, _: Point, _: &[usize], _: &mut [usize], _: &mut [usize]) {}

    #[inline(always)]
    fn outer_steps(&self, _: &mut [usize]) {}

    #[inline(always)]
    fn width(&self, _: usize) -> usize {
        usize::MAX
    }

    #[inline(always)]
    fn carry(&mut self, _: &[usize], _: isize) {}
}

impl<
    const AXIS: usize,
    const LOOPS: u8,
    const SHAPE: u8,
    const STEP: isize,
    const RANK: usize,
    const N: usize,
    Rest: Parts,
> Parts for Along<AXIS, LOOPS, Affine<SHAPE, STEP, true, RANK, N>, Rest>
{
    const LOOPS: u8 = LOOPS | Rest::LOOPS;
    const ARE_COUPLED: bool = Rest::ARE_COUPLED || LOOPS & Rest::LOOPS != 0;
    const FASTEST: usize = if LOOPS & 1 == 1 { AXIS } else { Rest::FASTEST };
    const ARE_SINGLE: bool = SHAPE == shape::ELEMENT && N == 1 && Rest::ARE_SINGLE;
    const COUNT: usize = 1 + Rest::COUNT;

    #[inline(always)]
    fn plan(&mut self, untold: &mut Extent, shape: &[usize], may_overlap: bool) -> Result<(), Conflict> {
        let mut own = Extent(Self::only_own(untold.0, 1));
        if may_overlap {
            own = self.rule.without_idle(own);
        }
        match self.rule.plan(own, shape[AXIS]) {
            Ok(_) => {
                let left = |number: usize| if own.0[number] == 1 { untold.0[number] } else { 1 };
                (self.tells, untold.0) = (own, [left(0), left(1), left(2), left(3)]);
            }
            Err(Conflict::Overlap) if may_overlap => {}
            Err(conflict) => return Err(conflict),
        }
        self.rest.plan(untold, shape, may_overlap)
    }

    #[inline(always)]
    fn owns(&self, at: Point, components: &[usize], on_gpu: bool) -> bool {
        self.rule.owns(Self::only_own(at, 0), components[AXIS], on_gpu) & self.rest.owns(at, components, on_gpu)
    }

    #[inline(always)]
    fn covers(&self, components: &[usize], on_gpu: bool) -> bool {
        self.rule.anyone_owns(components[AXIS], on_gpu) & self.rest.covers(components, on_gpu)
    }

    #[inline(always)]
    fn is_outside(components: &[usize], start: &[usize], end: &[usize]) -> bool {
        (components[AXIS].wrapping_sub(start[AXIS]) >= end[AXIS].wrapping_sub(start[AXIS]))
            | Rest::is_outside(components, start, end)
    }

    #[inline(always)]
    fn find(&self, components: &[usize], at: &mut Point) {
        let steps = self.rule.steps_to_owner(Self::only_own(*at, 0), components[AXIS], self.tells);
        at.iter_mut().zip(steps).for_each(|(position, steps)| *position += steps);
        self.rest.find(components, at);
    }

    #[inline(always)]
    fn bound(&self, last: Point, start: &mut [usize], end: &mut [usize]) -> bool {
        let own = self.rule.bounds(Self::only_own(last, 0));
        if let Some(own) = &own {
            let inside = |position: isize| (position.max(0) as usize).min(end[AXIS]);
            (start[AXIS], end[AXIS]) = (inside(own.start), inside(own.end));
        }
        self.rest.bound(last, start, end) & own.is_some_and(|own| own.start >= 0)
    }

    #[inline(always)]
    fn ends(&self, at: Point, shape: &[usize], first: &mut [usize], last: &mut [usize]) {
        [first[AXIS], last[AXIS]] = self.rule.ends(Self::only_own(at, 0), shape[AXIS]);
        self.rest.ends(at, shape, first, last);
    }

    #[inline(always)]
    fn outer_steps(&self, steps: &mut [usize]) {
        if LOOPS >> (RANK - 1) & 1 == 1 {
            steps[AXIS] = self.rule.outer_stride().cast_unsigned();
        }
        self.rest.outer_steps(steps);
    }

    #[inline(always)]
    fn width(&self, axis: usize) -> usize {
        if axis == AXIS { self.rule.width() } else { self.rest.width(axis) }
    }

    #[inline(always)]
    fn carry(&mut self, pitches: &[usize], carry: isize) {
        let start = self.rule.move_by(carry).max(0).cast_unsigned();
        let excess = if AXIS > 0 && start >= pitches[AXIS] { (start - start % pitches[AXIS]).cast_signed() } else { 0 };
        self.rule.move_by(-excess);
        self.rest.carry(pitches, excess);
    }
}
