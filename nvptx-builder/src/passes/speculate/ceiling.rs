//! Upper bounds of indices that have no fixed step, because the program clamps, wraps or masks them.
//!
//! A bound that is too high would make its precheck fail every time. So these are only the forms with which a program
//! keeps an index in range, and not all that have a bound.

use super::affine::{DEPTH, Evolution, Premise, bits};
use crate::llvm::{Instruction, Opcode, Predicate, Value};

/// Indices are shallow, and this bounds the work on one that shares its parts.
const SHALLOW: u32 = 8;

/// A number of 64 bits, made before the loop, that the unsigned `value` exceeds in no iteration.
pub fn ceiling<'c>(evolution: &mut Evolution<'_, 'c>, value: Value<'c>) -> Option<(Value<'c>, Premise<'c>)> {
    within(evolution, value, SHALLOW)
}

fn within<'c>(this: &mut Evolution<'_, 'c>, value: Value<'c>, depth: u32) -> Option<(Value<'c>, Premise<'c>)> {
    let width = bits(value)?;
    if let Some(affine) = this.affine(value, DEPTH) {
        let (last, premise) = this.last_without_wrapping(affine)?;
        let most = affine.step.map_or(last, |step| this.by_direction(step, affine.first, last));
        return Some((this.widen(Opcode::ZExt, most), premise));
    }
    let (instruction, depth) = (value.as_instruction()?, depth.checked_sub(1)?);
    if let Some((low, high)) = clamp(instruction) {
        let (low, high) = (this.fixed(low, DEPTH)?, this.fixed(high, DEPTH)?);
        let premises = [this.test(Predicate::UnsignedAtMost, low, high), this.below(high, 1 << (width - 1))];
        return Some((this.widen(Opcode::ZExt, high), this.all(premises)));
    }
    let operand = |number| instruction.operand(number);
    let fixed = |this: &mut Evolution<'_, 'c>, number| {
        this.fixed(operand(number), DEPTH).map(|fixed| this.widen(Opcode::ZExt, fixed))
    };
    let long = value.context().integer(64);
    match (if instruction.is_disjoint_or() { Opcode::Add } else { instruction.opcode() }, instruction.intrinsic()) {
        // LLVM's spelling of `as u32 as usize`, which keeps nothing in range.
        (Opcode::And, _) if operand(1).as_integer() == Some(u32::MAX.into()) => within(this, operand(0), depth),
        (Opcode::And, _) => Some((fixed(this, 1).or_else(|| fixed(this, 0))?, None)),
        (Opcode::Call, Some(name)) if name == "umin" => Some((fixed(this, 1).or_else(|| fixed(this, 0))?, None)),
        (Opcode::Call, Some(name)) if name == "usub.sat" => {
            let ((most, premise), less) = (within(this, operand(0), depth)?, fixed(this, 1)?);
            let (rest, is_positive) = (
                this.builder.binary(Opcode::Sub, most, less),
                this.builder.compare(Predicate::UnsignedLess, less, most),
            );
            Some((this.builder.select(is_positive, rest, long.zero()), premise))
        }
        (Opcode::URem, _) => {
            let divisor = fixed(this, 1)?;
            Some((this.builder.binary(Opcode::Sub, divisor, long.constant(1)), None))
        }
        // A byte is within any array of 256 elements, whatever its value.
        (Opcode::ZExt, _) if bits(operand(0)) == Some(8) && !is_computed(operand(0)) => {
            Some((long.constant(255), None))
        }
        (Opcode::ZExt, _) => within(this, operand(0), depth),
        (Opcode::SExt, _) => {
            let (most, premise) = within(this, operand(0), depth)?;
            Some((most, this.all([premise, this.below(most, 1 << (bits(operand(0))? - 1))])))
        }
        (opcode @ (Opcode::LShr | Opcode::UDiv), _) => {
            let ((most, premise), by) = (within(this, operand(0), depth)?, fixed(this, 1)?);
            // Where the loop would not have divided, the divisor may be 0.
            let by = if by.as_integer().is_some() { by } else { this.builder.freeze(by) };
            let is_zero = this.builder.compare(Predicate::Equal, by, long.zero());
            let by = match opcode {
                Opcode::UDiv => this.builder.select(is_zero, long.constant(1), by),
                _ => long.constant(by.as_integer().filter(|&by| by < width.into())?),
            };
            Some((this.builder.binary(opcode, most, by), premise))
        }
        (opcode @ (Opcode::Add | Opcode::Mul | Opcode::Shl), _) => {
            // A negative constant could take the sum below 0.
            operand(1).as_signed().is_none_or(|constant| constant >= 0).then_some(())?;
            let (left, mut right) = (within(this, operand(0), depth)?, within(this, operand(1), depth)?);
            if opcode == Opcode::Shl {
                right = (long.constant(1 << operand(1).as_integer().filter(|&by| by < 31)?), None);
            }
            let (opcode, limit) = if opcode == Opcode::Add { (opcode, 1 << 62) } else { (Opcode::Mul, 1 << 31) };
            let most = this.builder.binary(opcode, left.0, right.0);
            let fits = (width < 64).then(|| this.below(most, 1 << width)).flatten();
            Some((most, this.all([left.1, right.1, this.below(left.0, limit), this.below(right.0, limit), fits])))
        }
        _ => None,
    }
}

/// Whether it is made by one of the forms that keep it in range.
fn is_computed(byte: Value) -> bool {
    byte.as_instruction().is_some_and(|it| {
        matches!(it.opcode(), Opcode::And | Opcode::URem) || it.intrinsic().is_some_and(|name| name == "umin")
    })
}

/// The two bounds, if it keeps a signed number between them.
fn clamp(outer: Instruction) -> Option<(Value, Value)> {
    let bound =
        |value: Value<'_>, name: &str| value.as_instruction().and_then(Instruction::intrinsic) == Some(name.into());
    let operand = |number| outer.operand(number);
    if outer.opcode() == Opcode::Select {
        // `if x < low { low } else { x.min(high) }`, as `clamp` has it.
        let (test, low, rest) = (operand(0), operand(1), operand(2));
        let is_low = test.as_instruction()?.predicate() == Some(Predicate::SignedLess) && test.operand(1) == low;
        (is_low && bound(rest, "smin")).then_some(())?;
        let clamped = [0, 1].into_iter().find(|&side| rest.operand(side) == test.operand(0))?;
        return Some((low, rest.operand(1 - clamped)));
    }
    let (lowest_last, inner) = match outer.intrinsic()?.as_str() {
        "smax" => (true, "smin"),
        "smin" => (false, "smax"),
        _ => return None,
    };
    let side = [0, 1].into_iter().find(|&side| bound(operand(side), inner))?;
    let (own, inners) = (operand(1 - side), operand(side).operand(1));
    Some(if lowest_last { (own, inners) } else { (inners, own) })
}
