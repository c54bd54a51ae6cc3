//! Modules, their kernels, and their variables on a GPU.

use super::code::{Constant, Function, Image, Program, RESERVED_REGISTERS};
use super::value::Value;
use super::{Stop, decode};
use crate::memory::{Memory, MemoryError, Owner};
use std::sync::Arc;

/// A PTX module, decoded. It belongs to no GPU, and a clone is cheap.
#[derive(Clone)]
pub struct Module(Arc<Program>);

impl Module {
    /// Reads a module. Anything in it that the interpreter does not know is refused here.
    pub fn parse(text: &str) -> Result<Self, Stop> {
        Ok(Self(Arc::new(decode::decode(text)?)))
    }

    /// The `.entry` of this name.
    pub fn kernel(&self, name: &str) -> Option<Kernel> {
        let index = self.0.functions.iter().position(|function| function.is_kernel && function.name == name)?;
        Some(Kernel { program: self.0.clone(), index })
    }

    /// Gives the module's variables their memory on a GPU, and their first values. `None` if there is no room.
    pub fn load(&self, memory: &Memory, gpu: usize) -> Option<Globals> {
        let program = &self.0;
        let mut globals = Globals {
            program: program.clone(),
            gpu,
            addresses: Vec::new(),
            constants: Vec::new(),
            registers: Vec::new(),
        };
        for variable in &program.variables {
            let Some(address) = memory.allocate_variable(gpu, variable.image.size, variable.align) else {
                globals.unload(memory).ok()?;
                return None;
            };
            globals.addresses.push(address);
        }
        for (variable, &address) in program.variables.iter().zip(&globals.addresses) {
            memory.write(address, &globals.contents(&variable.image)).expect("it was allocated with this size");
        }
        globals.constants = globals.contents(&program.constants);
        globals.registers = program.functions.iter().map(|function| globals.first_registers(function)).collect();
        Some(globals)
    }
}

/// A module's variables on one GPU.
pub struct Globals {
    pub(super) program: Arc<Program>,
    pub(super) gpu: usize,
    addresses: Vec<u64>,
    /// The `.const` space.
    pub(super) constants: Vec<u8>,
    /// For each function, the registers with which a call starts.
    pub(super) registers: Vec<Vec<Value>>,
}

impl Globals {
    /// The address and size of a `.global` variable.
    pub fn variable(&self, name: &str) -> Option<(u64, usize)> {
        let index = self.program.variables.iter().position(|variable| variable.name == name)?;
        Some((self.addresses[index], self.program.variables[index].image.size))
    }

    /// Frees the variables.
    pub fn unload(&self, memory: &Memory) -> Result<(), MemoryError> {
        self.addresses.iter().try_for_each(|address| memory.free(Owner::Gpu(self.gpu), *address))
    }

    fn number(&self, constant: Constant) -> u64 {
        constant.offset.wrapping_add(constant.variable.map_or(0, |index| self.addresses[index]))
    }

    fn contents(&self, image: &Image) -> Vec<u8> {
        let mut bytes = image.bytes.clone();
        bytes.resize(image.size, 0);
        for (at, address, part) in &image.addresses {
            bytes[*at..][..part.len()].copy_from_slice(&self.number(*address).to_le_bytes()[part.clone()]);
        }
        bytes
    }

    fn first_registers(&self, function: &Function) -> Vec<Value> {
        let mut registers: Vec<_> = function.registers.iter().map(|width| Value::junk(*width)).collect();
        for &(register, constant) in &function.constants {
            registers[register as usize] = Value::new(self.number(constant));
        }
        registers
    }
}

/// A module's `.entry`. A clone is cheap, and keeps the module alive.
#[derive(Clone)]
pub struct Kernel {
    pub(super) program: Arc<Program>,
    pub(super) index: usize,
}

/// Where a parameter lies in [`Launch::parameters`](super::Launch::parameters).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// Its first byte.
    pub offset: usize,
    /// Its length in bytes.
    pub size: usize,
}

impl Kernel {
    pub(super) fn function(&self) -> &Function {
        &self.program.functions[self.index]
    }

    /// Its name in the PTX.
    pub fn name(&self) -> &str {
        &self.function().name
    }

    /// Its parameters, in order.
    pub fn parameters(&self) -> &[Parameter] {
        &self.function().parameters
    }

    /// The length of [`Launch::parameters`](super::Launch::parameters).
    pub fn parameter_bytes(&self) -> usize {
        self.parameters().last().map_or(0, |last| last.offset + last.size)
    }

    /// The most threads that a block may have: what `.maxntid` or `.reqntid` says, and at most 1024.
    pub fn max_threads(&self) -> u32 {
        let sizes = self.function().max_block.or(self.function().required_block);
        sizes.map_or(1024, |sizes| sizes.into_iter().fold(1, u32::saturating_mul).min(1024))
    }

    /// The shared memory that its module declares with a size.
    pub fn static_shared_bytes(&self) -> usize {
        self.program.static_shared_bytes
    }

    /// How many registers its own PTX uses.
    pub fn registers(&self) -> usize {
        self.function().registers.len() - self.function().constants.len() - RESERVED_REGISTERS
    }

    /// The text of its module.
    pub fn ptx(&self) -> &str {
        &self.program.text
    }

    /// The size of its own `.local` variables.
    pub fn local_bytes(&self) -> usize {
        self.function().local_bytes
    }
}
