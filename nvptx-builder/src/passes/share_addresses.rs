//! Makes addresses that differ by a constant offsets from one pointer.
//!
//! The offset is then part of the access, and costs no register. Above all, LLVM sees that the neighbouring iterations
//! of a group load the same element, however the program spells its index.
//!
//! An index of several components costs a multiplication of 64 bits for each. So where arrays have strides, an address
//! also steps from an earlier one by a stride.

use super::control_flow::ControlFlow;
use super::long;
use super::polynomial::{Polynomial, Reader};
use crate::llvm::{Block, Builder, Instruction, Module, Opcode, Value};
use std::collections::HashMap;

/// How many of the latest addresses are tried as the start of a step.
const RECENT: usize = 48;

/// An address that others may be made from.
#[derive(Clone, Copy)]
struct Leader<'c> {
    block: Block<'c>,
    pointer: Value<'c>,
    /// The constant term of its polynomial.
    offset: u64,
}

pub fn run<'c>(module: &Module<'c>, has_strides: bool) {
    for flow in long::others(module).map(ControlFlow::new) {
        let (mut reader, mut earlier) = (Reader::exact(), HashMap::<_, Vec<Leader>>::new());
        let mut in_order: Vec<(Polynomial, Leader)> = Vec::new();
        for access in flow.order.iter().flat_map(|block| block.instructions()) {
            let Some(address) = access.address().filter(|_| access.is_plain_access()) else { continue };
            let (variable, offset) = reader.read(address).split();
            // A pointer from another loop would hold its registers for long.
            let around = |block| flow.loop_around(block).map(|body| body.header);
            let serves = |leader: &Leader<'c>| {
                leader.pointer.base() == address.base()
                    && around(leader.block) == around(access.block())
                    && flow.dominates(leader.block, access.block())
            };
            let replace = |pointer| access.set_operand((access.opcode() == Opcode::Store).into(), pointer);
            let others = earlier.entry(variable.clone()).or_default();
            if let Some(leader) = others.iter().rfind(|leader| serves(leader)) {
                replace(Builder::before(access).offset(leader.pointer, offset.wrapping_sub(leader.offset)));
                continue;
            }
            let mut leader = Leader { block: access.block(), pointer: address, offset };
            if has_strides && !address.base().is_passed_by_value() {
                let starts = in_order.iter().rev().take(RECENT).filter(|(_, start)| serves(start));
                if let Some(stepped) = step(&reader, starts, &variable, access) {
                    replace(Builder::before(access).offset(stepped.pointer, offset.wrapping_sub(stepped.offset)));
                    leader = stepped;
                }
                in_order.push((variable, leader));
            }
            others.push(leader);
        }
    }
}

/// Makes an address with the terms `variable` from the nearest of the `starts` that is a captured distance away.
fn step<'a, 'c: 'a>(
    reader: &Reader<'c>,
    starts: impl Iterator<Item = &'a (Polynomial, Leader<'c>)>,
    variable: &Polynomial,
    access: Instruction<'c>,
) -> Option<Leader<'c>> {
    let distances = starts.filter_map(|(other, start)| {
        let distance = variable.plus(other, u64::MAX);
        let (atoms, factor) = distance.as_product()?;
        let atoms: Vec<_> = atoms.iter().map(|&atom| reader.atoms[atom]).collect();
        atoms.iter().all(|&atom| is_captured_word(atom)).then_some((atoms, factor, start))
    });
    let (atoms, factor, start) =
        distances.min_by_key(|(atoms, factor, _)| (atoms.len(), (*factor as i64).unsigned_abs()))?;
    let (builder, context) = (Builder::before(access), access.context());
    let times = |product, atom| builder.binary(Opcode::Mul, product, atom);
    let bytes = atoms.into_iter().fold(context.integer(64).constant(factor), times);
    Some(Leader { block: access.block(), pointer: builder.element(context.integer(8), start.pointer, bytes), ..*start })
}

/// Such a number is the same in all threads, so a product of them takes none of a thread's own registers.
fn is_captured_word(value: Value) -> bool {
    value.as_instruction().is_some_and(|it| match it.opcode() {
        Opcode::Load => {
            it.ty() == it.context().integer(64) && it.operand(0).less_constant_offset().0.is_passed_by_value()
        }
        Opcode::Freeze => is_captured_word(it.operand(0)),
        _ => false,
    })
}
