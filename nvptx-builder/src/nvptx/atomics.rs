//! Gives atomic operations the GPU's scope, and the fences that NVPTX would leave out.

use crate::llvm::{Builder, Function, Instruction, Module, Opcode, Ordering, Value, graph};

/// Only threads of one GPU share atomics. The default scope includes the host, and is far slower.
const SCOPE: &str = "device";

/// This must follow the optimiser, since it removes each `compiler_fence`, which is there to restrain that.
pub fn lower(module: &Module) {
    let instructions = module.functions().into_iter().flat_map(Function::instructions);
    for atomic in instructions.filter(|instruction| instruction.is_atomic()) {
        if atomic.opcode() == Opcode::Fence && atomic.is_single_threaded() {
            atomic.erase();
            continue;
        }
        atomic.set_scope(SCOPE);
        if atomic.opcode() == Opcode::AtomicRmw {
            add_fences(atomic);
        }
    }
}

/// NVPTX drops the ordering of `atomicrmw` without a word.
fn add_fences(update: Instruction) {
    let (before, after) = match update.ordering() {
        Ordering::NotAtomic | Ordering::Relaxed => return,
        Ordering::Acquire => (None, true),
        Ordering::Release => (Some(Ordering::AcqRel), false),
        Ordering::AcqRel => (Some(Ordering::AcqRel), true),
        Ordering::SeqCst => (Some(Ordering::SeqCst), true),
    };
    update.set_ordering(Ordering::Relaxed);
    if let Some(ordering) = before {
        Builder::before(update).fence(ordering, SCOPE);
    }
    if let Some(next) = update.next().filter(|_| after) {
        Builder::before(next).fence(Ordering::AcqRel, SCOPE);
    }
}

/// Whether this is an atomic operation on a local variable, which the GPU does not allow.
pub fn is_on_local(instruction: Instruction) -> bool {
    let address = match instruction.opcode() {
        Opcode::Load | Opcode::AtomicRmw | Opcode::AtomicCmpXchg if instruction.is_atomic() => instruction.operand(0),
        Opcode::Store if instruction.is_atomic() => instruction.operand(1),
        _ => return false,
    };
    let origins = graph::search([address], pointer_sources).order;
    origins.into_iter().filter_map(Value::as_instruction).any(|origin| origin.opcode() == Opcode::Alloca)
}

fn pointer_sources(pointer: Value) -> Vec<Value> {
    match pointer.as_instruction().map(Instruction::opcode) {
        Some(Opcode::GetElementPtr | Opcode::AddrSpaceCast) => vec![pointer.operand(0)],
        Some(Opcode::Phi | Opcode::Select) => pointer.operands(),
        _ => pointer.passed_arguments(),
    }
}
