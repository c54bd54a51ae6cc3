//! Where the elements of an array of several axes lie in its storage.

use super::components::{Components, check_bounds, each_axis, position};
use crate::contract::strided::{Axes, Gaps};
use core::marker::PhantomData;
use core::ops::Range;

/// The place of each element of an array of `K` axes. What a type knows of its strides is a constant here.
///
/// # Safety
/// Different components inside the shape give elements that do not overlap, unless the array is only read. The
/// elements of a box lie in its [`Self::span`].
pub unsafe trait Layout<const K: usize>: Copy + Send + Sync {
    /// What the storage holds.
    type Stored;
    /// What [`Self::offset`] counts.
    type Unit;
    /// What an index gives.
    type Element;
    /// The user's type, which says what may index it.
    type Array: ?Sized;
    /// How many units a `Stored` has.
    const UNITS: usize = 1;
    /// Whether one component may stand for two, as in nalgebra's `m[k]`.
    const TAKES_ONE: bool = false;

    /// The length of each axis.
    fn shape(&self) -> [usize; K];

    /// How far into the storage an element starts. It wraps for components outside the shape.
    fn offset(&self, at: [usize; K]) -> usize;

    /// The least run of the storage that holds a box, from its `first` components to its `last`.
    fn span(&self, first: [usize; K], last: [usize; K]) -> Range<usize>;

    /// Whether no stride is negative.
    #[inline(always)]
    fn is_ascending(&self) -> bool {
        true
    }

    /// Whether one component runs down the first axis and then along the second. If not, it is the first's.
    #[inline(always)]
    fn counts_by_columns() -> bool {
        false
    }

    /// Where the elements are, if the region has not borrowed what lies between them.
    #[inline(always)]
    fn gaps(&self) -> Option<Gaps> {
        None
    }

    /// The element that starts at `unit`.
    ///
    /// # Safety
    /// The element may be read, or with `write`, borrowed exclusively.
    #[inline(always)]
    unsafe fn element(unit: *mut Self::Unit, _write: bool) -> *mut Self::Element {
        unit.cast()
    }
}

/// The components of the element that `index` names. It panics if there is none.
#[inline(always)]
#[track_caller]
pub fn locate<L: Layout<K>, I: Components, const K: usize>(layout: &L, index: I) -> [usize; K] {
    const {
        let is_one_for_two = L::TAKES_ONE && I::COUNT == 1;
        assert!(I::COUNT == K || is_one_for_two, "this index needs one component for each axis of its array");
    }
    let (shape, first) = (layout.shape(), index.get(0));
    let at = if I::COUNT < K && L::counts_by_columns() {
        let rows = shape[0].max(1);
        each_axis(|axis| if axis == 0 { first % rows } else { first / rows })
    } else {
        each_axis(|axis| if axis < I::COUNT { index.get(axis) } else { 0 })
    };
    check_bounds(at, shape);
    at
}

/// Implements `Clone` and `Copy` whatever the types in a layout's `PhantomData` are.
#[macro_export]
macro_rules! copy_for_any {
    ([$($generics:tt)*] $ty:ty) => {
        impl<$($generics)*> Clone for $ty {
            #[inline(always)]
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<$($generics)*> Copy for $ty {}
    };
}

pub use copy_for_any;

/// Elements of type `T` with nothing between them, the last axis the fastest, in an array of type `A`.
pub struct Dense<T, A: ?Sized, const K: usize>([usize; K], PhantomData<fn(&A) -> T>);
copy_for_any!([T, A: ?Sized, const K: usize] Dense<T, A, K>);

impl<T, A: ?Sized, const K: usize> Dense<T, A, K> {
    /// With this shape.
    #[inline(always)]
    pub fn new(shape: [usize; K]) -> Self {
        Self(shape, PhantomData)
    }
}

// SAFETY: each element has a position of its own, which grows with each component.
unsafe impl<T, A: ?Sized, const K: usize> Layout<K> for Dense<T, A, K> {
    type Stored = T;
    type Unit = T;
    type Element = T;
    type Array = A;

    #[inline(always)]
    fn shape(&self) -> [usize; K] {
        self.0
    }

    #[inline(always)]
    fn offset(&self, at: [usize; K]) -> usize {
        position(at, self.0)
    }

    #[inline(always)]
    fn span(&self, first: [usize; K], last: [usize; K]) -> Range<usize> {
        self.offset(first)..self.offset(last).wrapping_add(1)
    }
}

/// What the type of an array with strides says of it.
pub trait Family {
    /// As [`Layout::Array`].
    type Array: ?Sized;
    /// As [`Layout::TAKES_ONE`].
    const TAKES_ONE: bool = false;

    /// The stride of an axis, if it is the same in all values.
    #[inline(always)]
    fn stride(_axis: usize) -> Option<isize> {
        None
    }

    /// As [`Layout::counts_by_columns`].
    #[inline(always)]
    fn counts_by_columns() -> bool {
        false
    }
}

/// The [`Family`] of a type that says nothing.
pub struct Any<A: ?Sized>(PhantomData<A>);

impl<A: ?Sized> Family for Any<A> {
    type Array = A;
}

/// Elements of type `T` at any strides.
pub struct Spaced<T, F, const K: usize> {
    pub(crate) axes: Axes<K>,
    /// The offset of the element whose components are all 0.
    origin: usize,
    has_gaps: bool,
    types: PhantomData<fn(F) -> T>,
}
copy_for_any!([T, F, const K: usize] Spaced<T, F, K>);

impl<T, F: Family, const K: usize> Spaced<T, F, K> {
    /// The layout of a view that is only read, with offsets that count from its first element and may wrap.
    ///
    /// # Safety
    /// The axes are those of a live view.
    #[inline(always)]
    pub unsafe fn from_first(axes: Axes<K>) -> Self {
        Self { axes, origin: 0, has_gaps: false, types: PhantomData }
    }

    /// The layout of a view, and the length of the storage from its lowest element to its highest.
    ///
    /// # Safety
    /// The axes are those of a live view, whose elements do not overlap unless it is only read.
    #[inline(always)]
    pub unsafe fn of_view(axes: Axes<K>) -> (Self, usize) {
        // SAFETY: they are a live view's.
        let mut this = unsafe { Self::from_first(axes) };
        let count = count(axes.shape);
        if count == 0 {
            return (this, 0);
        }
        let span = this.span([0; K], each_axis(|axis| axes.shape[axis].wrapping_sub(1)));
        let len = span.end.wrapping_sub(span.start);
        (this.origin, this.has_gaps) = (span.start.wrapping_neg(), len != count);
        (this, len)
    }

    /// The layout of an array in a storage of `len` that is borrowed whole, or else what is wrong with its strides.
    #[inline]
    pub fn within(len: usize, shape: [usize; K], strides: [usize; K]) -> Result<Self, &'static str> {
        let axes = Axes { shape, strides: strides.map(usize::cast_signed) };
        let this = Self { axes, origin: 0, has_gaps: false, types: PhantomData };
        if shape.contains(&0) {
            return Ok(this);
        }
        let reach = |of: &dyn Fn(usize) -> bool| {
            let each = (0..K).filter(|&axis| of(axis)).map(|axis| strides[axis].saturating_mul(shape[axis] - 1));
            each.fold(0, usize::saturating_add)
        };
        if reach(&|_| true) >= len.min(isize::MAX as usize) {
            return Err("pass the end of its storage");
        }
        let nests =
            |axis| shape[axis] == 1 || reach(&|other| (strides[other], other) < (strides[axis], axis)) < strides[axis];
        if (0..K).all(nests) { Ok(this) } else { Err("overlap, or do not nest") }
    }

    /// How far the element whose components are all 0 lies into the storage.
    #[inline(always)]
    pub fn origin(&self) -> usize {
        self.origin
    }

    #[inline(always)]
    fn stride(&self, axis: usize) -> isize {
        F::stride(axis).unwrap_or(self.axes.strides[axis])
    }
}

