//! Running values, pushes, early exits and iterator chains give what is left when their attributes are erased.

// The loops are spelt as the rules under test need them.
#![allow(clippy::needless_range_loop, clippy::explicit_counter_loop)]

mod chains;
mod exits;
mod inner;
mod pushes;
mod scans;

/// Enough iterations for the CPU to share a scan, and on a real GPU for several groups of tiles.
fn many() -> usize {
    if std::env::var_os("OFFLOAD_SIMULATOR").is_some() { 70_001 } else { 3_000_001 }
}

fn numbers(len: usize) -> Vec<u32> {
    let mut random = crate::random::Random(len as u64);
    (0..len).map(|_| random.bits() as u32).collect()
}
