//! What an expansion calls: a region with its types, up to where they are erased.

mod arrays;
mod block;
mod clauses;
mod collection;
pub mod compilation;
pub mod confirm;
mod consumed;
mod dispatch;
pub mod ends;
pub mod exits;
mod inner;
pub mod listing;
pub mod methods;
mod ordered;
pub mod pixels;
mod place;
mod pointers;
mod queries;
mod reminder;
mod resolve;
pub mod sort;
pub mod staged;
mod types;
mod writable;

pub use arrays::{open, read, sequence};
pub use block::{run_block, share_atomics};
pub use inner::{run_in_block, run_inner};
pub use place::Place;
pub use queries::Answer;
pub use reminder::declare_image;
pub use resolve::{Indexed, IndexedBuffer, IndexedValue};

use crate::cpu;
use crate::model::fault::Fault;
use crate::model::request::{Clauses, Numbering, Request, Site, Variable};
use crate::task::{Guard, Outcome};
use compilation::{Compilation, Launch, Work};
use offload_kernels::array::borrows::Borrows;
use offload_kernels::array::written::Label;
use offload_kernels::contract::exceptions;
use offload_kernels::contract::geometry::{MAX_RANK, Needs};
use offload_kernels::intrinsics::{self, SHARED_ALIGN, flags};
use offload_kernels::region::{Body, Closures, Done, Region};
use offload_kernels::sink::{BinBudget, Item, Sink};
use offload_kernels::source::Source;
use smallvec::SmallVec;
use std::any::TypeId;
use std::marker::PhantomData;

/// The type whose `TypeId` finds a region's kernel.
///
/// `K` is an empty closure beside the body, which gives an `InnerLoop::label`. Unlike the body it is `'static`, and it
/// differs for each instantiation. `HASH`, of the loop's tokens, keeps apart regions that another macro puts in a
/// different order each time it runs. `C` says what this compilation needs of the region, and is no part of the key.
pub struct Key<K, const HASH: u64, const FLAGS: u32, C = ()>(K, PhantomData<C>);

impl<K: 'static, const HASH: u64, const FLAGS: u32, C> Key<K, HASH, FLAGS, C> {
    /// Takes the closure.
    #[inline(always)]
    pub fn new(label: K) -> Self {
        Self(label, PhantomData)
    }

    /// `Kernel::key`. The kernel must be in the program by then.
    #[inline(always)]
    fn bits() -> [u64; 2] {
        crate::process::keep_image::<Key<K, HASH, FLAGS>>();
        // SAFETY: a `TypeId` is a 128-bit hash, and any bits are valid integers.
        unsafe { std::mem::transmute::<TypeId, [u64; 2]>(const { TypeId::of::<Key<K, HASH, FLAGS>>() }) }
    }
}

impl<K, const HASH: u64, const FLAGS: u32, C: Compilation> Key<K, HASH, FLAGS, C> {
    /// Tells the builder of `flags::OWN_OPERATOR` where the region is an inner loop, whose flags it does not see.
    #[inline(always)]
    pub fn with_own_operator(self) -> Self {
        if C::is_on_gpu() {
            intrinsics::note_exceptions(exceptions::REDUCTION);
        }
        self
    }
}

/// A region that has started, and what it keeps borrowed.
#[must_use]
pub struct Launched<H>(Outcome, PhantomData<H>);

impl<H> Launched<H> {
    /// Waits for the region, and raises its panic.
    #[inline]
    #[track_caller]
    pub fn wait(self) {
        self.0.wait();
    }
}

impl<H: Borrows> Launched<H> {
    /// Ends a region that has the default `nowait`. Nothing stays borrowed either way.
    #[inline]
    #[track_caller]
    pub fn wait_unless_only_buffers(self) {
        // The guard passes it on to a taskgroup, or leaves it to the `Buffer`s, and waits only where neither can.
        if H::ONLY_BUFFERS { Guard::new().keep_outcome(self.0, false, true) } else { self.wait() }
    }
}

impl<'g> Guard<'g> {
    /// Takes over a `nowait` region, whose borrows must then outlive this guard.
    #[inline]
    #[track_caller]
    pub fn keep<H: Borrows + 'g>(&mut self, region: Launched<H>) {
        self.keep_outcome(region.0, H::MEMORY, H::BUFFERS);
    }
}

/// Starts a region; or in a kernel, runs it as an inner loop. On the host it never unwinds, because a lifted `Buffer`
/// must be put back: a panic travels in the result.
#[inline(always)]
#[track_caller]
pub fn launch<K, const HASH: u64, const FLAGS: u32, C: Compilation, S: Source, W: Sink, A: Copy, L, I>(
    key: Key<K, HASH, FLAGS, C>,
    site: &'static Site,
    clauses: Clauses,
    source: S,
    sinks: W,
    resolve: L,
    iteration: I,
) -> Launched<(S::Borrows, W::Borrows)>
where
    K: Label + Copy + 'static,
    L: Fn() -> A + Sync,
    I: for<'i> Fn(A, S::Item, Item<'i, W>) -> Done + Sync,
{
    let region = Region { source, sinks, bin_bytes: 0, body: Closures { resolve, iteration } };
    C::keep_entry::<Outermost<K, HASH, FLAGS, S, W, Closures<L, I>>>();
    Launched(C::run(Outermost::<_, HASH, FLAGS, _, _, _>(Loop { label: key.0, clauses, region }), site), PhantomData)
}

/// A marked loop that is about to run.
struct Loop<K, S, W, F> {
    label: K,
    clauses: Clauses,
    region: Region<S, W, F>,
}

