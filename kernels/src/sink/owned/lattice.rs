//! The points `stride[0] * k0 + stride[1] * k1 + ...` at which iterations' parts start.

use super::Conflict;

/// The bound on offsets, strides and lengths. Below it, wrapping arithmetic keeps different parts apart.
pub(super) const LIMIT: usize = 1 << (usize::BITS - 4);

/// Divides by multiplying, since a GPU has no instruction for it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Divisor {
    pub value: usize,
    /// `usize::MAX / value`.
    pub reciprocal: usize,
}

impl Divisor {
    #[inline]
    pub const fn new(value: usize) -> Self {
        Self { value, reciprocal: usize::MAX / value }
    }

    /// The quotient and the remainder.
    #[inline(always)]
    pub fn divide(self, dividend: usize) -> (usize, usize) {
        // The estimate is the quotient, or one less.
        let estimate = ((dividend as u128).wrapping_mul(self.reciprocal as u128) >> usize::BITS) as usize;
        let rest = dividend.wrapping_sub(estimate.wrapping_mul(self.value));
        if rest >= self.value { (estimate.wrapping_add(1), rest.wrapping_sub(self.value)) } else { (estimate, rest) }
    }
}

#[derive(Clone, Copy, Debug)]
struct Level {
    stride: Divisor,
    count: usize,
}

impl Level {
    /// A loop with one iteration, whose stride does not matter.
    const SINGLE: Self = Self { stride: Divisor::new(usize::MAX), count: 1 };
}

/// Nested strides, made positive, the largest first.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lattice<const RANK: usize> {
    levels: [Level; RANK],
    /// From the start of the first part to the end of the last.
    pub span: usize,
}

impl<const RANK: usize> Lattice<RANK> {
    pub const EMPTY: Self = Self { levels: [Level::SINGLE; RANK], span: 0 };

    /// Checks that parts of `width` elements, which is not 0, do not overlap.
    pub fn new(strides: [isize; RANK], counts: &[usize], width: usize) -> Result<Self, Conflict> {
        let mut levels = [Level::SINGLE; RANK];
        for (level, (stride, &count)) in levels.iter_mut().zip(strides.iter().zip(counts)) {
            match stride.unsigned_abs() {
                _ if count == 1 => {}
                0 => return Err(Conflict::Overlap),
                stride => *level = Level { stride: Divisor::new(stride), count },
            }
        }
        levels.sort_unstable_by_key(|level| core::cmp::Reverse(level.stride.value));
        let mut span = width;
        for Level { stride, count } in levels.iter().rev() {
            if stride.value < span {
                return Err(Conflict::Overlap);
            }
            span = stride.value.saturating_mul(count - 1).saturating_add(span);
        }
        if span < LIMIT { Ok(Self { levels, span }) } else { Err(Conflict::TooLarge) }
    }

    /// Whether the element at `offset` from the first part's start is in some part.
    #[inline]
    pub fn covers(&self, mut offset: usize, width: usize) -> bool {
        let mut inside = true;
        for level in &self.levels {
            let (step, rest) = level.stride.divide(offset);
            inside &= step < level.count;
            offset = rest;
        }
        inside && offset < width
    }

    /// Whether two of its points lie `distance` apart.
    pub fn has_distance(&self, distance: usize) -> bool {
        has_distance(&self.levels, distance)
    }
}

/// Whether two points of `levels` lie `distance` apart.
///
/// What the inner levels can add or take away is less than one stride, so each level has two steps to try.
fn has_distance(levels: &[Level], distance: usize) -> bool {
    let Some((Level { stride, count }, inner)) = levels.split_first() else { return distance == 0 };
    let (steps, rest) = stride.divide(distance);
    (steps < *count && has_distance(inner, rest)) || (steps < count - 1 && has_distance(inner, stride.value - rest))
}
