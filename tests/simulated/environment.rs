//! Holds each launch to the contract between the runtime and its kernels, of which the simulator knows nothing.

use crate::interface::{LaunchView, MachineId};
use crate::machine::CONTROL;
use offload::__private::kernels::contract::captures::Captures;
use offload::__private::kernels::contract::environment::{Environment, Report, SyncWords, Versions};
use std::mem::offset_of;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, Release};

#[derive(Default)]
pub struct Environments {
    /// Every second kernel that panics raises its flag all the same.
    signals_after_panic: AtomicBool,
    /// The sync words and the module of the last launch. A later stage of an ordered region has the same.
    last: Mutex<(usize, usize)>,
}

impl Environments {
    /// Checks what a kernel may count on when it starts.
    ///
    /// # Safety
    /// The launch is a region's, and its view is valid.
    pub unsafe fn check(&self, machine: MachineId, launch: &LaunchView) -> Result<(), &'static str> {
        // SAFETY: a region's first argument is its environment, and those after the second are addresses.
        let (environment, mut arrays) = unsafe {
            (argument::<Environment>(launch, 0), (2..launch.argument_count).map(|index| argument::<u64>(launch, index)))
        };
        if !arrays.all(|address| address.is_multiple_of(Captures::ALIGN as u64)) {
            return Err("an array that is not aligned");
        }
        let (sync, report) = (environment.sync.addr(), environment.report.addr());
        let counters = offset_of!(SyncWords, versions);
        let versions = read(machine, sync + counters, size_of::<Versions>());
        let is_later_stage =
            std::mem::replace(&mut *self.last.lock().unwrap(), (sync, launch.module)) == (sync, launch.module);
        let arrivals = offset_of!(SyncWords, arrivals);
        let is_blank = is_zero(machine, sync, arrivals)
            && read(machine, sync + arrivals, 4).is_some_and(|bytes| matches!(bytes[..], [0, 0, 0, 0 | 0x80]))
            && versions.is_some_and(|bytes| bytes.iter().step_by(4).all(|lowest| lowest % 2 == 0))
            && (is_later_stage || is_zero(machine, sync + offset_of!(SyncWords, first_end), 8))
            && is_zero(machine, report + offset_of!(Report, done), 4)
            && is_zero(machine, report + offset_of!(Report, fault.site), 4);
        if is_blank { Ok(()) } else { Err("a launch with a used or freed environment") }
    }

    /// The host can see a panic while the kernel's other threads still run. Gives the word that they will write, or 0.
    ///
    /// # Safety
    /// The launch is a region's, its view is valid, and its kernel has run without a stop.
    pub unsafe fn leave_stragglers(&self, machine: MachineId, launch: &LaunchView) -> u64 {
        // SAFETY: a region's first argument is its environment.
        let Environment { sync, report, signal, .. } = unsafe { argument(launch, 0) };
        if read(machine, report.addr() + offset_of!(Report, fault.site), 4).is_none_or(|site| site == [0; 4]) {
            return 0;
        }
        if self.signals_after_panic.fetch_not(Relaxed) {
            // SAFETY: the report is in pinned memory, which `read` has found allocated, and the flag is atomic.
            unsafe { (*report).done.fetch_or(signal, Release) };
        }
        (sync.addr() + offset_of!(SyncWords, blocks_done)) as u64
    }
}

/// # Safety
/// The view is valid, and the argument is a `T`.
unsafe fn argument<T>(launch: &LaunchView, index: usize) -> T {
    // SAFETY: the view has a pointer to each argument.
    unsafe { launch.arguments.add(index).read().cast::<T>().read_unaligned() }
}

fn read(machine: MachineId, address: usize, bytes: usize) -> Option<Vec<u8>> {
    let mut buffer = vec![0; bytes];
    // SAFETY: the buffer holds so many bytes.
    unsafe { (CONTROL.read)(machine, address as u64, buffer.as_mut_ptr(), bytes) }.then_some(buffer)
}

fn is_zero(machine: MachineId, address: usize, bytes: usize) -> bool {
    read(machine, address, bytes) == Some(vec![0; bytes])
}
