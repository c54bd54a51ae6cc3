//! Totals that keep the order of their operands: across a warp's lanes, and across a batch's tiles.

use crate::contract::geometry::WARP;
use crate::contract::ordered::GROUP;
use crate::intrinsics::{ballot, lane, shuffle_word, team};
use crate::sink::reduce::by_words;
use core::marker::PhantomData;
use core::mem::MaybeUninit;

/// A bit for each lane of a warp.
pub(crate) const ALL_LANES: u32 = u32::MAX;

/// Something of which runs of iterations have a total. Joining is associative, and need not be commutative.
pub trait Joined: Sync {
    /// That of a run.
    type Total: Copy + Send + Sync;
    /// That of no iterations.
    const EMPTY: Self::Total;

    /// Appends the run that follows.
    fn join(&self, total: &mut Self::Total, later: Self::Total);

    /// The total of the lanes below this one, and that of all. If one of them has panicked, this thread ends too.
    ///
    /// # Safety
    /// A whole warp of a GPU calls it.
    unsafe fn across_warp(&self, own: Self::Total) -> [Self::Total; 2];
}

impl Joined for () {
    type Total = ();
    const EMPTY: () = ();

    #[inline(always)]
    fn join(&self, (): &mut (), (): ()) {}

    #[inline(always)]
    unsafe fn across_warp(&self, (): ()) -> [(); 2] {
        [(); 2]
    }
}

impl<A: Joined, B: Joined> Joined for (A, B) {
    type Total = (A::Total, B::Total);
    const EMPTY: Self::Total = (A::EMPTY, B::EMPTY);

    #[inline(always)]
    fn join(&self, total: &mut Self::Total, later: Self::Total) {
        self.0.join(&mut total.0, later.0);
        self.1.join(&mut total.1, later.1);
    }

    #[inline(always)]
    unsafe fn across_warp(&self, own: Self::Total) -> [Self::Total; 2] {
        // SAFETY: the whole warp is here.
        let ([below_a, all_a], [below_b, all_b]) = unsafe { (self.0.across_warp(own.0), self.1.across_warp(own.1)) };
        [(below_a, below_b), (all_a, all_b)]
    }
}

/// A function that updates a `T` with a later one. A total may be empty, so it needs no identity.
pub struct Operator<T, F>(F, PhantomData<fn(T) -> T>);

impl<T, F: Fn(&mut T, T)> Operator<T, F> {
    /// Takes the function.
    #[inline(always)]
    pub fn new(combine: F) -> Self {
        Self(combine, PhantomData)
    }
}

impl<T: Copy + Send + Sync, F: Fn(&mut T, T) + Sync> Joined for Operator<T, F> {
    type Total = Option<T>;
    const EMPTY: Option<T> = None;

    #[inline(always)]
    fn join(&self, total: &mut Option<T>, later: Option<T>) {
        match (total, later) {
            (Some(total), Some(later)) => (self.0)(total, later),
            (total @ None, _) => *total = later,
            (Some(_), None) => {}
        }
    }

    #[inline(always)]
    unsafe fn across_warp(&self, own: Option<T>) -> [Option<T>; 2] {
        team::confirm_lanes(ALL_LANES);
        // One vote tells which lanes have a value, so that only values need be shuffled. This lane's bit is the highest.
        let (present, lane) = (ballot(ALL_LANES, own.is_some()), lane());
        let up_to_own = present.wrapping_shl(31u32.wrapping_sub(lane));
        let mut sum = own.map_or(MaybeUninit::uninit(), MaybeUninit::new);
        // SAFETY: all lanes are here, and each takes its own or another's bits.
        let fetch =
            |sum, from: u32| unsafe { by_words(sum, |word| team::shuffle(ALL_LANES, word, from % WARP as u32)) };
        // Before each of these, `sum` is the total of so many lanes, of which this one is the last.
        let mut double = |lanes: u32| {
            let (mut earlier, span) = (fetch(sum, lane.wrapping_sub(lanes)), !u32::MAX.wrapping_shr(lanes));
            if up_to_own & span.wrapping_shr(lanes) != 0 {
                if up_to_own & span != 0 {
                    // SAFETY: some lane of each run has a value.
                    unsafe { (self.0)(earlier.assume_init_mut(), sum.assume_init()) };
                }
                sum = earlier;
            }
            team::confirm_lanes(ALL_LANES);
        };
        double(1);
        double(2);
        double(4);
        double(8);
        double(16);
        let (below, all) = (fetch(sum, lane.wrapping_sub(1)), fetch(sum, 31));
        // SAFETY: a total is there if one of its lanes has a value.
        unsafe { [(up_to_own << 1 != 0).then(|| below.assume_init()), (present != 0).then(|| all.assume_init())] }
    }
}

