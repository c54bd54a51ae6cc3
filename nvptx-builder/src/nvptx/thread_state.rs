//! A GPU thread's state: what code at any depth of calls must be able to find, such as the iteration that it runs.
//!
//! It is a local variable of the kernel. Where all its users have been inlined, the optimiser dissolves it into
//! values that are at hand anyway. Other functions find it through one word of shared memory, which serves the whole
//! block because a local variable has the same address in every thread.
//!
//! Glue code calls `ptr @offload_thread_state()`, and finds there the iteration at offset 0 and a copy of the `Environment`
//! at [`ENVIRONMENT`].

use super::intrinsics;
use crate::llvm::{Builder, Function, Instruction, Module};
use offload_kernels::contract::environment::Environment;

/// The offset of the `Environment`, which follows the three coordinates that `enter_iteration` stores.
pub const ENVIRONMENT: usize = 24;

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

/// Resolves `offload_thread_state` and `enter_iteration`.
pub fn bind<'c>(module: &Module<'c>, kernel: Function<'c>) -> Result<(), String> {
    let (context, word) = (module.context(), module.context().integer(64));
    let start = Builder::before(kernel.blocks()[0].instructions()[0]);
    let state = start.alloca(word.array((ENVIRONMENT + size_of::<Environment>()) as u64 / 8));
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
