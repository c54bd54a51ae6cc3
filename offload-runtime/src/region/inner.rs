//! A marked loop that is written inside a region or a marked block. It has no kernel of its own.

use super::compilation::{Compilation, Work};
use super::{Key, Launched, Loop};
use crate::cpu;
use crate::model::request::{Clauses, Site};
use crate::task::Outcome;
use offload_kernels::array::written::Label;
use offload_kernels::region::{Body, Closures, Done, Region};
use offload_kernels::sink::{Item, Sink};
use offload_kernels::source::Source;
use std::marker::PhantomData;

macro_rules! loops {
    ($($(#[$documentation:meta])* $name:ident, $work:ident $(, $more:ident: $type:ty)?;)*) => {$(
        $(#[$documentation])*
        #[inline(always)]
        #[track_caller]
        #[allow(clippy::too_many_arguments, reason = "only expansions call it")]
        pub fn $name<K: Label + Copy, const HASH: u64, const FLAGS: u32, C: Compilation, S: Source, W: Sink, A: Copy, L, I>(
            key: Key<K, HASH, FLAGS, C>,
            site: &'static Site,
            clauses: Clauses,
            source: S,
            sinks: W,
            resolve: L,
            iteration: I,
            $($more: $type,)?
        ) -> Launched<(S::Borrows, W::Borrows)>
        where
            L: Fn() -> A + Sync,
            I: for<'i> Fn(A, S::Item, Item<'i, W>) -> Done + Sync,
        {
            let region = Region { source, sinks, bin_bytes: 0, body: Closures { resolve, iteration } };
            Launched(C::run($work(Loop { label: key.0, clauses, region } $(, $more)?), site), PhantomData)
        }

        pub(super) struct $work<K, S, W, F>(pub(super) Loop<K, S, W, F> $(, pub(super) $type)?);
    )*};
}

loops! {
    /// Runs a loop that is written in another. On the CPU, the outer iteration's thread does, and a panic unwinds.
    /// `may_be_on_gpu` is true, or the item of the outer loop's `Processor`.
    run_inner, Inner, may_be_on_gpu: bool;
    /// Runs a loop that is written in a marked block. On the CPU, it is a region of its own.
    run_in_block, InBlock;
}

impl<K: Label + Copy, S: Source, W: Sink, F: Body<S, W>> Work for Inner<K, S, W, F> {
    type Output = Outcome;

    #[inline(always)]
    #[track_caller]
    fn on_host(self, site: &'static Site) -> Outcome {
        let Loop { label, clauses, region } = self.0;
        clauses.inner_limit();
        cpu::run_inner(label, site, region);
        Outcome::Done
    }

    #[inline(always)]
    #[track_caller]
    unsafe fn on_device(self) -> Outcome {
        let Self(marked, may_be_on_gpu) = self;
        assert!(may_be_on_gpu);
        // SAFETY: it is a GPU.
        unsafe { marked.share() }
    }
}

impl<K: Label + Copy, S: Source, W: Sink, F: Body<S, W>> Work for InBlock<K, S, W, F> {
    type Output = Outcome;

    #[inline(always)]
    fn on_host(mut self, site: &'static Site) -> Outcome {
        // No kernel is looked for.
        super::start([0; 2], 0, site, self.0.clauses.with_if(false), &mut self.0.region)
    }

    #[inline(always)]
    #[track_caller]
    unsafe fn on_device(self) -> Outcome {
        // SAFETY: it is a GPU.
        unsafe { self.0.share() }
    }
}
