//! NVIDIA's driver, through cudarc's raw layer. Its safe layer adds events and waits to every allocation.
//!
//! cudarc looks a symbol up on its first call, so calling only old entry points keeps old drivers working.

use super::{Context, Driver, Ends, Error, ErrorKind, Event, Function, Pattern, Properties, Result, Stream};
use crate::model::address::{DeviceAddress, PinnedAddress};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use offload_kernels::contract::geometry::Geometry;
use offload_kernels::contract::kernel::Kernel;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;
use std::time::Duration;

/// CUDA 11.0, the first that reads PTX 7.0.
const OLDEST_DRIVER: c_int = 11_000;
/// The compute capability that kernels are compiled for.
const OLDEST_GPU: (c_int, c_int) = (7, 5);

/// Calls an entry point, and names it in the error.
macro_rules! cu {
    ($name:ident($($argument:expr),* $(,)?)) => {
        check(stringify!($name), sys::$name($($argument),*))
    };
}

pub(super) fn connect() -> Result<Box<dyn Driver>> {
    // Without the library cudarc panics, and its own probe does not exist if another crate links CUDA at build time.
    // SAFETY: the library's initialisers are those that any CUDA program runs.
    let library =
        ["libcuda.so.1", "libcuda.so"].iter().find_map(|name| unsafe { libloading::Library::new(*name) }.ok());
    let Some(library) = library else {
        return Err(Error::new(ErrorKind::NoDriver, "NVIDIA's driver, libcuda.so.1, is not installed"));
    };
    std::mem::forget(library);

    let (mut version, mut count) = (0, 0);
    // SAFETY: the library is there, and the pointers are to locals.
    unsafe {
        match sys::cuInit(0) {
            CUresult::CUDA_ERROR_STUB_LIBRARY => {
                let text = "libcuda.so is the CUDA toolkit's stub; if a driver is installed, take the `stubs` folder \
                            out of LD_LIBRARY_PATH";
                return Err(Error::new(ErrorKind::Unsupported, text));
            }
            status => check("cuInit", status)?,
        }
        cu!(cuDriverGetVersion(&mut version))?;
        cu!(cuDeviceGetCount(&mut count))?;
    }
    if version < OLDEST_DRIVER {
        let (major, minor) = (version / 1000, version % 1000 / 10);
        let text = format!("NVIDIA's driver is too old: it supports CUDA {major}.{minor}, and 11.0 is needed");
        return Err(Error::new(ErrorKind::Unsupported, text));
    }
    if count < 1 {
        return Err(Error::new(ErrorKind::Unsupported, "NVIDIA's driver finds no GPU"));
    }
    Ok(Box::new(Cuda { count: count as usize, version }))
}

struct Cuda {
    count: usize,
    version: c_int,
}

impl Driver for Cuda {
    fn device_count(&self) -> usize {
        self.count
    }

    fn open(&self, number: usize) -> Result<Box<dyn Context>> {
        let (mut device, mut memory, mut context) = (0, 0, ptr::null_mut());
        // SAFETY: the driver is initialised, and the pointers are to locals.
        unsafe {
            cu!(cuDeviceGet(&mut device, number as c_int))?;
            cu!(cuDeviceTotalMem_v2(&mut memory, device))?;
        }
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: as above.
            unsafe { cu!(cuDeviceGetAttribute(&mut value, attribute, device)) }.map(|()| value)
        };
        let major = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        if (major, minor) < OLDEST_GPU {
            let text = format!("its compute capability is {major}.{minor}, and 7.5 is needed");
            return Err(Error::new(ErrorKind::Unsupported, text));
        }
        if attribute(Attribute::CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING)? == 0 {
            return Err(Error::new(ErrorKind::Unsupported, "it does not share an address space with the host"));
        }
        let multiprocessors = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as u32;
        let threads_each = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)? as usize;
        // The primary context is shared with other libraries. It is never released, since that could reset it.
        // SAFETY: as above.
        unsafe { cu!(cuDevicePrimaryCtxRetain(&mut context, device)) }?;
        let properties =
            Properties { multiprocessors, resident_threads: multiprocessors as usize * threads_each, memory };
        Ok(Box::new(Gpu { context, properties, version: self.version }))
    }
}

