//! Finds the values that move by a fixed step in a loop, and computes their first and last before it. The loop may
//! also be one of the region's own, along which the grid's threads lie.
//!
//! The arithmetic that it adds wraps, and can do no harm where the loop would not have run it.

use crate::llvm::{Block, Builder, Instruction, Opcode, Predicate, TypeKind, Value};
use crate::nvptx::intrinsics;
use crate::passes::control_flow::{ControlFlow, Loop};
use std::collections::HashMap;

/// A value that is `first + step * iteration`, wrapping. It is the same in every iteration if it has no step.
#[derive(Clone, Copy)]
pub struct Affine<'c> {
    pub first: Value<'c>,
    pub step: Option<Value<'c>>,
    pub premise: Premise<'c>,
}

/// A test before the loop, on which some statement about the loop rests. `None` always holds.
pub type Premise<'c> = Option<Value<'c>>;

#[derive(Clone, Copy)]
enum Domain<'a, 'c> {
    /// A loop with one entry and one latch. Code is added where it is entered.
    Loop { body: &'a Loop<'c>, entry: Block<'c>, latch: Block<'c> },
    /// The region's loop with this number. Its code is for the host, and may use any value that is the same throughout.
    Axis(u64),
}

/// What is known of one loop.
pub struct Evolution<'a, 'c> {
    flow: &'a ControlFlow<'c>,
    domain: Domain<'a, 'c>,
    pub builder: Builder<'c>,
    /// The number of the last iteration, counted from 0, in 64 bits.
    pub last_iteration: Option<(Value<'c>, Premise<'c>)>,
    known: HashMap<Value<'c>, Option<Affine<'c>>>,
    /// Values that do not change, as they are before the loop.
    fixed: HashMap<Value<'c>, Option<Value<'c>>>,
}

/// It bounds the builder's own stack.
pub const DEPTH: u32 = 64;

pub fn bits(value: Value) -> Option<u32> {
    if let TypeKind::Integer(bits @ 2..=64) = value.ty().kind() { Some(bits) } else { None }
}

impl<'a, 'c> Evolution<'a, 'c> {
    pub fn new(flow: &'a ControlFlow<'c>, body: &'a Loop<'c>) -> Option<Self> {
        let (entry, latch) = body.edges?;
        let mut this = Self::over(flow, Domain::Loop { body, entry, latch }, entry.terminator());
        this.last_iteration = this.count_iterations(body, latch);
        // Without the count, some values could not be followed.
        this.known.clear();
        Some(this)
    }

    /// For the region's loop `axis`. It adds its code before `end`.
    pub fn along(flow: &'a ControlFlow<'c>, axis: u64, end: Instruction<'c>) -> Self {
        let this = Self::over(flow, Domain::Axis(axis), end);
        let count = intrinsics::trip_count(&this.builder, end.function(), axis);
        Self { last_iteration: Some((this.builder.binary(Opcode::Sub, count, count.ty().constant(1)), None)), ..this }
    }

    fn over(flow: &'a ControlFlow<'c>, domain: Domain<'a, 'c>, end: Instruction<'c>) -> Self {
        let (builder, known, fixed) = (Builder::before(end), HashMap::new(), HashMap::new());
        Self { flow, domain, builder, last_iteration: None, known, fixed }
    }

