//! What a program may ask about its GPUs and their memory.

use crate::driver::{self, Description};
use crate::error::Error;
use crate::process::Runtime;
use std::fmt::{self, Debug};
use std::panic::AssertUnwindSafe;

/// A GPU that regions can use, as [`gpus`] lists it.
pub struct Gpu {
    runtime: AssertUnwindSafe<&'static Runtime>,
    number: usize,
    description: Description,
}

impl Gpu {
    /// Its model, such as `NVIDIA H100 80GB HBM3`.
    pub fn name(&self) -> &str {
        &self.description.name
    }

    /// The size of its memory, in bytes.
    pub fn memory(&self) -> usize {
        self.description.memory
    }

    /// The bytes of its memory that no program has allocated just now.
    ///
    /// Memory that is kept for reuse counts as allocated, until [`release_memory`]. The first call sets the GPU up as
    /// a first region would, which itself takes some memory.
    ///
    /// # Errors
    /// If the GPU has failed, in a forked child, and if it cannot be set up, as when other programs have all its memory.
    /// The next call tries that again, unless a region has failed at it.
    pub fn free_memory(&self) -> Result<usize, Error> {
        let ask = || {
            let _kept = self.runtime.driver()?.keep_context()?;
            let device = self.runtime.open(self.number)?;
            device.check()?;
            device.context.free_memory().map_err(|error| device.explain(error))
        };
        ask().map_err(Error::of_driver)
    }

    /// Its compute capability, such as `(9, 0)` for 9.0.
    pub fn compute_capability(&self) -> (u32, u32) {
        self.description.compute_capability
    }
}

impl Clone for Gpu {
    fn clone(&self) -> Self {
        Self { runtime: AssertUnwindSafe(*self.runtime), number: self.number, description: self.description.clone() }
    }
}

impl Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Gpu").field("number", &self.number).field("name", &self.name()))
            .field("memory", &self.memory())
            .field("compute_capability", &self.compute_capability())
            .finish()
    }
}

/// The GPUs that regions can use, or why there are none.
///
/// The list is never empty, and element `n` is the GPU that `device(n)` chooses. Unlike `gpu_count()`, it leaves out the
/// last GPUs if they are too old. The call starts NVIDIA's driver, but takes no memory on any GPU.
///
/// # Errors
/// [`NoGpu`](crate::ErrorKind::NoGpu) if there is no working driver or no GPU that is new enough, without the `cuda`
/// feature, under `OFFLOAD_TARGET=cpu`, if an `OFFLOAD_` variable has a bad value, and in a forked child whose parent
/// has found a GPU. Also if a GPU that is too old has a lower number than a newer one, which CUDA's default order
/// avoids. Another kind if the driver fails to describe a GPU.
///
/// ```
/// match offload::gpus() {
///     Ok(gpus) => gpus.iter().for_each(|gpu| println!("{} has {} bytes", gpu.name(), gpu.memory())),
///     Err(error) => println!("no GPU, because {error}"),
/// }
/// ```
pub fn gpus() -> Result<Vec<Gpu>, Error> {
    let runtime = Runtime::current().map_err(Error::no_gpu)?;
    let driver = runtime.driver().map_err(Error::no_gpu)?;
    runtime.default_number().map_err(Error::no_gpu)?;
    let (mut usable, mut too_old) = (Vec::new(), Vec::new());
    for number in 0..driver.device_count() {
        match (driver.describe(number), too_old.first()) {
            (Ok(description), None) => usable.push(Gpu { runtime: AssertUnwindSafe(runtime), number, description }),
            // A list without the old one would have this one at another place than its number.
            (Ok(_), Some(reason)) => {
                let remedy = "leave it out of CUDA_VISIBLE_DEVICES, or put it last there";
                return Err(Error::no_gpu(format_args!("{reason}; {remedy}")));
            }
            (Err(error), _) if error.kind == driver::ErrorKind::Unsupported => {
                too_old.push(error.of_gpu(number).to_string());
            }
            (Err(error), _) => return Err(Error::of_driver(error)),
        }
    }
    if usable.is_empty() { Err(Error::no_gpu(too_old.join("; "))) } else { Ok(usable) }
}

/// Gives the memory that is kept for reuse back to the driver, so that other libraries and programs can have it.
///
/// The memory of a dropped `Buffer` or an ended region goes to a pool, since the driver allocates slowly. This waits
/// for the `nowait` regions in flight, and then empties the pools of device and pinned memory on every GPU. A live
/// `Buffer` keeps its memory. If no GPU has been used, and in a forked child, it does nothing.
///
/// ```
/// let scratch = offload::Buffer::filled(0.0f32, 1 << 20);
/// scratch.upload()?;
/// drop(scratch);
/// offload::release_memory();
/// # Ok::<(), offload::Error>(())
/// ```
pub fn release_memory() {
    if let Some(runtime) = Runtime::started() {
        runtime.release_memory();
    }
}
