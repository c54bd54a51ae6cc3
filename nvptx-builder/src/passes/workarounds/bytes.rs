//! The fault of `ptxas` with `prmt`, which picks bytes from a word. The generated expressions found it.
//!
//! Where the result is masked or widened, `ptxas` picks the bytes again, though a selection may have overwritten the
//! word by then. So a zero is added to all that LLVM's back end may make a `prmt` of.

use super::{intrinsic, users, width, wrap_result};
use crate::llvm::{Block, Function, Instruction, Opcode, Value};
use crate::nvptx::opaque::{Zero, Zeros};
use std::collections::HashMap;

/// The most bytes that the back end loads at once.
const WIDEST_LOAD: u64 = 16;

pub fn run<'c>(function: Function<'c>, zeros: &mut Zeros<'c>) {
    let is_picked = |it: &Instruction| {
        (it.opcode() == Opcode::ExtractElement && width(it.value()) == Some(8))
            || intrinsic(*it).is_some_and(|name| name == "bswap")
    };
    let loads: Vec<_> = function.blocks().into_iter().flat_map(mergeable_loads).collect();
    for it in function.instructions().into_iter().filter(is_picked).chain(loads) {
        if users(it.value()).any(|user| user.opcode() != Opcode::Store) {
            let zero = zeros.get(function, it.ty(), Zero::Added);
            wrap_result(it, |builder, value| builder.binary(Opcode::Add, value, zero));
        }
    }
}

/// The loads of single bytes, but for those that are known to lie too far from the others to be loaded with them.
fn mergeable_loads(block: Block) -> Vec<Instruction> {
    let mut loads = block.instructions();
    loads.retain(|it| it.opcode() == Opcode::Load && width(it.value()).is_some_and(|bits| bits <= 8));
    let mut arrays: HashMap<_, Vec<(Value, u64)>> = HashMap::new();
    for load in &loads {
        arrays.entry(load.operand(0).base()).or_default().push(load.operand(0).less_constant_offset());
    }
    arrays.retain(|_, places| {
        places.sort_by_key(|&(_, offset)| offset as i64);
        places.windows(2).any(|pair| pair[0].0 != pair[1].0 || pair[1].1.wrapping_sub(pair[0].1) < WIDEST_LOAD)
    });
    loads.retain(|load| arrays.contains_key(&load.operand(0).base()));
    loads
}
