//! A compiled kernel, as the builder embeds it and the runtime launches it.

use crate::contract::captures::Captures;
use crate::contract::heap::Heaps;
use crate::contract::panic_site::PanicSite;
use crate::contract::proof::Step;
use crate::contract::teams::{InnerLoop, Teams};
use crate::contract::tiling::Tiling;
use core::ffi::CStr;

/// What the builder has made of one crate's regions.
#[derive(Debug)]
pub struct Contents {
    /// The kernels.
    pub kernels: &'static [Kernel],
    /// The regions that it has left without one.
    pub omitted: &'static [Omitted],
}

/// A region of a published crate that has no kernel, because of how its user has built it.
#[derive(Debug)]
pub struct Omitted {
    /// See [`Kernel::key`].
    pub key: [u64; 2],
    /// What it needs, and how to get that.
    pub reason: &'static str,
}

/// One instantiation of one region.
///
/// Its parameters are an `Environment` by value, then those that [`Captures`] describes.
#[derive(Debug)]
pub struct Kernel {
    /// The bits of the `TypeId` that its entry passes to `mark`.
    pub key: [u64; 2],
    /// The entry point in each module. It holds the function's name and the line, for profilers.
    pub name: &'static CStr,
    /// It serves any launch.
    pub code: Code,
    /// Each is faster, but serves only a launch that has its unit strides, for which its proof holds, and whose trip
    /// counts fit in 32 bits. A launch considers only the first whose unit strides it has.
    pub proven: &'static [Code],
    /// What the region borrows.
    pub captures: Captures,
    /// Where it can panic.
    pub panics: &'static [PanicSite],
    /// The body is short and has no loop, so it touches memory only a few times in each iteration. Only such a
    /// kernel reads `Environment::offset`.
    pub light: bool,
    /// The driver cannot tell how much stack it needs.
    pub recursive: bool,
    /// What each thread needs of `Environment::frames`, for variables too large for its stack. The largest power of
    /// two that divides it is their alignment.
    pub frame_bytes: usize,
    /// What it allocates from.
    pub heaps: Heaps,
    /// It needs `Environment::output`.
    pub prints: bool,
    /// The [`exceptions`](super::exceptions) that it may use.
    pub exceptions: u32,
    /// It stands for the loop only while each of these holds an expected value.
    pub feature_caches: &'static [FeatureCache],
    /// What its teams need, if it has inner loops or is a marked block.
    pub teams: Option<Teams>,
    /// The inner loops that its teams can reach.
    pub inner_loops: &'static [InnerLoop],
    /// The inner loops that one thread runs because of their order or the region's. Only the summary uses them.
    pub ordered_loops: &'static [InnerLoop],
}

impl Kernel {
    /// The greatest length of [`Self::proven`].
    pub const MOST_PROVEN: usize = 6;
}

/// A static in which a library's dependency keeps the processor's features. The kernel has a constant in its place.
///
/// The library was compiled before the crates that use it, so only a launch can tell if they have set the static.
#[derive(Debug)]
pub struct FeatureCache {
    /// The static's path.
    pub path: &'static str,
    /// Its first value, and all that its detection stores on any processor. There may be a few more.
    pub expected: &'static [u64],
    /// Reads it on the host.
    pub load: fn() -> u64,
}

/// One way to run a kernel.
#[derive(Debug)]
pub struct Code {
    /// A module of its own.
    pub ptx: &'static CStr,
    /// Which iterations its threads take.
    pub tiling: Tiling,
    /// The checks that are left where no precheck fails.
    pub checks: Checks,
    /// It computes an index into a local variable, which so cannot be in registers. It is false in a kernel that
    /// prints, since formatting has such variables of its own.
    pub local_array: bool,
    /// What stands for the checks that it lacks. It is empty in [`Kernel::code`].
    pub proof: &'static [Step],
    /// The offsets of the words in the inline bytes that it takes to be 1. They are always initialised.
    pub unit_strides: &'static [usize],
}

/// How often a kernel tests for a panic, at most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Checks {
    /// Only before a thread's iterations.
    #[default]
    None,
    /// In each iteration of the region.
    InBody,
    /// In each iteration of a loop in its body.
    InInnerLoop,
}
