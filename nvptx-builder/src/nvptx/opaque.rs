//! Two ways to keep an optimiser from seeing where a value comes from.

use crate::llvm::{Builder, Function, Instruction, Module, Opcode, Type, TypeKind, Value, Variable};
use std::collections::HashMap;

const ZERO: &str = "offload_zero";

/// A copy of an integer of 16, 32 or 64 bits that LLVM cannot see through. NVIDIA's assembler can, so it is free.
pub fn copy<'c>(builder: &Builder<'c>, value: Value<'c>) -> Value<'c> {
    let (text, constraints) = match value.ty().kind() {
        TypeKind::Integer(16) => ("mov.b16 $0, $1;", "=h,h"),
        TypeKind::Integer(32) => ("mov.b32 $0, $1;", "=r,r"),
        TypeKind::Integer(64) => ("mov.b64 $0, $1;", "=l,l"),
        _ => panic!("no register holds `{value}`"),
    };
    builder.pure_assembly(text, constraints, value)
}

/// Each is a word of its own, or the assembler would cancel them in `zero - (x + zero)`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Zero {
    Added,
    SubtractedFrom,
}

/// Zeros that neither LLVM nor NVIDIA's assembler knows to be zero.
///
/// They are in constant memory, which the host could write before any launch. So no version of either may fold them.
pub struct Zeros<'c> {
    variable: Variable<'c>,
    loaded: HashMap<(Function<'c>, u32, Zero), Value<'c>>,
    loads: Vec<Value<'c>>,
}

impl<'c> Zeros<'c> {
    pub fn new(module: &Module<'c>) -> Result<Self, String> {
        let text = format!("@{ZERO} = addrspace(4) externally_initialized global [32 x i8] zeroinitializer, align 16");
        module.link(module.context().parse(text)?)?;
        Ok(Self {
            variable: module.variable(ZERO).ok_or("the opaque zero was not linked")?,
            loaded: HashMap::new(),
            loads: Vec::new(),
        })
    }

    /// One of the integer type `ty`. It is loaded where `function` starts, so every loop finds it invariant.
    pub fn get(&mut self, function: Function<'c>, ty: Type<'c>, which: Zero) -> Value<'c> {
        let TypeKind::Integer(bits) = ty.kind() else { panic!("`{ty}` is no integer") };
        *self.loaded.entry((function, bits, which)).or_insert_with(|| {
            let start = Builder::before(function.blocks()[0].instructions()[0]);
            let whole = bits.next_power_of_two().clamp(8, 128);
            let place = start.offset(self.variable.value(), 16 * which as u64);
            let zero = start.load(self.variable.context().integer(whole), place);
            self.loads.push(zero);
            start.cast(if bits < whole { Opcode::Trunc } else { Opcode::ZExt }, zero, ty)
        })
    }

    /// Whether `load` reads one of them.
    pub fn are_read_by(&self, load: Instruction<'c>) -> bool {
        self.loads.contains(&load.value())
    }

    /// A kernel that needs none is left with no constant memory to set up.
    pub fn finish(self) {
        if self.loaded.is_empty() {
            self.variable.delete();
        }
    }
}
