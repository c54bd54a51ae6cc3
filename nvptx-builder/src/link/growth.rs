//! Defines the instances of `RawVec::grow_one` that a dependency has compiled without bitcode.
//!
//! `Vec::push` calls that function, and rustc reuses any crate's instance of it. So whether a body could push to a
//! `Vec<usize>` would depend on what unrelated crates do. The element type is that of `self` around the call.

use super::symbols::Catalogue;
use crate::known::debug_info::DebugInfo;
use crate::known::paths;
use crate::llvm::{Function, Module};

/// The instances that `program` lacks.
pub fn missing<'c>(program: &Module<'c>, catalogue: &Catalogue) -> Vec<Function<'c>> {
    let signature = program.context().void().function(&[program.context().pointer()]);
    let mut functions = program.functions();
    functions.retain(|function| {
        function.is_declaration()
            && paths::grows_vector(&function.name())
            && function.value_type() == signature
            && catalogue.lacks_bitcode(&function.name())
    });
    functions
}

/// `info` is that of the whole of `program`. An instance whose type is not found stays missing, and so is a build error.
pub fn supply(program: &Module, missing: &[Function], info: &DebugInfo) -> Result<(), String> {
    let definitions: String = missing.iter().filter_map(|function| definition(&function.name(), info)).collect();
    if definitions.is_empty() {
        return Ok(());
    }
    let allocator = "declare ptr @__rust_alloc(i64, i64)\ndeclare ptr @__rust_realloc(ptr, i64, i64, i64)\n";
    program.link(program.context().parse(definitions + allocator)?)
}

/// It doubles the capacity, from the standard library's least. The device's allocator panics rather than fail, and long
/// before a size could overflow.
fn definition(symbol: &str, info: &DebugInfo) -> Option<String> {
    let quoted = format!("\"{symbol}\"");
    let owner = [symbol, &quoted].into_iter().find_map(|symbol| info.variable_at_call(symbol, "self"))?;
    let buffer = owner.base()?.member("buf")?.base().filter(|it| paths::is_global_raw_vec(&it.path()))?;
    let (element, inner) = (buffer.argument()?, buffer.member("inner")?);
    let [pointer_at, capacity_at] =
        ["ptr", "cap"].map(|name| Some(inner.offset() + inner.base()?.member(name)?.offset()));
    let (pointer_at, capacity_at, size, align) = (pointer_at?, capacity_at?, element.size(), element.align());
    let least = match size {
        0 => return None,
        1 => 8,
        2..=1024 => 4,
        _ => 1,
    };
    Some(format!(
        "define void @{quoted}(ptr %buffer) cold nounwind {{
           %pointer_at = getelementptr i8, ptr %buffer, i64 {pointer_at}
           %capacity_at = getelementptr i8, ptr %buffer, i64 {capacity_at}
           %capacity = load i64, ptr %capacity_at, align 8
           %double = shl i64 %capacity, 1
           %new_capacity = call i64 @llvm.umax.i64(i64 %double, i64 {least})
           %size = mul i64 %capacity, {size}
           %new_size = mul i64 %new_capacity, {size}
           %is_first = icmp eq i64 %capacity, 0
           br i1 %is_first, label %allocate, label %resize
         allocate:
           %first = call ptr @__rust_alloc(i64 %new_size, i64 {align})
           br label %end
         resize:
           %old = load ptr, ptr %pointer_at, align 8
           %moved = call ptr @__rust_realloc(ptr %old, i64 %size, i64 {align}, i64 %new_size)
           br label %end
         end:
           %new = phi ptr [%first, %allocate], [%moved, %resize]
           store ptr %new, ptr %pointer_at, align 8
           store i64 %new_capacity, ptr %capacity_at, align 8
           ret void
         }}
        "
    ))
}
