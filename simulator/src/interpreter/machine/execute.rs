//! The loop that executes one thread's turn.

use super::block::Block;
use super::thread::Thread;
use super::{End, Fault, Machine, WARP, position};
use crate::interpreter::Reason;
use crate::interpreter::code::{Binary, Call, Op, Special, Strength};
use crate::interpreter::value::Value;

/// Why a thread leaves the loop over one frame's registers.
enum Leave<'a> {
    End(End),
    Call(&'a Call),
    Return,
}

/// What a turn stands for: about the time that an access to memory takes.
const TURN_NANOSECONDS: u32 = 512;
/// In nanoseconds, as the ISA has it.
const LONGEST_SLEEP: u32 = 1_000_000;

#[cold]
fn undefined_branch() -> Fault {
    Fault::new(Reason::Undefined, "a branch or a guard that depends on what nothing wrote")
}

impl<'a> Machine<'a> {
    /// Runs at most `length` operations. After a fault, the thread stands at the one that caused it.
    pub(super) fn execute(&mut self, block: &mut Block, thread: &mut Thread, length: usize) -> Result<End, Fault> {
        self.last_poll = thread.poll_before_swap.take();
        let mut left = length;
        loop {
            let (mut registers, before) = (std::mem::take(&mut thread.registers), left);
            let leave = self.execute_in_frame(block, thread, &mut registers[thread.frame.registers..], &mut left);
            thread.registers = registers;
            self.instructions += (before - left) as u64;
            match leave? {
                Leave::End(end) => return Ok(end),
                Leave::Call(call) => thread.call(self.launch, call)?,
                Leave::Return if thread.finish_call(self.launch) => {}
                Leave::Return => return Ok(End::Exited),
            }
        }
    }

    #[inline(never)]
    fn execute_in_frame(
        &mut self,
        block: &mut Block,
        thread: &mut Thread,
        registers: &mut [Value],
        budget: &mut usize,
    ) -> Result<Leave<'a>, Fault> {
        let (code, mut pc, mut left) = (&self.program.code[..], thread.pc, *budget);
        macro_rules! register {
            ($index:expr) => {
                registers[$index as usize]
            };
        }
        macro_rules! binary {
            ($operands:expr, |$a:ident, $b:ident| $result:expr) => {{
                let Binary { d, a, b } = $operands;
                let ($a, $b) = (register!(a), register!(b));
                register!(d) = $result;
            }};
        }
        macro_rules! checked {
            ($result:expr) => {
                match $result {
                    Ok(value) => value,
                    Err(fault) => break Err(fault),
                }
            };
        }
        macro_rules! jump {
            ($target:expr) => {{
                pc = $target as usize;
                continue;
            }};
        }
        macro_rules! give_way {
            () => {{
                pc += 1;
                break Ok(Leave::End(End::Spinning));
            }};
        }

