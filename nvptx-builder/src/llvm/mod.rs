//! A typed layer over LLVM's C API, and the only part of this crate that calls it. It holds no policy.
//!
//! # Handles
//! A [`Context`] owns everything, and a [`Module`] its contents. The other types are `Copy` handles, each of which is
//! of the kind that its type says; that is what the `unsafe` blocks here rest on. Rust cannot see when LLVM deletes a
//! value, so one rule is left to the callers: a handle is not used after its value is erased, after passes have run on
//! its module, or after that module is linked or dropped. All of this runs in a process of its own, whose crash is a
//! build error.

/// Calls a function of the C API on handles.
macro_rules! llvm {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        // SAFETY: the handles are live and of the kinds that the function takes (see the module's documentation),
        // and other pointers come from references that outlive the call.
        unsafe { $crate::llvm::ffi::$name($($argument),*) }
    }};
}

mod atomic;
mod builder;
mod context;
mod debug;
mod ffi;
mod flow;
pub mod graph;
mod instruction;
mod module;
mod names;
mod opcode;
mod symbol;
mod types;
mod value;

pub use {
    atomic::Update,
    builder::{Builder, Predicate},
    context::{Context, Target, initialise, set_option, version},
    debug::Frame,
    flow::Unrolling,
    instruction::{Block, FastMath, Instruction, Ordering},
    module::Module,
    names::{defining_crate, demangle, nesting, rust_symbol},
    opcode::Opcode,
    symbol::{Function, Linkage, Symbol, Variable},
    types::{Type, TypeKind},
    value::Value,
};

use ffi::{Ref, Text};
use std::ffi::{CStr, CString};

fn c_string(text: &str) -> CString {
    CString::new(text).expect("names and pass lists hold no NUL")
}

/// Copies and frees a message that LLVM allocated.
fn take_message(message: Text) -> String {
    if message.is_null() {
        return String::new();
    }
    // SAFETY: `message` is not null, ends in NUL as all of LLVM's do, and is freed only below.
    let bytes = unsafe { CStr::from_ptr(message) }.to_bytes();
    let text = str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes).into_owned(), str::to_owned);
    llvm!(LLVMDisposeMessage(message));
    text
}

/// Copies and frees a memory buffer.
fn take_buffer(buffer: Ref) -> Vec<u8> {
    let bytes = copy_bytes(llvm!(LLVMGetBufferStart(buffer)), llvm!(LLVMGetBufferSize(buffer)));
    llvm!(LLVMDisposeMemoryBuffer(buffer));
    bytes
}

fn copy_bytes(start: *const u8, len: usize) -> Vec<u8> {
    // SAFETY: LLVM has just returned this pointer with this length.
    if len == 0 { Vec::new() } else { unsafe { std::slice::from_raw_parts(start, len) }.to_vec() }
}

fn copy_text(start: *const u8, len: usize) -> String {
    String::from_utf8(copy_bytes(start, len)).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into())
}

/// Collects a linked list, so that the caller may change it while going through the result.
fn list<T>(first: Ref, next: unsafe fn(Ref) -> Ref, wrap: impl Fn(Ref) -> T) -> Vec<T> {
    let (mut items, mut item) = (Vec::new(), first);
    while !item.is_null() {
        items.push(wrap(item));
        // SAFETY: `next` is the function that steps through the list that `first` starts.
        item = unsafe { next(item) };
    }
    items
}
