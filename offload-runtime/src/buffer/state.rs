//! Orders the regions and host accesses that use a `Buffer`, and keeps its poison.
//!
//! The module above states the protocol.

use super::copies::Copies;
use crate::device::{Device, Pending};
use crate::driver;
use crate::model::address::DeviceAddress;
use crate::model::fault::{Fault, Unavailable};
use crate::model::lock;
use crate::model::request::{Request, Site};
use crate::task::Outcome;
use crate::task::{Dependencies, Task};
use crate::trace::Cause;
use offload_kernels::contract::binding::{ArrayBinding, Binding, BufferHeader, Home};
use std::alloc::Layout;
use std::ops::{Deref, DerefMut, Range};
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

/// What `BufferHeader::state` points to.
pub(crate) struct State {
    /// The elements if the host may read them with no more ado, or else null.
    readable: AtomicPtr<u8>,
    /// The same for writing them.
    writable: AtomicPtr<u8>,
    /// It was added to a plain `Buffer`, whose `data` is thus still valid.
    pub(super) attached: bool,
    record: Mutex<Record>,
}

pub(super) struct Record {
    pub copies: Copies,
    pub poison: Option<Fault>,
    writer: Option<Arc<Task>>,
    /// The writer's copy was not refreshed where the writer assigns it. If the writer fails, that part may hold
    /// invalid values, so no kernel may be queued behind it.
    writer_covers_junk: bool,
    readers: Vec<Arc<Task>>,
}

/// What a region does with a `Buffer`.
pub(crate) enum Access {
    Read,
    Write {
        /// Bytes whose old values it does not need.
        overwritten: Option<Range<usize>>,
        atomic: bool,
        nowait: bool,
    },
}

/// Why a `Buffer`'s elements cannot be had.
pub(crate) enum Problem {
    /// `written` tells whether they were wanted for writing.
    Poisoned {
        fault: Fault,
        written: bool,
    },
    /// The `Buffer` is a placeholder, and no running region has the real one.
    Placeholder,
    Driver(driver::Error),
}

const LOST_ELEMENTS: &str = "this Buffer has lost its elements: a region had taken them out of their struct, when a \
                             `DerefMut` on the way to it panicked";

impl From<driver::Error> for Problem {
    fn from(error: driver::Error) -> Self {
        Self::Driver(error)
    }
}

impl Problem {
    /// What becomes of a region that cannot start. A poisoned `Buffer` makes it fail as its body would have, unless it
    /// writes that `Buffer` and the program has heard of the poison already.
    ///
    /// # Safety
    /// The request's bindings are valid.
    #[cold]
    pub unsafe fn into_outcome(self, request: &Request) -> Outcome {
        match self {
            Self::Driver(error) => Outcome::Refused(Fault::refused(request.site, error)),
            Self::Placeholder => Outcome::Refused(Fault::refused(request.site, LOST_ELEMENTS)),
            Self::Poisoned { fault, written: true } if fault.is_raised() => {
                Outcome::Refused(fault.inherited_by(request.site))
            }
            // SAFETY: the request's bindings are valid.
            Self::Poisoned { fault, .. } => unsafe { fail(request.bindings, fault.inherited_by(request.site)) },
        }
    }

    /// The failure of a region that has run, and cannot store its results.
    #[cold]
    pub fn into_fault(self, site: &Site) -> Fault {
        match self {
            Self::Poisoned { fault, .. } => fault.inherited_by(site),
            Self::Placeholder => Fault::failed(site, LOST_ELEMENTS),
            Self::Driver(error) => Fault::failed(site, error),
        }
    }

    #[cold]
    #[track_caller]
    pub fn raise(self) -> ! {
        let unavailable = match self {
            Self::Poisoned { fault, .. } => Unavailable::poisoned(fault),
            Self::Placeholder => Unavailable::because(LOST_ELEMENTS),
            Self::Driver(error) => Unavailable::because(error),
        };
        unavailable.raise()
    }
}

/// The states of the `Buffer`s that a region writes.
///
/// # Safety
/// The bindings are valid for as long as the result is used.
pub(crate) unsafe fn written_by(bindings: &[Binding]) -> impl Iterator<Item = &State> {
    bindings.iter().filter_map(|binding| match binding {
        Binding::Array(array @ ArrayBinding { home: Home::Buffer(header), .. }) => {
            // SAFETY: a valid binding names a `Buffer` that its region borrows exclusively.
            Some(unsafe { State::attach(*header, array.size, array.align) })
        }
        _ => None,
    })
}

