//! Finds the inner loops that write or reduce a type with a pointer in it, and the exceptions that their types show.

use super::captures;
use crate::known::debug_info::DebugInfo;
use crate::known::paths;
use crate::llvm::{Function, Module};

/// The attribute of an instance of `holds_no_pointers` that is wrong. Its value is the name of the type.
pub const HOLDS_POINTER: &str = "offload-holds-pointer";
/// That of each instance with debug info. Its value is a number, as `Kernel::exceptions`.
pub const EXCEPTIONS: &str = "offload-exceptions";

/// The functions whose debug info [`annotate`] reads.
pub fn described_functions<'c>(program: &Module<'c>) -> Vec<Function<'c>> {
    program.functions().into_iter().filter(|function| paths::checks_written_types(&function.name())).collect()
}

/// One with no debug info is another crate's, whose own build has checked that loop.
pub fn annotate(program: &Module, info: &DebugInfo) {
    for function in described_functions(program) {
        let sinks = info.function(&function.name()).and_then(|it| it.child("type")?.items("types").nth(1)??.base());
        if let Some(sinks) = sinks {
            function.add_string_attribute(EXCEPTIONS, &captures::Results::of(sinks).exceptions.to_string());
        }
        if let Some(name) = sinks.and_then(captures::written_type_with_pointer) {
            function.add_string_attribute(HOLDS_POINTER, &name);
        }
    }
}
