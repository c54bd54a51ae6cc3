//! The device's allocator, as the passes see it.
//!
//! Until [`define`] it is a few declarations that LLVM knows for an allocator's, so that it removes what need not be
//! allocated. The last three arguments of each say which heap is meant: `Environment::frames`,
//! `Environment::heap_grains`, and whether it is the team's.

use super::{intrinsics, library, thread_state};
use crate::known::linkage;
use crate::llvm::{Builder, Instruction, Module, Type, Value};
use offload_kernels::contract::environment::Environment;
use offload_kernels::contract::heap::Heaps;
use std::mem::offset_of;

/// The functions that change what is allocated. Those with a result give null if the heap has no room.
const CHANGES: [&str; 3] = ["allocate", "resize", "free"];
const OTHERS: [&str; 3] = ["clear_heap", "is_heap_empty", "is_in_heap"];

/// With `is_exclusive`, the optimiser may take it that only the thread that allocates some memory can reach it.
pub fn declarations(is_exclusive: bool) -> String {
    let (result, heap) = (if is_exclusive { "noalias ptr" } else { "ptr" }, "i64, i16, i1");
    let common = r#"nounwind willreturn "alloc-family"="offload""#;
    let with_old = "memory(argmem: readwrite, inaccessiblemem: readwrite)";
    format!(
        r#"declare {result} @offload_allocate(i64, i64 allocalign, {heap}) {common}
             allockind("alloc,uninitialized,aligned") allocsize(0) memory(inaccessiblemem: readwrite)
           declare {result} @offload_resize(ptr allocptr, i64, i64 allocalign, i64, {heap}) {common}
             allockind("realloc,aligned") allocsize(3) {with_old}
           declare void @offload_free(ptr allocptr captures(address), i64, {heap}) {common} allockind("free") {with_old}
           declare void @offload_clear_heap({heap}) nomerge nounwind willreturn memory(inaccessiblemem: readwrite)
           declare i1 @offload_is_heap_empty({heap}) nounwind willreturn memory(inaccessiblemem: read)
           declare i1 @offload_is_in_heap(ptr, {heap}) nounwind willreturn memory(none)
           declare ptr @offload_thread_state() nounwind willreturn memory(none)
        "#
    )
}

/// Where the thread state has the first two of the arguments that say which heap is meant.
pub const FRAMES: usize = thread_state::ENVIRONMENT + offset_of!(Environment, frames);
pub const GRAINS: usize = thread_state::ENVIRONMENT + offset_of!(Environment, heap_grains);

/// The calls that allocate, resize or free.
pub fn changes<'c>(module: &Module<'c>) -> Vec<Instruction<'c>> {
    CHANGES.into_iter().flat_map(|name| intrinsics::calls(module, name)).collect()
}

/// Whether it is one of the [`changes`].
pub fn is_change(instruction: Instruction) -> bool {
    CHANGES.into_iter().any(|name| intrinsics::is(instruction, name))
}

/// Says whether `change` is to the team's heap. At first each is to the thread's.
pub fn choose<'c>(change: Instruction<'c>, is_of_team: Value<'c>) {
    change.set_operand(change.arguments().len() as u32 - 1, is_of_team);
}

/// Calls a function whose last arguments say which heap is meant, and come after `others`.
pub fn call<'c>(
    module: &Module<'c>,
    at: &Builder<'c>,
    (name, result): (&str, Type<'c>),
    others: &[Value<'c>],
    is_of_team: Value<'c>,
) -> Value<'c> {
    let load = |bits, offset| at.load(module.context().integer(bits), thread_state::field(module, at, offset));
    let arguments = [others, &[load(64, FRAMES), load(16, GRAINS), is_of_team]].concat();
    let types: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
    at.call(module.declare(name, result.function(&types)), &arguments)
}

/// Inserts a call that frees all of a heap, which must come before its first use.
pub fn clear<'c>(module: &Module<'c>, at: &Builder<'c>, is_of_team: bool) -> Result<Instruction<'c>, String> {
    let context = module.context();
    let is_of_team = context.integer(1).constant(is_of_team.into());
    let call = call(module, at, ("offload_clear_heap", context.void()), &[], is_of_team);
    let call = call.as_instruction().expect("a call is an instruction");
    let models = context.parse(declarations(false))?;
    let (callee, model) = call.callee().zip(models.function("offload_clear_heap")).expect("both are declared");
    callee.copy_attributes(model);
    Ok(call)
}

/// Gives the allocator its code, and tells which heaps the optimised kernel needs. With `is_grid` it has one team.
pub fn define(module: &Module, is_grid: bool) -> Result<Heaps, String> {
    let choices: Vec<_> = changes(module).iter().filter_map(|it| it.arguments().pop()).map(Value::as_integer).collect();
    let heaps = Heaps {
        of_threads: choices.iter().any(|&choice| choice != Some(1)),
        of_teams: choices.iter().any(|&choice| choice != Some(0)),
    };
    if choices.is_empty() && OTHERS.iter().all(|name| intrinsics::calls(module, name).is_empty()) {
        return Ok(heaps);
    }
    let (Heaps { of_threads, of_teams }, line, grain, factor) = (heaps, Heaps::LINE, Heaps::GRAIN, Heaps::TEAM_FACTOR);
    let constants = format!(
        "@has_thread_heaps = private constant i1 {of_threads}
         @has_team_heaps = private constant i1 {of_teams}
         @is_grid = private constant i1 {is_grid}
         @line = private constant i64 {line}
         @grain = private constant i64 {grain}
         @team_factor = private constant i64 {factor}
        "
    );
    let bodies = module.context().parse(constants + include_str!("heap.ll"))?;
    bodies.run("always-inline,function(instsimplify,simplifycfg)")?;
    linkage::offer(&bodies);
    module.link(bodies)?;
    library::link(module)?;
    intrinsics::link_bodies(module)?;
    module.run("always-inline,function(instsimplify,early-cse,simplifycfg,adce),globaldce")?;
    Ok(heaps)
}
