//! A warp's way through its tiles, in the two stages that run the user's code.
//!
//! It takes a *step* of iterations at a time, of which each lane has a few *members*. A lane runs its members with
//! nothing between them, so that their loads overlap. Only then do the lanes exchange what they have found.
//!
//! Members that store lie a warp apart, so that each access of the warp is contiguous. Those that only add to a total are
//! neighbours, so that a lane can join them itself and the warp is crossed once a step.
//!
//! A scan works out running values for iterations that the plain loop would not reach, if an earlier one leaves. A panic
//! in that must neither count as earlier than the exit, nor keep its iteration from running. So there a lane has one
//! member, and the lanes below one that panics finish their step.

use super::ends::Ends;
use super::exchange::{Exchange, members};
use super::memory::Memory;
use super::{each_of_warp, tiles};
use crate::array::borrows::Borrows;
use crate::contract::geometry::WARP;
use crate::contract::ordered::{Exit, LONGEST_STEP, Pass};
use crate::intrinsics::{self, ballot, lane, shuffle_word, team};
use crate::ordered::{ALL_LANES, OrderedBody, Outputs, Scans, ThreadCopy, below_own, unbroken_lanes};
use crate::sink::reduce::by_words;
use crate::sink::{Block, Sink};
use crate::source::Source;
use core::mem::{ManuallyDrop, MaybeUninit};

const LANES: usize = WARP as usize;
/// A warp asks whether an earlier iteration has left after so many cycles. All warps ask at one address.
const POLL_CYCLES: u32 = 8192;

pub(super) struct Warp<'a, S, W: Sink, R: Scans, O: Outputs, X, F, A> {
    pub region: ThreadCopy<'a, S, W, R, O, X, F, A>,
    pub memory: &'a Memory<W, R, O>,
    pub ends: Ends<'a>,
    pub block: Block<'a>,
    pub exchange: Exchange<R::Values>,
    pub results: *mut u8,
}

/// The iterations from `first` on, of which the tile has `len` left.
#[derive(Clone, Copy)]
struct Step {
    first: usize,
    len: usize,
}

impl Step {
    /// The first of the tile with this number.
    #[inline(always)]
    fn of(tile: usize, pass: &Pass) -> Self {
        let before = tile.wrapping_mul(pass.capacity.tile);
        Self { first: pass.start.wrapping_add(before), len: pass.len.wrapping_sub(before).min(pass.capacity.tile) }
    }

    /// Moves on, and tells whether the tile has more.
    #[inline(always)]
    fn advance<const N: usize>(&mut self) -> bool {
        let has_more = self.len > N * LANES;
        *self = Self { first: self.first.wrapping_add(N * LANES), len: self.len.wrapping_sub(N * LANES) };
        has_more
    }

    /// Has a panic count as that of the iteration at `position`, or else of the tile's last.
    #[inline(always)]
    fn blame(self, position: usize) {
        intrinsics::enter_iteration(self.first.wrapping_add(position.min(self.len.wrapping_sub(1))) as u64, 0, 0);
    }

    /// Calls `run` with the index and the iteration of each of this lane's members.
    #[inline(always)]
    fn each_member<const N: usize>(self, are_neighbours: bool, mut run: impl FnMut(usize, usize)) {
        let (lane_stride, member_stride) = if are_neighbours { (N, 1) } else { (1, LANES) };
        // What the optimiser would compute ahead for each member takes more registers than the body.
        let own = (team::hide(lane()) as usize).wrapping_mul(lane_stride);
        let position = |member: usize| own.wrapping_add(member.wrapping_mul(member_stride));
        let mut enter = |member: usize| {
            let number = self.first.wrapping_add(position(member));
            intrinsics::enter_iteration(number as u64, 0, 0);
            run(member, number);
        };
        let mut member = 0;
        if N > 1 && intrinsics::speculate() {
            if self.len < N * LANES {
                intrinsics::give_up();
            }
            loop {
                intrinsics::member(intrinsics::OF_STEP);
                enter(member);
                member = member.wrapping_add(1);
                if member == N {
                    break;
                }
            }
        } else {
            if N > 1 {
                intrinsics::rare();
            }
            while member < N {
                intrinsics::member(intrinsics::OF_STEP);
                if position(member) < self.len {
                    enter(member);
                }
                member = member.wrapping_add(1);
            }
        }
        // A panic while the lanes' values are combined counts as that of the step's first iteration.
        intrinsics::enter_iteration(self.first as u64, 0, 0);
    }
}

/// Runs the user's code that an iteration runs again. The builder knows this function by its path, refuses a `part` that
/// can print, and then inlines it.
#[inline(never)]
fn repeated<T>(part: impl FnOnce() -> T) -> T {
    part()
}

/// Calls `$warp.$method::<N>(..)`, where `N` is the number of [`members`].
macro_rules! with_members {
    ($warp:ident.$method:ident($($argument:expr),*)) => {
        if const { members::<R, O, X>() == LONGEST_STEP / LANES } {
            $warp.$method::<{ LONGEST_STEP / LANES }>($($argument),*)
        } else if const { members::<R, O, X>() == 4 } {
            $warp.$method::<4>($($argument),*)
        } else {
            const { assert!(matches!(members::<R, O, X>(), 1 | 4) || members::<R, O, X>() == LONGEST_STEP / LANES) };
            $warp.$method::<1>($($argument),*)
        }
    };
}

