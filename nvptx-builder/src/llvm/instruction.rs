//! Basic blocks and instructions.

use super::symbol::{ITSELF, attribute_kind};
use super::{Function, Opcode, Symbol, Type, Value, ffi, list};
use std::ops::Deref;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ordering {
    NotAtomic = 0,
    Relaxed = 2,
    Acquire = 4,
    Release = 5,
    AcqRel = 6,
    SeqCst = 7,
}

/// A set of fast-math flags.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FastMath(u32);

impl FastMath {
    /// `reassoc nsz arcp contract afn`: all but `nnan` and `ninf`.
    pub const KEEPING_NAN_AND_INFINITY: Self = Self(0b111_1001);
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Block<'c>(pub(super) Value<'c>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Instruction<'c>(pub(super) Value<'c>);

impl<'c> Block<'c> {
    pub fn function(self) -> Function<'c> {
        Function(Symbol(self.0.wrap(llvm!(LLVMGetBasicBlockParent(self.0.raw)))))
    }

    pub fn instructions(self) -> Vec<Instruction<'c>> {
        let first = llvm!(LLVMGetFirstInstruction(self.0.raw));
        list(first, ffi::LLVMGetNextInstruction, |raw| Instruction(self.0.wrap(raw)))
    }

    /// The last instruction of a finished block.
    pub fn terminator(self) -> Instruction<'c> {
        let raw = llvm!(LLVMGetBasicBlockTerminator(self.0.raw));
        assert!(!raw.is_null());
        Instruction(self.0.wrap(raw))
    }

    pub fn successors(self) -> Vec<Block<'c>> {
        let last = self.terminator().raw;
        (0..llvm!(LLVMGetNumSuccessors(last))).map(|k| Block(self.0.wrap(llvm!(LLVMGetSuccessor(last, k))))).collect()
    }
}

