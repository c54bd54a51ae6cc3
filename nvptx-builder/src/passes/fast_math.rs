//! What the `fast_math` clause allows. NaN and infinity keep their meaning.

use super::maths;
use crate::known::paths;
use crate::llvm::{Builder, FastMath, Function, Module, Opcode, graph};
use crate::nvptx::target;
use std::collections::HashSet;

const FLAGS: FastMath = FastMath::KEEPING_NAN_AND_INFINITY;

/// Relaxes the user's code and its callees. It comes before inlining, and before the library is linked.
pub fn relax(module: &Module) {
    maths::prefer_library_to_libm(module);
    let is_delicate = |function: &Function| paths::needs_exact_rounding(&function.path());
    // Generic code does its arithmetic in calls such as `<f64 as Add>::add`, so their callees are spared too.
    let spared = graph::search(module.functions().into_iter().filter(is_delicate), graph::defined_callees).order;
    let spared: HashSet<_> = spared.into_iter().collect();
    for function in module.functions().into_iter().filter(|function| !spared.contains(function)) {
        function.instructions().into_iter().for_each(|instruction| instruction.add_fast_math(FLAGS));
    }
}

/// Undoes [`relax`] in one function. A flag cannot be cleared, so each operation is made anew.
pub fn make_exact(function: Function) {
    for it in function.instructions().into_iter().filter(|it| it.is_relaxed() && it.opcode() != Opcode::Phi) {
        let at = Builder::before(it);
        let exact = match (it.opcode(), it.callee()) {
            (Opcode::FNeg, _) => at.negate_float(it.operand(0)),
            (Opcode::Select, _) => at.select(it.operand(0), it.operand(1), it.operand(2)),
            (Opcode::FPExt | Opcode::FPTrunc, _) => at.cast(it.opcode(), it.operand(0), it.ty()),
            (Opcode::FAdd | Opcode::FSub | Opcode::FMul | Opcode::FDiv | Opcode::FRem, _) => {
                at.binary(it.opcode(), it.operand(0), it.operand(1))
            }
            (_, Some(callee)) if callee.is_declaration() => at.call(callee, &it.arguments()),
            // The flags change no comparison, and a function with a body has its own.
            _ => continue,
        };
        drop(at);
        it.replace_with(exact);
    }
}

/// Turns each relaxed `a / sqrt(x)` into `a * rsqrt(x)`.
pub fn use_reciprocal_roots(module: &Module) {
    for division in module.functions().into_iter().flat_map(Function::instructions) {
        if division.opcode() != Opcode::FDiv || !division.has_fast_math(FLAGS) {
            continue;
        }
        let Some(root) = division.operand(1).as_instruction() else { continue };
        let is_root = root.callee().is_some_and(|callee| callee.name().starts_with("llvm.sqrt."));
        let (ty, builder) = (division.ty(), Builder::before(division));
        let Some(name) = target::reciprocal_root(ty.kind()).filter(|_| is_root) else { continue };
        let reciprocal = builder.call(module.declare(name, ty.function(&[ty])), &[root.operand(0)]);
        let product = builder.binary(Opcode::FMul, division.operand(0), reciprocal);
        product.as_instruction().inspect(|product| product.add_fast_math(FLAGS));
        division.replace_with(product);
    }
}
