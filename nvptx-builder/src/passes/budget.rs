//! Tells the assembler how many registers a kernel that waits for many loads should take.
//!
//! Left to itself, it may save registers by keeping one load of an unrolled loop in flight at a time, or take so many
//! that a multiprocessor holds a single block. With a budget, it spends that on starting loads early.

use super::control_flow::ControlFlow;
use super::job::Walk;
use crate::llvm::{Function, Instruction, Opcode, TypeKind};
use crate::nvptx::target;
use offload_kernels::contract::teams::Teams;
use std::collections::HashMap;

/// The registers that an inner loop should have to spare, for loads that are in flight.
const FOR_LOADS: u64 = 36;
/// With more live registers than each of these, a kernel with teams halves its block. They are generous, as the count
/// includes what the assembler computes again, and what waits outside the inner loops.
const MOST_LIVE_WITH_TEAMS: [u64; 2] = [128, 256];

/// What the survey has found the body to be.
#[derive(Clone, Copy, PartialEq)]
pub enum Body {
    /// It has no loop once those of constant length are unrolled.
    Straight,
    Looped,
    /// The survey has chosen as many members as the budget holds.
    Jammed,
    Unknown,
}

pub fn run(kernel: Function, body: Body, walk: Walk) {
    // The loads that one block must have to be worth a budget.
    let loads = match body {
        Body::Straight => 24,
        Body::Looped | Body::Jammed => 4,
        Body::Unknown => return,
    };
    let flow = ControlFlow::new(kernel);
    let mut blocks = flow.order.iter().filter(|&&block| body != Body::Looped || walk.depth(&flow, block) > 0);
    if !blocks.any(|block| block.instructions().into_iter().filter(|&it| is_from_memory(it)).count() >= loads) {
        return;
    }
    // With too few, values would spill to memory.
    let live = most_live(&flow);
    let registers = match body {
        Body::Straight => Some(64).filter(|&registers| live <= registers),
        Body::Looped if live <= 128 => [64, 80].into_iter().find(|&it| live + FOR_LOADS <= it).or(Some(128)),
        Body::Jammed => Some(128),
        _ => None,
    };
    registers.inspect(|&registers| target::limit_registers(kernel, registers));
}

/// The same for a kernel with teams, whose blocks are as large as its registers allow.
pub fn with_teams(kernel: Function) {
    let live = most_live(&ControlFlow::new(kernel));
    let threads = Teams::BLOCK_THREADS >> MOST_LIVE_WITH_TEAMS.iter().filter(|&&most| live > most).count();
    target::fill_multiprocessor(kernel, threads);
}

/// The same for a sort, whose blocks wait often, so that a multiprocessor needs several to stay busy.
pub fn with_steps(kernel: Function) {
    target::limit_registers(kernel, 64);
}

fn is_from_memory(it: Instruction) -> bool {
    it.opcode() == Opcode::Load && !it.operand(0).base().is_passed_by_value()
}

/// About how many registers are needed at once, on the paths that do not panic.
fn most_live(flow: &ControlFlow) -> u64 {
    let blocks = flow.order.iter().filter(|&&block| !flow.is_doomed(block));
    let instructions: Vec<_> = blocks.flat_map(|block| block.instructions()).collect();
    let places: HashMap<_, _> = instructions.iter().copied().zip(0usize..).collect();
    let mut changes = vec![0i64; instructions.len()];
    for (start, &it) in instructions.iter().enumerate() {
        // What is made before a loop and used in it lives until that loop ends.
        let end_of = |user: Instruction| {
            let outermost = flow
                .loops
                .iter()
                .rfind(|body| body.blocks.contains(&user.block()) && !body.blocks.contains(&it.block()));
            let ends = outermost.into_iter().flat_map(|body| body.order.iter().map(|block| block.terminator()));
            ends.chain([user]).filter_map(|it| places.get(&it).copied()).max()
        };
        let end = it.users().into_iter().filter_map(|user| end_of(user.as_instruction()?)).max();
        if let Some(end) = end.filter(|&end| end > start) {
            changes[start] += words(it);
            changes[end] -= words(it);
        }
    }
    changes
        .into_iter()
        .scan(0, |live, change| {
            *live += change;
            Some(*live as u64)
        })
        .max()
        .unwrap_or(0)
}

/// Truths have registers of their own, and the kernel's parameters are read where they are used.
fn words(it: Instruction) -> i64 {
    let is_parameter = it.opcode() == Opcode::Load && !is_from_memory(it);
    if is_parameter || it.ty().kind() == TypeKind::Integer(1) { 0 } else { it.ty().size().div_ceil(4) as i64 }
}
