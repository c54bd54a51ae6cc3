//! Lends a `Buffer`'s device memory to another CUDA library.

use super::{Buffer, Problem, State, or_raise};
use crate::device::Device;
use crate::model::address::DeviceAddress;
use crate::process::{Backend, Runtime};
use crate::trace::Cause;
use std::ffi::c_void;
use std::panic::{self, AssertUnwindSafe};

impl<T> Buffer<T> {
    /// Lends the elements on a GPU, and a stream, to another CUDA library such as cuBLAS or a GPU-aware MPI.
    ///
    /// `device` is the GPU's number, or `None` for the one that regions use by default. `work` gets the device pointer
    /// and a `CUstream`, and runs with that GPU's primary context current. It starts when the regions that use the
    /// `Buffer` have ended, and this returns when the stream's work has. Nested loans on one GPU get the same stream.
    /// The elements count as written, so the next host access downloads them.
    ///
    /// Where regions run on the CPU it returns `None`, and does not call `work`.
    ///
    /// # Safety
    /// The elements hold no pointers, and no cells or atomics, whose changes on the host leave no trace. `work` leaves
    /// valid values of `T`, stays within the `len()` elements, and uses the pointer only on the given stream or in
    /// calls that end before it returns. It does not destroy the stream.
    ///
    /// # Panics
    /// If the `Buffer` is poisoned, there is no such GPU, or the GPU fails.
    ///
    /// ```
    /// # unsafe fn scale_with_cublas(_: *mut f32, _: usize, _: *mut std::ffi::c_void) {}
    /// let mut x = offload::Buffer::filled(1.0f32, 1000);
    /// let len = x.len();
    /// // SAFETY: the call works on `len` floats, on the given stream.
    /// let lent = unsafe { x.lend_to_gpu(None, |pointer, stream| scale_with_cublas(pointer, len, stream)) };
    /// assert_eq!(lent.is_some(), offload::gpu_count() > 0);
    /// ```
    #[track_caller]
    pub unsafe fn lend_to_gpu<R>(
        &mut self,
        device: Option<usize>,
        work: impl FnOnce(*mut T, *mut c_void) -> R,
    ) -> Option<R> {
        let device = match Runtime::current().and_then(|runtime| runtime.place(device.map(|number| number as i128))) {
            Ok(Backend::Gpu(device)) => device,
            Ok(Backend::Cpu) => return None,
            Err(reason) => panic!("{reason}"),
        };
        let address = or_raise(take_over(self.state()?, device, Cause::caller()));
        let stream = or_raise(device.lent_stream().map_err(Problem::from));
        let (mut work, mut result) = (Some(work), None);
        let entered = device.context.as_current(&mut || {
            let (pointer, stream) = (address.pointer(), std::ptr::with_exposed_provenance_mut(stream.0));
            result = work.take().map(|work| panic::catch_unwind(AssertUnwindSafe(|| work(pointer, stream))));
        });
        // Even after a panic, what is on the stream must end before anything else uses the memory.
        let ended = entered.and(device.synchronize(stream));
        let result = result.map(|result| result.unwrap_or_else(|payload| panic::resume_unwind(payload)));
        or_raise(ended.map_err(Problem::from));
        result
    }
}

/// Makes the copy on `device` fresh, idle and the only one.
fn take_over(state: &State, device: &'static Device, cause: Cause) -> Result<DeviceAddress, Problem> {
    let copies = &mut state.lock_to_write()?.copies;
    let address = copies.fresh_on(device).map_or_else(|| copies.refresh_device(device, cause), Ok)?;
    copies.keep_only(Some(device));
    Ok(address)
}