/// Poisons the `Buffer`s that a failed region writes.
///
/// # Safety
/// The bindings are valid.
#[cold]
pub(crate) unsafe fn fail(bindings: &[Binding], fault: Fault) -> Outcome {
    // SAFETY: the bindings are valid throughout the loop.
    for state in unsafe { written_by(bindings) } {
        let mut record = state.lock();
        record.wait_for_writer();
        // An earlier fault that nobody has heard of must not get lost, unless this one tells of it.
        if record.poison.as_ref().is_none_or(|earlier| earlier.is_raised() || fault.follows_from(earlier)) {
            record.poison = Some(fault.clone());
        }
    }
    Outcome::Panicked(fault)
}

/// The host's address of a `Buffer` that a region writes on the CPU.
///
/// # Safety
/// `header` is the exposed address of a `Buffer`'s header, which the caller borrows exclusively.
#[inline]
pub(crate) unsafe fn bring_home(header: usize, cause: Cause) -> Result<*mut u8, Problem> {
    // SAFETY: the header is borrowed exclusively. Its state is null or its own, since a placeholder is never written.
    unsafe {
        let header = &*ptr::with_exposed_provenance::<BufferHeader<u8>>(header);
        header.state.cast::<State>().as_ref().map_or(Ok(header.data), |state| state.host_mut(cause))
    }
}

impl State {
    pub(super) fn create(copies: Copies, attached: bool) -> *const () {
        let record = Record { copies, poison: None, writer: None, writer_covers_junk: false, readers: Vec::new() };
        let state = Self {
            readable: AtomicPtr::default(),
            writable: AtomicPtr::default(),
            attached,
            record: Mutex::new(record),
        };
        // It has one owner. A borrow keeps a `Weak`, by which it finds a `Buffer` that has been moved.
        Arc::into_raw(Arc::new(state)).cast()
    }

    /// The state of a written `Buffer`, which gets one if it has none.
    ///
    /// # Safety
    /// `header` is the exposed address of the header of a `Buffer`, which the caller borrows exclusively. Its elements
    /// have this size and alignment.
    pub unsafe fn attach<'a>(header: usize, size: usize, align: usize) -> &'a Self {
        // SAFETY: the header is borrowed exclusively, and an array's size and alignment make a layout.
        unsafe {
            let header = &mut *ptr::with_exposed_provenance_mut::<BufferHeader<u8>>(header);
            if header.state.is_null() {
                let layout = Layout::from_size_align_unchecked(header.len * size, align);
                header.state = Self::create(Copies::on_host(layout, header.data), true);
            }
            &*header.state.cast()
        }
    }

    /// The elements, if the host may read them at once.
    #[inline]
    pub(super) fn readable(&self) -> Option<*mut u8> {
        Some(self.readable.load(Ordering::Acquire)).filter(|host| !host.is_null())
    }

    /// The elements, if the host may write them at once.
    #[inline]
    pub(super) fn writable(&self) -> Option<*mut u8> {
        Some(self.writable.load(Ordering::Acquire)).filter(|host| !host.is_null())
    }

    /// Brings the elements home, for reading.
    #[cold]
    pub(super) fn host(&self, cause: Cause) -> Result<*mut u8, Problem> {
        Ok(self.lock_to_read()?.copies.refresh_host(cause)?)
    }

    /// Brings the elements home, for writing. The caller borrows the `Buffer` exclusively.
    pub(super) fn host_mut(&self, cause: Cause) -> Result<*mut u8, Problem> {
        if let Some(host) = self.writable() {
            return Ok(host);
        }
        let mut record = self.lock_to_write()?;
        record.copies.refresh_host(cause)?;
        Ok(record.copies.keep_only_host())
    }

    /// Copies some bytes of the elements, and leaves the `Buffer` where it is.
    ///
    /// # Safety
    /// They are whole elements, and `to` has room for them.
    pub unsafe fn peek(&self, bytes: Range<usize>, to: *mut u8, cause: Cause) -> Result<(), Problem> {
        // SAFETY: the writer has ended.
        Ok(unsafe { self.lock_to_read()?.copies.read(&bytes.into(), to, cause) }?)
    }

    /// As [`Self::host_mut`], but it lifts any poison.
    pub fn reclaim(&self, cause: Cause) -> Result<*mut u8, Problem> {
        self.lock_when_idle().poison = None;
        self.host_mut(cause)
    }

