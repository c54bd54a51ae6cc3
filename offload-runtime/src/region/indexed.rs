//! Looks up, once for each thread, an array that the body indexes, so that the loop can vectorise on the CPU.
//!
//! The macro cannot tell an array from any other indexed value, so it writes `Indexed(&x).offload_look_up()`. Method
//! resolution tries [`IndexedArray`] first, and needs one more `&` for [`IndexedValue`].

use crate::Buffer;

/// A borrow of something that the body indexes.
pub struct Indexed<'a, X: ?Sized>(pub &'a X);

/// For the arrays whose elements lie behind a further pointer.
pub trait IndexedArray {
    /// What the body indexes instead.
    type Found;

    /// Follows the pointer.
    fn offload_look_up(self) -> Self::Found;
}

/// For everything else.
pub trait IndexedValue {
    /// A reference to it.
    type Found;

    /// Changes nothing.
    fn offload_look_up(self) -> Self::Found;
}

impl<'a, X: ?Sized> IndexedValue for &Indexed<'a, X> {
    type Found = &'a X;

    #[inline(always)]
    fn offload_look_up(self) -> &'a X {
        self.0
    }
}

/// A call in the loop, which a `Buffer`'s `deref` may make, would hold all loads in place.
impl<'a, T> IndexedArray for Indexed<'a, Buffer<T>> {
    type Found = &'a [T];

    #[inline(always)]
    fn offload_look_up(self) -> &'a [T] {
        self.0
    }
}

/// It stays a `Vec`, which a program may index by types of its own.
impl<'a, T> IndexedArray for Indexed<'a, Vec<T>> {
    type Found = &'a Vec<T>;

    #[inline(always)]
    fn offload_look_up(self) -> &'a Vec<T> {
        // The optimiser moves no load out of a loop past a bounds check, but it does reuse an earlier one.
        let (start, bytes) = (self.0.as_ptr().addr(), self.0.len().wrapping_mul(size_of::<T>()));
        // SAFETY: no allocation wraps round the address space.
        unsafe { std::hint::assert_unchecked(start.checked_add(bytes).is_some()) };
        self.0
    }
}

macro_rules! through {
    ($($pointer:ty),*) => {$(
        impl<'a, X: ?Sized> IndexedArray for Indexed<'a, $pointer>
        where
            Indexed<'a, X>: IndexedArray,
        {
            type Found = <Indexed<'a, X> as IndexedArray>::Found;

            #[inline(always)]
            fn offload_look_up(self) -> Self::Found {
                Indexed(&**self.0).offload_look_up()
            }
        }
    )*};
}
through!(&X, &mut X);
