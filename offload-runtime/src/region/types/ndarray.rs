//! ndarray's arrays and views of a fixed rank.

use super::views::{self, Elements, Reference, WrittenView};
use crate::region::arrays::{Array, IntoSequence, SourceMut};
use crate::region::confirm::{IteratedBy, NdarrayZip, RegionsCallOnlyTheMethodsOfSlices};
use crate::region::listing::{Gives, Lists, ListsMut, ListsShared, PlainName, method};
use crate::region::resolve::{Indexed, IndexedBuffer};
use crate::region::writable::{Directly, Writable};
use ndarray::iter::{AxisIter, AxisIterMut, IndexedIter, IndexedIterMut, Iter, Lanes, LanesMut};
use ndarray::{ArrayBase, ArrayRef, ArrayView, ArrayViewMut, Axis, Data, DataMut, Dim, Dimension, IntoDimension, Ix1};
use ndarray::{NdIndex, RawArrayViewMut, RemoveAxis, ShapeBuilder};
use offload_kernels::array::components::each_axis;
use offload_kernels::array::layout::{Any, Spaced};
use offload_kernels::array::resolved::NotInMapTofrom;
use offload_kernels::contract::strided::Axes;
use offload_kernels::source::spaced::{Corners, Made, MakeItem, SharedView, SpacedView};
use std::marker::PhantomData;
use std::ops::Index;

type Rank<const K: usize> = Dim<[usize; K]>;
type Smaller<const K: usize> = <Rank<K> as Dimension>::Smaller;
type WrittenArray<'a, T, N, const K: usize> = WrittenView<'a, T, Any<ArrayRef<T, Rank<K>>>, N, K>;

#[inline(always)]
fn axes<T, const K: usize>(array: &ArrayRef<T, Rank<K>>) -> Axes<K>
where
    Rank<K>: Dimension,
{
    let strides: [usize; K] = each_axis(|axis| array.strides()[axis].cast_unsigned());
    Axes { shape: each_axis(|axis| array.shape()[axis]), strides: strides.map(usize::cast_signed) }
}

#[inline(always)]
fn shared<T, const K: usize>(array: &ArrayRef<T, Rank<K>>) -> SharedView<'_, T, K>
where
    Rank<K>: Dimension,
{
    // SAFETY: the array stays borrowed.
    unsafe { SharedView::new(array.as_ptr(), axes(array)) }
}

#[inline(always)]
fn written<T, N, const K: usize>(array: &mut ArrayRef<T, Rank<K>>, name: N) -> WrittenArray<'_, T, N, K>
where
    Rank<K>: Dimension,
{
    // SAFETY: the array stays borrowed exclusively.
    unsafe { views::written(array.as_mut_ptr(), axes(array), name) }
}

/// An array that the body only indexes. Unlike ndarray's own panic, its one names the axis.
pub struct Resolved<'a, T, const K: usize>(NotInMapTofrom<'a, Spaced<T, Any<ByComponents>, K>, K>);
offload_kernels::copy_for_any!([T, const K: usize] Resolved<'_, T, K>);

/// Stands for a type that any components may index.
pub struct ByComponents;

impl<const K: usize> Index<[usize; K]> for ByComponents {
    type Output = Self;

    fn index(&self, _: [usize; K]) -> &Self {
        self
    }
}

impl<T, I: NdIndex<Rank<K>> + IntoDimension<Dim = Rank<K>>, const K: usize> Index<I> for Resolved<'_, T, K>
where
    Rank<K>: Dimension,
{
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: I) -> &T {
        let index = index.into_dimension();
        &self.0[each_axis::<K>(|axis| index[axis])]
    }
}

/// Makes the items of `indexed_iter` or `indexed_iter_mut`.
pub struct WithIndex<R>(PhantomData<fn() -> R>);

// SAFETY: each position is an element of its own, unless the view is only read.
unsafe impl<T, R: Reference<T>, const K: usize> MakeItem<([usize; K], *mut T)> for WithIndex<R>
where
    Rank<K>: Dimension,
{
    type Item = (<Rank<K> as Dimension>::Pattern, R);

    #[inline(always)]
    unsafe fn make(&self, _: usize, (components, element): ([usize; K], *mut T)) -> Self::Item {
        let mut index = Rank::<K>::zeros(K);
        (0..K).for_each(|axis| index[axis] = components[axis]);
        // SAFETY: the sequence has borrowed it so.
        (index.into_pattern(), unsafe { R::to(element) })
    }
}

