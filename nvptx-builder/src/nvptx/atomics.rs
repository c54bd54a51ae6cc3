//! Gives atomic operations the GPU's scope, and the fences that NVPTX would leave out.

use crate::llvm::{Builder, Function, Instruction, Module, Opcode, Ordering};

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
            // NVPTX drops the ordering of `atomicrmw` without a word.
            add_fences(atomic);
            atomic.set_ordering(Ordering::Relaxed);
        }
    }
}

/// Puts fences around `update` that give it its ordering, even if it becomes relaxed.
pub(super) fn add_fences(update: Instruction) {
    let (before, after) = match update.ordering() {
        Ordering::NotAtomic | Ordering::Relaxed => return,
        Ordering::Acquire => (None, true),
        Ordering::Release => (Some(Ordering::AcqRel), false),
        Ordering::AcqRel => (Some(Ordering::AcqRel), true),
        Ordering::SeqCst => (Some(Ordering::SeqCst), true),
    };
    if let Some(ordering) = before {
        Builder::before(update).fence(ordering, SCOPE);
    }
    if let Some(next) = update.next().filter(|_| after) {
        Builder::before(next).fence(Ordering::AcqRel, SCOPE);
    }
}
