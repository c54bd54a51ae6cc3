//! Functions and global variables.

use super::{Block, Instruction, Type, Value, demangle, ffi, list};
use std::ops::Deref;
use std::ptr::null_mut;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    External = 0,
    /// Linked only if something needs it, and dropped when nothing does.
    OnDemand = 3,
    Internal = 8,
}

/// A function, variable or alias.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Symbol<'c>(pub(super) Value<'c>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Function<'c>(pub(super) Symbol<'c>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Variable<'c>(pub(super) Symbol<'c>);

impl<'c> Symbol<'c> {
    pub fn value(self) -> Value<'c> {
        self.0
    }

    /// The Rust path that its name [demangles](demangle) to.
    pub fn path(self) -> String {
        demangle(&self.name())
    }

    pub fn is_declaration(self) -> bool {
        llvm!(LLVMIsDeclaration(self.raw)) != 0
    }

    /// Whether other modules cannot name it.
    pub fn is_local(self) -> bool {
        const PRIVATE: u32 = 9;
        [Linkage::Internal as u32, PRIVATE].contains(&llvm!(LLVMGetLinkage(self.raw)))
    }

    /// Whether rustc lets other crates refer to this definition.
    pub fn is_exported(self) -> bool {
        !self.is_local() && llvm!(LLVMGetVisibility(self.raw)) == 0
    }

    /// Also takes away what only the host's linker understands: visibility, comdat and section.
    pub fn set_linkage(self, linkage: Linkage) {
        llvm!(LLVMSetVisibility(self.raw, 0));
        llvm!(LLVMSetLinkage(self.raw, linkage as u32));
        if self.as_function().is_some() || self.as_variable().is_some() {
            llvm!(LLVMSetComdat(self.raw, null_mut()));
            llvm!(LLVMSetSection(self.raw, c"".as_ptr()));
        }
    }

    /// A function's signature, or the type of a variable's contents.
    pub fn value_type(self) -> Type<'c> {
        self.context.wrap_type(llvm!(LLVMGlobalGetValueType(self.raw)))
    }
}

/// The attribute index of a function or call itself, as opposed to its parameters.
pub(super) const ITSELF: u32 = u32::MAX;

pub(super) fn attribute_kind(name: &str) -> u32 {
    let kind = llvm!(LLVMGetEnumAttributeKindForName(name.as_ptr(), name.len()));
    assert_ne!(kind, 0, "LLVM has no attribute `{name}`");
    kind
}

impl<'c> Function<'c> {
    /// The function of its module with this name, which is declared if it is new.
    pub fn declare_beside(self, name: &str, signature: Type<'c>) -> Self {
        let (module, name) = (llvm!(LLVMGetGlobalParent(self.raw)), super::c_string(name));
        let known = llvm!(LLVMGetNamedFunction(module, name.as_ptr()));
        let raw = if known.is_null() { llvm!(LLVMAddFunction(module, name.as_ptr(), signature.raw)) } else { known };
        Self(Symbol(self.wrap(raw)))
    }

    pub fn is_intrinsic(self) -> bool {
        self.name().starts_with("llvm.")
    }

