//! Guesses how the body's accesses move along each axis of the grid. Only speed depends on it.

use super::flow::{Flow, differs_between_iterations};
use crate::llvm::{Instruction, Opcode, Value, graph};
use crate::nvptx::intrinsics;
use crate::passes::polynomial::{Polynomial, Reader};
use std::collections::HashSet;

/// Neighbouring threads whose addresses lie no further apart still fill the sectors that they fetch.
const NEAR: u64 = 32;

#[derive(Clone, PartialEq)]
pub enum Stride {
    /// It is the same for all.
    None,
    Near(Polynomial),
    Far(Polynomial),
    /// It is no multiple of the coordinate.
    Irregular,
}

/// A load or store in an array.
pub struct Access<'c> {
    pub instruction: Instruction<'c>,
    pub address: Polynomial,
    /// Along each of the loops, the innermost first.
    pub strides: [Stride; 3],
    pub in_inner_loop: bool,
    /// Some iterations may skip it.
    pub is_conditional: bool,
}

impl Access<'_> {
    pub fn is_load(&self) -> bool {
        self.instruction.opcode() == Opcode::Load
    }

    pub fn bytes(&self) -> u64 {
        if self.is_load() { self.instruction.ty().size() } else { self.instruction.operand(0).ty().size() }
    }
}

/// The accesses among `instructions`, which are the speculated version's.
pub fn accesses<'c>(flow: &Flow<'c>, instructions: &[Instruction<'c>]) -> Vec<Access<'c>> {
    let coordinates = [0, 1, 2].map(|axis| {
        let is_along = |it: &&Instruction| intrinsics::is(**it, "position") && it.operand(0).as_integer() == Some(axis);
        instructions.iter().find(is_along).map(|call| call.value())
    });
    let dependants = coordinates.map(|it| graph::search(it, Value::users).order.into_iter().collect::<HashSet<_>>());
    let mut reader = Reader::guessing();
    let mut read = |instruction: Instruction<'c>| {
        let is_local = |base: Value| base.as_instruction().is_some_and(|it| it.opcode() == Opcode::Alloca);
        let is_array = |base: Value| !is_local(base) && !base.is_passed_by_value();
        let address = reader.read(instruction.address().filter(|address| is_array(address.base()))?);
        let strides = [0, 1, 2].map(|axis| {
            let moving: HashSet<_> =
                address.atoms().filter(|&it| dependants[axis].contains(&reader.atoms[it])).collect();
            match Vec::from_iter(moving)[..] {
                [] => Stride::None,
                [atom] if Some(reader.atoms[atom]) == coordinates[axis] => {
                    let stride = address.factor_of(atom);
                    let is_near = stride.as_constant().is_some_and(|bytes| bytes.unsigned_abs() <= NEAR);
                    if is_near { Stride::Near(stride) } else { Stride::Far(stride) }
                }
                _ => Stride::Irregular,
            }
        });
        let in_inner_loop = flow.inner_loops().any(|body| body.blocks.contains(&instruction.block()));
        let guards = flow.guards(flow.blocks[0], instruction.block());
        let is_conditional = guards.into_iter().any(|(condition, _)| differs_between_iterations(condition));
        Some(Access { instruction, address, strides, in_inner_loop, is_conditional })
    };
    instructions.iter().filter_map(|&instruction| read(instruction)).collect()
}
