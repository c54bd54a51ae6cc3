//! The driver's entry points that we call, with cudarc's declarations.
//!
//! cudarc's own wrappers return an enum, of which a newer driver's error code would be no valid value. So each entry
//! point is looked up by name and returns a plain number. All are old enough for every driver that can run our PTX.

use super::status::Status;
use crate::driver::{Error, ErrorKind, Result};
use cudarc::driver::sys::{self, *};
use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

macro_rules! entry_points {
    (as_in_cudarc { $($checked:ident($($a:ty),*);)* } others { $($other:ident($($b:ty),*);)* }) => {
        $(const _: unsafe fn($($a),*) -> CUresult = sys::$checked;)*
        entry_points!($($checked($($a),*);)* $($other($($b),*);)*);
    };
    ($($name:ident($($parameter:ty),*);)*) => {
        #[expect(non_snake_case, reason = "the names are the driver's")]
        pub(super) struct EntryPoints {
            library: &'static libloading::Library,
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> Status,)*
        }

        impl EntryPoints {
            /// # Safety
            /// `library` is NVIDIA's driver.
            unsafe fn find(library: &'static libloading::Library) -> std::result::Result<Self, &'static str> {
                // SAFETY: each has the type that `cuda.h` gives it.
                unsafe { Ok(Self { library, $($name: *library.get(stringify!($name)).map_err(|_| stringify!($name))?,)* }) }
            }
        }
    };
}

entry_points! {
    as_in_cudarc {
        cuInit(c_uint);
        cuDriverGetVersion(*mut c_int);
        cuDeviceGetCount(*mut c_int);
        cuDeviceGet(*mut CUdevice, c_int);
        cuDeviceGetAttribute(*mut c_int, CUdevice_attribute, CUdevice);
        cuDeviceTotalMem_v2(*mut usize, CUdevice);
        cuDevicePrimaryCtxRetain(*mut CUcontext, CUdevice);
        cuCtxGetCurrent(*mut CUcontext);
        cuCtxSetCurrent(CUcontext);
        cuCtxGetLimit(*mut usize, CUlimit);
        cuCtxSetLimit(CUlimit, usize);
        cuThreadExchangeStreamCaptureMode(*mut CUstreamCaptureMode);
        cuMemAlloc_v2(*mut CUdeviceptr, usize);
        cuMemHostAlloc(*mut *mut c_void, usize, c_uint);
        cuMemFree_v2(CUdeviceptr);
        cuMemFreeHost(*mut c_void);
        cuMemcpyHtoDAsync_v2(CUdeviceptr, *const c_void, usize, CUstream);
        cuMemcpyDtoHAsync_v2(*mut c_void, CUdeviceptr, usize, CUstream);
        cuMemcpyDtoDAsync_v2(CUdeviceptr, CUdeviceptr, usize, CUstream);
        cuMemcpy3DAsync_v2(*const CUDA_MEMCPY3D, CUstream);
        cuMemsetD8Async(CUdeviceptr, u8, usize, CUstream);
        cuMemsetD32Async(CUdeviceptr, c_uint, usize, CUstream);
        cuStreamCreate(*mut CUstream, c_uint);
        cuStreamQuery(CUstream);
        cuStreamSynchronize(CUstream);
        cuStreamWaitEvent(CUstream, CUevent, c_uint);
        cuEventCreate(*mut CUevent, c_uint);
        cuEventRecord(CUevent, CUstream);
        cuEventQuery(CUevent);
        cuEventSynchronize(CUevent);
        cuModuleLoadDataEx(*mut CUmodule, *const c_void, c_uint, *mut CUjit_option, *mut *mut c_void);
        cuModuleGetFunction(*mut CUfunction, CUmodule, *const c_char);
        cuFuncGetAttribute(*mut c_int, CUfunction_attribute, CUfunction);
        cuOccupancyMaxActiveBlocksPerMultiprocessor(*mut c_int, CUfunction, c_int, usize);
        cuLaunchKernel(
            CUfunction, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, CUstream, *mut *mut c_void,
            *mut *mut c_void
        );
        cuLaunchCooperativeKernel(
            CUfunction, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, CUstream, *mut *mut c_void
        );
        cuGraphCreate(*mut CUgraph, c_uint);
        cuGraphLaunch(CUgraphExec, CUstream);
        cuGraphExecDestroy(CUgraphExec);
        cuGraphDestroy(CUgraph);
    }
    others {
        // Every driver has these, but cudarc leaves them out when it is built for CUDA 12 or later.
        cuGraphAddKernelNode(*mut CUgraphNode, CUgraph, *const CUgraphNode, usize, *const CUDA_KERNEL_NODE_PARAMS_st);
        cuGraphInstantiate_v2(*mut CUgraphExec, CUgraph, *mut CUgraphNode, *mut c_char, usize);
        cuGraphExecKernelNodeSetParams(CUgraphExec, CUgraphNode, *const CUDA_KERNEL_NODE_PARAMS_st);
        // Every driver has it, but cudarc leaves it out when it is built for CUDA 13.
        cuEventElapsedTime(*mut f32, CUevent, CUevent);
        // These take any code.
        cuGetErrorName(Status, *mut *const c_char);
        cuGetErrorString(Status, *mut *const c_char);
    }
}

