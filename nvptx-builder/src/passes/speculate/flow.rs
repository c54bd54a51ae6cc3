//! The control flow of the speculated version.

use crate::llvm::{Block, Instruction, Opcode, Predicate, Value, graph};
use crate::nvptx::intrinsics;
use crate::passes::control_flow::{ControlFlow, Loop};
use std::ops::Deref;

/// Its loops are only those of the speculated version.
pub struct Flow<'c> {
    function: ControlFlow<'c>,
    /// The blocks that only the speculated version reaches and that can end normally, each after its dominators.
    pub blocks: Vec<Block<'c>>,
    /// Where the other version starts.
    pub fallback: Block<'c>,
}

/// The operands of an `icmp` that is `expected` when one is below the other.
pub fn index_and_len(compare: Instruction, expected: bool) -> Option<(Value, Value)> {
    match compare.predicate().map(|predicate| if expected { predicate } else { predicate.negated() })? {
        Predicate::UnsignedLess => Some((compare.operand(0), compare.operand(1))),
        Predicate::UnsignedGreater => Some((compare.operand(1), compare.operand(0))),
        _ => None,
    }
}

/// The axis, if this is a loop over a group's members.
pub fn member_axis(flow: &ControlFlow, body: &Loop) -> Option<u64> {
    let is_own = |it: &Instruction| flow.loop_around(it.block()).is_some_and(|around| around.header == body.header);
    body.instructions().filter(|&it| intrinsics::is(it, "member")).find(is_own)?.operand(0).as_integer()
}

impl<'c> Flow<'c> {
    /// `None` unless `choice`, the call of `speculate`, is the condition of a branch to two separate versions.
    pub fn new(choice: Instruction<'c>) -> Option<Self> {
        let (mut function, fork) = (ControlFlow::new(choice.function()), choice.block());
        let (condition, start, fallback) = fork.branch()?;
        let is_entered_once = |block: Block<'c>| function.predecessors(block) == [fork] && block.phis().is_empty();
        if condition != choice.value()
            || choice.users().len() != 1
            || !is_entered_once(start)
            || !is_entered_once(fallback)
            || function.is_doomed(start)
        {
            return None;
        }
        let mut blocks = function.order.clone();
        blocks.retain(|&block| function.dominates(start, block) && !function.is_doomed(block));
        function.loops.retain(|body| blocks.contains(&body.header));
        Some(Self { function, blocks, fallback })
    }

    /// The loops of the region's body, as opposed to those over a group's members.
    pub fn inner_loops(&self) -> impl Iterator<Item = &Loop<'c>> {
        self.loops.iter().filter(|body| member_axis(self, body).is_none())
    }

    /// The conditions from `start` on that decide whether `block` runs, each with the value that skips it.
    pub fn guards(&self, start: Block<'c>, block: Block<'c>) -> Vec<(Value<'c>, bool)> {
        let guard = |taken: Block<'c>| {
            let [fork] = self.predecessors(taken)[..] else { return None };
            let (condition, then, otherwise) = fork.branch()?;
            let other = if taken == then { otherwise } else { then };
            let ends_loop = self.loop_around(fork).is_some_and(|inner| !inner.blocks.contains(&taken));
            (!self.is_doomed(other) && !ends_loop).then_some((condition, taken != then))
        };
        self.dominators(block).take_while(|&above| above != start).filter_map(guard).collect()
    }

    /// Whether the other version can take over at the end of `block`, because nothing that it uses has been written.
    pub fn is_undoable(&self, block: Block<'c>) -> bool {
        let earlier = graph::search([block], |block| {
            if block == self.blocks[0] { Vec::new() } else { self.predecessors(block).to_vec() }
        });
        let mut effects = earlier.order.into_iter().flat_map(Block::instructions).filter(|&it| !has_no_effect(it));
        effects.all(|it| written_local(it).is_some_and(|local| self.is_private(local)))
    }

    /// Whether only this version uses a local variable.
    fn is_private(&self, local: Instruction<'c>) -> bool {
        let is_address = |it: Instruction| matches!(it.opcode(), Opcode::Alloca | Opcode::GetElementPtr);
        let users = |it: Instruction<'c>| match is_address(it) {
            true => it.users().into_iter().filter_map(Value::as_instruction).collect(),
            false => Vec::new(),
        };
        let uses = graph::search([local], users).order;
        uses.into_iter().all(|it| is_address(it) || self.dominates(self.blocks[0], it.block()))
    }
}

impl<'c> Deref for Flow<'c> {
    type Target = ControlFlow<'c>;

    fn deref(&self) -> &ControlFlow<'c> {
        &self.function
    }
}

/// Whether it may differ within one launch. It is a guess: a function's result passes for what its arguments are.
pub fn differs_between_iterations<'c>(value: Value<'c>) -> bool {
    let operands = |value: Value<'c>| value.as_instruction().map_or(Vec::new(), |it| it.operands());
    let mut sources = graph::search([value], operands).order.into_iter().filter_map(Value::as_instruction);
    sources.any(|it| match it.opcode() {
        Opcode::Load => !it.operand(0).base().is_passed_by_value(),
        _ => intrinsics::is(it, "position") || it.callee().is_some_and(|it| it.name().starts_with("llvm.nvvm.read")),
    })
}

/// Whether it only tells the optimiser, or the builder, something. Clearing the heap matters only to a later allocation,
/// which is an effect itself.
pub fn is_hint(instruction: Instruction) -> bool {
    const HINTS: [&str; 2] = ["llvm.assume", "llvm.experimental.noalias.scope.decl"];
    ["member", "clear_heap"].into_iter().any(|name| intrinsics::is(instruction, name))
        || instruction.callee().is_some_and(|it| HINTS.contains(&&*it.name()))
}

pub fn has_no_effect(instruction: Instruction) -> bool {
    match instruction.opcode() {
        Opcode::Load => instruction.is_plain_access(),
        Opcode::Call => instruction.touches_no_memory() || is_hint(instruction),
        Opcode::Br | Opcode::Switch | Opcode::Alloca => true,
        other => other.only_computes(),
    }
}

/// The local variable that it writes, if that is all it does.
fn written_local(instruction: Instruction) -> Option<Instruction> {
    let address = match instruction.intrinsic().as_deref() {
        Some("memcpy" | "memset" | "lifetime.start" | "lifetime.end") => instruction.operand(0),
        _ if instruction.opcode() == Opcode::Store && instruction.is_plain_access() => instruction.operand(1),
        _ => return None,
    };
    address.base().as_instruction().filter(|it| it.opcode() == Opcode::Alloca)
}
