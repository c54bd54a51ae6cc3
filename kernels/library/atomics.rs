//! std's atomic operations that the GPU has no instruction for.
//!
//! `bits` is the atomic's width, and values are extended with zeros. All accesses here are relaxed: the builder puts
//! fences around an operation that is `ordered`. It passes constants for both, so a kernel keeps only one variant.
//!
//! # Safety
//! Each `place` is that of an atomic with so many `bits`. All of the aligned 32-bit word around a narrower one is
//! allocated, and is accessed only atomically.

use crate::contention::{self, Place, back_off};
use crate::intrinsics::fence_device;
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// An atomic of at most 32 bits, as a part of its word.
struct Field<'a> {
    word: &'a AtomicU32,
    shift: u32,
    mask: u32,
    ordered: bool,
}

impl Field<'_> {
    /// # Safety
    /// See the module.
    #[inline(always)]
    unsafe fn new(place: *mut u8, bits: u32, ordered: bool) -> Self {
        let offset = if bits == 32 { 0 } else { place.addr() % 4 };
        // SAFETY: the word is allocated and aligned, and all accesses to it are atomic.
        let word = unsafe { AtomicU32::from_ptr(place.wrapping_sub(offset).cast()) };
        Self { word, shift: 8 * offset as u32, mask: u32::MAX >> (32 - bits), ordered }
    }

    /// Its value, and as a stamp the whole word.
    #[inline(always)]
    fn load(&self) -> (u32, u32) {
        let word = self.word.load(Relaxed);
        (word >> self.shift & self.mask, word)
    }
}

impl Place for Field<'_> {
    type Value = u32;

    #[inline(always)]
    fn address(&self) -> usize {
        self.word.as_ptr().addr() + self.shift as usize / 8
    }

    #[inline(always)]
    fn read(&self) -> Option<(u32, u32)> {
        Some(self.load())
    }

    #[inline(always)]
    fn replace(&self, (old, word): (u32, u32), new: u32) -> bool {
        let changed = word ^ (old ^ new) << self.shift;
        (old == new && !self.ordered) || self.word.compare_exchange(word, changed, Relaxed, Relaxed).is_ok()
    }

    #[inline(always)]
    fn fence(&self) {
        if self.ordered {
            fence_device();
        }
    }
}

/// An atomic of 64 bits.
struct Whole<'a> {
    word: &'a AtomicU64,
    ordered: bool,
}

impl Place for Whole<'_> {
    type Value = u64;

    #[inline(always)]
    fn address(&self) -> usize {
        self.word.as_ptr().addr()
    }

    #[inline(always)]
    fn read(&self) -> Option<(u64, u32)> {
        Some((self.word.load(Relaxed), 0))
    }

    #[inline(always)]
    fn replace(&self, (old, _): (u64, u32), new: u64) -> bool {
        self.word.compare_exchange(old, new, Relaxed, Relaxed).is_ok()
    }

    #[inline(always)]
    fn fence(&self) {
        if self.ordered {
            fence_device();
        }
    }
}

/// Sets apart the updates that threads cannot make for each other. Reductions have kinds below these.
#[inline(always)]
fn kind(operation: u8, bits: u32, ordered: bool) -> u8 {
    operation << 4 | (bits / 16) as u8 * 2 | u8::from(ordered)
}

/// The value of the low `bits` with their sign, as far as comparisons go.
#[inline(always)]
fn signed(value: u32, bits: u32) -> i32 {
    (value << (32 - bits)) as i32
}

macro_rules! updates {
    ($($number:literal $name:ident: |$old:pat_param, $operand:ident, $bits:pat_param| $new:expr;)*) => {$(
        /// An `atomicrmw` of at most 32 bits.
        ///
        /// # Safety
        /// See the module.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(place: *mut u8, bits: u32, ordered: u32, operand: u64) -> u64 {
            // SAFETY: the place is an atomic's, in a word that only atomics use.
            let field = unsafe { Field::new(place, bits, ordered != 0) };
            let apply = |$old: u32, $operand: u32| { let $bits = bits; field.mask & $new };
            contention::update(&field, operand as u32, kind($number, bits, field.ordered), apply).into()
        }
    )*};
}

updates! {
    1 offload_atomic_swap: |_, operand, _| operand;
    2 offload_atomic_add: |old, operand, _| old.wrapping_add(operand);
    3 offload_atomic_sub: |old, operand, _| old.wrapping_sub(operand);
    4 offload_atomic_nand: |old, operand, _| !(old & operand);
    5 offload_atomic_umax: |old, operand, _| old.max(operand);
    6 offload_atomic_umin: |old, operand, _| old.min(operand);
    7 offload_atomic_max: |old, operand, bits| if signed(old, bits) < signed(operand, bits) { operand } else { old };
    8 offload_atomic_min: |old, operand, bits| if signed(old, bits) > signed(operand, bits) { operand } else { old };
}

/// An `atomicrmw nand` of 64 bits.
///
/// # Safety
/// See the module.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offload_atomic_wide_nand(place: *mut u8, bits: u32, ordered: u32, operand: u64) -> u64 {
    // SAFETY: the place is an atomic's.
    let whole = Whole { word: unsafe { AtomicU64::from_ptr(place.cast()) }, ordered: ordered != 0 };
    contention::update(&whole, operand, kind(4, bits, whole.ordered), |old, operand| !(old & operand))
}

/// A strong compare-and-swap of 8 or 16 bits, which gives the value that it found.
///
/// # Safety
/// See the module.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offload_atomic_exchange(place: *mut u8, bits: u32, ordered: u32, old: u64, new: u64) -> u64 {
    // SAFETY: the place is an atomic's, in a word that only atomics use.
    let (field, mut failures) = (unsafe { Field::new(place, bits, ordered != 0) }, 0);
    loop {
        let seen = field.load();
        if seen.0 != old as u32 || field.replace(seen, new as u32) {
            return seen.0.into();
        }
        back_off(&mut failures);
    }
}

/// What one compare-and-swap in a kernel's code remembers of its last failure. It starts as zeros.
#[repr(C, align(8))]
pub struct Failures {
    place: *mut u8,
    found: u64,
    count: u32,
}

/// Follows a compare-and-swap that expected `old` and has `found` a value, and gives the value to report.
///
/// It waits only if the thread is retrying: the swap has failed on the value that its last failure reported. So one
/// that claims a slot, and moves on if that is taken, never waits. After a wait the value is read afresh, or else the
/// next try would fail too.
///
/// # Safety
/// See the module.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offload_atomic_pace(
    place: *mut u8,
    bits: u32,
    ordered: u32,
    old: u64,
    mut found: u64,
    failures: &mut Failures,
) -> u64 {
    if found == old {
        failures.place = core::ptr::null_mut();
        return found;
    }
    if (failures.place, failures.found) == (place, old) {
        back_off(&mut failures.count);
        // SAFETY: the place is an atomic's, in a word that only atomics use.
        let now = unsafe {
            match bits {
                64 => AtomicU64::from_ptr(place.cast()).load(Relaxed),
                _ => Field::new(place, bits, false).load().0.into(),
            }
        };
        if ordered != 0 {
            fence_device();
        }
        // A failure cannot report the value that was expected.
        found = if now == old { found } else { now };
    } else {
        failures.count = 0;
    }
    (failures.place, failures.found) = (place, found);
    found
}
