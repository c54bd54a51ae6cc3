//! `Grid`, a `Buffer` with a shape.

mod boxes;
#[cfg(feature = "ndarray")]
mod ndarray;
mod rows;
mod traits;

use crate::buffer::Buffer;
use crate::error::Error;
use rows::Rows;
use std::slice;

/// A [`Buffer`] with a shape of `N` axes, of which the last is contiguous. Each component of an index is checked
/// against its own axis.
///
/// ```
/// let mut u = offload::Grid::filled(0.0, [2, 3]);
/// u[[1, 0]] = 5.0;
/// assert_eq!(u.as_buffer()[..], [0.0, 0.0, 0.0, 5.0, 0.0, 0.0]);
/// ```
///
/// It has at least one axis:
///
/// ```compile_fail,E0080
/// let point = offload::Grid::filled(0.0, []);
/// ```
///
/// # What moves data
/// [`filled`](Self::filled), [`shape`](Self::shape), [`len`](Self::len), [`is_empty`](Self::is_empty),
/// [`fill`](Self::fill), [`as_buffer`](Self::as_buffer), [`into_buffer`](Self::into_buffer), `clone`, `clone_from` and
/// `mem::swap` move no array between host and GPU. [`read`](Self::read) and [`write`](Self::write) move only their box.
/// Any other host access brings the whole array home. `nowait` regions and panics affect it as they do a `Buffer`.
pub struct Grid<T, const N: usize> {
    /// As many as `count(shape)`. Indexing relies on that for its safety.
    pub(crate) elements: Buffer<T>,
    pub(crate) shape: [usize; N],
}

impl<T, const N: usize> Grid<T, N> {
    /// Gives `elements` a shape. A `Buffer` stays where it is.
    ///
    /// # Panics
    /// If the shape has another number of elements.
    ///
    /// ```
    /// let u = offload::Grid::new([2, 3], vec![1, 2, 3, 4, 5, 6]);
    /// assert_eq!(u[[1, 0]], 4);
    /// ```
    #[track_caller]
    pub fn new(shape: [usize; N], elements: impl Into<Buffer<T>>) -> Self {
        let (needed, elements) = (count(shape), elements.into());
        let given = elements.len();
        assert!(given == needed, "a Grid of shape {shape:?} has {needed} elements, but {given} were given");
        Self { elements, shape }
    }

    /// Calls `element` for each index, with the last axis the fastest.
    ///
    /// ```
    /// let u = offload::Grid::from_fn([2, 3], |[j, i]| 10 * j + i);
    /// assert_eq!(u.as_buffer()[..], [0, 1, 2, 10, 11, 12]);
    /// ```
    #[track_caller]
    pub fn from_fn(shape: [usize; N], mut element: impl FnMut([usize; N]) -> T) -> Self {
        let mut at = [0; N];
        let next = |_| {
            let value = element(at);
            for (component, len) in at.iter_mut().zip(shape).rev() {
                *component += 1;
                if *component < len {
                    break;
                }
                *component = 0;
            }
            value
        };
        Self::new(shape, (0..count(shape)).map(next).collect::<Buffer<T>>())
    }

    /// The length of each axis. It moves no data, and waits for nothing.
    ///
    /// ```
    /// let [ny, nx] = offload::Grid::filled(0.0, [2, 3]).shape();
    /// assert_eq!((ny, nx), (2, 3));
    /// ```
    #[inline]
    pub fn shape(&self) -> [usize; N] {
        self.shape
    }

    /// The number of elements. It moves no data, and waits for nothing.
    ///
    /// ```
    /// assert_eq!(offload::Grid::filled(0.0, [2, 3]).len(), 6);
    /// ```
    #[inline]
    pub fn len(&self) -> usize {
        self.elements.len()
    }