struct Gpu {
    context: sys::CUcontext,
    properties: Properties,
    version: c_int,
}

// SAFETY: the driver is thread-safe, and every call makes the context current first.
unsafe impl Send for Gpu {}
// SAFETY: as for `Send`.
unsafe impl Sync for Gpu {}

/// Gives a thread back the context that another library had made current.
struct Restore(sys::CUcontext);

impl Drop for Restore {
    fn drop(&mut self) {
        // SAFETY: the context was current a moment ago. If it has gone since, its owner will hear of that.
        unsafe { sys::cuCtxSetCurrent(self.0) };
    }
}

impl Gpu {
    /// Runs `calls` with the context current.
    #[inline]
    fn enter<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut previous = ptr::null_mut();
        // SAFETY: the pointer is to a local, and the context is retained for good.
        unsafe {
            cu!(cuCtxGetCurrent(&mut previous))?;
            if previous != self.context {
                cu!(cuCtxSetCurrent(self.context))?;
            }
        }
        let _restore = (previous != self.context && !previous.is_null()).then(|| Restore(previous));
        calls()
    }

    fn load_module(ptx: &CStr) -> Result<sys::CUmodule> {
        let (mut module, mut log) = (ptr::null_mut(), vec![0u8; 16 << 10]);
        let mut options =
            [sys::CUjit_option::CU_JIT_ERROR_LOG_BUFFER, sys::CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast::<c_void>(), ptr::without_provenance_mut(log.len() - 1)];
        let ptx = ptx.as_ptr().cast();
        // SAFETY: the PTX ends in NUL, and the log has room for as much as its option says.
        match unsafe { cu!(cuModuleLoadDataEx(&mut module, ptx, 2, options.as_mut_ptr(), values.as_mut_ptr())) } {
            Ok(()) => Ok(module),
            Err(error) => {
                let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
                Err(Error::new(error.kind, format!("{error}\n{log}").trim_end()))
            }
        }
    }
}

impl Context for Gpu {
    fn properties(&self) -> Properties {
        self.properties
    }

