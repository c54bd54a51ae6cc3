//! Translates tests from IR into the steps that the host evaluates.

#[cfg(test)]
mod tests;

use crate::llvm::{Instruction, Opcode, Predicate, TypeKind, Value};
use crate::nvptx::intrinsics;
use offload_kernels::contract::proof::{Operator, Step};
use std::collections::HashMap;
use std::ops::Range;

/// The host takes about 2 ns for each.
const MOST_STEPS: usize = 4000;
const DEPTH: u32 = 256;

/// The place of a step. A narrow integer is held with zeros above it.
type Place = u16;

pub struct Proof<'a, 'c> {
    inline_bytes: Value<'c>,
    /// Which of the inline bytes the host may read.
    numbers: &'a [Range<usize>],
    steps: Vec<Step>,
    places: HashMap<Step, Place>,
    translated: HashMap<Value<'c>, Option<Place>>,
    /// All that is required so far.
    all: Option<Place>,
}

impl<'a, 'c> Proof<'a, 'c> {
    pub fn new(inline_bytes: Value<'c>, numbers: &'a [Range<usize>]) -> Self {
        Self { inline_bytes, numbers, steps: Vec::new(), places: HashMap::new(), translated: HashMap::new(), all: None }
    }

    /// Adds that `test` or `unless` must hold. It adds nothing if the host cannot evaluate `test`, or that is never true.
    pub fn require(&mut self, test: Value<'c>, unless: Option<Value<'c>>) -> Option<()> {
        let test = self.translate(test, DEPTH).filter(|&test| self.constant(test) != Some(0))?;
        let either = match unless.and_then(|unless| self.translate(unless, DEPTH)) {
            Some(unless) => self.binary(Operator::Or, test, unless)?,
            None => test,
        };
        self.all = Some(self.all.map_or(Some(either), |all| self.binary(Operator::And, all, either))?);
        Some(())
    }

    /// The steps that the requirements need.
    pub fn finish(self) -> Vec<Step> {
        let Some(all) = self.all else { return vec![Step::Constant(1)] };
        let mut needed = vec![false; usize::from(all) + 1];
        needed[usize::from(all)] = true;
        for place in (0..needed.len()).rev() {
            if needed[place] {
                renumbered(self.steps[place], |operand| {
                    needed[usize::from(operand)] = true;
                    operand
                });
            }
        }
        let (mut moved, mut steps) = (vec![0; needed.len()], Vec::new());
        for place in (0..needed.len()).filter(|&place| needed[place]) {
            moved[place] = steps.len() as Place;
            steps.push(renumbered(self.steps[place], |operand| moved[usize::from(operand)]));
        }
        steps
    }

    fn translate(&mut self, value: Value<'c>, depth: u32) -> Option<Place> {
        if let Some(constant) = value.as_integer() {
            return self.add(Step::Constant(constant));
        }
        if !self.translated.contains_key(&value) {
            let place = self.instruction(value.as_instruction()?, depth.checked_sub(1)?);
            self.translated.insert(value, place);
        }
        self.translated[&value]
    }

    fn instruction(&mut self, it: Instruction<'c>, depth: u32) -> Option<Place> {
        let bits = width(it.value())?;
        let mut operand = |number| self.translate(it.operand(number), depth);
        let operator = match it.opcode() {
            Opcode::Load => return self.captured(it, bits),
            Opcode::Call => return self.call(it, depth),
            Opcode::Freeze | Opcode::ZExt => return operand(0),
            Opcode::Trunc => return operand(0).and_then(|wide| self.narrowed(wide, bits)),
            Opcode::SExt => {
                let (narrow, sign) = (operand(0)?, self.sign(it.operand(0))?);
                let flipped = self.binary(Operator::Xor, narrow, sign)?;
                return self.binary(Operator::Sub, flipped, sign).and_then(|wide| self.narrowed(wide, bits));
            }
            Opcode::Select => {
                let step = Step::Select(operand(0)?, operand(1)?, operand(2)?);
                return self.add(step);
            }
            Opcode::ICmp => return self.compare(it.predicate()?, it.operand(0), it.operand(1), depth),
            Opcode::Add => Operator::Add,
            Opcode::Sub => Operator::Sub,
            Opcode::Mul => Operator::Mul,
            Opcode::UDiv => Operator::Div,
            Opcode::URem => Operator::Rem,
            Opcode::And => Operator::And,
            Opcode::Or => Operator::Or,
            Opcode::Xor => Operator::Xor,
            Opcode::Shl => Operator::Shl,
            Opcode::LShr => Operator::Shr,
            _ => return None,
        };
        let (left, right) = (operand(0)?, operand(1)?);
        let result = self.binary(operator, left, right)?;
        let may_grow = matches!(operator, Operator::Add | Operator::Sub | Operator::Mul | Operator::Shl);
        if may_grow { self.narrowed(result, bits) } else { Some(result) }
    }

