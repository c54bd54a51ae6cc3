//! Tells outer code, which a whole team runs, from the code that a thread runs apart.

use crate::llvm::{Block, Function, Instruction, Module, Value};
use crate::nvptx::{frames, team};
use crate::passes::job::kernel_function;
use std::collections::HashMap;

#[derive(Clone, Copy, PartialEq)]
pub enum Zone {
    Outer,
    Apart,
    /// Only the size in the thread state tells. So it is in a function that outer code calls, as an inner loop may too.
    Either,
}

/// How many `part`s have not been undone, or `None` where paths disagree, as those to one panic may.
type Depth = Option<u32>;

pub struct Zones<'c> {
    pub kernel: Function<'c>,
    /// The call of `form`. All outer code follows it.
    pub form: Instruction<'c>,
    /// The size of the team in outer code.
    pub size: Value<'c>,
    /// The kernel, and the functions that may run as outer code.
    pub functions: Vec<Function<'c>>,
    /// Each instruction that is not apart.
    zones: HashMap<Instruction<'c>, Zone>,
}

impl<'c> Zones<'c> {
    pub fn new(module: &Module<'c>) -> Result<Self, String> {
        let kernel = kernel_function(module);
        let form = match team::calls(module, "form")[..] {
            [form] if form.function() == kernel => form,
            _ => return Err("the kernel does not form its teams in one place".into()),
        };
        let mut this = Self { kernel, form, size: form.operand(0), functions: vec![kernel], zones: HashMap::new() };
        let mut done = 0;
        while let Some(&function) = this.functions.get(done) {
            for callee in this.visit(function).into_iter().flat_map(|call| possible_callees(module, call)) {
                if !this.functions.contains(&callee) {
                    this.functions.push(callee);
                }
            }
            done += 1;
        }
        Ok(this)
    }

    pub fn of(&self, instruction: Instruction<'c>) -> Zone {
        self.zones.get(&instruction).copied().unwrap_or(Zone::Apart)
    }

    /// Notes the zones of `function`, and gives its instructions that are not apart.
    fn visit(&mut self, function: Function<'c>) -> Vec<Instruction<'c>> {
        let is_kernel = function == self.kernel;
        let mut depths: HashMap<Block, Depth> = [(function.blocks()[0], Some(is_kernel.into()))].into();
        let mut pending = vec![function.blocks()[0]];
        while let Some(block) = pending.pop() {
            let last = block.instructions().into_iter().fold(depths[&block], step);
            for next in block.successors() {
                let merged = depths.get(&next).map_or(last, |&known| known.filter(|_| known == last));
                if depths.insert(next, merged) != Some(merged) {
                    pending.push(next);
                }
            }
        }
        let mut together = Vec::new();
        for block in function.blocks() {
            let Some(mut depth) = depths.get(&block).copied() else { continue };
            for instruction in block.instructions() {
                if depth.is_none_or(|depth| depth == 0) {
                    self.zones
                        .insert(instruction, if is_kernel && depth.is_some() { Zone::Outer } else { Zone::Either });
                    together.push(instruction);
                }
                depth = step(depth, instruction);
            }
        }
        together
    }
}

fn step(depth: Depth, instruction: Instruction) -> Depth {
    match team::name(instruction).as_deref() {
        Some("part") => depth?.checked_add(1),
        Some("form" | "join") => depth?.checked_sub(1),
        _ => depth,
    }
}

/// The defined functions that `instruction` may call.
pub fn possible_callees<'c>(module: &Module<'c>, instruction: Instruction<'c>) -> Vec<Function<'c>> {
    let mut callees = Vec::from_iter(instruction.callee());
    if frames::is_indirect(instruction) {
        callees.extend(module.functions().into_iter().filter(|it| it.is_pointed_to()));
    }
    callees.retain(|callee| !callee.is_declaration());
    callees
}
