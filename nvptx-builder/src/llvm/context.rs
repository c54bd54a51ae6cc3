//! An LLVM context, with the target machine that its modules are compiled for.

use super::ffi::{self, Ref};
use super::{Module, take_message};
use std::cell::RefCell;
use std::ffi::CStr;
use std::ptr::{null, null_mut};

/// What modules are compiled for.
pub struct Target {
    /// As it stands in the names of `LLVMInitialize…Target` and its kin.
    pub back_end: &'static str,
    pub triple: &'static CStr,
    pub processor: &'static CStr,
    pub features: &'static CStr,
}

/// Finds LLVM in this process, and starts the target's back end. Everything else here needs it to have succeeded.
pub fn initialise(target: &Target) -> Result<(), String> {
    let started = ffi::load().map_err(String::from).and_then(|()| ffi::start_back_end(target.back_end));
    started.map_err(|function| format!("it has no `{function}`"))?;
    look_up(target).map(drop)
}

/// The version of the LLVM that [`initialise`] has found.
pub fn version() -> String {
    let (mut major, mut minor, mut patch) = (0, 0, 0);
    llvm!(LLVMGetVersion(&mut major, &mut minor, &mut patch));
    format!("{major}.{minor}.{patch}")
}

/// Sets one of `llc`'s options for the whole process, while no other thread is in LLVM. An unknown one is ignored.
pub fn set_option(option: &CStr) {
    let words = [c"offload".as_ptr(), option.as_ptr()];
    llvm!(LLVMParseCommandLineOptions(2, words.as_ptr(), c"".as_ptr()));
}

fn look_up(target: &Target) -> Result<Ref, String> {
    let (mut found, mut error) = (null_mut(), null());
    let failed = llvm!(LLVMGetTargetFromTriple(target.triple.as_ptr(), &mut found, &mut error)) != 0;
    if failed { Err(take_message(error)) } else { Ok(found) }
}

/// The caller disposes of it.
pub(super) fn create_machine(target: &Target) -> Ref {
    const AGGRESSIVE: u32 = 3;
    let back_end = look_up(target).expect("`initialise` has found the target");
    let (triple, processor, features) = (target.triple.as_ptr(), target.processor.as_ptr(), target.features.as_ptr());
    llvm!(LLVMCreateTargetMachine(back_end, triple, processor, features, AGGRESSIVE, 0, 0))
}

/// Owns modules, types and constants. Each thread has its own.
pub struct Context {
    pub(super) raw: Ref,
    pub(super) triple: &'static CStr,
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
    pub fn new(target: &Target) -> Self {
        let machine = create_machine(target);
        let (raw, layout) = (llvm!(LLVMContextCreate()), llvm!(LLVMCreateTargetDataLayout(machine)));
        let errors = Box::<RefCell<Vec<String>>>::default();
        llvm!(LLVMContextSetDiagnosticHandler(raw, collect_error, (&raw const *errors).cast_mut().cast()));
        // Unoptimised Rust names most of its values, and keeping those names apart slows every stage.
        llvm!(LLVMContextSetDiscardValueNames(raw, 1));
        Self { raw, triple: target.triple, machine, layout, errors }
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

    /// Makes the next [`check`](Self::check) fail. Each run of passes ends with one, as does the generation of code.
    pub(super) fn report(&self, error: String) {
        let mut errors = self.errors.borrow_mut();
        if !errors.contains(&error) {
            errors.push(error);
        }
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
