//! Arrays of several axes whose strides are known only at run time. The builder knows these types by name.

/// The extents of an array, and how many elements apart its neighbours lie along each.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Axes<const K: usize> {
    /// The length of each axis.
    pub shape: [usize; K],
    /// A stride may be negative, or in what is only read, 0.
    pub strides: [isize; K],
}

/// Borrowed elements, which the deep copy follows. What lies between them is not borrowed.
#[repr(C)]
pub struct SharedElements<T, const K: usize> {
    /// The element whose components are all 0.
    pub first: *const T,
    /// Where the others are.
    pub axes: Axes<K>,
}

/// The [`Axes`] of a written view, between whose elements lies memory that may be another thread's.
///
/// The view's element at the lowest address is element 0 of its `ArrayBinding`. These point into the region.
#[derive(Clone, Copy, Debug)]
pub struct Gaps {
    /// As [`Axes::shape`].
    pub shape: *const [usize],
    /// As [`Axes::strides`].
    pub strides: *const [isize],
}