    /// Waits for the last writer.
    pub(super) fn lock_to_read(&self) -> Result<Locked<'_>, Problem> {
        let mut record = self.lock();
        record.wait_for_writer();
        record.check(false)?;
        Ok(record)
    }

    /// Waits for every region that uses the `Buffer`.
    pub(super) fn lock_to_write(&self) -> Result<Locked<'_>, Problem> {
        let record = self.lock_when_idle();
        record.check(true)?;
        Ok(record)
    }

    /// As [`Self::lock_to_write`], whatever the poison.
    pub(super) fn lock_when_idle(&self) -> Locked<'_> {
        let mut record = self.lock();
        record.wait_for_writer();
        record.wait_for_readers(|_| true);
        record
    }

    /// Readies the copy on `device` for a region, and adds the regions that this must follow.
    /// No other copy goes stale before the region has been launched.
    pub fn prepare(
        &self,
        device: &'static Device,
        access: Access,
        cause: Cause,
        dependencies: &mut Dependencies,
    ) -> Result<DeviceAddress, Problem> {
        let record = &mut *self.lock();
        let is_here = |task: &Task| ptr::eq(task.device, device);
        if record.writer.as_ref().is_some_and(|task| task.is_complete() || !is_here(task) || record.writer_covers_junk)
        {
            record.wait_for_writer();
        }
        record.check(matches!(access, Access::Write { .. }))?;
        record.writer.iter().for_each(|task| dependencies.add_writer(task));
        let Access::Write { overwritten, atomic, nowait } = access else {
            return Ok(record
                .copies
                .fresh_on(device)
                .map_or_else(|| record.copies.refresh_device(device, cause), Ok)?);
        };

        // The host can change atomics through a shared reference, which leaves no other trace.
        if atomic && record.copies.fresh_host().is_some() {
            record.wait_for_readers(|_| true);
            record.copies.keep_only_host();
        }
        record.wait_for_readers(|task| task.is_complete() || !is_here(task));
        record.readers.iter().for_each(|task| dependencies.add_reader(task));
        record.writer_covers_junk = false;
        if let Some(address) = record.copies.fresh_on(device) {
            return Ok(address);
        }
        // Skipping the old values leaves junk, and the next region must then wait on the host to see that this one has
        // covered it. For a `nowait` region that stall costs more than carrying out a lazy fill.
        Ok(match overwritten.filter(|_| !(nowait && record.copies.has_lazy_fill())) {
            Some(skipped) => {
                record.writer_covers_junk = true;
                record.copies.refresh_device_except(device, skipped, cause)?
            }
            None => record.copies.refresh_device(device, cause)?,
        })
    }

    /// A region that writes the `Buffer` has ended, and so have all before it.
    pub fn written_on(&self, device: &Device, fault: Option<&Fault>) {
        let mut record = self.lock();
        record.copies.keep_only(Some(device));
        record.readers.clear();
        (record.writer, record.poison) = (None, fault.cloned());
    }

    /// A region that writes the `Buffer` is in flight, behind all that used it before.
    pub fn written_by_task(&self, task: &Arc<Task>) {
        let mut record = self.lock();
        record.copies.keep_only(Some(task.device));
        record.readers.clear();
        record.writer = Some(task.clone());
    }

    pub fn read_by_task(&self, task: &Arc<Task>) {
        let readers = &mut self.lock().readers;
        if readers.len() == readers.capacity() {
            readers.retain(|reader| !reader.is_complete());
        }
        readers.push(task.clone());
    }

    fn lock(&self) -> Locked<'_> {
        Locked { state: self, record: lock(&self.record) }
    }
}

impl Record {
    fn check(&self, written: bool) -> Result<(), Problem> {
        self.poison.clone().map_or(Ok(()), |fault| Err(Problem::Poisoned { fault, written }))
    }

    fn wait_for_writer(&mut self) {
        if let Some(Err(fault)) = self.writer.take().map(|task| task.wait()) {
            self.poison = Some(fault);
        }
    }

    fn wait_for_readers(&mut self, chosen: impl Fn(&Task) -> bool) {
        // A reader's fault is not this `Buffer`'s to raise.
        self.readers.extract_if(.., |task| chosen(task)).for_each(|task| drop(task.wait()));
    }
}

/// The record. Releasing it brings the quick checks up to date.
pub(super) struct Locked<'a> {
    state: &'a State,
    record: MutexGuard<'a, Record>,
}

impl Deref for Locked<'_> {
    type Target = Record;

    fn deref(&self) -> &Record {
        &self.record
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut Record {
        &mut self.record
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        let readable = self.copies.fresh_host().filter(|_| self.poison.is_none() && self.writer.is_none());
        let writable = readable.filter(|_| self.copies.is_only_on_host() && self.readers.is_empty());
        self.state.readable.store(readable.unwrap_or_default(), Ordering::Release);
        self.state.writable.store(writable.unwrap_or_default(), Ordering::Release);
    }
}
