//! nalgebra's matrices, vectors and views.

use super::views::{self, Elements, WrittenView};
use crate::region::arrays::{Array, SourceMut};
use crate::region::confirm::IteratedBy;
use crate::region::listing::{Gives, Lists, ListsMut, ListsShared, PlainName, method};
use crate::region::resolve::{Indexed, IndexedBuffer};
use crate::region::writable::{Directly, Writable};
use nalgebra::iter::MatrixIter;
use nalgebra::{Const, Dim, Dyn, Matrix, RawStorage, RawStorageMut, U1, ViewStorage, ViewStorageMut};
use offload_kernels::array::layout::{Family, Spaced};
use offload_kernels::array::resolved::NotInMapTofrom;
use offload_kernels::contract::strided::Axes;
use offload_kernels::source::spaced::{Corners, Made, MakeItem, SharedView};
use std::marker::PhantomData;

/// What a matrix's type says of it.
pub struct Of<M>(PhantomData<M>);

impl<T, R: Dim, C: Dim, S: RawStorage<T, R, C>> Family for Of<Matrix<T, R, C, S>> {
    type Array = Matrix<T, R, C, S>;
    const TAKES_ONE: bool = true;

    #[inline(always)]
    fn stride(axis: usize) -> Option<isize> {
        if axis == 0 { S::RStride::try_to_usize() } else { S::CStride::try_to_usize() }.map(usize::cast_signed)
    }

    #[inline(always)]
    fn counts_by_columns() -> bool {
        C::try_to_usize() != Some(1)
    }
}

type WrittenMatrix<'a, T, R, C, S, N> = WrittenView<'a, T, Of<Matrix<T, R, C, S>>, N, 2>;

#[inline(always)]
fn axes<T, R: Dim, C: Dim, S: RawStorage<T, R, C>>(matrix: &Matrix<T, R, C, S>) -> Axes<2> {
    Axes { shape: matrix.shape().into(), strides: <[usize; 2]>::from(matrix.strides()).map(usize::cast_signed) }
}

#[inline(always)]
fn shared<T, R: Dim, C: Dim, S: RawStorage<T, R, C>>(matrix: &Matrix<T, R, C, S>) -> SharedView<'_, T, 2> {
    // SAFETY: the matrix stays borrowed.
    unsafe { SharedView::new(matrix.as_ptr(), axes(matrix)) }
}

impl<T, R: Dim, C: Dim, S: RawStorageMut<T, R, C>> Writable<Directly> for Matrix<T, R, C, S> {
    type Borrowed<'a, N>
        = WrittenMatrix<'a, T, R, C, S, N>
    where
        Self: 'a;

    #[inline]
    fn borrowed<N>(&mut self, name: N) -> Self::Borrowed<'_, N> {
        // SAFETY: the matrix stays borrowed exclusively, and nalgebra makes no mutable view whose elements overlap.
        unsafe { views::written(self.as_mut_ptr(), axes(self), name) }
    }
}

/// A matrix of a fixed size has nothing to look up.
macro_rules! resolved {
    ($([$($generics:tt)*] $rows:ty, $columns:ty;)*) => {$(
        impl<'a, T, $($generics)*, S: RawStorage<T, $rows, $columns>> IndexedBuffer for Indexed<'a, Matrix<T, $rows, $columns, S>> {
            type Resolved = NotInMapTofrom<'a, Spaced<T, Of<Matrix<T, $rows, $columns, S>>, 2>, 2>;

            #[inline(always)]
            fn offload_resolve(self) -> Self::Resolved {
                // SAFETY: the matrix stays borrowed.
                unsafe { views::resolved(self.0.as_ptr(), axes(self.0)) }
            }
        }
    )*};
}
resolved!([C: Dim] Dyn, C; [const ROWS: usize] Const<ROWS>, Dyn;);

impl<T: Sync, R: Dim, C: Dim, S: RawStorage<T, R, C>> Array for Matrix<T, R, C, S> {
    type Read<'a>
        = Elements<SharedView<'a, T, 2>, &'a T, 2>
    where
        Self: 'a;

    #[inline]
    fn storage(&self) -> Self::Read<'_> {
        // SAFETY: the items are shared borrows.
        unsafe { views::elements(shared(self), true, false) }
    }
}

