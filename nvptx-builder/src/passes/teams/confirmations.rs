//! Drops the tests that all of a team's lanes are still there, where none can have panicked since the last.

use crate::llvm::{Block, Instruction, Module, Opcode};
use crate::nvptx::team;
use std::collections::{HashMap, HashSet};

pub fn run(module: &Module) {
    let calls = team::calls(module, "confirm_lanes");
    let mut predecessors: HashMap<Block, Vec<Block>> = HashMap::new();
    for block in calls.iter().map(|call| call.function()).collect::<HashSet<_>>().into_iter().flat_map(|it| it.blocks())
    {
        block.successors().into_iter().for_each(|next| predecessors.entry(next).or_default().push(block));
    }
    let needless: Vec<_> = calls.into_iter().filter(|&call| is_needless(call, &predecessors)).collect();
    needless.into_iter().for_each(Instruction::erase);
}

/// Whether every thread that has passed the last test before `call` comes to this one, or to another. A shuffle counts
/// as a test, since it is made only where all lanes are known to be there.
fn is_needless<'c>(call: Instruction<'c>, predecessors: &HashMap<Block<'c>, Vec<Block<'c>>>) -> bool {
    let is_test =
        |it: &Instruction| matches!(team::name(*it).as_deref(), Some("confirm_lanes" | "wait_for_block" | "shuffle"));
    let mut before = call.block().instructions();
    before.truncate(before.iter().position(|&it| it == call).expect("it is in its block"));
    let (mut pending, mut seen, mut forks) = (vec![(call.block(), before)], HashSet::new(), Vec::new());
    while let Some((block, instructions)) = pending.pop() {
        let last_test = instructions.iter().rposition(is_test);
        if instructions[last_test.map_or(0, |at| at + 1)..].iter().any(|&it| may_end_thread(it)) {
            return false;
        }
        if last_test.is_none() {
            let Some(earlier) = predecessors.get(&block) else { return false };
            forks.extend(earlier);
            pending.extend(earlier.iter().filter(|&&it| seen.insert(it)).map(|&it| (it, it.instructions())));
        }
    }
    // A way out of those blocks is harmless only if it comes to a test too.
    let mut ways: Vec<_> = forks.into_iter().flat_map(Block::successors).collect();
    while let Some(block) = ways.pop() {
        let instructions = block.instructions();
        let first_test = instructions.iter().position(is_test);
        if instructions[..first_test.unwrap_or(instructions.len())].iter().any(|&it| may_end_thread(it)) {
            return false;
        }
        ways.extend(block.successors().into_iter().filter(|&next| first_test.is_none() && seen.insert(next)));
    }
    true
}

fn may_end_thread(it: Instruction) -> bool {
    match it.opcode() {
        Opcode::Unreachable | Opcode::Ret => true,
        Opcode::Call => match it.callee() {
            Some(callee) => !callee.is_declaration() || callee.has_attribute("noreturn"),
            None => it.called().is_some_and(|called| called.as_assembly().is_none()),
        },
        _ => false,
    }
}
