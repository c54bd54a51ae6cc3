//! Reads a marked loop's clauses and header.

pub mod advice;
pub mod clauses;
pub mod defaults;
pub mod header;
pub mod sort;
pub mod stray;