    fn allocate_device(&self, bytes: usize) -> Result<DeviceAddress> {
        let mut address = 0;
        // SAFETY: the pointer is to a local.
        self.enter(|| unsafe { cu!(cuMemAlloc_v2(&mut address, bytes)) })?;
        Ok(DeviceAddress(address))
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<PinnedAddress> {
        // Not write-combined, because the host reads pinned memory too.
        let flags = sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP;
        let mut memory = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        self.enter(|| unsafe { cu!(cuMemHostAlloc(&mut memory, bytes, flags)) })?;
        Ok(PinnedAddress(memory.expose_provenance() as u64))
    }

    unsafe fn free_device(&self, address: DeviceAddress) -> Result<()> {
        // SAFETY: `cuMemAlloc` gave the address, and it is idle.
        self.enter(|| unsafe { cu!(cuMemFree_v2(address.0)) })
    }

    unsafe fn free_pinned(&self, address: PinnedAddress) -> Result<()> {
        // SAFETY: `cuMemHostAlloc` gave the address, and it is idle.
        self.enter(|| unsafe { cu!(cuMemFreeHost(address.pointer())) })
    }

    fn create_stream(&self) -> Result<Stream> {
        let mut stream = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        self.enter(|| unsafe { cu!(cuStreamCreate(&mut stream, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32)) })?;
        Ok(Stream(stream.expose_provenance()))
    }

    fn query_stream(&self, stream: Stream) -> Result<bool> {
        // SAFETY: streams are never destroyed.
        self.enter(|| is_ready("cuStreamQuery", unsafe { sys::cuStreamQuery(raw(stream.0)) }))
    }

    fn synchronize_stream(&self, stream: Stream) -> Result<()> {
        // SAFETY: streams are never destroyed.
        self.enter(|| unsafe { cu!(cuStreamSynchronize(raw(stream.0))) })
    }

    fn create_event(&self, timed: bool) -> Result<Event> {
        let flags = if timed { 0 } else { sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32 };
        let mut event = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        self.enter(|| unsafe { cu!(cuEventCreate(&mut event, flags)) })?;
        Ok(Event(event.expose_provenance()))
    }

    fn record(&self, event: Event, stream: Stream) -> Result<()> {
        // SAFETY: events and streams are never destroyed.
        self.enter(|| unsafe { cu!(cuEventRecord(raw(event.0), raw(stream.0))) })
    }

    fn query_event(&self, event: Event) -> Result<bool> {
        // SAFETY: events are never destroyed.
        self.enter(|| is_ready("cuEventQuery", unsafe { sys::cuEventQuery(raw(event.0)) }))
    }

    fn synchronize_event(&self, event: Event) -> Result<()> {
        // SAFETY: events are never destroyed.
        self.enter(|| unsafe { cu!(cuEventSynchronize(raw(event.0))) })
    }

    fn wait_for_event(&self, stream: Stream, event: Event) -> Result<()> {
        // SAFETY: events and streams are never destroyed.
        self.enter(|| unsafe { cu!(cuStreamWaitEvent(raw(stream.0), raw(event.0), 0)) })
    }

    fn elapsed(&self, from: Event, to: Event) -> Option<Duration> {
        // Built for CUDA 13, cudarc calls an entry point that came with 12.8.
        if sys::CUDA_VERSION >= 12_080 && self.version < 12_080 {
            return None;
        }
        // SAFETY: events are never destroyed.
        let milliseconds = self.enter(|| Ok(unsafe { cudarc::driver::result::event::elapsed(raw(from.0), raw(to.0)) }));
        Duration::try_from_secs_f64(f64::from(milliseconds.ok()?.ok()?) / 1e3).ok()
    }

    unsafe fn copy(&self, ends: Ends, bytes: usize, stream: Stream) -> Result<()> {
        let stream = raw(stream.0);
        // SAFETY: both ranges stay valid, and otherwise untouched, until the stream has done the copy.
        self.enter(|| unsafe {
            match ends {
                Ends::Up { to, from } => cu!(cuMemcpyHtoDAsync_v2(to.0, from.pointer::<c_void>(), bytes, stream)),
                Ends::Down { to, from } => cu!(cuMemcpyDtoHAsync_v2(to.pointer(), from.0, bytes, stream)),
                Ends::WithinDevice { to, from } => cu!(cuMemcpyDtoDAsync_v2(to.0, from.0, bytes, stream)),
            }
        })
    }

    unsafe fn set(&self, to: DeviceAddress, pattern: Pattern, bytes: usize, stream: Stream) -> Result<()> {
        // SAFETY: the range stays valid, and otherwise untouched, until the stream has set it.
        self.enter(|| unsafe {
            match pattern {
                Pattern::Byte(byte) => cu!(cuMemsetD8Async(to.0, byte, bytes, raw(stream.0))),
                Pattern::Word(word) => cu!(cuMemsetD32Async(to.0, word, bytes / 4, raw(stream.0))),
            }
        })
    }

    fn load(&self, kernel: &'static Kernel) -> Result<Function> {
        self.enter(|| {
            let module = Self::load_module(kernel.ptx)?;
            let (mut function, mut most, mut blocks) = (ptr::null_mut(), 0, 0);
            // SAFETY: the module is never unloaded, the name ends in NUL, and the pointers are to locals.
            unsafe {
                cu!(cuModuleGetFunction(&mut function, module, kernel.name.as_ptr()))?;
                let attribute = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
                cu!(cuFuncGetAttribute(&mut most, attribute, function))?;
                let threads = most.clamp(1, Geometry::BLOCK_THREADS as c_int);
                cu!(cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut blocks, function, threads, 0))?;
                Ok(Function {
                    handle: function.expose_provenance(),
                    block_threads: threads as u32,
                    resident_threads: (blocks.max(1) * threads) as u32,
                })
            }
        })
    }