// SAFETY: the constructors see to it that written elements do not overlap, and a box ends at two of its corners.
unsafe impl<T, F: Family, const K: usize> Layout<K> for Spaced<T, F, K> {
    type Stored = T;
    type Unit = T;
    type Element = T;
    type Array = F::Array;
    const TAKES_ONE: bool = F::TAKES_ONE;

    #[inline(always)]
    fn shape(&self) -> [usize; K] {
        self.axes.shape
    }

    #[inline(always)]
    fn offset(&self, at: [usize; K]) -> usize {
        let (mut offset, mut axis) = (self.origin, 0);
        while axis < K {
            offset = offset.wrapping_add(at[axis].wrapping_mul(self.stride(axis).cast_unsigned()));
            axis = axis.wrapping_add(1);
        }
        offset
    }

    #[inline(always)]
    fn span(&self, first: [usize; K], last: [usize; K]) -> Range<usize> {
        let corner =
            |a: [usize; K], b: [usize; K]| each_axis(|axis| if self.stride(axis) < 0 { b[axis] } else { a[axis] });
        self.offset(corner(first, last))..self.offset(corner(last, first)).wrapping_add(1)
    }

    #[inline(always)]
    fn is_ascending(&self) -> bool {
        self.axes.strides.iter().all(|&stride| stride >= 0)
    }

    #[inline(always)]
    fn counts_by_columns() -> bool {
        F::counts_by_columns()
    }

    #[inline(always)]
    fn gaps(&self) -> Option<Gaps> {
        self.has_gaps.then_some(Gaps { shape: &raw const self.axes.shape, strides: &raw const self.axes.strides })
    }
}

/// The layout `L`, whose elements are fixed arrays, with one more axis inside those.
#[derive(Clone, Copy)]
pub struct Nested<L>(pub(crate) L);

macro_rules! nested {
    ($($outer:literal $all:literal),*) => {$(
        // SAFETY: an element is one of `L`'s own, in which it has a place of its own.
        unsafe impl<T, L, const LEN: usize> Layout<$all> for Nested<L>
        where
            L: Layout<$outer, Unit = [T; LEN], Element = [T; LEN]>,
        {
            type Stored = L::Stored;
            type Unit = T;
            type Element = T;
            type Array = L::Array;
            const UNITS: usize = L::UNITS * LEN;

            #[inline(always)]
            fn shape(&self) -> [usize; $all] {
                each_axis(|axis| if axis < $outer { self.0.shape()[axis] } else { LEN })
            }

            #[inline(always)]
            fn offset(&self, [outer @ .., inner]: [usize; $all]) -> usize {
                self.0.offset(outer).wrapping_mul(LEN).wrapping_add(inner)
            }

            #[inline(always)]
            fn span(&self, [first @ .., _]: [usize; $all], [last @ .., _]: [usize; $all]) -> Range<usize> {
                self.0.span(first, last)
            }

            #[inline(always)]
            fn is_ascending(&self) -> bool {
                self.0.is_ascending()
            }

            #[inline(always)]
            fn gaps(&self) -> Option<Gaps> {
                self.0.gaps()
            }
        }
    )*};
}
nested!(1 2, 2 3, 3 4, 4 5, 5 6);

/// The number of elements in a shape. It saturates.
#[inline(always)]
pub fn count<const K: usize>(shape: [usize; K]) -> usize {
    let (mut count, mut axis) = (1usize, 0);
    while axis < K {
        count = count.saturating_mul(shape[axis]);
        axis = axis.wrapping_add(1);
    }
    count
}
