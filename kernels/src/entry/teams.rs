//! One thread's walk over the iterations of a region with inner loops, each of which gets a team.
//!
//! A block takes a *batch* of iterations at a time, and deals them to its warps. Each lane *probes* one for the length
//! of its first inner loop. The block then runs the long ones, each warp its middling ones, and small teams the rest.
//! So the sizes follow from the data alone, and rows of very different lengths keep all threads busy.
//!
//! What branches within a block is not inlined, for the reason that [`inner`](crate::inner) gives. Such a function
//! is generic over the region's body `F`. Otherwise rustc would call a dependency's copy, which may have no bitcode.
#![allow(clippy::extra_unused_type_parameters)]

use crate::contract::environment::{Environment, GiveUps};
use crate::contract::geometry::{Needs, Point, WARP};
use crate::contract::teams::{TeamLaunch, Teams};
use crate::intrinsics::{self, ballot, barrier_any, block_index, block_size, grid_size, team, thread_index};
use crate::region::{Body, Region};
use crate::sink::{Block, Sink};
use crate::source::Source;
use core::marker::PhantomData;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

const LANES: u32 = WARP as u32;
/// A small team leaves to its warp an iteration that would give each of its threads more trips than this.
const MOST_EACH: u32 = 32;
/// An iteration whose probe has found nothing gets a warp.
const UNKNOWN_TRIPS: u32 = 255;
/// A team doubles from so many trips for each thread on, if it is narrow and if not. Each iteration costs each of its
/// threads about 200 instructions, but a narrow team reads memory in pieces that are too small.
const TO_DOUBLE: (u32, u32) = (8, 20);
const NARROW: u32 = 4;

/// Visits the iterations of this thread's teams.
///
/// The builder knows this function by its path, and links it only where there are inner loops.
///
/// # Safety
/// As [`entry`](super::entry), with the block open. The grid and its blocks lie along x, and their size is a power of two.
#[inline(never)]
pub(super) unsafe fn iterate<S: Source, W: Sink, F: Body<S, W>>(
    whole: &Region<S, W, F>,
    partial: &mut W::Partial,
    block: Block<'_>,
    environment: &Environment,
) {
    team::shared_room(
        const {
            let others = if W::HAS_BINS { Needs::BIN_LIMIT } else { 0 } + size_of::<W::Partial>() * 256;
            Needs::SHARED_LIMIT.saturating_sub(others + 2 * Teams::SLOT_BYTES * LANES as usize)
        },
    );
    // SAFETY: the copy ends with this function.
    let region = unsafe { whole.for_thread() };
    let (extent, batch) = (region.source.extent(), environment.teams.batch);
    let (count, mut first) = (extent.count(), (block_index(0) as usize).wrapping_mul(batch as usize));
    loop {
        let hand = Hand::new(batch, count.wrapping_sub(first).min(batch as usize) as u32);
        // SAFETY: the points are inside the extent, and their teams start only when the probes have ended.
        let trips = unsafe { probe_own(whole, first, hand, block) };
        // SAFETY: the whole block is here.
        let mut rounds = unsafe { Rounds::<F>::new(hand, trips, &environment.teams) };
        // SAFETY: the same.
        while let Some(Round { size, start, set, mut turns, seat }) = unsafe { rounds.next() } {
            // SAFETY: the counts are the launch's.
            unsafe { count_teams::<F>(environment.give_ups, size, set.count_ones()) };
            while turns != 0 {
                // What follows from the size would otherwise be computed before this loop, and fill the registers.
                let size = team::hide(size);
                let number = take_lowest(&mut turns).wrapping_add(seat);
                if set.wrapping_shr(number) & 1 == 1 {
                    let at = extent.nth(S::RANK, first.wrapping_add(start.wrapping_add(number) as usize));
                    let [x, y, z] = extent.coordinates(at);
                    intrinsics::enter_iteration(x, y, z);
                    // Every thread of the team reduces the same values, which count once.
                    let mut reduced = region.sinks.start();
                    team::form(size);
                    // SAFETY: the point is inside the extent and has one team, for whose threads one makes each change.
                    unsafe { region.run(at, &mut reduced, block) };
                    team::part();
                    merge_if::<W, F>(team::member(size) == 0, &region.sinks, partial, reduced);
                }
                // The team's memory passes to another iteration, and perhaps to other threads.
                if size > LANES { team::wait_for_block() } else { intrinsics::warp_barrier(lanes().1) }
            }
        }
        first = first.saturating_add((grid_size(0) as usize).wrapping_mul(batch as usize));
        if first >= count {
            return;
        }
        team::wait_for_block();
    }
}

