//! Reads a marked loop's clauses and header.

pub mod advice;
pub mod chain;
pub mod clauses;
pub mod defaults;
pub mod header;
pub mod lower;
pub mod sort;
pub mod stray;
mod zip;

/// What becomes a loop over a source.
#[derive(Clone, Copy)]
pub enum Marked<'a> {
    Loop(&'a syn::ExprForLoop),
    Chain(&'a chain::Chain),
}
