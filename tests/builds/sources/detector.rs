//! Keeps the processor's features in statics that other crates can set.

use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};

pub static LANES: AtomicU8 = AtomicU8::new(0);
static BITS: AtomicU32 = AtomicU32::new(0);
pub static STEP: AtomicU32 = AtomicU32::new(0);
pub static SIGNATURE: AtomicU32 = AtomicU32::new(0);

#[inline]
pub fn lanes() -> u8 {
    if LANES.load(Relaxed) == 0 {
        LANES.store(if is_x86_feature_detected!("sse4.1") { 8 } else { 1 }, Relaxed);
    }
    LANES.load(Relaxed)
}

#[inline(never)]
pub fn bits() -> u32 {
    if BITS.load(Relaxed) == 0 {
        let (sse, avx) = (is_x86_feature_detected!("sse4.1"), is_x86_feature_detected!("avx"));
        BITS.store(16 + 3 * (u32::from(sse) + u32::from(avx)), Relaxed);
    }
    BITS.load(Relaxed)
}

/// This is in no object code until another crate calls it.
#[inline]
pub fn set_bits(bits: u32) {
    BITS.store(bits, Relaxed);
}

/// LLVM computes this with a sign extension and an intrinsic. It is 3 only where there are no features.
#[inline]
pub fn step() -> u32 {
    if STEP.load(Relaxed) == 0 {
        let (sse, avx) = (is_x86_feature_detected!("sse4.1"), is_x86_feature_detected!("avx"));
        STEP.store(
            (3 - u32::from(sse) - u32::from(avx)).min(if is_x86_feature_detected!("sha") { 2 } else { 5 }),
            Relaxed,
        );
    }
    STEP.load(Relaxed)
}

/// Any value could be one that is detected.
#[inline]
pub fn signature() -> u32 {
    if SIGNATURE.load(Relaxed) == 0 {
        SIGNATURE.store(std::arch::x86_64::__cpuid(1).eax | 1, Relaxed);
    }
    SIGNATURE.load(Relaxed)
}