#[inline(never)]
fn merge_if<W: Sink, F>(condition: bool, sinks: &W, into: &mut W::Partial, from: W::Partial) {
    if condition {
        sinks.merge(into, from);
    }
}

/// The trips of the iteration that this lane has of the batch from `first`, near enough; or 0 if it has none.
///
/// # Safety
/// As [`probe`], for each point of the hand.
#[inline(never)]
unsafe fn probe_own<S: Source, W: Sink, F: Body<S, W>>(
    region: &Region<S, W, F>,
    first: usize,
    hand: Hand,
    block: Block<'_>,
) -> u32 {
    let lane = thread_index(0) % LANES;
    if lane >= hand.count {
        return 0;
    }
    let at = region.source.extent().nth(S::RANK, first.wrapping_add(hand.first.wrapping_add(lane) as usize));
    // SAFETY: the point is one of the hand's.
    match unsafe { probe(region, at, block) } {
        0 => UNKNOWN_TRIPS,
        trips => trips.min(u32::MAX.into()) as u32,
    }
}

/// The trips of the iteration's first inner loop; or 0 if it has none, or has an effect before it. See [`team::probed`].
///
/// # Safety
/// As `Region::run`, but for the point coming again afterwards.
#[inline(never)]
unsafe fn probe<S: Source, W: Sink, F: Body<S, W>>(region: &Region<S, W, F>, at: Point, block: Block<'_>) -> u64 {
    // SAFETY: the copy ends with this function, and the builder ends the iteration before it changes anything.
    unsafe { region.for_thread().run(at, &mut region.sinks.start(), block) };
    team::probed()
}

/// Counts so many teams for the warp, or for the block if they are larger.
///
/// # Safety
/// `counts` is null, or the launch's `Environment::give_ups`.
#[inline(never)]
unsafe fn count_teams<F>(counts: *mut GiveUps, size: u32, teams: u32) {
    if !counts.is_null() && team::member(size.max(LANES)) == 0 {
        // SAFETY: a row has a word for each size, which threads change only atomically.
        unsafe { AtomicU64::from_ptr(GiveUps::teams(counts, block_index(0), size)) }.fetch_add(teams.into(), Relaxed);
    }
}

/// How many lanes a warp has, and their bits.
#[inline]
fn lanes() -> (u32, u32) {
    let lanes = block_size(0).min(LANES);
    (lanes, u32::MAX.wrapping_shr(LANES.wrapping_sub(lanes)))
}

/// The iterations of a batch that a warp has: `count`, from number `first` on.
#[derive(Clone, Copy)]
struct Hand {
    /// What each warp has of a full batch.
    each: u32,
    first: u32,
    count: u32,
}

impl Hand {
    /// The batch has `here` of its `batch` iterations.
    #[inline]
    fn new(batch: u32, here: u32) -> Self {
        let warps = (block_size(0) / LANES).max(1);
        let each = batch.wrapping_add(warps.wrapping_sub(1)).wrapping_shr(warps.trailing_zeros());
        let first = (thread_index(0) / LANES).wrapping_mul(each);
        Self { each, first, count: here.saturating_sub(first).min(each) }
    }
}

