//! Reading and writing a box of a `Grid`.

use super::Grid;
use crate::model::part::Part;
use std::ops::Range;

impl<T: Copy, const N: usize> Grid<T, N> {
    /// The box with these ranges on its axes. Only it moves, and the GPU's copy stays fresh.
    ///
    /// # Panics
    /// If a range ends before it starts, or beyond its axis.
    ///
    /// ```
    /// use offload::Grid;
    ///
    /// let u = Grid::from_fn([3, 4], |[j, i]| 10 * j + i);
    /// assert_eq!(u.read([0..3, 1..2]), Grid::new([3, 1], vec![1, 11, 21]));
    /// ```
    #[track_caller]
    pub fn read(&self, ranges: [Range<usize>; N]) -> Self {
        for (axis, Range { start, end }) in ranges.iter().enumerate() {
            assert!(start <= end, "the box starts at {start} but ends at {end} on axis {axis}");
        }
        let (at, shape) = (ranges.each_ref().map(|range| range.start), ranges.map(|range| range.len()));
        let part = self.part(at, shape);
        // SAFETY: the part is a box inside the array, and has that many elements.
        Self::new(shape, unsafe { self.elements.read_part(&part, shape.iter().product()) })
    }

    /// Replaces the box that starts at `at` with `values`. Only it moves, and the GPU's copy stays fresh.
    ///
    /// # Panics
    /// If it does not fit.
    ///
    /// ```
    /// use offload::Grid;
    ///
    /// let mut u = Grid::filled(0, [2, 3]);
    /// u.write([0, 2], &Grid::new([2, 1], vec![7, 8]));
    /// assert_eq!(u.as_buffer()[..], [0, 0, 7, 0, 0, 8]);
    /// ```
    #[track_caller]
    pub fn write(&mut self, at: [usize; N], values: &Self) {
        let part = self.part(at, values.shape);
        // SAFETY: the part is a box inside the array, of the shape of `values`.
        unsafe { self.elements.write_part(&part, &values.elements) }
    }

    /// The bytes of a box. It panics unless that lies inside the array.
    #[track_caller]
    fn part(&self, at: [usize; N], lens: [usize; N]) -> Part {
        for (axis, len) in self.shape.into_iter().enumerate() {
            // The end may be beyond `usize::MAX`.
            let (start, end) = (at[axis], at[axis] as u128 + lens[axis] as u128);
            assert!(
                end <= len as u128,
                "box out of bounds: the len of axis {axis} is {len} but the range is {start}..{end}"
            );
        }
        Part::of_box(&at, &lens, &self.shape, size_of::<T>())
    }
}
