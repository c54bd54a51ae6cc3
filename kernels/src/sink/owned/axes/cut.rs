//! Tiles of a flat array, whose index is `(..) * n + ..`.
//!
//! The first component is the index itself, and each later one its remainder by a pitch. A precheck can follow those,
//! unlike a quotient.
//!
//! `b * size + (j * 4 + e) * n + f` is spelt like a tile, but is a row of `4 * n`. Only the values tell the two apart.

use super::ByAxis;
use super::along::Parts;
use crate::array::components::each_axis;
use crate::array::divisor::Divisor;
use crate::contract::binding::Reach;
use crate::contract::geometry::{Extent, Point};
use crate::sink::Conflict;
use crate::sink::owned::lattice::LIMIT;
use crate::sink::owned::{Affine, Rule, refuse, shape};
use crate::source::Source;
use core::num::Wrapping;
use core::ops::Range;

/// The rule for an index with `K` sides. Its list `P` runs from the last axis to the first.
pub struct Cut<P, R, const RANK: usize, const K: usize> {
    rule: ByAxis<P, false, RANK, K>,
    /// The first has no use.
    pitches: [Divisor; K],
    /// The rule for the whole index, and whether that holds in place of the tiles.
    row: R,
    is_row: bool,
}

type Row<const STEP: isize, const OWN_READS: bool, const RANK: usize, const N: usize> =
    Affine<{ shape::ROW }, STEP, OWN_READS, RANK, N>;

impl<P: Parts, const STEP: isize, const OWN_READS: bool, const RANK: usize, const N: usize, const K: usize>
    Cut<P, Row<STEP, OWN_READS, RANK, N>, RANK, K>
{
    /// Evaluates `pitches` in the first iteration.
    #[inline(always)]
    pub fn new<S: Source>(
        parts: P,
        row: Row<STEP, OWN_READS, RANK, N>,
        source: &S,
        pitches: impl FnOnce(S::Counters) -> [Wrapping<isize>; K],
    ) -> Self {
        let mut this = Self { rule: ByAxis::new(parts, false), pitches: [Divisor::new(1); K], row, is_row: false };
        if source.extent().count() > 0 {
            let pitches = pitches(source.counters([0; 4]));
            let pitches: [usize; K] = each_axis(|axis| pitches[axis].0.unsigned_abs().clamp(1, LIMIT - 1));
            this.rule.parts.carry(&pitches, 0);
            this.pitches = pitches.map(Divisor::new);
        }
        this
    }

    #[inline(always)]
    fn shape(&self, len: usize) -> [usize; K] {
        each_axis(|axis| if axis == 0 { len } else { self.pitches[axis].value })
    }

    /// Whether a row holds all that a tile would, or else the second tile would start beyond the cut.
    #[inline(always)]
    fn suits_rows(&self) -> bool {
        let (width, pitch, [least, most]) = (self.row.width(), self.pitches[1].value, self.row.stride_range());
        // A loop over `0..n / 32 + 1` has such a tile if `n` is 32.
        let may_be_spare = width == pitch && most > least;
        width >= self.rule.parts.width(0) || (width >= pitch && width == least && !may_be_spare)
    }
}

// SAFETY: an element has one set of components, which `ByAxis` shares out. The first is its index. Of the two
// rules, the one that `plan` has proved decides every access.
unsafe impl<P: Parts, const STEP: isize, const OWN_READS: bool, const RANK: usize, const N: usize, const K: usize> Rule
    for Cut<P, Row<STEP, OWN_READS, RANK, N>, RANK, K>
{
    #[inline(always)]
    fn plan(&mut self, extent: Extent, len: usize) -> Result<Reach, Conflict> {
        let rows = if self.suits_rows() { Rule::plan(&mut self.row, extent, len).ok() } else { None };
        self.is_row = rows.is_some();
        if let Some(reach) = rows {
            return Ok(reach);
        }
        let reach = self.rule.plan_for(extent, self.shape(len))?;
        Ok(Reach { written: reach.start[0]..reach.end[0], ..Reach::whole(len) })
    }

    #[inline(always)]
    unsafe fn allows(&self, at: Point, index: usize, write: bool, on_gpu: bool) -> bool {
        if self.is_row {
            // SAFETY: it is planned, for the same length.
            return unsafe { Rule::allows(&self.row, at, index, write, on_gpu) };
        }
        let components = each_axis(|axis| if axis == 0 { index } else { self.pitches[axis].remainder(index, on_gpu) });
        self.rule.admits(at, components, write, on_gpu)
    }

    #[inline(always)]
    fn surely_allows(&self, at: Point, range: &Range<usize>, write: bool) -> bool {
        self.is_row && self.row.surely_allows(at, range, write)
    }

    #[inline(always)]
    fn ends(&self, at: Point, len: usize) -> [usize; 2] {
        if self.is_row {
            return self.row.ends(at, len);
        }
        let [start, end] = self.rule.corners(at, self.shape(len));
        let (mut first, mut last) = (start[0], end[0]);
        for axis in 1..K {
            first = first.wrapping_add(start[axis]);
            last = last.wrapping_add(end[axis]).wrapping_sub(self.pitches[axis].value.wrapping_sub(1));
        }
        [first, last]
    }

    #[inline(always)]
    fn refuse(&self, at: Point, name: &'static str, len: usize, index: usize, write: bool) -> ! {
        let [first, last] = self.ends(at, len);
        refuse!(write, name, "{}", index, "the tile from `{name}[{}]` to `{name}[{}]`", first, last)
    }
}
