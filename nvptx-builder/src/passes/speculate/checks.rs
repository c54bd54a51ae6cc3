//! The checks of the speculated version: its branches to a panic, or to a path that is rarely taken.

use super::flow::{Flow, has_no_effect, index_and_len};
use super::guarded;
use crate::llvm::{Block, Value};
use crate::nvptx::intrinsics;

/// A branch of which one side is *doomed*: every path from there panics, gives up or is marked as rare.
pub struct Check<'c> {
    pub block: Block<'c>,
    pub condition: Value<'c>,
    /// The value of the condition that goes on normally.
    pub passes_if: bool,
    pub passed: Block<'c>,
    pub failed: Block<'c>,
    /// For one that the program's own tests make safe: a condition that implies it, and holds without those.
    pub stronger: Option<Value<'c>>,
}

impl<'c> Check<'c> {
    pub fn all(flow: &Flow<'c>) -> Vec<Self> {
        flow.blocks.iter().filter_map(|&block| Self::at(flow, block)).collect()
    }

    /// The check that ends `block`, if one does.
    fn at(flow: &Flow<'c>, block: Block<'c>) -> Option<Self> {
        let (condition, then, otherwise) = block.branch()?;
        let passes_if = flow.is_doomed(otherwise);
        let (passed, failed) = if passes_if { (then, otherwise) } else { (otherwise, then) };
        let check =
            flow.is_doomed(failed).then_some(Self { block, condition, passes_if, passed, failed, stronger: None })?;
        let stronger = check.index_and_len().and_then(|(index, len)| guarded::stronger(flow, block, index, len));
        Some(Self { stronger, ..check })
    }

    /// Makes it always pass.
    pub fn remove(&self) {
        self.block.set_condition(self.condition.ty().constant(self.passes_if.into()));
    }

    /// It passes if any of these conditions has its value.
    pub fn conditions(&self) -> Vec<(Value<'c>, bool)> {
        [self.stronger.map_or((self.condition, self.passes_if), |it| (it, true))]
            .into_iter()
            .chain(self.second_chance())
            .collect()
    }

    /// A slower test that follows a failure and can still lead to where a success does: its condition, and the value
    /// of that which passes. The test of a read that nobody owns is one.
    pub fn second_chance(&self) -> Option<(Value<'c>, bool)> {
        let (condition, then, otherwise) = self.failed.branch()?;
        let only_tests =
            self.failed.instructions().into_iter().all(|it| has_no_effect(it) || intrinsics::is(it, "rare"));
        let rejoins = (then == self.passed) != (otherwise == self.passed)
            && self.passed.phis().into_iter().all(|phi| phi.incoming(self.block) == phi.incoming(self.failed));
        (only_tests && rejoins).then_some((condition, then == self.passed))
    }

    /// The operands, if it passes when one is below the other.
    pub fn index_and_len(&self) -> Option<(Value<'c>, Value<'c>)> {
        index_and_len(self.condition.as_instruction()?, self.passes_if)
    }

    /// Whether its failure asks for the other version, by a call of `give_up`.
    pub fn gives_up(&self) -> bool {
        self.failed.instructions().into_iter().any(|instruction| intrinsics::is(instruction, "give_up"))
    }
}
