//! All that the builder assumes of rustc's output.

pub mod debug_info;
pub mod fmt_template;
pub mod formatters;
pub mod locations;
