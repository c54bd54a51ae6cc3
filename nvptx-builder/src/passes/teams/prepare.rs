//! Keeps the optimiser from what would be right only in a single thread.

use super::zones::possible_callees;
use crate::describe::problem::{Cause, Problem};
use crate::describe::written;
use crate::known::paths;
use crate::llvm::{Builder, Function, Instruction, Module, Opcode, graph};
use crate::nvptx::{frames, local_atomics, target, team};
use crate::passes::job::kernel_function;
use crate::passes::{fast_math, inline};
use offload_kernels::contract::teams::Teams;
use std::collections::HashSet;

pub fn before_inlining(module: &Module) {
    let (kernel, context) = (kernel_function(module), module.context());
    target::allow_block(kernel, Teams::BLOCK_THREADS);
    for function in defined(module) {
        let path = function.path();
        if paths::is_team_probe(&path) || paths::is_share_of_loop(&path) {
            inline::hold(function);
        }
        if function.has_string_attribute(written::HOLDS_POINTER) {
            // Its call is the evidence, and must outlast the optimiser.
            ["noinline", "optnone"].into_iter().for_each(|name| function.add_attribute(name));
            let start = Builder::before(function.blocks()[0].instructions()[0]);
            team::call(module, &start, "leave_iteration", context.void(), &[]);
            inline::hold(function);
        }
        for instruction in function.instructions() {
            if frames::is_indirect(instruction) {
                instruction.add_call_attribute("convergent");
            }
            // An atomic variable whose address goes nowhere would dissolve, and leave no sign of who has changed it.
            if let Some(at) =
                local_atomics::address_position(instruction).filter(|_| instruction.opcode() != Opcode::Load)
            {
                let builder = Builder::before(instruction);
                let address = builder.cast(Opcode::AddrSpaceCast, instruction.operand(at), context.pointer());
                team::call(module, &builder, "update", context.void(), &[address]);
            }
        }
    }
    team::describe_deferred(module);

    // Other threads of the team write what such a parameter points to.
    let waiting: Vec<_> = ["part", "wait"].into_iter().flat_map(|name| team::calls(module, name)).collect();
    for function in reaching(module, waiting.into_iter().map(Instruction::function)) {
        let is_read_only = |position| function == kernel && function.has_parameter_attribute(position, "readonly");
        let written = (0..function.parameters().len()).filter(|&position| !is_read_only(position));
        written.for_each(|position| function.remove_parameter_attribute(position, "noalias"));
    }
}

/// Makes outer code exact, and only then inlines the inner loops.
///
/// The optimiser may copy a computation into both sides of a branch that threads take differently. Under `fast_math`
/// the copies could round differently, and the threads would then disagree.
pub fn after_inlining<'c>(module: &Module<'c>) -> Result<(), String> {
    let callees = |function: Function<'c>| {
        let all = function.instructions().into_iter().flat_map(|call| possible_callees(module, call));
        all.filter(|callee| !inline::is_held(*callee)).collect()
    };
    graph::search([kernel_function(module)], callees).order.into_iter().for_each(fast_math::make_exact);
    inline::held_calls(module)
}

/// A problem for each inner loop that writes pointers, through which one thread could change its own variables.
pub fn written_pointers(module: &Module) -> Vec<Problem> {
    let problems = defined(module).flat_map(|function| {
        let calls = function.string_attribute(written::HOLDS_POINTER).into_iter().zip([function.calls()]);
        calls.flat_map(|(ty, calls)| {
            calls.into_iter().map(move |call| Problem::at_caller(call, Cause::WrittenPointer(ty.clone())))
        })
    });
    problems.collect()
}

fn defined<'c>(module: &Module<'c>) -> impl Iterator<Item = Function<'c>> {
    module.functions().into_iter().filter(|function| !function.is_declaration())
}

/// `functions`, and all that may call one of them.
fn reaching<'c>(module: &Module<'c>, functions: impl Iterator<Item = Function<'c>>) -> Vec<Function<'c>> {
    let calls_pointer = |function: &Function| function.instructions().into_iter().any(frames::is_indirect);
    let indirect: HashSet<_> = defined(module).filter(calls_pointer).collect();
    let callers = |function: Function<'c>| {
        let is_pointed_to = function.is_pointed_to();
        let direct = function.calls().into_iter().map(Instruction::function);
        direct.chain(indirect.iter().copied().filter(|_| is_pointed_to)).collect()
    };
    graph::search(functions, callers).order
}
