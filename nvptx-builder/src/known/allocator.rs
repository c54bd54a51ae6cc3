//! The global allocator's entry points, through which all of Rust allocates.

use super::paths;
use crate::llvm::Function;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Entry {
    /// It takes a size and an alignment.
    Allocate,
    AllocateZeroed,
    /// It takes a pointer, its size and alignment, and the new size.
    Resize,
    /// It takes a pointer, its size and its alignment.
    Free,
    /// It does nothing, and is called only so that a program without an allocator fails to link.
    Marker,
}

impl Entry {
    pub fn of(function: Function) -> Option<Self> {
        // Demangling every symbol would take long.
        function.name().contains("__rust_").then(|| Self::at(&function.path()))?
    }

    pub fn at(path: &str) -> Option<Self> {
        Some(match paths::allocator_name(path)? {
            "alloc" => Self::Allocate,
            "alloc_zeroed" => Self::AllocateZeroed,
            "realloc" => Self::Resize,
            "dealloc" => Self::Free,
            "no_alloc_shim_is_unstable_v2" => Self::Marker,
            _ => return None,
        })
    }

    /// Its type, as LLVM prints that.
    pub fn signature(self) -> &'static str {
        match self {
            Self::Allocate | Self::AllocateZeroed => "ptr (i64, i64)",
            Self::Resize => "ptr (ptr, i64, i64, i64)",
            Self::Free => "void (ptr, i64, i64)",
            Self::Marker => "void ()",
        }
    }
}
