//! One launch: which blocks are resident, and whose turn it is.

mod access;
mod block;
mod collective;
mod execute;
mod order;
mod race;
mod thread;

use super::code::Program;
use super::{Launch, Reason, Statistics, Stop};
use crate::memory::Memory;
use crate::random::Random;
use block::Block;
use order::Order;
use std::sync::Arc;
use thread::Thread;

const WARP: usize = 32;
/// Most turns are long, so that a thread seldom loses its turn while it holds a lock. One in eight is short.
const LONG_TURN: usize = 4096;
const SHORT_TURN: usize = 32;
/// After this many turns in which nothing changed, the threads are examined for a deadlock.
const QUIET_TURNS: u32 = 1 << 14;

/// A [`Stop`] that does not yet say where.
struct Fault(Box<(Reason, String)>);

impl Fault {
    #[cold]
    fn new(reason: Reason, detail: impl Into<String>) -> Self {
        Self(Box::new((reason, detail.into())))
    }
}

/// How a thread's turn ended.
#[derive(Clone, Copy, PartialEq)]
enum End {
    Preempted,
    /// It sleeps, or has found memory unchanged twice at one instruction.
    Spinning,
    /// It stands at a compare-and-swap, which takes effect in its next turn.
    Travelling,
    /// It stands at a collective operation.
    Waiting,
    Exited,
}

/// What all threads of a launch share.
struct Machine<'a> {
    launch: &'a Launch<'a>,
    program: &'a Program,
    memory: &'a Memory,
    pages: access::Pages,
    order: Order,
    /// Threads that can run: the place of their block among the resident ones, and their number in it.
    runnable: Vec<(usize, usize)>,
    instructions: u64,
    swaps: u64,
    /// Turns since anything happened that could end another thread's spin.
    quiet_turns: u32,
    /// The operation and address of this turn's last strong access, if that changed nothing.
    last_poll: Option<(usize, u64)>,
}

struct Scheduler<'a> {
    machine: Machine<'a>,
    random: Random,
    resident: Vec<Block>,
    /// The numbers of the blocks that have not started.
    pending: Box<dyn Iterator<Item = u32>>,
    /// Threads that have ended, whose memory the next ones take over.
    #[allow(clippy::vec_box, reason = "a thread moves in and out of its block at each turn")]
    spare: Vec<Box<Thread>>,
}

pub fn run(launch: &Launch<'_>, memory: &Memory) -> Result<Statistics, Stop> {
    let blocks = check(launch).map_err(|detail| Stop {
        reason: Reason::InvalidLaunch,
        detail: detail.into(),
        kernel: launch.kernel.name().into(),
        instruction: None,
        thread: None,
    })?;
    let program = &*launch.kernel.program;
    let mut random = Random(launch.seed);
    let (first, step) = (random.below(blocks as usize) as u64, [1, blocks - 1][random.below(2)]);
    let machine = Machine {
        launch,
        program,
        memory,
        pages: access::Pages::new(),
        order: Order::new(program.has_block_scope),
        runnable: Vec::new(),
        instructions: 0,
        swaps: 0,
        quiet_turns: 0,
        last_poll: None,
    };
    let pending = Box::new((0..blocks).map(move |count| ((first + count * step) % blocks) as u32));
    Scheduler { machine, random, resident: Vec::new(), pending, spare: Vec::new() }.run()
}

