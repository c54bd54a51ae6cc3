//! A marked block: a closure that runs once.

use super::compilation::{Compilation, Launch, Work};
use super::{Key, dispatch};
use crate::cpu::InBlock;
use crate::model::request::{Clauses, Numbering, Request, Site};
use offload_kernels::contract::binding::Binding;
use offload_kernels::contract::geometry::{MAX_RANK, Needs};
use offload_kernels::intrinsics::{on_gpu, team};
use offload_kernels::region::{Done, Once, Region};
use offload_kernels::sink::Sink;
use offload_kernels::source::{Counter, Single, Source};
use std::marker::PhantomData;

/// Runs the block, and raises its panic. In a kernel it is more of the outer code.
#[inline(always)]
#[track_caller]
pub fn run_block<K: 'static, const HASH: u64, const FLAGS: u32, C: Compilation, F: FnOnce() -> Done>(
    _key: Key<K, HASH, FLAGS, C>,
    site: &'static Site,
    clauses: Clauses,
    body: F,
) {
    C::keep_entry::<Block<K, HASH, FLAGS, F>>();
    C::run(Block::<K, HASH, FLAGS, F> { clauses, body, key: PhantomData }, site);
}

/// What a block makes of `atomic(..)`. Making `atomics` has borrowed them mutably, so they come home.
#[inline(always)]
pub fn share_atomics(mut atomics: impl Sink) {
    if on_gpu() {
        atomics.bind(&mut |binding| {
            if let Binding::Array(array) = binding {
                // SAFETY: it is a field of `atomics`.
                team::lend(unsafe { *array.pointer_at });
            }
        });
    }
}

struct Block<K, const HASH: u64, const FLAGS: u32, F> {
    clauses: Clauses,
    body: F,
    key: PhantomData<K>,
}

type OneIteration = Single<Counter<usize>>;

impl<K: 'static, const HASH: u64, const FLAGS: u32, F: FnOnce() -> Done> Work for Block<K, HASH, FLAGS, F> {
    type Output = ();

    #[inline(always)]
    #[track_caller]
    fn on_host(self, site: &'static Site) {
        start(Key::<K, HASH, FLAGS>::bits(), site, self.clauses, self.body);
    }

    #[inline(always)]
    unsafe fn on_device(self) {
        (self.body)();
    }
}

impl<K: 'static, const HASH: u64, const FLAGS: u32, F: FnOnce() -> Done> Launch for Block<K, HASH, FLAGS, F> {
    fn entry() -> *const () {
        offload_kernels::entry::entry::<Key<K, HASH, FLAGS>, FLAGS, OneIteration, (), Once<F>> as *const ()
    }
}

/// The builder knows this function by its path, and does not link it into a kernel that reaches the block.
#[inline(never)]
#[track_caller]
fn start<F: FnOnce() -> Done>(key: [u64; 2], site: &'static Site, clauses: Clauses, body: F) {
    let source: OneIteration = Single(Counter::exclusive(0..1));
    let extent = source.extent();
    // SAFETY: it has one iteration, which runs on a GPU or else is taken out again.
    let mut region = Region { source, sinks: (), bin_bytes: 0, body: unsafe { Once::new(body) } };
    let region = &raw mut region;
    let body: &mut dyn FnMut() = &mut || {
        // SAFETY: this is called at most once, and a GPU runs only a copy of the closure.
        unsafe { (&raw const (*region).body).read() }.into_inner()();
    };
    let request = Request {
        site,
        key,
        has_placeholders: false,
        is_block: true,
        region: region.cast_const().cast(),
        extent,
        iterations: 1,
        numbering: &Numbering { rank: 1, variables: [None; MAX_RANK] },
        needs: Needs::default(),
        clauses,
        bindings: &[],
    };
    // SAFETY: the region outlives the call, and nothing else uses it meanwhile.
    match unsafe { dispatch::dispatch_block(&request, body) } {
        Ok(outcome) => outcome.wait(),
        Err(runtime) => {
            let _span = runtime.tracer.as_ref().map(|tracer| tracer.run_on_cpu(site, 1));
            let _in_block = InBlock::set(true);
            body();
        }
    }
}
