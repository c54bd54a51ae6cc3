//! The memory that a launch's pointers refer to.

use crate::captures::Pointer;
use crate::device::{Allocation, AnyAllocation};
use crate::model::address::{DeviceAddress, PinnedAddress};
use smallvec::SmallVec;

/// What each [`Pointer::allocation`] of one launch stands for.
pub(super) struct Allocations {
    starts: SmallVec<[DeviceAddress; 8]>,
    /// Those that live only as long as the launch.
    pub owned: SmallVec<[AnyAllocation; 1]>,
}

impl Allocations {
    /// It starts with the allocation of [`Pointer::DANGLING`].
    #[inline]
    pub fn new() -> Self {
        Self { starts: SmallVec::from_buf_and_len([DeviceAddress::DANGLING; 8], 1), owned: SmallVec::new() }
    }

    /// Adds memory that something else keeps alive, such as a `Buffer`'s.
    #[inline]
    pub fn borrow(&mut self, start: DeviceAddress) -> Pointer {
        self.starts.push(start);
        Pointer { allocation: self.starts.len() - 1, offset: 0 }
    }

    pub fn own(&mut self, allocation: Allocation<DeviceAddress>) -> Pointer {
        let start = self.borrow(allocation.address());
        self.owned.push(AnyAllocation::Device(allocation));
        start
    }

    /// Keeps pinned memory alive. A kernel can reach it once it has been [borrowed](Self::borrow) too.
    pub fn own_pinned(&mut self, allocation: Allocation<PinnedAddress>) -> PinnedAddress {
        let start = allocation.address();
        self.owned.push(AnyAllocation::Pinned(allocation));
        start
    }

    #[inline]
    pub fn address(&self, pointer: Pointer) -> DeviceAddress {
        self.starts[pointer.allocation] + pointer.offset
    }
}
