//! A library to preload, which makes LLVM answer as a later release might. `CHANGE` says how.

#[path = "../../../nvptx-builder/src/describe/captures/tests/slice_types.rs"]
mod slice_types;

use std::ffi::{CStr, CString, c_char, c_void};

type Ref = *mut c_void;

fn changes(what: &str) -> bool {
    std::env::var("CHANGE").is_ok_and(|change| change == what)
}

/// LLVM's own function of this name, whose type is `F`.
unsafe fn original<F>(name: &CStr) -> F {
    unsafe extern "C" {
        fn dlsym(library: isize, name: *const c_char) -> Ref;
    }
    const NEXT: isize = -1;
    unsafe { std::mem::transmute_copy(&dlsym(NEXT, name.as_ptr())) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn LLVMGetInstructionOpcode(instruction: Ref) -> u32 {
    const MULTIPLY: u32 = 12;
    match unsafe { original::<extern "C" fn(Ref) -> u32>(c"LLVMGetInstructionOpcode")(instruction) } {
        MULTIPLY if changes("opcode") => 99,
        opcode => opcode,
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn LLVMPrintModuleToString(module: Ref) -> *mut c_char {
    let text = unsafe { original::<extern "C" fn(Ref) -> *mut c_char>(c"LLVMPrintModuleToString")(module) };
    let printed = unsafe { CStr::from_ptr(text) }.to_str().unwrap();
    let changed = if changes("debug info") {
        printed.replace("\"UnsafeCell<", "\"UnsafeCall<")
    } else if changes("slice types") && printed.contains("!DISubprogram") {
        slice_types::with_slice_types(printed)
    } else {
        return text;
    };
    // LLVM frees it with `free`, which the default allocator also uses.
    CString::new(changed).unwrap().into_raw()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn LLVMGetCondition(branch: Ref) -> Ref {
    if changes("branch") {
        branch
    } else {
        unsafe { original::<extern "C" fn(Ref) -> Ref>(c"LLVMGetCondition")(branch) }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn LLVMGetAsString(value: Ref, len: &mut usize) -> *const u8 {
    let start = unsafe { original::<extern "C" fn(Ref, &mut usize) -> *const u8>(c"LLVMGetAsString")(value, len) };
    if changes("file name") && unsafe { std::slice::from_raw_parts(start, *len) }.ends_with(b".rs\0") {
        *len -= 1;
    }
    start
}

/// LLVM ends the process at an error that it cannot return.
#[unsafe(no_mangle)]
unsafe extern "C" fn LLVMTargetMachineEmitToMemoryBuffer(
    machine: Ref,
    module: Ref,
    kind: u32,
    error: Ref,
    out: Ref,
) -> i32 {
    if changes("fatal error") {
        eprintln!("LLVM ERROR: no code today");
        std::process::exit(1);
    }
    type Emit = extern "C" fn(Ref, Ref, u32, Ref, Ref) -> i32;
    unsafe { original::<Emit>(c"LLVMTargetMachineEmitToMemoryBuffer")(machine, module, kind, error, out) }
}
