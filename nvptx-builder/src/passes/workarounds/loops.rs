//! The fault of `ptxas` with loops. The generated expressions found it, and we know no report.
//!
//! When it unrolls a loop of unknown length, it compares the counter with its bound as signed numbers. So if the
//! counter passes the greatest signed value, the loop runs on for billions of iterations.

use super::width;
use crate::llvm::{Block, Function, Instruction, Opcode, Unrolling, Value, graph};
use std::collections::HashMap;

/// Keeps the assembler from unrolling any loop but those of one safe shape. LLVM has unrolled the others, if that pays.
pub fn run(function: Function) -> Result<(), String> {
    let order = graph::search(function.blocks().first().copied(), Block::successors).order;
    let places: HashMap<_, _> = order.iter().zip(0usize..).collect();
    for &latch in &order {
        let repeats = latch.successors().iter().any(|header| places[header] >= places[&latch]);
        if repeats && !is_safe(latch) {
            latch.ask_for(Unrolling::Never)?;
        }
    }
    Ok(())
}

/// The safe loop is one block, and ends by a 64-bit counter that runs from a constant to a number that has no terms.
/// The back end may make another counter from the terms of a bound, such as one from `x - x % 7` to `x`.
fn is_safe(body: Block) -> bool {
    let condition = body.branch().and_then(|(condition, ..)| condition.as_instruction());
    let Some(comparison) = condition.filter(|it| it.opcode() == Opcode::ICmp) else { return false };
    let (left, right) = (comparison.operand(0), comparison.operand(1));
    let is_whole = |it: Instruction| {
        it.block() != body && matches!(it.opcode(), Opcode::Load | Opcode::And | Opcode::LShr | Opcode::UDiv)
    };
    let counts_to = |counter, bound: Value| is_counter(counter, body) && bound.as_instruction().is_none_or(is_whole);
    body.successors().contains(&body) && (counts_to(left, right) || counts_to(right, left))
}

/// Whether `value` is a 64-bit counter of `body` that starts at a constant, before or after its constant step.
fn is_counter<'c>(value: Value<'c>, body: Block<'c>) -> bool {
    width(value) == Some(64)
        && body.phis().into_iter().any(|phi| {
            let Some(next) = phi.incoming(body).and_then(Value::as_instruction) else { return false };
            matches!(next.opcode(), Opcode::Add | Opcode::Sub)
                && (next.operand(0), next.operand(1).is_constant()) == (phi.value(), true)
                && [phi.value(), next.value()].contains(&value)
                && phi.operands().into_iter().all(|start| start == next.value() || start.is_constant())
        })
}
