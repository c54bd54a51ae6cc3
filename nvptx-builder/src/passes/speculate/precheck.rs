//! Builds, before a loop, a test that a condition holds in every one of its iterations.
//!
//! A test may fail although the condition would have held, but never the other way round. Its arithmetic wraps, and
//! can do no harm where the loop would not have run it.

use super::flow::{Flow, Loop, index_and_len};
use crate::llvm::{Block, Builder, Instruction, Opcode, Predicate, TypeKind, Value};

/// A value that is `first + step * iteration`, wrapping. It is the same in every iteration if it has no step.
#[derive(Clone, Copy)]
struct Affine<'c> {
    first: Value<'c>,
    step: Option<Value<'c>>,
}

pub struct Precheck<'a, 'c> {
    body: &'a Loop<'c>,
    entry: Block<'c>,
    latch: Block<'c>,
    builder: Builder<'c>,
    /// The number of the last iteration, counted from 0, in 64 bits.
    last_iteration: Option<Value<'c>>,
    /// What the test under construction takes for granted.
    premises: Vec<Value<'c>>,
}

/// Expressions are shallow, and this bounds the work on one that shares its parts.
const DEPTH: u32 = 12;

fn bits(value: Value) -> Option<u32> {
    if let TypeKind::Integer(bits @ 2..=64) = value.ty().kind() { Some(bits) } else { None }
}

impl<'a, 'c> Precheck<'a, 'c> {
    fn new(flow: &Flow<'c>, body: &'a Loop<'c>) -> Option<Self> {
        let (entry, latch) = body.edges?;
        let builder = Builder::before(entry.terminator());
        let mut this = Self { body, entry, latch, builder, last_iteration: None, premises: Vec::new() };
        this.last_iteration = this.count_iterations(flow);
        Some(this)
    }

    /// Whether the number of its iterations is known before it starts.
    pub fn is_counted(flow: &Flow<'c>, body: &'a Loop<'c>) -> bool {
        Self::new(flow, body).is_some_and(|this| this.last_iteration.is_some())
    }

