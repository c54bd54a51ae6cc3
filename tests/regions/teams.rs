//! Inner loops and marked blocks give what is left when their attributes are erased.

// The loops are spelt as the rules under test need them.
#![allow(clippy::needless_range_loop, clippy::manual_memcpy)]

mod block_failures;
mod blocks;
mod calls;
mod harness;
mod heaps;
mod locals;
mod loops;
mod outer_code;
mod panics;
mod reductions;
mod seeds;
mod sharing;

pub(crate) use harness::{Table, agrees, erased, limited};
