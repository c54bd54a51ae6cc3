//! Which accesses the PTX memory model orders before a thread's next one.
//!
//! Time is one counter for the launch, which every barrier and release advances. An access leaves a [`Stamp`] of its
//! thread and that thread's time. It is ordered before what another thread does if:
//!
//! - both are in one block, and a barrier of the block or of their warp lies between; or
//! - a *release* covers it, and the other thread has acquired that release, directly or through a chain. A release
//!   covers its own thread's earlier accesses, and those that barriers order before it.
//!
//! Vector clocks over threads would be far too long, so they are over *channels*. Each location that is released to
//! gets a channel, and a thread's [`Knowledge`] says up to what time it has acquired each. Beyond [`CHANNELS`]
//! locations, several share one. That orders more than the model does, so it can hide a race but never invent one.
//! The same holds for a relaxed store, which here does not cut off the releases before it.

use super::{Fault, WARP};
use crate::interpreter::Reason;
use crate::interpreter::code::{self, Scope};
use crate::ptx::Space;
use std::collections::HashMap;
use std::rc::Rc;

const CHANNELS: usize = 64;
pub const MAX_BLOCKS: u32 = 1 << 24;
/// It leaves a margin in a stamp's 29 bits, as time is checked only between turns.
const MAX_TIME: u32 = (1 << 29) - (1 << 16);
/// The location through which `fence.sc` orders itself after earlier ones. No memory has this address.
const SEQUENTIAL_FENCES: u64 = u64::MAX;

/// From the top: the block in 24 bits, the thread in 10, the time in 29, and 1 for the scope `.cta`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Stamp(u64);

impl Stamp {
    /// Time starts at 1, so no access has this.
    pub const NONE: Self = Self(0);

    pub fn block(self) -> u32 {
        (self.0 >> 40) as u32
    }

    pub fn thread(self) -> u32 {
        (self.0 >> 30) as u32 & 0x3ff
    }

    fn time(self) -> u32 {
        (self.0 >> 1) as u32 & 0x1fff_ffff
    }

    pub fn scope(self) -> Scope {
        if self.0 & 1 == 1 { Scope::Block } else { Scope::Gpu }
    }

    pub fn with_scope(self, scope: Scope) -> Self {
        Self(self.0 | u64::from(scope == Scope::Block))
    }
}

/// A time for each of `N` things. `None` is all zeros, and most threads never have more.
#[derive(Clone, Default)]
pub struct Times<const N: usize>(Option<Rc<[u32; N]>>);

pub type Knowledge = Times<CHANNELS>;

impl<const N: usize> Times<N> {
    fn get(&self, index: usize) -> u32 {
        self.0.as_ref().map_or(0, |times| times[index])
    }

    fn set(&mut self, index: usize, time: u32) {
        Rc::make_mut(self.0.get_or_insert_with(|| Rc::new([0; N])))[index] = time;
    }

    /// Takes the later of each two times.
    #[inline]
    pub fn join(&mut self, other: &Self) {
        match (&mut self.0, &other.0) {
            (_, None) => {}
            (None, Some(_)) => self.clone_from(other),
            (Some(own), Some(other)) if Rc::ptr_eq(own, other) => {}
            (Some(own), Some(other)) => {
                Rc::make_mut(own).iter_mut().zip(**other).for_each(|(own, other)| *own = other.max(*own))
            }
        }
    }
}

/// What a thread follows at some moment, apart from its own accesses.
#[derive(Clone, Default)]
pub struct Past {
    /// The time of its block's last barrier.
    barrier: u32,
    /// For each lane of its warp, the time of the last `bar.warp.sync` that orders the lane before it.
    lanes: Times<WARP>,
    pub known: Knowledge,
}

/// What a release covers.
#[derive(Clone)]
struct Release {
    time: u32,
    past: Past,
}

/// A thread's place in the order. Its arrays have an element for each [`Scope`].
#[derive(Default)]
pub struct Clock {
    stamp: Stamp,
    pub past: Past,
    /// What its relaxed reads have seen, and a fence would acquire.
    observed: [Knowledge; 2],
    /// Its last fence, which each later strong write releases.
    fences: [Option<Release>; 2],
}

impl Clock {
    pub fn new(block: u32, thread: usize) -> Self {
        Self { stamp: Stamp(u64::from(block) << 40 | (thread as u64) << 30 | 1 << 1), ..Self::default() }
    }

    #[inline(always)]
    pub fn stamp(&self) -> Stamp {
        self.stamp
    }

    fn set_time(&mut self, time: u32) {
        self.stamp = Stamp(self.stamp.0 >> 30 << 30 | u64::from(time) << 1);
    }

    /// Whether program order or a barrier puts an access before this thread's next.
    #[inline(always)]
    pub fn follows_in_block(&self, stamp: Stamp) -> bool {
        // The block is in the top bits, then the warp, then the lane.
        let difference = self.stamp.0 ^ stamp.0;
        difference >> 30 == 0
            || (difference >> 40 == 0 && stamp.time() < self.past.barrier)
            || (difference >> 35 == 0 && stamp.time() < self.past.lanes.get(stamp.thread() as usize % WARP))
    }

    /// Leaves a barrier of the block or a warp. `past` is what [`Order`] made of all its threads' clocks.
    pub fn leave_barrier(&mut self, past: &Past, time: u32) {
        self.past.clone_from(past);
        self.set_time(time);
    }
}

/// That the accesses before `covers` were released on a channel at `time`.
#[derive(Clone, Copy)]
struct Publication {
    covers: u32,
    channel: usize,
    time: u32,
}