    /// A test, at the end of the block that enters `body`, that `condition` is `expected` in every iteration.
    pub fn build(flow: &Flow<'c>, body: &'a Loop<'c>, condition: Value<'c>, expected: bool) -> Option<Value<'c>> {
        let mut this = Self::new(flow, body)?;
        let holds = this.always(condition, expected, DEPTH)?;
        let all = this.premises.iter().fold(holds, |all, &premise| this.builder.binary(Opcode::And, all, premise));
        Some(all)
    }

    fn inside(&self, value: Value<'c>) -> Option<Instruction<'c>> {
        value.as_instruction().filter(|instruction| self.body.blocks.contains(&instruction.block()))
    }

    fn count_iterations(&mut self, flow: &Flow<'c>) -> Option<Value<'c>> {
        // A loop that can end early may never reach the iteration that fails the test, and would lose by it every time.
        let leaves = |block: &&Block<'c>| {
            block.successors().iter().any(|next| !self.body.blocks.contains(next) && !flow.is_doomed(*next))
        };
        if self.body.blocks.iter().filter(leaves).ne([&self.latch]) {
            return None;
        }
        let (condition, then, _) = self.latch.branch()?;
        let (repeats, moving, limit) = self.comparison(condition.as_instruction()?, then == self.body.header)?;
        let (first, limit) = (moving.first, limit.step.is_none().then_some(limit.first)?);
        let distance = match (moving.step?.as_signed()?, repeats) {
            (1, Predicate::NotEqual | Predicate::UnsignedLess | Predicate::SignedLess) => {
                self.builder.binary(Opcode::Sub, limit, first)
            }
            (-1, Predicate::NotEqual | Predicate::UnsignedGreater | Predicate::SignedGreater) => {
                self.builder.binary(Opcode::Sub, first, limit)
            }
            _ => return None,
        };
        let distance = self.builder.select(self.builder.compare(repeats, first, limit), distance, distance.ty().zero());
        Some(self.widen(Opcode::ZExt, distance))
    }

    /// The predicate that is true when an `icmp` is `expected`, and its operands, with a moving one first.
    fn comparison(&mut self, compare: Instruction<'c>, expected: bool) -> Option<(Predicate, Affine<'c>, Affine<'c>)> {
        let predicate = compare.predicate().map(|predicate| if expected { predicate } else { predicate.negated() })?;
        let (left, right) = (self.affine(compare.operand(0), DEPTH)?, self.affine(compare.operand(1), DEPTH)?);
        Some(if left.step.is_some() { (predicate, left, right) } else { (predicate.mirrored(), right, left) })
    }

    fn always(&mut self, condition: Value<'c>, expected: bool, depth: u32) -> Option<Value<'c>> {
        let truth = |value: bool| condition.ty().constant(value.into());
        let Some(instruction) = self.inside(condition) else {
            return Some(self.builder.freeze(self.builder.compare(Predicate::Equal, condition, truth(expected))));
        };
        let (depth, operand) = (depth.checked_sub(1)?, |k| instruction.operand(k));
        let (is_and, left, right) = match instruction.opcode() {
            Opcode::ICmp => return self.compares_always(instruction, expected).map(|holds| self.builder.freeze(holds)),
            Opcode::Freeze => return self.always(operand(0), expected, depth),
            Opcode::Xor if operand(1) == truth(true) => return self.always(operand(0), !expected, depth),
            Opcode::And | Opcode::Or => (instruction.opcode() == Opcode::And, operand(0), operand(1)),
            Opcode::Select if operand(2) == truth(false) => (true, operand(0), operand(1)),
            Opcode::Select if operand(1) == truth(true) => (false, operand(0), operand(2)),
            _ => return None,
        };
        match (self.always(left, expected, depth), self.always(right, expected, depth), is_and == expected) {
            (Some(left), Some(right), needs_both) => {
                Some(self.builder.binary(if needs_both { Opcode::And } else { Opcode::Or }, left, right))
            }
            (left, right, false) => left.or(right),
            _ => None,
        }
    }

    fn compares_always(&mut self, compare: Instruction<'c>, expected: bool) -> Option<Value<'c>> {
        let Some((predicate, left, right)) = self.comparison(compare, expected) else {
            return self.byte_compares_always(compare, expected);
        };
        let at_first = self.builder.compare(predicate, left.first, right.first);
        let Some(step) = left.step else { return Some(at_first) };
        let and = |this: &Self, other| Some(this.builder.binary(Opcode::And, at_first, other));
        match predicate {
            Predicate::Equal => {
                and(self, self.builder.compare(predicate, step, right.step.unwrap_or(step.ty().zero())))
            }
            Predicate::NotEqual if right.step.is_none() && step.as_signed() == Some(1) => {
                let distance = self.widen(Opcode::ZExt, self.builder.binary(Opcode::Sub, right.first, left.first));
                Some(self.builder.compare(Predicate::UnsignedGreater, distance, self.last_iteration?))
            }
            Predicate::NotEqual => None,
            // The usual bounds check. With both ends below a small limit, only that limit needs a premise.
            Predicate::UnsignedLess if right.step.is_none() && bits(step) == Some(64) => {
                let last = self.last_value(left.first, step)?;
                self.assume_below(right.first, 1 << 62);
                and(self, self.builder.compare(predicate, last, right.first))
            }
            // Two sequences that do not wrap cross at most once.
            _ => {
                let (left, right) = (self.last_without_wrapping(left)?, self.last_without_wrapping(right)?);
                and(self, self.builder.compare(predicate, left, right))
            }
        }
    }

    /// An index that is a byte is within any array of 256 elements, whatever its value.
    fn byte_compares_always(&mut self, compare: Instruction<'c>, expected: bool) -> Option<Value<'c>> {
        let (index, len) = index_and_len(compare, expected)?;
        let is_byte =
            index.as_instruction().is_some_and(|it| it.opcode() == Opcode::ZExt && bits(it.operand(0)) == Some(8));
        (is_byte && self.inside(len).is_none())
            .then(|| self.builder.compare(Predicate::UnsignedLess, len.ty().constant(255), len))
    }

    fn widen(&self, extension: Opcode, value: Value<'c>) -> Value<'c> {
        self.builder.cast(extension, value, value.context().integer(64))
    }

    fn assume_below(&mut self, value: Value<'c>, limit: u64) {
        let holds = self.builder.compare(Predicate::UnsignedLess, value, value.ty().constant(limit));
        self.premises.push(self.builder.freeze(holds));
    }

    /// The value in the last iteration, in 64 bits. The step and the count are taken to fit in 32, so the product is exact.
    fn last_value(&mut self, first: Value<'c>, step: Value<'c>) -> Option<Value<'c>> {
        let iterations = self.last_iteration?;
        self.assume_below(iterations, 1 << 31);
        self.assume_below(self.builder.binary(Opcode::Add, step, step.ty().constant(1 << 31)), 1 << 32);
        Some(self.builder.binary(Opcode::Add, first, self.builder.binary(Opcode::Mul, step, iterations)))
    }

    /// Its value in the last iteration, on the premise that it stays between 0 and the largest signed value throughout.
    fn last_without_wrapping(&mut self, value: Affine<'c>) -> Option<Value<'c>> {
        let Some(step) = value.step else { return Some(value.first) };
        let (first, end) = (self.widen(Opcode::ZExt, value.first), 1 << (bits(value.first)? - 1).min(62));
        let last = self.last_value(first, self.widen(Opcode::SExt, step))?;
        self.assume_below(first, end);
        self.assume_below(last, end);
        Some(self.builder.cast(Opcode::Trunc, last, value.first.ty()))
    }

    fn affine(&mut self, value: Value<'c>, depth: u32) -> Option<Affine<'c>> {
        bits(value)?;
        let Some(instruction) = self.inside(value) else { return Some(Affine { first: value, step: None }) };
        let (depth, opcode) =
            (depth.checked_sub(1)?, if instruction.is_disjoint_or() { Opcode::Add } else { instruction.opcode() });
        if opcode == Opcode::Select {
            return self.fixed_choice(instruction, depth);
        }
        if opcode == Opcode::Phi {
            return self.induction(instruction, depth);
        }
        if ![Opcode::Add, Opcode::Sub, Opcode::Mul, Opcode::Shl, Opcode::Xor, Opcode::Trunc, Opcode::ZExt, Opcode::SExt]
            .contains(&opcode)
        {
            return None;
        }
        let left = self.affine(instruction.operand(0), depth)?;
        if matches!(opcode, Opcode::Trunc | Opcode::ZExt | Opcode::SExt) {
            if opcode != Opcode::Trunc {
                self.last_without_wrapping(left)?;
            }
            let step = left.step.map(|step| {
                self.builder.cast(if opcode == Opcode::Trunc { opcode } else { Opcode::SExt }, step, value.ty())
            });
            return Some(Affine { first: self.builder.cast(opcode, left.first, value.ty()), step });
        }
        let right = self.affine(instruction.operand(1), depth)?;
        let (builder, zero) = (&self.builder, value.ty().zero());
        let step = match (opcode, left.step, right.step) {
            (Opcode::Shl, ..) if right.first.as_integer()? >= bits(value)?.into() => return None,
            (_, None, None) => None,
            (Opcode::Add | Opcode::Sub, a, b) => Some(builder.binary(opcode, a.unwrap_or(zero), b.unwrap_or(zero))),
            (Opcode::Mul | Opcode::Shl, Some(step), None) => Some(builder.binary(opcode, step, right.first)),
            (Opcode::Mul, None, Some(step)) => Some(builder.binary(opcode, left.first, step)),
            (Opcode::Xor, Some(step), None) if right.first.as_signed() == Some(-1) => {
                Some(builder.binary(Opcode::Sub, zero, step))
            }
            _ => return None,
        };
        Some(Affine { first: builder.binary(opcode, left.first, right.first), step })
    }

    /// A `select` that is the same in every iteration, such as the count of an inner loop's iterations.
    fn fixed_choice(&mut self, select: Instruction<'c>, depth: u32) -> Option<Affine<'c>> {
        let compare = select.operand(0).as_instruction()?;
        let predicate = compare.predicate()?;
        let mut fixed = |value| self.affine(value, depth).filter(|it| it.step.is_none()).map(|it| it.first);
        let (left, right) = (fixed(compare.operand(0))?, fixed(compare.operand(1))?);
        let (then, otherwise) = (fixed(select.operand(1))?, fixed(select.operand(2))?);
        Some(Affine {
            first: self.builder.select(self.builder.compare(predicate, left, right), then, otherwise),
            step: None,
        })
    }

    /// A phi of the header that gains the same amount in each iteration.
    fn induction(&mut self, phi: Instruction<'c>, depth: u32) -> Option<Affine<'c>> {
        let first = (phi.block() == self.body.header).then(|| phi.incoming(self.entry))??;
        let next = self.on_repeating(phi.incoming(self.latch)?).as_instruction()?;
        let step = match (next.opcode(), &next.operands()[..]) {
            (Opcode::Add, &[own, step] | &[step, own]) if own == phi.value() => self.on_repeating(step),
            // It follows another, one iteration behind.
            _ => {
                let ahead = self.affine(next.value(), depth)?;
                let in_step = self.builder.compare(
                    Predicate::Equal,
                    self.builder.binary(Opcode::Add, first, ahead.step?),
                    ahead.first,
                );
                self.premises.push(self.builder.freeze(in_step));
                ahead.step?
            }
        };
        self.inside(step).is_none().then_some(Affine { first, step: Some(step) })
    }

    /// What `value` is if the loop repeats. A `for` loop steps its counter only in that case.
    fn on_repeating(&self, value: Value<'c>) -> Value<'c> {
        let Some(((condition, then, _), instruction)) = self.latch.branch().zip(value.as_instruction()) else {
            return value;
        };
        let repeats_if = then == self.body.header;
        match instruction.opcode() {
            Opcode::Select if instruction.operand(0) == condition => {
                instruction.operand(if repeats_if { 1 } else { 2 })
            }
            Opcode::ZExt if instruction.operand(0) == condition => value.ty().constant(repeats_if.into()),
            _ => value,
        }
    }
}
