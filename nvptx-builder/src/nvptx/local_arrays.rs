//! Finds out whether a kernel keeps an array in memory, which the summary tells the user.
//!
//! The size of its local memory cannot tell. That also holds spilled registers, and the thread state.

use crate::llvm::{Function, Instruction, Opcode, Value, graph};

/// Whether a local variable is accessed at an offset that is not constant. This follows the optimiser.
pub fn are_indexed(kernel: Function) -> bool {
    let instructions =
        graph::search([kernel], graph::defined_callees).order.into_iter().flat_map(Function::instructions);
    let variables = instructions.filter(|it| it.opcode() == Opcode::Alloca).map(Instruction::value);
    let mut addresses = graph::search(variables, derived).order.into_iter().filter_map(Value::as_instruction);
    addresses.any(|it| match it.opcode() {
        Opcode::GetElementPtr => it.constant_byte_offset().is_none(),
        other => other == Opcode::Phi,
    })
}

/// The pointers that are made from `address`, also in the functions that it is passed to.
fn derived<'c>(address: Value<'c>) -> Vec<Value<'c>> {
    let made_by = |user: Instruction<'c>| match user.opcode() {
        Opcode::GetElementPtr | Opcode::AddrSpaceCast | Opcode::Phi | Opcode::Select => Some(user.value()),
        Opcode::Call => {
            let position = user.arguments().iter().position(|&argument| argument == address)?;
            user.callee().filter(|callee| !callee.is_declaration())?.parameters().get(position).copied()
        }
        _ => None,
    };
    address.users().into_iter().filter_map(Value::as_instruction).filter_map(made_by).collect()
}
