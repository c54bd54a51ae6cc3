//! A module: its symbols, and the operations on it as a whole.

use super::context::{Target, create_machine};
use super::ffi::{self, Ref};
use super::{Context, Function, Symbol, Type, Value, Variable, c_string, list, take_buffer, take_message};
use std::ffi::CStr;
use std::fmt;
use std::ptr::{null, null_mut};

pub struct Module<'c> {
    context: &'c Context,
    raw: Ref,
}

impl<'c> Module<'c> {
    pub(super) fn retargeted(context: &'c Context, raw: Ref) -> Self {
        llvm!(LLVMSetTarget(raw, context.triple.as_ptr()));
        llvm!(LLVMSetModuleDataLayout(raw, context.layout));
        llvm!(LLVMSetModuleInlineAsm2(raw, c"".as_ptr(), 0));
        Self { context, raw }
    }

    pub fn context(&self) -> &'c Context {
        self.context
    }

    fn symbol(&self, raw: Ref) -> Symbol<'c> {
        Symbol(Value::new(self.context, raw))
    }

    pub fn functions(&self) -> Vec<Function<'c>> {
        list(llvm!(LLVMGetFirstFunction(self.raw)), ffi::LLVMGetNextFunction, |raw| Function(self.symbol(raw)))
    }

    pub fn variables(&self) -> Vec<Variable<'c>> {
        list(llvm!(LLVMGetFirstGlobal(self.raw)), ffi::LLVMGetNextGlobal, |raw| Variable(self.symbol(raw)))
    }

    /// Functions, then variables.
    pub fn symbols(&self) -> Vec<Symbol<'c>> {
        let functions = self.functions().into_iter().map(|function| *function);
        functions.chain(self.variables().into_iter().map(|variable| *variable)).collect()
    }

    /// Each alias, and what it stands for.
    pub fn aliases(&self) -> Vec<(Symbol<'c>, Value<'c>)> {
        list(llvm!(LLVMGetFirstGlobalAlias(self.raw)), ffi::LLVMGetNextGlobalAlias, |raw| {
            (self.symbol(raw), Value::new(self.context, llvm!(LLVMAliasGetAliasee(raw))))
        })
    }

    pub fn function(&self, name: &str) -> Option<Function<'c>> {
        let raw = llvm!(LLVMGetNamedFunction(self.raw, c_string(name).as_ptr()));
        (!raw.is_null()).then(|| Function(self.symbol(raw)))
    }

    pub fn variable(&self, name: &str) -> Option<Variable<'c>> {
        let raw = llvm!(LLVMGetNamedGlobal(self.raw, c_string(name).as_ptr()));
        (!raw.is_null()).then(|| Variable(self.symbol(raw)))
    }

    /// The function, variable or alias with this name.
    pub fn symbol_named(&self, name: &str) -> Option<Symbol<'c>> {
        let (start, len) = (name.as_ptr(), name.len());
        let alias = || Some(llvm!(LLVMGetNamedGlobalAlias(self.raw, start, len))).filter(|raw| !raw.is_null());
        let function = self.function(name).map(|function| *function);
        function.or_else(|| self.variable(name).map(|variable| *variable)).or_else(|| Some(self.symbol(alias()?)))
    }

    /// The function with this name, which is declared if it is new.
    pub fn declare(&self, name: &str, signature: Type<'c>) -> Function<'c> {
        self.function(name).unwrap_or_else(|| self.add_function(name, signature))
    }

    /// Declares a function. It gets a suffix if the name is taken.
    pub fn add_function(&self, name: &str, signature: Type<'c>) -> Function<'c> {
        Function(self.symbol(llvm!(LLVMAddFunction(self.raw, c_string(name).as_ptr(), signature.raw))))
    }

    /// An internal variable in this address space, with no name and no first value.
    pub fn add_variable(&self, ty: Type<'c>, space: u32) -> Variable<'c> {
        let variable = Variable(self.symbol(llvm!(LLVMAddGlobalInAddressSpace(self.raw, ty.raw, c"".as_ptr(), space))));
        variable.set_initializer(Some(Value::new(self.context, llvm!(LLVMGetUndef(ty.raw)))));
        variable.set_linkage(super::Linkage::Internal);
        variable
    }

    /// Moves the contents of `other` here. Its internal and link-once symbols come only if something needs them.
    pub fn link(&self, other: Module<'c>) -> Result<(), String> {
        let other = std::mem::ManuallyDrop::new(other);
        self.context.check(llvm!(LLVMLinkModules2(self.raw, other.raw)) != 0, String::new)
    }

    /// Runs passes, named as for `opt -passes`.
    pub fn run(&self, passes: &str) -> Result<(), String> {
        self.run_for(None, self.context.machine, passes, true)
    }

    /// Runs a standard pipeline that neither unrolls nor peels a loop.
    pub fn run_without_unrolling(&self, passes: &str) -> Result<(), String> {
        self.run_for(None, self.context.machine, passes, false)
    }

    /// Runs passes that know nothing of the target, and so are not held back by it.
    pub fn run_without_target(&self, passes: &str) -> Result<(), String> {
        self.run_for(None, null_mut(), passes, true)
    }

    /// Runs function passes on one function.
    pub fn run_on(&self, function: Function<'c>, passes: &str) -> Result<(), String> {
        self.run_for(Some(function), self.context.machine, passes, true)
    }

    fn run_for(&self, function: Option<Function<'c>>, machine: Ref, passes: &str, unrolls: bool) -> Result<(), String> {
        let options = llvm!(LLVMCreatePassBuilderOptions());
        llvm!(LLVMPassBuilderOptionsSetLoopUnrolling(options, unrolls.into()));
        let passes = c_string(passes);
        let error = match function {
            Some(function) => llvm!(LLVMRunPassesOnFunction(function.raw, passes.as_ptr(), machine, options)),
            None => llvm!(LLVMRunPasses(self.raw, passes.as_ptr(), machine, options)),
        };
        llvm!(LLVMDisposePassBuilderOptions(options));
        self.context.check(!error.is_null(), || {
            let message = llvm!(LLVMGetErrorMessage(error));
            // SAFETY: an error's message is never null, ends in NUL, and is freed only below.
            let text = unsafe { CStr::from_ptr(message) }.to_string_lossy().into_owned();
            llvm!(LLVMDisposeErrorMessage(message));
            text
        })
    }

    pub fn verify(&self) -> Result<(), String> {
        const RETURN_STATUS: u32 = 2;
        let mut error = null();
        let failed = llvm!(LLVMVerifyModule(self.raw, RETURN_STATUS, &mut error)) != 0;
        let message = take_message(error);
        self.context.check(failed, || message)
    }

    pub fn strip_debug_info(&self) {
        llvm!(LLVMStripModuleDebugInfo(self.raw));
    }

    /// Takes the metadata of this kind off every instruction.
    pub fn remove_instruction_metadata(&self, kind: &str) {
        let kind = llvm!(LLVMGetMDKindIDInContext(self.context.raw, kind.as_ptr(), kind.len() as u32));
        for instruction in self.functions().into_iter().flat_map(Function::instructions) {
            llvm!(LLVMSetMetadata(instruction.raw, kind, null_mut()));
        }
    }

    pub fn to_bitcode(&self) -> Vec<u8> {
        take_buffer(llvm!(LLVMWriteBitcodeToMemoryBuffer(self.raw)))
    }

    /// Generates code, which leaves the module unfit for anything else. `target` may differ from the context's in its
    /// features.
    pub fn into_assembly(self, target: &Target) -> Result<String, String> {
        const ASSEMBLY: u32 = 0;
        let (machine, mut error, mut out) = (create_machine(target), null(), null_mut());
        let failed = llvm!(LLVMTargetMachineEmitToMemoryBuffer(machine, self.raw, ASSEMBLY, &mut error, &mut out)) != 0;
        llvm!(LLVMDisposeTargetMachine(machine));
        self.context.check(failed, || take_message(error))?;
        String::from_utf8(take_buffer(out)).map_err(|error| error.to_string())
    }
}

impl Clone for Module<'_> {
    fn clone(&self) -> Self {
        Self { context: self.context, raw: llvm!(LLVMCloneModule(self.raw)) }
    }
}

impl fmt::Display for Module<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&take_message(llvm!(LLVMPrintModuleToString(self.raw))))
    }
}

impl Drop for Module<'_> {
    fn drop(&mut self) {
        llvm!(LLVMDisposeModule(self.raw));
    }
}
