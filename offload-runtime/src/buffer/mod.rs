//! `Buffer`, an array that stays on the GPU between regions.
//!
//! # Forms
//! `header.state` tells them apart.
//!
//! - Null: it is *plain*, a `Vec` at `header.data`. That is its form with no GPU, and in a kernel.
//! - Its own [`State`]: it is *managed*, and the state knows where the elements are. With a GPU it is so from the
//!   start, because a region that reads it has only a shared reference; with none, only while it is poisoned.
//! - `PLACEHOLDER`: it has a length and no elements. It stands in a struct while a region writes the real one and also
//!   uses that struct whole. Any use of its elements panics, so one that a panic leaves behind is harmless.
//!
//! # Copies
//! A managed `Buffer` has a host copy and one on each GPU, all allocated on first use, and may have a [`LazyFill`],
//! which describes the elements without storing them. Each is *fresh* or *stale*.
//!
//! - Unless the `Buffer` is poisoned, at least one is fresh.
//! - A read makes the reader's copy fresh, and leaves the others as they are.
//! - A write makes the writer's copy the only fresh one. For a `nowait` region that happens when it is launched.
//! - The host's copy goes stale only under `&mut`, so no live slice is ever stale.
//! - During `borrow_from_gpu`, one GPU's copy may lie in another library's memory. It is a copy like any other, but is
//!   never freed, and the end of the borrow takes it away.
//!
//! # Order
//! The state records the last `nowait` region that writes the `Buffer`, and those that have read it since. A reader
//! follows that writer, and a writer follows all of them. A region on the same GPU leaves the waiting to its stream;
//! the host, and a region on another GPU, wait before they go on.
//!
//! # Poison
//! A region that fails poisons each `Buffer` that it writes. Every use of the elements then panics, the first one with
//! the region's own message unless that has been raised, until `fill` or `copy_from_slice` replaces them all.
//!
//! # Locks
//! One lock guards all of this, and may be held while waiting for a task; `task` gives the order of locks. Whoever
//! releases it publishes whether the host may read or write at once, so that a deref need not take it.

mod borrow;
mod copies;
mod lazy_fill;
mod loan;
mod resize;
mod state;
mod traits;
mod upload;

pub(crate) use resize::{Segment, refuse_on_gpu};
pub(crate) use state::{Access, Problem, State, bring_home, fail, written_by};

use crate::driver::HAS_DRIVER;
use crate::model::part::Part;
use crate::process::Runtime;
use crate::trace::Cause;
use copies::Copies;
use lazy_fill::LazyFill;
use offload_kernels::contract::binding::{BufferHeader, PLACEHOLDER};
use offload_kernels::intrinsics;
use state::Locked;
use std::alloc::Layout;
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop, MaybeUninit};
use std::ops::{Range, RangeBounds};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::{ptr, slice, thread};

/// An array that stays on the GPU between regions.
///
/// A slice is copied for each region. A `Buffer` has a host copy and one on each GPU that uses it, and refreshes a
/// copy only when it is stale and needed. It derefs to `[T]`, and can be a field of any struct. With no GPU it is
/// stored as a `Vec` is, and each deref adds one test.
///
/// ```
/// use offload::{Buffer, offload};
///
/// #[offload]
/// fn double(x: &mut Buffer<f64>) {
///     #[target]
///     for i in 0..x.len() {
///         x[i] *= 2.0;
///     }
/// }
///
/// let mut x = Buffer::from(vec![1.0, 2.0, 3.0]);
/// for _ in 0..10 {
///     double(&mut x); // Only the first call uploads.
/// }
/// assert_eq!(x[2], 3072.0); // This brings the whole array home.
/// ```
///
/// # What moves data
/// [`filled`](Self::filled), [`len`](Self::len), [`is_empty`](Self::is_empty), [`fill`](Self::fill), `clone`,
/// `clone_from`, [`truncate`](Self::truncate) and `mem::swap` move no array between host and GPU.
/// [`read`](Self::read), [`write`](Self::write) and [`push`](Self::push) move only their part, and [`copy_from_slice`](Self::copy_from_slice) does not download its target. Any other host
/// access brings the whole array home.
///
/// A `&[T]` taken from a `Buffer` is an ordinary slice, so a function that should keep data on the GPU takes
/// `&Buffer<T>`. The elements hold no pointers if a region uses them.
///
/// # `nowait` and panics
/// Regions and host accesses are ordered by the `Buffer`s that they read and write. The next use or the drop of a
/// `Buffer` raises the panic of a `nowait` region that wrote it, unless something else has. A `Buffer` that a failed
/// region wrote is poisoned: every use of its elements panics until `fill` or `copy_from_slice`.
#[repr(transparent)]
pub struct Buffer<T> {
    header: BufferHeader<T>,
    elements: PhantomData<T>,
}