impl<S: Source, W: Sink, R: Scans, O: Outputs, X, F: OrderedBody<S, W, R, O, X>>
    Warp<'_, S, W, R, O, X, F, F::Resolved>
{
    const LEAVES: bool = Exit::<X>::IS_POSSIBLE;
    const LEAVES_SCAN: bool = Self::LEAVES && R::ANY;
    const WRITES: bool = <(S::Borrows, W::Borrows)>::MEMORY || <(S::Borrows, W::Borrows)>::BUFFERS;

    /// `Stage::Sum`.
    ///
    /// # Safety
    /// As [`entry`](super::entry), in that stage.
    #[inline(always)]
    pub unsafe fn sum(&self) {
        // SAFETY: the conditions are the same.
        unsafe { with_members!(self.sum_by()) }
    }

    /// `Stage::Run`.
    ///
    /// # Safety
    /// As [`entry`](super::entry), in that stage and with the block open.
    #[inline(always)]
    pub unsafe fn run(&self, partial: &mut W::Partial) {
        // SAFETY: the conditions are the same.
        unsafe { if const { !R::ANY && !O::ANY } { self.search(partial) } else { with_members!(self.run_by(partial)) } }
    }

    /// # Safety
    /// As `ThreadCopy::change`.
    #[inline(always)]
    unsafe fn change(&self, number: usize) -> R::Total {
        // SAFETY: the conditions are the same.
        if const { R::ANY } { repeated(|| unsafe { self.region.change(number, self.block) }) } else { R::EMPTY }
    }

    /// # Safety
    /// As [`Self::sum`].
    #[inline(always)]
    unsafe fn sum_by<const N: usize>(&self) {
        let (scans, pass) = (&self.region.whole.scans, &self.region.whole.pass);
        each_of_warp(tiles(pass), |tile| {
            let tile = team::hide(tile as u32) as usize;
            let (mut step, mut total) = (Step::of(tile, pass), R::EMPTY);
            // SAFETY: the whole warp is here, and has the tile.
            unsafe {
                loop {
                    let mut own = R::EMPTY;
                    step.each_member::<N>(true, |_, number| scans.join(&mut own, self.change(number)));
                    if Self::LEAVES {
                        step.blame(LANES - 1);
                    }
                    let [_, all] = scans.across_warp(own);
                    scans.join(&mut total, all);
                    if !step.advance::<N>() {
                        break self.memory.sums.store(tile, total);
                    }
                }
            }
            true
        });
    }

    /// Leaves the running values that each of the step's iterations starts from in the exchange, and moves `running`
    /// past them unless the loop may leave.
    ///
    /// # Safety
    /// The whole warp is here. The step's iterations are its own, and have not run.
    #[inline(always)]
    unsafe fn scan<const N: usize>(
        &self,
        step: Step,
        running: &mut R::Values,
    ) -> impl Fn(usize) -> R::Values + use<N, S, W, R, O, X, F> {
        let (scans, mut changes, mut own) = (&self.region.whole.scans, [R::EMPTY; N], R::EMPTY);
        // SAFETY: a member's index is below `N`, and its iteration is this lane's.
        step.each_member::<N>(true, |member, number| unsafe {
            *changes.get_unchecked_mut(member) = self.change(number);
        });
        // From here on, each holds the total of the lane's members before it.
        for change in &mut changes {
            let later = core::mem::replace(change, own);
            scans.join(&mut own, later);
        }
        // SAFETY: the whole warp is here.
        let [below, all] = unsafe {
            if Self::LEAVES {
                step.blame(lane() as usize);
                [below_own(scans, own), R::EMPTY]
            } else {
                scans.across_warp(own)
            }
        };
        // Floats are added to the large sum only once, so that they are rounded only once there.
        let mut values = [*running; N];
        for (values, earlier) in values.iter_mut().zip(changes) {
            let mut before = below;
            scans.join(&mut before, earlier);
            scans.apply(values, before);
        }
        scans.apply(running, all);
        // SAFETY: the whole warp is here, and `N` is the number of members.
        unsafe { self.exchange.spread(values) }
    }

    /// # Safety
    /// As [`Self::run`].
    #[inline(always)]
    unsafe fn run_by<const N: usize>(&self, partial: &mut W::Partial) {
        let (whole, memory) = (self.region.whole, self.memory);
        let (scans, outputs, pass) = (&whole.scans, &whole.outputs, &whole.pass);
        let last = pass.start.wrapping_add(pass.len).wrapping_sub(1);
        each_of_warp(tiles(pass), |tile| {
            let tile = team::hide(tile as u32) as usize;
            let (mut step, mut total, mut running) = (Step::of(tile, pass), O::EMPTY, scans.old());
            // Beyond an iteration that has panicked, there may be no sums.
            if self.ends.any_before(step.first) {
                return false;
            }
            // SAFETY: the whole warp is here, and has the tile. The sums before it are there, and so is what the last
            // batch has carried over. Each member's index is below `N`.
            unsafe {
                if R::ANY {
                    if pass.batch > 0 {
                        running = memory.carried.add(pass.batch & 1).read();
                    }
                    intrinsics::enter_iteration(step.first as u64, 0, 0);
                    scans.apply(&mut running, memory.sums.before(scans, tile));
                }
                loop {
                    let (mut latest, starts) = (running, R::ANY.then(|| self.scan::<N>(step, &mut running)));
                    // One set of slots serves neighbours that only fold.
                    let (folds, mut slots) = (
                        const { O::ONLY_FOLDS && !R::ANY && !Self::WRITES },
                        [const { MaybeUninit::<O::Slots>::uninit() }; N],
                    );
                    let slots = &mut slots[..if folds { 1 } else { N }];
                    slots.iter_mut().for_each(|slots| _ = slots.write(O::slots()));
                    let len = if Self::LEAVES_SCAN { step.len.min(unbroken_lanes() as usize) } else { step.len };
                    Step { len, ..step }.each_member::<N>(folds, |member, number| {
                        latest = starts.as_ref().map_or(latest, |start| start(member));
                        let slots = slots.get_unchecked_mut(if folds { 0 } else { member });
                        self.run_one(number, partial, &mut latest, slots.assume_init_mut());
                    });
                    for slots in slots {
                        outputs.absorb(slots.assume_init_read(), &mut total, memory.staging(tile), pass.capacity.tile);
                    }
                    let position = last.wrapping_sub(step.first);
                    if R::ANY && position < step.len.min(N * LANES) && lane() as usize == position % LANES {
                        self.hand_on(latest);
                    }
                    if !step.advance::<N>() {
                        break memory.outputs.store(tile, total);
                    }
                    if Self::LEAVES && self.ends.any_before(step.first) {
                        return false;
                    }
                    if Self::LEAVES_SCAN {
                        team::confirm_lanes(ALL_LANES);
                        running = by_words(latest, |word| shuffle_word(ALL_LANES, word, WARP as u32 - 1));
                    }
                }
            }
            true
        });
    }

    /// Keeps the running values that the batch's last iteration has left.
    ///
    /// # Safety
    /// The thread that has run that iteration calls it.
    #[inline(always)]
    unsafe fn hand_on(&self, last: R::Values) {
        let (scans, pass) = (&self.region.whole.scans, &self.region.whole.pass);
        // SAFETY: only this thread writes either place, and this batch reads the other set.
        unsafe {
            match pass.is_last {
                true => scans.finish(last, Some(self.results)),
                false => self.memory.carried.add(!pass.batch & 1).write(last),
            }
        }
    }

    /// Runs a region that only leaves early, and so needs nothing of the other lanes.
    ///
    /// No load can move across the test for an exit. So where nothing is written, a lane's members are neighbours, and
    /// its first load brings the others' data to the cache.
    ///
    /// # Safety
    /// As [`Self::run`].
    #[inline(always)]
    unsafe fn search(&self, partial: &mut W::Partial) {
        let pass = &self.region.whole.pass;
        let (members, mut polled) = (pass.capacity.tile / LANES, intrinsics::clock().wrapping_sub(POLL_CYCLES));
        let (lane_stride, member_stride) = if Self::WRITES { (1, LANES) } else { (members, 1) };
        each_of_warp(tiles(pass), |tile| {
            let step = Step::of(tile, pass);
            if ballot(ALL_LANES, intrinsics::clock().wrapping_sub(polled) >= POLL_CYCLES) != 0 {
                polled = intrinsics::clock();
                if self.ends.any_before(step.first) {
                    return false;
                }
            }
            let (mut position, mut has_left) = ((lane() as usize).wrapping_mul(lane_stride), false);
            let end = step.len.min(position.wrapping_add(members.wrapping_mul(member_stride)));
            while position < end && !has_left {
                let number = step.first.wrapping_add(position);
                intrinsics::enter_iteration(number as u64, 0, 0);
                let (mut running, mut slots) = (self.region.whole.scans.old(), ManuallyDrop::new(O::slots()));
                // SAFETY: the iteration is this lane's.
                has_left = unsafe { self.run_one(number, partial, &mut running, &mut slots) };
                position = position.wrapping_add(member_stride);
            }
            ballot(ALL_LANES, has_left) == 0
        });
    }

    /// Tells whether the iteration has left.
    ///
    /// # Safety
    /// As `ThreadCopy::run`.
    #[inline(always)]
    unsafe fn run_one(
        &self,
        number: usize,
        partial: &mut W::Partial,
        running: &mut R::Values,
        slots: &mut O::Slots,
    ) -> bool {
        // SAFETY: the conditions are the same, and `lay_out` made room for an exit if there can be one.
        unsafe {
            let Some(value) = self.region.run(number, partial, running, slots, self.block) else { return false };
            self.ends.leave(number, value, self.results.add(self.region.whole.exit.offset));
        }
        true
    }
}
