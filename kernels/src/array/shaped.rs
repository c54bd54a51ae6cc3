//! A written array of several axes, before anything says who may touch which element.

use super::layout::{Dense, Layout, Nested, count};
use super::written::Written;
use core::ops::Index;

/// A written array with `K` axes.
pub struct Shaped<'a, B, N, L: Layout<K>, const K: usize> {
    pub(crate) storage: Written<'a, L::Stored, B, N>,
    pub(crate) layout: L,
    /// What `len()` gives in the body.
    pub(crate) len: usize,
}

impl<'a, B, N, L: Layout<K>, const K: usize> Shaped<'a, B, N, L, K> {
    /// # Safety
    /// Every element of `layout` lies in `storage`, which borrows it.
    #[inline(always)]
    pub unsafe fn new(storage: Written<'a, L::Stored, B, N>, layout: L) -> Self {
        Self { storage, layout, len: count(layout.shape()) }
    }

    /// Notes what the array's own `len` gives, which need not be the number of its elements.
    #[inline(always)]
    pub fn with_len(self, len: usize) -> Self {
        Self { len, ..self }
    }
}

impl<T, B, N> Written<'_, T, B, N> {
    /// As [`Shaped::with_len`]. A slice knows its own.
    #[inline(always)]
    pub fn with_len(self, _len: usize) -> Self {
        self
    }
}

/// A written array whose shape the body may ask for.
#[diagnostic::on_unimplemented(
    message = "a region asks a written slice, `Vec`, array or `Buffer` only for its `len()`",
    label = "call this before the loop"
)]
pub trait HasShape {}

impl<B, N, L: Layout<K>, const K: usize> HasShape for Shaped<'_, B, N, L, K> {}

/// Compiles only for an array of several axes.
#[inline(always)]
pub fn expect_shape<A: HasShape>(array: A) -> A {
    array
}

/// A written array with `K` axes.
#[diagnostic::on_unimplemented(
    message = "the body writes this array at an index of {K} components, but it does not have {K} axes",
    label = "an index needs one component for each axis, and a slice, `Vec` or `Buffer` has one axis"
)]
pub trait HasAxes<const K: usize> {
    /// `Self`. For any other array it is unknown, so no further error follows.
    type Itself;

    /// Changes nothing.
    fn itself(self) -> Self::Itself;
}

impl<B, N, L: Layout<K>, const K: usize> HasAxes<K> for Shaped<'_, B, N, L, K> {
    type Itself = Self;

    #[inline(always)]
    fn itself(self) -> Self {
        self
    }
}

/// Compiles only for an array of `K` axes.
#[inline(always)]
pub fn expect_axes<const K: usize, A: HasAxes<K>>(array: A) -> A::Itself {
    array.itself()
}

/// A written array whose component number `K`, counted from 1, stands in a bracket of its own.
#[diagnostic::on_unimplemented(
    message = "iterations cannot share out an element of this array, as it is not a fixed array",
    label = "a later bracket holds a loop variable that the earlier ones lack",
    note = "use elements such as `[f32; 32]`, or a `Grid`; or make that loop a plain one inside the iteration"
)]
pub trait Deepen<const K: usize> {
    /// The array with `K` axes.
    type Deeper;

    /// Adds the axis, unless the array has it.
    fn deeper(self) -> Self::Deeper;
}

impl<'a, T, B, N, const LEN: usize> Deepen<2> for Written<'a, [T; LEN], B, N> {
    type Deeper = Shaped<'a, B, N, Nested<Dense<[T; LEN], [[T; LEN]], 1>>, 2>;

    #[inline(always)]
    fn deeper(self) -> Self::Deeper {
        Shaped { layout: Nested(Dense::new([self.len])), len: self.len, storage: self }
    }
}

/// A type of two axes whose first bracket gives a row.
impl<B, N, L: Layout<2, Array: Index<usize, Output = [L::Element]>>> Deepen<2> for Shaped<'_, B, N, L, 2> {
    type Deeper = Self;

    #[inline(always)]
    fn deeper(self) -> Self {
        self
    }
}

macro_rules! deepen {
    ($($outer:literal $all:literal),*) => {$(
        impl<'a, T, B, N, L, const LEN: usize> Deepen<$all> for Shaped<'a, B, N, L, $outer>
        where
            L: Layout<$outer, Unit = [T; LEN], Element = [T; LEN]>,
        {
            type Deeper = Shaped<'a, B, N, Nested<L>, $all>;

            #[inline(always)]
            fn deeper(self) -> Self::Deeper {
                Shaped { storage: self.storage, layout: Nested(self.layout), len: self.len }
            }
        }
    )*};
}
deepen!(1 2, 2 3, 3 4, 4 5, 5 6);

/// See [`Deepen`].
#[inline(always)]
pub fn deepen<const K: usize, A: Deepen<K>>(array: A) -> A::Deeper {
    array.deeper()
}
