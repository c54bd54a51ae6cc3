//! Gives the loop of an inclusive range a plain counter, so that its iterations can be counted.
//!
//! `a..=b` steps its counter only if that is below `b`, and then compares again. But the loop repeats only in that case.

use super::control_flow::{ControlFlow, Loop};
use super::long;
use crate::llvm::{Builder, Instruction, Module, Opcode, Predicate, Value};

pub fn run(module: &Module) {
    for function in long::others(module) {
        ControlFlow::new(function).loops.iter().for_each(|body| _ = straighten(body));
    }
}

fn straighten(body: &Loop) -> Option<()> {
    let latch = body.latch?;
    let (condition, then, otherwise) = latch.branch()?;
    let repeats_if = then == body.header;
    (then != otherwise).then_some(())?;
    let (first, second) = parts(condition, repeats_if);
    for phi in body.header.phis() {
        let Some(next) = phi.incoming(latch)?.as_instruction() else { continue };
        let Some(stepped) = given(next, first, repeats_if) else { continue };
        let position = phi.operands().into_iter().position(|operand| operand == next.value())?;
        (phi.operands().into_iter().filter(|&operand| operand == next.value()).count() == 1).then_some(())?;
        phi.set_operand(position as u32, stepped);
        if second.is_some_and(|second| is_implied(first, second, phi, next, stepped, repeats_if)) {
            latch.set_condition(first);
        } else if let Some(second) = second.filter(|it| it.users() == [condition] && condition.operands().len() == 3) {
            // A `select` reads its second part only where the first says to repeat.
            let uses = (0..).zip(second.operands()).filter(|&(_, operand)| operand == next.value());
            uses.filter(|_| second.opcode() == Opcode::ICmp).for_each(|(at, _)| second.set_operand(at, stepped));
        }
    }
    Some(())
}

/// Two conditions that must both have the value `repeats_if`, or else the whole one.
fn parts(condition: Value, repeats_if: bool) -> (Value, Option<Instruction>) {
    let ends = Some(u64::from(!repeats_if));
    match (condition.as_instruction().map(Instruction::opcode), &condition.operands()[..], repeats_if) {
        (Some(Opcode::Select), &[first, second, other], true)
        | (Some(Opcode::Select), &[first, other, second], false)
            if other.as_integer() == ends =>
        {
            (first, second.as_instruction())
        }
        (Some(Opcode::And), &[first, second], true) | (Some(Opcode::Or), &[first, second], false) => {
            (first, second.as_instruction())
        }
        _ => (condition, None),
    }
}

/// What `next` is where `condition` has this value, if that makes it simpler.
fn given<'c>(next: Instruction<'c>, condition: Value<'c>, value: bool) -> Option<Value<'c>> {
    let is_widened =
        |it: Value<'c>| it.as_instruction().is_some_and(|it| it.opcode() == Opcode::ZExt && it.operand(0) == condition);
    match (next.opcode(), &next.operands()[..]) {
        (Opcode::Select, &[chooser, then, otherwise]) if chooser == condition => {
            Some(if value { then } else { otherwise })
        }
        (Opcode::Add, &[own, step] | &[step, own]) if is_widened(step) => {
            Some(Builder::before(next).binary(Opcode::Add, own, next.ty().constant(value.into())))
        }
        _ => None,
    }
}

/// Whether repeating asks that `counter < end` and then that `counter + 1 <= end`.
fn is_implied<'c>(
    first: Value<'c>,
    second: Instruction<'c>,
    counter: Instruction<'c>,
    next: Instruction<'c>,
    stepped: Value<'c>,
    repeats_if: bool,
) -> bool {
    let asks = |compare: Instruction<'c>, left: Value<'c>| {
        let predicate = compare.predicate().map(|it| if repeats_if { it } else { it.negated() })?;
        match compare.operands()[..] {
            [own, end] if own == left => Some((predicate, end)),
            [end, own] if own == left => Some((predicate.mirrored(), end)),
            _ => None,
        }
    };
    let adds_one = stepped.as_instruction().is_some_and(|it| {
        it.opcode() == Opcode::Add && it.operand(0) == counter.value() && it.operand(1).as_integer() == Some(1)
    });
    let both = first.as_instruction().and_then(|first| asks(first, counter.value())).zip(asks(second, next.value()));
    both.is_some_and(|((before, end), (after, same_end))| {
        use Predicate::{SignedAtMost, SignedLess, UnsignedAtMost, UnsignedLess};
        adds_one
            && end == same_end
            && matches!((before, after), (UnsignedLess, UnsignedAtMost) | (SignedLess, SignedAtMost))
    })
}
