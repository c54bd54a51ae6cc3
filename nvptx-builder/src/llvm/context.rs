//! An LLVM context, with the NVPTX target machine that its modules are compiled for.

use super::ffi::{self, Ref};
use super::{Module, take_message};
use std::cell::RefCell;
use std::ffi::CStr;
use std::ptr::{null, null_mut};

pub(super) const TRIPLE: &CStr = c"nvptx64-nvidia-cuda";
/// The driver compiles PTX for any later GPU, and this version loads on drivers from r445.
const PROCESSOR: &CStr = c"sm_75";
const FEATURES: &CStr = c"+ptx70";

/// Finds LLVM in this process. Everything else here needs it to have succeeded.
pub fn initialise() -> Result<(), String> {
    ffi::load().map_err(|function| format!("it has no `{function}`"))?;
    llvm!(LLVMInitializeNVPTXTargetInfo());
    llvm!(LLVMInitializeNVPTXTarget());
    llvm!(LLVMInitializeNVPTXTargetMC());
    llvm!(LLVMInitializeNVPTXAsmPrinter());
    target().map(drop)
}

fn target() -> Result<Ref, String> {
    let (mut target, mut error) = (null_mut(), null());
    let failed = llvm!(LLVMGetTargetFromTriple(TRIPLE.as_ptr(), &mut target, &mut error)) != 0;
    if failed { Err(take_message(error)) } else { Ok(target) }
}

/// Owns modules, types and constants. Each thread has its own.
pub struct Context {
    pub(super) raw: Ref,
    pub(super) machine: Ref,
    pub(super) layout: Ref,
    /// LLVM reports some errors only to its handler, and carries on. Boxed, as the handler keeps the address.
    errors: Box<RefCell<Vec<String>>>,
}

unsafe extern "C" fn collect_error(diagnostic: Ref, errors: Ref) {
    const ERROR: u32 = 0;
    if llvm!(LLVMGetDiagInfoSeverity(diagnostic)) == ERROR {
        // SAFETY: this is the address of `Context::errors`, which outlives the context.
        let errors = unsafe { &*errors.cast::<RefCell<Vec<String>>>() };
        errors.borrow_mut().push(take_message(llvm!(LLVMGetDiagInfoDescription(diagnostic))));
    }
}

impl Context {
    pub fn new() -> Self {
        const AGGRESSIVE: u32 = 3;
        let target = target().expect("`initialise` has found the target");
        let (triple, processor, features) = (TRIPLE.as_ptr(), PROCESSOR.as_ptr(), FEATURES.as_ptr());
        let machine = llvm!(LLVMCreateTargetMachine(target, triple, processor, features, AGGRESSIVE, 0, 0));
        let (raw, layout) = (llvm!(LLVMContextCreate()), llvm!(LLVMCreateTargetDataLayout(machine)));
        let errors = Box::<RefCell<Vec<String>>>::default();
        llvm!(LLVMContextSetDiagnosticHandler(raw, collect_error, (&raw const *errors).cast_mut().cast()));
        // Unoptimised Rust names most of its values, and keeping those names apart slows every stage.
        llvm!(LLVMContextSetDiscardValueNames(raw, 1));
        Self { raw, machine, layout, errors }
    }

    /// Reads bitcode or textual IR, and retargets it.
    pub fn parse(&self, source: impl AsRef<[u8]>) -> Result<Module<'_>, String> {
        let (mut module, mut error) = (null_mut(), null());
        // Text refers to values by their names.
        llvm!(LLVMContextSetDiscardValueNames(self.raw, 0));
        let failed = llvm!(LLVMParseIRInContext(self.raw, buffer(source.as_ref()), &mut module, &mut error)) != 0;
        llvm!(LLVMContextSetDiscardValueNames(self.raw, 1));
        if failed { Err(take_message(error)) } else { Ok(Module::retargeted(self, module)) }
    }

    /// Reads the symbols of bitcode, and retargets it. A function's body is read only when it is linked.
    pub fn parse_lazily(&self, bitcode: &[u8]) -> Result<Module<'_>, String> {
        let mut module = null_mut();
        let failed = llvm!(LLVMGetBitcodeModuleInContext2(self.raw, buffer(bitcode), &mut module)) != 0;
        self.check(failed, String::new)?;
        Ok(Module::retargeted(self, module))
    }

    /// Fails if an operation did, or if LLVM has reported an error since the last check.
    pub(super) fn check(&self, failed: bool, message: impl FnOnce() -> String) -> Result<(), String> {
        let mut errors = self.errors.take();
        errors.extend(failed.then(message));
        errors.dedup();
        if errors.is_empty() { Ok(()) } else { Err(errors.join("\n").trim().to_owned()) }
    }
}

/// Whatever reads the buffer takes it over.
fn buffer(bytes: &[u8]) -> Ref {
    llvm!(LLVMCreateMemoryBufferWithMemoryRangeCopy(bytes.as_ptr(), bytes.len(), c"".as_ptr()))
}

impl Drop for Context {
    fn drop(&mut self) {
        llvm!(LLVMContextDispose(self.raw));
        llvm!(LLVMDisposeTargetData(self.layout));
        llvm!(LLVMDisposeTargetMachine(self.machine));
    }
}
