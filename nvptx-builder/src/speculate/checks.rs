//! Takes checks out of the speculated version's loops, and tests for them once before the loop instead.

use super::flow::{Flow, calls};
use super::guard::Guard;
use crate::llvm::{Block, Builder, Opcode, Value};

/// A branch of which one side is doomed.
struct Check<'c> {
    block: Block<'c>,
    condition: Value<'c>,
    /// The value of the condition that goes on normally.
    passes_if: bool,
    passed: Block<'c>,
    failed: Block<'c>,
}

impl<'c> Check<'c> {
    fn at(flow: &Flow<'c>, block: Block<'c>) -> Option<Self> {
        let (condition, then, otherwise) = block.branch()?;
        let passes_if = flow.is_doomed(otherwise);
        let (passed, failed) = if passes_if { (then, otherwise) } else { (otherwise, then) };
        flow.is_doomed(failed).then_some(Self { block, condition, passes_if, passed, failed })
    }

    fn gives_up(&self) -> bool {
        self.failed.instructions().into_iter().any(|instruction| calls(instruction, "offload_give_up"))
    }

    /// A test that the check cannot fail, and the nearest block before a loop where there is still time to give up.
    fn guard(&self, flow: &Flow<'c>, also_conditional: bool) -> Option<(Value<'c>, Block<'c>)> {
        let (mut condition, mut expected, mut block) = (self.condition, self.passes_if, self.block);
        let innermost = flow.loop_around(block)?;
        // The branch around a check is often there because the check would fail.
        if !also_conditional && !flow.dominates(block, innermost.edges?.1) {
            return None;
        }
        loop {
            let body = flow.loop_around(block)?;
            (condition, expected, block) = (Guard::build(flow, body, condition, expected)?, true, body.edges?.0);
            if flow.is_undoable(block) {
                return Some((condition, block));
            }
        }
    }
}

/// Returns how many checks have left loops, or `None`, with no change of meaning, if the version cannot be used.
pub fn hoist(flow: &Flow, also_conditional: bool) -> Option<usize> {
    let (exits, checks): (Vec<_>, Vec<_>) =
        flow.blocks.iter().filter_map(|&block| Check::at(flow, block)).partition(Check::gives_up);
    let give_ups = flow.fallback.function().instructions().into_iter().filter(|&it| calls(it, "offload_give_up"));
    let is_covered = |block: Block| exits.iter().any(|exit| exit.failed == block);
    let starts_plainly =
        |exit: &Check| flow.is_undoable(exit.block) && exit.failed.instructions()[0].opcode() != Opcode::Phi;
    if !give_ups.map(|call| call.block()).all(is_covered) || !exits.iter().all(starts_plainly) {
        return None;
    }

    // The analysis reads the graph, so that changes only once all guards are built.
    let guarded: Vec<_> =
        checks.iter().filter_map(|check| Some((check, check.guard(flow, also_conditional)?))).collect();
    for (check, (guard, entry)) in &guarded {
        check.block.set_condition(guard.ty().constant(check.passes_if.into()));
        match entry.branch() {
            Some((earlier, ..)) => {
                entry.set_condition(Builder::before(entry.terminator()).binary(Opcode::And, earlier, *guard))
            }
            None => entry.end_with_branch(*guard, entry.successors()[0], flow.fallback),
        }
    }
    for exit in exits {
        let (then, otherwise) =
            if exit.passes_if { (exit.passed, flow.fallback) } else { (flow.fallback, exit.passed) };
        exit.block.end_with_branch(exit.condition, then, otherwise);
    }
    Some(guarded.len())
}
