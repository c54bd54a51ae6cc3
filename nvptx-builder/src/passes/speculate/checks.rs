//! The checks of the speculated version: its branches to a panic, or to a path that is rarely taken.

use super::flow::{Flow, calls, index_and_len};
use crate::llvm::{Block, Value};

/// A branch of which one side is *doomed*: every path from there panics, gives up or is marked as rare.
pub struct Check<'c> {
    pub block: Block<'c>,
    pub condition: Value<'c>,
    /// The value of the condition that goes on normally.
    pub passes_if: bool,
    pub passed: Block<'c>,
    pub failed: Block<'c>,
}

impl<'c> Check<'c> {
    /// The check that ends `block`, if one does.
    pub fn at(flow: &Flow<'c>, block: Block<'c>) -> Option<Self> {
        let (condition, then, otherwise) = block.branch()?;
        let passes_if = flow.is_doomed(otherwise);
        let (passed, failed) = if passes_if { (then, otherwise) } else { (otherwise, then) };
        flow.is_doomed(failed).then_some(Self { block, condition, passes_if, passed, failed })
    }

    /// Makes it always pass.
    pub fn remove(&self) {
        self.block.set_condition(self.condition.ty().constant(self.passes_if.into()));
    }

    /// The operands, if it passes when one is below the other.
    pub fn index_and_len(&self) -> Option<(Value<'c>, Value<'c>)> {
        index_and_len(self.condition.as_instruction()?, self.passes_if)
    }

    /// Whether its failure asks for the other version, by a call of `give_up`.
    pub fn gives_up(&self) -> bool {
        self.failed.instructions().into_iter().any(|instruction| calls(instruction, "offload_give_up"))
    }
}
