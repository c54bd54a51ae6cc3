//! Borrows another CUDA library's device memory as a `Buffer`.

use super::copies::{Copies, Foreign};
use super::lazy_fill::is_number;
use super::{Buffer, Problem, State, or_raise};
use crate::driver::{self, Stream};
use crate::model::address::DeviceAddress;
use crate::model::fault::Fault;
use crate::process::{Preference, Runtime};
use crate::trace::Cause;
use offload_kernels::contract::binding::PLACEHOLDER;
use offload_kernels::contract::captures::Captures;
use std::alloc::Layout;
use std::any::Any;
use std::ffi::c_void;
use std::mem::{self, ManuallyDrop};
use std::panic::{self, AssertUnwindSafe};
use std::ptr;
use std::sync::Arc;

/// An atomic operation on a narrower element works on the whole word around it.
const WORD: usize = 4;

impl<T> Buffer<T> {
    /// Runs `f` on another library's device memory, such as a PyTorch tensor's, with no copy.
    ///
    /// `stream` is the `CUstream` on which that library has queued its work on the memory, and `f` starts when that
    /// work has ended. Null and 1 stand for CUDA's legacy default stream, and 2 for this thread's default stream. While
    /// `f` runs, the GPU that the pointer belongs to is this thread's default one.
    ///
    /// `f` gets an ordinary `Buffer`. When it returns or panics, this waits for the regions that use the `Buffer`, and
    /// the memory then holds its elements, also those that the host has written. If the `Buffer` has been moved out, as
    /// by `mem::swap`, it gets a copy of its own, and the one in its place is copied to the memory. The thread's
    /// current CUDA context is left as it was.
    ///
    /// Kernels need an address that is a multiple of 16, and an allocation that reaches to the end of the last 4-byte
    /// word. Other memory is copied within the GPU before and after `f`. If the elements take no bytes, the pointer and
    /// the stream are ignored, and the default GPU is used. A `T` with a destructor does not compile.
    ///
    /// # Safety
    /// `pointer` leads to `len` valid values of `T`, which hold no pointers, in memory that may be written. Apart from
    /// the work that is on `stream` now, nothing else uses or frees that memory until this returns. `stream` is one of
    /// the three default streams, or a live stream of that GPU. If the `Buffer` has been moved to another thread, that
    /// thread is not using it when `f` ends.
    ///
    /// # Panics
    /// - Before `f`: if there is no GPU, or the elements are not inside one allocation of a GPU's primary context.
    /// - After `f`: if the `Buffer` that is then in its place has another length or is poisoned, or the GPU has failed.
    ///   The memory may then hold any bytes.
    ///
    /// ```
    /// use offload::{Buffer, offload};
    ///
    /// #[offload]
    /// fn double(x: &mut Buffer<f32>) {
    ///     #[target]
    ///     for i in 0..x.len() {
    ///         x[i] *= 2.0;
    ///     }
    /// }
    ///
    /// // Here another `Buffer` plays the other library.
    /// let mut theirs = Buffer::filled(1.0f32, 1000);
    /// // SAFETY: the pointer leads to 1000 floats, which nothing else uses, and the stream is that GPU's.
    /// let ran = unsafe { theirs.lend_to_gpu(None, |pointer, stream| Buffer::borrow_from_gpu(pointer, 1000, stream, double)) };
    /// assert_eq!(theirs[0], if ran.is_some() { 2.0 } else { 1.0 });
    /// ```
    #[track_caller]
    pub unsafe fn borrow_from_gpu<R>(
        pointer: *mut T,
        len: usize,
        stream: *mut c_void,
        f: impl FnOnce(&mut Buffer<T>) -> R,
    ) -> R {
        const { assert!(!mem::needs_drop::<T>(), "`borrow_from_gpu` cannot take elements that have destructors") };
        let (address, stream) = (DeviceAddress(pointer.expose_provenance() as u64), Stream(stream.expose_provenance()));
        let layout = Layout::array::<T>(len).map_err(|_| "no allocation is that large".into());
        // SAFETY: the memory and the stream are valid, and the end of this function takes the memory back.
        let Borrow { foreign, copies, context: _kept } =
            match layout.and_then(|layout| unsafe { Borrow::start(address, layout, stream) }) {
                Ok(borrow) => borrow,
                Err(reason) => panic!("cannot borrow {len} elements at {pointer:p} from a GPU: {reason}"),
            };
        let _preference = Preference::new(foreign.device);
        let mut buffer = Self::with_state(State::create(copies, false), len);
        // SAFETY: `State::create` made it, and the `Buffer` stays its owner.
        let first = Arc::downgrade(&ManuallyDrop::new(unsafe { Arc::from_raw(buffer.header.state.cast::<State>()) }));

        let result = panic::catch_unwind(AssertUnwindSafe(|| f(&mut buffer)));

        // A `Buffer` that has been dropped has waited for its regions. One that was forgotten still has its state.
        let moved = first.upgrade().filter(|state| !ptr::addr_eq(Arc::as_ptr(state), buffer.header.state));
        let cause = Cause::caller();
        let released = moved.map_or(Ok(()), |state| release(&state, cause));
        // SAFETY: the memory is valid and of `len` elements, and no other `Buffer` has it any more.
        let stored = (buffer.len() == len).then(|| unsafe { buffer.store_in(foreign, cause) });
        let result = result.unwrap_or_else(|payload| panic::resume_unwind(payload));
        or_raise(released.map_err(Problem::from));
        let Some(stored) = stored else {
            let left = buffer.len();
            // A region's panic comes first, as the likely cause.
            drop(buffer);
            panic!("`borrow_from_gpu` has borrowed {len} elements, but its closure has left a Buffer of {left}");
        };
        or_raise(stored);
        result
    }