    pub fn result_type(self) -> Type<'c> {
        self.context.wrap_type(llvm!(LLVMGetReturnType(self.value_type().raw)))
    }

    pub fn parameters(self) -> Vec<Value<'c>> {
        (0..llvm!(LLVMCountParams(self.raw))).map(|index| self.wrap(llvm!(LLVMGetParam(self.raw, index)))).collect()
    }

    /// The alignment of each parameter that is a copy in memory.
    pub fn by_value_alignments(self) -> Vec<u64> {
        let attribute = |index, name| llvm!(LLVMGetEnumAttributeAtIndex(self.raw, index, attribute_kind(name)));
        let copies = (1..=llvm!(LLVMCountParams(self.raw))).filter(|&index| !attribute(index, "byval").is_null());
        let alignments = copies.map(|index| attribute(index, "align")).filter(|alignment| !alignment.is_null());
        alignments.map(|alignment| llvm!(LLVMGetEnumAttributeValue(alignment))).collect()
    }

    pub fn blocks(self) -> Vec<Block<'c>> {
        list(llvm!(LLVMGetFirstBasicBlock(self.raw)), ffi::LLVMGetNextBasicBlock, |raw| Block(self.wrap(raw)))
    }

    pub fn append_block(self) -> Block<'c> {
        Block(self.wrap(llvm!(LLVMAppendBasicBlockInContext(self.context.raw, self.raw, c"".as_ptr()))))
    }

    pub fn instructions(self) -> Vec<Instruction<'c>> {
        let mut instructions = Vec::new();
        self.blocks().into_iter().for_each(|block| instructions.append(&mut block.instructions()));
        instructions
    }

    /// Whether it has a use other than a direct call.
    pub fn is_pointed_to(self) -> bool {
        self.users().len() > self.calls().len()
    }

    /// The direct calls of this function.
    pub fn calls(self) -> Vec<Instruction<'c>> {
        let mut calls: Vec<_> = self.users().into_iter().filter_map(Value::as_instruction).collect();
        calls.retain(|user| user.callee() == Some(self));
        calls.dedup();
        calls
    }

    /// What it calls directly, once for each call.
    pub fn callees(self) -> Vec<Function<'c>> {
        self.instructions().into_iter().filter_map(Instruction::callee).collect()
    }

    pub fn has_attribute(self, name: &str) -> bool {
        !llvm!(LLVMGetEnumAttributeAtIndex(self.raw, ITSELF, attribute_kind(name))).is_null()
    }

    pub fn add_attribute(self, name: &str) {
        let attribute = llvm!(LLVMCreateEnumAttribute(self.context.raw, attribute_kind(name), 0));
        llvm!(LLVMAddAttributeAtIndex(self.raw, ITSELF, attribute));
    }

    pub fn remove_attribute(self, name: &str) {
        llvm!(LLVMRemoveEnumAttributeAtIndex(self.raw, ITSELF, attribute_kind(name)));
    }

    pub fn has_parameter_attribute(self, position: usize, name: &str) -> bool {
        !llvm!(LLVMGetEnumAttributeAtIndex(self.raw, position as u32 + 1, attribute_kind(name))).is_null()
    }

    /// Whether what a parameter points to stays the same. `readonly` alone rules out only writes through that one.
    pub fn is_unchanging_parameter(self, position: usize) -> bool {
        ["noalias", "readonly"].into_iter().all(|name| self.has_parameter_attribute(position, name))
    }

    /// Its direct calls lose it too.
    pub fn remove_parameter_attribute(self, position: usize, name: &str) {
        let (index, kind) = (position as u32 + 1, attribute_kind(name));
        llvm!(LLVMRemoveEnumAttributeAtIndex(self.raw, index, kind));
        self.calls().into_iter().for_each(|call| llvm!(LLVMRemoveCallSiteEnumAttribute(call.raw, index, kind)));
    }

    /// Makes its result depend on its arguments alone.
    pub fn touch_no_memory(self) {
        // For `memory`, 0 means none.
        ["memory", "nounwind", "willreturn"].into_iter().for_each(|name| self.add_attribute(name));
    }

    pub fn has_string_attribute(self, key: &str) -> bool {
        !llvm!(LLVMGetStringAttributeAtIndex(self.raw, ITSELF, key.as_ptr(), key.len() as u32)).is_null()
    }

    pub fn string_attribute(self, key: &str) -> Option<String> {
        let attribute = llvm!(LLVMGetStringAttributeAtIndex(self.raw, ITSELF, key.as_ptr(), key.len() as u32));
        (!attribute.is_null()).then(|| {
            let mut len = 0;
            let start = llvm!(LLVMGetStringAttributeValue(attribute, &mut len));
            super::copy_text(start, len as usize)
        })
    }

    pub fn add_string_attribute(self, key: &str, value: &str) {
        let (context, key_len, len) = (self.context.raw, key.len() as u32, value.len() as u32);
        let attribute = llvm!(LLVMCreateStringAttribute(context, key.as_ptr(), key_len, value.as_ptr(), len));
        llvm!(LLVMAddAttributeAtIndex(self.raw, ITSELF, attribute));
    }

    pub fn remove_string_attribute(self, key: &str) {
        llvm!(LLVMRemoveStringAttributeAtIndex(self.raw, ITSELF, key.as_ptr(), key.len() as u32));
    }

    /// Adds the attributes of `from` itself, and not those of its parameters.
    pub fn copy_attributes(self, from: Function<'c>) {
        let mut attributes = vec![null_mut(); llvm!(LLVMGetAttributeCountAtIndex(from.raw, ITSELF)) as usize];
        llvm!(LLVMGetAttributesAtIndex(from.raw, ITSELF, attributes.as_mut_ptr()));
        for attribute in attributes {
            llvm!(LLVMAddAttributeAtIndex(self.raw, ITSELF, attribute));
        }
    }

    pub fn remove_personality(self) {
        llvm!(LLVMSetPersonalityFn(self.raw, null_mut()));
    }

    /// Gives it the convention of `from`. A call with another convention than its callee's is undefined behaviour.
    pub fn copy_calling_convention(self, from: Function<'c>) {
        llvm!(LLVMSetFunctionCallConv(self.raw, ffi::LLVMGetFunctionCallConv(from.raw)));
    }

    /// Points its uses at `new`, and deletes it.
    pub fn replace_with(self, new: Function<'c>) {
        self.replace_uses_with(new.value());
        llvm!(LLVMDeleteFunction(self.raw));
    }
}

