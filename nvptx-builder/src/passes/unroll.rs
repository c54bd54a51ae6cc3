//! Decides which loops are unrolled, and how far.
//!
//! LLVM's own limits suit a CPU. On a GPU, a loop that stays keeps its tables and its local arrays in memory, and a
//! thread waits for each iteration's loads before it starts the next.

use super::control_flow::{ControlFlow, Loop};
use super::job::Walk;
use super::{long, speculate};
use crate::llvm::{Block, Function, Instruction, Module, Opcode, Predicate, Unrolling, Value, graph};
use offload_kernels::intrinsics::OF_STEP;

/// A loop of constant length is unrolled whole if that makes at most so many instructions.
const SMALL: u64 = 300;
/// The same for one that indexes a table or a local array, which then folds or dissolves.
const WITH_TABLE: u64 = 8000;
/// Nothing is unrolled whole in a function with more instructions.
const FUNCTION_LIMIT: usize = 40_000;
/// A larger local array does not fit the registers.
const LOCAL_BYTES: u64 = 1024;
/// Each round unrolls one level of a nest.
const ROUNDS: usize = 5;
/// Other loops are unrolled until one of these is reached: so many instructions, or so many bytes on their way.
const PARTIAL: u64 = 640;
const BYTES_IN_FLIGHT: u64 = 320;

pub const WHOLE: &str = "loop-unroll<O3;no-partial;no-peeling;no-profile-peeling;no-runtime;no-upperbound>";
const AS_ASKED: &str = "function(loop-unroll<O3;no-partial;no-peeling;no-profile-peeling;no-upperbound;runtime>)";
pub const TIDY: &str = "sroa<modify-cfg>,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg";

/// Keeps LLVM from unrolling the loops that have checks, until [`release`]. Speculation hoists those from whole loops.
pub fn hold(module: &Module) -> Result<(), String> {
    for flow in long::others(module).map(ControlFlow::new) {
        // One on the way to a panic has nothing to hoist, and would keep in memory whatever it indexes.
        let usual = flow.loops.iter().filter(|body| !flow.is_doomed(body.header));
        let checked =
            usual.filter(|body| body.order.iter().any(|&block| flow.may_panic(block)) || is_over_step(&flow, body));
        checked.filter_map(|body| body.latch).try_for_each(|latch| latch.ask_for(Unrolling::Never))?;
    }
    Ok(())
}

/// Whether it runs an ordered region's body, which is not inlined yet, and may have checks.
fn is_over_step(flow: &ControlFlow, body: &Loop) -> bool {
    speculate::member_axis(flow, body) == Some(OF_STEP.into())
}

pub fn release(module: &Module) {
    module.remove_instruction_metadata("llvm.loop");
}

/// Unrolls whole the loops of constant length that are worth it, but for those whose headers `kept` gives.
/// Tells whether there were any.
pub fn constant_loops<'c>(module: &Module<'c>, kept: impl Fn() -> Vec<Block<'c>>) -> Result<bool, String> {
    for round in 0..ROUNDS {
        let may_grow = |it: &Function| !it.has_attribute("minsize") && it.instructions().len() <= FUNCTION_LIMIT;
        let flows: Vec<_> = long::others(module).filter(may_grow).map(ControlFlow::new).collect();
        let mut chosen = Vec::new();
        chosen.extend(flows.iter().flat_map(|flow| flow.loops.iter().filter(|body| is_worth_unrolling(flow, body))));
        if !chosen.is_empty() {
            let kept = kept();
            chosen.retain(|body| !kept.contains(&body.header));
        }
        if chosen.is_empty() {
            return Ok(round > 0);
        }
        // A loop around those grows with them, so it is judged in the next round.
        let innermost = chosen.iter().filter(|body| !chosen.iter().any(|other| body.holds(other)));
        innermost.filter_map(|body| body.latch).try_for_each(|latch| latch.ask_for(Unrolling::Whole))?;
        long::optimise(module, &format!("function({WHOLE},{TIDY},loop-simplify)"))?;
    }
    Ok(true)
}

fn is_worth_unrolling<'c>(flow: &ControlFlow<'c>, body: &Loop<'c>) -> bool {
    let Some(trips) = constant_trips(flow, body) else { return false };
    let size = trips.saturating_mul(body.instructions().count() as u64);
    size <= SMALL || (size <= WITH_TABLE && indexes_table(body))
}

