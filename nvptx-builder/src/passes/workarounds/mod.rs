//! Keeps valid code away from the known faults of LLVM's back end and of NVIDIA's assembler, `ptxas`.
//!
//! Each workaround names its public report, has a test in `tests/regions/workarounds/`, and a row in
//! `docs/workarounds.md`. None chooses another spelling that a compiler could turn back: each hides a value. All but
//! `comparisons` come after the optimiser, and use what `nvptx::opaque` makes.

mod bytes;
pub mod comparisons;
mod floats;
mod halves;
mod integers;
mod loops;
mod operands;
mod shifts;

use crate::llvm::{self, Builder, Instruction, Module, TypeKind, Value};
use crate::nvptx::opaque::Zeros;

/// How far back a value is followed, as in LLVM's own analyses.
const DEPTH: usize = 6;

/// Turns off, for this process, the passes of LLVM's code generator that are wrong. No other thread may be in LLVM.
///
/// `slsr` takes `p + sext(v + k)` for `(p + sext(v)) + k`, even if the sum wraps.
/// <https://github.com/llvm/llvm-project/pull/204278>
pub fn disable_faulty_passes() {
    llvm::set_option(c"-opt-disable=slsr");
}

pub fn run(module: &Module) -> Result<(), String> {
    // The back end would split vectors too. Done here, it leaves the workarounds only single numbers to look at.
    module.run_without_target("function(expand-reductions,scalarizer)")?;
    let mut zeros = Zeros::new(module)?;
    for function in module.functions() {
        operands::run(&function.instructions());
        // In this order, none hides an operand that a later one looks for.
        loops::run(function)?;
        shifts::run(&function.instructions());
        integers::run(&function.instructions(), &mut zeros);
        integers::keep_magnitudes_whole(&function.instructions());
        floats::run(function, &mut zeros);
        bytes::run(function, &mut zeros);
    }
    zeros.finish();
    Ok(())
}

fn users(value: Value) -> impl Iterator<Item = Instruction> {
    value.users().into_iter().filter_map(Value::as_instruction)
}

/// The bits of an integer.
fn width(value: Value) -> Option<u32> {
    if let TypeKind::Integer(bits) = value.ty().kind() { Some(bits) } else { None }
}

/// Has all that uses `instruction` use what `wrap` makes of it. `wrap` adds one instruction, with it as operand 0.
fn wrap_result<'c>(instruction: Instruction<'c>, wrap: impl FnOnce(&Builder<'c>, Value<'c>) -> Value<'c>) {
    let after = Builder::before(instruction.next().expect("a computation does not end its block"));
    let wrapped = wrap(&after, instruction.value());
    instruction.replace_uses_with(wrapped);
    wrapped.as_instruction().expect("only constants fold").set_operand(0, instruction.value());
}