impl<'c> Instruction<'c> {
    pub fn value(self) -> Value<'c> {
        self.0
    }

    pub fn opcode(self) -> Opcode {
        let code = llvm!(LLVMGetInstructionOpcode(self.raw));
        Opcode::from_code(code).unwrap_or_else(|| {
            self.context.report(format!("an instruction has the unknown opcode {code}"));
            Opcode::Unknown
        })
    }

    pub fn block(self) -> Block<'c> {
        Block(self.wrap(llvm!(LLVMGetInstructionParent(self.raw))))
    }

    pub fn function(self) -> Function<'c> {
        self.block().function()
    }

    /// The one after it in its block.
    pub fn next(self) -> Option<Self> {
        let raw = llvm!(LLVMGetNextInstruction(self.raw));
        (!raw.is_null()).then(|| Self(self.wrap(raw)))
    }

    pub fn set_operand(self, index: u32, value: Value<'c>) {
        assert!(self.operand(index).ty() == value.ty());
        llvm!(LLVMSetOperand(self.raw, index, value.raw));
    }

    pub fn erase(self) {
        assert!(!self.is_used());
        llvm!(LLVMInstructionEraseFromParent(self.raw));
    }

    /// Points its uses at `new`, and erases it.
    pub fn replace_with(self, new: Value<'c>) {
        self.replace_uses_with(new);
        self.erase();
    }

    /// What a call calls: a function, a pointer or inline assembly.
    pub fn called(self) -> Option<Value<'c>> {
        let is_call = matches!(self.opcode(), Opcode::Call | Opcode::Invoke | Opcode::CallBr);
        is_call.then(|| self.wrap(llvm!(LLVMGetCalledValue(self.raw))))
    }

    /// What a direct call calls.
    pub fn callee(self) -> Option<Function<'c>> {
        self.called()?.as_function()
    }

    /// The name of the intrinsic of LLVM's that it calls, with no `llvm.` and no types: `smax`, or `ssub.sat`.
    pub fn intrinsic(self) -> Option<String> {
        let symbol = self.callee()?.name();
        let words =
            symbol.strip_prefix("llvm.")?.split('.').take_while(|word| !word.contains(|c: char| c.is_ascii_digit()));
        Some(words.collect::<Vec<_>>().join("."))
    }

    /// Where a load or a store goes.
    pub fn address(self) -> Option<Value<'c>> {
        match self.opcode() {
            Opcode::Load => Some(self.operand(0)),
            Opcode::Store => Some(self.operand(1)),
            _ => None,
        }
    }

    /// A call's arguments.
    pub fn arguments(self) -> Vec<Value<'c>> {
        assert!(self.called().is_some());
        (0..llvm!(LLVMGetNumArgOperands(self.raw))).map(|index| self.operand(index)).collect()
    }

    pub fn add_call_attribute(self, name: &str) {
        assert!(self.called().is_some());
        let attribute = llvm!(LLVMCreateEnumAttribute(self.context.raw, attribute_kind(name), 0));
        llvm!(LLVMAddCallSiteAttribute(self.raw, ITSELF, attribute));
    }

    pub fn remove_call_attribute(self, name: &str) {
        assert!(self.called().is_some());
        llvm!(LLVMRemoveCallSiteEnumAttribute(self.raw, ITSELF, attribute_kind(name)));
    }

    /// What a `getelementptr` adds, if it counts a constant number of bytes. The optimiser rewrites others so.
    pub fn constant_byte_offset(self) -> Option<u64> {
        assert!(self.opcode() == Opcode::GetElementPtr);
        let unit = self.context.wrap_type(llvm!(LLVMGetGEPSourceElementType(self.raw)));
        let [_, offset] = self.operands()[..] else { return None };
        offset.as_integer().filter(|_| unit == self.context.integer(8) && offset.ty() == self.context.integer(64))
    }

    /// The bytes that a `getelementptr` moves for each unit of its index, if it has just one.
    pub fn stride(self) -> Option<u64> {
        assert!(self.opcode() == Opcode::GetElementPtr);
        (self.operands().len() == 2)
            .then(|| self.context.wrap_type(llvm!(LLVMGetGEPSourceElementType(self.raw))).size())
    }

    /// What an `alloca` makes room for.
    pub fn allocated_type(self) -> Option<Type<'c>> {
        (self.opcode() == Opcode::Alloca).then(|| self.context.wrap_type(llvm!(LLVMGetAllocatedType(self.raw))))
    }

    /// The alignment of an `alloca`, load or store, in bytes.
    pub fn alignment(self) -> u32 {
        assert!(matches!(self.opcode(), Opcode::Alloca | Opcode::Load | Opcode::Store));
        llvm!(LLVMGetAlignment(self.raw))
    }

    /// For an `alloca`, load or store.
    pub fn set_alignment(self, bytes: u32) {
        assert!(matches!(self.opcode(), Opcode::Alloca | Opcode::Load | Opcode::Store));
        llvm!(LLVMSetAlignment(self.raw, bytes));
    }

    /// Does nothing to an instruction that cannot have such flags.
    pub fn add_fast_math(self, flags: FastMath) {
        if llvm!(LLVMCanValueUseFastMathFlags(self.raw)) != 0 {
            llvm!(LLVMSetFastMathFlags(self.raw, ffi::LLVMGetFastMathFlags(self.raw) | flags.0));
        }
    }

    /// Whether it has any of these flags.
    pub fn is_relaxed(self) -> bool {
        llvm!(LLVMCanValueUseFastMathFlags(self.raw)) != 0 && llvm!(LLVMGetFastMathFlags(self.raw)) != 0
    }

    pub fn has_fast_math(self, flags: FastMath) -> bool {
        llvm!(LLVMCanValueUseFastMathFlags(self.raw)) != 0 && llvm!(LLVMGetFastMathFlags(self.raw)) & flags.0 == flags.0
    }

    pub fn is_atomic(self) -> bool {
        llvm!(LLVMIsAtomic(self.raw)) != 0
    }

    /// The ordering of a load, store, fence or `atomicrmw`, or one that covers both of a `cmpxchg`'s.
    pub fn ordering(self) -> Ordering {
        if self.opcode() == Opcode::AtomicCmpXchg {
            return self.exchange_ordering();
        }
        assert!(matches!(self.opcode(), Opcode::Load | Opcode::Store | Opcode::Fence | Opcode::AtomicRmw));
        match llvm!(LLVMGetOrdering(self.raw)) {
            0 => Ordering::NotAtomic,
            1 | 2 => Ordering::Relaxed,
            4 => Ordering::Acquire,
            5 => Ordering::Release,
            6 => Ordering::AcqRel,
            7 => Ordering::SeqCst,
            code => {
                self.context.report(format!("an instruction has the unknown ordering {code}"));
                Ordering::SeqCst
            }
        }
    }

    pub fn set_ordering(self, ordering: Ordering) {
        assert!(matches!(self.opcode(), Opcode::Load | Opcode::Store | Opcode::Fence | Opcode::AtomicRmw));
        llvm!(LLVMSetOrdering(self.raw, ordering as u32));
    }

    /// Whether it is atomic only with respect to its own thread, as `compiler_fence` is.
    pub fn is_single_threaded(self) -> bool {
        self.is_atomic() && llvm!(LLVMIsAtomicSingleThread(self.raw)) != 0
    }

    /// Sets the `syncscope` of an atomic instruction.
    pub fn set_scope(self, scope: &str) {
        assert!(self.is_atomic());
        let scope = llvm!(LLVMGetSyncScopeID(self.context.raw, scope.as_ptr(), scope.len()));
        llvm!(LLVMSetAtomicSyncScopeID(self.raw, scope));
    }
}

impl<'c> Deref for Instruction<'c> {
    type Target = Value<'c>;
    fn deref(&self) -> &Value<'c> {
        &self.0
    }
}
