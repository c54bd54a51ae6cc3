//! An array with one element for each iteration of a single loop, which that iteration assigns.

use super::{Block, Conflict, Lend, Refusal, Sink};
use crate::array::borrows::Borrows;
use crate::array::written::{Name, Written};
use crate::contract::binding::{Binding, Reach};
use crate::contract::geometry::{Extent, Point};
use core::mem::MaybeUninit;

/// What a chain with no filter collects into. The array's elements need not be initialised, and are never read.
pub struct Fill<'a, T, B, N>(Written<'a, T, B, N>);

impl<'a, T, B, N> Fill<'a, T, B, N> {
    /// Takes the array.
    #[inline(always)]
    pub fn new(array: Written<'a, MaybeUninit<T>, B, N>) -> Self {
        // The builder must see the type itself, to tell whether it holds pointers.
        Self(array.assume_init())
    }
}

/// One iteration's element.
pub struct Vacancy<'i, T>(&'i mut MaybeUninit<T>);

impl<T> Vacancy<'_, T> {
    /// Assigns it.
    #[inline(always)]
    pub fn fill(self, value: T) {
        self.0.write(value);
    }
}

impl<'i, T, B, N> Lend<'i> for Fill<'_, T, B, N> {
    type Item = Vacancy<'i, T>;
}

// SAFETY: each iteration has its own element, which `plan` has shown to be there.
unsafe impl<T: Send + Sync, B: Borrows, N: Name> Sink for Fill<'_, T, B, N> {
    type Borrows = B;
    type Partial = ();
    const FILLS: bool = true;

    #[inline]
    fn plan(&mut self, Extent([count, y, z, w]): Extent) -> Result<(), Refusal> {
        if (count == self.0.count()) & (y | z | w == 1) { Ok(()) } else { Err((self.0.name.text(), Conflict::Overlap)) }
    }

    #[inline(always)]
    fn bind(&mut self, visit: &mut impl FnMut(Binding)) {
        let mut binding = self.0.binding(Reach { outer_stride: 1, ..Reach::whole(self.0.count()) });
        // Unlike an assignment, filling drops no old value.
        binding.overwritten = true;
        visit(Binding::Array(binding));
    }

    #[inline(always)]
    fn start(&self) {}

    #[inline(always)]
    unsafe fn item<'i>(&'i self, at: Point, _: &mut (), _: Block<'i>) -> Vacancy<'i, T> {
        // SAFETY: the position is below the length, and is given once.
        Vacancy(unsafe { &mut *self.0.element(at[0]).cast() })
    }
}
