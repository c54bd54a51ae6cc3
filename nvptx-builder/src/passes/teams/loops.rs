//! Lists a kernel's inner loops, and has each name its iteration for a panic.

use super::provenance::Provenance;
use super::zones::{Zone, Zones};
use crate::llvm::{Builder, Instruction, Module};
use crate::nvptx::{team, thread_state};
use crate::passes::control_flow::ControlFlow;
use crate::passes::job::InnerLoop;
use crate::passes::panics::constant_bytes;
use offload_kernels::contract::teams::{InnerIteration, Serial};
use std::mem::offset_of;

/// Gives `Kernel::inner_loops`, and resolves the intrinsics that serve only that and [`super::locals`].
pub fn number<'c>(module: &Module<'c>, zones: &Zones<'c>) -> Result<Vec<InnerLoop>, String> {
    let (provenance, reaches) = (Provenance::new(module, zones), team::calls(module, "reach"));
    let (truth, mut with_hidden) = (module.context().integer(1), Vec::new());
    for call in ["lend", "is_private"].map(|name| team::calls(module, name)).concat() {
        let (memory, at) = (provenance.of(call.operand(0)), Builder::before(call));
        // A loop asks again before its team joins, to hand out what one thread has written.
        let has_team = zones.of(call) != Zone::Apart || team::name(call).is_some_and(|name| name == "is_private");
        let is_private = match has_team && memory.private {
            true => team::call(module, &at, "is_private", truth, &[call.operand(0)]),
            false => truth.zero(),
        };
        with_hidden.extend((!is_private.is_constant() && call.is_used()).then(|| loop_of(call, &reaches)).flatten());
        drop(at);
        call.replace_with(is_private);
    }

    let mut loops = Vec::new();
    for &reach in &reaches {
        let serial = match reach.operand(2).as_integer() {
            _ if zones.of(reach) == Zone::Apart => Some(Serial::Nested),
            Some(0) => with_hidden.contains(&reach).then_some(Serial::HiddenLocal),
            _ => Some(Serial::Clause),
        };
        loops.push(InnerLoop { label: label(reach)?, serial });
    }
    loops.sort();
    loops.dedup();
    team::resolve(module, "reach", None);

    let half = module.context().integer(32);
    let store = |call, offset, value| {
        let at = Builder::before(call);
        at.store(value, thread_state::field(module, &at, thread_state::INNER + offset));
    };
    for call in team::calls(module, "enter_iteration") {
        let label = label(call)?;
        let number = loops.iter().position(|it| it.label == label).ok_or("an inner iteration has no loop")? + 1;
        store(call, offset_of!(InnerIteration, number), half.constant(number as u64));
        store(call, offset_of!(InnerIteration, leaves), call.operand(2));
        (0..4)
            .for_each(|axis| store(call, offset_of!(InnerIteration, values) + 8 * axis, call.operand(3 + axis as u32)));
    }
    for call in team::calls(module, "leave_iteration") {
        let at = Builder::before(call);
        thread_state::clear_inner_iteration(&at, thread_state::field(module, &at, thread_state::INNER));
    }
    ["enter_iteration", "leave_iteration"].into_iter().for_each(|name| team::resolve(module, name, None));
    Ok(loops)
}

pub(super) fn label(call: Instruction) -> Result<String, String> {
    let text = constant_bytes(call.operand(0), call.operand(1)).and_then(|bytes| String::from_utf8(bytes).ok());
    text.ok_or_else(|| "the label of an inner loop is no constant".into())
}

/// The last of `reaches` on every path to `instruction`.
fn loop_of<'c>(instruction: Instruction<'c>, reaches: &[Instruction<'c>]) -> Option<Instruction<'c>> {
    let flow = ControlFlow::new(instruction.function());
    let mut earlier = flow.dominators(instruction.block()).flat_map(|block| block.instructions().into_iter().rev());
    earlier.find(|&it| it == instruction)?;
    earlier.find(|it| reaches.contains(it))
}
