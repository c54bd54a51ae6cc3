//! Takes the check of `x[columns[k]]` out of the way in a loop that only reads, so that the loop can unroll.
//!
//! An index that is out of bounds is read as 0, as though the data were different, and that is remembered. After the
//! loop the other version takes over, with the real data.

use super::affine::Evolution;
use super::checks::Check;
use super::flow::Flow;
use crate::llvm::{Block, Builder, Instruction, Opcode, Predicate, Value};
use crate::passes::control_flow::Loop;

/// A check that an index which the loop has loaded is below a length.
struct Gather<'a, 'c> {
    check: &'a Check<'c>,
    load: Instruction<'c>,
    len: Value<'c>,
}

/// A loop whose only remaining checks are gathers.
pub struct Gathers<'a, 'c> {
    gathers: Vec<Gather<'a, 'c>>,
    header: Block<'c>,
    pub entry: Block<'c>,
    latch: Block<'c>,
    exit: Block<'c>,
}

impl<'a, 'c> Gather<'a, 'c> {
    fn of(check: &'a Check<'c>, body: &Loop<'c>, flow: &Flow<'c>) -> Option<Self> {
        let (index, len) = check.index_and_len()?;
        let mut load = index.as_instruction()?;
        if load.opcode() == Opcode::ZExt {
            load = load.operand(0).as_instruction()?;
        }
        let is_inside = |value: Value| value.as_instruction().is_some_and(|it| body.blocks.contains(&it.block()));
        let is_number = load.opcode() == Opcode::Load && load.is_plain_access();
        let fits = is_number && is_inside(load.value()) && !is_inside(len) && only_indexes(load.value(), flow);
        fits.then_some(Self { check, load, len })
    }
}

/// Whether `value` serves only to check and to address elements. Other code might not allow 0, as `NonZero` does not.
fn only_indexes<'c>(value: Value<'c>, flow: &Flow<'c>) -> bool {
    value.users().into_iter().filter_map(Value::as_instruction).all(|user| match user.opcode() {
        _ if flow.is_doomed(user.block()) => true,
        Opcode::ICmp | Opcode::GetElementPtr => true,
        Opcode::ZExt => only_indexes(user.value(), flow),
        _ => false,
    })
}

impl<'a, 'c> Gathers<'a, 'c> {
    /// `remaining` are the checks that no precheck replaces.
    pub fn find(flow: &Flow<'c>, body: &Loop<'c>, remaining: &[&'a Check<'c>]) -> Option<Self> {
        let (entry, latch) = body.edges?;
        let inside = remaining.iter().filter(|check| body.blocks.contains(&check.block));
        let gather =
            |check: &&'a Check<'c>| Gather::of(check, body, flow).filter(|_| flow.dominates(check.block, latch));
        let gathers = inside.map(gather).collect::<Option<Vec<_>>>()?;
        let exit = latch.successors().into_iter().find(|&next| next != body.header)?;
        // With other data the loop must still end, and must have no other way to panic.
        let is_simple = body.blocks.iter().all(|&block| {
            flow.loop_around(block).is_some_and(|inner| inner.header == body.header)
                && block.terminator().opcode() == Opcode::Br
                && !flow.is_doomed(block)
                && block.instructions().into_iter().all(|it| it.callee().is_none_or(|callee| callee.is_declaration()))
        });
        let fits = !gathers.is_empty() && is_simple && flow.predecessors(exit) == [latch] && flow.is_undoable(latch);
        let is_counted = || Evolution::new(flow, body).is_some_and(|it| it.last_iteration.is_some());
        (fits && is_counted()).then_some(Self { gathers, header: body.header, entry, latch, exit })
    }

    /// A test, before the loop, that 0 is in bounds.
    pub fn precheck(&self) -> Value<'c> {
        let builder = Builder::before(self.entry.terminator());
        let each = self
            .gathers
            .iter()
            .map(|gather| builder.freeze(builder.compare(Predicate::NotEqual, gather.len, gather.len.ty().zero())));
        each.reduce(|all, next| builder.binary(Opcode::And, all, next)).expect("there is a gather")
    }

    /// Returns how many checks it removed.
    pub fn rewrite(&self, fallback: Block<'c>) -> usize {
        let truth = self.gathers[0].check.condition.ty();
        let earlier = Builder::before(self.header.instructions()[0]).phi(truth);
        let mut all = earlier.value();
        for Gather { check, load, len } in &self.gathers {
            let users = load.users();
            let builder = Builder::before(load.next().expect("a load does not end its block"));
            let in_bounds =
                builder.compare(Predicate::UnsignedLess, builder.cast(Opcode::ZExt, load.value(), len.ty()), *len);
            let safe = builder.select(in_bounds, load.value(), load.ty().zero());
            for user in users.into_iter().filter_map(Value::as_instruction) {
                let uses = (0..).zip(user.operands()).filter(|(_, operand)| *operand == load.value());
                uses.for_each(|(position, _)| user.set_operand(position, safe));
            }
            all = Builder::before(self.latch.terminator()).binary(Opcode::And, all, in_bounds);
            check.remove();
        }
        earlier.add_incoming(truth.constant(1), self.entry);
        earlier.add_incoming(all, self.latch);

        for phi in self.exit.phis() {
            phi.replace_with(phi.operand(0));
        }
        let verdict = self.latch.function().append_block();
        Builder::at_end(verdict).branch(all, self.exit, fallback);
        let (repeats, then, otherwise) = self.latch.branch().expect("the loop is counted");
        let onwards = |block| if block == self.exit { verdict } else { block };
        self.latch.end_with_branch(repeats, onwards(then), onwards(otherwise));
        self.gathers.len()
    }
}