// SAFETY: it owns its elements, and its state is behind a lock.
unsafe impl<T: Send> Send for Buffer<T> {}
// SAFETY: a shared reference gives only shared access to the elements; a copy is refreshed only while it is stale.
unsafe impl<T: Sync> Sync for Buffer<T> {}
impl<T: UnwindSafe> UnwindSafe for Buffer<T> {}
impl<T: RefUnwindSafe> RefUnwindSafe for Buffer<T> {}

impl<T> Buffer<T> {
    /// The number of elements. It moves no data, and waits for nothing.
    ///
    /// ```
    /// assert_eq!(offload::Buffer::filled(0.0, 3).len(), 3);
    /// ```
    #[inline]
    pub fn len(&self) -> usize {
        self.header.len
    }

    /// Whether there are no elements. It moves no data, and waits for nothing.
    ///
    /// ```
    /// assert!(offload::Buffer::<f32>::default().is_empty());
    /// ```
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.header.len == 0
    }

    /// Brings the elements home, and frees the GPUs' copies.
    ///
    /// ```
    /// let squares: offload::Buffer<u32> = (1..4).map(|k| k * k).collect();
    /// assert_eq!(squares.into_vec(), [1, 4, 9]);
    /// ```
    #[track_caller]
    pub fn into_vec(mut self) -> Vec<T> {
        if intrinsics::on_gpu() {
            release_elements();
        }
        let data = self.elements_mut().as_mut_ptr();
        let mut this = ManuallyDrop::new(self);
        this.discard_state(data);
        // SAFETY: the host's memory is a `Vec`'s, and its elements are fresh.
        unsafe { Vec::from_raw_parts(data, this.len(), this.header.capacity) }
    }

    #[inline]
    pub(crate) fn header_to_write(&mut self) -> &mut BufferHeader<T> {
        self.refuse_placeholder();
        &mut self.header
    }

    /// Panics for a placeholder, which stays in its struct for good if a `DerefMut` on the way to it has panicked.
    #[inline]
    #[track_caller]
    pub(crate) fn refuse_placeholder(&self) {
        if self.header.state == PLACEHOLDER {
            if intrinsics::on_gpu() { touched_placeholder() } else { Problem::Placeholder.raise() }
        }
    }

    /// Takes the `Buffer`, and leaves a placeholder of the same length.
    #[inline]
    pub(crate) fn lift(&mut self) -> Self {
        mem::replace(self, Self::with_state(PLACEHOLDER, self.len()))
    }

    /// Undoes [`Self::lift`].
    #[inline]
    #[track_caller]
    pub(crate) fn restore(&mut self, real: Self) {
        assert!(
            self.header.state == PLACEHOLDER,
            "a `DerefMut` led to one Buffer before the region, and another after"
        );
        mem::forget(mem::replace(self, real));
    }

    #[inline]
    fn with_state(state: *const (), len: usize) -> Self {
        Self { header: BufferHeader { data: ptr::dangling_mut(), len, state, capacity: len }, elements: PhantomData }
    }

    fn from_vec(elements: Vec<T>) -> Self {
        let layout = Layout::for_value(elements.as_slice());
        let (data, len, capacity) = elements.into_raw_parts();
        let state = match Runtime::has_gpu() {
            true => State::create(Copies::on_host(layout, data.cast()), false),
            false => ptr::null(),
        };
        Self { header: BufferHeader { data, len, state, capacity }, elements: PhantomData }
    }

    /// This is what a kernel calls. There `state` is null or a placeholder's, and the host's path is dead code.
    #[inline]
    #[track_caller]
    fn elements(&self) -> &[T] {
        let data = if self.header.state.is_null() {
            self.header.data
        } else if !HAS_DRIVER {
            refuse_elements(self.header.state)
        } else if intrinsics::on_gpu() {
            touched_placeholder()
        } else {
            elements_on_host(self.header.state).cast()
        };
        // SAFETY: the elements are fresh, and go stale only under `&mut`.
        unsafe { slice::from_raw_parts(data, self.header.len) }
    }

    #[inline]
    #[track_caller]
    fn elements_mut(&mut self) -> &mut [T] {
        let data = match self.state() {
            None => self.header.data,
            Some(_) if HAS_DRIVER && intrinsics::on_gpu() => touched_placeholder(),
            Some(state) => match state.writable() {
                Some(data) => data.cast(),
                None => or_raise(state.host_mut(Cause::caller())).cast(),
            },
        };
        // SAFETY: the elements are fresh, no other copy is, and no region uses them.
        unsafe { slice::from_raw_parts_mut(data, self.header.len) }
    }

    #[inline]
    #[track_caller]
    fn state(&self) -> Option<&State> {
        if self.header.state == PLACEHOLDER {
            touched_placeholder();
        }
        // SAFETY: it is null, or the state that this `Buffer` owns.
        unsafe { self.header.state.cast::<State>().as_ref() }
    }

    /// Makes it a plain array at `data`. No region uses it.
    fn discard_state(&mut self, data: *mut T) {
        let state = mem::take(&mut self.header.state).cast::<State>();
        self.header.data = data;
        if !state.is_null() {
            // SAFETY: `State::create` made it, and this `Buffer` owns it.
            drop(unsafe { Arc::from_raw(state) });
        }
    }

    /// Waits for all regions and clears the poison, before every element is assigned. `None` for a plain array.
    #[track_caller]
    fn start_overwrite(&mut self) -> Option<Locked<'_>> {
        let state = self.state()?;
        let mut record = state.lock_when_idle();
        if let Some(unheard) = record.poison.clone().filter(|fault| !fault.is_raised()) {
            drop(record);
            unheard.raise();
        }
        record.poison = None;
        drop(record);
        if state.attached {
            self.discard_state(self.header.data);
        }
        Some(self.state()?.lock_when_idle())
    }

    fn in_bytes(elements: Range<usize>) -> Part {
        Part::from(elements.start * size_of::<T>()..elements.end * size_of::<T>())
    }

    /// Panics exactly as slicing would.
    #[track_caller]
    fn check_range(&self, range: impl RangeBounds<usize>) -> Range<usize> {
        // SAFETY: any number of zero-sized values lies at any aligned address.
        let units = unsafe { slice::from_raw_parts(ptr::dangling::<()>(), self.len()) };
        let (start, end) = (range.start_bound().cloned(), range.end_bound().cloned());
        let len = units[(start, end)].len();
        let first = self.len() - units[(start, std::ops::Bound::Unbounded)].len();
        first..first + len
    }
}

