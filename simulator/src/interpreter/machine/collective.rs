//! Barriers and a warp's operations: who waits for whom, and what each thread gets.
//!
//! A thread that has ended counts as arrived, as it does from sm_70 on. Threads that wait for each other at different
//! operations can never go on, which the scheduler finds when nothing else is left to run.

use super::block::{Barrier, Block};
use super::order::{Order, Past};
use super::thread::Thread;
use super::{Fault, Machine, WARP};
use crate::interpreter::Reason;
use crate::interpreter::code::{self, Collective, Meeting, Op, Register, Scope, Shuffle, Vote, WINDOW};
use crate::interpreter::value::{Value, Width};
use crate::ptx::Space;

const BARRIERS: u32 = 16;

fn lanes(mut mask: u32) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

fn defined(thread: &mut Thread, register: Register) -> Result<u32, Fault> {
    match *thread.register(register) {
        Value { bits, undefined: 0 } => Ok(bits as u32),
        _ => Err(Fault::new(Reason::Undefined, "a mask, barrier or count that depends on what nothing wrote")),
    }
}

/// A barrier with a count orders its threads as a release and an acquire would, of this unused shared address.
fn barrier_address(number: u32) -> u64 {
    code::window(Space::Shared) + WINDOW / 2 + 4 * u64::from(number)
}

