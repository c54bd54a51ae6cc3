//! A shared library that a program loads and closes again and again.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

#[offload::target]
fn double(x: &mut [u32]) {
    for i in 0..x.len() {
        x[i] *= 2;
    }
}

/// Twice the number of earlier calls. One iteration starts none of rayon's threads, which would keep the library too.
#[unsafe(no_mangle)]
extern "C" fn twice_the_calls() -> u32 {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    let mut calls = [CALLS.fetch_add(1, Relaxed)];
    double(&mut calls);
    calls[0]
}
