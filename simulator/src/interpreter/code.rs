//! A module in the form that runs: operations with their registers, labels and variables resolved.

use super::Parameter;
use super::value::{Value, Width};
use crate::ptx::Space;

/// An index into a call's registers. Constants are registers too, which nothing writes.
pub type Register = u32;
/// Holds the local address of the call's own variables.
pub const FRAME: Register = 0;
/// Takes results that nothing reads.
pub const SINK: Register = 1;
/// The carry flag.
pub const CARRY: Register = 2;
pub const RESERVED_REGISTERS: usize = 3;

/// Windows lie above every address of the host, and global memory is all that lies below them.
pub const WINDOW: u64 = 1 << 56;
/// A function's address is this plus its index.
pub const FUNCTIONS: u64 = 5 * WINDOW;

/// Where a space starts among generic addresses.
pub fn window(space: Space) -> u64 {
    match space {
        Space::Generic | Space::Global => 0,
        Space::Shared => WINDOW,
        Space::Local => 2 * WINDOW,
        Space::Param => 3 * WINDOW,
        Space::Const => 4 * WINDOW,
    }
}

/// The space of a generic address, and the address in that space.
#[inline(always)]
pub fn resolve(address: u64) -> (Space, u64) {
    let space = match address / WINDOW {
        1 => Space::Shared,
        2 => Space::Local,
        3 => Space::Param,
        4 => Space::Const,
        _ => return (Space::Global, address),
    };
    (space, address % WINDOW)
}

#[derive(Default)]
pub struct Program {
    pub text: String,
    /// The bodies of all functions.
    pub code: Vec<Op>,
    /// The line of `text` that each operation comes from.
    pub lines: Vec<u32>,
    pub functions: Vec<Function>,
    pub variables: Vec<Variable>,
    /// All `.const` variables, one after another.
    pub constants: Image,
    pub static_shared_bytes: usize,
    /// The address of shared arrays that have no length.
    pub dynamic_shared_start: usize,
    /// Whether any instruction has the scope `.cta`.
    pub has_block_scope: bool,
}

impl Program {
    pub fn line(&self, line: u32) -> (u32, Box<str>) {
        let text = self.text.lines().nth(line as usize - 1).unwrap_or_default();
        (line, text.split_whitespace().collect::<Vec<_>>().join(" ").into())
    }
}

/// A `.global` variable.
pub struct Variable {
    pub name: String,
    pub align: usize,
    pub image: Image,
}

/// The first contents of some memory.
#[derive(Default)]
pub struct Image {
    pub size: usize,
    /// Zeros follow these.
    pub bytes: Vec<u8>,
    /// Each a place in the memory, and the address whose bytes in this range go there.
    pub addresses: Vec<(usize, Constant, std::ops::Range<usize>)>,
}

/// A number that is known once the module has been loaded on a GPU.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Constant {
    /// The variable whose address is added to `offset`.
    pub variable: Option<usize>,
    pub offset: u64,
}

impl Constant {
    pub fn number(offset: u64) -> Self {
        Self { variable: None, offset }
    }

    pub fn plus(self, offset: u64) -> Self {
        Self { offset: self.offset.wrapping_add(offset), ..self }
    }
}

#[derive(Default)]
pub struct Function {
    pub name: String,
    pub is_kernel: bool,
    pub start: usize,
    /// A kernel's lie in the parameter space. Another function's lie in its frame, as do its results.
    pub parameters: Vec<Parameter>,
    pub results: Vec<Parameter>,
    pub max_block: Option<[u32; 3]>,
    pub required_block: Option<[u32; 3]>,
    /// Each register's width.
    pub registers: Vec<Width>,
    pub constants: Vec<(Register, Constant)>,
    /// The registers that some path reads before it writes them.
    pub read_unwritten: Vec<Register>,
    pub frame_bytes: usize,
    pub frame_align: usize,
    /// The part of the frame that is `.local`. A GPU keeps the rest, which is `.param`, in registers.
    pub local_bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Block,
    /// The GPU or the system, which are the same within a launch.
    Gpu,
}

/// The part that an access plays in the memory model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strength {
    Weak,
    /// `ld.global.nc`.
    ReadOnly,
    /// Atomic or volatile.
    Strong {
        scope: Scope,
        acquire: bool,
        release: bool,
    },
}

