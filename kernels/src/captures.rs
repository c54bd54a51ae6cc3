//! The description of what a region borrows, which the builder reads from debug info and the runtime copies by.

/// What a kernel's parameters are made from.
#[derive(Debug)]
pub struct Captures {}
