//! A marked sort: a region with steps on a GPU, or one thread's work inside another region.

use super::arrays::ArrayMut;
use super::compilation::{Compilation, Launch, Work};
use super::{Key, Launched, Loop, dispatch};
use crate::cpu;
use crate::cpu::sort::HostOrder;
use crate::model::request::{Clauses, Numbering, Request, Site};
use crate::task::Outcome;
use offload_kernels::array::borrows::Borrows;
use offload_kernels::array::range::RangeIndex;
use offload_kernels::array::written::{Label, Name};
use offload_kernels::contract::geometry::{Extent, MAX_RANK};
use offload_kernels::intrinsics::{self, flags, team};
use offload_kernels::region::{Body, Closures, Done, Region};
use offload_kernels::sort::{ByComparison, ByKey, Elements, Natural, Numbers, Sinks, Sorted, Steps, in_place};
use offload_kernels::source::{Counter, Single};
use smallvec::SmallVec;
use std::cmp::Ordering;
use std::marker::PhantomData;

/// An array whose sorting methods are the slice's.
#[diagnostic::on_unimplemented(
    message = "a marked sort cannot sort `{Self}`",
    label = "this is not a mutable slice, `Vec`, array or `Buffer`, so it may sort in its own way",
    note = "if it holds such an array, sort that, or a `&mut` slice of it"
)]
pub trait Sortable {
    /// The type of its elements.
    type Element;
    /// What a `nowait` sort keeps borrowed.
    type Borrows<'a>: Borrows
    where
        Self: 'a;

    /// Borrows it, and moves no data.
    fn elements<N>(&mut self, name: N) -> Elements<'_, Self::Element, Self::Borrows<'_>, N>;
}

#[diagnostic::do_not_recommend]
impl<A: ArrayMut + ?Sized> Sortable for A {
    type Element = A::Element;
    type Borrows<'a>
        = A::Borrows<'a>
    where
        Self: 'a;

    #[inline(always)]
    fn elements<N>(&mut self, name: N) -> Elements<'_, A::Element, A::Borrows<'_>, N> {
        Elements::new(self.written(name))
    }
}

/// Arguments for a sorting method in code that never runs.
pub struct Samples<T> {
    /// For `sort_by`.
    pub comparison: fn(&T, &T) -> Ordering,
    /// For `sort_by_key`.
    pub key: fn(&T),
}

/// Borrows an array, and moves no data. Only the types of `_confirm` matter.
#[inline(always)]
pub fn unordered<A: Sortable + ?Sized, N: Fn() -> &'static str>(
    array: &mut A,
    name: N,
    _confirm: impl FnOnce(&mut A, Samples<A::Element>),
) -> Unordered<'_, A::Element, A::Borrows<'_>, N> {
    Unordered(array.elements(name))
}

/// The elements of a sort.
pub struct Unordered<'a, T, B, N>(Elements<'a, T, B, N>);

/// Those and their order.
pub struct Sort<'a, T, B, N, O>(Elements<'a, T, B, N>, O);

// Only the launch asks for `Ord`, so that its lack is one error.
impl<'a, T: Send + Sync, B, N> Unordered<'a, T, B, N> {
    /// A range of them. This panics as slicing does.
    #[inline(always)]
    #[track_caller]
    pub fn narrow(self, range: impl RangeIndex) -> Self {
        Self(self.0.narrow(range))
    }

    /// As `sort`.
    #[inline(always)]
    pub fn naturally(self) -> Sort<'a, T, B, N, Natural> {
        Sort(self.0, Natural)
    }

    /// As `sort_by`.
    #[inline(always)]
    pub fn by<F: Fn(&T, &T) -> Ordering + Sync>(self, compare: F) -> Sort<'a, T, B, N, ByComparison<F>> {
        Sort(self.0, ByComparison(compare))
    }

    /// As `sort_by_key`.
    #[inline(always)]
    pub fn by_key<K, F: Fn(&T) -> K + Sync>(self, key: F) -> Sort<'a, T, B, N, ByKey<F>> {
        Sort(self.0, ByKey(key))
    }
}

/// Where a sort is written.
const OUTERMOST: u8 = 0;
const IN_BLOCK: u8 = 1;
const IN_LOOP: u8 = 2;

