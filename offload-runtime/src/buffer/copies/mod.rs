//! Which of a `Buffer`'s copies are fresh, and how a stale one is refreshed.
//!
//! The module above states the protocol. Every transfer has ended when its method returns.

mod borrowed;

pub(super) use borrowed::Foreign;

use super::lazy_fill::LazyFill;
use crate::device::{Allocation, Device};
use crate::driver::Result;
use crate::model::address::DeviceAddress;
use crate::model::part::Part;
use crate::trace::Cause;
use std::alloc::{self, Layout};
use std::ops::Range;
use std::ptr::{self, NonNull};

pub(super) struct Copies {
    /// Of all the elements.
    layout: Layout,
    /// Allocated as a `Vec` would, and freed by the `Buffer`.
    host: Option<NonNull<u8>>,
    host_is_fresh: bool,
    lazy_fill: Option<LazyFill>,
    devices: Vec<DeviceCopy>,
}

// SAFETY: the pointer is to elements, and the `Buffer` is `Send` or `Sync` only if they are.
unsafe impl Send for Copies {}

struct DeviceCopy {
    device: &'static Device,
    allocation: Memory,
    is_fresh: bool,
}

enum Memory {
    Own(Allocation<DeviceAddress>),
    /// Another library's, of so many bytes.
    Borrowed(DeviceAddress, usize),
}

impl Memory {
    #[inline]
    fn address(&self) -> DeviceAddress {
        match self {
            Self::Own(allocation) => allocation.address(),
            Self::Borrowed(address, _) => *address,
        }
    }

    fn room(&self) -> usize {
        match self {
            Self::Own(allocation) => allocation.room(),
            Self::Borrowed(_, bytes) => *bytes,
        }
    }
}

impl Copies {
    pub fn on_host(layout: Layout, host: *mut u8) -> Self {
        Self { layout, host: NonNull::new(host), host_is_fresh: true, lazy_fill: None, devices: Vec::new() }
    }

    pub fn lazily_filled(layout: Layout, lazy_fill: LazyFill) -> Self {
        Self { layout, host: None, host_is_fresh: false, lazy_fill: Some(lazy_fill), devices: Vec::new() }
    }

    /// It has no fresh copy, so a region must assign all of it before any other use.
    pub fn vacant(layout: Layout) -> Self {
        Self { layout, host: None, host_is_fresh: false, lazy_fill: None, devices: Vec::new() }
    }

    pub fn size(&self) -> usize {
        self.layout.size()
    }

    /// The host's memory, fresh or not, if there is any.
    pub fn host_memory(&self) -> Option<*mut u8> {
        self.host.map(NonNull::as_ptr)
    }

    pub fn fresh_host(&self) -> Option<*mut u8> {
        self.host_memory().filter(|_| self.host_is_fresh)
    }

    pub fn is_only_on_host(&self) -> bool {
        self.lazy_fill.is_none() && self.fresh_device().is_none()
    }

    pub fn has_lazy_fill(&self) -> bool {
        self.lazy_fill.is_some()
    }

    pub fn fresh_on(&self, device: &Device) -> Option<DeviceAddress> {
        if self.size() == 0 {
            return Some(DeviceAddress::DANGLING);
        }
        self.devices
            .iter()
            .find(|copy| copy.is_fresh && ptr::eq(copy.device, device))
            .map(|copy| copy.allocation.address())
    }

    /// Makes the host's copy fresh.
    pub fn refresh_host(&mut self, cause: Cause) -> Result<*mut u8> {
        let host = self.allocate_host();
        if !self.host_is_fresh {
            // SAFETY: the host's copy is stale, so nothing refers to it.
            unsafe { self.read(&Part::from(0..self.size()), host, cause) }?;
            self.host_is_fresh = true;
        }
        Ok(host)
    }

    /// Makes the device's copy fresh. No work in flight uses it.
    pub fn refresh_device(&mut self, device: &'static Device, cause: Cause) -> Result<DeviceAddress> {
        let address = self.refresh_device_except(device, 0..0, cause)?;
        self.devices.iter_mut().filter(|copy| ptr::eq(copy.device, device)).for_each(|copy| copy.is_fresh = true);
        Ok(address)
    }

