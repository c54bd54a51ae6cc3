//! Confirms, by a type or at run time, what the macro has guessed from spelling alone.

use super::Launched;
use super::arrays::{Array, Liftable};
use crate::buffer::Buffer;
use crate::model::request::Site;
use crate::process::Runtime;
use crate::task::Outcome;
use offload_kernels::array::borrows::{Borrows, NoBorrow};
use offload_kernels::source::{Deferred, Sequence};
use std::any::type_name;
use std::borrow::Cow;
use std::cell::{Ref, RefMut};
use std::marker::PhantomData;
use std::ops::Range;
use std::rc::Rc;
use std::sync::{Arc, LazyLock, MutexGuard, RwLockReadGuard, RwLockWriteGuard};

/// Compiles only if the function that a loop calls `zip` has the type of the standard one.
#[inline]
pub fn expect_std_zip(_: fn(Bytes, Bytes) -> std::iter::Zip<Bytes, Bytes>) {}

type Bytes = Range<u8>;

/// Compiles only for an iterator. On anything else, a method named like an adaptor is the program's own.
#[inline]
pub fn expect_iterator<I: Iterator>(source: I) -> I {
    source
}

/// Compiles only for one of rayon's iterators. On anything else, a method such as `par_iter` is the program's own.
#[inline]
pub fn expect_parallel(_: impl rayon::iter::ParallelIterator) {}

/// Holds for ndarray's `Zip` alone.
#[diagnostic::on_unimplemented(
    message = "a marked chain that starts with `Zip::from` must be ndarray's",
    note = "ndarray's types need the feature `ndarray` of `offload-rs`"
)]
pub trait NdarrayZip {}

/// Compiles only for that.
#[inline]
pub fn expect_ndarray_zip(_: impl NdarrayZip) {}

/// A value that the part of a scan which runs twice can rely on.
#[diagnostic::on_unimplemented(
    message = "what an iteration adds to a running value cannot depend on a `{Self}`, which may change before the update",
    label = "take the value out of it, in one of the `let`s that open the body"
)]
pub trait Steady {}

#[diagnostic::do_not_recommend]
impl<T: Sync + ?Sized> Steady for T {}

/// Keeps a variable borrowed up to here, and compiles only if it holds no `Cell`.
#[inline(always)]
pub fn expect_steady<T: Steady + ?Sized>(_: &T) {}

/// Declares two traits that make a call ambiguous if a trait of the program's would take it from the slice behind an
/// array. The second is for `iter`, which [`read_by_iter`] calls on any array but a `Buffer`.
///
/// The macro repeats such calls in dead code, with each pair in scope in turn, since method resolution stops at the
/// first type that has the method. rustc's error shows their names.
macro_rules! rivals {
    ($($methods:ident, $iter:ident;)*) => {$(
        /// Stands for the slice's methods.
        #[allow(missing_docs, clippy::len_without_is_empty)]
        pub trait $methods {
            fn len(&self) {}
            fn iter_mut(&mut self) {}
            fn chunks(&self, _: usize) {}
            fn chunks_mut(&mut self, _: usize) {}
            fn chunks_exact(&self, _: usize) {}
            fn chunks_exact_mut(&mut self, _: usize) {}
            fn windows(&self, _: usize) {}
            fn sort(&mut self) {}
            fn sort_by<F>(&mut self, _: F) {}
            fn sort_by_key<F>(&mut self, _: F) {}
            fn sort_unstable(&mut self) {}
            fn sort_unstable_by<F>(&mut self, _: F) {}
            fn sort_unstable_by_key<F>(&mut self, _: F) {}
            fn par_sort(&mut self) {}
            fn par_sort_by<F>(&mut self, _: F) {}
            fn par_sort_by_key<F>(&mut self, _: F) {}
            fn par_sort_unstable(&mut self) {}
            fn par_sort_unstable_by<F>(&mut self, _: F) {}
            fn par_sort_unstable_by_key<F>(&mut self, _: F) {}
        }

        /// Stands for a `Buffer`'s `iter`.
        #[allow(missing_docs)]
        pub trait $iter {
            fn iter(&self) {}
        }
    )*};
}
rivals! {
    RegionsCallOnlyTheMethodsOfSlices, RegionsCallNoOtherIterOfBuffers;
    RegionsCallNoMethodsOfPointers, RegionsCallNoIterOfPointers;
    RegionsCallNoMethodsOfReferences, RegionsCallNoIterOfReferences;
}

