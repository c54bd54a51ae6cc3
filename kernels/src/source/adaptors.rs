//! The iterator adaptors, as maps of positions.

use super::{NotALoopVariable, Repeatable, Sequence, Used};
use crate::contract::binding::Binding;

/// See [`Sequence::skip`].
#[derive(Default)]
pub struct Skip<S> {
    pub(super) inner: S,
    pub(super) skipped: usize,
}

/// See [`Sequence::take`].
#[derive(Default)]
pub struct Take<S> {
    pub(super) inner: S,
    pub(super) taken: usize,
}

/// See [`Sequence::step_by`].
#[derive(Default)]
pub struct StepBy<S> {
    pub(super) inner: S,
    pub(super) step: usize,
    pub(super) count: usize,
}

/// See [`Sequence::rev`].
#[derive(Default)]
pub struct Rev<S> {
    pub(super) inner: S,
    pub(super) last: usize,
}

/// An adaptor that picks items, given its count, a linear map to its inner positions, and how much that rises with
/// each item, which is 0 if it falls.
macro_rules! selection {
    ($name:ident, |$this:ident, $position:ident| $count:expr, $inner:expr, $rise:expr) => {
        impl<S> $name<S> {
            #[inline(always)]
            fn inner_position(&self, $position: usize) -> usize {
                let $this = self;
                $inner
            }
        }

        // SAFETY: different positions map to different inner ones, all of which `bind` passes on.
        unsafe impl<S: Sequence> Sequence for $name<S> {
            type Item = S::Item;
            type Counters = S::Counters;
            type Borrows = S::Borrows;

            #[inline(always)]
            fn count(&self) -> usize {
                let $this = self;
                $count
            }

            #[inline(always)]
            unsafe fn get(&self, position: usize) -> S::Item {
                // SAFETY: a used position maps to a used inner one, to which no other maps.
                unsafe { self.inner.get(self.inner_position(position)) }
            }

            #[inline]
            fn counters(&self, position: usize) -> S::Counters {
                self.inner.counters(self.inner_position(position))
            }

            fn leaves(&self, position: usize, visit: &mut impl FnMut(Option<i128>)) {
                self.inner.leaves(self.inner_position(position), visit);
            }

            #[inline(always)]
            fn resolve(&mut self) {
                self.inner.resolve();
            }

            #[inline(always)]
            fn bind(&mut self, used: Used, visit: &mut impl FnMut(Binding)) {
                let (first, last) = (self.inner_position(used.start), self.inner_position(used.end - 1));
                let (start, end) = (first.min(last), first.max(last) + 1);
                let dense = used.dense && end - start == used.end - used.start;
                let $this = &*self;
                let outer_stride = used.outer_stride.saturating_mul($rise);
                self.inner.bind(Used { start, end, dense, outer_stride }, visit);
            }
        }

        // SAFETY: it writes what its inner sequence does.
        unsafe impl<S: Repeatable> Repeatable for $name<S> {}
    };
}
selection!(Skip, |_this, at| _this.inner.count().saturating_sub(_this.skipped), at.wrapping_add(_this.skipped), 1);
selection!(Take, |_this, at| _this.inner.count().min(_this.taken), at, 1);
selection!(StepBy, |this, at| this.count, at.wrapping_mul(this.step), this.step);
selection!(Rev, |_this, at| _this.inner.count(), _this.last.wrapping_sub(at), 0);

/// See [`Sequence::zip`].
pub type Zip<A, B> = Zipped<(A, B)>;

/// A pair of sequences. With a parameter for each, rustc would take some zips of zips for types that grow without end,
/// and leave their fields out of the debug info from which the builder finds their pointers.
pub struct Zipped<P>(pub(super) P);

// SAFETY: each position goes once to each side.
unsafe impl<A: Sequence, B: Sequence> Sequence for Zip<A, B> {
    type Item = (A::Item, B::Item);
    type Counters = (A::Counters, B::Counters);
    type Borrows = (A::Borrows, B::Borrows);

    #[inline(always)]
    fn count(&self) -> usize {
        self.0.0.count().min(self.0.1.count())
    }

    #[inline(always)]
    unsafe fn get(&self, position: usize) -> Self::Item {
        // SAFETY: both sides were bound with the same positions.
        unsafe { (self.0.0.get(position), self.0.1.get(position)) }
    }

    #[inline]
    fn counters(&self, position: usize) -> Self::Counters {
        (self.0.0.counters(position), self.0.1.counters(position))
    }

