//! Takes checks out of the speculated version's loops, and tests for them once before the loop instead.

use super::affine::Evolution;
use super::checks::Check;
use super::flow::{Flow, member_axis};
use super::gathers::Gathers;
use super::precheck::Prechecks;
use crate::llvm::{Block, Builder, Instruction, Opcode, Value};
use crate::nvptx::intrinsics;
use crate::passes::control_flow::Loop;
use std::collections::HashMap;

/// Returns how many checks have left loops, or `None` if the speculated version cannot be used. With
/// `also_conditional`, it hoists even the checks that some iterations pass by.
pub fn run(flow: &Flow, also_conditional: bool) -> Option<usize> {
    let (exits, checks): (Vec<_>, Vec<_>) = Check::all(flow).into_iter().partition(Check::gives_up);
    let is_own = |it: &Instruction| intrinsics::is(*it, "give_up") && flow.dominates(flow.blocks[0], it.block());
    let give_ups = flow.fallback.function().instructions().into_iter().filter(is_own);
    let is_covered = |block: Block| exits.iter().any(|exit| exit.failed == block);
    let starts_plainly = |exit: &Check| flow.is_undoable(exit.block) && exit.failed.phis().is_empty();
    if !give_ups.map(|call| call.block()).all(is_covered) || !exits.iter().all(starts_plainly) {
        return None;
    }

    // The analysis reads the graph, so that changes only once all prechecks are built.
    let mut nest = Nest::new(flow, also_conditional);
    let prechecks: Vec<_> = checks.iter().map(|check| nest.precheck(check)).collect();
    let (hoisted, remaining): (Vec<_>, Vec<_>) =
        checks.iter().zip(&prechecks).partition(|(_, precheck)| precheck.is_some());
    let remaining: Vec<_> = remaining.into_iter().map(|(check, _)| check).collect();
    let gathers: Vec<_> = flow.loops.iter().filter_map(|body| Gathers::find(flow, body, &remaining)).collect();
    let gather_prechecks: Vec<_> = gathers.iter().map(|gathers| (gathers.precheck(), gathers.entry)).collect();
    drop(nest);

    hoisted.iter().for_each(|(check, _)| check.remove());
    let gathered: usize = gathers.iter().map(|gathers| gathers.rewrite(flow.fallback)).sum();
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
    Some(hoisted.len() + gathered)
}

/// The headers of the loops to leave whole until [`run`]: those over a group's members, and those that it frees of all
/// their checks. Each of those then needs one precheck, and not one for each of its copies.
pub fn loops_to_keep<'c>(flow: &Flow<'c>) -> Vec<Block<'c>> {
    let (mut nest, checks) = (Nest::new(flow, false), Check::all(flow));
    let mut is_freed = |body: &Loop<'c>| {
        let own: Vec<_> = checks.iter().filter(|check| body.blocks.contains(&check.block)).collect();
        !own.is_empty()
            && own.into_iter().all(|check| nest.ways_out(check).iter().any(|way| !body.blocks.contains(&way.entry)))
    };
    let kept = flow.loops.iter().filter(|body| member_axis(flow, body).is_some() || is_freed(body));
    kept.map(|body| body.header).collect()
}

/// What can stand for a check at the end of `entry`, before a loop: that `test` holds, or else `is_skipped`.
pub struct WayOut<'c> {
    pub entry: Block<'c>,
    pub test: Value<'c>,
    pub is_skipped: Option<Value<'c>>,
}

/// Builds prechecks through loops that lie inside each other.
pub struct Nest<'a, 'c> {
    flow: &'a Flow<'c>,
    also_conditional: bool,
    /// By a loop's header.
    prechecks: HashMap<Block<'c>, Option<Prechecks<'a, 'c>>>,
    /// By the block that enters a loop.
    undoable: HashMap<Block<'c>, bool>,
}

impl<'a, 'c> Nest<'a, 'c> {
    pub fn new(flow: &'a Flow<'c>, also_conditional: bool) -> Self {
        Self { flow, also_conditional, prechecks: HashMap::new(), undoable: HashMap::new() }
    }

    /// A test that `check` cannot fail, and its block: before as many loops as may be, with still time to give up.
    fn precheck(&mut self, check: &Check<'c>) -> Option<(Value<'c>, Block<'c>)> {
        let WayOut { entry, test, is_skipped } =
            self.ways_out(check).into_iter().rfind(|way| self.is_undoable(way.entry))?;
        Some((is_skipped.map_or(test, |it| Builder::before(entry.terminator()).binary(Opcode::Or, it, test)), entry))
    }

    /// One for each loop around `check` that it can leave, from the inside out.
    pub fn ways_out(&mut self, check: &Check<'c>) -> Vec<WayOut<'c>> {
        let (flow, mut found) = (self.flow, Vec::new());
        let (mut block, mut conditions, mut is_skipped) = (check.block, check.conditions(), None);
        while let Some((body, (entry, latch))) = flow.loop_around(block).and_then(|body| Some((body, body.edges?))) {
            let must_leave = if found.is_empty() { self.also_conditional } else { !self.is_undoable(block) };
            let prechecks = self.prechecks.entry(body.header);
            let Some(prechecks) = prechecks.or_insert_with(|| Evolution::new(flow, body).map(Prechecks::new)) else {
                break;
            };
            let guards = if flow.dominates(block, latch) { Vec::new() } else { flow.guards(body.header, block) };
            let (fixed, varying): (Vec<_>, Vec<_>) = guards.into_iter().partition(|guard| prechecks.is_fixed(guard.0));
            // What some iterations skip is often skipped because it would fail, so its precheck would always fail.
            let is_regular =
                flow.dominates(block, latch) || check.stronger.is_some() || (varying.is_empty() && !fixed.is_empty());
            let test = (must_leave || is_regular).then(|| prechecks.any(conditions)).flatten();
            let Some(test) = test else { break };
            // It is kept apart from the test, which alone says whether leaving the next loop is worth it.
            is_skipped = prechecks.any(fixed.into_iter().chain(is_skipped.map(|it| (it, true))));
            found.push(WayOut { entry, test, is_skipped });
            (block, conditions) = (entry, vec![(test, true)]);
        }
        found
    }

    fn is_undoable(&mut self, entry: Block<'c>) -> bool {
        *self.undoable.entry(entry).or_insert_with(|| self.flow.is_undoable(entry))
    }
}
