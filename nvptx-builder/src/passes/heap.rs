//! Sends Rust's allocations to the device's heaps, and empties a thread's heap between its iterations.
//!
//! A full heap is a panic, also for `try_reserve`, whose error would be a result that the plain program does not have.

use super::panics;
use crate::known::allocator::Entry;
use crate::known::linkage;
use crate::llvm::{Builder, Module};
use crate::nvptx::{heap, intrinsics};
use offload_kernels::contract::heap::Heaps;

/// Defines the global allocator's entry points. This precedes inlining.
pub fn redirect(module: &Module, has_teams: bool) -> Result<(), String> {
    let mut definitions = String::new();
    for function in module.functions() {
        let Some(entry) = Entry::of(function) else { continue };
        if function.value_type().to_string() != entry.signature() {
            return Err(format!("`{}` is a `{}`, which is not known", function.path(), function.value_type()));
        }
        function.calls().into_iter().for_each(|call| call.remove_call_attribute("noinline"));
        // The host's attributes must not pass to the definition.
        let replacement = module.add_function("offload_allocator", function.value_type());
        function.replace_with(replacement);
        definitions += &definition(entry, &replacement.name());
    }
    if definitions.is_empty() {
        return Ok(());
    }
    let message = panics::with_number(
        "the heap has no room for ",
        &format!(
            " bytes: on a GPU an iteration may hold OFFLOAD_HEAP_SIZE at a time, and the code around inner loops {} \
             times that; raise the setting, which is 64K by default, or allocate less",
            Heaps::TEAM_FACTOR
        ),
    );
    definitions += &panics::declaration("offload_heap_is_full", "ptr, i64", &message);
    // The other threads of a team use what its first allocates.
    let definitions = module.context().parse(definitions + &heap::declarations(!has_teams))?;
    linkage::offer(&definitions);
    module.link(definitions)?;
    module.run("always-inline,globaldce")
}

fn definition(entry: Entry, name: &str) -> String {
    let (frames, grains) = (heap::FRAMES, heap::GRAINS);
    let find = format!(
        "%state = call ptr @offload_thread_state()
         %frames_at = getelementptr i8, ptr %state, i64 {frames}
         %frames = load i64, ptr %frames_at, align 8
         %grains_at = getelementptr i8, ptr %state, i64 {grains}
         %grains = load i16, ptr %grains_at, align 2"
    );
    let heap = "i64 %frames, i16 %grains, i1 false";
    // The test for null also keeps LLVM from dropping a `resize` whose result is only freed, with the wrong size.
    let checked = |function, parameters, then| {
        format!(
            "define ptr @{name}({parameters}) alwaysinline {{
               {find}
               %new = call ptr @offload_{function}({parameters}, {heap})
               %is_full = icmp eq ptr %new, null
               br i1 %is_full, label %full, label %found
             full:
               call void @offload_heap_is_full(ptr null, i64 %size)
               unreachable
             found:
               {then}
               ret ptr %new
             }}
            "
        )
    };
    // As a call of its own, the optimiser can drop it and a team can share it.
    let zero = "call void @llvm.memset.p0.i64(ptr %new, i8 0, i64 %size, i1 false)";
    match entry {
        Entry::Allocate => checked("allocate", "i64 %size, i64 %align", ""),
        Entry::AllocateZeroed => checked("allocate", "i64 %size, i64 %align", zero),
        Entry::Resize => checked("resize", "ptr %old, i64 %old_size, i64 %align, i64 %size", ""),
        Entry::Free => format!(
            "define void @{name}(ptr %old, i64 %size, i64 %align) alwaysinline {{
               {find}
               call void @offload_free(ptr %old, i64 %size, {heap})
               ret void
             }}
            "
        ),
        Entry::Marker => format!("define void @{name}() alwaysinline {{\nret void\n}}\n"),
    }
}

/// Ends what an iteration has leaked, before the thread's next one or its share of a reduction.
pub fn clear_between_iterations(module: &Module) -> Result<(), String> {
    if heap::changes(module).is_empty() {
        return Ok(());
    }
    let starts = intrinsics::calls(module, "enter_iteration");
    starts.into_iter().try_for_each(|start| heap::clear(module, &Builder::before(start), false).map(drop))
}
