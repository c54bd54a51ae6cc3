//! A resident block: its threads, its shared memory, and who waits for whom.

use super::WARP;
use super::order::Knowledge;
use super::race::History;
use super::thread::{Scratch, Thread};
use crate::interpreter::code::Meeting;
use crate::memory::PAGE;

#[derive(Default)]
pub struct Block {
    /// Its place among the resident blocks.
    pub place: usize,
    /// Its number in the grid.
    pub number: u32,
    /// `None` for a thread that has not started, is taking its turn, or has ended.
    pub threads: Vec<Option<Box<Thread>>>,
    /// How many threads have not ended.
    pub live: usize,
    pub warps: Vec<Warp>,
    pub shared: Scratch,
    /// One for each page of shared memory.
    pub histories: Vec<History>,
    /// The barrier of the whole block at which threads wait.
    pub barrier: Option<Barrier>,
    /// The barriers with a count of threads at which warps have arrived.
    pub counted_barriers: Vec<Barrier>,
    /// What the threads that have ended knew. The next barrier passes it on.
    pub bequest: Knowledge,
}

/// Each mask has a bit for each lane.
pub struct Warp {
    pub live: u32,
    /// The lanes that wait for other lanes.
    pub waiting: u32,
    /// The lanes that wait for other warps.
    pub parked: u32,
    /// For each waiting lane, what it waits at. Lanes meet those that have the same here.
    pub meetings: [(Meeting, u32); WARP],
}

pub struct Barrier {
    pub number: u32,
    /// The operation at which the first thread arrived.
    pub pc: usize,
    /// How many threads have arrived.
    pub arrived: usize,
    /// How many must, if it names a count.
    pub expected: usize,
    pub waiting: Vec<usize>,
}

impl Block {
    pub fn new(place: usize) -> Self {
        Self { place, ..Self::default() }
    }

    /// Makes this a new block. It is unused, or all its threads have ended.
    pub fn start(&mut self, number: u32, threads: usize, shared_bytes: usize) {
        (self.number, self.live, self.bequest) = (number, threads, Knowledge::default());
        self.threads.resize_with(threads, || None);
        self.warps.clear();
        self.warps.extend((0..threads).step_by(WARP).map(|first| Warp {
            live: u32::MAX >> (first + WARP).saturating_sub(threads),
            waiting: 0,
            parked: 0,
            meetings: [(Meeting::WarpBarrier, 0); WARP],
        }));
        self.shared.resize(0);
        self.shared.resize(shared_bytes);
        self.histories.clear();
        self.histories.resize_with(shared_bytes.div_ceil(PAGE), History::new);
        self.counted_barriers.clear();
    }

    /// A thread that has started, and is between turns.
    pub fn thread(&mut self, number: usize) -> &mut Thread {
        self.threads[number].as_mut().expect("the thread is between turns")
    }
}
