//! What a source's `into_iter` takes. It stays in a temporary of the header, so an array outlives the loop over it.

use super::arrays::IntoSequence;
use offload_kernels::source::{Cloned, Elements, Sequence, Storage};

/// That temporary.
pub struct Held<S>(pub(super) Option<S>);

/// A [`Held`] of any type.
pub trait Holder {
    /// What it holds.
    type Source;

    /// Gives that up, as a range or a reference is a source by itself.
    fn release(&mut self) -> Self::Source;
}

impl<S> Holder for Held<S> {
    type Source = S;

    #[inline(always)]
    fn release(&mut self) -> S {
        self.0.take().expect("a header is released once")
    }
}

/// The elements of a held array.
pub struct Consumed<'a, T>(&'a [T]);

macro_rules! arrays {
    ($([$($generics:tt)*] $ty:ty;)*) => {$(
        impl<T, $($generics)*> Held<$ty> {
            /// Lends the elements, and keeps the array.
            #[inline(always)]
            pub fn offload_release(&self) -> Consumed<'_, T> {
                Consumed(self.0.as_ref().expect("an array is never given up"))
            }
        }
    )*};
}
arrays!([] Vec<T>; [const LEN: usize] [T; LEN];);

/// An element that an iteration can take from its array.
#[diagnostic::on_unimplemented(
    message = "a marked loop or chain cannot move a `{Self}` out of an array",
    label = "the elements must be `Copy` and `Sync`; otherwise borrow them with `iter` or `par_iter`"
)]
pub trait Movable: Copy + Sync {}

#[diagnostic::do_not_recommend]
impl<T: Copy + Sync> Movable for T {}

impl<'a, T: Movable, N> IntoSequence<N> for Consumed<'a, T> {
    type Sequence = Cloned<Elements<&'a [T]>, true>;

    #[inline]
    fn into_sequence(self, _: N) -> Self::Sequence {
        self.0.elements().copied()
    }
}
