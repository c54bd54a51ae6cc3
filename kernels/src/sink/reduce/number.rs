//! The elements of a reduced array, and atomic access to them.

use crate::intrinsics;
use crate::sink::Block;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

mod sealed {
    /// Keeps other types out: unsafe code takes a `Number` for a `Bits` of the same size and alignment.
    pub trait Sealed {}

    impl Sealed for bool {}
    impl Sealed for f32 {}
    impl Sealed for f64 {}
}

/// A primitive number or `bool`.
#[diagnostic::on_unimplemented(
    message = "an array in `reduction(..)` holds primitive numbers or `bool`, not `{Self}`",
    note = "reduce into one array for each field"
)]
pub trait Number: Copy + Send + Sync + sealed::Sealed {
    /// The identity of `+` and `^`.
    const ZERO: Self;
    /// The identity of `*`.
    const ONE: Self;
    /// An unsigned integer of the same size.
    type Bits: Word;

    /// Its representation.
    fn to_word(self) -> Self::Bits;

    /// The inverse of `to_word`.
    fn from_word(bits: Self::Bits) -> Self;

    /// Adds `value` to `*place` in one instruction, and returns `false` if there is none. `add` sees the old value,
    /// so that it can panic on overflow.
    ///
    /// # Safety
    /// As `Word::load`.
    #[inline(always)]
    unsafe fn add_natively(_place: *mut Self, _value: Self, _add: impl Fn(&mut Self, Self), _: Block<'_>) -> bool {
        false
    }
}

/// An unsigned integer, with relaxed atomic operations.
pub trait Word: Copy + Eq {
    /// Reads `*place`.
    ///
    /// # Safety
    /// `place` is valid and aligned, and all concurrent accesses go through these functions, with the same locks.
    unsafe fn load(place: *mut Self, block: Block<'_>) -> Self;

    /// Stores `new` if `*place` is `old`, and returns what it was.
    ///
    /// # Safety
    /// As [`Self::load`].
    unsafe fn swap_if(place: *mut Self, old: Self, new: Self, block: Block<'_>) -> Self;
}

macro_rules! words {
    ($($word:ty: $atomic:ty),*) => {$(
        impl Word for $word {
            #[inline(always)]
            unsafe fn load(place: *mut Self, _: Block<'_>) -> Self {
                // SAFETY: `place` is valid and aligned, and all concurrent accesses are atomic.
                unsafe { <$atomic>::from_ptr(place) }.load(Relaxed)
            }

            #[inline(always)]
            unsafe fn swap_if(place: *mut Self, old: Self, new: Self, _: Block<'_>) -> Self {
                // SAFETY: `place` is valid and aligned, and all concurrent accesses are atomic.
                let atomic = unsafe { <$atomic>::from_ptr(place) };
                let (Ok(seen) | Err(seen)) = atomic.compare_exchange(old, new, Relaxed, Relaxed);
                seen
            }
        }
    )*};
}
words!(u8: AtomicU8, u16: AtomicU16, u32: AtomicU32, u64: AtomicU64);

impl Word for u128 {
    #[inline]
    unsafe fn load(place: *mut Self, block: Block<'_>) -> Self {
        // SAFETY: `place` is valid, and all threads reach it under the same locks. Replacing 0 by 0 changes nothing.
        unsafe { Self::swap_if(place, 0, 0, block) }
    }

    /// No operator runs under the lock, because a thread that panics would never release it.
    #[inline]
    unsafe fn swap_if(place: *mut Self, old: Self, new: Self, block: Block<'_>) -> Self {
        let lock = &block.locks[place.addr() / size_of::<Self>() % block.locks.len()];
        while lock.compare_exchange(0, 1, Acquire, Relaxed).is_err() {}
        // SAFETY: the lock makes this thread the only one at `place`.
        let seen = unsafe { place.read_volatile() };
        if seen == old {
            // SAFETY: this thread still holds the lock.
            unsafe { place.write_volatile(new) };
        }
        lock.store(0, Release);
        seen
    }
}

macro_rules! integers {
    ($($ty:ty: $bits:ty $(, $atomic:ty)?;)*) => {$(
        impl sealed::Sealed for $ty {}

        impl Number for $ty {
            const ZERO: Self = 0;
            const ONE: Self = 1;
            type Bits = $bits;

            #[inline(always)]
            fn to_word(self) -> $bits {
                self as $bits
            }

            #[inline(always)]
            fn from_word(bits: $bits) -> Self {
                bits as Self
            }

            $(
                #[inline(always)]
                unsafe fn add_natively(
                    place: *mut Self,
                    value: Self,
                    add: impl Fn(&mut Self, Self),
                    _: Block<'_>,
                ) -> bool {
                    // SAFETY: `place` is valid and aligned, and all concurrent accesses are atomic.
                    let old = unsafe { <$atomic>::from_ptr(place.cast()) }.fetch_add(value.to_word(), Relaxed);
                    add(&mut Self::from_word(old), value);
                    true
                }
            )?
        }
    )*};
}
integers! {
    u8: u8; i8: u8; u16: u16; i16: u16; u128: u128; i128: u128;
    u32: u32, AtomicU32; i32: u32, AtomicU32; u64: u64, AtomicU64; i64: u64, AtomicU64;
}
#[cfg(target_pointer_width = "64")]
integers! { usize: u64, AtomicU64; isize: u64, AtomicU64; }
#[cfg(target_pointer_width = "32")]
integers! { usize: u32, AtomicU32; isize: u32, AtomicU32; }

impl Number for bool {
    const ZERO: Self = false;
    const ONE: Self = true;
    type Bits = u8;

    #[inline(always)]
    fn to_word(self) -> u8 {
        u8::from(self)
    }

    #[inline(always)]
    fn from_word(bits: u8) -> Self {
        bits != 0
    }
}

// The GPU's own addition for `f32` flushes subnormals to zero, so it is not used.
impl Number for f32 {
    const ZERO: Self = -0.0;
    const ONE: Self = 1.0;
    type Bits = u32;

    #[inline(always)]
    fn to_word(self) -> u32 {
        self.to_bits()
    }

    #[inline(always)]
    fn from_word(bits: u32) -> Self {
        Self::from_bits(bits)
    }
}

impl Number for f64 {
    const ZERO: Self = -0.0;
    const ONE: Self = 1.0;
    type Bits = u64;

    #[inline(always)]
    fn to_word(self) -> u64 {
        self.to_bits()
    }

    #[inline(always)]
    fn from_word(bits: u64) -> Self {
        Self::from_bits(bits)
    }

    #[inline(always)]
    unsafe fn add_natively(place: *mut Self, value: Self, _: impl Fn(&mut Self, Self), block: Block<'_>) -> bool {
        if block.on_gpu {
            // SAFETY: `place` is valid and aligned, and all concurrent accesses are atomic.
            unsafe { intrinsics::atomic_add_f64(place, value) };
        }
        block.on_gpu
    }
}
