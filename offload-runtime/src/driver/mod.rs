//! The one way to a GPU: a thin layer with no policy.
//!
//! Streams, events and kernels are never destroyed, because a driver may not be called once `main` has ended.

#[cfg(all(feature = "cuda", target_os = "linux"))]
mod cuda;

use crate::model::address::{DeviceAddress, HostAddress, PinnedAddress};
use crate::model::fork::Owner;
use offload_kernels::contract::geometry::Geometry;
use std::any::Any;
use std::ffi::{CStr, c_void};
use std::fmt::{self, Display};
use std::ops::Deref;
use std::time::Duration;

/// Whether this build can reach any GPU.
pub(crate) const HAS_DRIVER: bool = cfg!(all(feature = "cuda", target_os = "linux"));

/// The alignment of every allocation.
pub(crate) const ALIGN: usize = 256;

/// A failed call. It is boxed so that a `Result` fits in registers, since a small launch passes on dozens of them.
#[derive(Clone, Debug)]
pub(crate) struct Error(Box<Failure>);

#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub kind: ErrorKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ErrorKind {
    /// The machine has no driver at all, which is no news to its user.
    NoDriver,
    /// This driver or GPU cannot do it, so the CPU may.
    Unsupported,
    /// It may work once memory has been freed.
    OutOfMemory,
    /// A kernel has crashed, so every later call on its GPU fails too.
    Sticky,
    /// The process is exiting or is a forked child. The GPU is well, but is no longer this process's to use.
    Unreachable,
    Other,
}

impl Error {
    pub fn new(kind: ErrorKind, text: impl Display) -> Self {
        Self(Box::new(Failure { kind, text: text.to_string() }))
    }

    /// Makes it the reason why a GPU cannot be used.
    pub fn of_gpu(self, number: usize) -> Self {
        Self::new(self.kind, format_args!("GPU {number} cannot be used: {self}"))
    }
}

impl Deref for Error {
    type Target = Failure;

    fn deref(&self) -> &Failure {
        &self.0
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stream(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Event(pub usize);

/// A loaded kernel.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Function {
    pub handle: usize,
    /// The most threads in a block, and the same within `Geometry::BLOCK_THREADS`.
    pub most_threads: u32,
    pub block_threads: u32,
    /// How many of its threads a multiprocessor holds at once.
    pub resident_threads: u32,
    /// Of each thread.
    pub registers: u32,
    /// Each thread's stack, as far as the driver can foresee it.
    pub local_bytes: u32,
}

/// A launch in a graph.
pub(crate) struct Node<'a> {
    pub function: &'a Function,
    pub geometry: &'a Geometry,
    pub parameters: &'a mut [*mut c_void],
}

/// Launches that go on a stream with one call, and run one after another.
#[cfg_attr(not(all(feature = "cuda", target_os = "linux")), expect(dead_code))]
pub(crate) struct Graph {
    /// What it was made from, which must live for as long as its nodes are updated.
    source: usize,
    executable: usize,
    nodes: Box<[usize]>,
}

/// Which way a copy crosses the link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Up,
    Down,
}

/// Where a copy goes to, and where it comes from.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(all(feature = "cuda", target_os = "linux")), expect(dead_code))]
pub(crate) enum Ends {
    Up { to: DeviceAddress, from: HostAddress },
    Down { to: HostAddress, from: DeviceAddress },
    WithinDevice { to: DeviceAddress, from: DeviceAddress },
}

impl Ends {
    pub fn between(direction: Direction, host: HostAddress, device: DeviceAddress) -> Self {
        match direction {
            Direction::Up => Self::Up { to: device, from: host },
            Direction::Down => Self::Down { to: host, from: device },
        }
    }
}

/// A copy of rows of `width` bytes, which may lie in several planes.
///
/// No count is 0, and no stride is above [`Properties::max_pitch`]. At each end, the rows' stride is at least `width`,
/// and the planes' is a whole number of the rows', at least their count.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(all(feature = "cuda", target_os = "linux")), expect(dead_code))]
pub(crate) struct StridedCopy {
    pub direction: Direction,
    /// The first byte at each end.
    pub host: HostAddress,
    pub device: DeviceAddress,
    pub width: usize,
    pub rows: Repeat,
    pub planes: Option<Repeat>,
}

/// How many rows or planes there are, and the bytes from the start of one to that of the next.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Repeat {
    pub count: usize,
    pub host_stride: usize,
    pub device_stride: usize,
}

/// What to set memory to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pattern {
    Byte(u8),
    /// The address and the length are multiples of 4.
    Word(u32),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Properties {
    pub multiprocessors: u32,
    /// How many threads the whole GPU holds at once.
    pub resident_threads: usize,
    pub memory: usize,
    /// The largest stride of a [`StridedCopy`].
    pub max_pitch: usize,
}

/// What can be known of a GPU without opening it.
#[derive(Clone, Debug)]
pub(crate) struct Description {
    pub name: String,
    pub memory: usize,
    pub compute_capability: (u32, u32),
}

/// Where an address lies in a GPU's memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Whereabouts {
    pub number: usize,
    /// The [`Context::handle`] that has allocated it. Memory from the driver's own pools, or mapped by hand, has none.
    pub context: Option<usize>,
    /// The bytes from it to the end of its allocation.
    pub room: usize,
}

/// A machine's GPUs.
pub(crate) trait Driver: Send + Sync {
    /// At least 1.
    fn device_count(&self) -> usize;

    /// The error is `Unsupported` for a GPU that cannot run kernels.
    fn describe(&self, number: usize) -> Result<Description>;

