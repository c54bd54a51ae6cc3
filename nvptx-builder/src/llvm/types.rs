//! Types, and the constants that are made from them.

use super::ffi::Ref;
use super::{Context, Value, take_message};
use std::fmt;

#[derive(Clone, Copy)]
pub struct Type<'c> {
    pub(super) context: &'c Context,
    pub(super) raw: Ref,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeKind {
    Void,
    F32,
    F64,
    /// With its width in bits.
    Integer(u32),
    Pointer,
    Struct,
    Array,
    /// With its number of lanes.
    Vector(u32),
    Other,
}

impl Context {
    pub(super) fn wrap_type(&self, raw: Ref) -> Type<'_> {
        Type { context: self, raw }
    }

    pub fn void(&self) -> Type<'_> {
        self.wrap_type(llvm!(LLVMVoidTypeInContext(self.raw)))
    }

    pub fn integer(&self, bits: u32) -> Type<'_> {
        self.wrap_type(llvm!(LLVMIntTypeInContext(self.raw, bits)))
    }

    pub fn f32(&self) -> Type<'_> {
        self.wrap_type(llvm!(LLVMFloatTypeInContext(self.raw)))
    }

    pub fn f64(&self) -> Type<'_> {
        self.wrap_type(llvm!(LLVMDoubleTypeInContext(self.raw)))
    }

    /// A pointer in the generic address space.
    pub fn pointer(&self) -> Type<'_> {
        self.wrap_type(llvm!(LLVMPointerTypeInContext(self.raw, 0)))
    }

    /// A constant array of `i8`.
    pub fn bytes(&self, bytes: &[u8]) -> Value<'_> {
        Value::new(self, llvm!(LLVMConstStringInContext2(self.raw, bytes.as_ptr(), bytes.len(), 1)))
    }
}

impl<'c> Type<'c> {
    pub fn kind(self) -> TypeKind {
        match llvm!(LLVMGetTypeKind(self.raw)) {
            0 => TypeKind::Void,
            2 => TypeKind::F32,
            3 => TypeKind::F64,
            8 => TypeKind::Integer(llvm!(LLVMGetIntTypeWidth(self.raw))),
            10 => TypeKind::Struct,
            11 => TypeKind::Array,
            12 => TypeKind::Pointer,
            13 => TypeKind::Vector(llvm!(LLVMGetVectorSize(self.raw))),
            _ => TypeKind::Other,
        }
    }

    /// The type of a vector's lanes; any other type itself.
    pub fn scalar(self) -> Self {
        match self.kind() {
            TypeKind::Vector(_) => self.context.wrap_type(llvm!(LLVMGetElementType(self.raw))),
            _ => self,
        }
    }

    /// The size in memory of a type that has one.
    pub fn size(self) -> u64 {
        llvm!(LLVMABISizeOfType(self.context.layout, self.raw))
    }

    pub fn array(self, len: u64) -> Self {
        self.context.wrap_type(llvm!(LLVMArrayType2(self.raw, len)))
    }

    /// The type of a function that returns this one.
    pub fn function(self, parameters: &[Type<'c>]) -> Self {
        let parameters: Vec<Ref> = parameters.iter().map(|ty| ty.raw).collect();
        self.context.wrap_type(llvm!(LLVMFunctionType(self.raw, parameters.as_ptr(), parameters.len() as u32, 0)))
    }

    /// A constant of this integer type.
    pub fn constant(self, value: u64) -> Value<'c> {
        assert!(matches!(self.kind(), TypeKind::Integer(_)));
        Value::new(self.context, llvm!(LLVMConstInt(self.raw, value, 0)))
    }

    pub fn zero(self) -> Value<'c> {
        Value::new(self.context, llvm!(LLVMConstNull(self.raw)))
    }

    pub fn poison(self) -> Value<'c> {
        Value::new(self.context, llvm!(LLVMGetPoison(self.raw)))
    }
}

impl PartialEq for Type<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.raw == other.raw
    }
}

impl fmt::Display for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&take_message(llvm!(LLVMPrintTypeToString(self.raw))))
    }
}
