//! What each compilation of a crate instantiates of a region.
//!
//! A type chooses, and not a constant, because rustc walks all that an `if` names even where it is false.

use super::Launched;
use crate::model::request::{Clauses, Site};
use offload_kernels::region::{Body, Region};
use offload_kernels::sink::Sink;
use offload_kernels::source::Source;
use std::any::TypeId;
use std::marker::PhantomData;

/// One of the types below, which the macro names.
pub trait Compilation {
    /// Starts the region whose key is `K`.
    fn start<K: 'static, const FLAGS: u32, S: Source, W: Sink, F: Body<S, W>>(
        site: &'static Site,
        clauses: Clauses,
        region: &mut Region<S, W, F>,
    ) -> Launched<(S::Borrows, W::Borrows)>;
}

/// The host's code, and no entry.
pub enum Host {}

/// The crate is compiled again for the GPU, which needs only the entry.
pub enum Device {}

/// Both, since a generic region is instantiated in the compilations of other crates too.
pub enum Library {}

impl Compilation for Host {
    #[inline]
    fn start<K: 'static, const FLAGS: u32, S: Source, W: Sink, F: Body<S, W>>(
        site: &'static Site,
        clauses: Clauses,
        region: &mut Region<S, W, F>,
    ) -> Launched<(S::Borrows, W::Borrows)> {
        crate::process::keep_image::<K>();
        // SAFETY: a `TypeId` is a 128-bit hash, and any bits are valid integers.
        let key = unsafe { std::mem::transmute::<TypeId, [u64; 2]>(const { TypeId::of::<K>() }) };
        Launched(super::start(key, FLAGS, site, clauses, region), PhantomData)
    }
}

impl Compilation for Device {
    #[inline]
    fn start<K: 'static, const FLAGS: u32, S: Source, W: Sink, F: Body<S, W>>(
        _: &'static Site,
        _: Clauses,
        _: &mut Region<S, W, F>,
    ) -> Launched<(S::Borrows, W::Borrows)> {
        keep(offload_kernels::entry::entry::<K, FLAGS, S, W, F> as *const ());
        unreachable!("code that is compiled for the GPU is not linked")
    }
}

impl Compilation for Library {
    #[inline]
    fn start<K: 'static, const FLAGS: u32, S: Source, W: Sink, F: Body<S, W>>(
        site: &'static Site,
        clauses: Clauses,
        region: &mut Region<S, W, F>,
    ) -> Launched<(S::Borrows, W::Borrows)> {
        #[cfg(target_os = "linux")]
        keep(offload_kernels::entry::entry::<K, FLAGS, S, W, F> as *const ());
        Host::start::<K, FLAGS, S, W, F>(site, clauses, region)
    }
}

/// The builder finds the entry in the crate's bitcode, so rustc must instantiate it.
#[inline(always)]
fn keep(entry: *const ()) {
    std::hint::black_box(entry);
}
