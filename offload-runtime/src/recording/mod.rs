//! A recorded launch. `docs/record-format.md` defines the file, and must change with this module.
//!
//! It is what the driver was asked to do, and so means the same whatever becomes of the kernels' contract. Only
//! [`Planning`] depends on that.

mod checksum;
mod encoding;
#[cfg(feature = "replay")]
mod read;
mod write;

use crate::captures::Pointer;
use encoding::stored;
use offload_kernels::contract::environment::Output;
use offload_kernels::contract::geometry::Needs;
use offload_kernels::contract::heap::Heaps;
use offload_kernels::contract::teams::Teams;
use offload_kernels::contract::tiling::Tiling;
use std::mem::offset_of;
use std::ops::Range;

const MAGIC: &[u8; 12] = b"\x89offload\r\n\x1a\n";
const VERSION: u32 = 1;
/// The magic, the version and the file's length.
const HEADER_BYTES: u64 = 24;
/// A section's tag, length and checksum.
const FRAME_BYTES: u64 = 16;
/// The memory in which a recorded kernel prints.
const PRINTED_BYTES: usize = 1 << 20;

// A replay reads that as an `Output`. If this changes, it needs a reader of its own for the files that exist.
const _: () = assert!(
    size_of::<Output>() == PRINTED_BYTES
        && offset_of!(Output, used) == 0
        && offset_of!(Output, dropped) == 8
        && offset_of!(Output, records) == 24
        && Output::STDERR == 1 << 31
);

/// The release of this crate.
pub(crate) const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// A launch with all that it needs, and with its results.
pub struct Recording {
    pub(crate) about: About,
    pub(crate) program: Program,
    /// A [`Pointer`] counts them from 1.
    pub(crate) memories: Vec<Memory>,
    pub(crate) steps: Vec<Step>,
    pub(crate) results: Vec<Expected>,
    /// `None` if its grid cannot change, or if this release cannot read the section.
    pub(crate) planning: Option<Planning>,
}

stored! {
    pub(crate) struct About = b"ABOU" {
        pub release: String,
        pub file: String,
        pub line: u32,
        pub function: String,
        /// Counted from 1.
        pub launch: u64,
        pub iterations: usize,
        /// Why the results are not exact, unless this is empty.
        pub reasons: String,
        /// The text of the launch's panic, unless this is empty.
        pub failure: String,
        /// The kernel has panicked or crashed. Any other failure is the host's, and a replay cannot have it.
        pub kernel_failed: bool,
    }

    pub(crate) struct Program = b"PROG" {
        pub ptx: String,
        /// The least stack that a thread needs, if the kernel recurses.
        pub stack_bytes: usize,
        /// A `u32` in which a panic leaves a position in `panics`, counted from 1. It dangles if no panic counts.
        pub panic_at: Pointer,
        pub panics: Vec<String>,
        /// An `Output`, unless it dangles.
        pub printed_at: Pointer,
    }

    /// Device memory, as it is before the first step.
    pub(crate) struct Memory = b"MEMO" {
        pub name: String,
        pub size: usize,
        pub align: usize,
        /// It starts with any contents. Otherwise zeros follow `start`.
        pub is_scratch: bool,
        pub start: Bytes,
    }

    /// One launch of the kernel.
    #[derive(Clone)]
    pub(crate) struct Step = b"STEP" {
        pub grid: [u32; 3],
        pub block: [u32; 3],
        pub shared_bytes: usize,
        pub is_cooperative: bool,
        pub parameters: Vec<Bytes>,
    }

    /// What some memory holds after the last step. Four of the fields are a `Subject`'s.
    pub(crate) struct Expected = b"RESU" {
        pub name: String,
        pub shape: String,
        pub size: usize,
        pub first: Option<usize>,
        pub at: Pointer,
        pub ignored: Vec<Range<usize>>,
        pub bytes: Vec<u8>,
    }

    /// What the runtime chooses a grid by: parts of the `Request` and the `Kernel`. Only the same release reads it.
    pub(crate) struct Planning = b"plan" {
        pub extent: [usize; 4],
        pub rank: usize,
        pub needs: Needs,
        /// `num_teams` and `thread_limit`.
        pub limits: [Option<u64>; 2],
        pub heap_grains: u16,
        pub frame_bytes: usize,
        pub heaps: Heaps,
        pub teams: Option<Teams>,
        pub inner_loops: usize,
        /// That of the recorded code.
        pub tiling: Tiling,
        /// The general code, if the recorded one is proven.
        pub general: Option<General>,
    }

    pub(crate) struct General {
        pub ptx: String,
        pub tiling: Tiling,
    }

    /// Bytes, some of which stand for addresses.
    #[derive(Clone, Default)]
    pub(crate) struct Bytes {
        pub bytes: Vec<u8>,
        pub links: Vec<Link>,
    }

    /// The 8 bytes at `at` are to be an address.
    #[derive(Clone, Copy)]
    pub(crate) struct Link {
        pub at: usize,
        pub to: Pointer,
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes, links: Vec::new() }
    }
}

impl Memory {
    pub fn zeroed(name: &str, size: usize, align: usize) -> Self {
        Self { name: name.into(), size, align, is_scratch: false, start: Bytes::default() }
    }

    pub fn scratch(name: &str, size: usize, align: usize) -> Self {
        Self { is_scratch: true, ..Self::zeroed(name, size, align) }
    }
}