impl<T> Buffer<MaybeUninit<T>> {
    /// Room for `len` elements, which takes memory only where a region assigns them.
    pub(crate) fn vacant(len: usize) -> Self {
        if !Runtime::has_gpu() {
            return Self::from_vec(Box::new_uninit_slice(len).into_vec());
        }
        let layout = Layout::array::<T>(len).expect("capacity overflow");
        Self::with_state(State::create(Copies::vacant(layout), false), len)
    }

    /// # Safety
    /// A region has assigned every element, and has ended.
    pub(crate) unsafe fn assume_filled(self) -> Buffer<T> {
        let BufferHeader { data, len, state, capacity } = ManuallyDrop::new(self).header;
        Buffer { header: BufferHeader { data: data.cast(), len, state, capacity }, elements: PhantomData }
    }
}

impl<T: Copy> Buffer<T> {
    /// `len` copies of `value`. They take memory only where they are used, so a scratch array needs none on the host.
    ///
    /// ```
    /// let zeros = offload::Buffer::filled(0.0f32, 1000);
    /// assert_eq!(zeros.read(998..), [0.0, 0.0]);
    /// ```
    #[track_caller]
    pub fn filled(value: T, len: usize) -> Self {
        if !Runtime::has_gpu() {
            return Self::from_vec(vec![value; len]);
        }
        let layout = Layout::array::<T>(len).expect("capacity overflow");
        Self::with_state(State::create(Copies::lazily_filled(layout, LazyFill::new(value)), false), len)
    }

