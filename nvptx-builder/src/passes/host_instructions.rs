//! Translates the few things in ordinary code that only the host's processor or tools understand.

use crate::link::features;
use crate::llvm::{Builder, Function, Instruction, Module, Opcode, TypeKind, Value};

pub fn translate(module: &Module) -> Result<(), String> {
    drop_coverage_counters(module);
    for call in module.functions().into_iter().flat_map(Function::instructions) {
        if let Some(assembly) = call.called().and_then(Value::as_assembly) {
            match features::is_cpuid(&assembly) {
                true => features::answer_cpuid(module, call),
                false => translate_assembly(module, call, &assembly),
            }
        }
    }
    let mut definitions = String::new();
    for intrinsic in module.functions().into_iter().filter(|function| function.is_declaration()) {
        let Some(body) = portable_body(intrinsic) else { continue };
        let name = intrinsic.name().replacen("llvm", "offload", 1);
        let parameters = intrinsic.parameters().into_iter().zip(["a", "b", "c"]);
        let parameters: Vec<_> = parameters.map(|(value, name)| format!("{} %{name}", value.ty())).collect();
        let (result, parameters) = (intrinsic.result_type(), parameters.join(", "));
        intrinsic.replace_with(module.declare(&name, intrinsic.value_type()));
        definitions += &format!("define {result} @{name}({parameters}) alwaysinline {{\n{body}\n}}\n");
    }
    module.link(module.context().parse(definitions)?)
}

/// The instructions that do what an intrinsic of the host's processor does to its parameters `%a`, `%b` and `%c`.
/// These are the ones that `spin_loop` and the common crates for vectors use.
fn portable_body(intrinsic: Function) -> Option<String> {
    let name = intrinsic.name();
    if ["llvm.x86.sse2.pause", "llvm.aarch64.isb"].contains(&&*name) {
        return Some("ret void".into());
    }
    let (family, operation) = name.strip_prefix("llvm.x86.")?.split_once('.')?;
    let ty = intrinsic.parameters().first().filter(|_| family.starts_with("sse") || family == "avx")?.ty();
    let TypeKind::Vector(lanes) = ty.kind() else { return None };
    let bits = ty.scalar().size() * 8;
    let (mask, integers) = (format!("<{lanes} x i1>"), format!("<{lanes} x i{bits}>"));
    let rounded = |how: &str| format!("call {ty} @llvm.{how}.v{lanes}f{bits}({ty} %a)");
    // These give their second operand if either is NaN, or if both are zero.
    let choose =
        |test| format!("%first = fcmp {test} {ty} %a, %b %r = select {mask} %first, {ty} %a, {ty} %b ret {ty} %r");
    // What does not fit becomes the least integer.
    let convert = |how| {
        format!(
            "%whole = {} %size = {} %fits = fcmp olt {ty} %size, splat (float 2147483648.0)
             %n = fptosi {ty} %whole to {integers}
             %r = select {mask} %fits, {integers} %n, {integers} splat (i32 -2147483648) ret {integers} %r",
            rounded(how),
            rounded("fabs")
        )
    };
    // An operand that selects a variant is a constant, so the optimiser leaves only one of these.
    let variants = |selector: &str, count: usize, results: Vec<String>| {
        let cases: String = (0..count).map(|case| format!("i8 {case}, label %case{case} ")).collect();
        let blocks: String = results.iter().enumerate().map(|(case, code)| format!("case{case}: {code}\n")).collect();
        format!("{selector} %case = and i8 %variant, {} switch i8 %case, label %case0 [{cases}]\n{blocks}", count - 1)
    };
    Some(match operation.trim_end_matches(".256") {
        "min.ps" | "min.pd" => choose("olt"),
        "max.ps" | "max.pd" => choose("ogt"),
        "cvttps2dq" | "cvtt.ps2dq" => convert("trunc"),
        "cvtps2dq" | "cvt.ps2dq" => convert("roundeven"),
        "cmp.ps" | "cmp.pd" => {
            let tests = "oeq olt ole uno une uge ugt ord ueq ult ule false one oge ogt true".split(' ');
            let compare = |test| {
                format!(
                    "%{test}.holds = fcmp {test} {ty} %a, %b %{test}.bits = sext {mask} %{test}.holds to {integers}
                     %{test}.r = bitcast {integers} %{test}.bits to {ty} ret {ty} %{test}.r"
                )
            };
            variants("%variant = freeze i8 %c", 16, tests.map(compare).collect())
        }
        "round.ps" | "round.pd" => {
            // The last four use the current mode, which Rust leaves at the nearest.
            let modes = ["roundeven", "floor", "ceil", "trunc"].into_iter().chain(["roundeven"; 4]).enumerate();
            let round = |(case, how)| format!("%r{case} = {} ret {ty} %r{case}", rounded(how));
            variants("%variant = trunc i32 %b to i8", 8, modes.map(round).collect())
        }
        _ => return None,
    })
}

/// Translates x86's square root, which `libm` writes in assembly and its optimised bitcode has inlined.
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
