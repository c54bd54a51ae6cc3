//! The functions of LLVM's C API, looked up in the copy that the running rustc has already loaded.
#![allow(non_snake_case, clippy::too_many_arguments)]

use libloading::os::unix::Library;
use std::ffi::{c_char, c_void};
use std::sync::OnceLock;

/// Any of the API's opaque references.
pub type Ref = *mut c_void;
pub type Text = *const c_char;
pub type Bool = i32;

static API: OnceLock<Api> = OnceLock::new();

macro_rules! api {
    ($($name:ident($($arg:ident: $type:ty),*) $(-> $result:ty)?;)*) => {
        struct Api {
            $($name: unsafe extern "C" fn($($type),*) $(-> $result)?,)*
        }

        /// Finds every function, or names the first that is missing.
        pub fn load() -> Result<(), &'static str> {
            let process = Library::this();
            // SAFETY: each type is that of the function's declaration in `llvm-c`, and rustc never unloads LLVM.
            let api = unsafe {
                Api { $($name: *process.get(stringify!($name).as_bytes()).map_err(|_| stringify!($name))?,)* }
            };
            API.get_or_init(|| api);
            Ok(())
        }

        $(/// # Safety
        /// The arguments must be what `llvm-c` asks of them: live handles of the right kinds, and valid pointers.
        pub unsafe fn $name($($arg: $type),*) $(-> $result)? {
            // SAFETY: `load` has found the function of this name and type, and the arguments are what it asks for.
            unsafe { (API.get().expect("LLVM is loaded").$name)($($arg),*) }
        })*
    };
}

/// Registers a back end with LLVM, or names the first of its functions that is missing.
pub fn start_back_end(name: &str) -> Result<(), String> {
    let process = Library::this();
    for component in ["TargetInfo", "Target", "TargetMC", "AsmPrinter"] {
        let function = format!("LLVMInitialize{name}{component}");
        // SAFETY: `llvm-c/Target.h` declares each of these as `void f(void)`, which may be called at any time.
        unsafe { process.get::<unsafe extern "C" fn()>(function.as_bytes()).map_err(|_| function.clone())?() };
    }
    Ok(())
}

