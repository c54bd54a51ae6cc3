//! Both statics only keep what is detected, but the library's users could set the public one.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// `cpufeatures` gives this name to its private statics.
pub static STORAGE: AtomicU8 = AtomicU8::new(0);
static PRIVATE: AtomicU8 = AtomicU8::new(0);

macro_rules! cached {
    ($lanes:ident) => {{
        if $lanes.load(Relaxed) == 0 {
            $lanes.store(if is_x86_feature_detected!("avx2") { 8 } else { 1 }, Relaxed);
        }
        $lanes.load(Relaxed)
    }};
}

#[offload::offload]
pub fn lanes(y: &mut [u8]) {
    #[target]
    for y in y.iter_mut() {
        *y = cached!(PRIVATE);
    }
    #[target]
    for y in y.iter_mut() {
        *y += cached!(STORAGE);
    }
}
