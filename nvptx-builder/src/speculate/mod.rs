//! Makes bounds checks nearly free, and gives a thread several iterations when memory is what limits a loop.
//!
//! A check is a branch that no load can move across, so a thread waits for its loads one by one. The entry therefore
//! holds the body twice. In the speculated version, checks whose operands move by a fixed step become one test before
//! their loop. If that fails, nothing has been written yet, and the other version runs with every check in place and
//! reports the panic.

mod checks;
mod flow;
mod gathers;
mod guard;

use crate::intrinsics;
use crate::llvm::{Instruction, Module, Opcode, Value};
use flow::Flow;
use std::collections::HashMap;

/// A larger kernel gains too little to be worth compiling twice.
const SIZE_LIMIT: usize = 12_000;
/// The bytes that each thread should have on their way from memory, to keep it busy.
const BYTES_IN_FLIGHT: u64 = 32;
/// The most instructions in a group of iterations.
const GROUP_LIMIT: usize = 800;

const TIDY: &str =
    "sroa<modify-cfg>,early-cse<memssa>,instcombine<no-verify-fixpoint>,correlated-propagation,simplifycfg";

/// A copy of `prepared` with a speculated version, and its group size; or `None` if it would gain nothing.
pub fn version<'c>(prepared: &Module<'c>) -> Result<Option<(Module<'c>, u32)>, String> {
    let size = |choice: &Instruction| choice.function().instructions().len();
    if intrinsics::calls(prepared, "speculate").iter().map(size).sum::<usize>() > SIZE_LIMIT {
        return Ok(None);
    }
    let (module, context) = (prepared.clone(), prepared.context());
    simplify(&module)?;
    let Some(group) = analyse(&module).map(|flow| choose_group(&flow)) else { return Ok(None) };
    let resolve_group = || intrinsics::resolve(&module, "group_size", Some(context.integer(32).constant(group.into())));
    // The loop over a group of one goes, so that what it wrote does not seem to come before the body's own loops.
    if group == 1 {
        resolve_group();
        simplify(&module)?;
    }
    let Some(flow) = analyse(&module) else { return Ok(None) };
    if checks::hoist(&flow, group > 1)?.is_none_or(|checks| checks == 0 && group == 1) {
        return Ok(None);
    }
    if let (Some((_, latch)), 2..) = (flow.loops[0].edges, group) {
        latch.ask_to_unroll(group)?;
    }
    resolve_group();
    intrinsics::resolve(&module, "speculate", Some(context.integer(1).constant(1)));
    module.verify()?;
    Ok(Some((module, group)))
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

fn choose_group(flow: &Flow) -> u32 {
    // The one loop is that over the group.
    let [body] = &flow.loops[..] else { return 1 };
    let instructions: Vec<_> = body.blocks.iter().flat_map(|block| block.instructions()).collect();
    let is_real_call = |it: &Instruction| it.callee().is_some_and(|callee| !callee.is_declaration());
    let bytes = match bytes_per_iteration(&instructions, Opcode::Load) {
        0 => bytes_per_iteration(&instructions, Opcode::Store),
        loaded => loaded,
    };
    if bytes == 0 || instructions.iter().any(is_real_call) {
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
        let width = widest.entry(base_of(pointer)).or_insert(0);
        *width = value.ty().size().max(*width);
    }
    widest.into_values().sum()
}

/// The pointer that `pointer` is an offset from.
fn base_of(mut pointer: Value) -> Value {
    while let Some(step) =
        pointer.as_instruction().filter(|it| matches!(it.opcode(), Opcode::GetElementPtr | Opcode::AddrSpaceCast))
    {
        pointer = step.operand(0);
    }
    pointer
}