impl<T> RegionsCallOnlyTheMethodsOfSlices for Vec<T> {}
impl<T> RegionsCallOnlyTheMethodsOfSlices for Box<[T]> {}
impl<T> RegionsCallOnlyTheMethodsOfSlices for Buffer<T> {}
impl<T: Clone> RegionsCallOnlyTheMethodsOfSlices for Cow<'_, [T]> {}
impl<T, const LEN: usize> RegionsCallOnlyTheMethodsOfSlices for [T; LEN] {}
impl<T> RegionsCallNoOtherIterOfBuffers for Buffer<T> {}

macro_rules! pointer_rivals {
    ($methods:ident, $iter:ident: $($ty:ty),*) => {$(
        impl<A: Array + ?Sized> $methods for $ty {}
        impl<A: Liftable> $iter for $ty {}
    )*};
}
pointer_rivals!(RegionsCallNoMethodsOfReferences, RegionsCallNoIterOfReferences: &A, &mut A);
pointer_rivals!(
    RegionsCallNoMethodsOfPointers, RegionsCallNoIterOfPointers: Box<A>, Arc<A>, Rc<A>, Ref<'_, A>,
    RefMut<'_, A>, MutexGuard<'_, A>, RwLockReadGuard<'_, A>, RwLockWriteGuard<'_, A>
);
impl<A: Array> RegionsCallNoMethodsOfPointers for LazyLock<A> {}
impl<A: Liftable> RegionsCallNoIterOfPointers for LazyLock<A> {}

/// An array's `Storage`, if the array's `iter` returns an `I`.
pub trait IteratedBy<I> {
    /// The elements that `iter` gives.
    fn iterated(self, iter: impl FnOnce() -> I) -> Self;
}

impl<'a, T> IteratedBy<std::slice::Iter<'a, T>> for &'a [T] {
    #[inline]
    fn iterated(self, iter: impl FnOnce() -> std::slice::Iter<'a, T>) -> Self {
        iter().as_slice()
    }
}

// The call would bring the `Buffer` home.
impl<I, T> IteratedBy<I> for Deferred<'_, T, Buffer<T>> {
    #[inline]
    fn iterated(self, _: impl FnOnce() -> I) -> Self {
        self
    }
}

/// An array as a loop's source, through what `iter` means where the loop stands. That may be a trait's method.
#[inline]
pub fn read_by_iter<'a, A: Array + ?Sized, I>(array: &'a A, iter: impl FnOnce() -> I) -> A::Read<'a>
where
    A::Read<'a>: IteratedBy<I>,
{
    array.storage().iterated(iter)
}

/// A reduction's place whose `len` does not depend on its value.
#[diagnostic::on_unimplemented(
    message = "no iteration sees the value of this `{Self}`, which is in `reduction(..)`, so none can call its `len`",
    label = "only an array's length can be known here",
    note = "if it does not change, take it before the loop"
)]
pub trait FixedLength {}

#[diagnostic::do_not_recommend]
impl<A: Array + ?Sized> FixedLength for A {}

/// Compiles only for an array.
#[inline]
pub fn expect_fixed_length<A: FixedLength + ?Sized>(_: &A) {}

/// A value that iterations cannot change through a shared reference.
#[diagnostic::on_unimplemented(
    message = "each iteration would get a `{Self}` of its own, since a `let` between collapsed loops runs for each",
    label = "the inner loop could change this",
    note = "move it into the inner loop, or collapse fewer"
)]
pub trait Unchanging {}

#[diagnostic::do_not_recommend]
impl<T: Sync + ?Sized> Unchanging for T {}

/// Compiles only for a value that holds no `Cell`.
#[inline(always)]
pub fn expect_unchanging<T: Unchanging + ?Sized>(_: &T) {}

/// Borrows a variable until it is dropped.
pub struct Kept<'a>(PhantomData<&'a ()>);

