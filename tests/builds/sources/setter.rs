//! Sets a cache of features, where only a `dylib`'s machine code shows it.

pub fn lanes(y: &mut [u32]) {
    detector::LANES.store(7, std::sync::atomic::Ordering::Relaxed);
    y.fill(detector::lanes().into());
}
