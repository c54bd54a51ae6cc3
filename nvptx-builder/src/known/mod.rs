//! All that the builder assumes of rustc's output.
//!
//! `pipeline/probe` checks it against each toolchain, so a new assumption here needs a sample there.

pub mod allocator;
pub mod debug_info;
pub mod fmt_template;
pub mod formatters;
pub mod linkage;
pub mod locations;
pub mod panics;
pub mod paths;
pub mod type_id;
