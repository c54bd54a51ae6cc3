//! What sources and sinks share: a written array, its axes, what it keeps borrowed, and what indexes it.

pub mod borrows;
pub mod components;
pub mod divisor;
pub mod layout;
pub mod range;
pub mod resolved;
pub mod shaped;
pub mod written;
