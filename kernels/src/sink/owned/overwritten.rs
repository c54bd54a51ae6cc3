//! What stands in the body for an array whose old values are not uploaded, and so must not be read.
//!
//! The macro skips an upload where it sees only assignments, one of which lies on every path. These types confirm
//! the rest of its reading: code that it has not seen cannot reach the elements, and each assignment hits the very
//! element that was counted for it.

use super::affine::{Affine, shape};
use super::view::View;
use crate::array::range::bounds;

/// An item of `iter_mut` that every iteration assigns. The macro turns `*p = ..` into `*p.offload_assign = ..`.
pub struct OverwrittenItem<P> {
    /// The `&mut T`.
    pub offload_assign: P,
}

/// A [`View`] that can only be assigned to. The macro turns `y[k] = ..` into `*y.offload_assign(number, k) = ..`.
pub struct Overwritten<'v, V>(pub &'v mut V);

impl<V> Overwritten<'_, V> {
    /// The element at `index`. It is one method for all views, so that it is no second error where `V` is unknown.
    #[inline(always)]
    #[track_caller]
    pub fn offload_assign<I>(&mut self, number: usize, index: I) -> &mut V::Element
    where
        V: Assign<I>,
    {
        self.0.assign(number, index)
    }
}

/// A view whose elements can be assigned at an index `I`.
pub trait Assign<I> {
    /// What the index gives.
    type Element: ?Sized;

    /// The element at `index`, which is the array's written index `number`.
    fn assign(&mut self, number: usize, index: I) -> &mut Self::Element;
}

/// The index of one element. It is a trait so that a wrong type gets the message that a slice would give.
#[diagnostic::on_unimplemented(
    message = "the type `[{T}]` cannot be indexed by `{Self}`",
    label = "slice indices are of type `usize` or ranges of `usize`"
)]
pub trait ElementIndex<T> {
    /// The index itself.
    fn get(self) -> usize;
}

impl<T> ElementIndex<T> for usize {
    #[inline(always)]
    fn get(self) -> usize {
        self
    }
}

// Only a plain name will do: an assignment asks no outer loop's leave.
impl<T, N: Fn() -> &'static str, I: ElementIndex<T>, const STEP: isize, const RANK: usize, const COUNT: usize> Assign<I>
    for View<'_, T, N, Affine<{ shape::ELEMENT }, STEP, true, RANK, COUNT>>
{
    type Element = T;

    /// It panics unless `index` is what the written index `number` gives this iteration.
    #[inline(always)]
    #[track_caller]
    fn assign(&mut self, number: usize, index: I) -> &mut T {
        let (view, index) = (self, index.get());
        let () = bounds(view.len)[index];
        if const { COUNT == 1 } {
            // SAFETY: indexing `bounds` has shown that `index` is below `len`.
            unsafe { view.claim(index, true) };
        } else if view.is_refused(index, view.rule.is_element(view.at, index, number)) {
            let name = (view.name)();
            panic!(
                "this iteration assigns `{name}[{index}]`, but the host found another element for this index; use \
                 `shared({name})` to write at any index"
            );
        }
        // SAFETY: the element is in bounds and is one that this iteration owns, and `&mut self` is exclusive.
        unsafe { &mut *view.data.wrapping_add(index) }
    }
}