/// Entry points that no region needs. Each is looked up when it is called, so a driver that lacks one still runs regions.
macro_rules! on_demand {
    ($($name:ident($($argument:ident: $parameter:ty),*);)*) => {$(
        /// # Safety
        /// As for the driver's function. [`load`] has succeeded.
        #[expect(non_snake_case, reason = "the name is the driver's")]
        pub(super) unsafe fn $name($($argument: $parameter),*) -> Result<()> {
            const _: unsafe fn($($parameter),*) -> CUresult = sys::$name;
            let name = stringify!($name);
            // SAFETY: it has the type that `cuda.h` gives it, and the caller meets its conditions.
            unsafe {
                match loaded().library.get::<unsafe extern "C" fn($($parameter),*) -> Status>(name) {
                    Ok(call) => call($($argument),*).check(name),
                    Err(_) => Err(Error::new(ErrorKind::Other, format_args!("NVIDIA's driver lacks `{name}`"))),
                }
            }
        }
    )*};
}

on_demand! {
    cuDeviceGetName(name: *mut c_char, room: c_int, device: CUdevice);
    cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    cuPointerGetAttributes(count: c_uint, names: *mut CUpointer_attribute, values: *mut *mut c_void, at: CUdeviceptr);
}

static LOADED: OnceLock<Result<EntryPoints>> = OnceLock::new();

/// Loads the driver's library, for good.
pub(super) fn load() -> Result<()> {
    let load = || {
        // The toolkit's stub is `libcuda.so`, so that name comes last.
        // SAFETY: the library's initialisers are those that any CUDA program runs.
        let library =
            ["libcuda.so.1", "libcuda.so"].iter().find_map(|name| unsafe { libloading::Library::new(*name) }.ok());
        let absent = || Error::new(ErrorKind::NoDriver, "NVIDIA's driver, libcuda.so.1, is not installed");
        let library = Box::leak(Box::new(library.ok_or_else(absent)?));
        // SAFETY: it is the driver.
        unsafe { EntryPoints::find(library) }.map_err(|name| {
            let text = format!("NVIDIA's driver is too old: it lacks `{name}`, and one for CUDA 11.0 is needed");
            Error::new(ErrorKind::Unsupported, text)
        })
    };
    LOADED.get_or_init(load).as_ref().map(drop).map_err(Error::clone)
}

/// The entry points, once [`load`] has succeeded.
#[inline]
pub(super) fn loaded() -> &'static EntryPoints {
    LOADED.get().and_then(|loaded| loaded.as_ref().ok()).expect("only a driver that has loaded is called")
}