    /// Brings all but `skipped` to the device's stale copy, which stays stale. No work in flight uses it.
    pub fn refresh_device_except(
        &mut self,
        device: &'static Device,
        skipped: Range<usize>,
        cause: Cause,
    ) -> Result<DeviceAddress> {
        let (address, size) = (self.allocate_on(device)?, self.size());
        if skipped.len() == size {
            return Ok(address);
        }
        if let Some(lazy_fill) = &self.lazy_fill {
            // SAFETY: the allocation has room for the array, and is idle.
            return unsafe { lazy_fill.make_on_device(device, address, size, cause) }.map(|()| address);
        }
        let host = self.refresh_host(cause)?;
        for span in [0..skipped.start, skipped.end..size] {
            // SAFETY: both copies have room for the array, and the device's is idle.
            unsafe { device.upload(address + span.start, host.add(span.start), span.len(), cause) }?;
        }
        Ok(address)
    }

    /// The host's copy is about to change, or to be overwritten.
    pub fn keep_only_host(&mut self) -> *mut u8 {
        self.keep_only(None);
        self.host_is_fresh = true;
        self.allocate_host()
    }

    /// Everything goes stale, except the copy on `device`, which is written.
    pub fn keep_only(&mut self, device: Option<&Device>) {
        (self.host_is_fresh, self.lazy_fill) = (false, None);
        for copy in &mut self.devices {
            copy.is_fresh = device.is_some_and(|device| ptr::eq(copy.device, device));
        }
    }

    pub fn fill(&mut self, lazy_fill: LazyFill) {
        self.keep_only(None);
        self.lazy_fill = Some(lazy_fill);
    }

    /// Packs `part` at `to`, from where that is cheapest.
    ///
    /// # Safety
    /// `part` is whole elements of the array, `to` has room for them, and no work in flight writes them.
    pub unsafe fn read(&self, part: &Part, to: *mut u8, cause: Cause) -> Result<()> {
        // SAFETY: the part lies inside each copy, no work in flight writes it, and `to` has room for it.
        unsafe {
            if let Some(host) = self.fresh_host() {
                part.gather(host, to);
            } else if let Some(lazy_fill) = &self.lazy_fill {
                lazy_fill.make_on_host(part, to);
            } else if let Some(copy) = self.fresh_device() {
                copy.device.download_part(to, copy.allocation.address(), part, cause)?;
            }
        }
        Ok(())
    }

    /// Changes `part` wherever the array is fresh.
    ///
    /// # Safety
    /// `part` is whole elements of the array, `from` holds as many, and no work in flight uses the array.
    pub unsafe fn write(&mut self, part: &Part, from: *const u8, cause: Cause) -> Result<()> {
        let only_lazy_fill = !self.host_is_fresh && self.fresh_device().is_none();
        if let Some(lazy_fill) = self.lazy_fill.as_mut().filter(|lazy_fill| only_lazy_fill && lazy_fill.has_room()) {
            // SAFETY: `from` holds the part's bytes.
            unsafe { lazy_fill.patch(part, from) };
            return Ok(());
        }
        if only_lazy_fill {
            self.refresh_host(cause)?;
        }
        self.lazy_fill = None;
        let (host, mut result) = (self.fresh_host(), Ok(()));
        let mut fresh = usize::from(host.is_some()) + self.devices.iter().filter(|copy| copy.is_fresh).count();
        // SAFETY: the part lies inside each copy, no work in flight uses one, and `from` holds the part's bytes.
        unsafe {
            host.inspect(|&host| part.scatter(host, from));
            for copy in self.devices.iter_mut().filter(|copy| copy.is_fresh) {
                let sent = copy.device.upload_part(copy.allocation.address(), part, from, cause);
                // A copy that has missed the change must not pass for fresh beside one that has it.
                if sent.is_err() && fresh > 1 {
                    (copy.is_fresh, fresh) = (false, fresh - 1);
                }
                result = result.and(sent);
            }
        }
        result
    }