    fn open(&self, number: usize) -> Result<Box<dyn Context>>;

    /// `None` unless the address is in a GPU's memory.
    fn locate(&self, address: DeviceAddress) -> Result<Option<Whereabouts>>;

    /// Dropping the result gives this thread back the context that it has now, even if that is none.
    fn keep_context(&self) -> Result<Box<dyn Any>>;
}

/// One GPU. Any thread may call any method. An error from a query or a wait means that all its work has stopped.
pub(crate) trait Context: Send + Sync {
    fn properties(&self) -> Properties;

    /// What the driver calls this context.
    fn handle(&self) -> usize;

    /// The bytes that no process has allocated.
    fn free_memory(&self) -> Result<usize>;

    /// `bytes` is not 0.
    fn allocate_device(&self, bytes: usize) -> Result<DeviceAddress>;

    /// `bytes` is not 0.
    fn allocate_pinned(&self, bytes: usize) -> Result<PinnedAddress>;

    /// # Safety
    /// `allocate_device` gave the address, and nothing uses it any more.
    unsafe fn free_device(&self, address: DeviceAddress) -> Result<()>;

    /// # Safety
    /// `allocate_pinned` gave the address, and nothing uses it any more.
    unsafe fn free_pinned(&self, address: PinnedAddress) -> Result<()>;

    fn create_stream(&self) -> Result<Stream>;

    /// Whether all work on it has ended.
    fn query_stream(&self, stream: Stream) -> Result<bool>;

    fn synchronize_stream(&self, stream: Stream) -> Result<()>;

    fn create_event(&self, timed: bool) -> Result<Event>;

    /// Makes `event` stand for the work that is on `stream` now.
    fn record(&self, event: Event, stream: Stream) -> Result<()>;

    fn query_event(&self, event: Event) -> Result<bool>;

    fn synchronize_event(&self, event: Event) -> Result<()>;

    /// Makes later work on `stream` wait for what `event` stands for now.
    fn wait_for_event(&self, stream: Stream, event: Event) -> Result<()>;

    /// The time between two timed events that have happened.
    fn elapsed(&self, from: Event, to: Event) -> Result<Duration>;

    /// # Safety
    /// Both ranges are valid, and otherwise untouched, until the stream has done the copy.
    unsafe fn copy(&self, ends: Ends, bytes: usize, stream: Stream) -> Result<()>;

    /// # Safety
    /// As for [`Self::copy`], for each row. All rows of one end lie in one allocation.
    unsafe fn copy_strided(&self, copy: StridedCopy, stream: Stream) -> Result<()>;

    /// # Safety
    /// As for [`Self::copy`]. The range is in device memory.
    unsafe fn set(&self, to: DeviceAddress, pattern: Pattern, bytes: usize, stream: Stream) -> Result<()>;

    fn load(&self, ptx: &CStr, name: &CStr) -> Result<Function>;

    /// Makes every thread's stack at least so large, and gives its size. Another library may need a larger one.
    fn raise_stack_size(&self, bytes: usize) -> Result<usize>;

    /// # Safety
    /// `parameters` point to the function's parameters, and the memory that those name is valid until it ends.
    unsafe fn launch(
        &self,
        function: &Function,
        geometry: &Geometry,
        stream: Stream,
        parameters: &mut [*mut c_void],
    ) -> Result<()>;

    /// As [`Self::launch`], but all blocks are on the GPU at once, so that they can wait for each other.
    ///
    /// # Safety
    /// As for [`Self::launch`].
    unsafe fn launch_cooperatively(
        &self,
        function: &Function,
        geometry: &Geometry,
        stream: Stream,
        parameters: &mut [*mut c_void],
    ) -> Result<()>;

    /// # Safety
    /// Each node's parameters point to those of its function.
    unsafe fn create_graph(&self, nodes: &mut [Node]) -> Result<Graph>;

    /// Gives the graph's later launches these geometries and parameters. After an error, some nodes have the old ones.
    ///
    /// # Safety
    /// As for [`Self::create_graph`], and the functions are those that the graph was made with.
    unsafe fn update_graph(&self, graph: &mut Graph, nodes: &mut [Node]) -> Result<()>;

    /// # Safety
    /// The memory that its nodes' parameters name is valid until it ends.
    unsafe fn launch_graph(&self, graph: &Graph, stream: Stream) -> Result<()>;

    /// Its launches that are in flight run on.
    fn destroy_graph(&self, graph: Graph) -> Result<()>;

    /// Runs `work` with this GPU as the thread's current one, as other libraries expect.
    fn as_current(&self, work: &mut dyn FnMut()) -> Result<()>;
}

/// Fails in a forked child of the process that has connected to the driver. Not even pinned memory is its own.
#[inline]
pub(crate) fn check_process(connected: Owner) -> Result<()> {
    const FORKED: &str = "a process that `fork` made cannot use the GPUs of its parent; fork before the first region, \
                          `Buffer` or `gpu_count`, or start the child with `exec`";
    if connected.is_this_process() { Ok(()) } else { Err(Error::new(ErrorKind::Unreachable, FORKED)) }
}

/// The machine's driver, if it has a GPU.
pub(crate) fn connect() -> Result<Box<dyn Driver>> {
    #[cfg(all(feature = "cuda", target_os = "linux"))]
    return cuda::connect();
    #[cfg(not(all(feature = "cuda", target_os = "linux")))]
    Err(Error::new(ErrorKind::NoDriver, "the program was built without the `cuda` feature, or not for Linux"))
}
