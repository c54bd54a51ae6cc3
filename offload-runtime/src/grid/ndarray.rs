//! Between a `Grid` and ndarray's arrays.

use super::Grid;
use ndarray::{Array, ArrayView, ArrayViewMut, Dim, Dimension};

/// Only a `Grid` that takes no memory can have such a shape.
const TOO_LARGE: &str = "ndarray takes no shape whose axes multiply to more than isize::MAX";

/// With the feature `ndarray`.
impl<T, const N: usize> Grid<T, N>
where
    Dim<[usize; N]>: Dimension,
{
    /// The elements as ndarray's view. It brings them home, and a region copies the view as it does a slice.
    ///
    /// ```
    /// let u = offload::Grid::new([2, 3], vec![1, 2, 3, 4, 5, 6]);
    /// assert_eq!(u.view().column(1).sum(), 7);
    /// ```
    #[track_caller]
    pub fn view(&self) -> ArrayView<'_, T, Dim<[usize; N]>> {
        ArrayView::from_shape(self.dimension(), &self.elements).expect(TOO_LARGE)
    }

    /// As [`view`](Self::view), for writing.
    ///
    /// ```
    /// let mut u = offload::Grid::filled(0, [2, 2]);
    /// u.view_mut().diag_mut().fill(1);
    /// assert_eq!(u.as_buffer()[..], [1, 0, 0, 1]);
    /// ```
    #[track_caller]
    pub fn view_mut(&mut self) -> ArrayViewMut<'_, T, Dim<[usize; N]>> {
        ArrayViewMut::from_shape(self.dimension(), &mut self.elements).expect(TOO_LARGE)
    }

    fn dimension(&self) -> Dim<[usize; N]> {
        let mut dimension = Dim::<[usize; N]>::default();
        (0..N).for_each(|axis| dimension[axis] = self.shape[axis]);
        dimension
    }
}

/// With the feature `ndarray`. Each element keeps its index, whatever the array's layout. One in standard layout also
/// keeps its memory.
///
/// ```
/// let u = offload::Grid::from(ndarray::array![[1, 2, 3], [4, 5, 6]].reversed_axes());
/// assert_eq!((u.shape(), u[[2, 0]]), ([3, 2], 3));
/// ```
impl<T, const N: usize> From<Array<T, Dim<[usize; N]>>> for Grid<T, N>
where
    Dim<[usize; N]>: Dimension,
{
    fn from(array: Array<T, Dim<[usize; N]>>) -> Self {
        let (shape, len) = (std::array::from_fn(|axis| array.shape()[axis]), array.len());
        if !array.is_standard_layout() {
            return Self::new(shape, Vec::from_iter(array));
        }
        // An array that was sliced in place still owns the elements around it.
        let (mut elements, first) = array.into_raw_vec_and_offset();
        elements.drain(..first.unwrap_or(0));
        elements.truncate(len);
        Self::new(shape, elements)
    }
}
