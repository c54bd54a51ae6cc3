//! The fault of `ptxas` with loops. The generated expressions found it, and we know no report.
//!
//! When it unrolls a loop of unknown length, it compares the counter with its bound as signed numbers. So if the
//! counter passes the greatest signed value, the loop runs on for billions of iterations.

use super::{users, width};
use crate::llvm::{Block, Function, Instruction, Opcode, Value};

/// Keeps the assembler from unrolling each loop whose counter may pass that value. LLVM has unrolled it, if that pays.
pub fn run<'c>(function: Function<'c>) -> Result<(), String> {
    for latch in function.blocks() {
        let phis = |header: Block<'c>| header.instructions().into_iter().take_while(|it| it.opcode() == Opcode::Phi);
        if latch.successors().into_iter().flat_map(phis).any(|phi| is_unsafe_counter(phi, latch)) {
            latch.ask_to_unroll(1)?;
        }
    }
    Ok(())
}

/// The back end may make another counter from the terms of a bound, such as one from `x - x % 7` to `x`. So the only
/// safe one has 64 bits, and runs from a constant to a number that has no terms.
fn is_unsafe_counter<'c>(phi: Instruction<'c>, latch: Block<'c>) -> bool {
    let Some((bits, next)) = width(phi.value()).zip(phi.incoming(latch).and_then(Value::as_instruction)) else {
        return false;
    };
    let steps = matches!(next.opcode(), Opcode::Add | Opcode::Sub);
    if !steps || next.operand(0) != phi.value() || !next.operand(1).is_constant() {
        return false;
    }
    let is_counter = |value: &Value| [phi.value(), next.value()].contains(value);
    let comparisons = users(phi.value()).chain(users(next.value())).filter(|user| user.opcode() == Opcode::ICmp);
    let mut bounds = comparisons.flat_map(|comparison| comparison.operands()).filter(|value| !is_counter(value));
    let starts_at_constant = phi.operands().iter().all(|value| is_counter(value) || value.is_constant());
    let is_whole = |it: Instruction| matches!(it.opcode(), Opcode::Load | Opcode::And | Opcode::LShr | Opcode::UDiv);
    let has_terms = |bound: Value| bound.as_instruction().is_some_and(|it| !is_whole(it));
    bounds.any(|bound| bits != 64 || !starts_at_constant || has_terms(bound))
}
