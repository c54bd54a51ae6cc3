//! Tells a body's inner loops which processor runs it.
//!
//! A library's inner loop has code for both, and the GPU's takes the address of all that the loop uses. Unless the
//! host's optimiser can drop that code, it keeps those values in memory.

use super::{Block, Lend, Sink};
use crate::contract::binding::Binding;
use crate::contract::geometry::Point;

/// A sink whose item says whether the iteration runs on a GPU.
pub struct Processor;

impl Lend<'_> for Processor {
    type Item = bool;
}

// SAFETY: it touches nothing.
unsafe impl Sink for Processor {
    type Borrows = ();
    type Partial = ();

    #[inline(always)]
    fn bind(&mut self, _: &mut impl FnMut(Binding)) {}

    #[inline(always)]
    fn start(&self) {}

    #[inline(always)]
    unsafe fn item(&self, _: Point, _: &mut (), block: Block<'_>) -> bool {
        block.on_gpu
    }
}