/// Gives the number of blocks.
fn check(launch: &Launch<'_>) -> Result<u64, &'static str> {
    let kernel = launch.kernel;
    let [blocks, threads] =
        [launch.grid, launch.block].map(|sizes| sizes.map(u128::from).into_iter().product::<u128>());
    let faults = [
        (!Arc::ptr_eq(&kernel.program, &launch.globals.program), "a launch with the variables of another module"),
        (launch.parameters.len() != kernel.parameter_bytes(), "arguments that do not fit the kernel's parameters"),
        (blocks == 0 || threads == 0 || launch.resident_blocks == 0, "a launch with no threads"),
        (threads > kernel.max_threads().into(), "a block with more threads than the kernel allows"),
        (kernel.function().required_block.is_some_and(|it| it != launch.block), "a block that `.reqntid` forbids"),
        (blocks > order::MAX_BLOCKS.into(), "more blocks than the interpreter can tell apart"),
    ];
    faults.into_iter().find(|(found, _)| *found).map_or(Ok(blocks as u64), |(_, detail)| Err(detail))
}

/// The position of a number among `sizes`, in which x varies fastest.
fn position(number: u32, [x, y, _]: [u32; 3]) -> [u32; 3] {
    if number < x { [number, 0, 0] } else { [number % x, number / x % y, number / x / y] }
}

impl Scheduler<'_> {
    fn run(mut self) -> Result<Statistics, Stop> {
        while self.resident.len() < self.machine.launch.resident_blocks
            && let Some(number) = self.pending.next()
        {
            let mut block = Block::new(self.resident.len());
            self.machine.start_block(&mut block, number);
            self.resident.push(block);
        }
        while !self.machine.runnable.is_empty() {
            let choice = self.random.below(self.machine.runnable.len());
            let (place, number) = self.machine.runnable[choice];
            if let Some(thread) = self.resident[place].threads[number].as_mut().filter(|it| it.turns_to_sleep > 0) {
                thread.turns_to_sleep -= 1;
                continue;
            }
            let bits = self.random.bits() as usize;
            self.turn(choice, 1 + (bits >> 3) % if bits & 7 == 0 { SHORT_TURN } else { LONG_TURN })?;
            if self.machine.quiet_turns > QUIET_TURNS {
                self.look_for_deadlock()?;
            }
        }
        for block in &self.resident {
            if let Some(thread) = block.threads.iter().flatten().next() {
                let detail = "a barrier or a warp's operation that not all of its threads reach";
                return Err(self.machine.stop(Fault::new(Reason::Divergence, detail), block, thread.number, thread.pc));
            }
        }
        Ok(Statistics { instructions: self.machine.instructions, swaps: self.machine.swaps })
    }

    /// Runs one of the runnable threads for at most `length` operations.
    fn turn(&mut self, choice: usize, length: usize) -> Result<End, Stop> {
        let machine = &mut self.machine;
        let (place, number) = machine.runnable[choice];
        let block = &mut self.resident[place];
        let mut thread = block.threads[number].take().unwrap_or_else(|| {
            let mut thread = self.spare.pop().unwrap_or_default();
            thread.start(machine.launch, block.number, number);
            thread
        });
        machine.quiet_turns += 1;
        let end = machine.execute(block, &mut thread, length);
        let pc = thread.pc;
        let end = end.map_err(|fault| machine.stop(fault, block, number, pc))?;
        if matches!(end, End::Waiting | End::Exited) {
            machine.runnable.swap_remove(choice);
            machine.quiet_turns = 0;
        }
        let outcome = if end == End::Exited {
            let outcome = machine.leave(block, &thread);
            self.spare.push(thread);
            outcome
        } else {
            block.threads[number] = Some(thread);
            match end {
                End::Waiting => machine.arrive(block, number),
                End::Spinning => machine.settle_warp(block, number / WARP, true),
                _ => Ok(()),
            }
        };
        outcome.and_then(|()| machine.order.check_time()).map_err(|fault| machine.stop(fault, block, number, pc))?;
        if block.live == 0
            && let Some(number) = self.pending.next()
        {
            machine.start_block(block, number);
        }
        Ok(end)
    }

    /// Stops if every thread that can run comes round its loop to the very same state, and changes nothing.
    fn look_for_deadlock(&mut self) -> Result<(), Stop> {
        for choice in 0..self.machine.runnable.len() {
            let (place, number) = self.machine.runnable[choice];
            let mut states = [None; 2];
            for state in &mut states {
                let mut ends = (0..LONG_TURN).map(|_| self.turn(choice, LONG_TURN));
                let end = ends.find(|end| !matches!(end, Ok(End::Travelling))).transpose()?;
                if end != Some(End::Spinning) || self.machine.quiet_turns == 0 {
                    self.machine.quiet_turns = 0;
                    return Ok(());
                }
                *state = Some(self.resident[place].thread(number).fingerprint());
            }
            if states[0] != states[1] {
                self.machine.quiet_turns = 0;
                return Ok(());
            }
        }
        let (place, number) = self.machine.runnable[0];
        let block = &mut self.resident[place];
        let pc = block.thread(number).pc - 1;
        let fault =
            Fault::new(Reason::Deadlock, "a deadlock: every thread that can run spins on memory that none will change");
        Err(self.machine.stop(fault, block, number, pc))
    }
}

impl Machine<'_> {
    fn start_block(&mut self, block: &mut Block, number: u32) {
        let threads = self.launch.block.iter().product::<u32>() as usize;
        block.start(number, threads, self.shared_bytes());
        self.runnable.extend((0..threads).map(|thread| (block.place, thread)));
    }

    fn shared_bytes(&self) -> usize {
        match self.launch.shared_bytes {
            0 => self.program.static_shared_bytes,
            dynamic => self.program.dynamic_shared_start + dynamic,
        }
    }

    #[cold]
    fn stop(&self, fault: Fault, block: &Block, thread: usize, pc: usize) -> Stop {
        let (reason, detail) = *fault.0;
        Stop {
            reason,
            detail,
            kernel: self.launch.kernel.name().into(),
            instruction: Some(self.program.line(self.program.lines[pc])),
            thread: Some((position(block.number, self.launch.grid), position(thread as u32, self.launch.block))),
        }
    }
}
