//! Why a kernel's results may differ from the CPU's: the bits of `Kernel::exceptions`. A kernel with none is *exact*.
//!
//! The builder sets a bit if the region's code has the cause anywhere, whether or not a launch gets there.

/// It has the clause.
pub const FAST_MATH: u32 = 1;
/// It calls `sin` or the like.
pub const MATHS: u32 = 2;
/// It combines values whose order may show: floats, or values that may tie.
pub const REDUCTION: u32 = 4;
/// It uses atomics.
pub const ATOMICS: u32 = 8;
/// It shares an array with no check.
pub const UNCHECKED: u32 = 16;
/// It has an inner loop whose types the builder cannot see.
pub const UNSEEN: u32 = 32;
/// It chooses its code by the CPU's features, of which a GPU has none.
pub const FEATURES: u32 = 64;
/// It calls `on_gpu`, and so may do anything else on the CPU.
pub const ASKS_PROCESSOR: u32 = 128;
/// It is a marked block that has taken ownership of memory, and so can run only once.
pub const CONSUMES: u32 = 256;
