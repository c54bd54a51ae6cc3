//! NVIDIA's driver. cudarc's safe layer adds events and waits to every allocation, so only its declarations are used.

mod entry_points;
mod graphs;
mod queries;
mod status;
mod strided;

use super::{
    Context, Description, Driver, Ends, Error, ErrorKind, Event, Function, Graph, Node, Pattern, Properties, Result,
    Stream, StridedCopy, Whereabouts, check_process,
};
use crate::model::address::{DeviceAddress, PinnedAddress};
use crate::model::fork::Owner;
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUfunction_attribute, CUresult, CUstreamCaptureMode};
use entry_points::loaded;
use offload_kernels::contract::geometry::Geometry;
use queries::Usable;
use status::has_ended;
use std::any::Any;
use std::ffi::{CStr, c_int, c_void};
use std::ptr;
use std::time::Duration;

/// CUDA 11.0, the first that reads PTX 7.0.
const OLDEST_DRIVER: c_int = 11_000;

/// Calls an entry point, and names it in the error.
macro_rules! cu {
    ($name:ident($($argument:expr),* $(,)?)) => {
        (loaded().$name)($($argument),*).check(stringify!($name))
    };
}
use cu;

pub(super) fn connect() -> Result<Box<dyn Driver>> {
    entry_points::load()?;
    let (mut version, mut count) = (0, 0);
    // SAFETY: the library is there, and the pointers are to locals.
    unsafe {
        match (loaded().cuInit)(0) {
            status if status.is(CUresult::CUDA_ERROR_STUB_LIBRARY) => {
                let text = "libcuda.so is the CUDA toolkit's stub; if a driver is installed, take the `stubs` folder \
                            out of LD_LIBRARY_PATH";
                return Err(Error::new(ErrorKind::Unsupported, text));
            }
            status => status.check("cuInit")?,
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
    status::watch_for_exit();
    Ok(Box::new(Cuda { count: count as usize, owner: Owner::this_process() }))
}

struct Cuda {
    count: usize,
    owner: Owner,
}

impl Driver for Cuda {
    fn device_count(&self) -> usize {
        self.count
    }

    fn describe(&self, number: usize) -> Result<Description> {
        Usable::find(number)?.describe()
    }

    fn locate(&self, address: DeviceAddress) -> Result<Option<Whereabouts>> {
        queries::locate(address)
    }

    fn keep_context(&self) -> Result<Box<dyn Any>> {
        let mut current = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { cu!(cuCtxGetCurrent(&mut current)) }?;
        Ok(Box::new(Restore(current)))
    }

    fn open(&self, number: usize) -> Result<Box<dyn Context>> {
        let (Usable { device, memory, .. }, mut context) = (Usable::find(number)?, ptr::null_mut());
        let attribute = |attribute| queries::attribute(device, attribute);
        let multiprocessors = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as u32;
        let threads_each = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)? as usize;
        let max_pitch = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_PITCH)? as usize;
        // The primary context is shared with other libraries. It is never released, since that could reset it.
        // SAFETY: the device exists, and the pointer is to a local.
        unsafe { cu!(cuDevicePrimaryCtxRetain(&mut context, device)) }?;
        let properties = Properties {
            multiprocessors,
            resident_threads: multiprocessors as usize * threads_each,
            memory,
            max_pitch,
        };
        Ok(Box::new(Gpu { context, properties, owner: self.owner }))
    }
}

struct Gpu {
    context: sys::CUcontext,
    properties: Properties,
    owner: Owner,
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
        unsafe { (loaded().cuCtxSetCurrent)(self.0) };
    }
}