    fn count_iterations(&mut self, body: &Loop<'c>, latch: Block<'c>) -> Option<(Value<'c>, Premise<'c>)> {
        // A loop that can end early may never reach the iteration that fails a test, and would lose by it every time.
        let leaves = |block: &&Block<'c>| {
            block.successors().iter().any(|next| !body.blocks.contains(next) && !self.flow.is_doomed(*next))
        };
        if body.order.iter().filter(leaves).ne([&latch]) {
            return None;
        }
        let (condition, then, _) = latch.branch()?;
        let (repeats, moving, limit) = self.comparison(condition.as_instruction()?, then == body.header)?;
        let (first, end) = (moving.first, limit.step.is_none().then_some(limit.first)?);
        let (repeats, end) = self.strict(repeats, end);
        let distance = match (moving.step?.as_signed()?, repeats) {
            (1, Predicate::NotEqual | Predicate::UnsignedLess | Predicate::SignedLess) => {
                self.builder.binary(Opcode::Sub, end, first)
            }
            (-1, Predicate::NotEqual | Predicate::UnsignedGreater | Predicate::SignedGreater) => {
                self.builder.binary(Opcode::Sub, first, end)
            }
            _ => return None,
        };
        let distance = match repeats {
            Predicate::NotEqual => distance,
            _ => self.builder.select(self.builder.compare(repeats, first, end), distance, distance.ty().zero()),
        };
        Some((self.widen(Opcode::ZExt, distance), self.all([moving.premise, limit.premise])))
    }

    /// Turns `<= c` into `< c + 1` and `>= c` into `> c - 1`, for a constant that is far from wrapping.
    fn strict(&self, predicate: Predicate, limit: Value<'c>) -> (Predicate, Value<'c>) {
        let moved = |opcode| self.builder.binary(opcode, limit, limit.ty().constant(1));
        let largest = bits(limit).map_or(0, |bits| i64::MAX >> (64 - bits));
        match (predicate, limit.as_signed().filter(|&limit| limit < largest)) {
            (Predicate::UnsignedAtMost, Some(0..)) => (Predicate::UnsignedLess, moved(Opcode::Add)),
            (Predicate::SignedAtMost, Some(_)) => (Predicate::SignedLess, moved(Opcode::Add)),
            (Predicate::UnsignedAtLeast, Some(1..)) => (Predicate::UnsignedGreater, moved(Opcode::Sub)),
            (Predicate::SignedAtLeast, Some(0..)) => (Predicate::SignedGreater, moved(Opcode::Sub)),
            _ => (predicate, limit),
        }
    }

    /// The predicate that is true when an `icmp` is `expected`, and its operands, with a moving one first.
    pub fn comparison(
        &mut self,
        compare: Instruction<'c>,
        expected: bool,
    ) -> Option<(Predicate, Affine<'c>, Affine<'c>)> {
        let predicate = compare.predicate().map(|predicate| if expected { predicate } else { predicate.negated() })?;
        let (left, right) = (self.affine(compare.operand(0), DEPTH)?, self.affine(compare.operand(1), DEPTH)?);
        Some(if left.step.is_some() { (predicate, left, right) } else { (predicate.mirrored(), right, left) })
    }

    pub fn all(&self, premises: impl IntoIterator<Item = Premise<'c>>) -> Premise<'c> {
        let needed = premises.into_iter().flatten().filter(|premise| premise.as_integer() != Some(1));
        needed.reduce(|all, next| if all == next { all } else { self.builder.binary(Opcode::And, all, next) })
    }

    pub fn test(&self, predicate: Predicate, left: Value<'c>, right: Value<'c>) -> Premise<'c> {
        let holds = self.builder.compare(predicate, left, right);
        Some(if holds.as_integer().is_some() { holds } else { self.builder.freeze(holds) })
    }

    pub fn below(&self, value: Value<'c>, limit: u64) -> Premise<'c> {
        self.test(Predicate::UnsignedLess, value, value.ty().constant(limit))
    }

    pub fn widen(&self, extension: Opcode, value: Value<'c>) -> Value<'c> {
        self.builder.cast(extension, value, value.context().integer(64))
    }

    /// `backwards` if `step` is negative, and otherwise `forwards`.
    pub fn by_direction(&self, step: Value<'c>, backwards: Value<'c>, forwards: Value<'c>) -> Value<'c> {
        match step.as_signed() {
            Some(..0) => backwards,
            Some(_) => forwards,
            None => {
                let is_negative = self.builder.compare(Predicate::SignedLess, step, step.ty().zero());
                self.builder.select(is_negative, backwards, forwards)
            }
        }
    }

    /// The value in the last iteration, in 64 bits. The step and the count must fit in 32, so the product is exact.
    pub fn last_value(&self, first: Value<'c>, step: Value<'c>) -> Option<(Value<'c>, Premise<'c>)> {
        let (iterations, counted) = self.last_iteration?;
        let small_step = self.below(self.builder.binary(Opcode::Add, step, step.ty().constant(1 << 31)), 1 << 32);
        let last = self.builder.binary(Opcode::Add, first, self.builder.binary(Opcode::Mul, step, iterations));
        Some((last, self.all([counted, self.below(iterations, 1 << 31), small_step])))
    }

    /// Its value in the last iteration, on the premise that it stays between 0 and the largest signed value throughout.
    pub fn last_without_wrapping(&self, value: Affine<'c>) -> Option<(Value<'c>, Premise<'c>)> {
        let Some(step) = value.step else { return Some((value.first, value.premise)) };
        let (first, end) = (self.widen(Opcode::ZExt, value.first), 1 << (bits(value.first)? - 1).min(62));
        let (last, exact) = self.last_value(first, self.widen(Opcode::SExt, step))?;
        let premise = self.all([value.premise, exact, self.below(first, end), self.below(last, end)]);
        Some((self.builder.cast(Opcode::Trunc, last, value.first.ty()), premise))
    }

    /// `value` as it is before the loop, if it is the same in every iteration.
    pub fn fixed(&mut self, value: Value<'c>, depth: u32) -> Option<Value<'c>> {
        let instruction = match (self.domain, value.as_instruction()) {
            (Domain::Loop { body, .. }, Some(it)) if body.blocks.contains(&it.block()) => it,
            (Domain::Axis(axis), Some(it)) if intrinsics::is(it, "position") => {
                return (it.operand(0).as_integer()? != axis).then_some(value);
            }
            (Domain::Axis(_), Some(it)) if !is_captured(it) && !intrinsics::is(it, "trip_count") => it,
            _ => return Some(value),
        };
        if let Some(&known) = self.fixed.get(&value) {
            return known;
        }
        let on_host = matches!(self.domain, Domain::Axis(_));
        let divides = matches!(instruction.opcode(), Opcode::UDiv | Opcode::URem);
        let depth = depth.checked_sub(1).filter(|_| can_run_early(instruction) || (on_host && divides));
        let operands: Option<Vec<_>> = value.operands().into_iter().map(|it| self.fixed(it, depth?)).collect();
        let copy = operands.map(|operands| if on_host { value } else { self.early(instruction, &operands) });
        self.fixed.insert(value, copy);
        copy
    }

    /// A copy with other operands, before the loop. Those may be poison there, so a call must lose its `noundef`.
    fn early(&self, instruction: Instruction<'c>, operands: &[Value<'c>]) -> Value<'c> {
        match instruction.callee() {
            Some(callee) => self.builder.call(callee, &operands[..instruction.arguments().len()]),
            None => self.builder.copy(instruction, operands).value(),
        }
    }

    pub fn affine(&mut self, value: Value<'c>, depth: u32) -> Option<Affine<'c>> {
        bits(value)?;
        if let Some(first) = self.fixed(value, DEPTH) {
            return Some(Affine { first, step: None, premise: None });
        }
        if !self.known.contains_key(&value) {
            // A phi may lead back to itself.
            self.known.insert(value, None);
            let found = self.follow(value.as_instruction()?, depth.checked_sub(1)?);
            self.known.insert(value, found);
        }
        self.known[&value]
    }

    fn follow(&mut self, instruction: Instruction<'c>, depth: u32) -> Option<Affine<'c>> {
        match if instruction.is_disjoint_or() { Opcode::Add } else { instruction.opcode() } {
            Opcode::Phi => match self.domain {
                Domain::Loop { body, entry, latch } if instruction.block() == body.header => {
                    self.induction(instruction, entry, latch, depth)
                }
                _ => self.choice(self.flow.as_select(instruction)?, depth),
            },
            Opcode::Call if intrinsics::is(instruction, "position") && matches!(self.domain, Domain::Axis(_)) => {
                Some(Affine { first: instruction.ty().zero(), step: Some(instruction.ty().constant(1)), premise: None })
            }
            Opcode::Call if intrinsics::is(instruction, "team_position") => self.affine(instruction.operand(0), depth),
            Opcode::Select => self.choice(instruction.operands().try_into().ok()?, depth),
            Opcode::Call if intrinsics::is(instruction, "remainder") => self.remainder(instruction, depth),
            opcode @ (Opcode::Trunc | Opcode::ZExt | Opcode::SExt) => {
                let (value, ty) = (self.affine(instruction.operand(0), depth)?, instruction.ty());
                let (premise, of_step) = match opcode {
                    Opcode::Trunc => (value.premise, opcode),
                    _ => (self.last_without_wrapping(value)?.1, Opcode::SExt),
                };
                let step = value.step.map(|step| self.builder.cast(of_step, step, ty));
                Some(Affine { first: self.builder.cast(opcode, value.first, ty), step, premise })
            }
            opcode @ (Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Shl | Opcode::Xor) => {
                let left = self.affine(instruction.operand(0), depth)?;
                let right = self.affine(instruction.operand(1), depth)?;
                self.arithmetic(opcode, left, right)
            }
            _ => None,
        }
    }

    fn arithmetic(&self, opcode: Opcode, left: Affine<'c>, right: Affine<'c>) -> Option<Affine<'c>> {
        let (builder, zero) = (&self.builder, left.first.ty().zero());
        let step = match (opcode, left.step, right.step) {
            (Opcode::Shl, ..) if right.first.as_integer()? >= bits(zero)?.into() => return None,
            (_, None, None) => None,
            (Opcode::Add | Opcode::Sub, a, b) => Some(builder.binary(opcode, a.unwrap_or(zero), b.unwrap_or(zero))),
            (Opcode::Mul | Opcode::Shl, Some(step), None) => Some(builder.binary(opcode, step, right.first)),
            (Opcode::Mul, None, Some(step)) => Some(builder.binary(opcode, left.first, step)),
            (Opcode::Xor, Some(step), None) if right.first.as_signed() == Some(-1) => {
                Some(builder.binary(Opcode::Sub, zero, step))
            }
            _ => return None,
        };
        let premise = self.all([left.premise, right.premise]);
        Some(Affine { first: builder.binary(opcode, left.first, right.first), step, premise })
    }

    /// A choice that takes the same side in every iteration.
    fn choice(&mut self, [condition, then, otherwise]: [Value<'c>; 3], depth: u32) -> Option<Affine<'c>> {
        let condition = self.fixed(condition, DEPTH)?;
        let (then, otherwise) = (self.affine(then, depth)?, self.affine(otherwise, depth)?);
        let [then_step, other_step] = [then, otherwise].map(|side| side.step.unwrap_or(side.first.ty().zero()));
        Some(Affine {
            first: self.builder.select(condition, then.first, otherwise.first),
            step: then.step.or(otherwise.step).map(|_| self.builder.select(condition, then_step, other_step)),
            premise: self.all([then.premise, otherwise.premise]),
        })
    }

    /// A remainder moves by that of its dividend's step, as long as it stays between 0 and the divisor.
    fn remainder(&mut self, call: Instruction<'c>, depth: u32) -> Option<Affine<'c>> {
        let dividend = self.affine(call.operand(0), depth)?;
        let (divisor, reciprocal) = (self.fixed(call.operand(1), DEPTH)?, self.fixed(call.operand(2), DEPTH)?);
        let of = |value| self.early(call, &[value, divisor, reciprocal]);
        let negated = |value| self.builder.binary(Opcode::Sub, call.ty().zero(), value);
        let whole_step = dividend.step?;
        let rest = of(self.by_direction(whole_step, negated(whole_step), whole_step));
        let (first, step) = (of(dividend.first), self.by_direction(whole_step, negated(rest), rest));
        let (last, exact) = self.last_value(first, step)?;
        let stays = [self.test(Predicate::UnsignedLess, last, divisor), self.below(last, 1 << 62)];
        let premise = self.all([self.last_without_wrapping(dividend)?.1, exact, self.all(stays)]);
        Some(Affine { first, step: Some(step), premise })
    }

    /// A phi of the header that gains the same amount in each iteration.
    fn induction(
        &mut self,
        phi: Instruction<'c>,
        entry: Block<'c>,
        latch: Block<'c>,
        depth: u32,
    ) -> Option<Affine<'c>> {
        let first = phi.incoming(entry)?;
        let next = phi.incoming(latch)?.as_instruction()?;
        match (next.opcode(), &next.operands()[..]) {
            (Opcode::Add, &[own, step] | &[step, own]) if own == phi.value() => {
                Some(Affine { first, step: Some(self.fixed(step, DEPTH)?), premise: None })
            }
            // It follows another, one iteration behind.
            _ => {
                let ahead = self.affine(next.value(), depth)?;
                // `first` may be undefined, as a `None`'s value is. The premise then says nothing, so later values must
                // not rest on it.
                let behind = self.builder.binary(Opcode::Sub, ahead.first, ahead.step?);
                let premise = self.all([ahead.premise, self.test(Predicate::Equal, first, behind)]);
                Some(Affine { first: behind, step: ahead.step, premise })
            }
        }
    }
}

/// Whether it reads a place in the kernel's parameters that is known when it is built.
fn is_captured(it: Instruction) -> bool {
    match it.opcode() {
        Opcode::Load => it.operand(0).less_constant_offset().0.is_passed_by_value(),
        // A proof reads only what is initialised, which this leaves as it is.
        Opcode::Freeze => it.operand(0).as_instruction().is_some_and(is_captured),
        _ => false,
    }
}

/// Whether a copy of it gives the same value, and can do no harm whatever its operands are.
fn can_run_early(instruction: Instruction) -> bool {
    const HARMLESS: [&str; 5] = ["umin", "umax", "smin", "smax", "usub.sat"];
    match instruction.opcode() {
        Opcode::Phi | Opcode::SDiv | Opcode::SRem => false,
        Opcode::UDiv | Opcode::URem => instruction.operand(1).as_integer() > Some(0),
        // Another `freeze` may choose another value. A truth is frozen only where a wrong one is never used.
        Opcode::Freeze => instruction.ty().kind() == TypeKind::Integer(1),
        Opcode::Call => {
            intrinsics::is(instruction, "remainder")
                || instruction.intrinsic().is_some_and(|name| HARMLESS.contains(&&*name))
        }
        other => other.only_computes(),
    }
}
