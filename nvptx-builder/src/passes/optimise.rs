//! LLVM's own optimiser, and the passes of ours that must answer what it does.

use super::control_flow::ControlFlow;
use super::job::{NAME, Walk, kernel_function};
use super::{inline, long, maths, read_parameters, share_addresses, unroll};
use crate::known::linkage;
use crate::llvm::{Function, Module};
use crate::nvptx::intrinsics;
use offload_kernels::contract::kernel::Checks;

/// Moves out of each loop what is the same in all of its iterations. That includes calls of maths functions, which
/// could not move once the library's branches stand in their place.
pub fn hoist_invariants(module: &Module) -> Result<(), String> {
    long::optimise(module, "function(sroa<modify-cfg>,loop-mssa(loop-rotate,licm))")
}

/// Computes the addresses of jammed members' results after their loop. Before it, they would take its registers.
pub fn sink(module: &Module) -> Result<(), String> {
    long::optimise(module, "function(sink)")
}

/// Unrolls what speculation has left whole, and tells which checks are then left.
pub fn unroll(module: &Module, light: bool, has_strides: bool, walk: Walk) -> Result<Checks, String> {
    intrinsics::resolve(module, "has_block_offset", Some(module.context().integer(1).constant(light.into())));
    intrinsics::resolve(module, "member", None);
    intrinsics::define_remainder(module)?;
    let tidy = "simplifycfg,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg";
    long::optimise(module, &format!("function({tidy},loop-mssa(loop-rotate,licm),{})", unroll::WHOLE))?;
    unroll::constant_loops(module, Vec::new)?;
    long::optimise(module, "function(simplifycfg)")?;
    let checks = remaining_checks(module, walk);
    share_addresses::run(module, has_strides);
    Ok(checks)
}

fn remaining_checks(module: &Module, walk: Walk) -> Checks {
    if long::is_any(module) {
        return Checks::InBody;
    }
    let in_function = |function: Function| {
        let flow = ControlFlow::new(function);
        // The other version, which has every check, starts with a call of `rare`.
        let is_usual = |block| !flow.dominators(block).any(|above| flow.is_doomed(above));
        let is_walked = |block| walk.0 == 0 || function.name() != NAME || flow.loop_around(block).is_some();
        let checked = flow.order.iter().filter(|&&block| flow.may_panic(block) && is_usual(block) && is_walked(block));
        let depth = checked.map(|&block| walk.depth(&flow, block)).max();
        depth.map_or(Checks::None, |depth| if depth > 0 { Checks::InInnerLoop } else { Checks::InBody })
    };
    long::others(module).map(in_function).max().unwrap_or_default()
}

pub fn run(module: &Module, fast_math: bool) -> Result<(), String> {
    intrinsics::resolve(module, "rare", None);
    intrinsics::define_count_give_up(module)?;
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
