//! PTX text to a syntax tree. It knows the grammar and the directives, and leaves instructions' meanings to others.

mod lexer;
mod parser;

pub use parser::parse;

/// Text that cannot be read, at a line that counts from 1.
pub struct Error {
    pub line: u32,
    pub detail: String,
}

#[derive(Default)]
pub struct Module<'a> {
    pub variables: Vec<Variable<'a>>,
    /// Declarations and definitions, so a name may come twice.
    pub functions: Vec<Function<'a>>,
    /// Each a second name, and the function that it stands for.
    pub aliases: Vec<(&'a str, &'a str)>,
}

/// A state space. An access that names none is `Generic`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Generic,
    Global,
    Shared,
    Local,
    Param,
    Const,
}

impl Space {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "global" => Self::Global,
            "shared" => Self::Shared,
            "local" => Self::Local,
            "param" => Self::Param,
            "const" => Self::Const,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bits,
    Unsigned,
    Signed,
    Float,
    /// `.f16x2`.
    Halves,
    Predicate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub kind: Kind,
    pub bits: u32,
}

impl Type {
    pub const PREDICATE: Self = Self { kind: Kind::Predicate, bits: 1 };
    pub const U32: Self = Self { kind: Kind::Unsigned, bits: 32 };
    pub const U64: Self = Self { kind: Kind::Unsigned, bits: 64 };

    pub fn named(name: &str) -> Option<Self> {
        let (kind, bits) = match name.split_at_checked(1)? {
            ("p", "red") => return Some(Self::PREDICATE),
            ("f", "16x2") => (Kind::Halves, "32"),
            ("f", bits) if bits != "8" => (Kind::Float, bits),
            ("b", bits) => (Kind::Bits, bits),
            ("u", bits) => (Kind::Unsigned, bits),
            ("s", bits) => (Kind::Signed, bits),
            _ => return None,
        };
        Some(Self { kind, bits: 8 << ["8", "16", "32", "64"].iter().position(|known| *known == bits)? })
    }

    pub fn bytes(self) -> usize {
        self.bits as usize / 8
    }

    pub fn is_signed(self) -> bool {
        self.kind == Kind::Signed
    }

    pub fn is_float(self) -> bool {
        matches!(self.kind, Kind::Float | Kind::Halves)
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Number {
    Integer(u64),
    /// The bits of a `0f` literal.
    Single(u32),
    /// The bits of a `0d` or decimal literal.
    Double(u64),
}

impl Number {
    /// Its bits as an operand of a type, if it can be one.
    pub fn bits(self, ty: Type) -> Option<u64> {
        Some(match (self, ty.kind, ty.bits) {
            (Self::Integer(value), Kind::Predicate, _) => (value != 0).into(),
            (Self::Integer(value), Kind::Bits | Kind::Unsigned | Kind::Signed, _) => value & (!0 >> (64 - ty.bits)),
            (Self::Single(bits), Kind::Float | Kind::Bits, 32) => bits.into(),
            (Self::Double(bits), Kind::Float | Kind::Bits, 64) => bits,
            (Self::Single(bits), Kind::Float, 64) => f64::from(f32::from_bits(bits)).to_bits(),
            (Self::Double(bits), Kind::Float, 32) => (f64::from_bits(bits) as f32).to_bits().into(),
            _ => return None,
        })
    }
}

pub struct Variable<'a> {
    pub line: u32,
    pub name: &'a str,
    pub space: Space,
    pub element: Type,
    pub align: usize,
    /// In bytes. `None` for an array with no length.
    pub size: Option<usize>,
    /// The first elements' values.
    pub initial: Vec<Initial<'a>>,
}

pub enum Initial<'a> {
    Number(Number),
    /// `name+offset`, where `generic(name)` asks for a generic address and `0xff00(...)` for one byte of it.
    Address {
        name: &'a str,
        offset: u64,
        generic: bool,
        byte: Option<u32>,
    },
}

#[derive(Default)]
pub struct Signature<'a> {
    pub results: Vec<Variable<'a>>,
    pub parameters: Vec<Variable<'a>>,
}

#[derive(Default)]
pub struct Function<'a> {
    pub line: u32,
    pub name: &'a str,
    pub is_kernel: bool,
    pub signature: Signature<'a>,
    /// `.maxntid`.
    pub max_block: Option<[u32; 3]>,
    /// `.reqntid`.
    pub required_block: Option<[u32; 3]>,
    /// Each statement with its line.
    pub body: Option<Vec<(u32, Statement<'a>)>>,
}

pub enum Statement<'a> {
    Open,
    Close,
    /// With a count, `%r<3>`, it declares `%r0` to `%r2`.
    Register {
        name: &'a str,
        count: Option<u32>,
        ty: Type,
    },
    Variable(Variable<'a>),
    Label(&'a str),
    BranchTargets(&'a str, Vec<&'a str>),
    Prototype(&'a str, Signature<'a>),
    /// The opcode includes its modifiers.
    Instruction {
        guard: Option<Operand<'a>>,
        opcode: &'a str,
        operands: Vec<Operand<'a>>,
    },
}

#[derive(Debug)]
pub enum Operand<'a> {
    Name(&'a str),
    Number(Number),
    /// `name+4`.
    Offset(&'a str, u64),
    /// `!p`.
    Not(&'a str),
    /// `d|p`.
    Pair(&'a str, &'a str),
    /// `[base+4]` or `[4]`.
    Address(Option<&'a str>, u64),
    /// `{a, b}`.
    Vector(Vec<Operand<'a>>),
    /// `(a, b)`.
    List(Vec<Operand<'a>>),
}
