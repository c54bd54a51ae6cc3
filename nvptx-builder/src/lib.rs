//! Turns a crate's bitcode into kernels.
#![cfg(target_os = "linux")]

mod llvm;