    /// Sets every element, and clears any poison. It moves no array between host and GPU.
    ///
    /// ```
    /// let mut counts = offload::Buffer::from(vec![3, 1, 4]);
    /// counts.fill(0);
    /// assert_eq!(counts[..], [0, 0, 0]);
    /// ```
    #[track_caller]
    pub fn fill(&mut self, value: T) {
        if !intrinsics::on_gpu()
            && let Some(mut record) = self.start_overwrite()
        {
            return record.copies.fill(LazyFill::new(value));
        }
        self.elements_mut().fill(value);
    }

    /// Replaces all elements, and clears any poison. It does not download the old ones.
    ///
    /// # Panics
    /// If the lengths differ.
    ///
    /// ```
    /// let mut x = offload::Buffer::filled(0, 3);
    /// x.copy_from_slice(&[1, 2, 3]);
    /// assert_eq!(x[..], [1, 2, 3]);
    /// ```
    #[track_caller]
    pub fn copy_from_slice(&mut self, source: &[T]) {
        let (given, len) = (source.len(), self.len());
        assert!(given == len, "source slice length ({given}) does not match destination Buffer length ({len})");
        if !intrinsics::on_gpu()
            && let Some(mut record) = self.start_overwrite()
        {
            // SAFETY: the host's memory has room for `len` elements, and `source` cannot borrow from it.
            return unsafe {
                record.copies.keep_only_host().cast::<T>().copy_from_nonoverlapping(source.as_ptr(), len)
            };
        }
        self.elements_mut().copy_from_slice(source);
    }

    /// The elements in `range`. Only they move, and the GPU's copy stays fresh.
    ///
    /// # Panics
    /// If the range is out of bounds.
    ///
    /// ```
    /// let x: offload::Buffer<i32> = (0..100).collect();
    /// assert_eq!(x.read(10..13), [10, 11, 12]);
    /// ```
    #[track_caller]
    pub fn read(&self, range: impl RangeBounds<usize>) -> Vec<T> {
        let range = self.check_range(range);
        // SAFETY: the range is in bounds.
        unsafe { self.read_part(&Self::in_bytes(range.clone()), range.len()) }
    }

    /// # Safety
    /// `part` is `len` whole elements of the array.
    #[track_caller]
    pub(crate) unsafe fn read_part(&self, part: &Part, len: usize) -> Vec<T> {
        let (mut values, cause) = (Vec::<T>::with_capacity(len), Cause::caller());
        let to = values.as_mut_ptr().cast();
        // SAFETY: the part is in bounds, the writer has ended, and the copy initialises all the values.
        unsafe {
            match self.state() {
                None => part.gather(self.header.data.cast(), to),
                Some(state) => {
                    or_raise(state.lock_to_read().and_then(|record| Ok(record.copies.read(part, to, cause)?)))
                }
            }
            values.set_len(len);
        }
        values
    }

