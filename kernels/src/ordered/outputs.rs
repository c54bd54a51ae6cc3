//! What iterations give in the loop's order: elements that they push, and the operands of a fold.

use super::{ALL_LANES, Joined, Operator};
use crate::contract::binding::Binding;
use crate::contract::geometry::{Needs, WARP};
use crate::contract::ordered::{ALIGN, Homeward, PushBinding};
use crate::intrinsics::{ballot, lane};
use crate::sink::result::ResultPlace;
use core::mem::MaybeUninit;

/// A region's outputs, joined in pairs.
///
/// On a GPU, each tile has *staging* memory for all that its iterations could push.
pub trait Outputs: Joined {
    /// What one iteration puts out.
    type Slots;
    /// Whether there are any.
    const ANY: bool;
    /// Whether consecutive iterations can share their slots.
    const ONLY_FOLDS: bool;
    /// The most bytes that an iteration pushes.
    const PUSHED_BYTES: usize;

    /// What an iteration starts with.
    fn slots() -> Self::Slots;

    /// The staging memory for a tile of so many iterations: a multiple of [`ALIGN`].
    #[inline(always)]
    fn staging_bytes(_tile: usize) -> usize {
        0
    }

    /// As `Sink::lay_out`.
    fn lay_out(&mut self, needs: &mut Needs);

    /// As `Sink::bind`.
    #[inline(always)]
    fn bind(&mut self, _visit: &mut impl FnMut(Binding)) {}

    /// Reports the arrays that it pushes onto, always in the same order.
    #[inline(always)]
    fn bind_pushes(&self, _visit: &mut impl FnMut(PushBinding)) {}

    /// Adds a tile's next iterations, one in each lane, to its `total`.
    ///
    /// # Safety
    /// The tile's whole warp calls it, with that tile's staging memory and length, and with no iteration twice.
    unsafe fn absorb(&self, slots: Self::Slots, total: &mut Self::Total, staging: *mut u8, tile: usize);

    /// Stores a batch's total among the results.
    ///
    /// # Safety
    /// `results` has room for `Needs::result_bytes`.
    unsafe fn report(&self, total: Self::Total, results: *mut u8);

    /// Moves what a tile has pushed, which has the total `own`, behind what those `before` it have.
    ///
    /// # Safety
    /// One whole warp calls it for the tile, and each `PushBinding::target_at` tells of room for the batch's elements.
    #[inline(always)]
    unsafe fn gather(&self, _before: Self::Total, _own: Self::Total, _staging: *const u8, _tile: usize) {}
}

impl Outputs for () {
    type Slots = ();
    const ANY: bool = false;
    const ONLY_FOLDS: bool = true;
    const PUSHED_BYTES: usize = 0;

    #[inline(always)]
    fn slots() {}

    #[inline(always)]
    fn lay_out(&mut self, _: &mut Needs) {}

    #[inline(always)]
    unsafe fn absorb(&self, (): (), (): &mut (), _: *mut u8, _: usize) {}

    #[inline(always)]
    unsafe fn report(&self, (): (), _: *mut u8) {}
}

impl<A: Outputs, B: Outputs> Outputs for (A, B) {
    type Slots = (A::Slots, B::Slots);
    const ANY: bool = A::ANY | B::ANY;
    const ONLY_FOLDS: bool = A::ONLY_FOLDS & B::ONLY_FOLDS;
    const PUSHED_BYTES: usize = A::PUSHED_BYTES + B::PUSHED_BYTES;

    #[inline(always)]
    fn slots() -> Self::Slots {
        (A::slots(), B::slots())
    }

    #[inline(always)]
    fn staging_bytes(tile: usize) -> usize {
        A::staging_bytes(tile).wrapping_add(B::staging_bytes(tile))
    }

    #[inline]
    fn lay_out(&mut self, needs: &mut Needs) {
        self.0.lay_out(needs);
        self.1.lay_out(needs);
    }

    #[inline(always)]
    fn bind(&mut self, visit: &mut impl FnMut(Binding)) {
        self.0.bind(visit);
        self.1.bind(visit);
    }

    #[inline(always)]
    fn bind_pushes(&self, visit: &mut impl FnMut(PushBinding)) {
        self.0.bind_pushes(visit);
        self.1.bind_pushes(visit);
    }

    #[inline(always)]
    unsafe fn absorb(&self, slots: Self::Slots, total: &mut Self::Total, staging: *mut u8, tile: usize) {
        // SAFETY: the whole warp is here, and each half gets its own share of the staging memory.
        unsafe {
            self.0.absorb(slots.0, &mut total.0, staging, tile);
            self.1.absorb(slots.1, &mut total.1, staging.wrapping_add(A::staging_bytes(tile)), tile);
        }
    }