    fn leaves(&self, position: usize, visit: &mut impl FnMut(Option<i128>)) {
        self.0.0.leaves(position, visit);
        self.0.1.leaves(position, visit);
    }

    #[inline(always)]
    fn resolve(&mut self) {
        self.0.0.resolve();
        self.0.1.resolve();
    }

    #[inline(always)]
    fn bind(&mut self, used: Used, visit: &mut impl FnMut(Binding)) {
        self.0.0.bind(used, visit);
        self.0.1.bind(used, visit);
    }
}

/// See [`Sequence::enumerate`].
#[derive(Default)]
pub struct Enumerate<S>(pub(super) S);

// SAFETY: positions pass through.
unsafe impl<S: Sequence> Sequence for Enumerate<S> {
    type Item = (usize, S::Item);
    type Counters = (usize, S::Counters);
    type Borrows = S::Borrows;

    #[inline(always)]
    fn count(&self) -> usize {
        self.0.count()
    }

    #[inline(always)]
    unsafe fn get(&self, position: usize) -> Self::Item {
        // SAFETY: the inner sequence is bound with the same positions, and is asked once for each time that this is.
        (position, unsafe { self.0.get(position) })
    }

    #[inline]
    fn counters(&self, position: usize) -> Self::Counters {
        (position, self.0.counters(position))
    }

    fn leaves(&self, position: usize, visit: &mut impl FnMut(Option<i128>)) {
        visit(Some(position as i128));
        self.0.leaves(position, visit);
    }

    #[inline(always)]
    fn resolve(&mut self) {
        self.0.resolve();
    }

    #[inline(always)]
    fn bind(&mut self, used: Used, visit: &mut impl FnMut(Binding)) {
        self.0.bind(used, visit);
    }
}

// SAFETY: it writes what its inner sequence does.
unsafe impl<S: Repeatable> Repeatable for Enumerate<S> {}

/// See [`Sequence::cloned`] and, with `COPY`, [`Sequence::copied`].
pub struct Cloned<S, const COPY: bool>(pub(super) S);

// SAFETY: positions pass through.
unsafe impl<'a, T: Clone + 'a, S: Sequence<Item = &'a T>, const COPY: bool> Sequence for Cloned<S, COPY> {
    type Item = T;
    type Counters = NotALoopVariable;
    type Borrows = S::Borrows;

    #[inline(always)]
    fn count(&self) -> usize {
        self.0.count()
    }

    #[inline(always)]
    unsafe fn get(&self, position: usize) -> T {
        // SAFETY: the inner sequence is bound with the same positions, and is asked once for each time that this is.
        let element = unsafe { self.0.get(position) };
        // SAFETY: only `copied` sets `COPY`, and it requires `T: Copy`.
        if COPY { unsafe { core::ptr::read(element) } } else { element.clone() }
    }

    fn counters(&self, _: usize) -> NotALoopVariable {
        NotALoopVariable
    }

    fn leaves(&self, _: usize, visit: &mut impl FnMut(Option<i128>)) {
        visit(None);
    }

    #[inline(always)]
    fn resolve(&mut self) {
        self.0.resolve();
    }

    #[inline(always)]
    fn bind(&mut self, used: Used, visit: &mut impl FnMut(Binding)) {
        self.0.bind(used, visit);
    }
}

/// See [`Sequence::map`].
pub struct Mapped<'f, S, F>(pub(super) S, pub(super) &'f F);

// SAFETY: positions pass through.
unsafe impl<T, S: Sequence, F: Fn(S::Item) -> T + Sync> Sequence for Mapped<'_, S, F> {
    type Item = T;
    type Counters = NotALoopVariable;
    type Borrows = S::Borrows;

    #[inline(always)]
    fn count(&self) -> usize {
        self.0.count()
    }

    #[inline(always)]
    unsafe fn get(&self, position: usize) -> T {
        // SAFETY: the inner sequence is bound with the same positions, and is asked once for each time that this is.
        (self.1)(unsafe { self.0.get(position) })
    }

    fn counters(&self, _: usize) -> NotALoopVariable {
        NotALoopVariable
    }

    fn leaves(&self, _: usize, visit: &mut impl FnMut(Option<i128>)) {
        visit(None);
    }

    #[inline(always)]
    fn resolve(&mut self) {
        self.0.resolve();
    }

    #[inline(always)]
    fn bind(&mut self, used: Used, visit: &mut impl FnMut(Binding)) {
        self.0.bind(used, visit);
    }
}