impl Drop for Kept<'_> {
    #[inline(always)]
    fn drop(&mut self) {}
}

/// As [`expect_unchanging`], for a variable that may be `mut`: a change does not compile while the result lives.
#[inline(always)]
pub fn keep_unchanged<T: Unchanging + ?Sized>(_: &T) -> Kept<'_> {
    Kept(PhantomData)
}

/// Panics if an iteration has changed a `mut` variable of an outer loop, which the next one would have seen.
#[inline(always)]
#[track_caller]
pub fn confirm_unchanged<T: Copy + PartialEq>(old: T, new: T, variable: &'static str) {
    assert!(
        old == new,
        "under `collapse`, each iteration has a `{variable}` of its own, so it cannot change it for the next; change \
         a copy, or collapse fewer"
    );
}

/// Holds if a name means the function `F`.
#[diagnostic::on_unimplemented(
    message = "this name means another function here than before the loop",
    label = "partial results are combined with the function that it means before the loop",
    note = "declare or import the function before the loop"
)]
pub trait SameFunction<F> {}

#[diagnostic::do_not_recommend]
impl<F> SameFunction<F> for F {}

/// Returns a reduction's `operand`. It compiles only if `outside` and `inside` are one function.
#[inline(always)]
pub fn expect_same_function<T, F: Fn(T, T) -> T, G: SameFunction<F>>(_outside: &F, _inside: &G, operand: T) -> T {
    operand
}

/// Panics unless two spellings of a reduction's `min` or `max` have given the same result.
#[inline(always)]
#[track_caller]
#[expect(clippy::eq_op, reason = "only a NaN differs from itself")]
pub fn confirm_same_result<T: PartialEq>(first: T, other: T, place: &'static str) {
    let agree = first == other || (first != first && other != other);
    assert!(agree, "the updates of `{place}` call functions that give different results; use one of them in all");
}

/// Whether two spellings, such as `a.x` and `(*a).x`, name one place.
#[inline]
pub fn is_same_place<A: ?Sized, B: ?Sized>(a: &A, b: &B) -> bool {
    std::ptr::addr_eq(a, b) && size_of_val(a) == size_of_val(b) && type_name::<A>() == type_name::<B>()
}

/// Panics unless a written field, as the body names it after a macro, is the `original` from outside the region.
#[inline(always)]
#[track_caller]
pub fn confirm_unshadowed<A>(original: &A, used: &A, place: &'static str) {
    assert!(
        std::ptr::eq(original, used),
        "a macro has declared a name again, so this `{place}` is not the one that the region writes; give the macro \
         another name, or put its call in a block of its own"
    );
}

/// Says once, where there is a GPU, that a loop whose spellings are different places runs as the plain loop.
/// In a kernel, that loop is outer code.
#[inline]
pub fn announce_plain_loop(site: &Site) {
    if !offload_kernels::intrinsics::on_gpu() {
        announce_on_host(site);
    }
}

#[cold]
fn announce_on_host(site: &Site) {
    if let Some(runtime) = Runtime::current().ok().filter(|runtime| !runtime.is_quietly_on_cpu) {
        runtime.announce(format!(
            "the loop at {site} changes one of two places that differ only by a `Deref`; borrow them into variables \
             before the loop"
        ));
    }
}

/// Asks whether `x` and `*x` mean the same to a region, as `Dereferenced(&x).offload_is_transparent()`.
///
/// Method resolution tries [`StandardPointer`] first, and needs one more `&` for [`OtherPointer`].
pub struct Dereferenced<'a, P: ?Sized>(pub &'a P);

/// For a pointer or an array whose indexing and methods are those of what it points to.
pub trait StandardPointer: Sized {
    /// True.
    #[inline]
    fn offload_is_transparent(self) -> bool {
        true
    }
}

/// For any other type, which may index or update in a way of its own.
pub trait OtherPointer: Sized {
    /// False.
    #[inline]
    fn offload_is_transparent(self) -> bool {
        false
    }
}

