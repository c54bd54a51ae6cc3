//! Refuses a method that changes what the region only reads, in other words than rustc's about a `Fn` closure.
//!
//! In code that never runs, the macro calls the method on `**watch(&raw const y, verdict)`. rustc asks for `DerefMut`
//! only if the method takes `&mut self`. The verdict's type is left open until later, since rustc would otherwise
//! see at once that there is no `DerefMut`, and say only that.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

/// Stands for a `T` that the region only reads.
pub struct Watched<T: ?Sized, Verdict>(PhantomData<Verdict>, T);

/// It is never called.
pub fn watch<'a, T: ?Sized, Verdict>(_: *const T, _: PhantomData<Verdict>) -> &'a mut Watched<T, Verdict> {
    unreachable!()
}

impl<T: ?Sized, Verdict> Deref for Watched<T, Verdict> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.1
    }
}

impl<T: ?Sized, Verdict: MayChange<T>> DerefMut for Watched<T, Verdict> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.1
    }
}

/// Holds for no verdict. Each leads to a message of its own.
pub trait MayChange<T: ?Sized> {}

/// The verdict for a method of an element.
pub struct OnElement;

/// The verdict for a method of the whole value.
pub struct OnWhole;

/// The verdict for `push`.
pub struct OnPush;

impl<T: Appended + ?Sized> MayChange<T> for OnPush {}
impl<T: Declared + ?Sized> MayChange<T> for OnElement {}
impl<T: Divided + ?Sized> MayChange<T> for OnWhole {}

/// Holds for no type.
#[diagnostic::on_unimplemented(
    message = "a write through a method must be declared: add `map(tofrom: ..)` with this array to `#[target]`",
    label = "the method takes `&mut self`"
)]
pub trait Declared {}

/// Holds for no type.
#[diagnostic::on_unimplemented(
    message = "iterations run at the same time, so they cannot all change this through a method",
    label = "the method takes `&mut self`; write the iteration's own part at an index, or declare the variable inside \
             the loop"
)]
pub trait Divided {}

/// Holds for no type.
#[diagnostic::on_unimplemented(
    message = "to push in the loop's order, add `push(..)` with this array to `#[target]`",
    label = "that clause takes a `Vec` or a `Buffer`"
)]
pub trait Appended {}
