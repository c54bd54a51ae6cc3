//! Takes checks out of the speculated version's loops, and tests for them once before the loop instead.

use super::checks::Check;
use super::flow::{Flow, calls};
use super::gathers::Gathers;
use super::precheck::Precheck;
use crate::llvm::{Block, Builder, Opcode, Value};

/// Returns how many checks have left loops, or `None` if the speculated version cannot be used. With
/// `also_conditional`, it hoists even the checks that some iterations pass by.
pub fn run(flow: &Flow, also_conditional: bool) -> Result<Option<usize>, String> {
    let (exits, checks): (Vec<_>, Vec<_>) =
        flow.blocks.iter().filter_map(|&block| Check::at(flow, block)).partition(Check::gives_up);
    let give_ups = flow.fallback.function().instructions().into_iter().filter(|&it| calls(it, "offload_give_up"));
    let is_covered = |block: Block| exits.iter().any(|exit| exit.failed == block);
    let starts_plainly =
        |exit: &Check| flow.is_undoable(exit.block) && exit.failed.instructions()[0].opcode() != Opcode::Phi;
    if !give_ups.map(|call| call.block()).all(is_covered) || !exits.iter().all(starts_plainly) {
        return Ok(None);
    }

    // The analysis reads the graph, so that changes only once all prechecks are built.
    let prechecks: Vec<_> = checks.iter().map(|check| precheck(check, flow, also_conditional)).collect();
    let (hoisted, remaining): (Vec<_>, Vec<_>) =
        checks.iter().zip(&prechecks).partition(|(_, precheck)| precheck.is_some());
    let remaining: Vec<_> = remaining.into_iter().map(|(check, _)| check).collect();
    let gathers: Vec<_> = flow.loops.iter().filter_map(|body| Gathers::find(flow, body, &remaining)).collect();
    let gather_prechecks: Vec<_> = gathers.iter().map(|gathers| (gathers.precheck(), gathers.entry)).collect();

    hoisted.iter().for_each(|(check, _)| check.remove());
    let gathered = gathers.iter().map(|gathers| gathers.rewrite(flow.fallback)).sum::<Result<usize, _>>()?;
    for (precheck, entry) in prechecks.iter().flatten().copied().chain(gather_prechecks) {
        match entry.branch() {
            Some((earlier, ..)) => {
                entry.set_condition(Builder::before(entry.terminator()).binary(Opcode::And, earlier, precheck))
            }
            None => entry.end_with_branch(precheck, entry.successors()[0], flow.fallback),
        }
    }
    for exit in exits {
        let (then, otherwise) =
            if exit.passes_if { (exit.passed, flow.fallback) } else { (flow.fallback, exit.passed) };
        exit.block.end_with_branch(exit.condition, then, otherwise);
    }
    Ok(Some(hoisted.len() + gathered))
}

/// A test that `check` cannot fail, and the nearest block before a loop where there is still time to give up.
fn precheck<'c>(check: &Check<'c>, flow: &Flow<'c>, also_conditional: bool) -> Option<(Value<'c>, Block<'c>)> {
    let (mut condition, mut expected, mut block) = (check.condition, check.passes_if, check.block);
    let innermost = flow.loop_around(block)?;
    // A check that some iterations skip is often skipped because it would fail, so its precheck would always fail.
    if !also_conditional && !flow.dominates(block, innermost.edges?.1) {
        return None;
    }
    loop {
        let body = flow.loop_around(block)?;
        (condition, expected, block) = (Precheck::build(flow, body, condition, expected)?, true, body.edges?.0);
        if flow.is_undoable(block) {
            return Some((condition, block));
        }
    }
}
