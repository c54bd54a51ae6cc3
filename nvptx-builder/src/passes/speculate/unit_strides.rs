//! Lets a proven code assume that one stride of each array is 1, which the host tests before a launch.
//!
//! Neighbouring elements then lie at constant offsets, as with flat indices, and the survey sees along which loop.

use crate::describe::captures::Strides;
use crate::llvm::{Instruction, Module, Opcode, TypeKind};
use crate::passes::job::kernel_function;
use offload_kernels::contract::kernel::Kernel;

/// With more arrays of several axes than this, they must all be laid out alike. Each choice is compiled apart.
const MOST_MIXED: usize = 3;
/// The same for a kernel with more instructions.
const MIXED_SIZE_LIMIT: usize = 3000;
// Two choices are uniform, and one code assumes nothing.
const _: () = assert!(MOST_MIXED + 3 <= Kernel::MOST_PROVEN);

/// The offsets in the inline bytes of the strides that are 1.
pub type Units = Vec<usize>;

/// The likely layouts, the likeliest first: all by rows, all by columns, and by rows but for one array that is
/// transposed.
pub fn choices(module: &Module, arrays: &[Strides]) -> Vec<Units> {
    let read: Vec<_> = words(module).map(|(_, offset)| offset).collect();
    let is_open = |Strides { offsets, may_be_fixed }: &&Strides| match may_be_fixed {
        true => !offsets.is_empty() && offsets.iter().all(|stride| read.contains(stride)),
        false => offsets.iter().any(|stride| read.contains(stride)),
    };
    let arrays: Vec<_> = arrays.iter().filter(is_open).map(|strides| &strides.offsets).collect();
    let layout = |by_columns: &dyn Fn(usize) -> bool| -> Units {
        let unit = |(k, strides): (_, &&Vec<_>)| if by_columns(k) { strides.first() } else { strides.last() }.copied();
        arrays.iter().enumerate().filter_map(unit).filter(|stride| read.contains(stride)).collect()
    };
    let mut transposable: Vec<_> = (0..arrays.len()).filter(|&k| arrays[k].len() > 1).collect();
    if transposable.len() > MOST_MIXED || kernel_function(module).instructions().len() > MIXED_SIZE_LIMIT {
        transposable.clear();
    }
    let mixed = transposable.into_iter().map(|transposed| layout(&|k| k == transposed));
    let mut choices = Vec::new();
    for units in [layout(&|_| false), layout(&|_| true)].into_iter().chain(mixed) {
        if !units.is_empty() && !choices.contains(&units) {
            choices.push(units);
        }
    }
    choices
}

/// Puts 1 in the place of these strides. One that it misses is 1 all the same.
pub fn assume(module: &Module, units: &[usize]) {
    for (load, _) in words(module).filter(|(_, offset)| units.contains(offset)) {
        load.replace_with(load.ty().constant(1));
    }
}

/// The loads of whole words from the inline bytes, with their offsets.
fn words<'c>(module: &Module<'c>) -> impl Iterator<Item = (Instruction<'c>, usize)> {
    let kernel = kernel_function(module);
    let inline_bytes = kernel.parameters()[1];
    let is_word = |it: &Instruction| {
        it.opcode() == Opcode::Load && it.is_plain_access() && it.ty().kind() == TypeKind::Integer(64)
    };
    kernel.instructions().into_iter().filter(is_word).filter_map(move |load| {
        let (base, offset) = load.operand(0).less_constant_offset();
        usize::try_from(offset).ok().filter(|_| base == inline_bytes).map(|offset| (load, offset))
    })
}
