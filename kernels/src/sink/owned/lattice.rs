//! The points `stride[0] * k0 + stride[1] * k1 + ...` at which iterations' parts start.

use super::Conflict;
use crate::array::divisor::Divisor;

/// The bound on offsets, strides and lengths. Below it, wrapping arithmetic keeps different parts apart.
pub(super) const LIMIT: usize = 1 << (usize::BITS - 4);

#[derive(Clone, Copy, Debug)]
struct Level {
    stride: Divisor,
    count: usize,
    /// From the start of a step's first part to the end of its last.
    filled: usize,
}

/// Nested strides, made positive, the largest first.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lattice<const RANK: usize> {
    levels: [Level; RANK],
    /// From the start of the first part to the end of the last.
    pub span: usize,
    /// A multiple of the largest stride. Added to an element's offset, it leaves none negative.
    lift: usize,
}

impl<const RANK: usize> Lattice<RANK> {
    pub const EMPTY: Self =
        Self { levels: [Level { stride: Divisor::new(1), count: 1, filled: 0 }; RANK], span: 0, lift: 0 };

    /// Checks that parts of `width` elements, which is not 0, do not overlap. No first part starts above `highest`.
    #[inline]
    pub fn new(strides: [isize; RANK], counts: &[usize], width: usize, highest: usize) -> Result<Self, Conflict> {
        // The stride of a loop with one iteration does not matter, so it is the least that fits.
        let mut levels = [Level { stride: Divisor::new(width), count: 1, filled: 0 }; RANK];
        for (level, (stride, &count)) in levels.iter_mut().zip(strides.iter().zip(counts)) {
            match stride.unsigned_abs() {
                _ if count == 1 => {}
                0 => return Err(Conflict::Overlap),
                stride => *level = Level { stride: Divisor::new(stride), count, filled: 0 },
            }
        }
        // With its fixed steps, this sort dissolves where an inner loop's strides are constants.
        let key = |level: Level| (level.stride.value, level.count);
        for _ in 1..RANK {
            for slot in 1..RANK {
                if key(levels[slot - 1]) < key(levels[slot]) {
                    levels.swap(slot - 1, slot);
                }
            }
        }
        let mut span = width;
        for Level { stride, count, filled } in levels.iter_mut().rev() {
            if stride.value < span {
                return Err(Conflict::Overlap);
            }
            *filled = span;
            span = stride.value.saturating_mul(*count - 1).saturating_add(span);
        }
        if span >= LIMIT {
            return Err(Conflict::TooLarge);
        }
        Ok(Self { levels, span, lift: highest.next_multiple_of(levels[0].stride.value) })
    }

    /// Whether the element at `offset` from the first part's start is in some part.
    ///
    /// With no branch and no negative dividend, a precheck can show that a loop stays in the gaps between parts.
    #[inline(always)]
    pub fn covers(&self, offset: usize, on_gpu: bool) -> bool {
        let (mut inside, mut rest) = (offset < self.span, offset.wrapping_add(self.lift));
        for level in &self.levels {
            rest = level.stride.remainder(rest, on_gpu);
            inside &= rest < level.filled;
        }
        inside
    }

    /// Whether two of its points lie `distance` apart.
    ///
    /// What the inner levels can add or take away is less than one stride, so each level has two steps to try.
    #[inline]
    pub fn has_distance(&self, distance: usize) -> bool {
        let mut found = false;
        for overshoots in 0..1u32 << RANK {
            let (mut rest, mut fits) = (distance, true);
            for (number, Level { stride, count, .. }) in self.levels.iter().enumerate() {
                let (steps, left) = (rest / stride.value, rest % stride.value);
                let overshoots = overshoots >> number & 1 == 1;
                fits &= steps < count - usize::from(overshoots);
                rest = if overshoots { stride.value - left } else { left };
            }
            found |= fits && rest == 0;
        }
        found
    }
}