    #[inline(always)]
    unsafe fn report(&self, total: Self::Total, results: *mut u8) {
        // SAFETY: `lay_out` gave each half its own share of `results`.
        unsafe {
            self.0.report(total.0, results);
            self.1.report(total.1, results);
        }
    }

    #[inline(always)]
    unsafe fn gather(&self, before: Self::Total, own: Self::Total, staging: *const u8, tile: usize) {
        // SAFETY: the whole warp is here, and each half gets the share that `absorb` gave it.
        unsafe {
            self.0.gather(before.0, own.0, staging, tile);
            self.1.gather(before.1, own.1, staging.wrapping_add(A::staging_bytes(tile)), tile);
        }
    }
}

/// The array `D`, onto which an iteration pushes at most `K` elements.
pub struct Push<T, const K: usize, D, N> {
    /// Only the runtime uses it, and only while no iteration runs.
    pub array: D,
    /// As the user wrote it.
    pub name: N,
    count: Homeward<T>,
    /// See `PushBinding::target_at`.
    target: usize,
}

// SAFETY: iterations reach neither the array nor its name, and each element goes from one thread to one other.
unsafe impl<T: Send, const K: usize, D, N> Sync for Push<T, K, D, N> {}

impl<T, const K: usize, D, N> Push<T, K, D, N> {
    /// Takes the array.
    #[inline(always)]
    pub fn new(array: D, name: N) -> Self {
        const { assert!(align_of::<T>() <= ALIGN, "a region cannot push a type that is aligned to over 256 bytes") };
        Self { array, name, count: Homeward::NEW, target: 0 }
    }
}

/// What stands for the array in one iteration: the elements that it has pushed, and then nothing.
pub struct Pushed<T, const K: usize>(pub [Option<T>; K]);

impl<T, const K: usize> Pushed<T, K> {
    /// As `Vec::push`.
    #[inline(always)]
    #[track_caller]
    pub fn push(&mut self, value: T) {
        // With a count to index by, the elements could not stay in registers.
        for slot in &mut self.0 {
            if slot.is_none() {
                return *slot = Some(value);
            }
        }
        panic!("a macro has repeated a `push`, but a region has room for only one element from each")
    }
}

impl<T: Send, const K: usize, D, N> Joined for Push<T, K, D, N> {
    type Total = usize;
    const EMPTY: usize = 0;

    #[inline(always)]
    fn join(&self, total: &mut usize, later: usize) {
        *total = total.wrapping_add(later);
    }

    #[inline(always)]
    unsafe fn across_warp(&self, own: usize) -> [usize; 2] {
        // SAFETY: the whole warp is here.
        let [below, all] = unsafe { Operator::new(|total, later| self.join(total, later)).across_warp(Some(own)) };
        [below.unwrap_or(0), all.unwrap_or(0)]
    }
}

impl<T: Send, const K: usize, D, N: Fn() -> &'static str> Outputs for Push<T, K, D, N> {
    type Slots = Pushed<T, K>;
    const ANY: bool = true;
    const ONLY_FOLDS: bool = false;
    const PUSHED_BYTES: usize = K * size_of::<T>();

    #[inline(always)]
    fn slots() -> Pushed<T, K> {
        Pushed([const { None }; K])
    }

    #[inline(always)]
    fn staging_bytes(tile: usize) -> usize {
        tile.wrapping_mul(Self::PUSHED_BYTES).wrapping_add(ALIGN - 1) & !(ALIGN - 1)
    }

    #[inline]
    fn lay_out(&mut self, needs: &mut Needs) {
        self.count.offset = needs.reserve_result(size_of::<usize>());
    }

    #[inline(always)]
    fn bind_pushes(&self, visit: &mut impl FnMut(PushBinding)) {
        let (name, size) = ((self.name)(), size_of::<T>());
        let described_at = &raw const self.count as *const u8;
        visit(PushBinding { name, size, count_offset: self.count.offset, target_at: &self.target, described_at });
    }

    #[inline(always)]
    unsafe fn absorb(&self, Pushed(slots): Pushed<T, K>, total: &mut usize, staging: *mut u8, _: usize) {
        let (lanes_below, mut at) = (!ALL_LANES.wrapping_shl(lane()), *total);
        for slot in &slots {
            let filled = ballot(ALL_LANES, slot.is_some());
            at = at.wrapping_add((filled & lanes_below).count_ones() as usize);
            *total = total.wrapping_add(filled.count_ones() as usize);
        }
        let slots = core::mem::ManuallyDrop::new(slots);
        for (k, slot) in slots.iter().enumerate() {
            if let Some(value) = slot {
                // SAFETY: the lanes' elements follow each other, and a tile has room for `K` from each iteration. The
                // value moves there.
                unsafe { staging.cast::<T>().add(at.wrapping_add(k)).write(core::ptr::read(value)) }
            }
        }
    }

    #[inline(always)]
    unsafe fn report(&self, total: usize, results: *mut u8) {
        // SAFETY: `lay_out` made room there.
        unsafe { results.add(self.count.offset).cast::<usize>().write(total) }
    }

    #[inline(always)]
    unsafe fn gather(&self, before: usize, own: usize, staging: *const u8, _: usize) {
        let to = core::ptr::with_exposed_provenance_mut::<MaybeUninit<T>>(self.target).wrapping_add(before);
        // SAFETY: the tile has staged so many elements, and no other tile's go where these do.
        unsafe {
            match size_of::<T>() {
                0 => {}
                1..=8 => copy::<_, 8>(staging.cast(), to, own),
                9..=32 => copy::<_, 2>(staging.cast(), to, own),
                _ => copy::<_, 1>(staging.cast(), to, own),
            }
        }
    }
}

