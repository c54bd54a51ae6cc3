//! What each compilation of a crate instantiates of a region.
//!
//! A type chooses, and not a constant, because rustc walks all that an `if` names even where it is false.

use super::reminder::require_image;
use crate::model::request::Site;
use offload_kernels::intrinsics::on_gpu;

/// One of the types below, which the macro names.
pub trait Compilation {
    /// Does `work` in the way of the processor that this code runs on.
    ///
    /// `site` is no part of `work`, which may stay in a GPU's memory: a kernel cannot name a static that changes.
    fn run<T: Work>(work: T, site: &'static Site) -> T::Output;

    /// Has rustc instantiate the entry of `T`'s kernel, if the builder is to find it in this compilation's bitcode.
    fn keep_entry<T: Launch>();

    /// Whether this code runs on a GPU.
    #[inline(always)]
    fn is_on_gpu() -> bool {
        crate::driver::HAS_DRIVER && on_gpu()
    }
}

/// What the host and a GPU each do in their own way.
pub trait Work: Sized {
    /// What it gives.
    type Output;

    /// Does it on the host.
    fn on_host(self, site: &'static Site) -> Self::Output;

    /// Does it in a kernel.
    ///
    /// # Safety
    /// This is a GPU.
    unsafe fn on_device(self) -> Self::Output;
}

/// Work that may have a kernel of its own.
pub trait Launch: Work {
    /// The address of that kernel's entry.
    fn entry() -> *const ();
}

/// The host's code, and no entry.
pub enum Host {}

/// The crate is compiled again for the GPU, which needs the entries, and regions as inner loops.
pub enum Device {}

/// Both, since other crates instantiate its generic regions, and call its functions from their kernels.
///
/// With `REMINDS`, a crate that instantiates the region needs an image of its own, and is warned if it has none.
pub enum Library<const REMINDS: bool> {}

impl Compilation for Host {
    #[inline(always)]
    #[track_caller]
    fn run<T: Work>(work: T, site: &'static Site) -> T::Output {
        work.on_host(site)
    }

    #[inline(always)]
    fn keep_entry<T: Launch>() {}

    #[inline(always)]
    fn is_on_gpu() -> bool {
        false
    }
}

impl Compilation for Device {
    #[inline(always)]
    #[track_caller]
    fn run<T: Work>(work: T, _: &'static Site) -> T::Output {
        // SAFETY: what is compiled for the GPU runs nowhere else.
        unsafe { work.on_device() }
    }

    #[inline(always)]
    fn keep_entry<T: Launch>() {
        if !on_gpu() {
            keep::<T, false>();
        }
    }
}

impl<const REMINDS: bool> Compilation for Library<REMINDS> {
    #[inline(always)]
    #[track_caller]
    fn run<T: Work>(work: T, site: &'static Site) -> T::Output {
        if crate::driver::HAS_DRIVER && on_gpu() {
            // SAFETY: it is a GPU.
            unsafe { work.on_device() }
        } else {
            work.on_host(site)
        }
    }

    #[inline(always)]
    fn keep_entry<T: Launch>() {
        if !on_gpu() {
            keep::<T, REMINDS>();
        }
    }
}

/// The builder knows this function by its path, and does not link it into a kernel that reaches the region.
#[inline(never)]
fn keep<T: Launch, const REMINDS: bool>() {
    std::hint::black_box(T::entry());
    if REMINDS {
        std::hint::black_box(require_image::<T> as fn());
    }
}
