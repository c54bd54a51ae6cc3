//! Finds what in a kernel's code may make its results differ from the CPU's. The region's own types show the rest.
//!
//! It comes before the optimiser, which could work out a `sin` in its own way and leave no trace.

use crate::describe::region::Region;
use crate::describe::written;
use crate::link::features;
use crate::llvm::{Function, Module};
use crate::nvptx::{intrinsics, library, team};
use offload_kernels::contract::exceptions::{FAST_MATH, FEATURES, MATHS, REDUCTION, UNSEEN};
use offload_kernels::intrinsics::flags;

/// Gives `Kernel::exceptions`, and takes away the notes that the code has for this purpose.
pub fn find(module: &Module, region: &Region) -> u32 {
    let when = |holds: bool, exception: u32| if holds { exception } else { 0 };
    let mut found = when(region.has_fast_math(), FAST_MATH) | when(region.flags & flags::OWN_OPERATOR != 0, REDUCTION);
    for call in intrinsics::calls(module, "note_exceptions") {
        found |= call.operand(0).as_integer().map_or(u32::MAX, |bits| bits as u32);
    }
    intrinsics::resolve(module, "note_exceptions", None);

    let mut seen_loops = 0;
    for function in module.functions() {
        if function.is_declaration() {
            found |= when(function.is_used() && is_inexact(function), MATHS);
        } else if let Some(bits) = function.string_attribute(written::EXCEPTIONS) {
            found |= bits.parse().unwrap_or(UNSEEN);
            seen_loops += function.calls().len();
        }
    }
    let detects = module.variables().into_iter().any(features::is_answer);
    found | when(detects, FEATURES) | when(team::calls(module, "reach").len() > seen_loops, UNSEEN)
}

fn is_inexact(function: Function) -> bool {
    let symbol = function.name();
    let name = symbol.strip_prefix("llvm.").and_then(|rest| rest.split('.').next()).unwrap_or(&symbol);
    library::is_inexact(name)
}
