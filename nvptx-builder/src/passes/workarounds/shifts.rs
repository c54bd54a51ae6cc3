//! The faults of LLVM's instruction selection with shifts.

use super::{DEPTH, users, width, wrap_result};
use crate::llvm::{Builder, Instruction, Opcode, Value};
use crate::nvptx::opaque;

pub fn run(instructions: &[Instruction]) {
    for &shift in instructions.iter().filter(|it| matches!(it.opcode(), Opcode::Shl | Opcode::LShr)) {
        shift_into_the_sign(shift);
        shift_by_a_wide_amount(shift);
    }
}

/// `sext(x << 31)` becomes a wide product with `1 << 31`, which is negative in 32 bits; and so in 16.
/// <https://github.com/llvm/llvm-project/pull/200924>
fn shift_into_the_sign(shift: Instruction) {
    let Some(bits @ (16 | 32)) = width(shift.value()) else { return };
    if shift.opcode() == Opcode::Shl && shift.operand(1).as_integer() == Some(u64::from(bits) - 1) {
        wrap_result(shift, opaque::copy);
    }
}

/// `if n < 64 { x << n } else { 0 }` becomes the GPU's shift, which tests `n` itself, but only its low 32 bits.
/// <https://github.com/llvm/llvm-project/pull/201165>
fn shift_by_a_wide_amount(shift: Instruction) {
    let amount = shift.operand(1);
    let Some(bits) = width(amount).filter(|_| !amount.is_constant()) else { return };
    let sources: Vec<_> = std::iter::successors(Some(amount), |&value| same_low_bits(value)).take(DEPTH).collect();
    let is_wide = |value: &Value| width(*value) > Some(32);
    // The back end can make such a comparison of another, as of one between 128-bit numbers.
    if sources.last().is_some_and(is_wide) || sources.iter().any(|it| is_wide(it) && is_compared_with_constant(*it)) {
        let (builder, word) = (Builder::before(shift), amount.context().integer(32));
        let (there, back) = if bits > 32 { (Opcode::Trunc, Opcode::ZExt) } else { (Opcode::ZExt, Opcode::Trunc) };
        let hidden = opaque::copy(&builder, builder.cast(there, amount, word));
        shift.set_operand(1, builder.cast(back, hidden, amount.ty()));
    }
}

/// What may have the same low bits as `value`, so that the back end could use it in its place.
fn same_low_bits(value: Value) -> Option<Value> {
    let it = value.as_instruction()?;
    let keeps_them = match it.opcode() {
        Opcode::Trunc | Opcode::ZExt | Opcode::SExt | Opcode::Freeze => true,
        Opcode::And | Opcode::Or | Opcode::Xor | Opcode::Add => it.operand(1).is_constant(),
        _ => false,
    };
    keeps_them.then(|| it.operand(0)).filter(|source| !source.is_constant())
}

fn is_compared_with_constant(value: Value) -> bool {
    users(value).any(|user| user.opcode() == Opcode::ICmp && user.operand(1).is_constant())
}
