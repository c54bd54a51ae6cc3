//! What a region is, and what may be wrong with it.

pub mod bitcode;
pub mod captures;
pub mod problem;
pub mod region;
pub mod written;
