//! The dependency is renamed, and only the mark says so.

#[gpu::offload]
pub fn increment(y: &mut [u32]) {
    #[cfg_attr(not(test), target(crate = gpu))]
    for y in y.iter_mut() {
        *y += 1;
    }
}
