//! What kind of memory a pointer may point to.

use super::zones::Zones;
use crate::llvm::{Function, Instruction, Module, Opcode, Value, graph};
use crate::nvptx::local_atomics::{derived_from, escapes, origins};
use crate::nvptx::{heap, intrinsics, team};

/// The kinds that it may be.
#[derive(Clone, Copy, Default)]
pub struct Memory {
    /// A variable of which each thread has its own.
    pub private: bool,
    /// What all threads see, and one may change.
    pub shared: bool,
}

pub struct Provenance<'c> {
    kernel: Function<'c>,
    /// Whether a pointer of unknown origin can point to a private variable.
    has_exposed: bool,
}

impl<'c> Provenance<'c> {
    pub fn new(module: &Module<'c>, zones: &Zones<'c>) -> Self {
        let is_exposed =
            |it: Instruction<'c>| it.opcode() == Opcode::Alloca && escapes(it, |user| team::name(user).is_some());
        let exposes = |function: Function<'c>| {
            (function != zones.kernel && !function.by_value_alignments().is_empty())
                || function.instructions().into_iter().any(is_exposed)
        };
        Self { kernel: zones.kernel, has_exposed: module.functions().into_iter().any(exposes) }
    }

    pub fn of(&self, pointer: Value<'c>) -> Memory {
        origins(pointer).map(|origin| self.of_origin(origin)).fold(Memory::default(), |all, one| Memory {
            private: all.private || one.private,
            shared: all.shared || one.shared,
        })
    }

    fn of_origin(&self, origin: Value<'c>) -> Memory {
        const PRIVATE: Memory = Memory { private: true, shared: false };
        const SHARED: Memory = Memory { private: false, shared: true };
        let unknown = Memory { private: self.has_exposed, shared: true };
        let parameters = self.kernel.parameters();
        let Some(made_by) = origin.as_instruction() else {
            return match parameters.iter().position(|&parameter| parameter == origin) {
                _ if origin.is_passed_by_value() => PRIVATE,
                Some(position) if self.kernel.is_unchanging_parameter(position) => Memory::default(),
                Some(_) => SHARED,
                None if origin.is_constant() => Memory { private: false, shared: names_variable_that_changes(origin) },
                None => unknown,
            };
        };
        match made_by.opcode() {
            Opcode::Alloca => PRIVATE,
            Opcode::Load if origins(made_by.operand(0)).eq([parameters[0]]) => SHARED,
            _ if intrinsics::is(made_by, "thread_state") => PRIVATE,
            _ if team::name(made_by).is_some() || heap::is_change(made_by) => SHARED,
            _ => unknown,
        }
    }
}

fn names_variable_that_changes<'c>(constant: Value<'c>) -> bool {
    let parts = |value: Value<'c>| if value.is_constant_expression() { value.operands() } else { Vec::new() };
    graph::search([constant], parts).order.into_iter().filter_map(Value::as_variable).any(|it| !it.is_immutable())
}

/// The local variables that `pointer` plainly may point into, also through the parameters of functions.
pub fn variables<'c>(pointer: Value<'c>) -> Vec<Instruction<'c>> {
    let sources = |pointer: Value<'c>| [derived_from(pointer), pointer.passed_arguments()].concat();
    let all = graph::search([pointer], sources).order.into_iter().filter_map(Value::as_instruction);
    all.filter(|origin| origin.opcode() == Opcode::Alloca).collect()
}
