//! The source of the device library: what kernels call and the standard library has no bitcode for.
//!
//! The builder compiles it once, as a crate of its own, so users' profiles do not affect it.

/// Each file's path inside `library/`, and its text. The first is the crate root.
pub const SOURCES: &[(&str, &str)] = &[
    ("lib.rs", include_str!("../library/lib.rs")),
    ("atomics.rs", include_str!("../library/atomics.rs")),
    ("coefficients.rs", include_str!("../library/coefficients.rs")),
    ("contention.rs", include_str!("../library/contention.rs")),
    ("exact.rs", include_str!("../library/exact.rs")),
    ("exponential.rs", include_str!("../library/exponential.rs")),
    ("exports.rs", include_str!("../library/exports.rs")),
    ("fast.rs", include_str!("../library/fast.rs")),
    ("float.rs", include_str!("../library/float.rs")),
    ("hardware.rs", include_str!("../library/hardware.rs")),
    ("heap.rs", include_str!("../library/heap.rs")),
    ("intrinsics.rs", include_str!("../library/intrinsics.rs")),
    ("inverse_trigonometric.rs", include_str!("../library/inverse_trigonometric.rs")),
    ("logarithm.rs", include_str!("../library/logarithm.rs")),
    ("pair.rs", include_str!("../library/pair.rs")),
    ("power.rs", include_str!("../library/power.rs")),
    ("print.rs", include_str!("../library/print.rs")),
    ("trigonometric.rs", include_str!("../library/trigonometric.rs")),
    ("wide.rs", include_str!("../library/wide.rs")),
];

/// LLVM IR that defines the hardware instructions which the library declares.
pub const HARDWARE: &str = include_str!("../library/hardware.ll");
