//! Zips sequences as ndarray's `Zip` does, which takes only those of one shape.

use super::{Elements, Sequence, Storage, Zip};

/// The lengths of up to so many axes. Those that an array lacks are 1.
pub type Shape = [usize; 6];

/// A sequence whose items lie along axes, the last one the fastest.
#[diagnostic::on_unimplemented(
    message = "a marked `Zip` cannot take this",
    label = "give it arrays, views, slices, or what `rows`, `columns`, `outer_iter` or `axis_iter` gives"
)]
pub trait HasShape: Sequence {
    /// Their lengths.
    fn shape(&self) -> Shape;
}

/// A [`Shape`] with these lengths.
#[inline(always)]
pub(super) fn padded(lengths: impl IntoIterator<Item = usize>) -> Shape {
    let mut shape = [1; 6];
    shape.iter_mut().zip(lengths).for_each(|(place, length)| *place = length);
    shape
}

#[diagnostic::do_not_recommend]
impl<S: Storage> HasShape for Elements<S> {
    #[inline(always)]
    fn shape(&self) -> Shape {
        padded([self.count()])
    }
}

#[diagnostic::do_not_recommend]
impl<A: HasShape, B: Sequence> HasShape for Zip<A, B> {
    #[inline(always)]
    fn shape(&self) -> Shape {
        self.0.0.shape()
    }
}

/// As `Sequence::zip`. The types of the plain `Zip` have shown that both have the same number of axes.
#[inline]
#[track_caller]
pub fn zip_shapes<A: HasShape, B: HasShape>(first: A, second: B) -> Zip<A, B> {
    for (axis, (wanted, found)) in first.shape().into_iter().zip(second.shape()).enumerate() {
        assert!(
            wanted == found,
            "Zip: Producer dimension mismatch, expected: {wanted}, got: {found}, along axis {axis}"
        );
    }
    first.zip(second)
}
