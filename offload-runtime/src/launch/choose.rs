//! Chooses which of a kernel's codes a launch runs.

use super::Launch;
use crate::captures::inline_number;
use crate::device::Device;
use crate::driver::Result;
use crate::model::request::Request;
use offload_kernels::contract::geometry::Geometry;
use offload_kernels::contract::kernel::{Code, Kernel};

impl<'a> Launch<'a> {
    /// `index` is the kernel's place in the runtime's list.
    ///
    /// The first launch always loads the proven code for its strides, since a small one is often the warm-up for a
    /// large one.
    ///
    /// # Safety
    /// The request's region is valid, and `kernel` is that region's.
    #[inline(always)]
    pub unsafe fn new(
        request: &'a Request,
        device: &'static Device,
        index: usize,
        kernel: &'static Kernel,
    ) -> Result<Self> {
        let with = |code| {
            Ok(Self { request, device, kernel, code, function: device.function(index, kernel, code)?, order: None })
        };
        // SAFETY: the captures describe the region, and a stride is always initialised.
        let is_unit = |&offset: &usize| unsafe { inline_number(&kernel.captures, request.region, offset, 8) } == 1;
        if let Some(code) = kernel.proven.iter().find(|code| code.unit_strides.iter().all(is_unit)) {
            let (launch, needs): (Self, _) = (with(code)?, request.needs);
            // A grid with frames may still shrink, if memory is short.
            let covers = || {
                kernel.frame_bytes == 0
                    && launch.geometry().covers(request.extent, request.numbering.rank, &code.tiling)
            };
            let walks = needs.partial_size + needs.bin_bytes > 0;
            let may_serve = is_worth_proving(request, device, kernel, code) && (walks || covers());
            // SAFETY: the region is valid, and the kernel is its own.
            if may_serve && unsafe { holds(request, kernel, code) } {
                return Ok(launch);
            }
        }
        with(&kernel.code)
    }
}

/// A small launch gains less than its proof takes, and jammed code would leave multiprocessors idle.
fn is_worth_proving(request: &Request, device: &Device, kernel: &Kernel, code: &Code) -> bool {
    let threads = u64::from(device.properties.multiprocessors) * u64::from(Geometry::BLOCK_THREADS);
    let least = if kernel.light { device.properties.resident_threads } else { threads as usize };
    request.iterations >= least
        && (!code.tiling.jammed || code.tiling.is_filled(request.extent, threads))
        && request.extent.0.iter().all(|&count| u32::try_from(count).is_ok())
}

/// # Safety
/// The request's region is valid, and `kernel` is that region's.
unsafe fn holds(request: &Request, kernel: &Kernel, code: &Code) -> bool {
    // SAFETY: the captures describe the region, and a proof reads only bytes that are initialised.
    let captured = |offset, bytes| unsafe { inline_number(&kernel.captures, request.region, offset, bytes) };
    let mut values = Vec::with_capacity(code.proof.len());
    for step in code.proof {
        values.push(step.value(&values, request.extent, captured));
    }
    values.last().is_some_and(|&holds| holds != 0)
}
