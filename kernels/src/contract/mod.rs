//! The data that the builder, the runtime and the device agree on. The first two never meet, so it is defined here.

pub mod binding;
pub mod captures;
pub mod environment;
pub mod geometry;
pub mod kernel;
pub mod panic_site;
mod panic_value;