/// Does this lane's share of a warp's copy, with `N` loads in flight.
///
/// # Safety
/// Both places have `count` elements, and no other warp uses those.
#[inline(always)]
unsafe fn copy<T, const N: usize>(from: *const MaybeUninit<T>, to: *mut MaybeUninit<T>, count: usize) {
    let mut first = lane() as usize;
    while first < count {
        let at = |k: usize| Some(first.wrapping_add(k.wrapping_mul(WARP as usize))).filter(|&at| at < count);
        let mut loaded = [const { MaybeUninit::uninit() }; N];
        // SAFETY: each position is below `count`, and is this lane's alone.
        unsafe {
            for (k, value) in loaded.iter_mut().enumerate() {
                if let Some(at) = at(k) {
                    *value = from.add(at).read();
                }
            }
            for (k, value) in loaded.iter().enumerate() {
                if let Some(at) = at(k) {
                    to.add(at).write(core::ptr::read(value));
                }
            }
        }
        first = first.wrapping_add(N * WARP as usize);
    }
}

/// A fold that keeps the order of its operands. An iteration joins its own to what its slot holds.
pub struct FoldInOrder<'a, T, F> {
    operator: Operator<T, F>,
    /// It gets the total, unless there are no iterations.
    pub result: ResultPlace<'a, Option<T>>,
}

impl<'a, T: Copy, F: Fn(&mut T, T)> FoldInOrder<'a, T, F> {
    /// Borrows `result`.
    #[inline(always)]
    pub fn new(result: &'a mut Option<T>, combine: F) -> Self {
        Self { operator: Operator::new(combine), result: ResultPlace::of(result) }
    }
}

impl<T: Copy + Send + Sync, F: Fn(&mut T, T) + Sync> Joined for FoldInOrder<'_, T, F> {
    type Total = Option<T>;
    const EMPTY: Option<T> = None;

    #[inline(always)]
    fn join(&self, total: &mut Option<T>, later: Option<T>) {
        self.operator.join(total, later);
    }

    #[inline(always)]
    unsafe fn across_warp(&self, own: Option<T>) -> [Option<T>; 2] {
        // SAFETY: the whole warp is here.
        unsafe { self.operator.across_warp(own) }
    }
}

/// Its total does not pass from one batch to the next, so a region with a fold neither pushes nor leaves.
impl<T: Copy + Send + Sync, F: Fn(&mut T, T) + Sync> Outputs for FoldInOrder<'_, T, F> {
    type Slots = Option<T>;
    const ANY: bool = true;
    const ONLY_FOLDS: bool = true;
    const PUSHED_BYTES: usize = 0;

    #[inline(always)]
    fn slots() -> Option<T> {
        None
    }

    #[inline]
    fn lay_out(&mut self, needs: &mut Needs) {
        self.result.lay_out(needs);
    }

    #[inline(always)]
    fn bind(&mut self, visit: &mut impl FnMut(Binding)) {
        visit(self.result.binding());
    }

    #[inline(always)]
    unsafe fn absorb(&self, slot: Option<T>, total: &mut Option<T>, _: *mut u8, _: usize) {
        // SAFETY: the whole warp is here.
        let [_, all] = unsafe { self.across_warp(slot) };
        self.join(total, all);
    }

    #[inline(always)]
    unsafe fn report(&self, total: Option<T>, results: *mut u8) {
        // SAFETY: `results` has the room that `lay_out` asked for.
        unsafe { self.result.store(total, Some(results)) }
    }
}