/// An `ArrayView` or an `ArrayViewMut`.
pub trait Section<T, D> {
    /// # Safety
    /// The elements may be borrowed so.
    unsafe fn of(view: RawArrayViewMut<T, D>) -> Self;
}

impl<T, D: Dimension> Section<T, D> for ArrayView<'_, T, D> {
    #[inline(always)]
    unsafe fn of(view: RawArrayViewMut<T, D>) -> Self {
        // SAFETY: they may be read.
        unsafe { view.deref_into_view() }
    }
}

impl<T, D: Dimension> Section<T, D> for ArrayViewMut<'_, T, D> {
    #[inline(always)]
    unsafe fn of(view: RawArrayViewMut<T, D>) -> Self {
        // SAFETY: they may be borrowed exclusively.
        unsafe { view.deref_into_view_mut() }
    }
}

/// Makes a lane or a cross-section, as a `V`, from its first element.
pub struct Sections<V, D> {
    shape: D,
    /// Negative ones wrap.
    strides: D,
    view: PhantomData<fn() -> V>,
}

impl<V, D: Dimension> Sections<V, D> {
    /// Those with the axes that it `keeps`.
    #[inline(always)]
    fn new<const K: usize>(axes: Axes<K>, keeps: impl Fn(usize) -> bool) -> Self {
        let (mut shape, mut strides) = (D::default(), D::default());
        for (own, axis) in (0..K).filter(|&axis| keeps(axis)).enumerate() {
            (shape[own], strides[own]) = (axes.shape[axis], axes.strides[axis].cast_unsigned());
        }
        Self { shape, strides, view: PhantomData }
    }
}

// SAFETY: sections that start at different corners share no element, unless the view is only read.
unsafe impl<T, V: Section<T, D>, D: Dimension, const J: usize> MakeItem<([usize; J], *mut T)> for Sections<V, D> {
    type Item = V;
    const MAKES_SECTIONS: bool = true;

    #[inline(always)]
    unsafe fn make(&self, _: usize, (_, first): ([usize; J], *mut T)) -> V {
        // ndarray builds a view only with strides that are not negative, and can then turn its axes round.
        let is_reversed = |axis: &usize| self.strides[*axis].cast_signed() < 0;
        let (mut lowest, mut strides) = (first, self.strides.clone());
        for axis in (0..strides.ndim()).filter(is_reversed) {
            lowest = lowest.wrapping_add(self.shape[axis].saturating_sub(1).wrapping_mul(strides[axis]));
            strides[axis] = strides[axis].wrapping_neg();
        }
        // SAFETY: these are the elements of one section of a view, which the sequence has borrowed as a `V` does.
        unsafe {
            let mut view = RawArrayViewMut::from_shape_ptr(self.shape.clone().strides(strides), lowest);
            (0..view.ndim()).filter(is_reversed).for_each(|axis| view.invert_axis(Axis(axis)));
            V::of(view)
        }
    }
}

/// # Safety
/// The view is borrowed as an `R` is.
#[inline(always)]
unsafe fn indexed<V: SpacedView<K>, R: Reference<V::Element>, const K: usize>(
    view: V,
) -> Made<Corners<V, K, K>, WithIndex<R>>
where
    Rank<K>: Dimension,
{
    // SAFETY: each corner is an element.
    unsafe { Made::new(Corners::of_elements(view, false, false), WithIndex(PhantomData)) }
}

/// # Safety
/// The view is borrowed as an `S` is.
#[inline(always)]
unsafe fn lanes<V: SpacedView<K>, S: Section<V::Element, Ix1>, const K: usize>(
    view: V,
    along: usize,
) -> Made<Corners<V, K, K>, Sections<S, Ix1>> {
    let sections = Sections::new(view.axes(), |axis| axis == along);
    // SAFETY: each corner starts a lane.
    unsafe { Made::new(Corners::of_lanes(view, along), sections) }
}

