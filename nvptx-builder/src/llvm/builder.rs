//! Inserts instructions. What needs control flow is better written as textual IR, and called.

use super::ffi::{Ref, Text};
use super::symbol::{ITSELF, attribute_kind};
use super::{Block, Context, Function, Instruction, Opcode, Ordering, Type, TypeKind, Value};

const UNNAMED: Text = c"".as_ptr();

/// A comparison of integers or pointers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Predicate {
    Equal = 32,
    NotEqual = 33,
    UnsignedGreater = 34,
    UnsignedAtLeast = 35,
    UnsignedLess = 36,
    UnsignedAtMost = 37,
    SignedGreater = 38,
    SignedAtLeast = 39,
    SignedLess = 40,
    SignedAtMost = 41,
}

pub struct Builder<'c> {
    context: &'c Context,
    pub(super) raw: Ref,
}

impl<'c> Builder<'c> {
    fn new(context: &'c Context) -> Self {
        Self { context, raw: llvm!(LLVMCreateBuilderInContext(context.raw)) }
    }

    /// What it inserts gets the source position of `instruction`.
    pub fn before(instruction: Instruction<'c>) -> Self {
        let builder = Self::new(instruction.context);
        llvm!(LLVMPositionBuilderBefore(builder.raw, instruction.raw));
        builder
    }

    pub fn at_end(block: Block<'c>) -> Self {
        let builder = Self::new(block.0.context);
        llvm!(LLVMPositionBuilderAtEnd(builder.raw, block.0.raw));
        builder
    }