    /// Replaces the elements from `at` on with `values`. Only they move, and the GPU's copy stays fresh.
    ///
    /// # Panics
    /// If they do not fit.
    ///
    /// ```
    /// let mut x = offload::Buffer::filled(0, 5);
    /// x.write(1, &[7, 8]);
    /// assert_eq!(x[..], [0, 7, 8, 0, 0]);
    /// ```
    #[track_caller]
    pub fn write(&mut self, at: usize, values: &[T]) {
        let range = self.check_range(at..at.saturating_add(values.len()));
        if self.state().is_none() {
            return self.elements_mut()[range].copy_from_slice(values);
        }
        // SAFETY: the range is in bounds, and as long as `values`.
        unsafe { self.write_part(&Self::in_bytes(range), values) }
    }

    /// # Safety
    /// `part` is whole elements of the array, as many as `values` has.
    #[track_caller]
    pub(crate) unsafe fn write_part(&mut self, part: &Part, values: &[T]) {
        let (from, cause) = (values.as_ptr().cast(), Cause::caller());
        // SAFETY: the part is in bounds, and `values` cannot borrow from the array.
        let Some(state) = self.state() else { return unsafe { part.scatter(self.header.data.cast(), from) } };
        // SAFETY: the part is in bounds, and no region uses the array.
        let write = |mut record: Locked| Ok(unsafe { record.copies.write(part, from, cause) }?);
        or_raise(state.lock_to_write().and_then(write));
    }

    #[track_caller]
    fn duplicate(&self) -> Self {
        let Some(state) = self.state().filter(|state| !state.attached) else { return self.elements().into() };
        let copies = or_raise(state.lock_to_read().and_then(|record| Ok(record.copies.duplicate()?)));
        Self::with_state(State::create(copies, false), self.len())
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        if self.header.state == PLACEHOLDER {
            return;
        }
        if intrinsics::on_gpu() {
            release_elements();
        }
        let (mut memory, mut live, mut poison) = (Some(self.header.data.cast()), self.len(), None);
        if let Some(state) = self.state() {
            let mut record = state.lock_when_idle();
            poison = record.poison.take();
            // Destructors need the elements' present values. Those that cannot be had are leaked.
            if mem::needs_drop::<T>() && poison.is_none() {
                let _ = record.copies.refresh_host(Cause::caller());
            }
            live = record.copies.fresh_host().map_or(0, |_| live);
            memory = record.copies.host_memory();
        }
        self.discard_state(ptr::dangling_mut());
        // SAFETY: the host's memory is a `Vec`'s, whose first `live` elements are valid.
        drop(memory.map(|data| unsafe { Vec::from_raw_parts(data.cast::<T>(), live, self.header.capacity) }));
        if let Some(unheard) = poison.filter(|fault| !fault.is_raised() && !thread::panicking()) {
            unheard.raise();
        }
    }
}

/// The host's deref of a `Buffer` that is not plain. It is cold so that loops over plain ones keep their registers.
#[cold]
#[inline(never)]
#[track_caller]
fn elements_on_host(state: *const ()) -> *mut u8 {
    if state == PLACEHOLDER {
        touched_placeholder();
    }
    // SAFETY: the caller's `Buffer` owns the state.
    let state = unsafe { &*state.cast::<State>() };
    match state.readable() {
        Some(data) => data,
        None => or_raise(state.host(Cause::caller())),
    }
}

/// A build without a driver calls this instead, since a call that can return keeps a loop from vectorising.
#[cold]
#[inline(never)]
#[track_caller]
fn refuse_elements(state: *const ()) -> ! {
    elements_on_host(state);
    unreachable!("with no GPU, only a Buffer that must panic has a state")
}

/// No kernel can call this, so one that would give up a `Buffer`'s memory does not build. There the capacity is a ticket.
///
/// The builder knows this function by its path.
#[inline(never)]
fn release_elements() -> ! {
    unreachable!("only a GPU comes here")
}

#[cold]
#[inline]
#[track_caller]
fn touched_placeholder() -> ! {
    panic!("a function that the region calls touched the elements of a Buffer that the region writes")
}

#[inline]
#[track_caller]
fn or_raise<T>(result: Result<T, Problem>) -> T {
    match result {
        Ok(value) => value,
        Err(problem) => problem.raise(),
    }
}