    /// Waits for its regions, and puts its elements in `foreign`.
    ///
    /// # Safety
    /// The memory is valid and of this `Buffer`'s size, and nothing else uses it.
    unsafe fn store_in(&mut self, foreign: Foreign, cause: Cause) -> Result<(), Problem> {
        if self.header.state == PLACEHOLDER {
            return Err(Problem::Placeholder);
        }
        let header = (&raw mut self.header).expose_provenance();
        // SAFETY: the header is borrowed exclusively.
        let copies = &mut unsafe { State::attach(header, size_of::<T>(), align_of::<T>()) }.lock_to_write()?.copies;
        // The host can change atomics through a shared reference, which leaves no other trace.
        if !is_number::<T>() && copies.fresh_host().is_some() {
            copies.keep_only_host();
        }
        foreign.device.check()?;
        // SAFETY: the memory is valid, and the regions that have used it or a copy have ended.
        Ok(unsafe { copies.store_in(foreign, cause) }?)
    }
}

/// A borrow that has started.
struct Borrow {
    foreign: Foreign,
    copies: Copies,
    /// Dropping it restores the thread's context.
    context: Box<dyn Any>,
}

impl Borrow {
    /// Checks the memory, and waits for `stream`.
    ///
    /// # Safety
    /// The stream is valid. Once its work has ended, the conditions of [`Copies::borrowing`] hold.
    unsafe fn start(address: DeviceAddress, layout: Layout, stream: Stream) -> Result<Self, String> {
        let runtime = Runtime::current()?;
        let context = runtime.driver().and_then(|driver| driver.keep_context()).map_err(text)?;
        let foreign = find(runtime, address, layout)?;
        let device = foreign.device;
        device.check().map_err(text)?;
        // With no bytes there is nothing to wait for, and the stream may be another GPU's.
        let ended = if layout.size() == 0 { Ok(()) } else { device.context.synchronize_stream(stream) };
        // SAFETY: the stream's work on the memory has ended.
        let copies = ended.and_then(|()| unsafe { Copies::borrowing(foreign) });
        // A failure of another library's stream, such as one that is being captured, need not be the GPU's.
        Ok(Self { foreign, copies: copies.map_err(|error| text(device.explain(error)))?, context })
    }
}

/// Asks the driver whose the memory is. The error says why it cannot be borrowed.
fn find(runtime: &'static Runtime, address: DeviceAddress, layout: Layout) -> Result<Foreign, String> {
    let bytes = layout.size();
    if bytes == 0 {
        let device = runtime.open(runtime.default_number()?).map_err(text)?;
        return Ok(Foreign { device, address, layout, suits_kernels: false });
    }
    let driver = runtime.driver().map_err(text)?;
    let place = driver.locate(address).map_err(text)?.filter(|place| place.number < driver.device_count());
    let place = place.ok_or("that address is not in any GPU's memory")?;
    if bytes > place.room {
        return Err(format!("they take {bytes} bytes, but their allocation ends after {}", place.room));
    }
    let device = runtime.open(place.number).map_err(text)?;
    if place.context.is_some_and(|context| context != device.context.handle()) {
        return Err(format!("they belong to a CUDA context other than the primary one of GPU {}", place.number));
    }
    let is_aligned = address.0.is_multiple_of(layout.align().max(Captures::ALIGN) as u64);
    Ok(Foreign { device, address, layout, suits_kernels: is_aligned && bytes.next_multiple_of(WORD) <= place.room })
}

/// Takes the borrowed memory from a `Buffer` that has been moved out, once its regions have ended.
fn release(state: &State, cause: Cause) -> driver::Result<()> {
    let mut record = state.lock_when_idle();
    let are_needed = record.poison.is_none();
    record.copies.stop_borrowing(are_needed, cause).inspect_err(|error| {
        let fault = Fault::lost(format_args!("its elements could not be copied out of borrowed memory: {error}"));
        // The borrow itself panics.
        fault.acknowledge();
        record.poison = Some(fault);
    })
}

fn text(error: driver::Error) -> String {
    error.to_string()
}
