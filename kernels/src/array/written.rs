//! An array that a region borrows exclusively, before anything says who may touch which element.

use crate::array::borrows::NoBorrow;
use crate::contract::binding::{ArrayBinding, AtomicPointer, BufferHeader, Home, OwnedPointer, Reach};
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ops::Range;

/// An array's name. As an empty closure it is a constant of the kernel, and so is never copied to the device.
pub trait Name: Label + Copy + Sync {}

impl<F: Label + Copy + Sync> Name for F {}

/// All that an access in the body asks of a [`Name`]. rustc knows whether a closure is `Copy` and `Sync` only at the
/// end of the function, and takes quadratic time if each access waits for that.
///
/// In an inner loop, the name of an array that the outer loop shares out also asks for the outer iteration's leave.
pub trait Label {
    /// As the user wrote it.
    fn text(&self) -> &'static str;

    /// Panics unless the loops around this one allow the access.
    ///
    /// # Safety
    /// `index` is below the array's length.
    #[inline(always)]
    unsafe fn claim(&self, _index: usize, _write: bool) {}

    /// The same for an array of several axes, of which those loops may know only the first few.
    ///
    /// # Safety
    /// Each component lies inside its axis.
    #[inline(always)]
    unsafe fn claim_components(&self, _components: &[usize], _write: bool) {}

    /// A quick test that `claim` passes for all of `range`, which is not empty. `false` says nothing.
    #[inline(always)]
    fn surely_allows(&self, _range: &Range<usize>, _write: bool) -> bool {
        true
    }
}

impl<F: Fn() -> &'static str> Label for F {
    #[inline(always)]
    fn text(&self) -> &'static str {
        self()
    }
}

/// A written array. `B` is its `Borrows`, and `P` the kind of its pointer.
pub struct Written<'a, T, B, N, P = OwnedPointer<T>> {
    pointer: P,
    pub(crate) len: usize,
    home: Home,
    pub(crate) name: N,
    borrow: PhantomData<(&'a mut [T], B)>,
}

// SAFETY: an element goes to one thread as `&mut T`, or to many as `&T`.
unsafe impl<T: Send + Sync, B, N: Sync, P> Sync for Written<'_, T, B, N, P> {}

impl<'a, T, N> Written<'a, T, &'a mut (), N> {
    /// Borrows a slice.
    #[inline]
    pub fn slice(elements: &'a mut [T], name: N) -> Self {
        // SAFETY: the slice is borrowed exclusively.
        unsafe { Self::at(elements.as_mut_ptr(), elements.len(), name) }
    }

    /// # Safety
    /// For this value's lifetime, it alone may use those of the `len` elements at `start` that `name` allows.
    #[inline(always)]
    pub unsafe fn at(start: *mut T, len: usize, name: N) -> Self {
        Self { pointer: OwnedPointer(start), len, home: Home::Slice, name, borrow: PhantomData }
    }
}

impl<T, N> Written<'_, T, NoBorrow, N> {
    /// Borrows a `Buffer`, whose address the runtime fills in. On a GPU, the header has it already.
    ///
    /// # Safety
    /// The header is a `Buffer`'s, which is borrowed exclusively for this value's lifetime.
    #[inline]
    pub unsafe fn buffer(header: &mut BufferHeader<T>, name: N) -> Self {
        let (pointer, len) = (OwnedPointer(header.data), header.len);
        Self {
            pointer,
            len,
            home: Home::Buffer(core::ptr::from_mut(header).expose_provenance()),
            name,
            borrow: PhantomData,
        }
    }
}

impl<'a, T, B, N> Written<'a, T, B, N> {
    /// The number of elements.
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.len
    }

    pub(crate) fn into_atomic(self) -> Written<'a, T, B, N, AtomicPointer<T>> {
        let Self { pointer, len, home, name, borrow } = self;
        Written { pointer: AtomicPointer(pointer.0), len, home, name, borrow }
    }
}

impl<'a, T, B, N> Written<'a, MaybeUninit<T>, B, N> {
    /// For a sink that reads no element.
    #[inline(always)]
    pub(crate) fn assume_init(self) -> Written<'a, T, B, N> {
        let Self { pointer, len, home, name, .. } = self;
        Written { pointer: OwnedPointer(pointer.0.cast()), len, home, name, borrow: PhantomData }
    }
}

/// [`OwnedPointer`] or [`AtomicPointer`]: a transparent wrapper of `*mut T`.
pub trait Pointer<T> {
    /// Whether it is an [`AtomicPointer`].
    const ATOMIC: bool;
    /// The address of element 0.
    fn get(&self) -> *mut T;
}

impl<T> Pointer<T> for OwnedPointer<T> {
    const ATOMIC: bool = false;

    #[inline(always)]
    fn get(&self) -> *mut T {
        self.0
    }
}

impl<T> Pointer<T> for AtomicPointer<T> {
    const ATOMIC: bool = true;

    #[inline(always)]
    fn get(&self) -> *mut T {
        self.0
    }
}

impl<T, B, N: Name, P: Pointer<T>> Written<'_, T, B, N, P> {
    /// The address of an element. A device has only the touched ones, so element 0 may lie outside the allocation.
    #[inline(always)]
    pub(crate) fn element(&self, index: usize) -> *mut T {
        self.pointer.get().wrapping_add(index)
    }

    #[inline(always)]
    pub(crate) fn binding(&mut self, reach: Reach) -> ArrayBinding {
        let Reach { touched, written, overwritten, outer_stride } = reach;
        ArrayBinding {
            name: self.name.text(),
            pointer_at: (&raw mut self.pointer).cast(),
            home: self.home,
            len: self.len,
            size: size_of::<T>(),
            align: align_of::<T>(),
            touched,
            written,
            // An assignment drops, and so reads, the old value.
            overwritten: overwritten && !core::mem::needs_drop::<T>(),
            outer_stride,
            atomic: P::ATOMIC,
            gaps: None,
        }
    }

    #[inline(always)]
    pub(crate) fn whole_binding(&mut self) -> ArrayBinding {
        self.binding(Reach::whole(self.len))
    }
}