/// Iterations of one hand whose teams have one size. Each set has a bit for each iteration of the hand.
struct Round {
    size: u32,
    /// The number in the batch of the hand's first iteration.
    start: u32,
    set: u32,
    /// The iterations that the warp's first team comes to. This thread's team takes the one `seat` further on.
    turns: u32,
    seat: u32,
}

/// Who runs which iteration of a batch.
struct Rounds<F> {
    hand: Hand,
    /// How many warps' long iterations the block has not come to yet.
    warps_left: u32,
    middling: u32,
    short: u32,
    /// That of the teams for the short ones.
    size: u32,
    body: PhantomData<F>,
}

impl<F> Rounds<F> {
    /// Sorts the batch, given what [`probe_own`] has.
    ///
    /// # Safety
    /// The whole block calls it, and none of its threads is still in an earlier batch.
    #[inline(never)]
    unsafe fn new(hand: Hand, trips: u32, launch: &TeamLaunch) -> Self {
        let (lanes, mask) = lanes();
        let from = |least: u32| ballot(mask, trips >= least);
        let mut long = from(launch.long);
        // SAFETY: the block reads the words only after the next barrier.
        unsafe { publish::<F>(long) };
        let is_shared = barrier_any(long != 0) && (!launch.keeps_even || barrier_any(long != from(1)));
        if !is_shared {
            long = 0;
        }
        let others = from(1) & !long;

        // The size suits the median, but leaves no lane without a team.
        let mut size =
            launch.least_size.max(lanes.wrapping_shr(others.count_ones().next_power_of_two().trailing_zeros()));
        let to_double = |size: u32| size.wrapping_mul(if size < NARROW { TO_DOUBLE.0 } else { TO_DOUBLE.1 });
        while size < lanes && (from(to_double(size)) & others).count_ones() > others.count_ones() / 2 {
            size = size.wrapping_mul(2);
        }
        let middling = if size < lanes { from(size.wrapping_mul(MOST_EACH)) & others } else { others };
        let warps_left = if is_shared { block_size(0).div_ceil(LANES) } else { 0 };
        Self { hand, warps_left, middling, short: others & !middling, size, body: PhantomData }
    }

    /// # Safety
    /// The whole block calls it, until it gives `None`.
    #[inline(never)]
    unsafe fn next(&mut self) -> Option<Round> {
        let whole = |size, start, set| Some(Round { size, start, set, turns: set, seat: 0 });
        while self.warps_left > 0 {
            self.warps_left = self.warps_left.wrapping_sub(1);
            // SAFETY: each warp wrote its word before the barrier in `new`.
            let long = unsafe { team::warp_words().add(self.warps_left as usize).read() };
            if long != 0 {
                return whole(block_size(0), self.warps_left.wrapping_mul(self.hand.each), long);
            }
        }
        let (lanes, mask) = lanes();
        if self.middling != 0 {
            return whole(lanes, self.hand.first, core::mem::take(&mut self.middling));
        }
        if self.short == 0 {
            return None;
        }
        let (shift, lane) = (self.size.trailing_zeros(), thread_index(0) % LANES);
        let turns = ballot(mask, (lane & lanes.wrapping_shr(shift).wrapping_sub(1) == 0) & (lane < self.hand.count));
        let set = core::mem::take(&mut self.short);
        Some(Round { size: self.size, start: self.hand.first, set, turns, seat: lane.wrapping_shr(shift) })
    }
}

/// Stores the warp's word.
///
/// # Safety
/// No thread is reading the words.
#[inline(never)]
unsafe fn publish<F>(word: u32) {
    if thread_index(0).is_multiple_of(LANES) {
        // SAFETY: each warp has one.
        unsafe { team::warp_words().add((thread_index(0) / LANES) as usize).write(word) };
    }
}

/// Takes the lowest bit from a set that has one, and gives its number.
#[inline]
fn take_lowest(set: &mut u32) -> u32 {
    let lowest = set.trailing_zeros();
    *set &= set.wrapping_sub(1);
    lowest
}