/// An access to one integer. A vector becomes several, of which the first has the whole vector's alignment.
#[derive(Clone, Copy)]
pub struct Access {
    pub offset: u64,
    pub base: Register,
    pub space: Space,
    pub size: u8,
    pub align: u8,
    pub strength: Strength,
    /// Whether a word that is partly written counts as wholly so. LLVM updates a byte by a compare-and-swap loop on
    /// its word, and branches on whether the other bytes, which may be padding, were as it last saw them.
    pub accepts_padding: bool,
}

/// `d = a op b`.
#[derive(Clone, Copy)]
pub struct Binary {
    pub d: Register,
    pub a: Register,
    pub b: Register,
}

pub type BinaryFn = Box<dyn Fn(Value, Value) -> Value + Send + Sync>;
pub type GeneralFn = Box<dyn Fn([Value; 4]) -> [Value; 2] + Send + Sync>;
/// From the old value, the two operands and the space, the new value. `None` writes nothing.
pub type AtomicFn = Box<dyn Fn(Value, Value, Value, Space) -> Option<Value> + Send + Sync>;

/// The most frequent operations have variants of their own. All other arithmetic is a closure.
#[repr(u8)]
pub enum Op {
    Move {
        d: Register,
        a: Register,
    },
    Resize {
        signed: bool,
        from: Width,
        to: Width,
        d: Register,
        a: Register,
    },
    Add(Width, Binary),
    Subtract(Width, Binary),
    Multiply(Width, Binary),
    MultiplyAdd(Width, Binary, Register),
    And(Binary),
    Or(Binary),
    Xor(Binary),
    ShiftLeft(Width, Binary),
    ShiftRight {
        signed: bool,
        width: Width,
        operands: Binary,
    },
    Equal {
        negate: bool,
        operands: Binary,
    },
    /// Inverting the `sign` bit of both operands turns a signed comparison into an unsigned one.
    Less {
        negate: bool,
        operands: Binary,
        sign: u64,
    },
    Select(Binary, Register),
    Binary(Binary, BinaryFn),
    Ternary(Box<Ternary>),
    General(Box<General>),
    Special(Special, Register),
    Load(Register, Access),
    Store(Register, Access),
    Atomic(Box<Atomic>),
    Fence {
        scope: Scope,
        sequential: bool,
    },
    Jump(u32),
    Branch {
        when: bool,
        predicate: Register,
        target: u32,
    },
    Switch(Register, Box<[u32]>),
    Call(Box<Call>),
    Return,
    Exit,
    Trap,
    /// With the nanoseconds.
    Sleep(Register),
    Collective(Box<Collective>),
}

pub struct Ternary {
    pub operands: Binary,
    pub c: Register,
    pub function: Box<dyn Fn(Value, Value, Value) -> Value + Send + Sync>,
}

pub struct General {
    pub results: [Register; 2],
    pub sources: [Register; 4],
    pub function: GeneralFn,
}

pub struct Atomic {
    /// `None` for `red`, which takes no part in acquiring.
    pub d: Option<Register>,
    pub access: Access,
    pub operands: [Register; 2],
    pub function: AtomicFn,
    pub is_compare_and_swap: bool,
}

pub struct Call {
    /// Holds the function's address.
    pub target: Register,
    pub indirect: bool,
    /// Places in the caller's frame.
    pub arguments: Vec<Parameter>,
    pub results: Vec<Parameter>,
}

#[derive(Clone, Copy)]
pub enum Special {
    Thread(u8),
    BlockSize(u8),
    Block(u8),
    GridSize(u8),
    Lane,
    Warp,
    /// The lanes below, at and above this one, as each is asked for.
    Lanes([bool; 3]),
    Processor,
    Processors,
    DynamicSharedBytes,
    TotalSharedBytes,
    Clock(Width),
}

/// An operation for which threads wait for each other.
pub struct Collective {
    pub kind: Meeting,
    /// The mask of a warp's operation, or the number of a barrier.
    pub group: Register,
    /// What each thread brings. Then a shuffle's lane and clamp, or a barrier's count of threads.
    pub sources: [Register; 3],
    /// Whether the first source is a predicate with `!`.
    pub negate: bool,
    pub results: [Register; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meeting {
    /// With `counted` it names how many threads take part. With `waits` false it is `bar.arrive`.
    Barrier {
        reduction: Option<Vote>,
        counted: bool,
        waits: bool,
    },
    WarpBarrier,
    Shuffle(Shuffle),
    Vote(Vote),
    Match {
        all: bool,
        bits: u32,
    },
    ActiveMask,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vote {
    All,
    Any,
    Uniform,
    Ballot,
    Count,
}
