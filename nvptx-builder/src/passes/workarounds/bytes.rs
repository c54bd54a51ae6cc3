//! The fault of `ptxas` with `prmt`, which picks bytes from a word. The generated expressions found it.
//!
//! Where the result is masked or widened, `ptxas` picks the bytes again, though a selection may have overwritten the
//! word by then. So a zero is added to all that LLVM's back end may make a `prmt` of.

use super::{users, width, wrap_result};
use crate::llvm::{Block, Builder, Function, Instruction, Opcode, Value};
use crate::nvptx::opaque::{Zero, Zeros};
use std::collections::HashMap;

/// The most bytes that the back end loads at once.
const WIDEST_LOAD: u64 = 16;

pub fn run<'c>(function: Function<'c>, zeros: &mut Zeros<'c>) {
    function.instructions().into_iter().for_each(reverse_as_word);
    let is_picked = |it: &Instruction| {
        (it.opcode() == Opcode::ExtractElement && width(it.value()) == Some(8))
            || it.intrinsic().is_some_and(|name| name == "bswap")
    };
    let loads: Vec<_> =
        function.blocks().into_iter().flat_map(mergeable_loads).filter(|&it| !zeros.are_read_by(it)).collect();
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
    arrays.retain(|base, places| {
        // The back end may still move a load that cannot fail to another block.
        let is_safe = base.is_passed_by_value() || base.is_constant() || is_local(*base);
        places.sort_by_key(|&(_, offset)| offset as i64);
        is_safe
            || places.windows(2).any(|pair| pair[0].0 != pair[1].0 || pair[1].1.wrapping_sub(pair[0].1) < WIDEST_LOAD)
    });
    loads.retain(|load| arrays.contains_key(&load.operand(0).base()));
    loads
}

fn is_local(base: Value) -> bool {
    base.as_instruction().is_some_and(|it| it.opcode() == Opcode::Alloca)
}

/// The back end reverses 16 bits by way of their bytes, but has an instruction for 32.
fn reverse_as_word(it: Instruction) {
    if width(it.value()) == Some(16) && it.intrinsic().is_some_and(|name| name == "bitreverse") {
        let (builder, word) = (Builder::before(it), it.context().integer(32));
        let reversed =
            builder.pure_assembly("brev.b32 $0, $1;", "=r,r", builder.cast(Opcode::ZExt, it.operand(0), word));
        it.replace_with(builder.cast(
            Opcode::Trunc,
            builder.binary(Opcode::LShr, reversed, word.constant(16)),
            it.ty(),
        ));
    }
}