impl<'a, T, R: Dim, C: Dim, S: RawStorage<T, R, C>> IteratedBy<MatrixIter<'a, T, R, C, S>>
    for Elements<SharedView<'a, T, 2>, &'a T, 2>
{
    #[inline]
    fn iterated(self, _: impl FnOnce() -> MatrixIter<'a, T, R, C, S>) -> Self {
        self
    }
}

impl<T: Send + Sync, R: Dim, C: Dim, S: RawStorageMut<T, R, C>> SourceMut for Matrix<T, R, C, S> {
    type Write<'a, N>
        = Elements<WrittenMatrix<'a, T, R, C, S, N>, &'a mut T, 2>
    where
        Self: 'a;

    #[inline]
    fn storage_mut<N: PlainName>(&mut self, name: N, overwritten: bool) -> Self::Write<'_, N> {
        // SAFETY: the matrix is borrowed exclusively.
        unsafe { views::elements(self.borrowed(name), true, overwritten) }
    }
}

/// Makes a column, whose storage is a `V`, from its first element.
pub struct Columns<V, R, RStride, CStride> {
    rows: R,
    strides: (RStride, CStride),
    view: PhantomData<fn() -> V>,
}

macro_rules! columns {
    ($($storage:ident)*) => {$(
        // SAFETY: columns share no element, unless the matrix is only read.
        unsafe impl<'a, T, R: Dim, RStride: Dim, CStride: Dim> MakeItem<([usize; 1], *mut T)>
            for Columns<$storage<'a, T, R, U1, RStride, CStride>, R, RStride, CStride>
        {
            type Item = Matrix<T, R, U1, $storage<'a, T, R, U1, RStride, CStride>>;

            #[inline(always)]
            unsafe fn make(&self, _: usize, (_, first): ([usize; 1], *mut T)) -> Self::Item {
                // SAFETY: these are the elements of one column, which the sequence has borrowed so.
                Matrix::from_data(unsafe { $storage::from_raw_parts(first, (self.rows, Const), self.strides) })
            }
        }
    )*};
}
columns!(ViewStorage ViewStorageMut);

impl<T, R: Dim, C: Dim, S: RawStorage<T, R, C>> Lists<method::column_iter> for Matrix<T, R, C, S> {
    type Arguments = ();
}

impl<T, R: Dim, C: Dim, S: RawStorageMut<T, R, C>> Lists<method::column_iter_mut> for Matrix<T, R, C, S> {
    type Arguments = ();
}

// Its own methods come before any trait's.
impl<T, R, C, S, M, I> Gives<M, I> for Matrix<T, R, C, S> {}

impl<T: Sync, R: Dim, C: Dim, S: RawStorage<T, R, C>> ListsShared<method::column_iter> for Matrix<T, R, C, S> {
    type Sequence<'a>
        = Made<
        Corners<SharedView<'a, T, 2>, 2, 1>,
        Columns<ViewStorage<'a, T, R, U1, S::RStride, S::CStride>, R, S::RStride, S::CStride>,
    >
    where
        Self: 'a;

    #[inline]
    fn list(&self, (): ()) -> Self::Sequence<'_> {
        let columns = Columns { rows: self.data.shape().0, strides: self.data.strides(), view: PhantomData };
        // SAFETY: each corner starts a column, and the items are shared borrows.
        unsafe { Made::new(Corners::of_sections(shared(self), 1), columns) }
    }
}

impl<T: Send + Sync, R: Dim, C: Dim, S: RawStorageMut<T, R, C>> ListsMut<method::column_iter_mut>
    for Matrix<T, R, C, S>
{
    type Sequence<'a, N>
        = Made<
        Corners<WrittenMatrix<'a, T, R, C, S, N>, 2, 1>,
        Columns<ViewStorageMut<'a, T, R, U1, S::RStride, S::CStride>, R, S::RStride, S::CStride>,
    >
    where
        Self: 'a;

    #[inline]
    fn list_mut<N: PlainName>(&mut self, (): (), name: N) -> Self::Sequence<'_, N> {
        let columns = Columns { rows: self.data.shape().0, strides: self.data.strides(), view: PhantomData };
        // SAFETY: each corner starts a column, and the matrix is borrowed exclusively.
        unsafe { Made::new(Corners::of_sections(self.borrowed(name), 1), columns) }
    }
}
