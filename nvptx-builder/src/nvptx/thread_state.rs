//! A GPU thread's state: what code at any depth of calls must be able to find, such as the iteration that it runs.
//!
//! It is a local variable of the kernel. Where all its users have been inlined, the optimiser dissolves it into
//! values that are at hand anyway. Other functions find it through one word of shared memory, which serves the whole
//! block because a local variable has the same address in every thread.
//!
//! Glue code calls `ptr @offload_thread_state()`, and finds there the iteration at offset 0 and a copy of the `Environment`
//! at [`ENVIRONMENT`].

use super::intrinsics;
use crate::llvm::{Builder, Function, Instruction, Module, Value};
use offload_kernels::contract::environment::Environment;
use offload_kernels::contract::teams::InnerIteration;
use std::mem::offset_of;

/// The offset of the `Environment`, which follows the three coordinates that `enter_iteration` stores.
pub const ENVIRONMENT: usize = 24;
/// A kernel with teams has five more fields. This is a `u32`: what `team::size` gives.
pub const TEAM_SIZE: usize = ENVIRONMENT + size_of::<Environment>();
/// A `u32`: which set of slots `team::grid_slots` gives next.
pub const ROUND: usize = TEAM_SIZE + 4;
/// A `u32`: what `team::has_updated_private` gives.
pub const UPDATED_PRIVATE: usize = TEAM_SIZE + 8;
/// A `u32`: the same for `team::block_slots`, as an offset.
pub const BLOCK_ROUND: usize = TEAM_SIZE + 12;
/// An `InnerIteration`.
pub const INNER: usize = TEAM_SIZE + 16;
pub const MOST_BYTES: usize = INNER + size_of::<InnerIteration>();

/// Every thread stores the same address, with no barrier. Only volatile accesses may do that without a race.
const PUBLISHED: &str = "
    @offload_thread_state_address = internal addrspace(3) global ptr undef, align 8

    define void @offload_publish_thread_state(ptr %state) alwaysinline {
      store volatile ptr %state, ptr addrspace(3) @offload_thread_state_address, align 8
      ret void
    }

    define ptr @offload_find_thread_state() alwaysinline {
      %state = load volatile ptr, ptr addrspace(3) @offload_thread_state_address, align 8
      ret ptr %state
    }
";

/// The address of the field at `offset`, until [`bind`] has run.
pub fn field<'c>(module: &Module<'c>, at: &Builder<'c>, offset: usize) -> Value<'c> {
    let find = module.declare("offload_thread_state", module.context().pointer().function(&[]));
    find.touch_no_memory();
    at.offset(at.call(find, &[]), offset as u64)
}

/// Stores zeros in the `InnerIteration` at `address`, a field at a time, which is how the optimiser then holds it.
pub fn clear_inner_iteration<'c>(at: &Builder<'c>, address: Value<'c>) {
    let values =
        (offset_of!(InnerIteration, values)..size_of::<InnerIteration>()).step_by(8).map(|offset| (offset, 64));
    for (offset, bits) in
        values.chain([(offset_of!(InnerIteration, number), 32), (offset_of!(InnerIteration, leaves), 32)])
    {
        at.store(address.context().integer(bits).zero(), at.offset(address, offset as u64));
    }
}

/// Resolves `offload_thread_state` and `enter_iteration`.
pub fn bind<'c>(module: &Module<'c>, kernel: Function<'c>, has_teams: bool) -> Result<(), String> {
    let (context, word) = (module.context(), module.context().integer(64));
    let start = Builder::before(kernel.blocks()[0].instructions()[0]);
    let bytes = if has_teams { MOST_BYTES } else { TEAM_SIZE } as u64;
    let state = start.alloca(word.array(bytes / 8));
    if has_teams {
        for offset in (TEAM_SIZE..INNER).step_by(4) {
            start.store(context.integer(32).zero(), start.offset(state, offset as u64));
        }
        clear_inner_iteration(&start, start.offset(state, INNER as u64));
    }
    for offset in (0..size_of::<Environment>() as u64).step_by(8) {
        let field = start.load(context.pointer(), start.offset(kernel.parameters()[0], offset));
        start.store(field, start.offset(state, ENVIRONMENT as u64 + offset));
    }

    let (uses, iterations) = (intrinsics::calls(module, "thread_state"), intrinsics::calls(module, "enter_iteration"));
    let published = uses.iter().chain(&iterations).any(|call| call.function() != kernel);
    if published {
        let publish = module.declare("offload_publish_thread_state", context.void().function(&[context.pointer()]));
        start.call(publish, &[state]);
        // The optimiser has marked calls that see no local variable of the caller's, and would drop the state's stores.
        kernel.instructions().into_iter().for_each(Instruction::remove_tail_mark);
    }
    let find = |call: Instruction<'c>| match call.function() == kernel {
        true => state,
        false => Builder::before(call)
            .call(module.declare("offload_find_thread_state", context.pointer().function(&[])), &[]),
    };
    for call in uses {
        call.replace_with(find(call));
    }
    for call in iterations {
        let (state, builder) = (find(call), Builder::before(call));
        for (axis, coordinate) in (0..).zip(call.arguments()) {
            builder.store(coordinate, builder.offset(state, 8 * axis));
        }
        call.erase();
    }
    if published { module.link(context.parse(PUBLISHED)?) } else { Ok(()) }
}
