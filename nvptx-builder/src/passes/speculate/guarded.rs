//! Checks that the program's own tests make safe, as in `if y >= 0 && y < height { a[y * width + x] }`.
//!
//! No precheck can stand for such a check as it is, since the iterations that skip it would fail it. So each number that
//! is tested gives way to the greatest value that passes. That makes the index no smaller, and a check of its own.

use super::affine::bits;
use super::flow::{Flow, differs_between_iterations};
use crate::llvm::{Block, Builder, Instruction, Opcode, Predicate, Value};
use std::collections::{HashMap, HashSet};

/// Indices and conditions are shallow, and this bounds the work on one that shares its parts.
const SHALLOW: u32 = 8;

/// A condition, made at the end of `block`, that implies `index < len` there and should hold even where `block` is
/// skipped. `None` unless all that decides whether an iteration skips it is a bound on a part of `index`.
pub fn stronger<'c>(flow: &Flow<'c>, block: Block<'c>, index: Value<'c>, len: Value<'c>) -> Option<Value<'c>> {
    let mut bounds = Bounds::default();
    for (condition, skips_if) in flow.guards(flow.blocks[0], block) {
        bounds.learn(condition, !skips_if, SHALLOW)?;
    }
    (!bounds.upper.is_empty() && bits(index) == Some(64)).then_some(())?;
    let mut raiser =
        Raiser { builder: Builder::before(block.terminator()), bounds, premises: Vec::new(), raised: HashSet::new() };
    let most = raiser.raise(index, SHALLOW)?;
    let Raiser { builder, bounds, premises, raised } = raiser;
    bounds.upper.keys().chain(&bounds.not_negative).all(|value| raised.contains(value)).then_some(())?;
    let fits = builder.compare(Predicate::UnsignedLess, most, len);
    Some(premises.into_iter().fold(fits, |all, premise| builder.binary(Opcode::And, all, premise)))
}

/// What is known of the numbers that differ between iterations.
#[derive(Default)]
struct Bounds<'c> {
    upper: HashMap<Value<'c>, (Predicate, Value<'c>)>,
    not_negative: HashSet<Value<'c>>,
}

impl<'c> Bounds<'c> {
    /// Notes that `condition` is `expected`. `None` if that says something else of an iteration.
    fn learn(&mut self, condition: Value<'c>, expected: bool, depth: u32) -> Option<()> {
        if !differs_between_iterations(condition) {
            return Some(());
        }
        let (it, depth) = (condition.as_instruction()?, depth.checked_sub(1)?);
        let both = match (it.opcode(), &it.operands()[..], expected) {
            (Opcode::ICmp, ..) => return self.compare(it, expected),
            (Opcode::And, &[left, right], true) | (Opcode::Or, &[left, right], false) => [left, right],
            (Opcode::Select, &[left, right, other], true) | (Opcode::Select, &[left, other, right], false)
                if other.as_integer() == Some((!expected).into()) =>
            {
                [left, right]
            }
            _ => return None,
        };
        both.into_iter().try_for_each(|part| self.learn(part, expected, depth))
    }

    fn compare(&mut self, it: Instruction<'c>, expected: bool) -> Option<()> {
        use Predicate::*;
        let predicate = it.predicate().map(|predicate| if expected { predicate } else { predicate.negated() })?;
        let (predicate, value, limit) = match [0, 1].map(|number| differs_between_iterations(it.operand(number))) {
            [true, false] => (predicate, it.operand(0), it.operand(1)),
            [false, true] => (predicate.mirrored(), it.operand(1), it.operand(0)),
            _ => return None,
        };
        match (predicate, limit.as_signed()) {
            (UnsignedLess | UnsignedAtMost | SignedLess | SignedAtMost, _) => {
                _ = self.upper.insert(value, (predicate, limit))
            }
            // LLVM tests two signs at once.
            (SignedGreater, Some(-1..)) | (SignedAtLeast, Some(0..)) => match value.as_instruction() {
                Some(union) if union.opcode() == Opcode::Or && !union.is_disjoint_or() => {
                    self.not_negative.extend(union.operands())
                }
                _ => _ = self.not_negative.insert(value),
            },
            _ => return None,
        }
        Some(())
    }
}

struct Raiser<'c> {
    builder: Builder<'c>,
    bounds: Bounds<'c>,
    /// They say that nothing wraps.
    premises: Vec<Value<'c>>,
    raised: HashSet<Value<'c>>,
}

impl<'c> Raiser<'c> {
    /// A number of 64 bits that the unsigned `value` does not exceed, if the premises hold.
    fn raise(&mut self, value: Value<'c>, depth: u32) -> Option<Value<'c>> {
        use Predicate::*;
        let (width, long) = (bits(value)?, value.context().integer(64));
        if let Some(&(predicate, limit)) = self.bounds.upper.get(&value) {
            let is_signed = matches!(predicate, SignedLess | SignedAtMost);
            (!is_signed || self.bounds.not_negative.contains(&value)).then_some(())?;
            self.raised.insert(value);
            let gap = long.constant(matches!(predicate, UnsignedLess | SignedLess).into());
            return Some(self.builder.binary(Opcode::Sub, self.builder.cast(Opcode::ZExt, limit, long), gap));
        }
        if !self.has_bounded_part(value, depth) {
            return Some(self.builder.cast(Opcode::ZExt, value, long));
        }
        let it = value.as_instruction()?;
        let left = self.raise(it.operand(0), depth - 1)?;
        let (opcode, right) = match if it.is_disjoint_or() { Opcode::Add } else { it.opcode() } {
            Opcode::ZExt => return Some(left),
            Opcode::SExt => return Some(self.require_below(left, 1 << (bits(it.operand(0))? - 1))),
            Opcode::Shl => (Opcode::Mul, long.constant(1 << it.operand(1).as_integer().filter(|&by| by < 31)?)),
            // A negative constant could take the sum below 0.
            _ if it.operand(1).as_signed().is_some_and(|constant| constant < 0) => return None,
            opcode => (opcode, self.raise(it.operand(1), depth - 1)?),
        };
        let limit = if opcode == Opcode::Add { 1 << 62 } else { 1 << 31 };
        let (left, right) = (self.require_below(left, limit), self.require_below(right, limit));
        let most = self.builder.binary(opcode, left, right);
        Some(if width < 64 { self.require_below(most, 1 << width) } else { most })
    }

    /// Whether operations that only grow with their operands lead from it to a number that has a bound.
    fn has_bounded_part(&self, value: Value<'c>, depth: u32) -> bool {
        let grows = |it: &Instruction| {
            matches!(it.opcode(), Opcode::Add | Opcode::Mul | Opcode::Shl | Opcode::ZExt | Opcode::SExt)
                || it.is_disjoint_or()
        };
        let parts = value.as_instruction().filter(|it| depth > 0 && grows(it)).map_or(Vec::new(), |it| it.operands());
        self.bounds.upper.contains_key(&value) || parts.into_iter().any(|part| self.has_bounded_part(part, depth - 1))
    }

    fn require_below(&mut self, value: Value<'c>, limit: u64) -> Value<'c> {
        self.premises.push(self.builder.compare(Predicate::UnsignedLess, value, value.ty().constant(limit)));
        value
    }
}