impl<'a> Machine<'a> {
    fn collective(&self, thread: &Thread) -> &'a Collective {
        let Op::Collective(op) = &self.program.code[thread.pc] else { unreachable!("a thread waits only at these") };
        op
    }

    /// The first source of the operation that a thread waits at.
    fn contribution(&self, thread: &mut Thread) -> Value {
        let op = self.collective(thread);
        thread.register(op.sources[0]).flip(op.negate.into())
    }

    fn wake(&mut self, block: &mut Block, number: usize, results: [Value; 2]) {
        let thread = block.thread(number);
        for (register, value) in self.collective(thread).results.into_iter().zip(results) {
            *thread.register(register) = value;
        }
        thread.pc += 1;
        let warp = &mut block.warps[number / WARP];
        warp.waiting &= !(1 << (number % WARP));
        warp.parked &= !(1 << (number % WARP));
        self.runnable.push((block.place, number));
        self.quiet_turns = 0;
    }

    /// A thread has reached a collective operation.
    pub(super) fn arrive(&mut self, block: &mut Block, number: usize) -> Result<(), Fault> {
        let thread = block.thread(number);
        let (op, pc, lane) = (self.collective(thread), thread.pc, number % WARP);
        let group = if op.kind == Meeting::ActiveMask { pc as u32 } else { defined(thread, op.group)? };
        let warp = &mut block.warps[number / WARP];
        match op.kind {
            Meeting::Barrier { .. } if group >= BARRIERS => {
                return Err(Fault::new(Reason::Divergence, format!("barrier {group}, where a block has {BARRIERS}")));
            }
            Meeting::Barrier { counted: false, .. } => {
                let barrier = block.barrier.get_or_insert_with(|| Barrier::new(group, pc, 0));
                if (barrier.number, barrier.pc) != (group, pc) {
                    let (number, line) = (barrier.number, self.program.lines[barrier.pc]);
                    let detail = format!(
                        "a barrier that not all threads reach: others wait at barrier {number}, on line {line}"
                    );
                    return Err(Fault::new(Reason::Divergence, detail));
                }
                barrier.waiting.push(number);
                warp.parked |= 1 << lane;
                self.settle_block(block);
            }
            Meeting::WarpBarrier | Meeting::Shuffle(_) | Meeting::Vote(_) | Meeting::Match { .. }
                if group >> lane & 1 == 0 =>
            {
                return Err(Fault::new(
                    Reason::Divergence,
                    format!("a member mask, {group:#010x}, without its own lane"),
                ));
            }
            _ => {
                warp.waiting |= 1 << lane;
                warp.meetings[lane] = (op.kind, group);
            }
        }
        self.settle_warp(block, number / WARP, false)
    }

    /// A thread has ended.
    pub(super) fn leave(&mut self, block: &mut Block, thread: &Thread) -> Result<(), Fault> {
        block.live -= 1;
        block.warps[thread.number / WARP].live &= !(1 << (thread.number % WARP));
        block.bequest.join(&thread.clock.past.known);
        self.settle_block(block);
        self.settle_warp(block, thread.number / WARP, false)
    }

    /// Opens the barrier of the whole block, if all threads are there.
    fn settle_block(&mut self, block: &mut Block) {
        let Some(barrier) = block.barrier.take_if(|barrier| barrier.waiting.len() == block.live) else { return };
        let mut known = std::mem::take(&mut block.bequest);
        barrier.waiting.iter().for_each(|number| known.join(&block.thread(*number).clock.past.known));
        let time = self.order.tick();
        let past = Order::after_block_barrier(known, time);
        barrier.waiting.iter().for_each(|number| block.thread(*number).clock.leave_barrier(&past, time));
        self.open(block, &barrier.waiting);
    }

    /// Wakes the threads at a barrier, with the result of its reduction.
    fn open(&mut self, block: &mut Block, waiting: &[usize]) {
        let Some(&first) = waiting.first() else { return };
        let result = match self.collective(block.thread(first)).kind {
            Meeting::Barrier { reduction: Some(kind), .. } => {
                vote(kind, waiting.iter().map(|number| (number % WARP, self.contribution(block.thread(*number)))))
            }
            _ => Value::new(0),
        };
        waiting.iter().for_each(|number| self.wake(block, *number, [result; 2]));
    }

    /// Completes each operation of a warp that all its lanes have reached.
    ///
    /// Lanes at `activemask` wait for the others as long as any runs, as a converged warp would have them together.
    /// With `impatient` they do not, because one of the others is spinning and may be waiting for them.
    pub(super) fn settle_warp(&mut self, block: &mut Block, index: usize, impatient: bool) -> Result<(), Fault> {
        let mut unsettled = block.warps[index].waiting;
        while let Some(lane) = lanes(unsettled).next() {
            let warp = &block.warps[index];
            let meeting @ (kind, group) = warp.meetings[lane];
            let needed = match kind {
                Meeting::ActiveMask if impatient => 0,
                Meeting::ActiveMask => warp.live & !warp.waiting & !warp.parked,
                Meeting::Barrier { .. } => warp.live,
                _ => warp.live & group,
            };
            unsettled &= !(1 << lane);
            if needed & !warp.waiting != 0 {
                continue;
            }
            let present =
                lanes(warp.waiting).filter(|lane| warp.meetings[*lane] == meeting).map(|lane| 1 << lane).sum::<u32>();
            unsettled &= !present;
            if needed & !present == 0 {
                self.complete(block, index * WARP, meeting, present)?;
            }
        }
        Ok(())
    }

    /// `first` is the number of the warp's first thread.
    fn complete(
        &mut self,
        block: &mut Block,
        first: usize,
        (kind, group): (Meeting, u32),
        present: u32,
    ) -> Result<(), Fault> {
        let mut values = [Value::junk(Width::new(32)); WARP];
        lanes(present).for_each(|lane| values[lane] = self.contribution(block.thread(first + lane)));
        let members = Value::new(present.into());
        let ballot =
            |value: &dyn Fn(usize) -> Value| vote(Vote::Ballot, lanes(present).map(|lane| (lane, value(lane))));
        let common = match kind {
            Meeting::Barrier { waits, .. } => return self.arrive_counted(block, first, group, present, waits),
            Meeting::WarpBarrier => {
                let (mut past, time) = (Past::default(), self.order.tick());
                lanes(present)
                    .for_each(|lane| Order::join_warp_barrier(&mut past, &block.thread(first + lane).clock, time));
                lanes(present).for_each(|lane| block.thread(first + lane).clock.leave_barrier(&past, time));
                members
            }
            Meeting::Vote(kind) => vote(kind, lanes(present).map(|lane| (lane, values[lane]))),
            _ => members,
        };
        for lane in lanes(present) {
            let results = match kind {
                Meeting::Shuffle(mode) => {
                    let thread = block.thread(first + lane);
                    let [_, b, c] = self.collective(thread).sources.map(|register| *thread.register(register));
                    let (source, control) =
                        (shuffle_source(mode, lane, b.bits, c.bits), b.undefined & 0x1f | c.undefined & 0x1f1f);
                    let value = values[source.unwrap_or(lane)].steered_by(control, Width::new(32));
                    [value, Value::derived(source.is_some().into(), control, Width::new(1))]
                }
                Meeting::Match { all, .. } => {
                    let equal = ballot(&|other| values[other].equals(values[lane]));
                    let unanimous = equal.equals(members);
                    [if all { unanimous.select(members, Value::new(0)) } else { equal }, unanimous]
                }
                _ => [common; 2],
            };
            self.wake(block, first + lane, results);
        }
        Ok(())
    }

    /// A whole warp has reached a barrier with a count, for which it counts as 32 threads.
    fn arrive_counted(
        &mut self,
        block: &mut Block,
        first: usize,
        number: u32,
        present: u32,
        waits: bool,
    ) -> Result<(), Fault> {
        let threads = lanes(present).map(|lane| first + lane);
        let thread = block.thread(first + present.trailing_zeros() as usize);
        let (pc, expected) = (thread.pc, defined(thread, self.collective(thread).sources[1])? as usize);
        for thread in threads.clone() {
            self.order.write(&mut block.thread(thread).clock, barrier_address(number), Scope::Block, true);
        }
        let barriers = &mut block.counted_barriers;
        let index = barriers.iter().position(|barrier| barrier.number == number).unwrap_or_else(|| {
            barriers.push(Barrier::new(number, pc, expected));
            barriers.len() - 1
        });
        let barrier = &mut barriers[index];
        if expected != barrier.expected || expected == 0 || expected % WARP != 0 {
            let detail =
                format!("a barrier for {expected} threads, which is not whole warps or not what the others expect");
            return Err(Fault::new(Reason::Divergence, detail));
        }
        barrier.arrived += WARP;
        if waits {
            barrier.waiting.extend(threads);
            block.warps[first / WARP].waiting &= !present;
            block.warps[first / WARP].parked |= present;
        } else {
            threads.for_each(|thread| self.wake(block, thread, [Value::new(0); 2]));
        }
        if block.counted_barriers[index].arrived == expected {
            let waiting = block.counted_barriers.swap_remove(index).waiting;
            for &thread in &waiting {
                self.order.read(&mut block.thread(thread).clock, barrier_address(number), Scope::Block, true);
            }
            self.open(block, &waiting);
        }
        Ok(())
    }
}

