//! Sends `print!` and its kin to the device library, which formats on the device into `Environment::output`.

use crate::known::{linkage, paths};
use crate::llvm::{Function, Module};
use crate::nvptx::{intrinsics, library, thread_state};
use offload_kernels::contract::environment::{Environment, Output};
use std::mem::offset_of;

/// What the macros call, the name of its replacement, and the flag in its records.
const FUNCTIONS: [(&str, &str, u32); 2] =
    [(paths::PRINT, "offload_stdout", 0), (paths::EPRINT, "offload_stderr", Output::STDERR)];

/// Replaces the printing functions. This happens during linking, since the replacements need `core::fmt` linked too.
pub fn redirect(program: &Module) -> Result<(), String> {
    let mut glue = String::new();
    for function in program.functions() {
        let path = paths::printer(&function.name());
        if let Some((path, name, flag)) = FUNCTIONS.iter().find(|(known, ..)| Some(*known) == path) {
            let context = program.context();
            if function.value_type() != context.void().function(&[context.pointer(); 2]) {
                return Err(format!(
                    "`{path}` does not take a template and its values, but is a `{}`",
                    function.value_type()
                ));
            }
            function.replace_with(program.declare(name, function.value_type()));
            glue += &replacement(name, *flag);
        }
    }
    if glue.is_empty() {
        return Ok(());
    }
    glue += "
        declare ptr @offload_thread_state() nounwind willreturn memory(none)
        declare void @offload_prints() nounwind willreturn memory(inaccessiblemem: readwrite)
        declare void @offload_print(ptr, ptr, ptr, ptr, ptr, ptr, i64, i32)
    ";
    for source in [program.context().parse(glue)?, program.context().parse_lazily(library::BITCODE)?] {
        linkage::offer(&source);
        program.link(source)?;
    }
    Ok(())
}

/// How many of the printing functions have been replaced in `module`.
pub fn redirected(module: &Module) -> usize {
    FUNCTIONS.iter().filter(|(_, name, _)| module.function(name).is_some()).count()
}

/// Whether it is what a printing function has been replaced by.
pub fn is_replacement(function: Function) -> bool {
    FUNCTIONS.iter().any(|(_, name, _)| function.name() == *name)
}

/// Has the standard library's float formatting optimised for size. It is vast once it is inlined and unrolled.
pub fn keep_small(module: &Module) {
    for function in module.functions().into_iter().filter(|function| !function.is_declaration()) {
        if paths::formats_floats(&function.name()) {
            ["minsize", "optsize"].into_iter().for_each(|name| function.add_attribute(name));
        }
    }
}

/// Tells whether an optimised kernel prints, and takes away the mark that shows it.
pub fn finish(module: &Module) -> bool {
    let prints = !intrinsics::calls(module, "prints").is_empty();
    intrinsics::resolve(module, "prints", None);
    prints
}

fn replacement(name: &str, flag: u32) -> String {
    let output = thread_state::ENVIRONMENT + offset_of!(Environment, output);
    let (reserved, used) = (offset_of!(Output, reserved), offset_of!(Output, used));
    let (dropped, records) = (offset_of!(Output, dropped), offset_of!(Output, records));
    let capacity = Output::CAPACITY;
    format!(
        "
        define void @{name}(ptr %template, ptr %values) {{
          call void @offload_prints()
          %state = call ptr @offload_thread_state()
          %output_at = getelementptr i8, ptr %state, i64 {output}
          %output = load ptr, ptr %output_at, align 8
          %reserved = getelementptr i8, ptr %output, i64 {reserved}
          %used = getelementptr i8, ptr %output, i64 {used}
          %dropped = getelementptr i8, ptr %output, i64 {dropped}
          %records = getelementptr i8, ptr %output, i64 {records}
          call void @offload_print(ptr %template, ptr %values, ptr %reserved, ptr %used, ptr %dropped, ptr %records,
                                   i64 {capacity}, i32 {flag})
          ret void
        }}
        "
    )
}
