//! Sends to the device library what NVPTX has no instruction for, or only an inexact one.

use crate::llvm::{Builder, Function, Instruction, Linkage, Module, Opcode, Type, TypeKind, Value};
use crate::nvptx::library;

/// Replaces calls and instructions by calls of the library, and links it. Tells whether anything changed.
///
/// A `fast` kernel gets the approximate functions where there are any.
pub fn lower(module: &Module, fast: bool) -> Result<bool, String> {
    let (lowering, mut changed) = (Lowering { module, fast }, false);
    for instruction in module.functions().into_iter().flat_map(Function::instructions) {
        if let Some(result) = lowering.replacement(instruction) {
            instruction.replace_with(result);
            changed = true;
        }
    }
    // What is left is called through a pointer.
    for function in module.functions().into_iter().filter(|function| function.is_declaration() && function.is_used()) {
        if function.calls().is_empty() && library::exports(&function.name()) {
            function.replace_with(module.declare(&format!("offload_{}", function.name()), function.value_type()));
            changed = true;
        }
    }
    if changed {
        library::link(module)?;
    }
    Ok(changed)
}

/// Drops the bodies of the `libm` crate's functions that the library has a faster version of.
pub fn prefer_library_to_libm(module: &Module) {
    for function in module.functions() {
        let path = function.path();
        let Some(name) = library::libm_name(&path).filter(|name| library::exact_intrinsic(name).is_none()) else {
            continue;
        };
        // Optimised bitcode has private helpers of the same names, with other conventions.
        if !function.is_local() {
            let declaration = module.declare(name, function.value_type());
            declaration.set_linkage(Linkage::External);
            function.replace_with(declaration);
        }
    }
}

struct Lowering<'m, 'c> {
    module: &'m Module<'c>,
    fast: bool,
}

impl<'c> Lowering<'_, 'c> {
    fn replacement(&self, instruction: Instruction<'c>) -> Option<Value<'c>> {
        match instruction.opcode() {
            // NVPTX would divide, truncate and multiply.
            Opcode::FRem => self.by_lanes(instruction, "fmod", &instruction.operands()),
            Opcode::SIToFP => self.wide_to_float(instruction, "i128", Opcode::SExt),
            Opcode::UIToFP => self.wide_to_float(instruction, "u128", Opcode::ZExt),
            Opcode::FPToSI => self.float_to_wide(instruction, "i128"),
            Opcode::FPToUI => self.float_to_wide(instruction, "u128"),
            Opcode::Call => self.call_replacement(instruction, instruction.callee().filter(|f| f.is_declaration())?),
            _ => None,
        }
    }

    fn call_replacement(&self, call: Instruction<'c>, callee: Function<'c>) -> Option<Value<'c>> {
        let (symbol, arguments) = (callee.name(), call.arguments());
        if let Some(intrinsic) = symbol.strip_prefix("llvm.") {
            return match intrinsic.split('.').next()? {
                "fptosi" => self.float_to_wide(call, "i128"),
                "fptoui" => self.float_to_wide(call, "u128"),
                // LLVM multiplies these out, in the library's order.
                "powi" if arguments[1].is_constant() => None,
                name => self.by_lanes(call, name, &arguments),
            };
        }
        let path = callee.path();
        let name = library::libm_name(&path).filter(|_| library::replaces(&path)).unwrap_or(&symbol);
        let function = match library::exact_intrinsic(name) {
            Some(intrinsic) => format!("llvm.{intrinsic}.{}", float_name(call.ty())?),
            None => self.export(name)?,
        };
        Some(self.call(&Builder::before(call), &function, call.ty(), &arguments))
    }

    fn export(&self, name: &str) -> Option<String> {
        let fast = format!("fast_{name}");
        let name = if self.fast && library::exports(&fast) { &fast } else { library::exports(name).then_some(name)? };
        Some(format!("offload_{name}"))
    }

    fn call(&self, builder: &Builder<'c>, name: &str, result: Type<'c>, arguments: &[Value<'c>]) -> Value<'c> {
        let types: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
        // LLVM may compute an instruction early, on the undefined contents of a `None`. The library branches on its
        // arguments, so LLVM would take that for undefined behaviour, and remove the check that leads to the `None`.
        let arguments: Vec<_> = arguments.iter().map(|&argument| builder.freeze(argument)).collect();
        builder.call(self.module.declare(name, result.function(&types)), &arguments)
    }

    /// Calls the C function `name`, or its `f32` twin, on each lane.
    fn by_lanes(&self, instruction: Instruction<'c>, name: &str, arguments: &[Value<'c>]) -> Option<Value<'c>> {
        let scalar = instruction.ty().scalar();
        let function = self.export(&format!("{name}{}", if float_name(scalar)? == "f32" { "f" } else { "" }))?;
        let builder = Builder::before(instruction);
        let TypeKind::Vector(lanes) = instruction.ty().kind() else {
            return Some(self.call(&builder, &function, scalar, arguments));
        };
        Some((0..lanes).fold(instruction.ty().poison(), |vector, lane| {
            let pick =
                |value: &Value<'c>| if value.ty().scalar() == value.ty() { *value } else { builder.lane(*value, lane) };
            let arguments: Vec<_> = arguments.iter().map(pick).collect();
            builder.with_lane(vector, lane, self.call(&builder, &function, scalar, &arguments))
        }))
    }

    fn wide_to_float(&self, cast: Instruction<'c>, integer: &str, extend: Opcode) -> Option<Value<'c>> {
        let (context, value) = (self.module.context(), cast.operand(0));
        let float = float_name(cast.ty()).filter(|_| is_wide(value.ty()))?;
        let (builder, wide) = (Builder::before(cast), context.integer(128));
        let value = builder.cast(extend, value, wide);
        let halves = [value, builder.binary(Opcode::LShr, value, wide.constant(64))];
        let halves = halves.map(|half| builder.cast(Opcode::Trunc, half, context.integer(64)));
        Some(self.call(&builder, &format!("offload_{integer}_to_{float}"), cast.ty(), &halves))
    }

    fn float_to_wide(&self, cast: Instruction<'c>, integer: &str) -> Option<Value<'c>> {
        let (context, value) = (self.module.context(), cast.operand(0));
        let float = float_name(value.ty()).filter(|_| cast.ty().kind() == TypeKind::Integer(128))?;
        let builder = Builder::before(cast);
        let [low, high] = ["low", "high"].map(|half| {
            let function = format!("offload_{float}_to_{integer}_{half}");
            builder.cast(Opcode::ZExt, self.call(&builder, &function, context.integer(64), &[value]), cast.ty())
        });
        Some(builder.binary(Opcode::Or, low, builder.binary(Opcode::Shl, high, cast.ty().constant(64))))
    }
}

fn is_wide(ty: Type) -> bool {
    matches!(ty.kind(), TypeKind::Integer(65..=128))
}

fn float_name(ty: Type) -> Option<&'static str> {
    match ty.kind() {
        TypeKind::F32 => Some("f32"),
        TypeKind::F64 => Some("f64"),
        _ => None,
    }
}
