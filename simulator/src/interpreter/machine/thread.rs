//! A thread: its registers, its local memory and its calls.

use super::Fault;
use super::order::Clock;
use crate::interpreter::code::{Call, FRAME, FUNCTIONS, Op};
use crate::interpreter::value::Value;
use crate::interpreter::{Launch, Parameter, Reason};
use crate::memory::JUNK;
use std::hash::{DefaultHasher, Hash, Hasher};

/// The least that a call takes of a GPU's stack. What the assembler saves there besides cannot be known.
const CALL_BYTES: usize = 16;

/// Local or shared memory, with the bits of it that nothing has written.
#[derive(Default, Hash)]
pub struct Scratch {
    bits: Vec<u8>,
    undefined: Vec<u8>,
}

/// Reads an integer of 1, 2, 4 or 8 bytes.
#[inline(always)]
pub fn read_integer(bytes: &[u8], address: u64, size: usize) -> Option<u64> {
    let bytes = bytes.get(address as usize..)?;
    Some(match size {
        8 => u64::from_le_bytes(*bytes.first_chunk()?),
        4 => u32::from_le_bytes(*bytes.first_chunk()?).into(),
        2 => u16::from_le_bytes(*bytes.first_chunk()?).into(),
        _ => (*bytes.first()?).into(),
    })
}

#[inline(always)]
fn write_integer(bytes: &mut [u8], address: u64, size: usize, value: u64) -> Option<()> {
    let bytes = bytes.get_mut(address as usize..)?;
    match size {
        8 => *bytes.first_chunk_mut()? = value.to_le_bytes(),
        4 => *bytes.first_chunk_mut()? = (value as u32).to_le_bytes(),
        2 => *bytes.first_chunk_mut()? = (value as u16).to_le_bytes(),
        _ => *bytes.first_mut()? = value as u8,
    }
    Some(())
}

impl Scratch {
    pub fn len(&self) -> usize {
        self.bits.len()
    }

    /// What it gains is junk.
    pub fn resize(&mut self, length: usize) {
        self.bits.resize(length, JUNK);
        self.undefined.resize(length, 0xff);
    }

    #[inline(always)]
    pub fn load(&self, address: u64, size: usize) -> Option<Value> {
        Some(Value {
            bits: read_integer(&self.bits, address, size)?,
            undefined: read_integer(&self.undefined, address, size)?,
        })
    }

    #[inline(always)]
    pub fn store(&mut self, address: u64, size: usize, value: Value) -> Option<()> {
        write_integer(&mut self.bits, address, size, value.bits)?;
        write_integer(&mut self.undefined, address, size, value.undefined)
    }

    /// Copies variables from one frame to another. Each side is a frame's address and the places in it.
    fn pass(&mut self, from: (usize, &[Parameter]), to: (usize, &[Parameter])) {
        for (source, target) in from.1.iter().zip(to.1) {
            let start = from.0 + source.offset;
            self.bits.copy_within(start..start + source.size, to.0 + target.offset);
            self.undefined.copy_within(start..start + source.size, to.0 + target.offset);
        }
    }
}

/// One call that is under way.
#[derive(Clone, Copy, Default, Hash)]
pub struct Frame {
    function: usize,
    /// Where its registers start among the thread's.
    pub registers: usize,
    /// Where its variables start in local memory.
    local: usize,
    /// How much of a GPU's stack it and its callers take.
    stack: usize,
}

#[derive(Default)]
pub struct Thread {
    /// Its number in its block.
    pub number: usize,
    /// The operation that it runs next, or waits at.
    pub pc: usize,
    pub frame: Frame,
    /// Each caller, and the place of its call in the code.
    callers: Vec<(Frame, usize)>,
    /// Those of all its frames.
    pub registers: Vec<Value>,
    pub local: Scratch,
    pub clock: Clock,
    /// How many of its turns it will pass.
    pub turns_to_sleep: u32,
    /// It has ended its turn at a compare-and-swap, with which its next one starts.
    pub is_swapping: bool,
    /// `Machine::last_poll` at that time.
    pub poll_before_swap: Option<(usize, u64)>,
}

