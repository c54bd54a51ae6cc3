//! The faults of LLVM's optimiser with a choice between the floats that its condition compares.
//!
//! It takes such a choice for a minimum or a maximum, and then forgets NaN and the sign of zero:
//! - it drops the second choice in `let v = if x > 2.0 { 2.0 } else { x }; if v < 2.0 { v } else { 2.0 }`;
//! - it moves the cast out of `if x < 0.0 { 0.0 } else { x as f64 }` and compares with `<=`, so -0.0 becomes 0.0
//!   (<https://github.com/llvm/llvm-project/issues/157254>).
//!
//! While it runs, a comparison therefore gets each float through a call, and seems not to compare what is chosen.

use crate::llvm::{Builder, Function, Instruction, Module, Opcode};

/// The name of such a call's function goes on with the float's type.
const PREFIX: &str = "offload_compared ";
const MODEL: &str = "declare void @model() nounwind willreturn nosync speculatable memory(none)";

pub fn hide(module: &Module) -> Result<(), String> {
    let models = module.context().parse(MODEL)?;
    let all = module.functions().into_iter().flat_map(Function::instructions);
    for comparison in all.filter(|it| it.opcode() == Opcode::FCmp) {
        for (index, float) in (0..).zip(comparison.operands()).filter(|(_, float)| !float.is_constant()) {
            let same = module.declare(&format!("{PREFIX}{}", float.ty()), float.ty().function(&[float.ty()]));
            same.copy_attributes(models.functions()[0]);
            comparison.set_operand(index, Builder::before(comparison).call(same, &[float]));
        }
    }
    Ok(())
}

/// Whether the function with this name only hides its argument.
pub fn is_hiding(name: &str) -> bool {
    name.starts_with(PREFIX)
}

/// Shows what has become constant since [`hide`], so that checks such as that of `clamp`'s bounds can fold.
pub fn reveal_constants(module: &Module) {
    calls(module).filter(|call| call.operand(0).is_constant()).for_each(|call| call.replace_with(call.operand(0)));
}

/// No pass that combines instructions may follow.
pub fn reveal(module: &Module) {
    calls(module).for_each(|call| call.replace_with(call.operand(0)));
}

fn calls<'c>(module: &Module<'c>) -> impl Iterator<Item = Instruction<'c>> {
    module.functions().into_iter().filter(|function| is_hiding(&function.name())).flat_map(Function::calls)
}
