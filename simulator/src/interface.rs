//! How a test makes and steers machines of its own: it looks [`SYMBOL`] up in `libcuda.so.1`, and calls through the
//! table that it finds there.
//!
//! Tests include this file as C programs do a header, so that a change to the interpreter does not recompile their
//! kernels. It must therefore import nothing from the crate, and its types must have C's layout.

use std::ffi::{c_char, c_void};

/// What each of the simulator's messages on standard error starts with.
pub const MESSAGE_PREFIX: &str = "offload-simulator: ";

/// The name under which the stand-in exports its [`Control`].
pub const SYMBOL: &str = "OFFLOAD_SIMULATOR_CONTROL";

/// One of a process's machines.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MachineId(pub usize);

impl MachineId {
    /// For [`Control::select`]: the machine that the environment variables describe.
    pub const DEFAULT: Self = Self(usize::MAX);
}

/// The functions that steer machines.
#[repr(C)]
pub struct Control {
    /// Makes a machine. The observer's functions must accept its data, on any thread, for as long as it is used.
    pub create: unsafe extern "C" fn(Spec, Observer) -> MachineId,
    /// Sends this thread's calls that need no context to a machine, and gives the one that had them.
    pub select: extern "C" fn(MachineId) -> MachineId,
    /// Makes every module fail to compile, with this log, which must end in NUL.
    pub fail_jit: unsafe extern "C" fn(MachineId, *const c_char),
    /// Lets so many more calls succeed, and fails the next.
    pub fail_after: extern "C" fn(MachineId, u64, Failure),
    /// Calls the planned failure off, and tells whether it was still to come.
    pub cancel_failure: extern "C" fn(MachineId) -> bool,
    /// Does one piece of some stream's work, for a thread that is polling pinned memory.
    pub advance: extern "C" fn(MachineId),
    /// Gives the counts, and starts them anew.
    pub take_counts: extern "C" fn(MachineId) -> Counts,
    /// How many kernels have been launched and have not run.
    pub pending_kernels: extern "C" fn(MachineId) -> usize,
    /// Copies so many bytes from an address to a buffer, which must hold them, and tells whether they are allocated.
    /// An observer may call this.
    pub read: unsafe extern "C" fn(MachineId, u64, *mut u8, usize) -> bool,
    /// Ends a machine's life, and gives the bytes that have not been freed.
    pub finish: extern "C" fn(MachineId) -> usize,
}

/// A machine's hardware, and how it orders its work.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spec {
    /// Decides the order of streams, and of each kernel's threads.
    pub seed: u64,
    /// With 0 the driver finds none.
    pub gpus: usize,
    /// Bit `n` is set if GPU `n` reports a compute capability that is too low for any kernel.
    pub old_gpus: u64,
    /// Of each GPU.
    pub multiprocessors: u32,
    /// How many threads a multiprocessor holds at once.
    pub resident_threads: u32,
    /// The bytes that each GPU has.
    pub device_memory: usize,
    /// The bytes that can be pinned.
    pub pinned_memory: usize,
    /// The most bytes from one row of a strided copy to the next.
    pub max_pitch: u32,
    /// Streams run only when the host waits for them.
    pub lazy: bool,
    /// Another library is capturing a graph throughout, so a thread may allocate, query and wait only in relaxed mode.
    pub is_capturing: bool,
    /// Unless this is 0, events show that each kernel takes so long, and all else no time. With 0 they show the host's.
    pub kernel_nanoseconds: u64,
    /// Loading a module takes at least so long.
    pub compile_milliseconds: u64,
}

impl Default for Spec {
    /// One GPU that a thousand iterations more than fill, so that small loops take the paths of large ones.
    fn default() -> Self {
        Self {
            seed: 0,
            gpus: 1,
            old_gpus: 0,
            multiprocessors: 3,
            resident_threads: 256,
            device_memory: 4 << 30,
            pinned_memory: usize::MAX,
            max_pitch: i32::MAX as u32,
            lazy: false,
            is_capturing: false,
            kernel_nanoseconds: 0,
            compile_milliseconds: 0,
        }
    }
}

/// How a call is made to fail.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// With no effect, and later calls work.
    Once,
    /// The same, for lack of memory.
    OutOfMemory,
    /// The same, with a code that only a later driver has.
    Unheard,
    /// The GPU drops its work and fails every call from then on, as after an illegal address.
    Sticky,
}

/// What the driver has been asked to do.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// All calls that name a GPU or need a context.
    pub calls: u64,
    /// Allocations of device or pinned memory.
    pub allocations: u64,
    /// Frees of either.
    pub frees: u64,
    /// Streams and events created.
    pub creations: u64,
    /// Modules loaded.
    pub loads: u64,
    /// Copy calls in any direction.
    pub copies: u64,
    /// Bytes copied to a GPU.
    pub uploaded: usize,
    /// Bytes copied to the host.
    pub downloaded: usize,
    /// Times that a stream was made to wait for an event.
    pub stream_waits: u64,
    /// The most memory that a GPU had allocated after an allocation.
    pub peak_device_memory: usize,
    /// The same for pinned memory.
    pub peak_pinned_memory: usize,
    /// Compare-and-swaps that kernels have tried.
    pub swaps: u64,
    /// The last stack size that was set, or 0.
    pub stack_size: usize,
    /// Graphs instantiated.
    pub graphs_built: u64,
    /// The most of those that existed after one was made.
    pub peak_graphs: usize,
    /// Launches of graphs.
    pub graph_launches: u64,
}

/// A launch. Its pointers are valid during the call that gets it.
#[repr(C)]
pub struct LaunchView {
    /// The number of its GPU.
    pub gpu: usize,
    /// The number of its stream, in the order in which the machine's were created.
    pub stream: usize,
    /// It differs between the modules that are loaded.
    pub module: usize,
    /// Blocks along x, y and z.
    pub grid: [u32; 3],
    /// Threads of a block along x, y and z.
    pub block: [u32; 3],
    /// A pointer to each argument, which may be unaligned.
    pub arguments: *const *const u8,
    /// How many there are.
    pub argument_count: usize,
}

/// Functions that a machine calls, each with `data`. It is locked meanwhile, so they must not call the driver.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Observer {
    /// For the functions' own use, on any thread.
    pub data: *const c_void,
    /// A kernel has joined its stream.
    pub launched: unsafe extern "C" fn(*const c_void, &LaunchView),
    /// A kernel is about to run.
    pub starting: unsafe extern "C" fn(*const c_void, &LaunchView),
    /// A kernel has run. The interpreter runs it in one step, so the host never sees it half done. To imitate that, this
    /// may return the address of a word, which the kernel then sets to 1 in a later step; or else 0.
    pub ran: unsafe extern "C" fn(*const c_void, &LaunchView) -> u64,
    /// The driver has been misused, or the interpreter has stopped. The text ends in NUL.
    pub problem: unsafe extern "C" fn(*const c_void, *const c_char),
}

// SAFETY: whoever gives a machine an observer promises that its functions may be called on any thread.
unsafe impl Send for Observer {}
