//! The device library: what kernels call and the standard library has no bitcode for.
//!
//! This is the root of a crate of its own, which the builder compiles for the host and retargets to the GPU. So it
//! has no panic paths, and uses only those float methods of std that are exact LLVM intrinsics. Its error
//! compensation depends on every rounding, so it must never be given fast-math flags.

#[cfg(offload_device)]
pub mod atomics;
mod coefficients;
#[cfg(offload_device)]
mod contention;
mod exact;
mod exponential;
pub mod exports;
mod fast;
mod float;
mod hardware;
pub mod heap;
#[cfg(offload_device)]
mod intrinsics;
mod inverse_trigonometric;
mod logarithm;
mod pair;
mod power;
pub mod print;
mod trigonometric;
mod wide;
