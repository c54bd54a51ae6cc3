//! Finds what is left in an optimised kernel that the GPU cannot run, or that LLVM would get wrong.
//!
//! [`check`] comes after optimisation, so that dead code does no harm.

use super::inline;
use super::workarounds::comparisons;
use crate::describe::problem::{Cause, Problem, STACK_LIMIT};
use crate::known::paths;
use crate::link::{features, print};
use crate::llvm::{Builder, Frame, Function, Instruction, Module, Value, Variable, graph};
use crate::nvptx::{frames, intrinsics, local_atomics};
use std::collections::{HashSet, VecDeque};

/// A call of this function stands before each piece of the host's assembly, to tell it from the GPU's.
const HOST_ASSEMBLY: &str = "offload_host_assembly";

/// Marks the host's inline assembly with calls that [`check`] rejects. LLVM would copy its text into the PTX.
///
/// Empty assembly stays: it is what `black_box` becomes.
pub fn flag_assembly(module: &Module) {
    for call in module.functions().into_iter().flat_map(Function::instructions) {
        let assembly = call.called().and_then(Value::as_assembly);
        if assembly.is_some_and(|text| !text.trim().is_empty() || call.ty() != module.context().void()) {
            let flag = module.declare(HOST_ASSEMBLY, module.context().void().function(&[]));
            Builder::before(call).call(flag, &[]);
        }
    }
}

pub fn check<'c>(module: &Module<'c>, kernel: Function<'c>) -> Vec<Problem> {
    let cycles = graph::search(module.variables(), referenced_variables).in_cycles;
    let mut problems = Walk { cycles, ..Walk::default() }.run(kernel);
    let stack = frames::stack_size(kernel);
    problems.extend((stack > STACK_LIMIT).then_some(Problem { cause: Cause::Stack(stack), chain: Vec::new() }));
    problems
}

/// Finds the prints in what an iteration adds to a running value, and frees that code to be inlined.
pub fn repeated_prints(module: &Module) -> Vec<Problem> {
    let mut problems = Vec::new();
    for function in module.functions().into_iter().filter(|function| paths::is_repeated(&function.name())) {
        if print::redirected(module) > 0 {
            problems.extend(Walk { is_repeated: true, ..Walk::default() }.run(function));
        }
        function.remove_attribute("noinline");
        function.add_attribute("alwaysinline");
        function.calls().into_iter().for_each(|call| call.remove_call_attribute("noinline"));
    }
    // The others may lie in dead code.
    problems.retain(|problem| problem.cause == Cause::RepeatedPrint);
    problems
}

/// Goes breadth first, so that each function is reported with a shortest chain of calls.
#[derive(Default)]
struct Walk<'c> {
    cycles: HashSet<Variable<'c>>,
    /// It starts at code that runs more than once for each iteration.
    is_repeated: bool,
    reached: HashSet<Function<'c>>,
    pending: VecDeque<(Function<'c>, Vec<Frame>)>,
    problems: Vec<Problem>,
}

impl<'c> Walk<'c> {
    fn run(mut self, start: Function<'c>) -> Vec<Problem> {
        self.pending.push_back((start, Vec::new()));
        while let Some((function, chain)) = self.pending.pop_front() {
            for instruction in function.instructions() {
                let chain = || chain.iter().cloned().chain(frames_of(instruction)).collect();
                if let Some(cache) = features::cache_stored_by(instruction) {
                    self.problems.push(Problem { cause: Cause::Mutable(cache), chain: chain() });
                }
                if local_atomics::is_on_local(instruction) {
                    self.problems.push(Problem { cause: Cause::LocalAtomic, chain: chain() });
                }
                let mut seen = HashSet::new();
                instruction.operands().into_iter().for_each(|operand| self.visit(operand, &chain, &mut seen));
            }
        }
        self.problems
    }

    fn visit(&mut self, value: Value<'c>, chain: &dyn Fn() -> Vec<Frame>, seen: &mut HashSet<Value<'c>>) {
        if !value.is_constant() || value.as_integer().is_some() || !seen.insert(value) {
            return;
        }
        let cause = if let Some(function) = value.as_function() {
            if !function.is_declaration() && self.reached.insert(function) {
                self.pending.push_back((function, chain()));
            }
            (self.is_repeated && print::is_replacement(function))
                .then_some(Cause::RepeatedPrint)
                .or_else(|| function_fault(function))
        } else {
            // A variable's operand is its initializer.
            value.operands().into_iter().for_each(|part| self.visit(part, chain, seen));
            value.as_variable().and_then(|variable| self.variable_fault(variable))
        };
        if let Some(cause) = cause {
            let mut chain = chain();
            // A function without a body has no frame of its own.
            let callee = value.as_function().filter(|function| function.name() != function.path());
            let standard = callee.map(|callee| callee.path()).filter(|path| paths::is_standard(path));
            chain.extend(standard.map(|function| Frame { function, file: "library/".into(), ..Frame::default() }));
            self.problems.push(Problem { cause, chain });
        }
    }

    fn variable_fault(&self, variable: Variable<'c>) -> Option<Cause> {
        if variable.is_thread_local() {
            Some(Cause::ThreadLocal)
        } else if self.cycles.contains(&variable) {
            Some(Cause::Cycle(variable.path()))
        } else {
            let missing = variable.is_declaration() && variable.name() != intrinsics::SHARED_MEMORY;
            missing.then(|| Cause::Mutable(variable.name()))
        }
    }
}

/// The outermost comes first. A dependency without debug info has frames with no file.
fn frames_of(instruction: Instruction) -> Vec<Frame> {
    let (mut frames, function) = (instruction.frames(), instruction.function());
    if frames.is_empty() && function.frame().is_none() && function.name() != function.path() {
        let file = if paths::is_standard(&function.path()) { "library/" } else { "" };
        frames.push(Frame { function: function.path(), file: file.into(), ..Frame::default() });
    }
    frames.reverse();
    frames
}

fn function_fault(function: Function) -> Option<Cause> {
    let name = function.name();
    if !function.is_declaration() {
        return inline::has_odd_signature(function).then(|| Cause::OddSignature(function.path()));
    }
    if let Some(intrinsic) = name.strip_prefix("llvm.") {
        let foreign = ["x86.", "aarch64.", "ppc.", "riscv."].iter().any(|prefix| intrinsic.starts_with(prefix));
        return foreign.then(|| Cause::Instruction(intrinsic.to_owned()));
    }
    if comparisons::is_hiding(&name) {
        return None;
    }
    if name == HOST_ASSEMBLY {
        return Some(Cause::Assembly);
    }
    Some(Cause::of_function(&function.path()).unwrap_or(Cause::Undefined(name)))
}

/// The variables whose addresses are in a variable's initializer.
fn referenced_variables<'c>(variable: Variable<'c>) -> Vec<Variable<'c>> {
    let parts = |value: Value<'c>| match value.as_variable().is_some() || value.as_function().is_some() {
        true => Vec::new(),
        false => value.operands(),
    };
    graph::search(variable.initializer(), parts).order.into_iter().filter_map(Value::as_variable).collect()
}

/// Whether the driver cannot tell how much stack the kernel needs: it recurses, or calls through a pointer.
pub fn has_unbounded_stack(kernel: Function) -> bool {
    let calls = graph::search([kernel], graph::defined_callees);
    !calls.in_cycles.is_empty() || calls.order.into_iter().flat_map(Function::instructions).any(frames::is_indirect)
}
