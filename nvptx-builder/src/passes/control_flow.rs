//! A function's control flow: its blocks' dominators, its loops, and the paths that end in a panic.

use crate::llvm::{Block, Function, Instruction, Opcode, Value, graph};
use crate::nvptx::intrinsics;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

pub struct ControlFlow<'c> {
    /// The blocks that can be reached, each after its dominators.
    pub order: Vec<Block<'c>>,
    /// Inner loops come before the loops around them.
    pub loops: Vec<Loop<'c>>,
    predecessors: HashMap<Block<'c>, Vec<Block<'c>>>,
    dominators: HashMap<Block<'c>, Block<'c>>,
    /// See [`subtrees`].
    subtrees: HashMap<Block<'c>, Range<usize>>,
    /// Those from which every path panics, gives up or is marked as rare.
    doomed: HashSet<Block<'c>>,
}

pub struct Loop<'c> {
    pub header: Block<'c>,
    /// Each after its dominators.
    pub order: Vec<Block<'c>>,
    pub blocks: HashSet<Block<'c>>,
    /// The one block that repeats it, if there is only one.
    pub latch: Option<Block<'c>>,
    /// The one block that enters it and the latch, if it has that shape.
    pub edges: Option<(Block<'c>, Block<'c>)>,
}

impl<'c> Loop<'c> {
    pub fn instructions(&self) -> impl Iterator<Item = Instruction<'c>> {
        self.order.iter().flat_map(|block| block.instructions())
    }

    /// The instruction that makes `value`, if that is in the loop.
    pub fn inside(&self, value: Value<'c>) -> Option<Instruction<'c>> {
        value.as_instruction().filter(|instruction| self.blocks.contains(&instruction.block()))
    }

    /// What is computed in the loop from the phis of its header, and so may differ between iterations.
    pub fn varying(&self) -> HashSet<Value<'c>> {
        let users = |value: Value<'c>| value.users().into_iter().filter(|&user| self.inside(user).is_some()).collect();
        graph::search(self.header.phis().into_iter().map(Instruction::value), users).order.into_iter().collect()
    }

    /// Whether another lies inside it.
    pub fn holds(&self, other: &Self) -> bool {
        self.header != other.header && self.blocks.contains(&other.header)
    }
}

impl<'c> ControlFlow<'c> {
    /// `function` has a body.
    pub fn new(function: Function<'c>) -> Self {
        let mut order = graph::search(function.blocks().first().copied(), Block::successors).order;
        order.reverse();
        let mut predecessors: HashMap<_, Vec<_>> = order.iter().map(|&block| (block, Vec::new())).collect();
        for &block in &order {
            block.successors().into_iter().for_each(|next| predecessors.entry(next).or_default().push(block));
        }
        let dominators = dominators(&order, &predecessors);
        let subtrees = subtrees(&order, &dominators);
        let mut this = Self { order, loops: Vec::new(), predecessors, dominators, subtrees, doomed: doomed(function) };
        let places = this.order.iter().copied().zip(0..).collect();
        this.loops = this.order.iter().rev().filter_map(|&header| this.loop_at(header, &places)).collect();
        this
    }

    pub fn predecessors(&self, block: Block<'c>) -> &[Block<'c>] {
        &self.predecessors[&block]
    }

    pub fn is_doomed(&self, block: Block<'c>) -> bool {
        self.doomed.contains(&block)
    }

    /// `block`, and then each block that every path to it passes.
    pub fn dominators(&self, block: Block<'c>) -> impl Iterator<Item = Block<'c>> {
        std::iter::successors(Some(block), |block| self.dominators.get(block).copied())
    }

    pub fn dominates(&self, earlier: Block<'c>, block: Block<'c>) -> bool {
        match (self.subtrees.get(&earlier), self.subtrees.get(&block)) {
            (Some(outer), Some(inner)) => outer.contains(&inner.start),
            _ => earlier == block,
        }
    }

    /// The innermost loop around `block`.
    pub fn loop_around(&self, block: Block<'c>) -> Option<&Loop<'c>> {
        self.loops.iter().find(|candidate| candidate.blocks.contains(&block))
    }

    /// The condition and the two values of a phi that joins the sides of one branch.
    pub fn as_select(&self, phi: Instruction<'c>) -> Option<[Value<'c>; 3]> {
        let join = phi.block();
        let (fork, &[_, _]) = (*self.dominators.get(&join)?, self.predecessors(join)) else { return None };
        let (condition, then, otherwise) = fork.branch()?;
        let value = |side: Block<'c>| {
            let is_on_side = |from: &&Block<'c>| match side == join {
                true => **from == fork,
                false => self.predecessors(side) == [fork] && self.dominates(side, **from),
            };
            phi.incoming(*self.predecessors(join).iter().find(is_on_side)?)
        };
        (then != otherwise).then_some([condition, value(then)?, value(otherwise)?])
    }

