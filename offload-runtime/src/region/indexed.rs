//! Looks up, once for each thread, a `Buffer` that the body indexes, so that the loop can vectorise on the CPU.
//!
//! The macro cannot tell it from any other indexed value, so it writes `Indexed(&x).offload_look_up()`. Method
//! resolution tries [`IndexedBuffer`] first, and needs one more `&` for [`IndexedValue`].

use crate::Buffer;

/// A borrow of something that the body indexes.
pub struct Indexed<'a, X: ?Sized>(pub &'a X);

/// For a `Buffer`, or a reference to one.
pub trait IndexedBuffer {
    /// What the body indexes instead.
    type Found;

    /// Dereferences it.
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
impl<'a, T> IndexedBuffer for Indexed<'a, Buffer<T>> {
    type Found = &'a [T];

    #[inline(always)]
    fn offload_look_up(self) -> &'a [T] {
        self.0
    }
}

macro_rules! through {
    ($($pointer:ty),*) => {$(
        impl<'a, X: ?Sized> IndexedBuffer for Indexed<'a, $pointer>
        where
            Indexed<'a, X>: IndexedBuffer,
        {
            type Found = <Indexed<'a, X> as IndexedBuffer>::Found;

            #[inline(always)]
            fn offload_look_up(self) -> Self::Found {
                Indexed(&**self.0).offload_look_up()
            }
        }
    )*};
}
through!(&X, &mut X);
