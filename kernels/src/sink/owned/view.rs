//! What stands for a written array inside the body: indexing that checks bounds and ownership.

use super::{Rule, Touches};
use crate::array::borrows::Borrows;
use crate::array::range::{RangeIndex, bounds};
use crate::array::written::{Label, Name, Written};
use crate::contract::binding::{Binding, Reach};
use crate::contract::geometry::{Extent, Point};
use crate::sink::{Block, Lend, Refusal, Sink};
use core::ops::{Index, IndexMut, Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

/// A written array with its rule.
pub struct Checked<'a, T, B, N, R> {
    array: Written<'a, T, B, N>,
    rule: R,
    reach: Reach,
}

impl<'a, T, B, N> Written<'a, T, B, N> {
    /// Shares it out by `rule`.
    #[inline]
    pub fn shared_by<R: Rule>(self, rule: R) -> Checked<'a, T, B, N, R> {
        Checked { array: self, rule, reach: Reach::default() }
    }
}

impl<'i, T, B, N, R> Lend<'i> for Checked<'_, T, B, N, R> {
    type Item = View<'i, T, N, R>;
}

// SAFETY: every access through a view passes the rule.
unsafe impl<T: Send + Sync, B: Borrows, N: Name, R: Rule> Sink for Checked<'_, T, B, N, R> {
    type Borrows = B;
    type Partial = ();
    const HAS_TAGS: bool = R::HAS_TAGS;

    #[inline]
    fn plan(&mut self, extent: Extent) -> Result<(), Refusal> {
        self.reach = self.rule.plan(extent, self.array.len).map_err(|conflict| (self.array.name.text(), conflict))?;
        Ok(())
    }

    #[inline(always)]
    fn bind(&mut self, visit: &mut impl FnMut(Binding)) {
        visit(Binding::Array(self.array.binding(self.reach.clone())));
        self.rule.bind(self.array.name.text(), visit);
    }

    #[inline(always)]
    fn start(&self) {}

    #[inline(always)]
    unsafe fn item<'i>(&'i self, at: Point, _: &mut (), block: Block<'i>) -> View<'i, T, N, R> {
        let Written { len, name, .. } = self.array;
        let Block { touches, on_gpu, .. } = block;
        View { data: self.array.element(0), len, name, rule: &self.rule, at, touches, on_gpu }
    }
}

/// One iteration's access to a written array.
pub struct View<'i, T, N, R> {
    pub(super) data: *mut T,
    pub(super) len: usize,
    pub(super) name: N,
    pub(super) rule: &'i R,
    pub(super) at: Point,
    touches: Option<&'i Touches>,
    on_gpu: bool,
}

// SAFETY: a shared reference to a view gives only shared references to elements.
unsafe impl<T: Sync, N: Sync, R: Sync> Sync for View<'_, T, N, R> {}

impl<T, N: Label, R: Rule> View<'_, T, N, R> {
    /// The length of the whole array.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the whole array is empty.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Panics unless the rule allows this iteration the access.
    ///
    /// # Safety
    /// `index` is below `len`.
    #[inline(always)]
    #[track_caller]
    pub(super) unsafe fn claim(&self, index: usize, write: bool) {
        // SAFETY: `index` is below the length.
        unsafe { self.name.claim(index, write) };
        let allowed = match self.touches {
            Some(touches) if R::HAS_TAGS => {
                let address = self.data.wrapping_add(index).addr();
                size_of::<T>() == 0 || touches.admit(address, self.rule.number(self.at), write, self.on_gpu)
            }
            // SAFETY: a view is made only from a planned and bound rule.
            _ => unsafe { self.rule.allows(self.at, index, write, self.on_gpu) },
        };
        if self.is_refused(index, allowed) {
            self.rule.refuse(self.at, self.name.text(), self.len, index, write)
        }
    }

    /// `!allowed`, for an `index` below `len`, in the form that the optimiser does best with.
    #[inline(always)]
    pub(super) fn is_refused(&self, index: usize, allowed: bool) -> bool {
        // The CPU's optimiser vectorises a loop with a bounds check, but not one with a branch on `allowed`, which
        // mostly stays the same along a row. So there a refusal moves the index beyond any array's length.
        let penalty = if allowed { 0 } else { 1 << (usize::BITS - 1) };
        if self.on_gpu || R::SHARED { !allowed } else { index.wrapping_add(penalty) >= self.len }
    }
}

impl<'i, T, N: Label, R: Rule> View<'i, T, N, R> {
    /// Lends the array to an inner loop, which may then use what this iteration may. It has the name of the runtime's
    /// method for other arrays, and comes before that.
    #[inline(always)]
    pub fn offload_write(&mut self, _name: impl Label) -> Written<'_, T, &mut (), Within<'_, Self>> {
        // SAFETY: the view is borrowed exclusively, and the name allows only what that does.
        unsafe { Written::at(self.data, self.len, Within(self)) }
    }

