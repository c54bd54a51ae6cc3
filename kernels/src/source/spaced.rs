//! A view with any strides as a loop's source, and the items that a library makes of its elements.

use super::shapes::{HasShape, Shape, padded};
use super::{NotALoopVariable, Sequence, Storage, Used};
use crate::array::borrows::Borrows;
use crate::array::components::each_axis;
use crate::array::divisor::Divisor;
use crate::array::layout::{Family, Layout, Spaced, count};
use crate::array::shaped::Shaped;
use crate::array::written::Name;
use crate::contract::binding::{ArrayBinding, Binding, Reach};
use crate::contract::strided::{Axes, SharedElements};
use core::marker::PhantomData;

/// A borrowed view of `K` axes.
///
/// # Safety
/// Once it is bound, its elements lie at its axes from [`Self::first`]. A bitwise copy can stand in for the value.
pub unsafe trait SpacedView<const K: usize>: Sync {
    /// The type of its elements.
    type Element;
    /// What it writes.
    type Borrows: Borrows;

    /// Its shape and its strides.
    fn axes(&self) -> Axes<K>;

    /// The element whose components are all 0.
    fn first(&self) -> *mut Self::Element;

    /// Reports the array, if it is written. `in_order` has the elements that are used, if a position is an offset.
    #[inline(always)]
    fn bind(&mut self, _in_order: Option<Used>, _overwritten: bool, _visit: &mut impl FnMut(Binding)) {}
}

/// A view that is only read.
pub struct SharedView<'a, T, const K: usize>(SharedElements<T, K>, PhantomData<&'a T>);

// SAFETY: it stands for shared references.
unsafe impl<T: Sync, const K: usize> Sync for SharedView<'_, T, K> {}

impl<T, const K: usize> SharedView<'_, T, K> {
    /// # Safety
    /// The elements are borrowed for this value's lifetime.
    #[inline(always)]
    pub unsafe fn new(first: *const T, axes: Axes<K>) -> Self {
        Self(SharedElements { first, axes }, PhantomData)
    }
}

// SAFETY: the deep copy follows `SharedElements`, and keeps their strides.
unsafe impl<T: Sync, const K: usize> SpacedView<K> for SharedView<'_, T, K> {
    type Element = T;
    type Borrows = ();

    #[inline(always)]
    fn axes(&self) -> Axes<K> {
        self.0.axes
    }

    #[inline(always)]
    fn first(&self) -> *mut T {
        self.0.first.cast_mut()
    }
}

// SAFETY: the layout gives the elements. Only a plain name will do, since the items ask no outer loop's leave.
unsafe impl<T: Send + Sync, B: Borrows, N: Name + Fn() -> &'static str, F: Family, const K: usize> SpacedView<K>
    for Shaped<'_, B, N, Spaced<T, F, K>, K>
{
    type Element = T;
    type Borrows = B;

    #[inline(always)]
    fn axes(&self) -> Axes<K> {
        self.layout.axes
    }

    #[inline(always)]
    fn first(&self) -> *mut T {
        self.storage.element(self.layout.origin())
    }

    #[inline(always)]
    fn bind(&mut self, in_order: Option<Used>, overwritten: bool, visit: &mut impl FnMut(Binding)) {
        let reach = in_order.map_or(Reach::whole(self.storage.len), |Used { start, end, outer_stride, .. }| Reach {
            touched: start..end,
            written: start..end,
            overwritten: false,
            outer_stride,
        });
        let binding = self.storage.binding(Reach { overwritten, ..reach });
        visit(Binding::Array(ArrayBinding { gaps: self.layout.gaps(), ..binding }));
    }
}

/// The components and the address of each element in a box of `J` axes in a view, the last axis the fastest.
pub struct Corners<V, const K: usize, const J: usize> {
    view: V,
    /// For an empty box, any.
    counts: [Divisor; J],
    strides: [isize; J],
    count: usize,
    /// A position is an offset, and an item is one element.
    is_in_order: bool,
    /// Every iteration assigns its item, which is one element, before any other use.
    overwritten: bool,
}

impl<V: SpacedView<K>, const K: usize> Corners<V, K, K> {
    /// All elements, with the first axis the fastest if `by_columns`. `overwritten` is as for `Exclusive::new`.
    #[inline(always)]
    pub fn of_elements(view: V, by_columns: bool, overwritten: bool) -> Self {
        let Axes { mut shape, mut strides } = view.axes();
        if by_columns {
            shape.reverse();
            strides.reverse();
        }
        let (mut is_in_order, mut dense) = (true, 1usize);
        for axis in (0..K).rev() {
            is_in_order &= shape[axis] == 1 || strides[axis].cast_unsigned() == dense;
            dense = dense.wrapping_mul(shape[axis]);
        }
        Self { is_in_order, overwritten, ..Self::new(view, shape, strides) }
    }

    /// The first element of each lane along `axis`.
    #[inline(always)]
    pub fn of_lanes(view: V, axis: usize) -> Self {
        let Axes { shape, strides } = view.axes();
        Self::new(view, each_axis(|other| if other == axis { 1 } else { shape[other] }), strides)
    }
}

impl<V: SpacedView<K>, const K: usize> Corners<V, K, 1> {
    /// The first element of each cross-section of `axis`.
    #[inline(always)]
    #[track_caller]
    pub fn of_sections(view: V, axis: usize) -> Self {
        let Axes { shape, strides } = view.axes();
        Self::new(view, [shape[axis]], [strides[axis]])
    }
}

