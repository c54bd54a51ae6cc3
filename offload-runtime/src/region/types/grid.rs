//! `Grid`, which is its `Buffer` with a layout.

use crate::buffer::Buffer;
use crate::grid::Grid;
use crate::region::arrays::{Array, ArrayMut, Liftable, SourceMut};
use crate::region::listing::{Gives, Lists, ListsMut, ListsShared, PlainName, method};
use crate::region::resolve::{Indexed, IndexedBuffer};
use crate::region::writable::{Directly, Writable};
use offload_kernels::array::borrows::NoBorrow;
use offload_kernels::array::layout::Dense;
use offload_kernels::array::resolved::NotInMapTofrom;
use offload_kernels::array::shaped::Shaped;
use offload_kernels::source::{Chunks, Deferred, Exclusive, Storage};

impl<T, const K: usize> Writable<Directly> for Grid<T, K> {
    type Borrowed<'a, N>
        = Shaped<'a, NoBorrow, N, Dense<T, Self, K>, K>
    where
        Self: 'a;

    #[inline]
    fn borrowed<N>(&mut self, name: N) -> Self::Borrowed<'_, N> {
        // SAFETY: the `Buffer` has as many elements as the shape.
        unsafe { Shaped::new(self.elements.written(name), Dense::new(self.shape)) }
    }
}

impl<T, const K: usize> Liftable for Grid<T, K> {
    type Element = T;
    type Whole = Self;

    fn buffer(&mut self) -> &mut Buffer<T> {
        &mut self.elements
    }

    fn lifted(&mut self) -> Self {
        Self { elements: self.elements.lift(), shape: self.shape }
    }

    fn restored(&mut self, whole: Self) {
        self.elements.restore(whole.elements);
        self.shape = whole.shape;
    }
}

impl<'a, T, const K: usize> IndexedBuffer for Indexed<'a, Grid<T, K>> {
    type Resolved = NotInMapTofrom<'a, Dense<T, Grid<T, K>, K>, K>;

    #[inline(always)]
    fn offload_resolve(self) -> Self::Resolved {
        // SAFETY: the `Buffer` has as many elements as the shape, and they stay borrowed.
        unsafe { NotInMapTofrom::new(self.0.elements.as_ptr(), Dense::new(self.0.shape)) }
    }
}

impl<T, const K: usize> Array for Grid<T, K> {
    type Read<'a>
        = Deferred<'a, T, Buffer<T>>
    where
        Self: 'a;

    #[inline]
    fn storage(&self) -> Self::Read<'_> {
        self.elements.storage()
    }
}

impl<T, const K: usize> SourceMut for Grid<T, K> {
    type Write<'a, N>
        = Exclusive<'a, T, NoBorrow, N>
    where
        Self: 'a;

    #[inline]
    fn storage_mut<N: PlainName>(&mut self, name: N, overwritten: bool) -> Self::Write<'_, N> {
        self.elements.storage_mut(name, overwritten)
    }
}

impl<T, const K: usize> Grid<T, K> {
    /// The length of a row, and how many there are.
    #[inline]
    fn row_shape(&self) -> (usize, usize) {
        (self.shape[K - 1], self.shape[..K - 1].iter().product())
    }
}

impl<T, const K: usize> Lists<method::rows> for Grid<T, K> {
    type Arguments = ();
}

impl<T, const K: usize> Lists<method::rows_mut> for Grid<T, K> {
    type Arguments = ();
}

// Its own methods come before any trait's.
impl<T, const K: usize, M, I> Gives<M, I> for Grid<T, K> {}

impl<T: Sync, const K: usize> ListsShared<method::rows> for Grid<T, K> {
    type Sequence<'a>
        = Chunks<Deferred<'a, T, Buffer<T>>, true>
    where
        Self: 'a;

    #[inline]
    fn list(&self, (): ()) -> Self::Sequence<'_> {
        let (len, count) = self.row_shape();
        self.storage().rows(len, count)
    }
}

impl<T: Send + Sync, const K: usize> ListsMut<method::rows_mut> for Grid<T, K> {
    type Sequence<'a, N>
        = Chunks<Exclusive<'a, T, NoBorrow, N>, true>
    where
        Self: 'a;

    #[inline]
    fn list_mut<N: PlainName>(&mut self, (): (), name: N) -> Self::Sequence<'_, N> {
        let (len, count) = self.row_shape();
        self.storage_mut(name, false).rows(len, count)
    }
}
