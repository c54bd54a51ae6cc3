//! Gives loops a plain counter, so that their iterations can be counted, and all spellings of a loop cost the same.

use super::control_flow::{ControlFlow, Loop};
use super::long;
use crate::llvm::{Builder, Instruction, Module, Opcode, Predicate, Value};

pub fn run(module: &Module) {
    for function in long::others(module) {
        for body in &ControlFlow::new(function).loops {
            straighten(body);
            body.header.phis().into_iter().for_each(|phi| _ = index(body, phi));
        }
    }
}

/// An iterator over a slice steps a pointer. With an index in its place, the elements' alignment shows too.
fn index<'c>(body: &Loop<'c>, pointer: Instruction<'c>) -> Option<()> {
    let ((entry, latch), long) = (body.edges?, pointer.context().integer(64));
    let (start, next) = (pointer.incoming(entry)?, pointer.incoming(latch)?);
    let (from, stride) = next.less_constant_offset();
    (from == pointer.value() && stride as i64 > 0).then_some(())?;

    let counter = Builder::before(pointer).phi(long);
    let top = Builder::before(body.header.instructions()[body.header.phis().len()]);
    let stepped = top.binary(Opcode::Add, counter.value(), long.constant(1));
    counter.add_incoming(long.zero(), entry);
    counter.add_incoming(stepped, latch);
    for (compared, count) in [(pointer.value(), counter.value()), (next, stepped)] {
        let tests = compared.users().into_iter().filter_map(|user| body.inside(user));
        for test in tests.filter(|it| matches!(it.predicate(), Some(Predicate::Equal | Predicate::NotEqual))) {
            let end = test.operand((test.operand(0) == compared).into());
            let before = Builder::before(entry.terminator());
            if body.inside(end).is_none()
                && let Some(bytes) = distance(&before, start, end)
            {
                // A pointer that would step over its end never meets it.
                let (whole, rest) =
                    [Opcode::UDiv, Opcode::URem].map(|it| before.binary(it, bytes, long.constant(stride))).into();
                let limit =
                    before.select(before.compare(Predicate::Equal, rest, long.zero()), whole, long.constant(u64::MAX));
                test.replace_with(Builder::before(test).compare(test.predicate()?, count, limit));
            }
        }
    }
    // The instruction that `top` stood before may have been one of those tests.
    let top = Builder::before(stepped.as_instruction().expect("a sum with a phi is no constant"));
    pointer.replace_with(top.element(pointer.context().integer(8).array(stride), start, counter.value()));
    Some(())
}

/// The bytes from one pointer to another, if both are offsets from a third.
fn distance<'c>(builder: &Builder<'c>, from: Value<'c>, to: Value<'c>) -> Option<Value<'c>> {
    let chain = |pointer: Value<'c>| {
        let is_step = |it: &Instruction| it.opcode() == Opcode::GetElementPtr && it.stride().is_some();
        std::iter::successors(Some(pointer), move |it| it.as_instruction().filter(is_step).map(|it| it.operand(0)))
    };
    let (common, long) = (chain(to).find(|&it| chain(from).any(|other| other == it))?, from.context().integer(64));
    let offset = |pointer| {
        chain(pointer).take_while(|&it| it != common).try_fold(long.zero(), |sum, step| {
            let index = builder.cast(Opcode::SExt, step.operand(1), long);
            let bytes = builder.binary(Opcode::Mul, index, long.constant(step.as_instruction()?.stride()?));
            Some(builder.binary(Opcode::Add, sum, bytes))
        })
    };
    Some(builder.binary(Opcode::Sub, offset(to)?, offset(from)?))
}

/// `a..=b` steps its counter only if that is below `b`, and then compares again. But the loop repeats only in that case.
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
    // What a truth is there, if it is that condition or its opposite.
    let known = |truth: Value<'c>| match (truth.as_instruction(), condition.as_instruction()) {
        _ if truth == condition => Some(value),
        (Some(it), _) if it.opcode() == Opcode::Xor && it.operands() == [condition, truth.ty().constant(1)] => {
            Some(!value)
        }
        (Some(it), Some(own)) if it.operands() == own.operands() => {
            (it.predicate()? == own.predicate()?.negated()).then_some(!value)
        }
        _ => None,
    };
    let widened = |it: Value<'c>| known(it.as_instruction().filter(|it| it.opcode() == Opcode::ZExt)?.operand(0));
    match (next.opcode(), &next.operands()[..]) {
        (Opcode::Select, &[chooser, then, otherwise]) => Some(if known(chooser)? { then } else { otherwise }),
        (Opcode::Add, &[own, step] | &[step, own]) if widened(step).is_some() => {
            Some(Builder::before(next).binary(Opcode::Add, own, next.ty().constant(widened(step)?.into())))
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