    /// Whether `block` ends in a branch to a panic.
    pub fn may_panic(&self, block: Block<'c>) -> bool {
        let panics = |start| {
            let onwards = |block: Block<'c>| if self.is_doomed(block) { block.successors() } else { Vec::new() };
            let is_final = |block: &Block<'c>| self.is_doomed(*block) && block.terminator().opcode() != Opcode::Ret;
            graph::search([start], onwards).order.iter().all(is_final)
        };
        block.successors().into_iter().any(|next| self.is_doomed(next) && panics(next))
    }

    fn loop_at(&self, header: Block<'c>, places: &HashMap<Block<'c>, usize>) -> Option<Loop<'c>> {
        let repeats = |from: &Block<'c>| places[from] >= places[&header] && self.dominates(header, *from);
        let (latches, entries): (Vec<_>, Vec<_>) = self.predecessors[&header].iter().copied().partition(repeats);
        latches.first()?;
        let before = |block| if block == header { Vec::new() } else { self.predecessors[&block].clone() };
        let mut order = graph::search(latches.iter().copied(), before).order;
        order.sort_by_key(|block| places[block]);
        let latch = if let [latch] = latches[..] { Some(latch) } else { None };
        let entry = if let [entry] = entries[..] { Some(entry) } else { None };
        let edges = entry.filter(|entry| entry.successors().len() == 1).zip(latch);
        Some(Loop { header, blocks: order.iter().copied().collect(), order, latch, edges })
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

/// Numbers the blocks so that those which each dominates are a range that starts with itself. The tree is as deep as
/// a body has checks, so walking up it for each question would take too long.
fn subtrees<'c>(order: &[Block<'c>], dominators: &HashMap<Block<'c>, Block<'c>>) -> HashMap<Block<'c>, Range<usize>> {
    let mut below: HashMap<_, Vec<_>> = HashMap::new();
    order[1..].iter().for_each(|&block| below.entry(dominators[&block]).or_default().push(block));
    let children = |block| below.get(&block).cloned().unwrap_or_default();
    let mut subtrees: HashMap<_, Range<usize>> = HashMap::new();
    // The search gives each block straight after those that it dominates, so this counts down.
    for (start, block) in (0..order.len()).rev().zip(graph::search([order[0]], children).order) {
        let end = children(block).iter().map(|child| subtrees[child].end).max().unwrap_or(start + 1);
        subtrees.insert(block, start..end);
    }
    subtrees
}

fn doomed(function: Function) -> HashSet<Block> {
    let is_end = |block: &Block| {
        block.terminator().opcode() == Opcode::Unreachable
            || block.instructions().into_iter().any(|it| intrinsics::is(it, "rare"))
    };
    let mut doomed: HashSet<Block> = function.blocks().into_iter().filter(is_end).collect();
    // A loop on the way to a panic is doomed too, so this finds what is not.
    let mut alive: HashSet<Block> = HashSet::new();
    let order = graph::search(function.blocks().first().copied(), Block::successors).order;
    loop {
        let before = alive.len();
        for &block in order.iter().filter(|block| !doomed.contains(block)) {
            // Coming round to the choice again counts as ending normally.
            let chooses = || block.instructions().into_iter().any(|it| intrinsics::is(it, "speculate"));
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nvptx::target;
    use crate::testing::has_llvm;

    #[test]
    fn a_block_dominates_those_that_no_path_reaches_without_it() {
        if !has_llvm() {
            return;
        }
        let context = target::context();
        let source = "define void @f(i1 %c) {
            entry: br i1 %c, label %left, label %right
            left: br i1 %c, label %header, label %early
            right: br label %header
            early: ret void
            header: br i1 %c, label %body, label %exit
            body: br i1 %c, label %then, label %latch
            then: br i1 %c, label %latch, label %exit
            latch: br label %header
            dead: br label %exit
            exit: ret void
        }";
        let module = context.parse(source).unwrap();
        let blocks = module.functions()[0].blocks();
        let flow = ControlFlow::new(module.functions()[0]);
        for &earlier in &blocks {
            let without = graph::search([blocks[0]], |it| if it == earlier { Vec::new() } else { it.successors() });
            for &block in &blocks {
                let is_cut_off = flow.order.contains(&block) && !without.order.contains(&block);
                assert_eq!(flow.dominates(earlier, block), earlier == block || is_cut_off);
            }
        }
    }
}