impl<P: ?Sized> OtherPointer for &Dereferenced<'_, P> {}
impl<X: ?Sized> StandardPointer for Dereferenced<'_, &X> {}
impl<X: ?Sized> StandardPointer for Dereferenced<'_, &mut X> {}
impl<X: ?Sized> StandardPointer for Dereferenced<'_, Box<X>> {}
impl<X: ?Sized> StandardPointer for Dereferenced<'_, RefMut<'_, X>> {}
impl<X: ?Sized> StandardPointer for Dereferenced<'_, MutexGuard<'_, X>> {}
impl<X: ?Sized> StandardPointer for Dereferenced<'_, RwLockWriteGuard<'_, X>> {}
impl<T> StandardPointer for Dereferenced<'_, Vec<T>> {}
impl<T> StandardPointer for Dereferenced<'_, Buffer<T>> {}

/// Asks what a `move` closure takes when it changes `a.x`, as
/// `Captured(&a).offload_capture(Captured(&a.x).offload_capture(Moved))`. The first copy or pointer decides.
///
/// Method resolution needs one more `&` for [`CapturedOwner`] than for the other two traits.
pub struct Captured<'a, P: ?Sized>(pub &'a P);

/// The closure changes the place itself.
pub struct Moved;

/// The closure changes a copy.
pub struct Copied;

/// For a value that is copied, with all that lies in it.
pub trait CapturedCopy: Sized {
    /// [`Copied`], whatever the field is.
    fn offload_capture<F>(self, _field: F) -> Copied {
        Copied
    }
}

/// For a pointer, which a closure takes instead of what lies behind it.
pub trait CapturedPointer: Sized {
    /// [`Moved`], whatever the field is.
    fn offload_capture<F>(self, _field: F) -> Moved {
        Moved
    }
}

/// For any other value, of which a closure may take just a field.
pub trait CapturedOwner: Sized {
    /// The field's answer.
    fn offload_capture<F>(self, field: F) -> F {
        field
    }
}

impl<P: Copy> CapturedCopy for Captured<'_, P> {}
impl<X: ?Sized> CapturedPointer for Captured<'_, &mut X> {}
impl<X: ?Sized> CapturedPointer for Captured<'_, Box<X>> {}
impl<P: ?Sized> CapturedOwner for &Captured<'_, P> {}

/// Holds for [`Moved`] alone.
#[diagnostic::on_unimplemented(
    message = "with `move`, this would change a copy",
    label = "remove `move`, or declare a copy inside the loop"
)]
pub trait NotCopied {}

#[diagnostic::do_not_recommend]
impl NotCopied for Moved {}

/// Compiles only for [`Moved`].
pub fn expect_moved(_: impl NotCopied) {}

/// What the header of an inner loop under `collapse` gave, if it was reached: its trip count and first values.
///
/// The plain loops evaluate that header in each iteration of the outer one, and a region relies on one evaluation.
#[derive(Default)]
pub struct InnerBounds(Option<(usize, [Option<i128>; 2])>);

impl InnerBounds {
    /// Notes the evaluation that the region uses, and returns it.
    #[inline]
    pub fn note<S: Sequence>(&mut self, header: S) -> S {
        let count = header.count();
        let value_at = |position| {
            let mut last = None;
            if position < count {
                header.leaves(position, &mut |value| last = value);
            }
            last
        };
        self.0 = Some((count, [value_at(0), value_at(1)]));
        header
    }

    /// Evaluates the header again, and panics if it now gives other iterations.
    #[inline]
    #[track_caller]
    pub fn confirm<S: Sequence>(&self, header: impl FnOnce() -> S) {
        if self.0.is_some() {
            let mut again = Self::default();
            again.note(header());
            assert!(
                again.0 == self.0,
                "under `collapse`, an inner loop's bounds must stay the same, and these have changed; compute them \
                 before the loops, or collapse fewer"
            );
        }
    }
}

impl<B: Borrows> Launched<B> {
    /// Waits for a `nowait` region unless it writes only `Buffer`s, so that its inner bounds can be evaluated again.
    #[inline]
    #[track_caller]
    pub fn end_borrows(self) -> Launched<NoBorrow> {
        if B::ONLY_BUFFERS {
            return Launched(self.0, PhantomData);
        }
        self.wait();
        Launched(Outcome::Done, PhantomData)
    }
}