api! {
    // Contexts, messages and buffers.
    LLVMGetVersion(major: *mut u32, minor: *mut u32, patch: *mut u32);
    LLVMContextCreate() -> Ref;
    LLVMContextSetDiscardValueNames(context: Ref, discard: Bool);
    LLVMContextDispose(context: Ref);
    LLVMContextSetDiagnosticHandler(context: Ref, handler: unsafe extern "C" fn(Ref, Ref), data: Ref);
    LLVMGetDiagInfoDescription(diagnostic: Ref) -> Text;
    LLVMGetDiagInfoSeverity(diagnostic: Ref) -> u32;
    LLVMDisposeMessage(message: Text);
    LLVMGetErrorMessage(error: Ref) -> Text;
    LLVMDisposeErrorMessage(message: Text);
    LLVMCreateMemoryBufferWithMemoryRangeCopy(start: *const u8, len: usize, name: Text) -> Ref;
    LLVMGetBufferStart(buffer: Ref) -> *const u8;
    LLVMGetBufferSize(buffer: Ref) -> usize;
    LLVMDisposeMemoryBuffer(buffer: Ref);

    // The target.
    LLVMParseCommandLineOptions(count: i32, words: *const Text, overview: Text);
    LLVMGetTargetFromTriple(triple: Text, target: *mut Ref, error: *mut Text) -> Bool;
    LLVMCreateTargetMachine(target: Ref, triple: Text, cpu: Text, features: Text, level: u32, reloc: u32, model: u32) -> Ref;
    LLVMDisposeTargetMachine(machine: Ref);
    LLVMCreateTargetDataLayout(machine: Ref) -> Ref;
    LLVMDisposeTargetData(layout: Ref);
    LLVMABISizeOfType(layout: Ref, ty: Ref) -> u64;
    LLVMOffsetOfElement(layout: Ref, ty: Ref, element: u32) -> u64;
    LLVMTargetMachineEmitToMemoryBuffer(machine: Ref, module: Ref, kind: u32, error: *mut Text, out: *mut Ref) -> Bool;
    LLVMCreatePassBuilderOptions() -> Ref;
    LLVMPassBuilderOptionsSetLoopUnrolling(options: Ref, unrolls: Bool);
    LLVMDisposePassBuilderOptions(options: Ref);
    LLVMRunPassesOnFunction(function: Ref, passes: Text, machine: Ref, options: Ref) -> Ref;
    LLVMRunPasses(module: Ref, passes: Text, machine: Ref, options: Ref) -> Ref;

    // Modules.
    LLVMParseIRInContext(context: Ref, buffer: Ref, module: *mut Ref, error: *mut Text) -> Bool;
    LLVMGetBitcodeModuleInContext2(context: Ref, buffer: Ref, module: *mut Ref) -> Bool;
    LLVMWriteBitcodeToMemoryBuffer(module: Ref) -> Ref;
    LLVMCloneModule(module: Ref) -> Ref;
    LLVMDisposeModule(module: Ref);
    LLVMLinkModules2(into: Ref, from: Ref) -> Bool;
    LLVMVerifyModule(module: Ref, action: u32, error: *mut Text) -> Bool;
    LLVMSetTarget(module: Ref, triple: Text);
    LLVMSetModuleDataLayout(module: Ref, layout: Ref);
    LLVMSetModuleInlineAsm2(module: Ref, text: Text, len: usize);
    LLVMStripModuleDebugInfo(module: Ref) -> Bool;
    LLVMPrintModuleToString(module: Ref) -> Text;
    LLVMGetFirstFunction(module: Ref) -> Ref;
    LLVMGetNextFunction(function: Ref) -> Ref;
    LLVMGetNamedFunction(module: Ref, name: Text) -> Ref;
    LLVMAddFunction(module: Ref, name: Text, ty: Ref) -> Ref;
    LLVMGetFirstGlobal(module: Ref) -> Ref;
    LLVMGetNextGlobal(variable: Ref) -> Ref;
    LLVMGetNamedGlobal(module: Ref, name: Text) -> Ref;
    LLVMAddGlobal(module: Ref, ty: Ref, name: Text) -> Ref;
    LLVMAddGlobalInAddressSpace(module: Ref, ty: Ref, name: Text, space: u32) -> Ref;
    LLVMGetFirstGlobalAlias(module: Ref) -> Ref;
    LLVMGetNamedGlobalAlias(module: Ref, name: *const u8, len: usize) -> Ref;
    LLVMGetNextGlobalAlias(alias: Ref) -> Ref;
    LLVMAliasGetAliasee(alias: Ref) -> Ref;

    // Types.
    LLVMVoidTypeInContext(context: Ref) -> Ref;
    LLVMIntTypeInContext(context: Ref, bits: u32) -> Ref;
    LLVMFloatTypeInContext(context: Ref) -> Ref;
    LLVMDoubleTypeInContext(context: Ref) -> Ref;
    LLVMPointerTypeInContext(context: Ref, space: u32) -> Ref;
    LLVMArrayType2(element: Ref, len: u64) -> Ref;
    LLVMFunctionType(result: Ref, parameters: *const Ref, count: u32, variadic: Bool) -> Ref;
    LLVMGetTypeKind(ty: Ref) -> u32;
    LLVMGetIntTypeWidth(ty: Ref) -> u32;
    LLVMGetElementType(ty: Ref) -> Ref;
    LLVMGetVectorSize(ty: Ref) -> u32;
    LLVMGetReturnType(ty: Ref) -> Ref;
    LLVMPrintTypeToString(ty: Ref) -> Text;

    // Values and constants.
    LLVMTypeOf(value: Ref) -> Ref;
    LLVMGetValueName2(value: Ref, len: *mut usize) -> *const u8;
    LLVMSetValueName2(value: Ref, name: *const u8, len: usize);
    LLVMPrintValueToString(value: Ref) -> Text;
    LLVMGetFirstUse(value: Ref) -> Ref;
    LLVMGetNextUse(used: Ref) -> Ref;
    LLVMGetUser(used: Ref) -> Ref;
    LLVMReplaceAllUsesWith(old: Ref, new: Ref);
    LLVMGetNumOperands(value: Ref) -> i32;
    LLVMGetOperand(value: Ref, index: u32) -> Ref;
    LLVMSetOperand(value: Ref, index: u32, operand: Ref);
    LLVMIsAUser(value: Ref) -> Ref;
    LLVMIsAInstruction(value: Ref) -> Ref;
    LLVMIsAFunction(value: Ref) -> Ref;
    LLVMIsAGlobalVariable(value: Ref) -> Ref;
    LLVMIsAConstant(value: Ref) -> Ref;
    LLVMIsAConstantInt(value: Ref) -> Ref;
    LLVMIsAConstantExpr(value: Ref) -> Ref;
    LLVMIsAConstantDataSequential(value: Ref) -> Ref;
    LLVMIsAInlineAsm(value: Ref) -> Ref;
    LLVMIsNull(value: Ref) -> Bool;
    LLVMIsConstantString(value: Ref) -> Bool;
    LLVMGetAsString(value: Ref, len: *mut usize) -> *const u8;
    LLVMGetInlineAsmAsmString(value: Ref, len: *mut usize) -> *const u8;
    LLVMConstInt(ty: Ref, value: u64, signed: Bool) -> Ref;
    LLVMConstNull(ty: Ref) -> Ref;
    LLVMGetUndef(ty: Ref) -> Ref;
    LLVMGetPoison(ty: Ref) -> Ref;
    LLVMConstStringInContext2(context: Ref, bytes: *const u8, len: usize, unterminated: Bool) -> Ref;
    LLVMConstIntGetZExtValue(value: Ref) -> u64;
    LLVMGetAlignment(value: Ref) -> u32;
    LLVMSetAlignment(value: Ref, bytes: u32);

    // Functions and variables.
    LLVMIsDeclaration(symbol: Ref) -> Bool;
    LLVMGetLinkage(symbol: Ref) -> u32;
    LLVMSetLinkage(symbol: Ref, linkage: u32);
    LLVMGetVisibility(symbol: Ref) -> u32;
    LLVMSetVisibility(symbol: Ref, visibility: u32);
    LLVMSetComdat(symbol: Ref, comdat: Ref);
    LLVMSetSection(symbol: Ref, section: Text);
    LLVMGetGlobalParent(symbol: Ref) -> Ref;
    LLVMGlobalGetValueType(symbol: Ref) -> Ref;
    LLVMGetInitializer(variable: Ref) -> Ref;
    LLVMSetInitializer(variable: Ref, value: Ref);
    LLVMIsGlobalConstant(variable: Ref) -> Bool;
    LLVMSetGlobalConstant(variable: Ref, constant: Bool);
    LLVMIsThreadLocal(variable: Ref) -> Bool;
    LLVMIsExternallyInitialized(variable: Ref) -> Bool;
    LLVMSetExternallyInitialized(variable: Ref, opaque: Bool);
    LLVMDeleteGlobal(variable: Ref);
    LLVMDeleteFunction(function: Ref);
    LLVMSetPersonalityFn(function: Ref, personality: Ref);
    LLVMCountParams(function: Ref) -> u32;
    LLVMGetParam(function: Ref, index: u32) -> Ref;
    LLVMGetFunctionCallConv(function: Ref) -> u32;
    LLVMSetFunctionCallConv(function: Ref, convention: u32);
    LLVMGetEnumAttributeKindForName(name: *const u8, len: usize) -> u32;
    LLVMCreateEnumAttribute(context: Ref, kind: u32, value: u64) -> Ref;
    LLVMCreateStringAttribute(context: Ref, key: *const u8, key_len: u32, value: *const u8, value_len: u32) -> Ref;
    LLVMGetEnumAttributeAtIndex(function: Ref, index: u32, kind: u32) -> Ref;
    LLVMGetStringAttributeAtIndex(function: Ref, index: u32, key: *const u8, len: u32) -> Ref;
    LLVMGetAttributeCountAtIndex(function: Ref, index: u32) -> u32;
    LLVMGetAttributesAtIndex(function: Ref, index: u32, out: *mut Ref);
    LLVMGetStringAttributeValue(attribute: Ref, len: *mut u32) -> *const u8;
    LLVMGetEnumAttributeValue(attribute: Ref) -> u64;
    LLVMAddAttributeAtIndex(function: Ref, index: u32, attribute: Ref);
    LLVMRemoveEnumAttributeAtIndex(function: Ref, index: u32, kind: u32);
    LLVMRemoveStringAttributeAtIndex(function: Ref, index: u32, key: *const u8, len: u32);

    // Blocks and instructions.
    LLVMGetFirstBasicBlock(function: Ref) -> Ref;
    LLVMGetNextBasicBlock(block: Ref) -> Ref;
    LLVMAppendBasicBlockInContext(context: Ref, function: Ref, name: Text) -> Ref;
    LLVMGetBasicBlockParent(block: Ref) -> Ref;
    LLVMGetBasicBlockTerminator(block: Ref) -> Ref;
    LLVMGetNumSuccessors(terminator: Ref) -> u32;
    LLVMGetSuccessor(terminator: Ref, index: u32) -> Ref;
    LLVMGetFirstInstruction(block: Ref) -> Ref;
    LLVMGetNextInstruction(instruction: Ref) -> Ref;
    LLVMGetInstructionParent(instruction: Ref) -> Ref;
    LLVMGetInstructionOpcode(instruction: Ref) -> u32;
    LLVMInstructionEraseFromParent(instruction: Ref);
    LLVMGetCalledValue(call: Ref) -> Ref;
    LLVMGetNumArgOperands(call: Ref) -> u32;
    LLVMRemoveCallSiteEnumAttribute(call: Ref, index: u32, kind: u32);
    LLVMGetGEPSourceElementType(offset: Ref) -> Ref;
    LLVMGetAllocatedType(alloca: Ref) -> Ref;
    LLVMCanValueUseFastMathFlags(instruction: Ref) -> Bool;
    LLVMGetFastMathFlags(instruction: Ref) -> u32;
    LLVMSetFastMathFlags(instruction: Ref, flags: u32);
    LLVMIsAtomic(instruction: Ref) -> Bool;
    LLVMGetOrdering(instruction: Ref) -> u32;
    LLVMSetOrdering(instruction: Ref, ordering: u32);
    LLVMGetCmpXchgSuccessOrdering(instruction: Ref) -> u32;
    LLVMGetCmpXchgFailureOrdering(instruction: Ref) -> u32;
    LLVMGetAtomicRMWBinOp(instruction: Ref) -> u32;
    LLVMSetWeak(instruction: Ref, weak: Bool);
    LLVMIsAtomicSingleThread(instruction: Ref) -> Bool;
    LLVMGetSyncScopeID(context: Ref, name: *const u8, len: usize) -> u32;
    LLVMSetAtomicSyncScopeID(instruction: Ref, scope: u32);

    LLVMGetICmpPredicate(instruction: Ref) -> u32;
    LLVMGetIsDisjoint(instruction: Ref) -> Bool;
    LLVMGetVolatile(instruction: Ref) -> Bool;
    LLVMAddIncoming(phi: Ref, values: *const Ref, blocks: *const Ref, count: u32);
    LLVMGetMDKindIDInContext(context: Ref, name: *const u8, len: u32) -> u32;
    LLVMGetMetadata(instruction: Ref, kind: u32) -> Ref;
    LLVMMDNodeInContext(context: Ref, values: *const Ref, count: u32) -> Ref;
    LLVMBuildPhi(builder: Ref, ty: Ref, name: Text) -> Ref;
    LLVMSetMetadata(instruction: Ref, kind: u32, node: Ref);
    LLVMGetCallSiteEnumAttribute(call: Ref, index: u32, kind: u32) -> Ref;
    LLVMSetTailCall(call: Ref, tail: Bool);
    LLVMIsAArgument(value: Ref) -> Ref;
    LLVMGetParamParent(parameter: Ref) -> Ref;
    LLVMCountIncoming(phi: Ref) -> u32;
    LLVMGetIncomingBlock(phi: Ref, edge: u32) -> Ref;
    LLVMGetCondition(branch: Ref) -> Ref;
    LLVMSetCondition(branch: Ref, condition: Ref);

    // Building.
    LLVMBuildCondBr(builder: Ref, condition: Ref, then: Ref, otherwise: Ref) -> Ref;
    LLVMBuildRet(builder: Ref, value: Ref) -> Ref;
    LLVMBuildUnreachable(builder: Ref) -> Ref;
    LLVMBuildRetVoid(builder: Ref) -> Ref;
    LLVMInstructionClone(instruction: Ref) -> Ref;
    LLVMInsertIntoBuilder(builder: Ref, instruction: Ref);
    LLVMInstructionRemoveFromParent(instruction: Ref);
    LLVMBuildSwitch(builder: Ref, value: Ref, default: Ref, cases: u32) -> Ref;
    LLVMAddCase(switch: Ref, value: Ref, block: Ref);
    LLVMGetSwitchCaseValue(switch: Ref, successor: u32) -> Ref;
    LLVMBuildFreeze(builder: Ref, value: Ref, name: Text) -> Ref;
    LLVMCreateBuilderInContext(context: Ref) -> Ref;
    LLVMDisposeBuilder(builder: Ref);
    LLVMPositionBuilderBefore(builder: Ref, instruction: Ref);
    LLVMPositionBuilderAtEnd(builder: Ref, block: Ref);
    LLVMBuildCall2(builder: Ref, ty: Ref, callee: Ref, arguments: *const Ref, count: u32, name: Text) -> Ref;
    LLVMGetInlineAsm(ty: Ref, text: *const u8, text_len: usize, constraints: *const u8, constraints_len: usize, effects: Bool, aligned: Bool, dialect: u32, throws: Bool) -> Ref;
    LLVMAddCallSiteAttribute(call: Ref, index: u32, attribute: Ref);
    LLVMBuildBinOp(builder: Ref, opcode: u32, left: Ref, right: Ref, name: Text) -> Ref;
    LLVMBuildFNeg(builder: Ref, value: Ref, name: Text) -> Ref;
    LLVMBuildCast(builder: Ref, opcode: u32, value: Ref, ty: Ref, name: Text) -> Ref;
    LLVMBuildICmp(builder: Ref, predicate: u32, left: Ref, right: Ref, name: Text) -> Ref;
    LLVMBuildSelect(builder: Ref, condition: Ref, then: Ref, otherwise: Ref, name: Text) -> Ref;
    LLVMBuildAlloca(builder: Ref, ty: Ref, name: Text) -> Ref;
    LLVMBuildLoad2(builder: Ref, ty: Ref, pointer: Ref, name: Text) -> Ref;
    LLVMBuildStore(builder: Ref, value: Ref, pointer: Ref) -> Ref;
    LLVMBuildGEP2(builder: Ref, ty: Ref, pointer: Ref, indices: *const Ref, count: u32, name: Text) -> Ref;
    LLVMBuildExtractElement(builder: Ref, vector: Ref, index: Ref, name: Text) -> Ref;
    LLVMBuildInsertElement(builder: Ref, vector: Ref, element: Ref, index: Ref, name: Text) -> Ref;
    LLVMBuildExtractValue(builder: Ref, of: Ref, index: u32, name: Text) -> Ref;
    LLVMBuildInsertValue(builder: Ref, of: Ref, value: Ref, index: u32, name: Text) -> Ref;
    LLVMBuildFenceSyncScope(builder: Ref, ordering: u32, scope: u32, name: Text) -> Ref;

    // Debug info.
    LLVMGetSubprogram(function: Ref) -> Ref;
    LLVMSetSubprogram(function: Ref, subprogram: Ref);
    LLVMDISubprogramGetLine(subprogram: Ref) -> u32;
    LLVMInstructionGetDebugLoc(instruction: Ref) -> Ref;
    LLVMInstructionSetDebugLoc(instruction: Ref, location: Ref);
    LLVMDILocationGetLine(location: Ref) -> u32;
    LLVMDILocationGetColumn(location: Ref) -> u32;
    LLVMDILocationGetScope(location: Ref) -> Ref;
    LLVMDILocationGetInlinedAt(location: Ref) -> Ref;
    LLVMDIScopeGetFile(scope: Ref) -> Ref;
    LLVMDIFileGetFilename(file: Ref, len: *mut u32) -> *const u8;
    LLVMDIFileGetDirectory(file: Ref, len: *mut u32) -> *const u8;
    LLVMMetadataAsValue(context: Ref, metadata: Ref) -> Ref;
    LLVMGetMDString(value: Ref, len: *mut u32) -> *const u8;
    LLVMGetMDNodeNumOperands(node: Ref) -> u32;
    LLVMGetMDNodeOperands(node: Ref, out: *mut Ref);
}