impl<K: Label + Copy, S: Source, W: Sink, F: Body<S, W>> Loop<K, S, W, F> {
    /// Has the team run it.
    ///
    /// # Safety
    /// This is a GPU.
    #[inline(always)]
    #[track_caller]
    unsafe fn share(mut self) -> Outcome {
        // SAFETY: on a GPU, a written array has its pointer from the start.
        unsafe { offload_kernels::inner::run(self.label, self.clauses.inner_limit(), &mut self.region) };
        Outcome::Done
    }
}

/// A loop that is not written inside another region.
struct Outermost<K, const HASH: u64, const FLAGS: u32, S, W, F>(Loop<K, S, W, F>);

impl<K: Label + Copy + 'static, const HASH: u64, const FLAGS: u32, S: Source, W: Sink, F: Body<S, W>> Work
    for Outermost<K, HASH, FLAGS, S, W, F>
{
    type Output = Outcome;

    #[inline(always)]
    fn on_host(mut self, site: &'static Site) -> Outcome {
        let clauses = self.0.clauses.writing::<(S::Borrows, W::Borrows)>();
        start(Key::<K, HASH, FLAGS>::bits(), FLAGS, site, clauses, &mut self.0.region)
    }

    #[inline(always)]
    #[track_caller]
    unsafe fn on_device(self) -> Outcome {
        // SAFETY: it is a GPU.
        unsafe { self.0.share() }
    }
}

impl<K: Label + Copy + 'static, const HASH: u64, const FLAGS: u32, S: Source, W: Sink, F: Body<S, W>> Launch
    for Outermost<K, HASH, FLAGS, S, W, F>
{
    fn entry() -> *const () {
        offload_kernels::entry::entry::<Key<K, HASH, FLAGS>, FLAGS, S, W, F> as *const ()
    }
}

/// The builder knows this function by its path, and does not link it into a kernel that reaches the region.
#[inline(never)]
fn start<S: Source, W: Sink, F: Body<S, W>>(
    key: [u64; 2],
    flags: u32,
    site: &'static Site,
    clauses: Clauses,
    region: &mut Region<S, W, F>,
) -> Outcome {
    let extent = region.source.extent();
    let iterations = extent.count();
    if iterations == 0 {
        return dispatch::skip(site, clauses);
    }
    if let Err((array, conflict)) = region.sinks.plan(extent) {
        return refuse(site, array, conflict);
    }

    let needs = needs::<W>(iterations, |needs, budget| region.sinks.lay_out(needs, budget));
    region.bin_bytes = needs.bin_bytes;
    let numbering = numbering(site, &region.source);

    // The bindings point into the region, so from here on it is reached through one raw pointer.
    let region = std::ptr::from_mut(region);
    let mut bindings = SmallVec::<[_; 4]>::new();
    // SAFETY: the pointer is fresh.
    unsafe { (*region).bind(&mut |binding| bindings.push(binding)) };
    let request = Request {
        site,
        key,
        has_placeholders: flags & flags::PLACEHOLDERS != 0,
        is_block: false,
        region: region.cast_const().cast(),
        extent,
        iterations,
        numbering: &numbering,
        needs,
        clauses,
        bindings: &bindings,
    };
    // SAFETY: the region is planned and outlives the call, and `dispatch` binds it before it runs it on the CPU.
    unsafe { dispatch::dispatch(&request, &mut || cpu::run(site, &numbering, &mut *region)) }
}

/// The memory that a GPU needs for the reductions among the sinks `W`, which `lay_out` is to share out.
#[inline(always)]
fn needs<W: Sink>(iterations: usize, lay_out: impl FnOnce(&mut Needs, BinBudget)) -> Needs {
    const {
        let fits = size_of::<W::Partial>() <= Needs::SHARED_LIMIT && align_of::<W::Partial>() <= SHARED_ALIGN;
        assert!(fits, "the values in `reduction(..)` are too large for a GPU; reduce into an array instead");
    }
    let partial_size = size_of::<W::Partial>();
    let mut needs = Needs { partial_size, ..Needs::default() };
    let room = (Needs::SHARED_LIMIT - partial_size).min(Needs::BIN_LIMIT) / SHARED_ALIGN * SHARED_ALIGN;
    lay_out(&mut needs, BinBudget { bytes: room, elements: iterations });
    Needs { bin_bytes: needs.bin_bytes.next_multiple_of(SHARED_ALIGN), ..needs }
}

#[cold]
fn refuse(site: &Site, array: &str, conflict: offload_kernels::sink::Conflict) -> Outcome {
    let conflict = conflict.text();
    Outcome::Refused(Fault::refused(
        site,
        format_args!(
            "iterations cannot each own a part of `{array}`: {conflict}; use `shared({array})` to write at any \
             index, or `reduction(+: {array})` or `atomic({array})` to combine updates"
        ),
    ))
}

/// Finds each loop's first named variable. The extent is not empty.
fn numbering<S: Source>(site: &Site, source: &S) -> Numbering {
    let variables_at = |at| {
        let (mut found, mut names) = ([None; MAX_RANK], site.variables.iter());
        source.leaves(at, &mut |axis, value| {
            let name = names.next().filter(|name| !name.is_empty());
            found[axis] = found[axis].or(name.copied().zip(value));
        });
        found
    };
    let (first, next) =
        (variables_at([0; MAX_RANK]), variables_at(source.extent().0.map(|count| usize::from(count > 1))));
    let variables = std::array::from_fn(|axis| {
        let ((name, first), (_, next)): ((_, i128), (_, i128)) = first[axis].zip(next[axis])?;
        Some(Variable { name, first, step: next.wrapping_sub(first) })
    });
    Numbering { rank: S::RANK, variables }
}
