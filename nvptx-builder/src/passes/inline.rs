//! Inlines nearly everything, and tidies up.
//!
//! This is about more than speed. What a region borrows must dissolve into the kernel's parameters, or every array
//! in it would count as used; and a panic's position is a constant only once its caller is known.

use super::{long, unroll};
use crate::llvm::{Function, Module, TypeKind, graph};
use crate::nvptx::intrinsics;
use std::collections::HashMap;

const TIDY: &str = "function(sroa<modify-cfg>,early-cse<memssa>,simplifycfg,instcombine<no-verify-fixpoint>)";
const PRE_LINK: &str = "thinlto-pre-link<O3>,globaldce";

const HELD: &str = "offload-held";

/// How many instructions the copies of one function may add.
const GROWTH_LIMIT: usize = 20_000;

/// `closures` are the symbols of the region's body and of the other closures of its expansion.
pub fn run(module: &Module, closures: &[String]) -> Result<(), String> {
    let closures = || closures.iter().filter_map(|name| module.function(name)).collect::<Vec<_>>();
    // The entry calls the body from two places. Held back until the end, it is simplified once and not twice.
    for closure in closures() {
        closure.remove_attribute("alwaysinline");
        closure.add_attribute("noinline");
    }
    smallest_calls(module)?;
    unroll::hold(module)?;
    long::optimise(module, PRE_LINK)?;
    if long::is_any(module) {
        // It would not be speculated, so one copy of the body is enough.
        intrinsics::resolve(module, "speculate", Some(module.context().integer(1).zero()));
        module.run("function(simplifycfg)")?;
    }
    remaining_calls(module, &closures())
}

/// The same for a kernel with teams, but for what is held, and with no more than tidying.
pub fn around_held(module: &Module, closures: &[String]) -> Result<(), String> {
    smallest_calls(module)?;
    remaining_calls(module, &closures.iter().filter_map(|name| module.function(name)).collect::<Vec<_>>())
}

/// Optimises a kernel with teams. Peeling would take from each thread's few iterations the first, to wait for alone.
pub fn simplify_whole(module: &Module) -> Result<(), String> {
    long::optimise_by(module, || module.run_without_unrolling(PRE_LINK))
}

/// Keeps `function` out of line until [`held_calls`].
pub fn hold(function: Function) {
    function.add_string_attribute(HELD, "");
    function.remove_attribute("alwaysinline");
    function.add_attribute("noinline");
}

pub fn is_held(function: Function) -> bool {
    function.has_string_attribute(HELD)
}

/// Inlines the functions that were held.
pub fn held_calls(module: &Module) -> Result<(), String> {
    module.functions().into_iter().for_each(|function| function.remove_string_attribute(HELD));
    remaining_calls(module, &[])
}

/// Inlines what LLVM finds worth it, and simplifies each function before its callers see it.
pub fn cheap_calls(module: &Module) -> Result<(), String> {
    smallest_calls(module)?;
    long::optimise(module, PRE_LINK)
}

pub fn smallest_calls(module: &Module) -> Result<(), String> {
    // Unoptimised Rust is mostly tiny functions, and taking each through the pipeline would be most of the build. Its
    // iterators also need jump threading to become plain loops, and LLVM turns that off for a GPU.
    // Until that is done branches must stay branches: as a `select`, a `for` loop's step hides its counter for good.
    let tidy = "simplifycfg<no-speculate-blocks>";
    let threading = format!(
        "sroa<modify-cfg>,early-cse<memssa>,{tidy},instcombine<no-verify-fixpoint>,jump-threading,correlated-propagation,{tidy}"
    );
    module.run_without_target(&format!("cgscc(inline,function({threading})),globaldce"))
}

/// Inlines `required`, and what else does not recurse or swell the kernel.
fn remaining_calls<'c>(module: &Module<'c>, required: &[Function<'c>]) -> Result<(), String> {
    let defined = module.functions().into_iter().filter(|function| !function.is_declaration());
    let calls = graph::search(defined, graph::defined_callees);
    let mut sizes = HashMap::new();
    for function in calls.order {
        let inlined: usize = graph::defined_callees(function).iter().filter_map(|callee| sizes.get(callee)).sum();
        let (size, sites) = (function.instructions().len() + inlined, function.calls());
        let affordable = size * sites.len().saturating_sub(1) <= GROWTH_LIMIT && !function.has_attribute("minsize");
        let wanted = affordable || required.contains(&function) || has_odd_signature(function);
        if wanted && !is_held(function) && !sites.is_empty() && !calls.in_cycles.contains(&function) {
            function.remove_attribute("noinline");
            function.add_attribute("alwaysinline");
            sites.iter().for_each(|call| call.remove_call_attribute("noinline"));
            sizes.insert(function, size);
        }
    }
    // Constants that cross the calls which remain make more calls direct, and more code dead.
    module.run("always-inline,globaldce")?;
    long::optimise(module, &format!("{TIDY},ipsccp,cgscc(devirt<4>(inline,{TIDY})),globaldce"))
}

/// Whether it passes something that this version of PTX has no parameter for.
pub fn has_odd_signature(function: Function) -> bool {
    let mut types = function.parameters().into_iter().map(|value| value.ty()).chain([function.result_type()]);
    types.any(|ty| matches!(ty.kind(), TypeKind::Integer(bits) if bits > 64 && bits != 128))
        || function.by_value_alignments().into_iter().any(|alignment| alignment > 128)
}