impl<'c> Variable<'c> {
    pub fn initializer(self) -> Option<Value<'c>> {
        let raw = llvm!(LLVMGetInitializer(self.raw));
        (!raw.is_null()).then(|| self.wrap(raw))
    }

    /// With `None` it becomes a declaration.
    pub fn set_initializer(self, value: Option<Value<'c>>) {
        assert!(value.is_none_or(|value| value.ty() == self.value_type()));
        llvm!(LLVMSetInitializer(self.raw, value.map_or(null_mut(), |value| value.raw)));
    }

    pub fn is_immutable(self) -> bool {
        llvm!(LLVMIsGlobalConstant(self.raw)) != 0
    }

    pub fn set_immutable(self) {
        llvm!(LLVMSetGlobalConstant(self.raw, 1));
    }

    pub fn is_thread_local(self) -> bool {
        llvm!(LLVMIsThreadLocal(self.raw)) != 0
    }

    /// Whether the optimiser may not look at its initializer.
    pub fn is_opaque(self) -> bool {
        llvm!(LLVMIsExternallyInitialized(self.raw)) != 0
    }

    pub fn set_opaque(self, opaque: bool) {
        llvm!(LLVMSetExternallyInitialized(self.raw, opaque.into()));
    }

    /// In bytes, or 0 if it has that of its type.
    pub fn alignment(self) -> u32 {
        llvm!(LLVMGetAlignment(self.raw))
    }

    pub fn set_alignment(self, bytes: u32) {
        llvm!(LLVMSetAlignment(self.raw, bytes));
    }

    /// Replaces it by an internal constant, which may have another type.
    pub fn redefine(self, contents: Value<'c>, alignment: u32) -> Self {
        let module = llvm!(LLVMGetGlobalParent(self.raw));
        let new = Self(Symbol(self.wrap(llvm!(LLVMAddGlobal(module, contents.ty().raw, c"".as_ptr())))));
        new.set_initializer(Some(contents));
        new.set_immutable();
        new.set_alignment(alignment);
        new.set_linkage(Linkage::Internal);
        self.replace_uses_with(new.value());
        self.delete();
        new
    }

    pub fn delete(self) {
        assert!(!self.is_used());
        llvm!(LLVMDeleteGlobal(self.raw));
    }
}

impl<'c> Deref for Symbol<'c> {
    type Target = Value<'c>;
    fn deref(&self) -> &Value<'c> {
        &self.0
    }
}

impl<'c> Deref for Function<'c> {
    type Target = Symbol<'c>;
    fn deref(&self) -> &Symbol<'c> {
        &self.0
    }
}

impl<'c> Deref for Variable<'c> {
    type Target = Symbol<'c>;
    fn deref(&self) -> &Symbol<'c> {
        &self.0
    }
}
