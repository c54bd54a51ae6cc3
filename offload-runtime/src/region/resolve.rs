//! Resolves, once for each thread, a `Buffer` or an array of several axes that the body indexes, so that the loop
//! can vectorise on the CPU.
//!
//! The macro cannot tell it from any other indexed value, so it writes `Indexed(&x).offload_resolve()`. Method
//! resolution tries [`IndexedBuffer`] first, and needs one more `&` for [`IndexedValue`].

use crate::buffer::Buffer;

/// A borrow of something that the body indexes.
pub struct Indexed<'a, X: ?Sized>(pub &'a X);

/// For such an array, or a reference to one.
pub trait IndexedBuffer {
    /// What the body indexes instead.
    type Resolved;

    /// Dereferences it.
    fn offload_resolve(self) -> Self::Resolved;
}

/// For everything else.
pub trait IndexedValue {
    /// A reference to it.
    type Resolved;

    /// Changes nothing.
    fn offload_resolve(self) -> Self::Resolved;
}

impl<'a, X: ?Sized> IndexedValue for &Indexed<'a, X> {
    type Resolved = &'a X;

    #[inline(always)]
    fn offload_resolve(self) -> &'a X {
        self.0
    }
}

/// A `Buffer`'s `deref` may make a call, and the optimiser moves no load out of a loop that has one.
impl<'a, T> IndexedBuffer for Indexed<'a, Buffer<T>> {
    type Resolved = &'a [T];

    #[inline(always)]
    fn offload_resolve(self) -> &'a [T] {
        self.0
    }
}

macro_rules! through {
    ($($pointer:ty),*) => {$(
        impl<'a, X: ?Sized> IndexedBuffer for Indexed<'a, $pointer>
        where
            Indexed<'a, X>: IndexedBuffer,
        {
            type Resolved = <Indexed<'a, X> as IndexedBuffer>::Resolved;

            #[inline(always)]
            fn offload_resolve(self) -> Self::Resolved {
                Indexed(&**self.0).offload_resolve()
            }
        }
    )*};
}
through!(&X, &mut X);
