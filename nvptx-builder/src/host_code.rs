//! Translates the few things in ordinary code that only the host's processor or tools understand.

use crate::link;
use crate::llvm::{Builder, Function, Instruction, Module, Opcode, Value};

pub fn translate(module: &Module) -> Result<(), String> {
    drop_coverage_counters(module);
    for call in module.functions().into_iter().flat_map(Function::instructions) {
        if let Some(assembly) = call.called().and_then(Value::as_assembly) {
            translate_assembly(module, call, &assembly);
        }
    }
    let is_foreign =
        |function: &Function| ["llvm.x86.", "llvm.aarch64."].iter().any(|p| function.name().starts_with(p));
    let foreign: Vec<_> = module.functions().into_iter().filter(is_foreign).collect();
    if foreign.is_empty() {
        return Ok(());
    }
    let bodies = module.context().parse(include_str!("host_code.ll"))?;
    for intrinsic in foreign {
        let name = intrinsic.name().replacen("llvm", "offload", 1);
        if bodies.function(&name).is_some_and(|body| body.value_type() == intrinsic.value_type()) {
            intrinsic.replace_with(module.declare(&name, intrinsic.value_type()));
        }
    }
    link::offer(&bodies);
    module.link(bodies)
}

/// Optimised bitcode of `libm` has its square root inlined.
fn translate_assembly<'c>(module: &Module<'c>, call: Instruction<'c>, assembly: &str) {
    let intrinsic = match assembly.split_whitespace().next() {
        Some("sqrtss") => "llvm.sqrt.f32",
        Some("sqrtsd") => "llvm.sqrt.f64",
        _ => return,
    };
    let (ty, arguments) = (call.ty(), call.arguments());
    if assembly.trim().lines().count() == 1 && !assembly.contains(';') && arguments.iter().map(|x| x.ty()).eq([ty]) {
        let context = module.context();
        if ty == if intrinsic.ends_with("f32") { context.f32() } else { context.f64() } {
            call.replace_with(Builder::before(call).call(module.declare(intrinsic, ty.function(&[ty])), &arguments));
        }
    }
}

/// Dependencies built with `-Cinstrument-coverage` count what runs. What runs on the GPU is not counted.
fn drop_coverage_counters(module: &Module) {
    let counters = module.variables().into_iter().filter(|variable| variable.name().starts_with("__profc_"));
    let mut addresses: Vec<Value> = counters.map(|variable| variable.value()).collect();
    while let Some(address) = addresses.pop() {
        for user in address.users() {
            match user.as_instruction().map(|access| (access, access.opcode())) {
                Some((access, Opcode::Load | Opcode::AtomicRmw)) => access.replace_with(access.ty().zero()),
                Some((access, Opcode::Store)) => access.erase(),
                _ => addresses.push(user),
            }
        }
    }
}