    #[inline(always)]
    fn surely_allows(&self, range: &Range<usize>, write: bool) -> bool {
        self.rule.surely_allows(self.at, range, write) && self.name.surely_allows(range, write)
    }
}

/// In an inner loop, the name of an array of which the outer iteration has the [`View`] `V`.
pub struct Within<'v, V>(pub(super) &'v V);

impl<V> Clone for Within<'_, V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<V> Copy for Within<'_, V> {}

impl<T, N: Label, R: Rule> Label for Within<'_, View<'_, T, N, R>> {
    #[inline(always)]
    fn text(&self) -> &'static str {
        self.0.name.text()
    }

    #[inline(always)]
    #[track_caller]
    unsafe fn claim(&self, index: usize, write: bool) {
        // SAFETY: the array has the view's length.
        unsafe { self.0.claim(index, write) }
    }

    #[inline(always)]
    #[track_caller]
    unsafe fn claim_components(&self, components: &[usize], write: bool) {
        // SAFETY: the first axis has the view's length.
        unsafe { self.0.claim(components[0], write) }
    }

    #[inline(always)]
    fn surely_allows(&self, range: &Range<usize>, write: bool) -> bool {
        self.0.surely_allows(range, write)
    }
}

/// An index into a [`View`].
///
/// # Safety
/// `locate` returns only memory that the view's rule allows.
#[diagnostic::on_unimplemented(
    message = "the type `[{T}]` cannot be indexed by `{Self}`",
    label = "slice indices are of type `usize` or ranges of `usize`"
)]
pub unsafe trait ViewIndex<T> {
    /// An element or a slice.
    type Output: ?Sized;

    /// Checks the access, and panics if it is not allowed.
    fn locate<N: Label, R: Rule>(self, view: &View<'_, T, N, R>, write: bool) -> *mut Self::Output;
}

// SAFETY: the element is checked.
unsafe impl<T> ViewIndex<T> for usize {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn locate<N: Label, R: Rule>(self, view: &View<'_, T, N, R>, write: bool) -> *mut T {
        let () = bounds(view.len)[self];
        // SAFETY: indexing `bounds` has shown that `self` is below `len`.
        unsafe { view.claim(self, write) };
        view.data.wrapping_add(self)
    }
}

impl<T, N: Label, R: Rule> View<'_, T, N, R> {
    /// The elements in `range`. It panics unless the rule allows this iteration all of them.
    ///
    /// # Safety
    /// `range` ends at or below `len`.
    #[inline(always)]
    #[track_caller]
    unsafe fn claim_all(&self, range: Range<usize>, write: bool) -> *mut [T] {
        if range.is_empty() {
            return core::ptr::slice_from_raw_parts_mut(core::ptr::dangling_mut(), 0);
        }
        if !self.surely_allows(&range, write) {
            for index in range.clone() {
                // SAFETY: `index` is below the range's end, and so below `len`.
                unsafe { self.claim(index, write) };
            }
        }
        core::ptr::slice_from_raw_parts_mut(self.data.wrapping_add(range.start), range.len())
    }
}

/// What the macro makes of `y[a..][..n]`.
// SAFETY: every element is checked.
unsafe impl<T, A: RangeIndex, B: RangeIndex> ViewIndex<T> for (A, B) {
    type Output = [T];

    #[inline(always)]
    #[track_caller]
    fn locate<N: Label, R: Rule>(self, view: &View<'_, T, N, R>, write: bool) -> *mut [T] {
        let outer = self.0.within(view.len);
        let inner = self.1.within(outer.len());
        // SAFETY: `within` checked the bounds.
        unsafe { view.claim_all(outer.start.wrapping_add(inner.start)..outer.start.wrapping_add(inner.end), write) }
    }
}

macro_rules! ranges {
    ($($range:ty),*) => {$(
        // SAFETY: every element is checked.
        unsafe impl<T> ViewIndex<T> for $range {
            type Output = [T];

            #[inline(always)]
            #[track_caller]
            fn locate<N: Label, R: Rule>(self, view: &View<'_, T, N, R>, write: bool) -> *mut [T] {
                // SAFETY: `within` checks the bounds.
                unsafe { view.claim_all(self.within(view.len), write) }
            }
        }
    )*};
}
ranges!(Range<usize>, RangeInclusive<usize>, RangeFrom<usize>, RangeTo<usize>, RangeToInclusive<usize>, RangeFull);

impl<T, N: Label, R: Rule, I: ViewIndex<T>> Index<I> for View<'_, T, N, R> {
    type Output = I::Output;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: I) -> &I::Output {
        // SAFETY: no other iteration writes what the rule lets this one read, and `&self` keeps this one from it.
        unsafe { &*index.locate(self, false) }
    }
}

impl<T, N: Label, R: Rule, I: ViewIndex<T>> IndexMut<I> for View<'_, T, N, R> {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, index: I) -> &mut I::Output {
        // SAFETY: no other iteration touches what the rule lets this one write, and `&mut self` is exclusive.
        unsafe { &mut *index.locate(self, true) }
    }
}