    fn wrap(&self, raw: Ref) -> Value<'c> {
        Value::new(self.context, raw)
    }

    pub fn call(&self, callee: Function<'c>, arguments: &[Value<'c>]) -> Value<'c> {
        let (parameters, count) = (callee.parameters(), arguments.len() as u32);
        let fit = parameters.iter().map(|value| value.ty()).eq(arguments.iter().map(|value| value.ty()));
        assert!(fit, "wrong arguments for `{}`", callee.name());
        let arguments: Vec<Ref> = arguments.iter().map(|value| value.raw).collect();
        self.wrap(llvm!(LLVMBuildCall2(
            self.raw,
            callee.value_type().raw,
            callee.raw,
            arguments.as_ptr(),
            count,
            UNNAMED
        )))
    }

    /// Inline assembly with no effects, whose result has the type of its one operand.
    pub fn pure_assembly(&self, text: &str, constraints: &str, operand: Value<'c>) -> Value<'c> {
        let ty = operand.ty().function(&[operand.ty()]).raw;
        let code =
            llvm!(LLVMGetInlineAsm(ty, text.as_ptr(), text.len(), constraints.as_ptr(), constraints.len(), 0, 0, 0, 0));
        let call = llvm!(LLVMBuildCall2(self.raw, ty, code, &operand.raw, 1, UNNAMED));
        // For `memory`, 0 means none.
        for name in ["memory", "nounwind", "willreturn"] {
            let attribute = llvm!(LLVMCreateEnumAttribute(self.context.raw, attribute_kind(name), 0));
            llvm!(LLVMAddCallSiteAttribute(call, ITSELF, attribute));
        }
        self.wrap(call)
    }

    pub fn binary(&self, opcode: Opcode, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        self.wrap(llvm!(LLVMBuildBinOp(self.raw, opcode as u32, left.raw, right.raw, UNNAMED)))
    }

    pub fn negate_float(&self, value: Value<'c>) -> Value<'c> {
        self.wrap(llvm!(LLVMBuildFNeg(self.raw, value.raw, UNNAMED)))
    }

    /// Does nothing to a value that has the type already.
    pub fn cast(&self, opcode: Opcode, value: Value<'c>, to: Type<'c>) -> Value<'c> {
        self.wrap(llvm!(LLVMBuildCast(self.raw, opcode as u32, value.raw, to.raw, UNNAMED)))
    }

    pub fn compare(&self, predicate: Predicate, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        self.wrap(llvm!(LLVMBuildICmp(self.raw, predicate as u32, left.raw, right.raw, UNNAMED)))
    }

    pub fn select(&self, condition: Value<'c>, then: Value<'c>, otherwise: Value<'c>) -> Value<'c> {
        self.wrap(llvm!(LLVMBuildSelect(self.raw, condition.raw, then.raw, otherwise.raw, UNNAMED)))
    }

    pub fn alloca(&self, ty: Type<'c>) -> Value<'c> {
        self.wrap(llvm!(LLVMBuildAlloca(self.raw, ty.raw, UNNAMED)))
    }

    /// A load that counts on the alignment of `ty`.
    pub fn load(&self, ty: Type<'c>, pointer: Value<'c>) -> Value<'c> {
        self.wrap(llvm!(LLVMBuildLoad2(self.raw, ty.raw, pointer.raw, UNNAMED)))
    }

    /// A store that counts on the alignment of the value's type.
    pub fn store(&self, value: Value<'c>, pointer: Value<'c>) -> Instruction<'c> {
        Instruction(self.wrap(llvm!(LLVMBuildStore(self.raw, value.raw, pointer.raw))))
    }

    pub fn offset(&self, pointer: Value<'c>, bytes: u64) -> Value<'c> {
        self.element(self.context.integer(8), pointer, self.context.integer(64).constant(bytes))
    }

    /// The address of an element of type `ty`, counted from `first`.
    pub fn element(&self, ty: Type<'c>, first: Value<'c>, index: Value<'c>) -> Value<'c> {
        self.wrap(llvm!(LLVMBuildGEP2(self.raw, ty.raw, first.raw, &index.raw, 1, UNNAMED)))
    }

    pub fn lane(&self, vector: Value<'c>, lane: u32) -> Value<'c> {
        let index = self.context.integer(32).constant(lane.into());
        self.wrap(llvm!(LLVMBuildExtractElement(self.raw, vector.raw, index.raw, UNNAMED)))
    }

    pub fn with_lane(&self, vector: Value<'c>, lane: u32, value: Value<'c>) -> Value<'c> {
        let index = self.context.integer(32).constant(lane.into());
        self.wrap(llvm!(LLVMBuildInsertElement(self.raw, vector.raw, value.raw, index.raw, UNNAMED)))
    }

    /// Inserts a copy of `instruction` with other operands, and with no source position.
    pub fn copy(&self, instruction: Instruction<'c>, operands: &[Value<'c>]) -> Instruction<'c> {
        let copy = Instruction(self.wrap(llvm!(LLVMInstructionClone(instruction.raw))));
        llvm!(LLVMInstructionSetDebugLoc(copy.raw, std::ptr::null_mut()));
        llvm!(LLVMInsertIntoBuilder(self.raw, copy.raw));
        (0..).zip(operands).for_each(|(index, operand)| copy.set_operand(index, *operand));
        copy
    }

    /// Moves here an `instruction` other than the one that this builder stands before.
    pub fn take(&self, instruction: Instruction<'c>) {
        llvm!(LLVMInstructionRemoveFromParent(instruction.raw));
        llvm!(LLVMInsertIntoBuilder(self.raw, instruction.raw));
    }

    /// Returns `result`, or nothing if its type is `void`.
    pub fn leave(&self, result: Value<'c>) {
        match result.ty().kind() {
            TypeKind::Void => llvm!(LLVMBuildRetVoid(self.raw)),
            _ => llvm!(LLVMBuildRet(self.raw, result.raw)),
        };
    }

    pub fn unreachable(&self) -> Instruction<'c> {
        Instruction(self.wrap(llvm!(LLVMBuildUnreachable(self.raw))))
    }

    pub fn fence(&self, ordering: Ordering, scope: &str) {
        let scope = llvm!(LLVMGetSyncScopeID(self.context.raw, scope.as_ptr(), scope.len()));
        llvm!(LLVMBuildFenceSyncScope(self.raw, ordering as u32, scope, UNNAMED));
    }
}

impl Drop for Builder<'_> {
    fn drop(&mut self) {
        llvm!(LLVMDisposeBuilder(self.raw));
    }
}
