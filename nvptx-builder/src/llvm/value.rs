//! What all values have in common, and how constants are read.

use super::ffi::{self, Ref};
use super::{Context, Function, Instruction, Symbol, Type, TypeKind, Variable};
use super::{copy_bytes, copy_text, list, take_message};
use std::fmt;
use std::hash::{Hash, Hasher};

#[derive(Clone, Copy)]
pub struct Value<'c> {
    pub(super) context: &'c Context,
    pub(super) raw: Ref,
}

impl<'c> Value<'c> {
    pub(super) fn new(context: &'c Context, raw: Ref) -> Self {
        Self { context, raw }
    }

    pub(super) fn wrap(self, raw: Ref) -> Self {
        Self::new(self.context, raw)
    }

    pub fn context(self) -> &'c Context {
        self.context
    }

    pub fn ty(self) -> Type<'c> {
        self.context.wrap_type(llvm!(LLVMTypeOf(self.raw)))
    }

    pub fn name(self) -> String {
        let mut len = 0;
        let start = llvm!(LLVMGetValueName2(self.raw, &mut len));
        copy_text(start, len)
    }

    /// A name that is taken gets a suffix.
    pub fn set_name(self, name: &str) {
        llvm!(LLVMSetValueName2(self.raw, name.as_ptr(), name.len()));
    }

    /// What uses it, once for each use. LLVM does not record those of numbers and other plain data.
    pub fn users(self) -> Vec<Value<'c>> {
        list(llvm!(LLVMGetFirstUse(self.raw)), ffi::LLVMGetNextUse, |used| self.wrap(llvm!(LLVMGetUser(used))))
    }

    pub fn is_used(self) -> bool {
        !llvm!(LLVMGetFirstUse(self.raw)).is_null()
    }

    pub fn replace_uses_with(self, new: Value<'c>) {
        assert!(self.ty() == new.ty(), "`{new}` cannot stand for `{self}`");
        llvm!(LLVMReplaceAllUsesWith(self.raw, new.raw));
    }

    fn operand_count(self) -> u32 {
        if llvm!(LLVMIsAUser(self.raw)).is_null() { 0 } else { llvm!(LLVMGetNumOperands(self.raw)) as u32 }
    }

    /// An instruction's operands, or a constant's elements.
    pub fn operands(self) -> Vec<Value<'c>> {
        (0..self.operand_count()).map(|index| self.wrap(llvm!(LLVMGetOperand(self.raw, index)))).collect()
    }

    pub fn operand(self, index: u32) -> Value<'c> {
        assert!(index < self.operand_count());
        self.wrap(llvm!(LLVMGetOperand(self.raw, index)))
    }

    pub fn as_instruction(self) -> Option<Instruction<'c>> {
        (!llvm!(LLVMIsAInstruction(self.raw)).is_null()).then_some(Instruction(self))
    }

    pub fn as_function(self) -> Option<Function<'c>> {
        (!llvm!(LLVMIsAFunction(self.raw)).is_null()).then_some(Function(Symbol(self)))
    }

    pub fn as_variable(self) -> Option<Variable<'c>> {
        (!llvm!(LLVMIsAGlobalVariable(self.raw)).is_null()).then_some(Variable(Symbol(self)))
    }

    /// Functions and variables count, as their addresses are constant.
    pub fn is_constant(self) -> bool {
        !llvm!(LLVMIsAConstant(self.raw)).is_null()
    }

    pub fn is_constant_expression(self) -> bool {
        !llvm!(LLVMIsAConstantExpr(self.raw)).is_null()
    }

    /// Whether it is a constant whose bits are all zero.
    pub fn is_zero(self) -> bool {
        llvm!(LLVMIsNull(self.raw)) != 0
    }

    /// The value of a constant integer of at most 64 bits, extended with zeros.
    pub fn as_integer(self) -> Option<u64> {
        let fits = matches!(self.ty().kind(), TypeKind::Integer(..=64));
        (fits && !llvm!(LLVMIsAConstantInt(self.raw)).is_null()).then(|| llvm!(LLVMConstIntGetZExtValue(self.raw)))
    }

    /// The contents of a constant that is all zero, an array of `i8`, or a struct of those with no padding.
    pub fn as_bytes(self) -> Option<Vec<u8>> {
        if self.is_zero() {
            return Some(vec![0; self.ty().size() as usize]);
        }
        if !llvm!(LLVMIsAConstantDataSequential(self.raw)).is_null() && llvm!(LLVMIsConstantString(self.raw)) != 0 {
            let mut len = 0;
            let start = llvm!(LLVMGetAsString(self.raw, &mut len));
            return Some(copy_bytes(start, len));
        }
        if !self.is_constant() || self.ty().kind() != TypeKind::Struct {
            return None;
        }
        let bytes = self.operands().into_iter().map(Value::as_bytes).collect::<Option<Vec<_>>>()?.concat();
        (bytes.len() as u64 == self.ty().size()).then_some(bytes)
    }

    /// The offset of each address of a function or variable in a constant.
    pub fn address_offsets(self) -> Vec<u64> {
        let (ty, is_symbol) = (self.ty(), self.as_function().is_some() || self.as_variable().is_some());
        if is_symbol {
            return vec![0];
        }
        let offset = |index: u32, element: Value| match ty.kind() {
            TypeKind::Struct => llvm!(LLVMOffsetOfElement(self.context.layout, ty.raw, index)),
            TypeKind::Array | TypeKind::Vector(_) => u64::from(index) * element.ty().size(),
            // An expression is an address if it is computed from one.
            _ => 0,
        };
        let each = (0..).zip(self.operands()).flat_map(|(index, element)| {
            element.address_offsets().into_iter().map(move |inside| offset(index, element) + inside)
        });
        each.collect()
    }

    /// The text of inline assembly.
    pub fn as_assembly(self) -> Option<String> {
        (!llvm!(LLVMIsAInlineAsm(self.raw)).is_null()).then(|| {
            let mut len = 0;
            let start = llvm!(LLVMGetInlineAsmAsmString(self.raw, &mut len));
            copy_text(start, len)
        })
    }
}

impl PartialEq for Value<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.raw == other.raw
    }
}

impl Eq for Value<'_> {}

impl Hash for Value<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.raw.hash(state);
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&take_message(llvm!(LLVMPrintValueToString(self.raw))))
    }
}
