//! The control flow of the speculated version: its blocks, their dominators, and its loops.

use crate::llvm::{Block, Function, Instruction, Opcode, Predicate, Value, graph};
use std::collections::{HashMap, HashSet};

pub struct Flow<'c> {
    /// The blocks that only the speculated version reaches and that can end normally, each after its dominators.
    pub blocks: Vec<Block<'c>>,
    /// Inner loops come before the loops around them.
    pub loops: Vec<Loop<'c>>,
    /// Where the other version starts.
    pub fallback: Block<'c>,
    predecessors: HashMap<Block<'c>, Vec<Block<'c>>>,
    dominators: HashMap<Block<'c>, Block<'c>>,
    /// Those from which every path panics, gives up or is marked as rare.
    doomed: HashSet<Block<'c>>,
}

pub struct Loop<'c> {
    pub header: Block<'c>,
    pub blocks: HashSet<Block<'c>>,
    /// The one block that enters it and the one that repeats it, if it has that shape.
    pub edges: Option<(Block<'c>, Block<'c>)>,
}

pub fn calls(instruction: Instruction, name: &str) -> bool {
    instruction.callee().is_some_and(|callee| callee.name() == name)
}

/// The operands of an `icmp` that is `expected` when one is below the other.
pub fn index_and_len(compare: Instruction, expected: bool) -> Option<(Value, Value)> {
    match compare.predicate().map(|predicate| if expected { predicate } else { predicate.negated() })? {
        Predicate::UnsignedLess => Some((compare.operand(0), compare.operand(1))),
        Predicate::UnsignedGreater => Some((compare.operand(1), compare.operand(0))),
        _ => None,
    }
}

impl<'c> Flow<'c> {
    /// `None` unless `choice`, the call of `speculate`, is the condition of a branch to two separate versions.
    pub fn new(choice: Instruction<'c>) -> Option<Self> {
        let (function, fork) = (choice.function(), choice.block());
        let (condition, start, fallback) = fork.branch()?;
        let mut order = graph::search(function.blocks().first().copied(), Block::successors).order;
        order.reverse();
        let mut predecessors: HashMap<_, Vec<_>> = HashMap::new();
        for &block in &order {
            block.successors().into_iter().for_each(|next| predecessors.entry(next).or_default().push(block));
        }
        let is_entered_once =
            |block: Block<'c>| predecessors[&block] == [fork] && block.instructions()[0].opcode() != Opcode::Phi;
        if condition != choice.value()
            || choice.users().len() != 1
            || !is_entered_once(start)
            || !is_entered_once(fallback)
        {
            return None;
        }

        let dominators = dominators(&order, &predecessors);
        let mut flow = Self {
            blocks: Vec::new(),
            loops: Vec::new(),
            fallback,
            predecessors,
            dominators,
            doomed: doomed(function),
        };
        flow.blocks =
            order.into_iter().filter(|&block| flow.dominates(start, block) && !flow.is_doomed(block)).collect();
        flow.loops = flow.blocks.iter().rev().filter_map(|&header| flow.loop_at(header)).collect();
        Some(flow)
    }

    pub fn predecessors(&self, block: Block<'c>) -> &[Block<'c>] {
        &self.predecessors[&block]
    }

    pub fn is_doomed(&self, block: Block<'c>) -> bool {
        self.doomed.contains(&block)
    }

    pub fn dominates(&self, earlier: Block<'c>, block: Block<'c>) -> bool {
        std::iter::successors(Some(block), |block| self.dominators.get(block).copied()).any(|above| above == earlier)
    }

    /// The innermost loop around `block`.
    pub fn loop_around(&self, block: Block<'c>) -> Option<&Loop<'c>> {
        self.loops.iter().find(|candidate| candidate.blocks.contains(&block))
    }

    /// Whether the other version can take over at the end of `block`, because nothing can have been written yet.
    pub fn is_undoable(&self, block: Block<'c>) -> bool {
        let earlier = graph::search([block], |block| {
            if block == self.blocks[0] { Vec::new() } else { self.predecessors[&block].clone() }
        });
        earlier.order.into_iter().flat_map(Block::instructions).all(has_no_effect)
    }

    fn loop_at(&self, header: Block<'c>) -> Option<Loop<'c>> {
        let (latches, entries): (Vec<_>, Vec<_>) =
            self.predecessors[&header].iter().partition(|&&from| self.dominates(header, from));
        let before = |block| if block == header { Vec::new() } else { self.predecessors[&block].clone() };
        let blocks = graph::search(latches.iter().copied(), before).order.into_iter().collect();
        let edges = match (&entries[..], &latches[..]) {
            (_, []) => return None,
            (&[entry], &[latch]) if entry.successors().len() == 1 => Some((entry, latch)),
            _ => None,
        };
        Some(Loop { header, blocks, edges })
    }
}

const HINTS: [&str; 2] = ["llvm.assume", "llvm.experimental.noalias.scope.decl"];

fn has_no_effect(instruction: Instruction) -> bool {
    match instruction.opcode() {
        Opcode::Load => instruction.is_plain_access(),
        Opcode::Call => instruction.touches_no_memory() || HINTS.iter().any(|hint| calls(instruction, hint)),
        Opcode::Br | Opcode::Switch | Opcode::Alloca => true,
        other => other.only_computes(),
    }
}

/// Each block's immediate dominator. `order` has each block before those that it leads to, cycles apart.
fn dominators<'c>(
    order: &[Block<'c>],
    predecessors: &HashMap<Block<'c>, Vec<Block<'c>>>,
) -> HashMap<Block<'c>, Block<'c>> {
    let number: HashMap<_, _> = order.iter().zip(0usize..).collect();
    let mut above: Vec<Option<usize>> = vec![None; order.len()];
    above[0] = Some(0);
    loop {
        let mut changed = false;
        for (k, block) in order.iter().enumerate().skip(1) {
            let known = predecessors[block].iter().map(|from| number[from]).filter(|&from| above[from].is_some());
            let common = known.reduce(|mut a, mut b| {
                while a != b {
                    let later = if a > b { &mut a } else { &mut b };
                    *later = above[*later].expect("its dominators are known too");
                }
                a
            });
            changed |= std::mem::replace(&mut above[k], common) != common;
        }
        if !changed {
            return order
                .iter()
                .zip(above)
                .skip(1)
                .filter_map(|(&block, above)| Some((block, order[above?])))
                .collect();
        }
    }
}

fn doomed(function: Function) -> HashSet<Block> {
    let is_end = |block: &Block| {
        block.terminator().opcode() == Opcode::Unreachable
            || block.instructions().into_iter().any(|it| calls(it, "offload_rare"))
    };
    let mut doomed: HashSet<Block> = function.blocks().into_iter().filter(is_end).collect();
    // A loop on the way to a panic is doomed too, so this finds what is not.
    let mut alive: HashSet<Block> = HashSet::new();
    let order = graph::search(function.blocks().first().copied(), Block::successors).order;
    loop {
        let before = alive.len();
        for &block in order.iter().filter(|block| !doomed.contains(block)) {
            // Coming round to the choice again counts as ending normally.
            let chooses = || block.instructions().into_iter().any(|it| calls(it, "offload_speculate"));
            if block.terminator().opcode() == Opcode::Ret
                || block.successors().iter().any(|next| alive.contains(next))
                || chooses()
            {
                alive.insert(block);
            }
        }
        if alive.len() == before {
            doomed.extend(order.into_iter().filter(|block| !alive.contains(block)));
            return doomed;
        }
    }
}
