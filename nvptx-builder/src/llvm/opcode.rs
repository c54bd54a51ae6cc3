//! The kinds of instruction, by their numbers in LLVM's C API.

macro_rules! opcodes {
    ($($name:ident = $code:literal $(| $other:literal)*),* $(,)?) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Opcode {
            /// None of the others. Meeting it is an error, which the next check of the context reports.
            Unknown = 0,
            $($name = $code),*
        }

        impl Opcode {
            pub(super) fn from_code(code: u32) -> Option<Self> {
                match code {
                    $($code $(| $other)* => Some(Self::$name),)*
                    _ => None,
                }
            }
        }
    };
}

opcodes! {
    // From LLVM 23 on, a branch has one number if it has a condition and another if it has none.
    Br = 2 | 70 | 71,
    Ret = 1, Switch = 3, Invoke = 5, Unreachable = 7, CallBr = 67, Resume = 58, LandingPad = 59,
    Add = 8, FAdd = 9, Sub = 10, FSub = 11, Mul = 12, FMul = 13, FNeg = 66,
    UDiv = 14, SDiv = 15, FDiv = 16, URem = 17, SRem = 18, FRem = 19,
    Shl = 20, LShr = 21, AShr = 22, And = 23, Or = 24, Xor = 25,
    Alloca = 26, Load = 27, Store = 28, GetElementPtr = 29,
    Trunc = 30, ZExt = 31, SExt = 32, FPToUI = 33, FPToSI = 34, UIToFP = 35, SIToFP = 36, FPTrunc = 37, FPExt = 38,
    PtrToInt = 39, PtrToAddr = 69, IntToPtr = 40, BitCast = 41, AddrSpaceCast = 60,
    ICmp = 42, FCmp = 43, Phi = 44, Call = 45, Select = 46, Freeze = 68, VAArg = 49,
    ExtractElement = 50, InsertElement = 51, ShuffleVector = 52, ExtractValue = 53, InsertValue = 54,
    Fence = 55, AtomicCmpXchg = 56, AtomicRmw = 57,
}

impl Opcode {
    /// Whether such an instruction only makes a value of its operands.
    pub fn only_computes(self) -> bool {
        use Opcode::*;
        match self {
            Add | FAdd | Sub | FSub | Mul | FMul | FNeg | UDiv | SDiv | FDiv | URem | SRem | FRem => true,
            Shl | LShr | AShr | And | Or | Xor | ICmp | FCmp | Phi | Select | Freeze | GetElementPtr => true,
            Trunc | ZExt | SExt | FPToUI | FPToSI | UIToFP | SIToFP | FPTrunc | FPExt => true,
            PtrToInt | PtrToAddr | IntToPtr | BitCast | AddrSpaceCast => true,
            ExtractElement | InsertElement | ShuffleVector | ExtractValue | InsertValue => true,
            Br | Ret | Switch | Invoke | Unreachable | CallBr | Resume | LandingPad | Call | VAArg => false,
            Alloca | Load | Store | Fence | AtomicCmpXchg | AtomicRmw | Unknown => false,
        }
    }
}
