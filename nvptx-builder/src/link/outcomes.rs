//! Lists the numbers that an integer can be, from how it is computed.

use crate::llvm::{Function, Opcode, TypeKind, Value};
use std::collections::BTreeSet;

const MOST: usize = 256;

/// How many instructions deep to look. This also ends the search in a loop.
const DEPTH: u32 = 24;

/// `None` if they are many, or cannot be told. Each operand is taken to vary by itself, so a few may be impossible.
pub fn of(value: Value) -> Option<BTreeSet<u64>> {
    within(value, DEPTH)
}

fn within(value: Value, depth: u32) -> Option<BTreeSet<u64>> {
    if let Some(number) = value.as_integer() {
        return Some([number].into());
    }
    let TypeKind::Integer(bits @ ..=64) = value.ty().kind() else { return None };
    if bits == 1 {
        return Some([0, 1].into());
    }
    let (instruction, ones) = (value.as_instruction().filter(|_| depth > 0)?, u64::MAX >> (64 - bits));
    let any_of = |values: &[Value]| -> Option<Vec<u64>> {
        values
            .iter()
            .try_fold(Vec::new(), |all, &value| Some(all.into_iter().chain(within(value, depth - 1)?).collect()))
    };
    let operands = instruction.operands();
    let combine = |operation: fn(u64, u64) -> u64| -> Option<Vec<u64>> {
        let (left, right) = (any_of(&operands[..1])?, any_of(&operands[1..])?);
        Some(left.iter().flat_map(|&left| right.iter().map(move |&right| operation(left, right))).collect())
    };
    // A shift by the width or more gives poison, which is never stored.
    let shift_right = |number: u64, by: u64| number.wrapping_shr(by as u32);
    let numbers = match instruction.opcode() {
        Opcode::Phi | Opcode::ZExt | Opcode::Trunc | Opcode::Freeze => any_of(&operands),
        Opcode::Select => any_of(&operands[1..]),
        Opcode::SExt => {
            let TypeKind::Integer(narrow @ ..=64) = operands[0].ty().kind() else { return None };
            let extend = |number: u64| ((number << (64 - narrow)).cast_signed() >> (64 - narrow)).cast_unsigned();
            any_of(&operands).map(|numbers| numbers.into_iter().map(extend).collect())
        }
        Opcode::Call if matches!(instruction.intrinsic().as_deref(), Some("umin" | "umax" | "smin" | "smax")) => {
            any_of(&instruction.arguments())
        }
        Opcode::Call => any_of(&results(instruction.callee()?)?),
        Opcode::Add => combine(u64::wrapping_add),
        Opcode::Sub => combine(u64::wrapping_sub),
        Opcode::Mul => combine(u64::wrapping_mul),
        Opcode::Or => combine(|left, right| left | right),
        Opcode::Xor => combine(|left, right| left ^ right),
        Opcode::Shl => combine(|number, by| number.wrapping_shl(by as u32)),
        // These two also pick some bits out of a word that can be anything.
        Opcode::And => combine(|left, right| left & right).or_else(|| subsets(operands[1].as_integer()?)),
        Opcode::LShr => combine(shift_right).or_else(|| subsets(shift_right(ones, operands[1].as_integer()?))),
        _ => None,
    };
    Some(numbers?.into_iter().map(|number| number & ones).collect()).filter(|all: &BTreeSet<_>| all.len() <= MOST)
}

/// What a function's `ret`s return. `None` if its body is not here.
fn results(function: Function) -> Option<Vec<Value>> {
    let returns = function.instructions().into_iter().filter(|instruction| instruction.opcode() == Opcode::Ret);
    (!function.is_declaration()).then(|| returns.map(|instruction| instruction.operand(0)).collect())
}

/// The numbers that have no bit outside `mask`.
fn subsets(mask: u64) -> Option<Vec<u64>> {
    let all = std::iter::successors(Some(mask), |number| Some(number.checked_sub(1)? & mask));
    (mask.count_ones() <= MOST.ilog2()).then(|| all.collect())
}