    /// Another array with the same contents in the same places. No work in flight writes this one.
    pub fn duplicate(&self) -> Result<Self> {
        let lazy_fill = self.lazy_fill.clone();
        let mut other = Self { layout: self.layout, host: None, host_is_fresh: false, lazy_fill, devices: Vec::new() };
        if other.has_lazy_fill() {
            return Ok(other);
        }
        for DeviceCopy { device, allocation, .. } in self.devices.iter().filter(|copy| copy.is_fresh) {
            let (to, from) = (other.allocate_on(device)?, allocation.address());
            // SAFETY: both allocations have room for the array, and no work in flight writes either.
            unsafe { device.copy_within(to, from, self.size()) }?;
        }
        other.devices.iter_mut().for_each(|copy| copy.is_fresh = true);
        if let Some(host) = self.fresh_host() {
            // SAFETY: both have room for the array.
            unsafe { other.allocate_host().copy_from_nonoverlapping(host, self.size()) };
            other.host_is_fresh = true;
        }
        Ok(other)
    }

    /// The GPU from which the host would have to get the elements.
    pub fn sole_device(&self) -> Option<&'static Device> {
        self.fresh_device().filter(|_| !self.host_is_fresh && self.lazy_fill.is_none()).map(|copy| copy.device)
    }

    /// Cuts every copy to a smaller size. No work in flight uses one.
    pub fn shrink(&mut self, layout: Layout, cause: Cause) -> Result<()> {
        // A patch might lie beyond the new end.
        if self.lazy_fill.as_ref().is_some_and(LazyFill::has_patches) {
            self.refresh_host(cause)?;
            self.lazy_fill = None;
        }
        self.layout = layout;
        Ok(())
    }

    /// The host's copy, which is the only fresh one, has changed its size and perhaps its place.
    pub fn move_on_host(&mut self, layout: Layout, host: *mut u8) {
        (self.layout, self.host) = (layout, NonNull::new(host));
        self.devices.retain(|copy| copy.allocation.room() >= layout.size());
    }

    /// Grows the copy on `device`, has `fill` write the new bytes at their address, and gives up all other copies.
    /// It returns the host's memory, for the caller to free. A failure changes no element.
    ///
    /// No work in flight uses a copy, and only an empty array is given memory to adopt.
    pub fn grow_on(
        &mut self,
        device: &'static Device,
        layout: Layout,
        adopted: Option<Allocation<DeviceAddress>>,
        cause: Cause,
        fill: impl FnOnce(DeviceAddress) -> Result<()>,
    ) -> Result<Option<*mut u8>> {
        let (size, from) = (self.size(), self.fresh_on(device).map_or_else(|| self.refresh_device(device, cause), Ok)?);
        let own = self.devices.iter().position(|copy| ptr::eq(copy.device, device));
        let kept = own.filter(|&own| adopted.is_none() && self.devices[own].allocation.room() >= layout.size());
        let allocation = if let Some(own) = kept {
            fill(self.devices[own].allocation.address() + size)?;
            self.devices.swap_remove(own).allocation
        } else {
            // Room to spare keeps many small additions from copying the whole each time.
            let spacious = Layout::from_size_align(layout.size().max(size.saturating_mul(2)), layout.align());
            let allocation = adopted.or_else(|| device.try_allocate(spacious.ok()?).ok());
            let allocation = allocation.map_or_else(|| device.allocate(layout), Ok)?;
            let to = allocation.address();
            // SAFETY: both have room for the old bytes, and no work in flight uses either.
            unsafe { device.copy_within(to, from, size) }?;
            fill(to + size)?;
            Memory::Own(allocation)
        };
        let grown = Self { devices: vec![DeviceCopy { device, allocation, is_fresh: true }], ..Self::vacant(layout) };
        Ok(std::mem::replace(self, grown).host_memory())
    }

    fn fresh_device(&self) -> Option<&DeviceCopy> {
        self.devices.iter().find(|copy| copy.is_fresh)
    }

    fn allocate_host(&mut self) -> *mut u8 {
        let layout = self.layout;
        let allocate = || match layout.size() {
            0 => layout.dangling_ptr(),
            // SAFETY: the size is not 0.
            _ => NonNull::new(unsafe { alloc::alloc(layout) }).unwrap_or_else(|| alloc::handle_alloc_error(layout)),
        };
        self.host.get_or_insert_with(allocate).as_ptr()
    }

    fn allocate_on(&mut self, device: &'static Device) -> Result<DeviceAddress> {
        if let Some(copy) = self.devices.iter().find(|copy| ptr::eq(copy.device, device)) {
            return Ok(copy.allocation.address());
        }
        let allocation = Memory::Own(device.allocate(self.layout)?);
        let address = allocation.address();
        self.devices.push(DeviceCopy { device, allocation, is_fresh: false });
        Ok(address)
    }
}