    fn captured(&mut self, load: Instruction<'c>, bits: u32) -> Option<Place> {
        let (base, offset) = load.operand(0).less_constant_offset();
        let (offset, bytes) = (u16::try_from(offset).ok()?, bits as usize / 8);
        let is_number = |byte: usize| self.numbers.iter().any(|number| number.contains(&(usize::from(offset) + byte)));
        let fits = base == self.inline_bytes && load.is_plain_access() && bits.is_multiple_of(8);
        (fits && (0..bytes).all(is_number)).then(|| self.add(Step::Captured(offset, bytes as u8)))?
    }

    fn call(&mut self, call: Instruction<'c>, depth: u32) -> Option<Place> {
        if intrinsics::is(call, "trip_count") {
            return self.add(Step::Count(call.operand(0).as_integer()?.try_into().ok()?));
        }
        let [left, right, ..] = call.arguments()[..] else { return None };
        let (first, second) = (self.translate(left, depth)?, self.translate(right, depth)?);
        if intrinsics::is(call, "remainder") {
            return self.binary(Operator::Rem, first, second);
        }
        let (takes_first, first, second) = match call.intrinsic()?.as_str() {
            "umin" => (Predicate::UnsignedLess, first, second),
            "umax" => (Predicate::UnsignedGreater, first, second),
            "smin" => (Predicate::SignedLess, first, second),
            "smax" => (Predicate::SignedGreater, first, second),
            "usub.sat" => {
                (Predicate::UnsignedGreater, self.binary(Operator::Sub, first, second)?, self.add(Step::Constant(0))?)
            }
            _ => return None,
        };
        let condition = self.compare(takes_first, left, right, depth)?;
        self.add(Step::Select(condition, first, second))
    }

    fn compare(&mut self, predicate: Predicate, left: Value<'c>, right: Value<'c>, depth: u32) -> Option<Place> {
        use Predicate::*;
        let (operator, offset) = match predicate {
            Equal => (Operator::Equal, self.add(Step::Constant(0))?),
            UnsignedLess => (Operator::Less, self.add(Step::Constant(0))?),
            SignedLess => (Operator::Less, self.sign(left)?),
            UnsignedGreater | SignedGreater => return self.compare(predicate.mirrored(), right, left, depth),
            NotEqual | UnsignedAtLeast | UnsignedAtMost | SignedAtLeast | SignedAtMost => {
                let (opposite, one) =
                    (self.compare(predicate.negated(), left, right, depth)?, self.add(Step::Constant(1))?);
                return self.binary(Operator::Xor, opposite, one);
            }
        };
        let mut side = |value| self.translate(value, depth).and_then(|it| self.binary(Operator::Xor, it, offset));
        let (left, right) = (side(left)?, side(right)?);
        self.binary(operator, left, right)
    }

    fn sign(&mut self, of: Value) -> Option<Place> {
        self.add(Step::Constant(1 << (width(of)? - 1)))
    }

    fn narrowed(&mut self, wide: Place, bits: u32) -> Option<Place> {
        if bits == 64 {
            return Some(wide);
        }
        let mask = self.add(Step::Constant((1 << bits) - 1))?;
        self.binary(Operator::And, wide, mask)
    }

    /// Prechecks are built with no regard to such identities, and would be several times as long without them.
    fn binary(&mut self, operator: Operator, left: Place, right: Place) -> Option<Place> {
        use Operator::{Add, And, Mul, Or, Sub, Xor};
        match (operator, self.constant(left), self.constant(right)) {
            (_, Some(left), Some(right)) => self.add(Step::Constant(operator.apply(left, right))),
            (Add | Or | Xor, Some(0), _) | (Mul, Some(1), _) | (Mul | And, _, Some(0)) => Some(right),
            (Add | Sub | Or | Xor, _, Some(0)) | (Mul, _, Some(1)) | (Mul | And, Some(0), _) => Some(left),
            (And | Or, ..) if left == right => Some(left),
            (Add | Mul | And | Or | Xor, ..) => self.add(Step::Binary(operator, left.min(right), left.max(right))),
            _ => self.add(Step::Binary(operator, left, right)),
        }
    }

    fn constant(&self, place: Place) -> Option<u64> {
        if let Step::Constant(value) = self.steps[usize::from(place)] { Some(value) } else { None }
    }

    fn add(&mut self, step: Step) -> Option<Place> {
        if !self.places.contains_key(&step) && self.steps.len() < MOST_STEPS {
            self.places.insert(step, self.steps.len() as Place);
            self.steps.push(step);
        }
        self.places.get(&step).copied()
    }
}

/// The Rust source of an array of `steps`.
pub fn source(steps: &[Step]) -> String {
    let each = steps.iter().map(|step| format!("Step::{step:?},").replace("Binary(", "Binary(Operator::"));
    format!("[{}]", each.collect::<String>())
}

fn width(value: Value) -> Option<u32> {
    if let TypeKind::Integer(bits @ ..=64) = value.ty().kind() { Some(bits) } else { None }
}

fn renumbered(step: Step, mut new: impl FnMut(Place) -> Place) -> Step {
    match step {
        Step::Constant(_) | Step::Count(_) | Step::Captured(..) => step,
        Step::Binary(operator, left, right) => Step::Binary(operator, new(left), new(right)),
        Step::Select(condition, then, otherwise) => Step::Select(new(condition), new(then), new(otherwise)),
    }
}
