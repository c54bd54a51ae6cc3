//! The standard traits of `Grid`.

use super::Grid;
use offload_kernels::array::components::{check_bounds, position};
use std::fmt::{self, Debug};
use std::ops::{Index, IndexMut};
use std::slice;

/// Copies the elements where they are, so nothing moves between host and GPU.
impl<T: Copy, const N: usize> Clone for Grid<T, N> {
    #[track_caller]
    fn clone(&self) -> Self {
        Self { elements: self.elements.clone(), shape: self.shape }
    }

    #[track_caller]
    fn clone_from(&mut self, source: &Self) {
        // Dropping the old elements can raise a region's panic, so they never change apart from the shape.
        if self.shape == source.shape {
            self.elements.clone_from(&source.elements);
        } else {
            *self = source.clone();
        }
    }
}

impl<T: Debug, const N: usize> Debug for Grid<T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Grid").field("shape", &self.shape).field("elements", &self.elements).finish()
    }
}

impl<T: PartialEq<U>, U, const N: usize> PartialEq<Grid<U, N>> for Grid<T, N> {
    #[inline]
    #[track_caller]
    fn eq(&self, other: &Grid<U, N>) -> bool {
        self.shape == other.shape && self.elements == other.elements
    }
}

impl<T: Eq, const N: usize> Eq for Grid<T, N> {}

// Indexing goes through a pointer, since `get_unchecked` checks again in a debug build.
impl<T, const N: usize> Index<[usize; N]> for Grid<T, N> {
    type Output = T;

    #[inline]
    #[track_caller]
    fn index(&self, at: [usize; N]) -> &T {
        check_bounds(at, self.shape);
        // SAFETY: each component lies inside its axis, and there are as many elements as the shape has.
        unsafe { &*self.elements.as_ptr().add(position(at, self.shape)) }
    }
}

impl<T, const N: usize> IndexMut<[usize; N]> for Grid<T, N> {
    #[inline]
    #[track_caller]
    fn index_mut(&mut self, at: [usize; N]) -> &mut T {
        check_bounds(at, self.shape);
        // SAFETY: each component lies inside its axis, and there are as many elements as the shape has.
        unsafe { &mut *self.elements.as_mut_ptr().add(position(at, self.shape)) }
    }
}

impl<'a, T, const N: usize> IntoIterator for &'a Grid<T, N> {
    type Item = &'a T;
    type IntoIter = slice::Iter<'a, T>;

    #[inline]
    #[track_caller]
    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'a, T, const N: usize> IntoIterator for &'a mut Grid<T, N> {
    type Item = &'a mut T;
    type IntoIter = slice::IterMut<'a, T>;

    #[inline]
    #[track_caller]
    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}
