//! Atomic access to one element of a reduced array, or to its bin.

use crate::contention::{self, Bits, Place};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, fence};

/// An unsigned integer that an element can be taken for.
pub trait Word: Bits {
    /// What threads share it as.
    type Atomic: Cell<Self>;
}

/// A word's relaxed atomic operations.
///
/// Only 128 bits need the `version`. Threads reach such a word either through `read` and `replace`, or through the
/// rest, in which each half is atomic on its own.
pub trait Cell<W> {
    /// Its value and a stamp, unless a replacement is under way.
    fn read(&self, version: &AtomicU32) -> Option<(W, u32)>;

    /// As [`Place::replace`].
    fn replace(&self, version: &AtomicU32, seen: (W, u32), new: W) -> bool;

    /// Adds with wrapping, and returns the value that this thread added to.
    fn add(&self, value: W) -> W;

    /// Flips the bits that are set in `value`.
    fn flip(&self, value: W);
}

macro_rules! words {
    ($($word:ty: $atomic:ty),*) => {$(
        impl Word for $word {
            type Atomic = $atomic;
        }

        impl Cell<$word> for $atomic {
            #[inline(always)]
            fn read(&self, _: &AtomicU32) -> Option<($word, u32)> {
                Some((self.load(Relaxed), 0))
            }

            #[inline(always)]
            fn replace(&self, _: &AtomicU32, (old, _): ($word, u32), new: $word) -> bool {
                self.compare_exchange(old, new, Relaxed, Relaxed).is_ok()
            }

            #[inline(always)]
            fn add(&self, value: $word) -> $word {
                self.fetch_add(value, Relaxed)
            }

            #[inline(always)]
            fn flip(&self, value: $word) {
                self.fetch_xor(value, Relaxed);
            }
        }
    )*};
}
words!(u8: AtomicU8, u16: AtomicU16, u32: AtomicU32, u64: AtomicU64);

/// A word of 128 bits. Its version is odd while a thread replaces it, and has then grown by 2.
#[repr(C)]
pub struct Halves {
    #[cfg(target_endian = "big")]
    high: AtomicU64,
    low: AtomicU64,
    #[cfg(target_endian = "little")]
    high: AtomicU64,
}

impl Word for u128 {
    type Atomic = Halves;
}

#[inline(always)]
fn join(low: u64, high: u64) -> u128 {
    u128::from(high) << 64 | u128::from(low)
}

impl Cell<u128> for Halves {
    #[inline(always)]
    fn read(&self, version: &AtomicU32) -> Option<(u128, u32)> {
        let stamp = version.load(Acquire);
        if stamp & 1 == 1 {
            return None;
        }
        let value = join(self.low.load(Relaxed), self.high.load(Relaxed));
        fence(Acquire);
        if version.load(Relaxed) == stamp { Some((value, stamp)) } else { None }
    }

    /// No operator runs while the version is odd, because a thread that panics would leave it so.
    #[inline(always)]
    fn replace(&self, version: &AtomicU32, (_, stamp): (u128, u32), new: u128) -> bool {
        if version.compare_exchange(stamp, stamp | 1, Relaxed, Relaxed).is_err() {
            return false;
        }
        fence(Release);
        self.low.store(new as u64, Relaxed);
        self.high.store((new >> 64) as u64, Relaxed);
        version.store(stamp.wrapping_add(2), Release);
        true
    }

    /// The halves may take the additions in different orders. The high ones, with their carries, still sum to the
    /// true result, so adding `value` to what this returns overflows just if this thread's share of that sum does.
    #[inline(always)]
    fn add(&self, value: u128) -> u128 {
        let low = self.low.fetch_add(value as u64, Relaxed);
        let high = (u128::from(low).wrapping_add(value) >> 64) as u64;
        // Most values are small and carry nothing, and then any high half will do.
        join(low, if high == 0 && value >> 64 == 0 { 0 } else { self.high.fetch_add(high, Relaxed) })
    }

    #[inline(always)]
    fn flip(&self, value: u128) {
        self.low.fetch_xor(value as u64, Relaxed);
        self.high.fetch_xor((value >> 64) as u64, Relaxed);
    }
}

/// An element or a bin that threads share.
pub struct Element<'a, W: Word> {
    /// Its bits.
    pub cell: &'a W::Atomic,
    /// The same for all threads. Other elements may have it too.
    pub version: &'a AtomicU32,
    /// As `Block::on_gpu`.
    pub on_gpu: bool,
}

impl<W: Word> Element<'_, W> {
    /// Waits until it can be read.
    #[inline(always)]
    pub fn load(&self) -> (W, u32) {
        let mut failures = 0;
        loop {
            match self.read() {
                Some(seen) => return seen,
                None if self.on_gpu => contention::back_off(&mut failures),
                None => core::hint::spin_loop(),
            }
        }
    }

    /// Replaces it by `apply(it, operand)`. See [`contention::update`] for `kind`.
    #[inline(always)]
    pub fn update(&self, operand: W, kind: u8, apply: impl Fn(W, W) -> W) {
        if self.on_gpu {
            contention::update(self, operand, kind, apply);
            return;
        }
        loop {
            let seen = self.load();
            if self.replace(seen, apply(seen.0, operand)) {
                return;
            }
        }
    }
}

impl<W: Word> Place for Element<'_, W> {
    type Value = W;

    #[inline(always)]
    fn address(&self) -> usize {
        core::ptr::from_ref(self.cell).addr()
    }

    #[inline(always)]
    fn read(&self) -> Option<(W, u32)> {
        self.cell.read(self.version)
    }

    #[inline(always)]
    fn replace(&self, seen: (W, u32), new: W) -> bool {
        new == seen.0 || self.cell.replace(self.version, seen, new)
    }
}
