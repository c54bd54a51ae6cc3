//! Shares among the team a loop of outer code that only fills an array, as `fill` and `[x; N]` do.

use super::guards::only_if;
use crate::llvm::{Block, Builder, Instruction, Module, Opcode, Predicate, Value};
use crate::nvptx::team;
use crate::passes::control_flow::Loop;

/// A loop of one block, whose iterations store to different elements and do nothing else.
pub struct Fill<'c> {
    pub entry: Block<'c>,
    pub body: Block<'c>,
    /// It counts from 0 up to `end`, by `step`, which adds 1.
    counter: Instruction<'c>,
    step: Instruction<'c>,
    end: Value<'c>,
    stores: Vec<Instruction<'c>>,
}

impl<'c> Fill<'c> {
    /// `may_spread` tells whether any thread could make a store.
    pub fn find(body: &Loop<'c>, may_spread: impl Fn(Instruction<'c>) -> bool) -> Option<Self> {
        let ((entry, block), [counter]) = (body.edges?, body.header.phis()[..].try_into().ok()?);
        let (counter, (condition, then, _)): (Instruction<'c>, _) = (counter, block.branch()?);
        let (step, test) = (body.inside(counter.incoming(block)?)?, body.inside(condition)?);
        let repeats = test.predicate().map(|it| if then == block { it } else { it.negated() })?;
        let counts = body.order == [block]
            && counter.incoming(entry)?.is_zero()
            && counter.ty() == counter.context().integer(64)
            && (step.opcode(), step.operand(0), step.operand(1).as_integer())
                == (Opcode::Add, counter.value(), Some(1))
            && repeats == Predicate::NotEqual
            && test.operand(0) == step.value()
            && body.inside(test.operand(1)).is_none()
            && test.users().len() == 1
            && step.users().len() == 2;

        let (stores, others): (Vec<_>, Vec<_>) = body.instructions().partition(|it| it.opcode() == Opcode::Store);
        // A thread with no iteration computes one all the same, so nothing may trap.
        let is_private = |it: &Instruction<'c>| {
            let may_trap = matches!(it.opcode(), Opcode::UDiv | Opcode::SDiv | Opcode::URem | Opcode::SRem);
            (it.opcode() == Opcode::Br || it.opcode().only_computes() && !may_trap)
                && it.users().into_iter().all(|user| body.inside(user).is_some())
        };
        let elements: Vec<_> = stores.iter().map(|&store| element(body, counter, store)).collect::<Option<_>>()?;
        let fits = counts
            && others.iter().all(is_private)
            && elements.iter().all(|element| element == &elements[0])
            && stores.iter().all(|&store| store.is_plain_access() && may_spread(store));
        (fits && !stores.is_empty()).then(|| Self { entry, body: block, counter, step, end: test.operand(1), stores })
    }

    /// Has each thread of the team of `size` take every so many-th iteration.
    pub fn spread(self, module: &Module<'c>, size: Value<'c>) {
        let (before, long) = (Builder::before(self.entry.terminator()), self.counter.ty());
        let first = before.cast(Opcode::ZExt, team::call(module, &before, "member", size.ty(), &[size]), long);
        let start = self.counter.operands().iter().position(|operand| operand.is_zero()).expect("it starts at 0");
        self.counter.set_operand(start as u32, first);
        self.step.set_operand(1, before.cast(Opcode::ZExt, size, long));
        for store in self.stores {
            let at = Builder::before(store);
            only_if(module, &at, at.compare(Predicate::UnsignedLess, self.counter.value(), self.end), store);
            drop(at);
            store.erase();
        }
        let (_, then, _) = self.body.branch().expect("it ends in a test");
        let predicate = if then == self.body { Predicate::UnsignedLess } else { Predicate::UnsignedAtLeast };
        self.body.set_condition(Builder::before(self.body.terminator()).compare(
            predicate,
            self.step.value(),
            self.end,
        ));
    }
}

/// The array and the size of its elements, if `store` stays inside the element number `counter`.
fn element<'c>(body: &Loop<'c>, counter: Instruction<'c>, store: Instruction<'c>) -> Option<(Value<'c>, u64)> {
    let (address, offset) = store.operand(1).less_constant_offset();
    let address = body.inside(address).filter(|it| it.opcode() == Opcode::GetElementPtr)?;
    let (array, stride) = (address.operand(0), address.stride()?);
    let is_inside = offset.checked_add(store.operand(0).ty().size())? <= stride;
    (is_inside && address.operand(1) == counter.value() && body.inside(array).is_none()).then_some((array, stride))
}