    /// Whether some axis is empty. It moves no data, and waits for nothing.
    ///
    /// ```
    /// assert!(offload::Grid::filled(0.0, [2, 0]).is_empty());
    /// ```
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.elements.is_empty()
    }

    /// The elements without their shape. It moves no data.
    ///
    /// ```
    /// let u = offload::Grid::from_fn([2, 2], |[j, i]| 10 * j + i);
    /// assert_eq!(u.as_buffer().read(1..3), [1, 10]);
    /// ```
    #[inline]
    pub fn as_buffer(&self) -> &Buffer<T> {
        &self.elements
    }

    /// Refreshes the default GPU's copy now, with the errors and panics of [`Buffer::upload`].
    ///
    /// ```
    /// let u = offload::Grid::filled(0.0, [100, 200]);
    /// u.upload()?;
    /// # Ok::<(), offload::Error>(())
    /// ```
    #[track_caller]
    pub fn upload(&self) -> Result<(), Error> {
        self.elements.upload()
    }

    /// Drops the shape. It moves no data, so it serves to reshape.
    ///
    /// ```
    /// let u = offload::Grid::from_fn([2, 3], |[j, i]| 10 * j + i);
    /// assert_eq!(offload::Grid::new([3, 2], u.into_buffer())[[1, 1]], 10);
    /// ```
    #[inline]
    pub fn into_buffer(self) -> Buffer<T> {
        self.elements
    }

    /// The elements, with the last axis the fastest.
    ///
    /// ```
    /// assert_eq!(offload::Grid::filled(2, [2, 3]).iter().sum::<i32>(), 12);
    /// ```
    #[inline]
    #[track_caller]
    pub fn iter(&self) -> slice::Iter<'_, T> {
        self.elements.iter()
    }

    /// The elements for writing, with the last axis the fastest.
    ///
    /// ```
    /// let mut u = offload::Grid::filled(2, [2, 3]);
    /// u.iter_mut().for_each(|value| *value += 1);
    /// assert_eq!(u[[1, 2]], 3);
    /// ```
    #[inline]
    #[track_caller]
    pub fn iter_mut(&mut self) -> slice::IterMut<'_, T> {
        self.elements.iter_mut()
    }

    /// The slices along the last axis: one for each index of the other axes, even if they are empty.
    ///
    /// ```
    /// let u = offload::Grid::new([2, 3], vec![1, 2, 3, 4, 5, 6]);
    /// let sums: Vec<i32> = u.rows().map(|row| row.iter().sum()).collect();
    /// assert_eq!(sums, [6, 15]);
    /// ```
    #[inline]
    #[track_caller]
    pub fn rows(&self) -> impl DoubleEndedIterator<Item = &[T]> + ExactSizeIterator + Clone {
        let elements = &*self.elements;
        Rows::new(self.shape, |width| elements.chunks_exact(width))
    }

    /// As [`rows`](Self::rows), for writing.
    ///
    /// ```
    /// let mut u = offload::Grid::new([2, 3], vec![1, 2, 3, 4, 5, 6]);
    /// u.rows_mut().for_each(|row| row.reverse());
    /// assert_eq!(u.as_buffer()[..], [3, 2, 1, 6, 5, 4]);
    /// ```
    #[inline]
    #[track_caller]
    pub fn rows_mut(&mut self) -> impl DoubleEndedIterator<Item = &mut [T]> + ExactSizeIterator {
        let elements = &mut *self.elements;
        Rows::new(self.shape, |width| elements.chunks_exact_mut(width))
    }
}

impl<T: Copy, const N: usize> Grid<T, N> {
    /// Copies of `value`. They take memory only where they are used, so a scratch array needs none on the host.
    ///
    /// ```
    /// let u = offload::Grid::filled(1.5, [100, 200]);
    /// assert_eq!(u[[99, 199]], 1.5);
    /// ```
    #[track_caller]
    pub fn filled(value: T, shape: [usize; N]) -> Self {
        Self::new(shape, Buffer::filled(value, count(shape)))
    }

    /// Sets every element, and clears any poison. It moves no array between host and GPU.
    ///
    /// ```
    /// let mut u = offload::Grid::new([1, 2], vec![3, 4]);
    /// u.fill(0);
    /// assert_eq!(u[[0, 1]], 0);
    /// ```
    #[track_caller]
    pub fn fill(&mut self, value: T) {
        self.elements.fill(value);
    }
}

/// The number of elements. Empty axes excuse no overflow, so that the product of any of the axes fits a `usize`.
#[track_caller]
fn count<const N: usize>(shape: [usize; N]) -> usize {
    const { assert!(N > 0, "a Grid needs at least one axis") };
    let fits = shape.iter().try_fold(1usize, |product, &len| product.checked_mul(len.max(1))).is_some();
    assert!(fits, "the shape {shape:?} is too large for a Grid: the product of its axes overflows");
    shape.iter().product()
}
