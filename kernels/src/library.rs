//! The source of the device library: what kernels call and the standard library has no bitcode for.
//!
//! The builder compiles it once, as a crate of its own, so users' profiles do not affect it.

/// Each file's path inside `library/`, and its text. The first is the crate root.
pub const SOURCES: &[(&str, &str)] = &[("lib.rs", include_str!("../library/lib.rs"))];

/// LLVM IR that defines the hardware instructions which the library declares.
pub const HARDWARE: &str = include_str!("../library/hardware.ll");