    fn set_stack_size(&self, bytes: usize) -> Result<()> {
        // SAFETY: it takes only values.
        self.enter(|| unsafe { cu!(cuCtxSetLimit(sys::CUlimit::CU_LIMIT_STACK_SIZE, bytes)) })
    }

    unsafe fn launch(
        &self,
        function: &Function,
        geometry: &Geometry,
        stream: Stream,
        parameters: &mut [*mut c_void],
    ) -> Result<()> {
        let Geometry { grid, block, shared_bytes, .. } = *geometry;
        // SAFETY: the parameters are the function's, and the memory that they name outlives the kernel.
        self.enter(|| unsafe {
            cu!(cuLaunchKernel(
                raw(function.handle),
                grid[0],
                grid[1],
                grid[2],
                block[0],
                block[1],
                block[2],
                shared_bytes as u32,
                raw(stream.0),
                parameters.as_mut_ptr(),
                ptr::null_mut(),
            ))
        })
    }

    fn as_current(&self, work: &mut dyn FnMut()) -> Result<()> {
        self.enter(|| {
            work();
            Ok(())
        })
    }
}

fn raw<T>(handle: usize) -> *mut T {
    ptr::with_exposed_provenance_mut(handle)
}

#[inline]
fn check(call: &str, status: CUresult) -> Result<()> {
    if status == CUresult::CUDA_SUCCESS { Ok(()) } else { Err(describe(call, status)) }
}

fn is_ready(call: &str, status: CUresult) -> Result<bool> {
    if status == CUresult::CUDA_ERROR_NOT_READY { Ok(false) } else { check(call, status).map(|()| true) }
}

#[cold]
fn describe(call: &str, status: CUresult) -> Error {
    let kind = match status {
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => ErrorKind::OutOfMemory,
        CUresult::CUDA_ERROR_INVALID_PTX
        | CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION
        | CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU
        | CUresult::CUDA_ERROR_JIT_COMPILER_NOT_FOUND
        | CUresult::CUDA_ERROR_JIT_COMPILATION_DISABLED => ErrorKind::Unsupported,
        CUresult::CUDA_ERROR_ILLEGAL_ADDRESS
        | CUresult::CUDA_ERROR_MISALIGNED_ADDRESS
        | CUresult::CUDA_ERROR_INVALID_ADDRESS_SPACE
        | CUresult::CUDA_ERROR_ILLEGAL_INSTRUCTION
        | CUresult::CUDA_ERROR_INVALID_PC
        | CUresult::CUDA_ERROR_HARDWARE_STACK_ERROR
        | CUresult::CUDA_ERROR_LAUNCH_TIMEOUT
        | CUresult::CUDA_ERROR_LAUNCH_FAILED => ErrorKind::Sticky,
        _ => ErrorKind::Other,
    };
    let lookup = |describe: unsafe fn(CUresult, *mut *const c_char) -> CUresult| {
        let mut text = ptr::null();
        // SAFETY: the driver leaves null, or a static string that ends in NUL.
        unsafe {
            describe(status, &mut text);
            (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy())
        }
    };
    match lookup(sys::cuGetErrorName).zip(lookup(sys::cuGetErrorString)) {
        Some((name, meaning)) => Error::new(kind, format_args!("{call} gave {name} ({meaning})")),
        None => Error::new(kind, format_args!("{call} gave error {}", status as u32)),
    }
}
