//! All that the builder assumes of rustc's output.

pub mod debug_info;
pub mod fmt_template;
pub mod formatters;
pub mod linkage;
pub mod locations;
pub mod panics;
pub mod paths;
pub mod type_id;
