//! Turns a crate's bitcode into kernels.
