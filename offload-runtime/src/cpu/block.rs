//! Keeps on the CPU the regions that a marked block reaches while it runs there.
//!
//! Only where a region runs depends on this, and no result. A region's helper threads take it over from the caller.

use std::cell::Cell;

thread_local! {
    static IS_IN_BLOCK: Cell<bool> = const { Cell::new(false) };
}

#[inline]
pub(crate) fn is_in_block() -> bool {
    IS_IN_BLOCK.get()
}

/// Restores the thread's earlier state when it drops.
pub(crate) struct InBlock(bool);

impl InBlock {
    #[inline]
    pub fn set(is_in_block: bool) -> Self {
        Self(IS_IN_BLOCK.replace(is_in_block))
    }
}

impl Drop for InBlock {
    #[inline]
    fn drop(&mut self) {
        IS_IN_BLOCK.set(self.0);
    }
}
