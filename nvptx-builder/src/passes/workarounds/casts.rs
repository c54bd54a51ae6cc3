//! The fault of LLVM's optimiser with casts between floats. <https://github.com/llvm/llvm-project/issues/157254>
//!
//! It moves the cast out of `if x < 0.0 { 0.0 } else { x as f64 }`, and then compares with `<=`, so -0.0 becomes 0.0.
//! While it runs, each such cast is therefore a call.

use crate::llvm::{Builder, Function, Module, Opcode, TypeKind};

const CASTS: [(Opcode, &str); 2] = [(Opcode::FPExt, "offload_widen"), (Opcode::FPTrunc, "offload_narrow")];
const DECLARATIONS: &str = "
    declare double @offload_widen(float) nounwind willreturn nosync speculatable memory(none)
    declare float @offload_narrow(double) nounwind willreturn nosync speculatable memory(none)
";

pub fn hide(module: &Module) -> Result<(), String> {
    let models = module.context().parse(DECLARATIONS)?;
    for it in module.functions().into_iter().flat_map(Function::instructions) {
        let Some((_, name)) = CASTS.into_iter().find(|&(opcode, _)| opcode == it.opcode()) else { continue };
        if [it.value(), it.operand(0)].iter().all(|value| matches!(value.ty().kind(), TypeKind::F32 | TypeKind::F64)) {
            let model = models.function(name).expect("both are declared");
            let callee = module.declare(name, model.value_type());
            callee.copy_attributes(model);
            it.replace_with(Builder::before(it).call(callee, &[it.operand(0)]));
        }
    }
    Ok(())
}

/// Whether the function with this name stands for a cast.
pub fn is_hidden(name: &str) -> bool {
    CASTS.iter().any(|&(_, own)| own == name)
}

/// No pass that combines instructions may follow.
pub fn reveal(module: &Module) {
    for (opcode, name) in CASTS {
        for call in module.function(name).map_or(Vec::new(), Function::calls) {
            call.replace_with(Builder::before(call).cast(opcode, call.operand(0), call.ty()));
        }
    }
}