impl Barrier {
    fn new(number: u32, pc: usize, expected: usize) -> Self {
        Self { number, pc, arrived: 0, expected, waiting: Vec::new() }
    }
}

/// Combines predicates, each with its lane.
fn vote(kind: Vote, predicates: impl Iterator<Item = (usize, Value)>) -> Value {
    let (mut all, mut any, mut ballot, mut count) = (Value::new(1), Value::new(0), Value::new(0), Value::new(0));
    for (lane, predicate) in predicates {
        (all, any, count) = (all.and(predicate), any.or(predicate), count.add(predicate));
        ballot = ballot.or(predicate.rearrange(|bit| bit << lane));
    }
    match kind {
        Vote::All => all,
        Vote::Any => any,
        Vote::Uniform => all.or(any.flip(1)),
        Vote::Ballot => ballot,
        Vote::Count => count,
    }
}

/// The lane that a shuffle reads, if it is in range. `c` holds the clamp, and above it the mask of the segment.
fn shuffle_source(mode: Shuffle, lane: usize, b: u64, c: u64) -> Option<usize> {
    let (lane, b, clamp, segment) = (lane as i32, b as i32 & 31, c as i32 & 31, (c >> 8) as i32 & 31);
    let bound = lane & segment | clamp & !segment;
    let source = match mode {
        Shuffle::Up => lane - b,
        Shuffle::Down => lane + b,
        Shuffle::Butterfly => lane ^ b,
        Shuffle::Index => lane & segment | b & !segment,
    };
    (if mode == Shuffle::Up { source >= bound } else { source <= bound }).then_some(source as usize)
}
