//! LLVM's own optimiser, and the passes of ours that must answer what it does.

use super::job::{NAME, kernel_function};
use super::{inline, long, maths, read_parameters};
use crate::known::linkage;
use crate::llvm::Module;
use crate::nvptx::intrinsics;

/// Moves out of each loop what is the same in all of its iterations. That includes calls of maths functions, which
/// could not move once the library's branches stand in their place.
pub fn hoist_invariants(module: &Module) -> Result<(), String> {
    long::optimise(module, "function(sroa<modify-cfg>,loop-mssa(loop-rotate,licm))")
}

/// `light` is what speculation has found. If that made no version of the loop, the plain one is chosen here.
pub fn run(module: &Module, light: bool, fast_math: bool) -> Result<(), String> {
    let context = module.context();
    intrinsics::resolve(module, "has_block_offset", Some(context.integer(1).constant(light.into())));
    intrinsics::resolve(module, "group_size", Some(context.integer(32).constant(1)));
    intrinsics::resolve(module, "speculate", Some(context.integer(1).zero()));
    intrinsics::resolve(module, "rare", None);
    long::optimise(module, "default<O3>")?;
    if read_parameters::run(kernel_function(module)) {
        long::optimise(module, "default<O3>")?;
    }
    // The optimiser adds calls of maths functions, such as `exp2` for a power of two.
    if maths::lower(module, fast_math)? {
        linkage::internalise(module, &[NAME])?;
        inline::cheap_calls(module)?;
    }
    Ok(())
}