impl Gpu {
    /// Runs `calls` with the context current, and in the relaxed capture mode.
    ///
    /// While another library's thread captures a graph, the default mode fails allocations, queries and waits in every
    /// thread, and spoils that capture. None of our streams is ever captured, so there is nothing to protect.
    #[inline]
    fn enter<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        self.with_context(|| {
            let mut mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
            // SAFETY: the pointer is to a local, which gets one of the three modes.
            let mut exchange = || unsafe { cu!(cuThreadExchangeStreamCaptureMode(&mut mode)) };
            exchange()?;
            let result = calls();
            // Only a driver that fails every call refuses this, and the result says more.
            let _ = exchange();
            result
        })
    }

    /// Runs `calls` with the context current. That is enough for a call that only enqueues work.
    #[inline]
    fn with_context<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        check_process(self.owner)?;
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

    fn handle(&self) -> usize {
        self.context.addr()
    }

    fn free_memory(&self) -> Result<usize> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: the pointers are to locals.
        self.enter(|| unsafe { entry_points::cuMemGetInfo_v2(&mut free, &mut total) })?;
        Ok(free)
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
        self.enter(|| has_ended("cuStreamQuery", || unsafe { (loaded().cuStreamQuery)(raw(stream.0)) }))
    }

    fn synchronize_stream(&self, stream: Stream) -> Result<()> {
        // SAFETY: our streams are never destroyed, and whoever passes another library's vouches for it.
        self.enter(|| has_ended("cuStreamSynchronize", || unsafe { (loaded().cuStreamSynchronize)(raw(stream.0)) }))
            .map(drop)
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
        self.with_context(|| unsafe { cu!(cuEventRecord(raw(event.0), raw(stream.0))) })
    }

    fn query_event(&self, event: Event) -> Result<bool> {
        // SAFETY: events are never destroyed.
        self.enter(|| has_ended("cuEventQuery", || unsafe { (loaded().cuEventQuery)(raw(event.0)) }))
    }

    fn synchronize_event(&self, event: Event) -> Result<()> {
        // SAFETY: events are never destroyed.
        self.enter(|| has_ended("cuEventSynchronize", || unsafe { (loaded().cuEventSynchronize)(raw(event.0)) }))
            .map(drop)
    }

    fn wait_for_event(&self, stream: Stream, event: Event) -> Result<()> {
        // SAFETY: events and streams are never destroyed.
        self.with_context(|| unsafe { cu!(cuStreamWaitEvent(raw(stream.0), raw(event.0), 0)) })
    }

    fn elapsed(&self, from: Event, to: Event) -> Result<Duration> {
        let mut milliseconds = 0.0;
        // SAFETY: events are never destroyed, and the pointer is to a local.
        self.enter(|| unsafe { cu!(cuEventElapsedTime(&mut milliseconds, raw(from.0), raw(to.0))) })?;
        // Events on different streams can seem a little out of order.
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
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

    unsafe fn copy_strided(&self, copy: StridedCopy, stream: Stream) -> Result<()> {
        let copy = strided::describe(copy);
        // SAFETY: the call reads the description at once, and the rows stay valid, and otherwise untouched, until the
        // stream has done the copy.
        self.enter(|| unsafe { cu!(cuMemcpy3DAsync_v2(&copy, raw(stream.0))) })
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

    fn load(&self, ptx: &CStr, name: &CStr) -> Result<Function> {
        self.enter(|| {
            let module = Self::load_module(ptx)?;
            let (mut function, mut blocks) = (ptr::null_mut(), 0);
            // SAFETY: the module is never unloaded, the name ends in NUL, and the pointers are to locals.
            unsafe {
                cu!(cuModuleGetFunction(&mut function, module, name.as_ptr()))?;
                let attribute = |attribute| {
                    let mut value = 0;
                    cu!(cuFuncGetAttribute(&mut value, attribute, function)).map(|()| value)
                };
                let most = attribute(CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
                let threads = most.clamp(1, Geometry::BLOCK_THREADS as c_int);
                cu!(cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut blocks, function, threads, 0))?;
                Ok(Function {
                    handle: function.expose_provenance(),
                    most_threads: most.max(1) as u32,
                    block_threads: threads as u32,
                    resident_threads: (blocks.max(1) * threads) as u32,
                    registers: attribute(CUfunction_attribute::CU_FUNC_ATTRIBUTE_NUM_REGS)? as u32,
                    local_bytes: attribute(CUfunction_attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)? as u32,
                })
            }
        })
    }

    fn raise_stack_size(&self, bytes: usize) -> Result<usize> {
        let (limit, mut current) = (sys::CUlimit::CU_LIMIT_STACK_SIZE, 0);
        // SAFETY: the only pointer is to a local.
        self.enter(|| unsafe {
            cu!(cuCtxGetLimit(&mut current, limit))?;
            if current < bytes {
                cu!(cuCtxSetLimit(limit, bytes))?;
            }
            Ok(current.max(bytes))
        })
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
        self.with_context(|| unsafe {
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

    unsafe fn launch_cooperatively(
        &self,
        function: &Function,
        geometry: &Geometry,
        stream: Stream,
        parameters: &mut [*mut c_void],
    ) -> Result<()> {
        let Geometry { grid: [gx, gy, gz], block: [bx, by, bz], shared_bytes, .. } = *geometry;
        let (function, shared, parameters) = (raw(function.handle), shared_bytes as u32, parameters.as_mut_ptr());
        // SAFETY: the parameters are the function's, and the memory that they name outlives the kernel.
        self.enter(|| unsafe {
            cu!(cuLaunchCooperativeKernel(function, gx, gy, gz, bx, by, bz, shared, raw(stream.0), parameters))
        })
    }

    unsafe fn create_graph(&self, nodes: &mut [Node]) -> Result<Graph> {
        // SAFETY: the parameters are the functions'.
        self.enter(|| unsafe { graphs::create(nodes) })
    }

    unsafe fn update_graph(&self, graph: &mut Graph, nodes: &mut [Node]) -> Result<()> {
        // SAFETY: the functions are the graph's, and the parameters are theirs.
        self.enter(|| unsafe { graphs::update(graph, nodes) })
    }

    unsafe fn launch_graph(&self, graph: &Graph, stream: Stream) -> Result<()> {
        // SAFETY: the graph is alive, and the memory that it names outlives its kernels.
        self.enter(|| unsafe { cu!(cuGraphLaunch(raw(graph.executable), raw(stream.0))) })
    }

    fn destroy_graph(&self, graph: Graph) -> Result<()> {
        self.enter(|| graphs::destroy(graph))
    }

    fn as_current(&self, work: &mut dyn FnMut()) -> Result<()> {
        self.with_context(|| {
            work();
            Ok(())
        })
    }
}

fn raw<T>(handle: usize) -> *mut T {
    ptr::with_exposed_provenance_mut(handle)
}
