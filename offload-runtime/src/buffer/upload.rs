//! Brings a `Buffer` to the GPU ahead of its regions, with failure as a value.

use super::{Access, Buffer, Problem};
use crate::driver::ErrorKind;
use crate::error::Error;
use crate::process::Runtime;
use crate::task::Dependencies;
use crate::trace::Cause;
use offload_kernels::intrinsics;

impl<T> Buffer<T> {
    /// Refreshes the default GPU's copy now, which the next region would otherwise do.
    ///
    /// A region panics if the GPU has too little memory for its arrays, so this is the way to find out beforehand. It
    /// does nothing if that copy is fresh, or if there is no GPU.
    ///
    /// # Errors
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if the elements do not fit, and
    /// [`Driver`](crate::ErrorKind::Driver) if the GPU fails. [`NoGpu`](crate::ErrorKind::NoGpu) if an `OFFLOAD_`
    /// variable has a bad value, and in a forked child whose parent has found a GPU. The `Buffer` keeps its elements.
    ///
    /// # Panics
    /// If the `Buffer` is poisoned.
    ///
    /// ```
    /// let x = offload::Buffer::filled(1.0f32, 1000);
    /// match x.upload() {
    ///     Ok(()) => {}
    ///     Err(error) if error.kind() == offload::ErrorKind::OutOfMemory => println!("use smaller batches"),
    ///     Err(error) => return Err(error),
    /// }
    /// # Ok(())
    /// ```
    #[track_caller]
    pub fn upload(&self) -> Result<(), Error> {
        if intrinsics::on_gpu() {
            return Ok(());
        }
        let runtime = Runtime::current().map_err(Error::no_gpu)?;
        let device = match runtime.lack_of_gpu() {
            Some(_) => None,
            None => match runtime.open(runtime.default_number().map_err(Error::no_gpu)?) {
                Err(error) if error.kind == ErrorKind::Unsupported => None,
                opened => Some(opened.map_err(Error::of_driver)?),
            },
        };
        self.refuse_placeholder();
        let Some(state) = self.state() else { return Ok(()) };
        let refreshed = match device {
            None => state.lock_to_read().map(drop),
            Some(device) => {
                device.check().map_err(Error::of_driver)?;
                state.prepare(device, Access::Read, Cause::caller(), &mut Dependencies::default()).map(drop)
            }
        };
        match (refreshed, device) {
            (Ok(()), _) => Ok(()),
            (Err(Problem::Driver(error)), Some(device)) => Err(Error::of_driver(device.explain(error))),
            (Err(problem), _) => problem.raise(),
        }
    }
}
