//! Finds the registers that a function may read before it writes them.
//!
//! Most threads run far fewer instructions than their kernel has registers. So a new thread takes over the registers
//! of one that has ended, and only these few are made undefined again.

use crate::interpreter::code::{Op, Register};

/// The order of the fields puts an operation's reads before its writes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mention {
    pub register: Register,
    /// Counted from the function's start.
    pub op: usize,
    pub writes: bool,
}

/// `code` is one function, which lies at `start` in its program.
pub fn read_unwritten(code: &[Op], start: usize, mut mentions: Vec<Mention>) -> Vec<Register> {
    let (block_of, predecessors) = basic_blocks(code, start);
    // The last register whose search has no need to enter each block.
    let mut closed = vec![Register::MAX; predecessors.len()];
    let mut found = Vec::new();
    mentions.sort_unstable();
    for mentions in mentions.chunk_by(|a, b| a.register == b.register) {
        let register = mentions[0].register;
        let mut unwritten_at_start = Vec::new();
        for in_block in mentions.chunk_by(|a, b| block_of[a.op] == block_of[b.op]) {
            let block = block_of[in_block[0].op];
            closed[block] = register;
            if !in_block[0].writes {
                unwritten_at_start.push(block);
            }
        }
        while let Some(block) = unwritten_at_start.pop() {
            if block == 0 {
                found.push(register);
                break;
            }
            let open = |block: &&usize| std::mem::replace(&mut closed[**block], register) != register;
            unwritten_at_start.extend(predecessors[block].iter().filter(open));
        }
    }
    found
}

/// The block of each operation, and the predecessors of each block.
fn basic_blocks(code: &[Op], start: usize) -> (Vec<usize>, Vec<Vec<usize>>) {
    let mut starts_block = vec![false; code.len() + 1];
    for (index, op) in code.iter().enumerate() {
        let (targets, continues) = successors(op);
        targets.iter().for_each(|target| starts_block[*target as usize - start] = true);
        starts_block[index + 1] |= !targets.is_empty() || !continues;
    }
    let mut block_of = vec![0; code.len()];
    for index in 1..code.len() {
        block_of[index] = block_of[index - 1] + usize::from(starts_block[index]);
    }
    let mut predecessors = vec![Vec::new(); block_of[code.len() - 1] + 1];
    for (index, op) in code.iter().enumerate() {
        let (targets, continues) = successors(op);
        let next = (continues && starts_block[index + 1]).then_some(index + 1);
        for successor in targets.iter().map(|target| *target as usize - start).chain(next) {
            predecessors[block_of[successor]].push(block_of[index]);
        }
    }
    (block_of, predecessors)
}

/// Where an operation may branch to, and whether it may go on to the next.
fn successors(op: &Op) -> (&[u32], bool) {
    match op {
        Op::Jump(target) => (std::slice::from_ref(target), false),
        Op::Branch { target, .. } => (std::slice::from_ref(target), true),
        Op::Switch(_, targets) => (targets, false),
        Op::Return | Op::Exit | Op::Trap => (&[], false),
        _ => (&[], true),
    }
}
