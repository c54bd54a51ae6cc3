//! Sends to the device library the atomic operations that NVPTX would turn into a loop of compare-and-swaps, and has
//! the kernel's own such loops back off. Left as they are, each success costs a failure in every other thread.

use super::{atomics, intrinsics, library};
use crate::llvm::{Builder, Function, Instruction, Module, Opcode, Ordering, Predicate, TypeKind, Update, Value};

/// The size of the library's `Failures`, in words of 8 bytes.
const FAILURES_WORDS: u64 = 3;

/// This follows the optimiser, which would not see through the calls, and precedes [`atomics::lower`].
pub fn lower(module: &Module) -> Result<(), String> {
    let mut routines = Routines { module, called: Vec::new() };
    for atomic in module.functions().into_iter().flat_map(Function::instructions) {
        match atomic.opcode() {
            Opcode::AtomicRmw => routines.lower_update(atomic)?,
            Opcode::AtomicCmpXchg => routines.lower_exchange(atomic),
            _ => {}
        }
    }
    if routines.called.is_empty() {
        return Ok(());
    }
    library::link(module)?;
    // Inlined, they lose the variants that are not used. Until then no pass may move their calls of a warp's lanes.
    for routine in routines.called.iter().filter_map(|name| module.function(name)) {
        ["alwaysinline", "convergent"].into_iter().for_each(|attribute| routine.add_attribute(attribute));
    }
    intrinsics::link_bodies(module)?;
    module.run("always-inline,function(sroa<modify-cfg>,instcombine<no-verify-fixpoint>,simplifycfg,adce),globaldce")
}

struct Routines<'m, 'c> {
    module: &'m Module<'c>,
    called: Vec<String>,
}

/// The width of an atomic instruction's operands, if they are integers that the library has routines for.
fn width(atomic: Instruction) -> Option<u32> {
    if let TypeKind::Integer(bits @ (8 | 16 | 32 | 64)) = atomic.operand(1).ty().kind() { Some(bits) } else { None }
}

impl<'c> Routines<'_, 'c> {
    fn lower_update(&mut self, update: Instruction<'c>) -> Result<(), String> {
        let Some(bits) = width(update) else { return Ok(()) };
        let name = match (update.update().ok_or_else(|| format!("an unknown atomic operation: {}", *update))?, bits) {
            (Update::Nand, 64) => "wide_nand",
            (Update::Nand, _) => "nand",
            // NVPTX does narrow bitwise operations on the whole word, with a mask.
            (Update::And | Update::Or | Update::Xor, _) | (_, 32 | 64) => return Ok(()),
            (Update::Swap, _) => "swap",
            (Update::Add, _) => "add",
            (Update::Sub, _) => "sub",
            (Update::Max, _) => "max",
            (Update::Min, _) => "min",
            (Update::UnsignedMax, _) => "umax",
            (Update::UnsignedMin, _) => "umin",
        };
        atomics::add_fences(update);
        update.replace_with(self.call(&Builder::before(update), name, update, &[update.operand(1)]));
        Ok(())
    }

    fn lower_exchange(&mut self, exchange: Instruction<'c>) {
        let Some(bits) = width(exchange) else { return };
        let (users, is_narrow) = (exchange.users(), bits < 32);
        let (old, new) = (exchange.operand(1), exchange.operand(2));
        let after = Builder::before(exchange.next().expect("it does not end its block"));
        let found = if is_narrow {
            atomics::add_fences(exchange);
            self.call(&Builder::before(exchange), "exchange", exchange, &[old, new])
        } else {
            // Only equal values then tell of success. The GPU's instruction is strong anyway.
            exchange.make_strong();
            after.field(exchange.value(), 0)
        };
        let reported = self.call(&after, "pace", exchange, &[old, found, failures(exchange.function())]);
        let result = after.with_field(exchange.ty().poison(), 0, reported);
        let result = after.with_field(result, 1, after.compare(Predicate::Equal, found, old));
        for user in users.into_iter().filter_map(Value::as_instruction) {
            let uses = (0..).zip(user.operands()).filter(|(_, operand)| *operand == exchange.value());
            uses.for_each(|(position, _)| user.set_operand(position, result));
        }
        if is_narrow {
            exchange.erase();
        }
    }

    /// Calls a routine with what it needs to know of `atomic`, and then `rest`.
    fn call(&mut self, builder: &Builder<'c>, name: &str, atomic: Instruction<'c>, rest: &[Value<'c>]) -> Value<'c> {
        let (context, ty) = (self.module.context(), atomic.operand(1).ty());
        let (half, word) = (context.integer(32), context.integer(64));
        let place = builder.cast(Opcode::AddrSpaceCast, atomic.operand(0), context.pointer());
        let ordered = atomic.ordering() != Ordering::Relaxed;
        let mut arguments = vec![place, half.constant(8 * ty.size()), half.constant(ordered.into())];
        arguments.extend(rest.iter().map(|&it| if it.ty() == ty { builder.cast(Opcode::ZExt, it, word) } else { it }));
        let types: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
        let routine = self.module.declare(&format!("offload_atomic_{name}"), word.function(&types));
        self.called.push(routine.name());
        builder.cast(Opcode::Trunc, builder.call(routine, &arguments), ty)
    }
}

/// A new `Failures` among a function's local variables.
fn failures(function: Function) -> Value {
    let (start, word) = (Builder::before(function.blocks()[0].instructions()[0]), function.context().integer(64));
    let failures = start.alloca(word.array(FAILURES_WORDS));
    for index in 0..FAILURES_WORDS {
        start.store(word.zero(), start.offset(failures, 8 * index));
    }
    failures
}