/// How many lanes lie below the first that has panicked. All the others call it together.
#[inline(always)]
pub(crate) fn unbroken_lanes() -> u32 {
    ballot(ALL_LANES, true).trailing_ones()
}

/// The total of the lanes below this one. Unlike in [`Joined::across_warp`], a lane that panics ends no other, and joins
/// nothing of a higher one. The result means something only in the [`unbroken_lanes`].
///
/// # Safety
/// All lanes of a GPU's warp that have not panicked call it.
#[inline(always)]
pub(crate) unsafe fn below_own<J: Joined>(joined: &J, own: J::Total) -> J::Total {
    let fetch = |sum: J::Total, distance: u32| {
        let is_there = (lane() < unbroken_lanes()) & (lane() >= distance);
        let from = lane().wrapping_sub(if is_there { distance } else { 0 });
        // SAFETY: all words come from one lane, which is here.
        let theirs = unsafe { by_words(sum, |word| shuffle_word(ALL_LANES, word, from)) };
        if is_there { theirs } else { J::EMPTY }
    };
    let mut sum = own;
    for round in 0..WARP.ilog2() {
        let mut earlier = fetch(sum, 1 << round);
        joined.join(&mut earlier, sum);
        sum = earlier;
    }
    fetch(sum, 1)
}

/// The totals of a batch's tiles and of their groups, in device memory.
pub(crate) struct Totals<J: Joined> {
    pub tiles: *mut J::Total,
    pub groups: *mut J::Total,
}

impl<J: Joined> Totals<J> {
    /// Stores a tile's total.
    ///
    /// # Safety
    /// The one warp that has the tile calls it, and no other reads that total in this launch.
    #[inline(always)]
    pub unsafe fn store(&self, tile: usize, total: J::Total) {
        if lane() == 0 {
            // SAFETY: there is room for each tile, and this is the only thread that writes there.
            unsafe { self.tiles.add(tile).write(total) }
        }
    }

    /// Stores the total of a group, all of whose tiles have one from an earlier launch.
    ///
    /// # Safety
    /// One whole warp calls it for the group, and no other reads that total in this launch.
    #[inline(always)]
    pub unsafe fn store_group(&self, joined: &J, group: usize) {
        // SAFETY: the tiles' totals are there, and this warp's first lane alone writes the group's.
        unsafe {
            let total = sum(joined, GROUP, |k| self.tiles.add(group.wrapping_mul(GROUP).wrapping_add(k)));
            if lane() == 0 {
                self.groups.add(group).write(total);
            }
        }
    }

    /// The total of the tiles before this one.
    ///
    /// # Safety
    /// A whole warp calls it. Those tiles, and the whole groups among them, have totals from earlier launches.
    #[inline(always)]
    pub unsafe fn before(&self, joined: &J, tile: usize) -> J::Total {
        let (groups, rest) = (tile / GROUP, tile % GROUP);
        // SAFETY: the whole warp is here, and reads only those totals.
        unsafe {
            sum(joined, groups.wrapping_add(rest), |k| match k.checked_sub(groups) {
                None => self.groups.add(k),
                Some(k) => self.tiles.add(tile.wrapping_sub(rest).wrapping_add(k)),
            })
        }
    }
}

/// # Safety
/// A whole warp calls it, and `at` gives the address of a total for each number below `count`.
#[inline(always)]
unsafe fn sum<J: Joined>(joined: &J, count: usize, at: impl Fn(usize) -> *mut J::Total) -> J::Total {
    // Each lane joins a run of its own, so that the warp is crossed once.
    let each = count.div_ceil(WARP as usize);
    let (mut own, mut k) = (J::EMPTY, (lane() as usize).wrapping_mul(each));
    let end = count.min(k.wrapping_add(each));
    while k < end {
        // SAFETY: the number is below `count`.
        joined.join(&mut own, unsafe { at(k).read() });
        k = k.wrapping_add(1);
    }
    // SAFETY: the whole warp is here.
    let [_, all] = unsafe { joined.across_warp(own) };
    all
}
