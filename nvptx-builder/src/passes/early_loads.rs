//! Moves the loads of an unrolled loop to its start, those first that need no other load.
//!
//! The assembler mostly keeps the order that it is given. In `x[columns[k]]` a thread would then wait for memory twice
//! in each copy of the body, and not twice in all.

use super::control_flow::ControlFlow;
use super::long;
use crate::llvm::{Block, Builder, Instruction, Module, Opcode, Value, graph};
use std::collections::HashMap;

/// More would fill the registers.
const MOST_BYTES: u64 = 128;

pub fn run(module: &Module) {
    for flow in long::others(module).map(ControlFlow::new) {
        flow.loops.iter().filter(|body| body.order.len() == 1).for_each(|body| reorder(body.header));
    }
}

fn reorder<'c>(block: Block<'c>) {
    // For each instruction that could move, how many loads in turn it waits for.
    let mut waits: HashMap<Value<'c>, usize> = HashMap::new();
    let (mut loads, mut has_stored, mut bytes) = (Vec::new(), false, 0);
    let body: Vec<_> = block.instructions().into_iter().filter(|it| it.opcode() != Opcode::Phi).collect();
    let is_inside =
        |value: &Value<'c>| value.as_instruction().is_some_and(|it| it.block() == block && it.opcode() != Opcode::Phi);
    for &it in &body {
        let mut operands = it.operands().into_iter().filter(is_inside);
        let depth = operands.try_fold(0, |most, operand| Some(most.max(*waits.get(&operand)?)));
        match it.opcode() {
            Opcode::Load if it.is_plain_access() => {
                bytes += it.ty().size().max(4);
                if let Some(depth) = depth.filter(|_| bytes <= MOST_BYTES && (!has_stored || never_changes(it))) {
                    waits.insert(it.value(), depth + 1);
                    loads.push((depth, it));
                }
            }
            Opcode::Store if it.is_plain_access() => has_stored = true,
            opcode if opcode.only_computes() || is_pure_call(it) => {
                waits.extend(depth.map(|depth| (it.value(), depth)))
            }
            _ => break,
        }
    }
    loads.sort_by_key(|&(depth, _)| depth);
    let operands =
        |it: Instruction<'c>| it.operands().into_iter().filter(is_inside).filter_map(Value::as_instruction).collect();
    let mut first = body[0];
    for it in graph::search(loads.into_iter().rev().map(|(_, load)| load), operands).order {
        match it == first {
            true => first = it.next().expect("it does not end its block"),
            false => Builder::before(first).take(it),
        }
    }
}

fn is_pure_call(it: Instruction) -> bool {
    let is_copy = it.called().and_then(Value::as_assembly).is_some_and(|text| text.starts_with("mov."));
    it.opcode() == Opcode::Call && it.touches_no_memory() && (is_copy || it.intrinsic().is_some())
}

fn never_changes(load: Instruction) -> bool {
    let (function, array) = (load.function(), load.operand(0).base());
    let position = function.parameters().iter().position(|&parameter| parameter == array);
    position.is_some_and(|it| function.is_unchanging_parameter(it))
}