impl Thread {
    /// Makes this a new thread. It is unused, or has been another thread of the same launch.
    pub fn start(&mut self, launch: &Launch<'_>, block: u32, number: usize) {
        let (kernel, first) = (launch.kernel.function(), &launch.globals.registers[launch.kernel.index]);
        if self.registers.is_empty() {
            self.registers.extend_from_slice(first);
            self.registers[FRAME as usize] = Value::new(0);
        }
        self.registers.truncate(first.len());
        for &register in &kernel.read_unwritten {
            self.registers[register as usize] = first[register as usize];
        }
        self.local.resize(0);
        self.local.resize(kernel.frame_bytes);
        self.callers.clear();
        self.frame = Frame { function: launch.kernel.index, registers: 0, local: 0, stack: kernel.local_bytes };
        (self.number, self.pc, self.clock) = (number, kernel.start, Clock::new(block, number));
    }

    pub fn register(&mut self, register: u32) -> &mut Value {
        &mut self.registers[self.frame.registers + register as usize]
    }

    /// Makes the call that it stands at.
    pub fn call(&mut self, launch: &Launch<'_>, call: &Call) -> Result<(), Fault> {
        let target = *self.register(call.target);
        if target.undefined != 0 {
            return Err(Fault::new(Reason::Undefined, "a call whose target depends on what nothing wrote"));
        }
        let index = target.bits.wrapping_sub(FUNCTIONS) as usize;
        let fit = |a: &[Parameter], b: &[Parameter]| a.iter().map(|it| it.size).eq(b.iter().map(|it| it.size));
        let Some(callee) = launch.kernel.program.functions.get(index).filter(|callee| {
            !callee.is_kernel && fit(&callee.parameters, &call.arguments) && fit(&callee.results, &call.results)
        }) else {
            return Err(Fault::new(
                Reason::BadTarget,
                format!("a call of {:#x}, which is no function of this type", target.bits),
            ));
        };
        let frame = Frame {
            function: index,
            registers: self.registers.len(),
            local: self.local.len().next_multiple_of(callee.frame_align),
            stack: self.frame.stack + CALL_BYTES + callee.local_bytes,
        };
        self.callers.push((self.frame, self.pc));
        if frame.stack > launch.stack_bytes && (call.indirect || self.callers.iter().any(|it| it.0.function == index)) {
            let detail = format!(
                "a stack overflow: `{}` needs more than the {} bytes there are",
                callee.name, launch.stack_bytes
            );
            return Err(Fault::new(Reason::StackOverflow, detail));
        }
        self.registers.extend_from_slice(&launch.globals.registers[index]);
        self.local.resize(frame.local + callee.frame_bytes);
        self.local.pass((self.frame.local, &call.arguments), (frame.local, &callee.parameters));
        (self.frame, self.pc) = (frame, callee.start);
        *self.register(FRAME) = Value::new(frame.local as u64);
        Ok(())
    }

    /// Returns to the caller, and tells whether there is one.
    pub fn finish_call(&mut self, launch: &Launch<'_>) -> bool {
        let Some((caller, pc)) = self.callers.pop() else { return false };
        let program = &launch.kernel.program;
        let Op::Call(call) = &program.code[pc] else { unreachable!("a caller stands at its call") };
        self.local
            .pass((self.frame.local, &program.functions[self.frame.function].results), (caller.local, &call.results));
        self.local.resize(caller.local + program.functions[caller.function].frame_bytes);
        self.registers.truncate(self.frame.registers);
        (self.frame, self.pc) = (caller, pc + 1);
        true
    }

    /// A hash of all of its own that decides what it does next.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.pc, &self.callers, &self.registers, &self.local).hash(&mut hasher);
        hasher.finish()
    }
}