pub struct Order {
    time: u32,
    /// Whether the module has the scope `.cta`. If not, global memory needs no channels for single blocks.
    has_block_scope: bool,
    /// The channel of each word that has been released to: for the threads of one block, or for all.
    locations: HashMap<(Option<u32>, u64), usize>,
    channels: Vec<Knowledge>,
    /// By a block and one of its threads, or all of them. Each list is sorted by what it covers.
    publications: HashMap<(u32, Option<u32>), Vec<Publication>>,
}

impl Order {
    pub fn new(has_block_scope: bool) -> Self {
        Self { time: 1, has_block_scope, locations: HashMap::new(), channels: Vec::new(), publications: HashMap::new() }
    }

    pub fn tick(&mut self) -> u32 {
        self.time += 1;
        self.time
    }

    pub fn check_time(&self) -> Result<(), Fault> {
        if self.time < MAX_TIME {
            return Ok(());
        }
        Err(Fault::new(Reason::InvalidLaunch, "more barriers and fences than the interpreter can tell apart"))
    }

    /// What all threads follow after a barrier of their block at `time`, given all that they knew.
    pub fn after_block_barrier(known: Knowledge, time: u32) -> Past {
        Past { barrier: time, lanes: Times::default(), known }
    }

    /// Adds a thread to what all follow after a barrier of their warp at `time`.
    pub fn join_warp_barrier(past: &mut Past, clock: &Clock, time: u32) {
        past.barrier = clock.past.barrier;
        past.known.join(&clock.past.known);
        past.lanes.join(&clock.past.lanes);
        past.lanes.set(clock.stamp.thread() as usize % WARP, time);
    }

    /// Whether a thread has acquired a release that covers an access.
    pub fn has_acquired(&self, clock: &Clock, stamp: Stamp) -> bool {
        [Some(stamp.thread()), None].into_iter().filter_map(|who| self.publications.get(&(stamp.block(), who))).any(
            |list| {
                let covering = &list[list.partition_point(|it| it.covers <= stamp.time())..];
                covering.iter().any(|it| clock.past.known.get(it.channel) >= it.time)
            },
        )
    }

    /// The locations that a strong access to a generic address uses, each with the scope that it serves.
    fn locations(
        &self,
        clock: &Clock,
        address: u64,
        scope: Scope,
    ) -> impl Iterator<Item = (Scope, (Option<u32>, u64))> + use<> {
        // A byte's atomic operations are made of its word's.
        let (word, shared) = (address & !3, code::resolve(address).0 == Space::Shared);
        let near = (shared || self.has_block_scope).then_some((Scope::Block, (Some(clock.stamp.block()), word)));
        near.into_iter().chain((!shared && scope == Scope::Gpu).then_some((Scope::Gpu, (None, word))))
    }

    /// A strong read.
    pub fn read(&self, clock: &mut Clock, address: u64, scope: Scope, acquire: bool) {
        for (scope, location) in self.locations(clock, address, scope) {
            if let Some(&channel) = self.locations.get(&location) {
                let knowledge = if acquire { &mut clock.past.known } else { &mut clock.observed[scope as usize] };
                knowledge.join(&self.channels[channel]);
            }
        }
    }

    /// A strong write.
    pub fn write(&mut self, clock: &mut Clock, address: u64, scope: Scope, release: bool) {
        let own = release.then(|| self.release(clock));
        for (scope, location) in self.locations(clock, address, scope) {
            if let Some(release) = own.as_ref().or(clock.fences[scope as usize].as_ref()) {
                self.publish(clock.stamp, release, location);
            }
        }
    }

    #[inline(never)]
    pub fn fence(&mut self, clock: &mut Clock, scope: Scope, sequential: bool) {
        // A wider fence serves the narrower scope too.
        let scopes = ..=scope as usize;
        clock.observed[scopes].iter_mut().for_each(|observed| clock.past.known.join(&std::mem::take(observed)));
        if sequential {
            self.read(clock, SEQUENTIAL_FENCES, scope, true);
            self.write(clock, SEQUENTIAL_FENCES, scope, true);
        }
        let release = self.release(clock);
        clock.fences[scopes].fill(Some(release));
    }

    fn release(&mut self, clock: &mut Clock) -> Release {
        clock.set_time(self.tick());
        Release { time: self.time, past: clock.past.clone() }
    }

    fn publish(&mut self, by: Stamp, release: &Release, location: (Option<u32>, u64)) {
        let (time, next) = (self.tick(), self.locations.len() % CHANNELS);
        let channel = *self.locations.entry(location).or_insert(next);
        if channel == self.channels.len() {
            self.channels.push(Knowledge::default());
        }
        self.channels[channel].join(&release.past.known);
        self.channels[channel].set(channel, time);

        let first_lane = by.thread() & !(WARP as u32 - 1);
        let lanes = release.past.lanes.0.iter().flat_map(|times| (first_lane..).map(Some).zip(**times));
        let covered = [(Some(by.thread()), release.time), (None, release.past.barrier)].into_iter().chain(lanes);
        for (who, covers) in covered.filter(|(_, covers)| *covers > 0) {
            let list = self.publications.entry((by.block(), who)).or_default();
            let end = list.partition_point(|it| it.covers <= covers);
            if !list[..end].iter().rev().take_while(|it| it.covers == covers).any(|it| it.channel == channel) {
                list.insert(end, Publication { covers, channel, time });
            }
        }
    }
}