/// The number of iterations, near enough, if a counter runs between two constants.
///
/// It must not be far too low: asked to unroll a loop whole, LLVM does so whatever the size.
fn constant_trips<'c>(flow: &ControlFlow<'c>, body: &Loop<'c>) -> Option<u64> {
    let latch = body.latch?;
    let count = |phi: Instruction<'c>| {
        let next = phi.incoming(latch)?;
        let start = phi.operands().into_iter().find(|&operand| operand != next)?;
        let step = match next.as_instruction()?.opcode() {
            Opcode::Add if next.operand(0) == phi.value() => next.operand(1).as_signed()?,
            _ => Some(next.less_constant_offset()).filter(|&(from, _)| from == phi.value())?.1 as i64,
        };
        let distance =
            |end: Value<'c>| match (start.as_signed(), start.less_constant_offset(), end.less_constant_offset()) {
                (Some(start), ..) => end.as_signed()?.checked_sub(start),
                (None, (from, start), (same, end)) => (from == same).then_some(end.wrapping_sub(start) as i64),
            };
        let exits = body.order.iter().filter(|it| it.successors().iter().any(|next| !body.blocks.contains(next)));
        let trips = |exit: &Block<'c>| {
            use Predicate::*;
            let (test, then, _) = exit.branch()?;
            let predicate = test.as_instruction()?.predicate()?;
            let distance = [phi.value(), next].contains(&test.operand(0)).then(|| distance(test.operand(1)))??;
            // The counter may step over the constant, or move away from it.
            let arrives = match if body.blocks.contains(&then) { predicate } else { predicate.negated() } {
                Equal | NotEqual => distance.checked_rem(step)? == 0,
                UnsignedLess | UnsignedAtMost | SignedLess | SignedAtMost => step > 0,
                UnsignedGreater | UnsignedAtLeast | SignedGreater | SignedAtLeast => step < 0,
            };
            u64::try_from(distance.checked_div(step)?).ok().filter(|_| arrives)
        };
        // A test that some iterations pass by says nothing of their number.
        exits.filter(|&&exit| flow.dominates(exit, latch)).filter_map(trips).min()
    };
    body.header.phis().into_iter().filter_map(count).min().map(|trips| trips.max(1))
}

/// Whether the iteration picks what it reads or writes of a constant, a captured array or a small local one.
fn indexes_table<'c>(body: &Loop<'c>) -> bool {
    let varying = body.varying();
    let addresses = body.instructions().flat_map(|it| match it.opcode() {
        Opcode::Call if it.intrinsic().is_some_and(|name| name.starts_with("mem")) => it.arguments(),
        _ => it.address().into_iter().collect(),
    });
    let sources = |value: Value<'c>| match value.as_instruction().map(Instruction::opcode) {
        Some(Opcode::GetElementPtr | Opcode::AddrSpaceCast) => vec![value.operand(0)],
        Some(Opcode::Phi | Opcode::Select) => value.operands(),
        _ => Vec::new(),
    };
    let origins = graph::search(addresses.filter(|address| varying.contains(address)), sources).order;
    origins.into_iter().any(|origin| match origin.as_instruction() {
        Some(local) => local.allocated_type().is_some_and(|ty| ty.size() <= LOCAL_BYTES),
        None => origin.as_variable().is_some_and(|table| table.is_immutable()) || origin.is_passed_by_value(),
    })
}

/// Unrolls the innermost loops that load and have no checks, so that several iterations' loads are in flight.
///
/// A loop that is unrolled 16 times leaves up to 15 iterations to another, which is unrolled 4 times.
pub fn long_loops(module: &Module, walk: Walk) -> Result<(), String> {
    // One inside another is likely short.
    if !ask_partly(module, walk, |_, depth| if depth > 1 { 4 } else { 16 })?.is_empty() {
        long::optimise(module, AS_ASKED)?;
        ask_partly(module, walk, |_, _| 4)?;
    }
    Ok(())
}

/// The same in a kernel with teams, whose threads each have few of a loop's iterations.
pub fn shared_loops(module: &Module, walk: Walk) -> Result<(), String> {
    let unrolled = ask_partly(module, walk, |_, _| 4)?;
    long::optimise(module, AS_ASKED)?;
    ask_partly(module, walk, |header, _| if unrolled.contains(&header) { 1 } else { 2 }).map(drop)
}

/// `most` is given a loop's header and depth. This gives the headers of the loops that are to be unrolled.
fn ask_partly<'c>(
    module: &Module<'c>,
    walk: Walk,
    most: impl Fn(Block<'c>, usize) -> u64,
) -> Result<Vec<Block<'c>>, String> {
    let mut asked = Vec::new();
    for flow in long::others(module).map(ControlFlow::new) {
        for body in flow.loops.iter().filter(|body| !flow.loops.iter().any(|other| body.holds(other))) {
            let depth = walk.depth(&flow, body.header);
            let (Some(latch), [_]) = (body.latch, &body.order[..]) else { continue };
            let loads = body.instructions().filter(|it| it.opcode() == Opcode::Load && it.is_plain_access());
            let bytes: u64 = loads.map(|load| load.ty().size().max(4)).sum();
            if bytes == 0 || depth == 0 || flow.is_doomed(latch) {
                continue;
            }
            let times =
                most(body.header, depth).min(PARTIAL / body.instructions().count() as u64).min(BYTES_IN_FLIGHT / bytes);
            if times > 1 {
                latch.ask_for(Unrolling::Times(1 << times.ilog2()))?;
                asked.push(body.header);
            }
        }
    }
    Ok(asked)
}
