//! Makes addresses that differ by a constant offsets from one pointer.
//!
//! The offset is then part of the access, and costs no register. Above all, LLVM sees that the neighbouring iterations
//! of a group load the same element, however the program spells its index.

use super::control_flow::ControlFlow;
use super::long;
use super::polynomial::Reader;
use crate::llvm::{Block, Builder, Module, Opcode, Value};
use std::collections::HashMap;

pub fn run(module: &Module) {
    for flow in long::others(module).map(ControlFlow::new) {
        let (mut reader, mut earlier) = (Reader::exact(), HashMap::<_, Vec<(Block, Value, u64)>>::new());
        for access in flow.order.iter().flat_map(|block| block.instructions()) {
            let Some(address) = access.address().filter(|_| access.is_plain_access()) else { continue };
            let (variable, offset) = reader.read(address).split();
            let others = earlier.entry(variable).or_default();
            // A pointer from another loop would hold its registers for long.
            let around = |block| flow.loop_around(block).map(|body| body.header);
            let serves = |block| around(block) == around(access.block()) && flow.dominates(block, access.block());
            let leader = others.iter().rfind(|&&(block, pointer, _)| pointer.base() == address.base() && serves(block));
            match leader {
                Some(&(_, pointer, first)) => {
                    let shared = Builder::before(access).offset(pointer, offset.wrapping_sub(first));
                    access.set_operand((access.opcode() == Opcode::Store).into(), shared);
                }
                None => others.push((access.block(), address, offset)),
            }
        }
    }
}
