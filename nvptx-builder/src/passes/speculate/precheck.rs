//! Builds, before a loop, a test that a condition holds in every one of its iterations.
//!
//! A test may fail although the condition would have held, but never the other way round.

use super::affine::{Affine, DEPTH, Evolution, Premise, bits};
use super::ceiling::ceiling;
use super::flow::index_and_len;
use crate::llvm::{Instruction, Opcode, Predicate, Value};
use std::collections::HashMap;

pub struct Prechecks<'a, 'c> {
    evolution: Evolution<'a, 'c>,
    built: HashMap<(Value<'c>, bool), Option<Value<'c>>>,
}

impl<'a, 'c> Prechecks<'a, 'c> {
    pub fn new(evolution: Evolution<'a, 'c>) -> Self {
        Self { evolution, built: HashMap::new() }
    }

    /// A test that one of these conditions has its value in every iteration.
    pub fn any(&mut self, conditions: impl IntoIterator<Item = (Value<'c>, bool)>) -> Option<Value<'c>> {
        let each: Vec<_> = conditions.into_iter().filter_map(|(it, value)| self.always(it, value, DEPTH)).collect();
        each.into_iter().reduce(|any, next| self.evolution.builder.binary(Opcode::Or, any, next))
    }

    /// Whether `condition` is the same in every iteration.
    pub fn is_fixed(&mut self, condition: Value<'c>) -> bool {
        self.evolution.fixed(condition, DEPTH).is_some()
    }

    fn always(&mut self, condition: Value<'c>, expected: bool, depth: u32) -> Option<Value<'c>> {
        if let Some(&known) = self.built.get(&(condition, expected)) {
            return known;
        }
        let test = match self.evolution.fixed(condition, DEPTH) {
            Some(fixed) => {
                let builder = &self.evolution.builder;
                Some(builder.freeze(builder.binary(Opcode::Xor, fixed, condition.ty().constant((!expected).into()))))
            }
            None => self.take_apart(condition.as_instruction()?, expected, depth.checked_sub(1)?),
        };
        self.built.insert((condition, expected), test);
        test
    }

    fn take_apart(&mut self, condition: Instruction<'c>, expected: bool, depth: u32) -> Option<Value<'c>> {
        let (truth, operand) = (|value: bool| condition.ty().constant(value.into()), |k| condition.operand(k));
        let (is_and, left, right) = match condition.opcode() {
            Opcode::ICmp => {
                let premise = match self.evolution.comparison(condition, expected) {
                    Some((predicate, left, right)) => self.compares_always(predicate, left, right)?,
                    None => self.has_room(condition, expected).or_else(|| self.stays_below(condition, expected))?,
                };
                return Some(premise.unwrap_or(truth(true)));
            }
            Opcode::Freeze => return self.always(operand(0), expected, depth),
            Opcode::Xor => return self.always(operand(0), expected != (operand(1).as_integer()? == 1), depth),
            Opcode::And | Opcode::Or => (condition.opcode() == Opcode::And, operand(0), operand(1)),
            Opcode::Select if operand(2) == truth(false) => (true, operand(0), operand(1)),
            Opcode::Select if operand(1) == truth(true) => (false, operand(0), operand(2)),
            _ => return None,
        };
        match (self.always(left, expected, depth), self.always(right, expected, depth), is_and == expected) {
            (Some(left), Some(right), needs_both) => {
                Some(self.evolution.builder.binary(if needs_both { Opcode::And } else { Opcode::Or }, left, right))
            }
            (left, right, false) => left.or(right),
            _ => None,
        }
    }

    fn compares_always(&self, predicate: Predicate, left: Affine<'c>, right: Affine<'c>) -> Option<Premise<'c>> {
        let this = &self.evolution;
        let at_first = || this.all([left.premise, right.premise, this.test(predicate, left.first, right.first)]);
        let Some(step) = left.step else { return Some(at_first()) };
        let is_against_limit = right.step.is_none() && bits(step) == Some(64);
        Some(match predicate {
            Predicate::Equal => {
                this.all([at_first(), this.test(predicate, step, right.step.unwrap_or(step.ty().zero()))])
            }
            Predicate::NotEqual if right.step.is_none() && step.as_signed() == Some(1) => {
                let distance = this.widen(Opcode::ZExt, this.builder.binary(Opcode::Sub, right.first, left.first));
                let (last, counted) = this.last_iteration?;
                this.all([left.premise, right.premise, counted, this.test(Predicate::UnsignedLess, last, distance)])
            }
            Predicate::NotEqual => return None,
            Predicate::UnsignedLess if is_against_limit => self.ends_are_below(left, right)?,
            // An offset that has wrapped below 0 passes for a large one.
            Predicate::UnsignedAtLeast if is_against_limit => {
                let small = Affine { first: step.ty().constant(1 << 61), ..right };
                let moved = |opcode, by| Affine { first: this.builder.binary(opcode, left.first, by), ..left };
                let above = self.ends_are_below(moved(Opcode::Sub, right.first), small)??;
                let negative = self.ends_are_below(moved(Opcode::Add, small.first), small)??;
                this.all([this.below(right.first, 1 << 62), Some(this.builder.binary(Opcode::Or, above, negative))])
            }
            // Two sequences that do not wrap cross at most once.
            _ => {
                let (left, right) = (this.last_without_wrapping(left)?, this.last_without_wrapping(right)?);
                this.all([left.1, right.1, at_first(), this.test(predicate, left.0, right.0)])
            }
        })
    }

    /// The usual bounds check. With both ends below a small limit, nothing between them has wrapped.
    fn ends_are_below(&self, index: Affine<'c>, len: Affine<'c>) -> Option<Premise<'c>> {
        let this = &self.evolution;
        let (last, exact) = this.last_value(index.first, index.step?)?;
        let [first, last] = [index.first, last].map(|end| this.test(Predicate::UnsignedLess, end, len.first));
        // The limit itself passes, since it is the length in an inner loop's own test of this kind.
        let is_small = this.below(len.first, (1 << 62) + 1);
        Some(this.all([exact, is_small, index.premise, len.premise, first, last]))
    }

    /// For `count < len.saturating_sub(start)`, which is the same as `start < len.saturating_sub(count)`. LLVM puts it
    /// before a loop in place of a check whose panic shows no index, as ndarray's does not.
    fn has_room(&mut self, compare: Instruction<'c>, expected: bool) -> Option<Premise<'c>> {
        let (count, room) = index_and_len(compare, expected)?;
        let room = room.as_instruction().filter(|it| it.intrinsic().is_some_and(|name| name == "usub.sat"))?;
        let this = &mut self.evolution;
        let (count, len) = (this.fixed(count, DEPTH)?, this.fixed(room.operand(0), DEPTH)?);
        let start = this.affine(room.operand(1), DEPTH)?;
        let limit = Affine { first: this.builder.call(room.callee()?, &[len, count]), step: None, premise: None };
        self.compares_always(Predicate::UnsignedLess, start, limit)
    }

    /// For an index that has no fixed step, but an upper bound.
    fn stays_below(&mut self, compare: Instruction<'c>, expected: bool) -> Option<Premise<'c>> {
        let (index, len) = index_and_len(compare, expected)?;
        let len = self.evolution.fixed(len, DEPTH)?;
        let (most, premise) = ceiling(&mut self.evolution, index)?;
        let this = &self.evolution;
        Some(this.all([premise, this.test(Predicate::UnsignedLess, most, this.widen(Opcode::ZExt, len))]))
    }
}