        let leave = loop {
            if left == 0 {
                break Ok(Leave::End(End::Preempted));
            }
            left -= 1;
            match code[pc] {
                Op::Move { d, a } => register!(d) = register!(a),
                Op::Resize { signed, from, to, d, a } => register!(d) = register!(a).extend(from, signed).truncate(to),
                Op::Add(width, operands) => binary!(operands, |a, b| a.add(b).truncate(width)),
                Op::Subtract(width, operands) => binary!(operands, |a, b| a.subtract(b).truncate(width)),
                Op::Multiply(width, operands) => binary!(operands, |a, b| a.multiply(b).truncate(width)),
                Op::MultiplyAdd(width, operands, c) => {
                    binary!(operands, |a, b| a.multiply(b).add(register!(c)).truncate(width))
                }
                Op::And(operands) => binary!(operands, |a, b| a.and(b)),
                Op::Or(operands) => binary!(operands, |a, b| a.or(b)),
                Op::Xor(operands) => binary!(operands, |a, b| a.xor(b)),
                Op::ShiftLeft(width, operands) => binary!(operands, |a, b| {
                    a.rearrange(|bits| bits.unbounded_shl(b.bits as u32)).truncate(width).steered_by(b.undefined, width)
                }),
                Op::ShiftRight { signed: false, width, operands } => binary!(operands, |a, b| {
                    a.rearrange(|bits| bits.unbounded_shr(b.bits as u32)).steered_by(b.undefined, width)
                }),
                Op::ShiftRight { signed: true, width, operands } => binary!(operands, |a, b| {
                    let shifted = a.rearrange(|bits| (width.sign_extend(bits) >> b.bits.min(63)) as u64);
                    shifted.truncate(width).steered_by(b.undefined, width)
                }),
                Op::Equal { negate, operands } => binary!(operands, |a, b| a.equals(b).flip(negate.into())),
                Op::Less { negate, operands, sign } => {
                    binary!(operands, |a, b| a.flip(sign).less(b.flip(sign)).flip(negate.into()))
                }
                Op::Select(operands, predicate) => binary!(operands, |a, b| register!(predicate).select(a, b)),
                Op::Binary(operands, ref function) => binary!(operands, |a, b| function(a, b)),
                Op::Ternary(ref ternary) => {
                    binary!(ternary.operands, |a, b| (ternary.function)(a, b, register!(ternary.c)))
                }
                Op::General(ref general) => {
                    let ([a, b, c, d], [first, second]) = (general.sources, general.results);
                    [register!(first), register!(second)] =
                        (general.function)([register!(a), register!(b), register!(c), register!(d)]);
                }
                Op::Special(special, d) => register!(d) = Value::new(self.special(special, block, thread)),
                Op::Load(d, ref access) => {
                    let base = register!(access.base);
                    checked!(self.load(block, thread, access, base, &mut register!(d)));
                    if matches!(access.strength, Strength::Strong { .. }) && self.polls_again(pc, base) {
                        give_way!();
                    }
                }
                Op::Store(a, ref access) => {
                    checked!(self.store(block, thread, access, register!(access.base), register!(a)))
                }
                Op::Atomic(ref atomic) => {
                    // On a GPU all other threads run while a swap is on its way to memory, and so can make it fail.
                    if atomic.is_compare_and_swap {
                        thread.is_swapping = !thread.is_swapping;
                        if thread.is_swapping {
                            thread.poll_before_swap = self.last_poll;
                            break Ok(Leave::End(End::Travelling));
                        }
                        self.swaps += 1;
                    }
                    let (base, operands) =
                        (register!(atomic.access.base), atomic.operands.map(|index| register!(index)));
                    let (old, changed) = checked!(self.atomic(block, thread, atomic, base, operands));
                    if let Some(d) = atomic.d {
                        register!(d) = old;
                    }
                    if changed {
                        self.last_poll = None;
                    } else if self.polls_again(pc, base) {
                        give_way!();
                    }
                }
                Op::Fence { scope, sequential } => self.order.fence(&mut thread.clock, scope, sequential),
                Op::Jump(target) => jump!(target),
                Op::Branch { when, predicate, target } => {
                    let predicate = register!(predicate);
                    if predicate.undefined != 0 {
                        break Err(undefined_branch());
                    }
                    if predicate.bits == u64::from(when) {
                        // This keeps it a branch, which the host can predict. With a select, every fetch would wait.
                        std::hint::cold_path();
                        jump!(target);
                    }
                }
                Op::Switch(index, ref targets) => match register!(index) {
                    Value { undefined: 1.., .. } => break Err(undefined_branch()),
                    Value { bits, .. } if let Some(&target) = targets.get(bits as usize) => jump!(target),
                    _ => break Err(Fault::new(Reason::BadTarget, "an index beyond the list of targets")),
                },
                Op::Call(ref call) => break Ok(Leave::Call(call)),
                Op::Return => break Ok(Leave::Return),
                Op::Exit => break Ok(Leave::End(End::Exited)),
                Op::Trap => break Err(Fault::new(Reason::Trap, "a trap")),
                Op::Sleep(time) => {
                    thread.turns_to_sleep = (register!(time).bits as u32).min(LONGEST_SLEEP) / TURN_NANOSECONDS;
                    give_way!()
                }
                Op::Collective(_) => break Ok(Leave::End(End::Waiting)),
            }
            pc += 1;
        };
        (thread.pc, *budget) = (pc, left);
        leave
    }

    /// Notes a strong access that changed nothing, and tells whether the one before it was the same.
    fn polls_again(&mut self, pc: usize, base: Value) -> bool {
        self.last_poll.replace((pc, base.bits)) == Some((pc, base.bits))
    }

    #[inline(never)]
    fn special(&self, special: Special, block: &Block, thread: &Thread) -> u64 {
        let (launch, lane) = (self.launch, thread.number % WARP);
        match special {
            Special::Thread(axis) => position(thread.number as u32, launch.block)[axis as usize].into(),
            Special::BlockSize(axis) => launch.block[axis as usize].into(),
            Special::Block(axis) => position(block.number, launch.grid)[axis as usize].into(),
            Special::GridSize(axis) => launch.grid[axis as usize].into(),
            Special::Lane => lane as u64,
            Special::Warp => (thread.number / WARP) as u64,
            Special::Lanes(wanted) => {
                let masks: [u32; 3] = [(1 << lane) - 1, 1 << lane, !1 << lane];
                masks.into_iter().zip(wanted).map(|(mask, wanted)| if wanted { mask.into() } else { 0 }).sum()
            }
            // Each resident block has a processor to itself.
            Special::Processor => block.place as u64,
            Special::Processors => u64::from(launch.resident_blocks as u32),
            Special::DynamicSharedBytes => launch.shared_bytes as u64,
            Special::TotalSharedBytes => self.shared_bytes() as u64,
            Special::Clock(width) => self.instructions & width.mask(),
        }
    }
}
