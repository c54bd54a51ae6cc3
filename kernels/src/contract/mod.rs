//! The data that the builder, the runtime and the device agree on.
//!
//! The builder and the runtime do not depend on each other, so what they share is defined here.

pub mod binding;
pub mod captures;
pub mod environment;
pub mod exceptions;
pub mod geometry;
pub mod heap;
pub mod kernel;
pub mod ordered;
pub mod panic_site;
mod panic_value;
pub mod proof;
pub mod strided;
pub mod teams;
pub mod tiling;
