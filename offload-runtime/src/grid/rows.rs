//! The iterator over a `Grid`'s rows.

use std::ops::Range;

/// Chunks of the elements. Those cannot be empty, so rows of no elements are counted instead.
#[derive(Clone)]
pub(super) struct Rows<C> {
    chunks: C,
    /// How many empty rows are left. If there are any, there are no chunks.
    empty: Range<usize>,
}

impl<C> Rows<C> {
    /// `chunks` cuts the elements into pieces of the given length, which is not 0.
    #[inline]
    pub fn new<const N: usize>(shape: [usize; N], chunks: impl FnOnce(usize) -> C) -> Self {
        match shape[N - 1] {
            0 => Self { chunks: chunks(1), empty: 0..shape[..N - 1].iter().product() },
            width => Self { chunks: chunks(width), empty: 0..0 },
        }
    }
}

impl<C: ExactSizeIterator<Item: Default>> Iterator for Rows<C> {
    type Item = C::Item;

    #[inline]
    fn next(&mut self) -> Option<C::Item> {
        self.chunks.next().or_else(|| self.empty.next().map(|_| Default::default()))
    }

    #[inline]
    fn nth(&mut self, n: usize) -> Option<C::Item> {
        self.chunks.nth(n).or_else(|| self.empty.nth(n).map(|_| Default::default()))
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        let len = self.chunks.len() + self.empty.len();
        (len, Some(len))
    }
}

impl<C: ExactSizeIterator<Item: Default> + DoubleEndedIterator> DoubleEndedIterator for Rows<C> {
    #[inline]
    fn next_back(&mut self) -> Option<C::Item> {
        self.chunks.next_back().or_else(|| self.empty.next_back().map(|_| Default::default()))
    }

    #[inline]
    fn nth_back(&mut self, n: usize) -> Option<C::Item> {
        self.chunks.nth_back(n).or_else(|| self.empty.nth_back(n).map(|_| Default::default()))
    }
}

impl<C: ExactSizeIterator<Item: Default>> ExactSizeIterator for Rows<C> {}
