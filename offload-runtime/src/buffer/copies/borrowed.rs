//! Copies that start in another library's memory, leave it, and end in it.

use super::{Copies, DeviceCopy, Memory};
use crate::device::Device;
use crate::driver::Result;
use crate::model::address::DeviceAddress;
use crate::trace::Cause;
use std::alloc::Layout;

/// Another library's device memory.
#[derive(Clone, Copy)]
pub(in crate::buffer) struct Foreign {
    pub device: &'static Device,
    pub address: DeviceAddress,
    pub layout: Layout,
    /// Kernels can work on it where it is.
    pub suits_kernels: bool,
}

impl Copies {
    /// The elements that are in `foreign`, which is their one copy if it suits kernels.
    ///
    /// # Safety
    /// The memory is valid, and nothing else uses it, until [`Self::stop_borrowing`] or the drop.
    pub(in crate::buffer) unsafe fn borrowing(foreign: Foreign) -> Result<Self> {
        let Foreign { device, address, layout, suits_kernels } = foreign;
        let mut copies = Self::vacant(layout);
        if layout.size() == 0 {
            copies.keep_only_host();
        } else if suits_kernels {
            let allocation = Memory::Borrowed(address, layout.size());
            copies.devices.push(DeviceCopy { device, allocation, is_fresh: true });
        } else {
            // SAFETY: both have room for the array, and are idle.
            unsafe { device.copy_within(copies.allocate_on(device)?, address, layout.size()) }?;
            copies.keep_only(Some(device));
        }
        Ok(copies)
    }

    /// Gives up the borrowed copy, if there is one. No work in flight uses a copy.
    ///
    /// Elements that are only there and `are_needed` move to other memory first. After an error they are lost.
    pub fn stop_borrowing(&mut self, are_needed: bool, cause: Cause) -> Result<()> {
        let Some(at) = self.devices.iter().position(|copy| matches!(copy.allocation, Memory::Borrowed(..))) else {
            return Ok(());
        };
        let DeviceCopy { device, allocation, is_fresh } = self.devices.remove(at);
        if !are_needed || !is_fresh || self.host_is_fresh || self.fresh_device().is_some() {
            return Ok(());
        }
        let (from, size) = (allocation.address(), self.size());
        // SAFETY: each has room for the array, no work uses it, and nothing refers to the host's stale copy.
        unsafe {
            if self.allocate_on(device).and_then(|to| device.copy_within(to, from, size)).is_ok() {
                self.keep_only(Some(device));
            } else {
                device.download(self.allocate_host(), from, size, cause)?;
                self.keep_only_host();
            }
        }
        Ok(())
    }

    /// Puts the elements in `foreign`, unless they are there.
    ///
    /// # Safety
    /// The memory is valid, idle and of the array's size. No work in flight uses a copy.
    pub(in crate::buffer) unsafe fn store_in(&mut self, foreign: Foreign, cause: Cause) -> Result<()> {
        let (Foreign { device, address: to, suits_kernels, .. }, size) = (foreign, self.size());
        // SAFETY: the memory has room for the array, and overlaps no copy that it is not.
        unsafe {
            match (self.fresh_on(device), &self.lazy_fill) {
                (Some(from), _) if from.0 == to.0 => Ok(()),
                (Some(from), _) => device.copy_within(to, from, size),
                (None, Some(lazy_fill)) if suits_kernels => lazy_fill.make_on_device(device, to, size, cause),
                (None, _) => device.upload(to, self.refresh_host(cause)?, size, cause),
            }
        }
    }
}
