//! The faults of `ptxas` with the high half of a number. The generated expressions found them.

use super::integers::{Hide, amount};
use super::{DEPTH, users, width};
use crate::llvm::{Instruction, Opcode, Value};

/// In a loop, it makes `high(a * b) * x` of `high(a * x) * b`, if a `mov` unpacks the high half. It does not if that is
/// a shift and a cast, which the back end would fuse.
pub fn of_product(it: Instruction) -> Option<Hide> {
    let bits = width(it.value())?;
    let is_product = |it: Instruction| matches!(it.opcode(), Opcode::Mul | Opcode::Shl | Opcode::Add | Opcode::Sub);
    if is_product(it) && users(it.value()).any(unpacks) {
        return Some(Hide::Result);
    }
    let by = (is_right_shift(it) && it.operand(0).as_instruction().is_some_and(is_product)).then(|| amount(it))??;
    match (bits, by) {
        (32 | 64, 16) | (64, 32 | 48) => Some(Hide::Copy),
        (65.., _) if by % 64 == 32 => Some(Hide::Result),
        _ => None,
    }
}

/// If a `mov` unpacks a word that is an extended load of 8 or 16 bits, it gives the low half for the high one.
pub fn of_extension(it: Instruction) -> Option<Hide> {
    use Opcode::{AShr, And, Freeze, LShr, Phi, SExt, Select, Trunc, ZExt};
    let hide = if unpacks(it) {
        width(it.operand(0)).map(|_| Hide::Operand(0))?
    } else if is_right_shift(it) && width(it.value()).is_some() && amount(it)? % 32 == 16 {
        if matches!(width(it.value()), Some(32 | 64)) { Hide::Copy } else { Hide::Result }
    } else {
        return None;
    };
    // The back end can make an extending load of each of these.
    let source = it.operand(0).as_instruction()?.opcode();
    matches!(source, SExt | ZExt | AShr | LShr | And | Trunc | Freeze | Phi | Select).then_some(hide)
}

/// It makes one instruction of `high(a * b) - y` in 64 bits, which borrows though the low 32 bits of `y` are zero.
pub fn as_minuend(it: Instruction) -> Option<Hide> {
    let subtracts = matches!(it.opcode(), Opcode::Sub | Opcode::URem | Opcode::SRem)
        || it.intrinsic().is_some_and(|name| name.starts_with("usub.") || name.starts_with("ssub."));
    (subtracts && width(it.operand(0))? > 32 && may_end_in_high_word(it.operand(0), DEPTH)).then_some(Hide::Operand(0))
}

/// Whether its low 32 bits may come straight from a `mul.hi`.
fn may_end_in_high_word(value: Value, depth: usize) -> bool {
    let Some(it) = value.as_instruction() else { return false };
    let any_operand = || depth == 0 || it.operands().into_iter().any(|it| may_end_in_high_word(it, depth - 1));
    match it.opcode() {
        Opcode::LShr | Opcode::AShr => {
            amount(it) == Some(32) && it.operand(0).as_instruction().is_some_and(|it| it.opcode() == Opcode::Mul)
        }
        // The back end multiplies by the reciprocal.
        Opcode::UDiv => it.operand(1).is_constant() && matches!(width(value), Some(17..=32)),
        Opcode::Trunc | Opcode::ZExt | Opcode::SExt | Opcode::Freeze | Opcode::And | Opcode::Or | Opcode::Xor => {
            any_operand()
        }
        Opcode::Phi => it.operands().len() == 1 && any_operand(),
        _ => false,
    }
}

fn is_right_shift(it: Instruction) -> bool {
    matches!(it.opcode(), Opcode::LShr | Opcode::AShr)
}

/// Whether it is a cast to a vector.
fn unpacks(it: Instruction) -> bool {
    it.opcode() == Opcode::BitCast && it.ty().scalar() != it.ty()
}