impl<V, const K: usize, const J: usize> Corners<V, K, J> {
    #[inline(always)]
    fn new(view: V, shape: [usize; J], strides: [isize; J]) -> Self {
        let counts = shape.map(|count| Divisor::new(count.max(1)));
        Self { view, counts, strides, count: count(shape), is_in_order: false, overwritten: false }
    }
}

// SAFETY: an address is harmless. Different positions give different components.
unsafe impl<V: SpacedView<K>, const K: usize, const J: usize> Sequence for Corners<V, K, J> {
    type Item = ([usize; J], *mut V::Element);
    type Counters = NotALoopVariable;
    type Borrows = V::Borrows;

    #[inline(always)]
    fn count(&self) -> usize {
        self.count
    }

    #[inline(always)]
    unsafe fn get(&self, position: usize) -> Self::Item {
        let (mut components, mut rest, mut offset, mut axis) = ([0; J], position, 0usize, J);
        while axis > 0 {
            axis = axis.wrapping_sub(1);
            (rest, components[axis]) = if axis == 0 { (0, rest) } else { self.counts[axis].divide(rest) };
            offset = offset.wrapping_add(components[axis].wrapping_mul(self.strides[axis].cast_unsigned()));
        }
        (components, self.view.first().wrapping_add(if self.is_in_order { position } else { offset }))
    }

    fn counters(&self, _: usize) -> NotALoopVariable {
        NotALoopVariable
    }

    fn leaves(&self, _: usize, visit: &mut impl FnMut(Option<i128>)) {
        visit(None);
    }

    #[inline(always)]
    fn bind(&mut self, used: Used, visit: &mut impl FnMut(Binding)) {
        let is_bound_exactly = self.is_in_order || (used.start == 0 && used.end == self.count);
        self.view.bind(self.is_in_order.then_some(used), self.overwritten && used.dense && is_bound_exactly, visit);
    }
}

/// Makes a library's item from that of a sequence.
///
/// # Safety
/// The items of different positions may be used at the same time.
pub unsafe trait MakeItem<From>: Sync {
    /// What the loop gets.
    type Item;
    /// Whether that is a lane or a cross-section, and not one element.
    const MAKES_SECTIONS: bool = false;

    /// # Safety
    /// `from` is the item at `position` of the sequence that this value is meant for.
    unsafe fn make(&self, position: usize, from: From) -> Self::Item;
}

/// A sequence with other items.
pub struct Made<S, M>(S, M);

impl<S: Sequence, M: MakeItem<S::Item>> Made<S, M> {
    /// # Safety
    /// `maker` is meant for `sequence`.
    #[inline(always)]
    pub unsafe fn new(sequence: S, maker: M) -> Self {
        Self(sequence, maker)
    }
}

// SAFETY: the maker answers for the items, and the sequence for what they reach.
unsafe impl<S: Sequence, M: MakeItem<S::Item>> Sequence for Made<S, M> {
    type Item = M::Item;
    type Counters = NotALoopVariable;
    type Borrows = S::Borrows;

    #[inline(always)]
    fn count(&self) -> usize {
        self.0.count()
    }

    #[inline(always)]
    unsafe fn get(&self, position: usize) -> M::Item {
        // SAFETY: the conditions are the sequence's, and the maker is meant for that.
        unsafe { self.1.make(position, self.0.get(position)) }
    }

    fn counters(&self, _: usize) -> NotALoopVariable {
        NotALoopVariable
    }

    fn leaves(&self, _: usize, visit: &mut impl FnMut(Option<i128>)) {
        visit(None);
    }

    #[inline(always)]
    fn resolve(&mut self) {
        self.0.resolve();
    }

    #[inline(always)]
    fn bind(&mut self, used: Used, visit: &mut impl FnMut(Binding)) {
        self.0.bind(used, visit);
    }
}

#[diagnostic::do_not_recommend]
impl<V: SpacedView<K>, M, const K: usize, const J: usize> HasShape for Made<Corners<V, K, J>, M>
where
    M: MakeItem<([usize; J], *mut V::Element)>,
{
    #[inline(always)]
    fn shape(&self) -> Shape {
        let (corners, whole) = (&self.0, self.0.view.axes().shape);
        // Lanes lie along the last axis or the first, and there is one at each place along the others.
        let are_rows = corners.counts[J - 1].value == 1 && whole[..K - 1].iter().product::<usize>() == corners.count;
        match (M::MAKES_SECTIONS, J) {
            (false, _) => padded(whole),
            (true, 1) => padded([corners.count]),
            (true, _) => padded(whole.into_iter().skip(usize::from(!are_rows)).take(K - 1)),
        }
    }
}

/// What `iter` or `iter_mut` runs over: a [`Storage`], or the elements of a view.
pub trait Elementwise {
    /// Its elements.
    type Sequence: Sequence;

    /// Gives them.
    fn elements(self) -> Self::Sequence;
}

impl<S: Storage> Elementwise for S {
    type Sequence = super::Elements<S>;

    #[inline]
    fn elements(self) -> Self::Sequence {
        Storage::elements(self)
    }
}

impl<S: Sequence, M: MakeItem<S::Item>> Elementwise for Made<S, M> {
    type Sequence = Self;

    #[inline]
    fn elements(self) -> Self {
        self
    }
}
