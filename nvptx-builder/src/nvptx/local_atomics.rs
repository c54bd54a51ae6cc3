//! Atomic operations on a thread's own variables, which PTX does not have.
//!
//! One whose address plainly is a local variable's is a build error. But an address that has been through memory or a
//! call could be anything, so there the kernel tests it, and uses ordinary accesses on a local. No other thread can see
//! that, so they do the same.

use crate::llvm::{Builder, Function, Instruction, Linkage, Module, Opcode, Value, graph};

/// Whether this is an atomic operation, and its address is plainly that of a local variable.
pub fn is_on_local(instruction: Instruction) -> bool {
    let sources = |pointer| [derived_from(pointer), pointer.passed_arguments()].concat();
    let origins = graph::search(address_position(instruction).map(|at| instruction.operand(at)), sources).order;
    origins.into_iter().filter_map(Value::as_instruction).any(|origin| origin.opcode() == Opcode::Alloca)
}

/// Makes each atomic operation test its address, unless that cannot be a local variable's.
pub fn test_addresses<'c>(module: &Module<'c>, kernel: Function<'c>) -> Result<(), String> {
    let instructions: Vec<_> = module.functions().into_iter().flat_map(Function::instructions).collect();
    let in_doubt = |&atomic: &Instruction<'c>| {
        let at = address_position(atomic).filter(|&at| !is_outside_stack(atomic.operand(at), kernel))?;
        Some((atomic, at))
    };
    let doubtful: Vec<_> = instructions.iter().filter_map(in_doubt).collect();
    // A parameter that is passed by value in memory is a local variable too.
    let takes_copy = |function: Function<'c>| function != kernel && !function.by_value_alignments().is_empty();
    let is_exposed = |it: &Instruction| it.opcode() == Opcode::Alloca && escapes(*it, |_| false);
    if doubtful.is_empty() || !(instructions.iter().any(is_exposed) || module.functions().into_iter().any(takes_copy)) {
        return Ok(());
    }
    for (atomic, at) in doubtful {
        let call = Builder::before(atomic).call(with_test(module, atomic, at)?, &atomic.operands());
        atomic.replace_with(call);
    }
    module.run("always-inline,globaldce")
}

/// Which operand of an atomic operation is its address.
pub fn address_position(instruction: Instruction) -> Option<u32> {
    match instruction.opcode() {
        Opcode::Load | Opcode::AtomicRmw | Opcode::AtomicCmpXchg if instruction.is_atomic() => Some(0),
        Opcode::Store if instruction.is_atomic() => Some(1),
        _ => None,
    }
}

/// The pointers that `pointer` is an offset from, or a choice between.
pub fn derived_from(pointer: Value) -> Vec<Value> {
    match pointer.as_instruction().map(Instruction::opcode) {
        Some(Opcode::GetElementPtr | Opcode::AddrSpaceCast | Opcode::Freeze) => vec![pointer.operand(0)],
        Some(Opcode::Phi) => pointer.operands(),
        Some(Opcode::Select) => pointer.operands().split_off(1),
        _ => Vec::new(),
    }
}

/// What `pointer` is made from in the end, by offsets and choices.
pub fn origins(pointer: Value) -> impl Iterator<Item = Value> {
    graph::search([pointer], derived_from).order.into_iter().filter(|&origin| derived_from(origin).is_empty())
}

/// Whether `pointer` comes from a constant, an array parameter or a field of the environment.
pub fn is_outside_stack<'c>(pointer: Value<'c>, kernel: Function<'c>) -> bool {
    let parameters = kernel.parameters();
    let reads_environment =
        |load: Instruction<'c>| load.opcode() == Opcode::Load && origins(load.operand(0)).eq([parameters[0]]);
    // The first two parameters are the environment and the inline bytes themselves.
    origins(pointer).all(|origin| {
        origin.is_constant()
            || parameters[2..].contains(&origin)
            || origin.as_instruction().is_some_and(reads_environment)
    })
}

/// Whether the address of a local variable is used for anything but plain accesses to it, and what `is_harmless`.
pub fn escapes(variable: Instruction, is_harmless: impl Fn(Instruction) -> bool) -> bool {
    let derives = |pointer| move |user: &Value| derived_from(*user).contains(&pointer);
    let pointers =
        graph::search([variable.value()], |pointer| pointer.users().into_iter().filter(derives(pointer)).collect());
    pointers.order.into_iter().any(|pointer| {
        let mut users = pointer.users().into_iter().filter(|user| !derives(pointer)(user));
        !users.all(|user| user.as_instruction().is_some_and(|user| only_accesses(user, pointer) || is_harmless(user)))
    })
}

fn only_accesses<'c>(user: Instruction<'c>, pointer: Value<'c>) -> bool {
    let calls = |name: &&str| user.callee().is_some_and(|callee| callee.name().starts_with(name));
    match user.opcode() {
        Opcode::Load | Opcode::ICmp => !user.is_atomic(),
        Opcode::Store => !user.is_atomic() && user.operand(0) != pointer,
        _ => ["llvm.lifetime.", "llvm.memcpy.", "llvm.memmove.", "llvm.memset.", "llvm.assume"].iter().any(calls),
    }
}

/// A function that does to its parameters what `atomic` does to its operands, of which number `at` is the address.
fn with_test<'c>(module: &Module<'c>, atomic: Instruction<'c>, at: u32) -> Result<Function<'c>, String> {
    let context = module.context();
    let types: Vec<_> = atomic.operands().iter().map(|operand| operand.ty()).collect();
    let define = || {
        let function = module.add_function("offload_atomic", atomic.ty().function(&types));
        function.add_attribute("alwaysinline");
        function.set_linkage(Linkage::Internal);
        (function, Builder::at_end(function.append_block()))
    };
    let (plain, builder) = define();
    builder.leave(builder.copy(atomic, &plain.parameters()).value());
    module.run_on(plain, "lower-atomic")?;

    let (tested, builder) = define();
    let (parameters, local, elsewhere) = (tested.parameters(), tested.append_block(), tested.append_block());
    let is_local = module.declare("llvm.nvvm.isspacep.local", context.integer(1).function(&[context.pointer()]));
    let address = builder.cast(Opcode::AddrSpaceCast, parameters[at as usize], context.pointer());
    builder.branch(builder.call(is_local, &[address]), local, elsewhere);
    let builder = Builder::at_end(local);
    builder.leave(builder.call(plain, &parameters));
    let builder = Builder::at_end(elsewhere);
    builder.leave(builder.copy(atomic, &parameters).value());
    Ok(tested)
}