/// # Safety
/// The view is borrowed as an `S` is.
#[inline(always)]
#[track_caller]
unsafe fn sections<V: SpacedView<K>, S: Section<V::Element, Smaller<K>>, const K: usize>(
    view: V,
    across: usize,
) -> Made<Corners<V, K, 1>, Sections<S, Smaller<K>>>
where
    Rank<K>: Dimension,
{
    let (axes, corners) = (view.axes(), Corners::of_sections(view, across));
    // SAFETY: each corner starts a cross-section.
    unsafe { Made::new(corners, Sections::new(axes, |axis| axis != across)) }
}

/// Implements a source and its `_mut` form. `$make` gets the view and the arguments.
macro_rules! source {
    (
        [$($read:tt)*] [$($write:tt)*] $ty:ty, $rank:ident,
        $method:ident $method_mut:ident($arguments:ty), $plain:ty, $plain_mut:ty,
        $corners:tt, $maker:ty, $maker_mut:ty, |$view:ident, $given:pat_param| $make:expr
    ) => {
        impl<T, const K: usize, $($read)*> Lists<method::$method> for $ty where Rank<K>: $rank {
            type Arguments = $arguments;
        }

        impl<T, const K: usize, $($write)*> Lists<method::$method_mut> for $ty where Rank<K>: $rank {
            type Arguments = $arguments;
        }

        impl<T, const K: usize, $($read)*> Gives<method::$method, $plain> for $ty where Rank<K>: $rank {}
        impl<T, const K: usize, $($write)*> Gives<method::$method_mut, $plain_mut> for $ty where Rank<K>: $rank {}

        impl<T: Sync, const K: usize, $($read)*> ListsShared<method::$method> for $ty where Rank<K>: $rank {
            type Sequence<'a> = Made<Corners<SharedView<'a, T, K>, K, $corners>, $maker> where Self: 'a, T: 'a;

            #[inline]
            fn list(&self, $given: $arguments) -> Self::Sequence<'_> {
                let $view = shared(self);
                // SAFETY: the items are shared borrows.
                unsafe { $make }
            }
        }

        impl<T: Send + Sync, const K: usize, $($write)*> ListsMut<method::$method_mut> for $ty where Rank<K>: $rank {
            type Sequence<'a, N> = Made<Corners<WrittenArray<'a, T, N, K>, K, $corners>, $maker_mut> where Self: 'a, T: 'a;

            #[inline]
            fn list_mut<N: PlainName>(&mut self, $given: $arguments, name: N) -> Self::Sequence<'_, N> {
                let $view = written(self, name);
                // SAFETY: the view is borrowed exclusively.
                unsafe { $make }
            }
        }
    };
}

