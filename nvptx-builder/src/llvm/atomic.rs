//! What an `atomicrmw` or a `cmpxchg` does, and the pair that the latter gives.

use super::{Builder, Instruction, Opcode, Ordering, Value};

/// What an `atomicrmw` does to an integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    Swap,
    Add,
    Sub,
    And,
    Nand,
    Or,
    Xor,
    Max,
    Min,
    UnsignedMax,
    UnsignedMin,
}

impl Instruction<'_> {
    /// The operation of an `atomicrmw`, if it is one that Rust has.
    pub fn update(self) -> Option<Update> {
        use Update::*;
        assert!(self.opcode() == Opcode::AtomicRmw);
        let by_code = [Swap, Add, Sub, And, Nand, Or, Xor, Max, Min, UnsignedMax, UnsignedMin];
        by_code.get(llvm!(LLVMGetAtomicRMWBinOp(self.raw)) as usize).copied()
    }

    pub(super) fn exchange_ordering(self) -> Ordering {
        use Ordering::*;
        let codes = [llvm!(LLVMGetCmpXchgSuccessOrdering(self.raw)), llvm!(LLVMGetCmpXchgFailureOrdering(self.raw))];
        let is_covered_by = |weaker: &[Ordering]| codes.iter().all(|code| weaker.iter().any(|it| *it as u32 == *code));
        let ladder: [&[_]; 4] =
            [&[Relaxed], &[Acquire, Relaxed], &[Release, Relaxed], &[AcqRel, Acquire, Release, Relaxed]];
        ladder.into_iter().find(|step| is_covered_by(step)).map_or(SeqCst, |step| step[0])
    }

    /// Forbids a `cmpxchg` to fail on the value that it expects.
    pub fn make_strong(self) {
        assert!(self.opcode() == Opcode::AtomicCmpXchg);
        llvm!(LLVMSetWeak(self.raw, 0));
    }
}

impl<'c> Builder<'c> {
    /// A field of a struct.
    pub fn field(&self, of: Value<'c>, index: u32) -> Value<'c> {
        of.wrap(llvm!(LLVMBuildExtractValue(self.raw, of.raw, index, c"".as_ptr())))
    }

    /// A struct with one field replaced.
    pub fn with_field(&self, of: Value<'c>, index: u32, value: Value<'c>) -> Value<'c> {
        of.wrap(llvm!(LLVMBuildInsertValue(self.raw, of.raw, value.raw, index, c"".as_ptr())))
    }
}
