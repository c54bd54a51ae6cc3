//! Runs the members of a group in step, so that they share each loop of the body, and each load that they have in common.
//!
//! What differs between members is repeated for each, where it stands. So each member does its own operations in its
//! own order, and only their interleaving changes, which is as free as it is between threads. A group that lacks
//! members repeats its last one. That does no harm, since both copies load before either stores.

use super::affine::{DEPTH, Evolution};
use super::flow::{has_no_effect, is_hint, member_axis};
use crate::llvm::{Builder, Function, Instruction, Opcode, Predicate, Value};
use crate::nvptx::intrinsics;
use crate::passes::control_flow::{ControlFlow, Loop};
use std::collections::{HashMap, HashSet};

/// Replaces the loop over the members along `axis`, which has at most `count`. If it cannot, `kernel` is unfit for use.
pub fn run(kernel: Function, axis: u64, count: u32) -> Option<()> {
    let flow = ControlFlow::new(kernel);
    let marks = kernel.instructions().into_iter().filter(|&it| intrinsics::is(it, "member"));
    // Members would share a local variable. And with two marks, a loop has lost some members to a copy.
    let has_locals = kernel.instructions().into_iter().any(|it| it.opcode() == Opcode::Alloca);
    (marks.filter(|mark| mark.operand(0).as_integer() == Some(axis)).count() == 1 && !has_locals).then_some(())?;
    let body = flow.loops.iter().find(|body| member_axis(&flow, body) == Some(axis))?;
    let (varying, latch) = (body.varying(), body.latch?);
    can_run_in_step(body, &varying).then_some(())?;

    let mut copies = counters(&flow, body, count)?;
    let (repeats, then, _) = latch.branch()?;
    latch.set_condition(repeats.ty().constant((then != body.header).into()));
    let (hints, mut originals): (Vec<_>, Vec<_>) = body.instructions().partition(|&it| is_hint(it));
    hints.into_iter().for_each(Instruction::erase);
    // A scope says what does not overlap within one member.
    originals.iter().for_each(|it| it.remove_alias_scopes());
    originals.retain(|it| varying.contains(it) && !copies.contains_key(it) && it.opcode() != Opcode::Br);
    for &original in &originals {
        let builder = Builder::before(original);
        let earlier = (1..count).map(|_| builder.copy(original, &[]).value());
        copies.insert(original.value(), earlier.chain([original.value()]).collect());
    }
    for original in originals {
        let operands = original.operands();
        for (member, copy) in copies[&original.value()].iter().filter_map(|it| it.as_instruction()).enumerate() {
            let own = (0..).zip(&operands).filter_map(|(at, operand)| Some((at, copies.get(operand)?[member])));
            own.for_each(|(at, operand)| copy.set_operand(at, operand));
        }
    }
    Some(())
}

/// Whether all members take the same way through it, only load, compute and store, and hand nothing on.
fn can_run_in_step<'c>(body: &Loop<'c>, varying: &HashSet<Value<'c>>) -> bool {
    body.instructions().all(|it| {
        let (block, varies) = (it.block(), varying.contains(&it.value()));
        match it.opcode() {
            Opcode::Br if Some(block) == body.latch => true,
            Opcode::Br => !varies && block.successors().iter().all(|next| body.blocks.contains(next)),
            Opcode::Store => it.is_plain_access(),
            Opcode::Switch => false,
            _ => has_no_effect(it) && it.users().into_iter().all(|user| body.inside(user).is_some()),
        }
    })
}

/// What each phi of the header is for each member. `None` if one is no counter, as a reduction is not.
fn counters<'c>(flow: &ControlFlow<'c>, body: &Loop<'c>, count: u32) -> Option<HashMap<Value<'c>, Vec<Value<'c>>>> {
    let mut evolution = Evolution::new(flow, body)?;
    let (last, None) = evolution.last_iteration? else { return None };
    let mut each = |phi: Instruction<'c>| {
        let counter = evolution.affine(phi.value(), DEPTH).filter(|it| it.premise.is_none())?;
        let (builder, step) = (&evolution.builder, counter.step?);
        let members = (0..count).map(|member| {
            let member = last.ty().constant(member.into());
            let member = builder.select(builder.compare(Predicate::UnsignedLess, member, last), member, last);
            let gained = builder.binary(Opcode::Mul, builder.cast(Opcode::Trunc, member, phi.ty()), step);
            builder.binary(Opcode::Add, counter.first, gained)
        });
        Some((phi.value(), members.collect()))
    };
    body.header.phis().into_iter().map(&mut each).collect()
}
