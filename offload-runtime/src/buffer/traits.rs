//! The standard traits of `Buffer`.

use super::Buffer;
use rayon::iter::{FromParallelIterator, IntoParallelIterator};
use std::fmt::{self, Debug};
use std::ops::{Deref, DerefMut};
use std::slice;

impl<T> From<Vec<T>> for Buffer<T> {
    fn from(elements: Vec<T>) -> Self {
        Self::from_vec(elements)
    }
}

impl<T: Copy> From<&[T]> for Buffer<T> {
    fn from(elements: &[T]) -> Self {
        Self::from_vec(elements.to_vec())
    }
}

impl<T> FromIterator<T> for Buffer<T> {
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Self {
        Self::from_vec(elements.into_iter().collect())
    }
}

impl<T> Default for Buffer<T> {
    fn default() -> Self {
        Self::from_vec(Vec::new())
    }
}

/// Copies the elements where they are, so nothing moves between host and GPU.
impl<T: Copy> Clone for Buffer<T> {
    #[track_caller]
    fn clone(&self) -> Self {
        self.duplicate()
    }

    #[track_caller]
    fn clone_from(&mut self, source: &Self) {
        if self.state().is_none() && source.state().is_none() && self.len() == source.len() {
            self.elements_mut().copy_from_slice(source.elements());
        } else {
            *self = source.duplicate();
        }
    }
}

impl<T> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    #[track_caller]
    fn deref(&self) -> &[T] {
        self.elements()
    }
}

impl<T> DerefMut for Buffer<T> {
    #[inline]
    #[track_caller]
    fn deref_mut(&mut self) -> &mut [T] {
        self.elements_mut()
    }
}

impl<T> AsRef<[T]> for Buffer<T> {
    #[inline]
    #[track_caller]
    fn as_ref(&self) -> &[T] {
        self.elements()
    }
}

impl<T> AsMut<[T]> for Buffer<T> {
    #[inline]
    #[track_caller]
    fn as_mut(&mut self) -> &mut [T] {
        self.elements_mut()
    }
}

impl<'a, T> IntoIterator for &'a Buffer<T> {
    type Item = &'a T;
    type IntoIter = slice::Iter<'a, T>;

    #[inline]
    #[track_caller]
    fn into_iter(self) -> Self::IntoIter {
        self.elements().iter()
    }
}

impl<'a, T> IntoIterator for &'a mut Buffer<T> {
    type Item = &'a mut T;
    type IntoIter = slice::IterMut<'a, T>;

    #[inline]
    #[track_caller]
    fn into_iter(self) -> Self::IntoIter {
        self.elements_mut().iter_mut()
    }
}

impl<T: Send> FromParallelIterator<T> for Buffer<T> {
    fn from_par_iter<I: IntoParallelIterator<Item = T>>(elements: I) -> Self {
        Self::from_vec(Vec::from_par_iter(elements))
    }
}

impl<'a, T: Sync> IntoParallelIterator for &'a Buffer<T> {
    type Item = &'a T;
    type Iter = rayon::slice::Iter<'a, T>;

    #[track_caller]
    fn into_par_iter(self) -> Self::Iter {
        self.elements().into_par_iter()
    }
}

impl<'a, T: Send> IntoParallelIterator for &'a mut Buffer<T> {
    type Item = &'a mut T;
    type Iter = rayon::slice::IterMut<'a, T>;

    #[track_caller]
    fn into_par_iter(self) -> Self::Iter {
        self.elements_mut().into_par_iter()
    }
}

impl<T: Debug> Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.elements().fmt(f)
    }
}

impl<T: PartialEq<U>, U> PartialEq<Buffer<U>> for Buffer<T> {
    #[inline]
    #[track_caller]
    fn eq(&self, other: &Buffer<U>) -> bool {
        self.elements() == other.elements()
    }
}

impl<T: Eq> Eq for Buffer<T> {}
