//! The fixed part of launch environments: a launch's sync words, its report, and room for small results and arrays.
//!
//! `offload_kernels::contract::environment` says how a kernel and the host use them.

use super::Device;
use crate::driver::{ALIGN, Error, Pattern, Result, Stream};
use crate::model::address::{DeviceAddress, PinnedAddress};
use crate::model::lock;
use offload_kernels::contract::environment::{FaultRecord, Report, SyncWords};
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// The driver is asked for the memory of this many launches at a time, and never gets it back.
const SLAB: usize = 64;
const REPORT_BYTES: usize = size_of::<Report>().next_multiple_of(ALIGN);
const PINNED_BYTES: usize = REPORT_BYTES + LaunchMemory::RESULT_BYTES + LaunchMemory::ARRAY_BYTES;
const DEVICE_BYTES: usize = size_of::<SyncWords>().next_multiple_of(ALIGN);
/// In the place of a panic's number: the driver has refused the launch. The values are its reason, and then zeros.
const REFUSED: u32 = u32::MAX;

/// All of a device's launch memory.
#[derive(Default)]
pub(super) struct Slabs {
    idle: Mutex<Vec<Addresses>>,
    /// Its lock also keeps threads from adding a slab each at the same moment.
    slabs: Mutex<Vec<(DeviceAddress, PinnedAddress)>>,
}

#[derive(Clone, Copy)]
struct Addresses {
    sync: DeviceAddress,
    report: PinnedAddress,
    /// The sync words are known to be as a launch needs them.
    clean: bool,
}

/// One launch has it to itself, and drops it only after its kernel has ended.
pub(crate) struct LaunchMemory {
    device: &'static Device,
    at: Addresses,
}

impl LaunchMemory {
    /// The room for results.
    pub const RESULT_BYTES: usize = 1024;
    /// The room for tiny arrays, which spares their launch a visit to the pool.
    pub const ARRAY_BYTES: usize = 1024;

    pub fn sync_words(&self) -> *mut SyncWords {
        self.at.sync.pointer()
    }

    /// Only its atomics may be read while the kernel runs.
    pub fn report(&self) -> *mut Report {
        self.at.report.pointer()
    }

    pub fn results(&self) -> PinnedAddress {
        self.at.report + REPORT_BYTES
    }

    pub fn arrays(&self) -> PinnedAddress {
        self.results() + Self::RESULT_BYTES
    }

    pub fn is_done(&self) -> bool {
        // SAFETY: the report is in pinned memory that `self` owns, and the field is atomic.
        unsafe { (*self.report()).done.load(Acquire) != 0 }
    }

    pub fn has_panicked(&self) -> bool {
        // SAFETY: the report is in pinned memory that `self` owns, and the field is atomic.
        unsafe { (*self.report()).fault.site.load(Acquire) != 0 }
    }

    /// Why the driver has [refused](refuse) the launch, if it has. The launch has ended.
    pub fn refusal(&self) -> Option<String> {
        // SAFETY: the report is in pinned memory that `self` owns, and nothing writes it any more.
        let fault = unsafe { &(*self.report()).fault };
        (fault.site.load(Acquire) == REFUSED).then(|| String::from_utf8_lossy(&fault.values).replace('\0', ""))
    }

    /// Takes on the panic that a kernel has left in `other`.
    ///
    /// # Safety
    /// No running kernel uses either report.
    pub unsafe fn copy_panic(&mut self, other: &Self) {
        // SAFETY: the reports are different ones, and nothing else touches them.
        unsafe { (&raw mut (*self.report()).fault).copy_from_nonoverlapping(&raw const (*other.report()).fault, 1) };
    }

    /// Whether [`Self::reset_report`] is enough.
    pub fn is_clean(&self) -> bool {
        self.at.clean
    }

    /// Readies it for a launch on `stream`. Until [`Self::mark_clean`], its sync words may hold anything.
    pub fn reset(&mut self, stream: Stream) -> Result<()> {
        if !self.is_clean() {
            // SAFETY: `self` owns the memory, and no kernel uses it.
            unsafe { self.device.context.set(self.at.sync, Pattern::Word(0), size_of::<SyncWords>(), stream) }?;
        }
        self.reset_report();
        Ok(())
    }

    /// As [`Self::reset`], if it is clean.
    pub fn reset_report(&mut self) {
        // SAFETY: `self` owns the memory, and no kernel uses it.
        unsafe {
            (*self.report()).done.store(0, Relaxed);
            (*self.report()).fault.site.store(0, Relaxed);
        }
        self.at.clean = false;
    }

    /// Notes that the kernel has ended without a panic, and so has left the sync words fit for the next.
    pub fn mark_clean(&mut self) {
        self.at.clean = true;
    }
}

/// Makes a region fail whose launch was held back, and has been refused. Whoever waits for it finds that as a panic.
///
/// # Safety
/// The report is that of a region which has not ended, and no kernel uses it.
#[cold]
pub(super) unsafe fn refuse(report: *mut Report, error: &Error) {
    let (mut values, length) = ([0; FaultRecord::CAPACITY], error.text.len().min(FaultRecord::CAPACITY));
    values[..length].copy_from_slice(&error.text.as_bytes()[..length]);
    // SAFETY: until the region ends, other threads read only the report's atomics.
    unsafe {
        (*report).fault.values = values;
        (*report).fault.site.store(REFUSED, Release);
    }
}

impl Drop for LaunchMemory {
    fn drop(&mut self) {
        lock(&self.device.launch_memory.idle).push(self.at);
    }
}

impl Device {
    #[inline]
    pub fn launch_memory(&'static self) -> Result<LaunchMemory> {
        let at = self.idle_launch_memory().map_or_else(|| self.new_launch_memory(), Ok)?;
        Ok(LaunchMemory { device: self, at })
    }

    #[cold]
    fn new_launch_memory(&self) -> Result<Addresses> {
        self.with_room(|| self.add_slab()).map_err(|error| {
            Error::new(error.kind, format_args!("GPU {} cannot allocate a launch environment: {error}", self.number))
        })
    }

    #[inline]
    fn idle_launch_memory(&self) -> Option<Addresses> {
        lock(&self.launch_memory.idle).pop()
    }

    fn add_slab(&self) -> Result<Addresses> {
        let mut slabs = lock(&self.launch_memory.slabs);
        if let Some(at) = self.idle_launch_memory() {
            return Ok(at);
        }
        let sync = self.context.allocate_device(SLAB * DEVICE_BYTES)?;
        let reports = self.context.allocate_pinned(SLAB * PINNED_BYTES).inspect_err(|_| {
            // SAFETY: it has just been allocated, and nothing has used it.
            let _ = unsafe { self.context.free_device(sync) };
        })?;
        slabs.push((sync, reports));
        let nth =
            |n: usize| Addresses { sync: sync + n * DEVICE_BYTES, report: reports + n * PINNED_BYTES, clean: false };
        lock(&self.launch_memory.idle).extend((1..SLAB).map(nth));
        Ok(nth(0))
    }

    /// Frees the slabs if no launch has a part of one, so that a part that was lost shows as a leak.
    #[cfg(feature = "isolation")]
    pub fn release_launch_memory(&self) {
        let (mut slabs, mut idle) = (lock(&self.launch_memory.slabs), lock(&self.launch_memory.idle));
        if idle.len() == slabs.len() * SLAB {
            idle.clear();
            for (sync, reports) in slabs.drain(..) {
                // SAFETY: every part is idle.
                let _ = unsafe { (self.context.free_device(sync), self.context.free_pinned(reports)) };
            }
        }
    }
}