macro_rules! sorts {
    ($($(#[$documentation:meta])* $name:ident, $place:ident $(, $keep:ident)?;)*) => {$(
        $(#[$documentation])*
        #[inline(always)]
        #[track_caller]
        pub fn $name<K, const HASH: u64, const FLAGS: u32, C: Compilation, T: Send + Sync, B: Borrows, N: Name, O: HostOrder<T>>(
            key: Key<K, HASH, FLAGS, C>,
            site: &'static Site,
            clauses: Clauses,
            sort: Sort<'_, T, B, N, O>,
        ) -> Launched<B>
        where
            K: Label + Copy + 'static,
        {
            $(C::$keep::<Marked<K, HASH, FLAGS, $place, T, B, N, O>>();)?
            Launched(C::run(Marked::<_, HASH, FLAGS, $place, _, _, _, _> { label: key.0, clauses, sort }, site), PhantomData)
        }
    )*};
}

sorts! {
    /// Starts a sort; or in a kernel, runs it as an inner loop.
    launch, OUTERMOST, keep_entry;
    /// Runs a sort that is written in a marked block. On the CPU, it is a region of its own.
    run_in_block, IN_BLOCK;
    /// Runs a sort that is written in a marked loop. On the CPU, the iteration's thread does, and a panic unwinds.
    run_inner, IN_LOOP;
}

/// A marked sort that is about to run.
struct Marked<'a, K, const HASH: u64, const FLAGS: u32, const PLACE: u8, T, B, N, O> {
    label: K,
    clauses: Clauses,
    sort: Sort<'a, T, B, N, O>,
}

impl<
    K: Label + Copy + 'static,
    const HASH: u64,
    const FLAGS: u32,
    const PLACE: u8,
    T: Send + Sync,
    B: Borrows,
    N: Name,
    O: HostOrder<T>,
> Work for Marked<'_, K, HASH, FLAGS, PLACE, T, B, N, O>
{
    type Output = Outcome;

    #[inline(always)]
    #[track_caller]
    fn on_host(self, site: &'static Site) -> Outcome {
        let Self { label, clauses, sort } = self;
        if const { PLACE == OUTERMOST } {
            start(Key::<K, HASH, FLAGS>::bits(), site, clauses.writing::<B>(), sort)
        } else if const { PLACE == IN_BLOCK } {
            // No kernel is looked for.
            start([0; 2], site, clauses.with_if(false), sort)
        } else {
            clauses.inner_limit();
            cpu::run_inner(label, site, once(sort.0, |elements| sort.1.sort(elements)));
            Outcome::Done
        }
    }

    #[inline(always)]
    #[track_caller]
    unsafe fn on_device(self) -> Outcome {
        let Self { label, clauses, sort: Sort(elements, order) } = self;
        intrinsics::note_ordered_loop(label.text().as_ptr(), label.text().len());
        clauses.inner_limit();
        if elements.is_trivial() {
            return Outcome::Done;
        }
        // SAFETY: on a GPU, a written array has its pointer from the start.
        unsafe {
            // A sort alone gets its kernel no teams, since all but one of their threads would be idle.
            if team::is_used() {
                let region = once(elements, |elements| in_place(elements, &order));
                return Loop { label, clauses: clauses.with_thread_limit(&1), region }.share();
            }
            in_place(&mut *elements.pointer(), &order);
        }
        Outcome::Done
    }
}

impl<
    'a,
    K: Label + Copy + 'static,
    const HASH: u64,
    const FLAGS: u32,
    T: Send + Sync,
    B: Borrows,
    N: Name,
    O: HostOrder<T>,
> Launch for Marked<'a, K, HASH, FLAGS, OUTERMOST, T, B, N, O>
{
    fn entry() -> *const () {
        use offload_kernels::entry::entry;
        const { assert!(FLAGS & flags::STEPS != 0) };
        entry::<Key<K, HASH, FLAGS>, FLAGS, Numbers, Sinks<'a, T, B, N>, Steps<T, O>> as *const ()
    }
}

type Once<'a, T, B, N, F> = Region<Numbers, Elements<'a, T, B, N>, F>;

/// A loop whose one iteration is `sort`.
#[inline(always)]
fn once<'a, T: Send + Sync, B: Borrows, N: Name>(
    elements: Elements<'a, T, B, N>,
    sort: impl Fn(&mut [T]) + Sync,
) -> Once<'a, T, B, N, impl Body<Numbers, Elements<'a, T, B, N>>> {
    let iteration = move |(): (), _: u32, sorted: Sorted<T, N>| {
        // SAFETY: the region borrows the elements exclusively, and this is its only iteration.
        sort(unsafe { &mut *sorted.elements });
        Done
    };
    let body = Closures { resolve: || (), iteration };
    Region { source: Single(Counter::exclusive(0..1)), sinks: elements, bin_bytes: 0, body }
}

/// The builder knows this function by its path, and does not link it into a kernel that reaches the sort.
#[inline(never)]
fn start<T: Send + Sync, B: Borrows, N: Name, O: HostOrder<T>>(
    key: [u64; 2],
    site: &'static Site,
    clauses: Clauses,
    Sort(elements, order): Sort<'_, T, B, N, O>,
) -> Outcome {
    if elements.is_trivial() {
        return dispatch::skip(site, clauses);
    }
    let iterations = elements.count();
    // SAFETY: there are elements, and the key is that of a kernel with steps. The CPU does not run the body.
    let (mut region, needs, blocks) = unsafe { Steps::region(elements, order) };
    // The bindings point into the region, so from here on it is reached through one raw pointer.
    let region = &raw mut region;
    let mut bindings = SmallVec::<[_; 4]>::new();
    // SAFETY: the pointer is fresh.
    unsafe { (*region).bind(&mut |binding| bindings.push(binding)) };
    let request = Request {
        site,
        key,
        has_placeholders: false,
        is_block: false,
        region: region.cast_const().cast(),
        extent: Extent([blocks, 1, 1, 1]),
        iterations,
        numbering: &Numbering { rank: 1, variables: [None; MAX_RANK] },
        needs,
        clauses,
        bindings: &bindings,
    };
    // SAFETY: the region outlives the call, and `dispatch` binds its elements before it sorts them on the CPU.
    unsafe {
        let mut on_cpu = || cpu::sort::run(site, &mut *(*region).sinks.0.pointer(), (*region).body.order());
        dispatch::dispatch(&request, &mut on_cpu)
    }
}
