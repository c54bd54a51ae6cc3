//! Arrays of several axes. The same tests run on the CPU, on the interpreter and, unchanged, on a GPU.

#![allow(clippy::needless_range_loop, reason = "indices are what is tested")]

#[cfg(all(feature = "cuda", target_os = "linux"))]
#[path = "../support/interpreted.rs"]
mod interpreted;
#[path = "../support/panic_of.rs"]
mod panic_of;
#[path = "../../simulator/src/random.rs"]
mod random;

mod agree;
mod brute_force;
mod edges;
mod gaps;
mod grid_data;
mod libraries;
mod ownership;
mod reading;
mod zips;

use panic_of::panic_of;
