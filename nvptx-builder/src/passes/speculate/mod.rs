//! Makes bounds checks nearly free, and gives a thread several iterations when memory is what limits a loop.
//!
//! A check is a branch that no load can move across, so a thread waits for its loads one by one. The entry therefore
//! holds the body twice. In the speculated version, checks whose operands move by a fixed step become one test before
//! their loop. If that fails, nothing has been written yet, and the other version runs with every check in place and
//! reports the panic.

mod checks;
mod flow;
mod gathers;
mod hoist;
mod precheck;

use crate::llvm::{Function, Instruction, Module, Opcode};
use crate::nvptx::{frames, intrinsics};
use flow::Flow;
use std::collections::HashMap;

/// A larger kernel gains too little to be worth compiling twice.
const SIZE_LIMIT: usize = 12_000;
/// The bytes that each thread should have on their way from memory, to keep it busy.
const BYTES_IN_FLIGHT: u64 = 32;
/// The most instructions in a group of iterations.
const GROUP_LIMIT: usize = 800;
/// The most instructions in a *light* body: one so short that memory, and not arithmetic, limits it.
const LIGHT_LIMIT: usize = 250;

const TIDY: &str =
    "sroa<modify-cfg>,early-cse<memssa>,instcombine<no-verify-fixpoint>,correlated-propagation,simplifycfg";

/// A kernel's code, and what the runtime should know of its loop.
pub struct Speculated<'c> {
    pub module: Module<'c>,
    /// See `Kernel::group`.
    pub group: u32,
    /// See `Kernel::light`.
    pub light: bool,
}

/// Gives `prepared` a speculated version, unless that would gain nothing.
pub fn run(prepared: Module) -> Result<Speculated, String> {
    let size = |choice: &Instruction| choice.function().instructions().len();
    let choices = intrinsics::calls(&prepared, "speculate");
    // Each version has its own copy of the body's variables.
    if !(1..=SIZE_LIMIT).contains(&choices.iter().map(size).sum())
        || choices.iter().any(|it| frames::are_needed(it.function()))
    {
        return Ok(Speculated { module: prepared, group: 1, light: false });
    }
    let module = prepared.clone();
    // The maths library's functions count as part of the body.
    module.run("always-inline,cgscc(inline,function-attrs),globaldce")?;
    simplify(&module)?;
    let body = analyse(&module).and_then(|flow| straight_body(&flow));
    let light = body.as_ref().is_some_and(|body| body.len() <= LIGHT_LIMIT);
    let group = body.map_or(1, |body| choose_group(&body));
    Ok(match speculate(&module, group)? {
        true => Speculated { module, group, light },
        false => Speculated { module: prepared, group: 1, light },
    })
}

/// Whether `module` now has a speculated version. If not, it is unfit for use.
fn speculate(module: &Module, group: u32) -> Result<bool, String> {
    let context = module.context();
    let resolve_group = || intrinsics::resolve(module, "group_size", Some(context.integer(32).constant(group.into())));
    // The loop over a group of one goes, so that what it wrote does not seem to come before the body's own loops.
    if group == 1 {
        resolve_group();
        simplify(module)?;
    }
    let Some(flow) = analyse(module) else { return Ok(false) };
    if hoist::run(&flow, group > 1)?.is_none_or(|checks| checks == 0 && group == 1) {
        return Ok(false);
    }
    if let (Some((_, latch)), 2..) = (flow.loops[0].edges, group) {
        latch.ask_to_unroll(group)?;
    }
    resolve_group();
    intrinsics::resolve(module, "speculate", Some(context.integer(1).constant(1)));
    module.verify()?;
    Ok(true)
}

/// Brings loops into their plainest form: rotated, with invariants outside, and none of them peeled or half unrolled.
fn simplify(module: &Module) -> Result<(), String> {
    let loops = "loop-mssa(loop-rotate,licm)";
    let unroll = "loop-unroll<O3;no-partial;no-peeling;no-profile-peeling;no-runtime;no-upperbound>";
    module.run(&format!("function({TIDY},{loops},{TIDY},{unroll},{TIDY},gvn,{loops},{TIDY},loop-simplify)"))
}

fn analyse<'c>(module: &Module<'c>) -> Option<Flow<'c>> {
    let [choice] = intrinsics::calls(module, "speculate")[..] else { return None };
    Flow::new(choice)
}

/// The body's instructions, if it has no loop, and no call but those that are rare.
fn straight_body<'c>(flow: &Flow<'c>) -> Option<Vec<Instruction<'c>>> {
    // The one loop is that over the group.
    let [body] = &flow.loops[..] else { return None };
    let instructions: Vec<_> = body.blocks.iter().flat_map(|block| block.instructions()).collect();
    let is_usual = |callee: Function| !callee.is_declaration() && !callee.has_attribute("cold");
    let is_call = |it: &Instruction| {
        it.called().is_some_and(|called| called.as_assembly().is_none() && it.callee().is_none_or(is_usual))
    };
    (!instructions.iter().any(is_call)).then_some(instructions)
}

fn choose_group(instructions: &[Instruction]) -> u32 {
    let bytes = match bytes_per_iteration(instructions, Opcode::Load) {
        0 => bytes_per_iteration(instructions, Opcode::Store),
        loaded => loaded,
    };
    if bytes == 0 {
        return 1;
    }
    let wanted = (BYTES_IN_FLIGHT / bytes).clamp(2, 16).min((GROUP_LIMIT / instructions.len()).max(1) as u64);
    1 << wanted.ilog2()
}

/// The widest access to each array, summed. Further accesses to an array mostly find their neighbours' in the cache.
fn bytes_per_iteration(instructions: &[Instruction], kind: Opcode) -> u64 {
    let mut widest = HashMap::new();
    for access in instructions.iter().filter(|it| it.opcode() == kind) {
        let (value, pointer) = if kind == Opcode::Load {
            (access.value(), access.operand(0))
        } else {
            (access.operand(0), access.operand(1))
        };
        let width = widest.entry(pointer.base()).or_insert(0);
        *width = value.ty().size().max(*width);
    }
    widest.into_values().sum()
}
