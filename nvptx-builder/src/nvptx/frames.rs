//! Moves large local variables from the stack to a *frame* in the launch's own device memory.
//!
//! The driver reserves a kernel's stack for every thread that the GPU can hold, and never gives it back. A frame is
//! needed only by the threads that the launch has, and the runtime launches no more than there is room for.

use super::{intrinsics, thread_state};
use crate::llvm::{Builder, Function, Instruction, Module, Opcode, Value, graph};
use offload_kernels::contract::environment::Environment;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::mem::offset_of;

/// The most that stays on the stack, which is faster, since it interleaves the variables of a warp's threads.
const STACK_BYTES: u64 = 16 << 10;
/// Smaller variables always stay. The thread state is one, and must have the same address in every thread.
const SMALLEST: u64 = 256;
const _: () = assert!(thread_state::MOST_BYTES < SMALLEST as usize);
/// The least alignment of a variable in a frame: a cache line.
const LINE: u64 = 128;
const CHOSEN: &str = "offload.frame";

/// The bytes of local variables along the deepest chain of calls, with each recursion counted once.
pub fn stack_size(kernel: Function) -> u64 {
    let mut sizes = HashMap::new();
    for function in graph::search([kernel], graph::defined_callees).order {
        let own: u64 = function.instructions().into_iter().filter_map(size).sum();
        let below = graph::defined_callees(function).iter().filter_map(|callee| sizes.get(callee).copied()).max();
        sizes.insert(function, own + below.unwrap_or(0));
    }
    sizes[&kernel]
}

/// Whether the kernel's variables are too large for the stack, as they are now.
pub fn are_needed(kernel: Function) -> bool {
    stack_size(kernel) > STACK_BYTES
}

pub fn size(variable: Instruction) -> Option<u64> {
    Some(variable.allocated_type()?.size() * variable.operand(0).as_integer()?)
}

/// Whether it is a call through a pointer.
pub fn is_indirect(call: Instruction) -> bool {
    call.opcode() == Opcode::Call && call.callee().is_none() && call.called().and_then(Value::as_assembly).is_none()
}

/// Gives `Kernel::frame_bytes`. This follows the optimiser, which dissolves most variables.
pub fn place<'c>(module: &Module<'c>, kernel: Function<'c>) -> Result<u64, String> {
    move_to_frames(module, kernel, choose(module, kernel, |_| true))
}

/// Marks a variable for [`move_chosen`].
pub fn mark_chosen(variable: Instruction) {
    variable.add_mark(CHOSEN);
}

pub fn is_chosen(variable: Instruction) -> bool {
    variable.has_mark(CHOSEN)
}

/// As [`place`], for a kernel with teams, which chooses for itself.
pub fn move_chosen<'c>(module: &Module<'c>, kernel: Function<'c>) -> Result<u64, String> {
    let chosen = module.functions().into_iter().flat_map(Function::instructions).filter(|&it| is_chosen(it));
    move_to_frames(module, kernel, chosen.filter_map(|it| Some((it, size(it)?))).collect())
}

fn move_to_frames<'c>(
    module: &Module<'c>,
    kernel: Function<'c>,
    moved: Vec<(Instruction<'c>, u64)>,
) -> Result<u64, String> {
    if moved.is_empty() {
        return Ok(0);
    }
    let (mut end, mut alignment, mut offsets) = (0u64, LINE, Vec::new());
    for &(variable, bytes) in &moved {
        offsets.push(end.next_multiple_of(LINE.max(variable.alignment().into())));
        (end, alignment) = (offsets[offsets.len() - 1] + bytes, alignment.max(variable.alignment().into()));
    }
    // An odd multiple also spreads the threads' frames over the cache's sets.
    let frame_bytes = (end.div_ceil(alignment) | 1) * alignment;

    let (context, word) = (module.context(), module.context().integer(64));
    let start = |function: Function<'c>| Builder::before(function.blocks()[0].instructions()[0]);
    let find = module.declare("offload_find_frame", context.pointer().function(&[word]));
    for ((variable, _), offset) in moved.into_iter().zip(offsets) {
        let is_marker = |user: &Instruction| user.callee().is_some_and(|it| it.name().starts_with("llvm.lifetime."));
        variable.users().into_iter().filter_map(Value::as_instruction).filter(is_marker).for_each(Instruction::erase);
        let start = start(variable.function());
        variable.replace_with(start.offset(start.call(find, &[word.constant(frame_bytes)]), offset));
    }
    let start = start(kernel);
    let frames = start.load(word, start.offset(kernel.parameters()[0], offset_of!(Environment, frames) as u64));
    start.call(module.declare("offload_publish_frames", context.void().function(&[word])), &[frames]);
    module.link(context.parse(include_str!("frames.ll"))?)?;
    intrinsics::link_bodies(module)?;
    module.run("always-inline,function(early-cse),globaldce")?;
    Ok(frame_bytes)
}

/// The largest variables, each with its size, until the rest fit the stack. Those of a function that may recurse stay,
/// since each call needs its own. Only a variable that `is_on_stack` counts.
pub fn choose<'c>(
    module: &Module<'c>,
    kernel: Function<'c>,
    is_on_stack: impl Fn(Instruction<'c>) -> bool,
) -> Vec<(Instruction<'c>, u64)> {
    let functions = module.functions();
    let pointed_to: Vec<_> = functions.iter().copied().filter(|it| it.is_pointed_to()).collect();
    let callees = |function: Function<'c>| {
        let unknown = if function.instructions().into_iter().any(is_indirect) { &pointed_to[..] } else { &[] };
        [&graph::defined_callees(function)[..], unknown].concat()
    };
    let variables = functions.into_iter().flat_map(Function::instructions).filter_map(|it| Some((it, size(it)?)));
    let mut variables: Vec<_> = variables.filter(|&(variable, _)| is_on_stack(variable)).collect();
    let mut left: u64 = variables.iter().map(|(_, bytes)| bytes).sum();
    if left <= STACK_BYTES || (pointed_to.is_empty() && !are_needed(kernel)) {
        return Vec::new();
    }
    variables.sort_by_key(|&(_, bytes)| Reverse(bytes));
    let mut recurses = HashMap::new();
    variables.retain(|&(variable, bytes)| {
        let function = variable.function();
        let reaches_itself = || graph::search(callees(function), callees).order.contains(&function);
        let moves =
            left > STACK_BYTES && bytes >= SMALLEST && !*recurses.entry(function).or_insert_with(reaches_itself);
        left -= if moves { bytes } else { 0 };
        moves
    });
    variables
}