/// Implements everything for a type that derefs to `ArrayRef`, with the generics that reading and writing it need.
macro_rules! arrays {
    ([$($read:tt)*] [$($write:tt)*] $ty:ty) => {
        impl<T, const K: usize, $($write)*> Writable<Directly> for $ty where Rank<K>: Dimension {
            type Borrowed<'a, N> = WrittenArray<'a, T, N, K> where Self: 'a, T: 'a;

            #[inline]
            fn borrowed<N>(&mut self, name: N) -> Self::Borrowed<'_, N> {
                written(self, name)
            }
        }

        impl<'a, T: 'a, const K: usize, $($read)*> IndexedBuffer for Indexed<'a, $ty> where Rank<K>: Dimension {
            type Resolved = Resolved<'a, T, K>;

            #[inline(always)]
            fn offload_resolve(self) -> Resolved<'a, T, K> {
                // SAFETY: the array stays borrowed.
                Resolved(unsafe { views::resolved(self.0.as_ptr(), axes(self.0)) })
            }
        }

        impl<T: Sync, const K: usize, $($read)*> Array for $ty where Rank<K>: Dimension {
            type Read<'a> = Elements<SharedView<'a, T, K>, &'a T, K> where Self: 'a, T: 'a;

            #[inline]
            fn storage(&self) -> Self::Read<'_> {
                // SAFETY: the items are shared borrows.
                unsafe { views::elements(shared(self), false, false) }
            }
        }

        impl<T: Send + Sync, const K: usize, $($write)*> SourceMut for $ty where Rank<K>: Dimension {
            type Write<'a, N> = Elements<WrittenArray<'a, T, N, K>, &'a mut T, K> where Self: 'a, T: 'a;

            #[inline]
            fn storage_mut<N: PlainName>(&mut self, name: N, overwritten: bool) -> Self::Write<'_, N> {
                // SAFETY: the view is borrowed exclusively.
                unsafe { views::elements(written(self, name), false, overwritten) }
            }
        }

        source!(
            [$($read)*] [$($write)*] $ty, Dimension,
            indexed_iter indexed_iter_mut(()), IndexedIter<'_, T, Rank<K>>, IndexedIterMut<'_, T, Rank<K>>,
            K, WithIndex<&'a T>, WithIndex<&'a mut T>, |view, ()| indexed(view)
        );
        source!(
            [$($read)*] [$($write)*] $ty, RemoveAxis,
            rows rows_mut(()), Lanes<'_, T, Smaller<K>>, LanesMut<'_, T, Smaller<K>>,
            K, Sections<ArrayView<'a, T, Ix1>, Ix1>, Sections<ArrayViewMut<'a, T, Ix1>, Ix1>,
            |view, ()| lanes(view, K - 1)
        );
        source!(
            [$($read)*] [$($write)*] $ty, RemoveAxis,
            columns columns_mut(()), Lanes<'_, T, Smaller<K>>, LanesMut<'_, T, Smaller<K>>,
            K, Sections<ArrayView<'a, T, Ix1>, Ix1>, Sections<ArrayViewMut<'a, T, Ix1>, Ix1>,
            |view, ()| lanes(view, 0)
        );
        source!(
            [$($read)*] [$($write)*] $ty, RemoveAxis,
            outer_iter outer_iter_mut(()), AxisIter<'_, T, Smaller<K>>, AxisIterMut<'_, T, Smaller<K>>,
            1, Sections<ArrayView<'a, T, Smaller<K>>, Smaller<K>>, Sections<ArrayViewMut<'a, T, Smaller<K>>, Smaller<K>>,
            |view, ()| sections(view, 0)
        );
        source!(
            [$($read)*] [$($write)*] $ty, RemoveAxis,
            axis_iter axis_iter_mut((Axis,)), AxisIter<'_, T, Smaller<K>>, AxisIterMut<'_, T, Smaller<K>>,
            1, Sections<ArrayView<'a, T, Smaller<K>>, Smaller<K>>, Sections<ArrayViewMut<'a, T, Smaller<K>>, Smaller<K>>,
            |view, (Axis(axis),)| sections(view, axis)
        );
    };
}
arrays!([] [] ArrayRef<T, Rank<K>>);
arrays!([S: Data<Elem = T>] [S: DataMut<Elem = T>] ArrayBase<S, Rank<K>, T>);

impl<'a, T: Sync, N, const K: usize> IntoSequence<N> for ArrayView<'a, T, Rank<K>>
where
    Rank<K>: Dimension,
{
    type Sequence = Elements<SharedView<'a, T, K>, &'a T, K>;

    #[inline]
    fn into_sequence(self, _: N) -> Self::Sequence {
        // SAFETY: the view has borrowed its elements for that long, and the items are shared borrows.
        unsafe { views::elements(SharedView::new(self.as_ptr(), axes(&self)), false, false) }
    }
}

impl<'a, T: Send + Sync, N: PlainName, const K: usize> IntoSequence<N> for ArrayViewMut<'a, T, Rank<K>>
where
    Rank<K>: Dimension,
{
    type Sequence = Elements<WrittenArray<'a, T, N, K>, &'a mut T, K>;

    #[inline]
    fn into_sequence(mut self, name: N) -> Self::Sequence {
        // SAFETY: the view has borrowed its elements exclusively for that long, and ends here.
        unsafe { views::elements(views::written(self.as_mut_ptr(), axes(&self), name), false, false) }
    }
}

#[diagnostic::do_not_recommend]
impl<P, D> NdarrayZip for ndarray::Zip<P, D> {}

// Its `iter` and `iter_mut` are those of `ArrayRef`, which a trait could take over.
impl<S: Data, D> RegionsCallOnlyTheMethodsOfSlices for ArrayBase<S, D> {}

impl<'a, T, const K: usize> IteratedBy<Iter<'a, T, Rank<K>>> for Elements<SharedView<'a, T, K>, &'a T, K> {
    #[inline]
    fn iterated(self, _: impl FnOnce() -> Iter<'a, T, Rank<K>>) -> Self {
        self
    }
}
