//! Puts constants on the right, where the workarounds look for them.
//!
//! The optimiser does that too, but it passes over a long function.

use crate::llvm::{Builder, Instruction, Opcode};

pub fn run(instructions: &[Instruction]) {
    for &it in instructions {
        let commutes = matches!(it.opcode(), Opcode::Add | Opcode::Mul | Opcode::And | Opcode::Or | Opcode::Xor)
            || matches!(it.intrinsic().as_deref(), Some("smul.with.overflow" | "umul.with.overflow"));
        if !(commutes || it.predicate().is_some()) || !it.operand(0).is_constant() || it.operand(1).is_constant() {
            continue;
        }
        let (constant, other) = (it.operand(0), it.operand(1));
        if let Some(predicate) = it.predicate() {
            it.replace_with(Builder::before(it).compare(predicate.mirrored(), other, constant));
        } else {
            it.set_operand(0, other);
            it.set_operand(1, constant);
        }
    }
}
