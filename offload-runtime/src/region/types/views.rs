//! What ndarray's and nalgebra's views have in common.

use offload_kernels::array::layout::{Family, Spaced};
use offload_kernels::array::resolved::NotInMapTofrom;
use offload_kernels::array::shaped::Shaped;
use offload_kernels::array::written::Written;
use offload_kernels::contract::strided::Axes;
use offload_kernels::source::spaced::{Corners, Made, MakeItem, SpacedView};
use std::marker::PhantomData;

/// A view that a region writes.
pub type WrittenView<'a, T, F, N, const K: usize> = Shaped<'a, &'a mut (), N, Spaced<T, F, K>, K>;

/// # Safety
/// The elements at these `axes` from `first` are borrowed exclusively for `'a`.
#[inline(always)]
pub(super) unsafe fn written<'a, T, F: Family, N, const K: usize>(
    first: *mut T,
    axes: Axes<K>,
    name: N,
) -> WrittenView<'a, T, F, N, K> {
    // SAFETY: the storage runs from the lowest element to the highest, and the layout keeps a region from its gaps.
    unsafe {
        let (layout, len) = Spaced::of_view(axes);
        Shaped::new(Written::at(first.wrapping_sub(layout.origin()), len, name), layout)
    }
}

/// # Safety
/// The elements at these `axes` from `first` are borrowed for `'a`.
#[inline(always)]
pub(super) unsafe fn resolved<'a, T, F: Family, const K: usize>(
    first: *const T,
    axes: Axes<K>,
) -> NotInMapTofrom<'a, Spaced<T, F, K>, K> {
    // SAFETY: the layout's offsets count from `first`.
    unsafe { NotInMapTofrom::new(first, Spaced::from_first(axes)) }
}

/// A reference to an element: `&T` or `&mut T`.
pub trait Reference<T> {
    /// # Safety
    /// The element may be borrowed so.
    unsafe fn to(element: *mut T) -> Self;
}

impl<T> Reference<T> for &T {
    #[inline(always)]
    unsafe fn to(element: *mut T) -> Self {
        // SAFETY: it may be read.
        unsafe { &*element }
    }
}

impl<T> Reference<T> for &mut T {
    #[inline(always)]
    unsafe fn to(element: *mut T) -> Self {
        // SAFETY: it may be borrowed exclusively.
        unsafe { &mut *element }
    }
}

/// Makes the items of `iter` or `iter_mut`.
pub struct Element<R>(PhantomData<fn() -> R>);

// SAFETY: each position is an element of its own, unless the view is only read.
unsafe impl<T, R: Reference<T>, const K: usize> MakeItem<([usize; K], *mut T)> for Element<R> {
    type Item = R;

    #[inline(always)]
    unsafe fn make(&self, _: usize, (_, element): ([usize; K], *mut T)) -> R {
        // SAFETY: the sequence has borrowed it so.
        unsafe { R::to(element) }
    }
}

/// What `iter` or `iter_mut` runs over.
pub type Elements<V, R, const K: usize> = Made<Corners<V, K, K>, Element<R>>;

/// The arguments are those of `Corners::of_elements`.
///
/// # Safety
/// The view is borrowed as an `R` is.
#[inline(always)]
pub(super) unsafe fn elements<V: SpacedView<K>, R: Reference<V::Element>, const K: usize>(
    view: V,
    by_columns: bool,
    overwritten: bool,
) -> Elements<V, R, K> {
    // SAFETY: each corner is an element.
    unsafe { Made::new(Corners::of_elements(view, by_columns, overwritten), Element(PhantomData)) }
}
