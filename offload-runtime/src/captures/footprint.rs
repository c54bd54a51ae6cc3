//! Which bytes a strided view's elements take. Those between them may be another thread's, so no copy touches them.

use std::ops::Range;

/// The bytes of a view, counted from its lowest. It consists of *runs*, which are equally long.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Footprint {
    run: usize,
    /// How the runs repeat, by ascending stride.
    levels: Vec<Level>,
    /// How far the element whose components are all 0 lies from the lowest.
    first: usize,
    /// The byte at which a copy starts.
    skipped: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Level {
    stride: usize,
    count: usize,
}

impl Level {
    /// From the start of its first repetition to that of its last.
    fn reach(&self) -> usize {
        (self.count - 1) * self.stride
    }
}

impl Footprint {
    /// That of a live view, from the length of each axis and its stride in elements. `None` if it takes no bytes.
    pub fn new(element_size: usize, axes: impl Iterator<Item = (usize, isize)> + Clone) -> Option<Self> {
        if element_size == 0 || axes.clone().any(|(len, _)| len == 0) {
            return None;
        }
        let (mut first, mut levels) = (0, Vec::new());
        // An axis of length 1 may have any stride, even one whose bytes overflow.
        for (count, stride) in axes.filter(|&(len, stride)| len > 1 && stride != 0) {
            let level = Level { stride: stride.unsigned_abs() * element_size, count };
            first += if stride < 0 { level.reach() } else { 0 };
            levels.push(level);
        }
        levels.sort_unstable_by_key(|level| level.stride);
        let mut run = element_size;
        levels.retain(|level| {
            let joins = level.stride <= run;
            run += if joins { level.reach() } else { 0 };
            !joins
        });
        // This keeps overlapping axes, as windows have, from visiting a run many times.
        levels.dedup_by(|outer, inner| {
            let joins = outer.stride.is_multiple_of(inner.stride) && outer.stride / inner.stride <= inner.count;
            inner.count += if joins { outer.reach() / inner.stride } else { 0 };
            joins
        });
        Some(Self { run, levels, first, skipped: 0 })
    }

    /// The bytes from the lowest to the end of the highest element.
    pub fn hull(&self) -> usize {
        self.span(&self.levels)
    }

    /// Where the element whose components are all 0 is.
    pub fn first(&self) -> usize {
        self.first
    }

    pub fn has_gaps(&self) -> bool {
        !self.levels.is_empty()
    }

    /// The same for copies that start so many bytes later.
    pub fn skip(&self, bytes: usize) -> Self {
        Self { skipped: self.skipped + bytes, ..self.clone() }
    }

    /// Copies those of so many `bytes` that belong to elements, and touches no others on either side.
    ///
    /// # Safety
    /// Those bytes are readable at `from` and writable at `to`, and the two do not overlap.
    pub unsafe fn copy(&self, from: *const u8, to: *mut u8, bytes: usize) {
        self.for_each_run(&self.levels, 0, &(self.skipped..self.skipped + bytes), &mut |run| {
            let at = run.start - self.skipped;
            // SAFETY: the run belongs to elements, and lies within `bytes`.
            let copy = |len| unsafe { to.wrapping_add(at).copy_from_nonoverlapping(from.wrapping_add(at), len) };
            // A constant length spares single numbers a call.
            match run.len() {
                4 => copy(4),
                8 => copy(8),
                len => copy(len),
            }
        });
    }

    fn span(&self, levels: &[Level]) -> usize {
        self.run + levels.iter().map(Level::reach).sum::<usize>()
    }

    /// Visits what lies in `window` of the runs that `levels` make from `start` on.
    fn for_each_run(
        &self,
        levels: &[Level],
        start: usize,
        window: &Range<usize>,
        visit: &mut impl FnMut(Range<usize>),
    ) {
        let clip = |start: usize| start.max(window.start)..(start + self.run).min(window.end);
        let Some((&Level { stride, count }, inner)) = levels.split_last() else {
            return Some(clip(start)).filter(|run| !run.is_empty()).into_iter().for_each(visit);
        };
        let from = (window.start + 1).saturating_sub(start + self.span(inner)).div_ceil(stride);
        let to = window.end.saturating_sub(start).div_ceil(stride).min(count);
        let starts = (from..to).map(|k| start + k * stride);
        match inner {
            [] => starts.map(clip).for_each(visit),
            _ => starts.for_each(|start| self.for_each_run(inner, start, window, visit)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_moves_the_bytes_of_the_elements_and_no_others() {
        let mut state = 0x2545_f491_4f6c_dd1d_u64;
        let mut below = |bound: usize| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 33) as usize % bound
        };
        let mut with_gaps = 0;
        for _ in 0..20_000 {
            let (size, widest) = ([1, 3, 4, 8][below(4)], [3, 8, 40][below(3)]);
            let axes: Vec<_> = (0..below(5))
                .map(|_| (below(5) + below(2), below(2 * widest + 1) as isize - widest as isize))
                .collect();
            let offsets = axes.iter().fold(vec![0], |offsets: Vec<isize>, &(len, stride)| {
                offsets.iter().flat_map(|offset| (0..len as isize).map(move |k| offset + k * stride)).collect()
            });
            let footprint = Footprint::new(size, axes.iter().copied());
            assert_eq!(footprint.is_none(), offsets.is_empty(), "{axes:?}");
            let Some(footprint) = footprint else { continue };

            let (lowest, highest) = (offsets.iter().min().unwrap(), offsets.iter().max().unwrap());
            let mut taken = vec![0u8; (highest - lowest + 1) as usize * size];
            offsets.iter().for_each(|offset| taken[(offset - lowest) as usize * size..][..size].fill(1));
            assert_eq!((footprint.hull(), footprint.first()), (taken.len(), lowest.unsigned_abs() * size), "{axes:?}");
            assert!(footprint.has_gaps() || !taken.contains(&0), "{axes:?}");
            with_gaps += usize::from(footprint.has_gaps());

            let start = below(taken.len()) * below(2);
            let end = taken.len() - below(taken.len() - start + 1) * below(2);
            let from: Vec<u8> = (0..taken.len()).map(|at| (at % 255 + 1) as u8).collect();
            let mut to = vec![0; taken.len()];
            let rest = footprint.skip(start / 2).skip(start - start / 2);
            // SAFETY: both hold the hull.
            unsafe { rest.copy(from.as_ptr().add(start), to.as_mut_ptr().add(start), end - start) };
            let expected = (0..taken.len()).map(|at| from[at] * taken[at] * u8::from((start..end).contains(&at)));
            assert_eq!(to, expected.collect::<Vec<_>>(), "{axes:?} of {size} bytes, {start}..{end}");
        }
        assert!(with_gaps > 5000);
    }

    #[test]
    fn axes_that_tile_or_overlap_are_joined() {
        let levels = |axes: &[(usize, isize)]| Footprint::new(4, axes.iter().copied()).unwrap().levels.len();
        assert_eq!(levels(&[(5, 1), (1, isize::MIN), (7, 0), (3, -20), (4, 5)]), 0);
        assert_eq!(levels(&[(1000, 2), (1000, 2), (9, 40)]), 1);
    }
}
