//! Keeps the time that a long body takes in proportion to its length.
//!
//! Many of LLVM's passes walk all of a function's branches for each of its values or loops, and each bounds or
//! overflow check is a branch. A *long* function therefore gets only passes that do not. NVIDIA's assembler still
//! optimises all of it.

use super::workarounds::comparisons;
use crate::describe::problem::{Cause, LENGTH_LIMIT, Problem};
use crate::llvm::{Block, Function, Module, graph};

/// A function with more branches is long.
const BRANCHES: usize = 2000;
/// A long function with no more loops than this has their invariants hoisted.
const FEW_LOOPS: usize = 32;
/// Marks a function while the optimiser passes it over. Its value is the attribute about inlining that it had.
const WITHHELD: &str = "offload-withheld";

const TIDY: &str = "sroa<modify-cfg>,early-cse<memssa>,instsimplify,simplifycfg,adce";

fn is_long(function: Function) -> bool {
    function.blocks().into_iter().filter(|block| block.successors().len() > 1).count() > BRANCHES
}

/// Whether a function is long.
pub fn is_any(module: &Module) -> bool {
    module.functions().into_iter().any(is_long)
}

/// The functions that have a body, and are not long.
pub fn others<'c>(module: &Module<'c>) -> impl Iterator<Item = Function<'c>> {
    module.functions().into_iter().filter(|&function| !function.is_declaration() && !is_long(function))
}

/// Refuses a function that would take many minutes even so.
pub fn check(module: &Module) -> Result<(), Vec<Problem>> {
    let longest = module.functions().into_iter().map(|function| function.instructions().len()).max();
    let problem = |length| Problem { cause: Cause::Length(length), chain: Vec::new() };
    longest.filter(|&length| length > LENGTH_LIMIT).map_or(Ok(()), |length| Err(vec![problem(length)]))
}

/// Has LLVM's optional passes skip the long functions, those of its code generator included.
pub fn withhold(module: &Module) {
    for function in module.functions().into_iter().filter(|&function| is_long(function)) {
        let inlining = ["alwaysinline", "noinline"].into_iter().find(|name| function.has_attribute(name));
        function.add_string_attribute(WITHHELD, inlining.unwrap_or_default());
        ["alwaysinline", "optsize", "minsize"].into_iter().for_each(|name| function.remove_attribute(name));
        ["optnone", "noinline"].into_iter().for_each(|name| function.add_attribute(name));
    }
}

/// Runs `passes` on all but the long functions, and lighter ones on those.
pub fn optimise(module: &Module, passes: &str) -> Result<(), String> {
    optimise_by(module, || module.run(passes))
}

/// The same for the passes that `run` runs.
pub fn optimise_by(module: &Module, run: impl FnOnce() -> Result<(), String>) -> Result<(), String> {
    withhold(module);
    comparisons::reveal_constants(module);
    run()?;
    for function in module.functions() {
        let Some(inlining) = function.string_attribute(WITHHELD) else { continue };
        function.remove_string_attribute(WITHHELD);
        ["optnone", "noinline"].into_iter().for_each(|name| function.remove_attribute(name));
        if !inlining.is_empty() {
            function.add_attribute(&inlining);
        }
        let loops = graph::search(function.blocks().first().copied(), Block::successors).in_cycles.len();
        module.run_on(function, TIDY)?;
        if (1..=FEW_LOOPS).contains(&loops) {
            module.run_on(function, "loop-mssa(loop-rotate,licm)")?;
        }
    }
    Ok(())
}
