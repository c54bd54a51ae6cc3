//! Removes the checks that the host can show, before a launch, to pass in all of its iterations.

use super::affine::Evolution;
use super::checks::Check;
use super::flow::{Flow, differs_between_iterations, member_axis};
use super::hoist::Nest;
use super::precheck::Prechecks;
use super::proof::Proof;
use crate::llvm::{Block, Builder};
use offload_kernels::contract::geometry::MAX_RANK;
use offload_kernels::contract::proof::Step;
use std::ops::Range;

/// Gives the proof, and how many checks it stands for. The host may read the `numbers` among the inline bytes.
pub fn run(flow: &Flow, numbers: &[Range<usize>]) -> (Vec<Step>, usize) {
    let kernel = flow.fallback.function();
    // Only the host runs these tests, so their block is one that nothing reaches.
    let scratch = Builder::at_end(kernel.append_block()).unreachable();
    let mut axes: Vec<_> =
        (0..MAX_RANK as u64).map(|axis| Prechecks::new(Evolution::along(flow, axis, scratch))).collect();
    let (mut nest, mut proof) = (Nest::new(flow, false), Proof::new(kernel.parameters()[1], numbers));

    let mut checks = Check::all(flow);
    // Any other rare path is a legal one, which some launches always take.
    checks.retain(|check| flow.may_panic(check.block) && !check.gives_up() || check.second_chance().is_some());
    checks.retain(|check| {
        let mut prove = || {
            let (block, mut conditions, mut skips) =
                match nest.ways_out(check).into_iter().find(|way| is_outside(flow, way.entry)) {
                    _ if is_outside(flow, check.block) => (check.block, check.conditions(), Vec::new()),
                    Some(way) => {
                        (way.entry, vec![(way.test, true)], Vec::from_iter(way.is_skipped.map(|it| (it, true))))
                    }
                    None => return None,
                };
            for guard in flow.guards(flow.blocks[0], block) {
                // What some iterations skip is often skipped because it would fail, and then the proof would never hold.
                match differs_between_iterations(guard.0) {
                    true => check.stronger.map(drop)?,
                    false => skips.push(guard),
                }
            }
            for axis in &mut axes {
                conditions = vec![(axis.any(conditions)?, true)];
                skips = Vec::from_iter(axis.any(skips).map(|it| (it, true)));
            }
            proof.require(conditions[0].0, skips.first().map(|skip| skip.0))
        };
        prove().is_some()
    });
    drop((axes, nest));
    checks.iter().for_each(Check::remove);
    (proof.finish(), checks.len())
}

/// Whether `block` is in none of the body's own loops.
fn is_outside<'c>(flow: &Flow<'c>, block: Block<'c>) -> bool {
    flow.loop_around(block).is_none_or(|body| member_axis(flow, body).is_some())
}
