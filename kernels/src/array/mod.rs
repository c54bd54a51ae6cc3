//! What sources and sinks share: a written array, what it keeps borrowed, and the ranges that index it.

pub mod borrows;
pub mod range;
pub mod written;
