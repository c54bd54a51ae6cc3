//! Has one thread make each change that outer code makes to shared memory, and has the team wait around it.
//!
//! A store must come after every thread's earlier loads, and before every thread's later ones. So the team waits where
//! loads and stores take turns, and nowhere else.

use super::fills::Fill;
use super::locals::is_only_apart;
use super::provenance::{self, Memory, Provenance};
use super::zones::{Zone, Zones};
use crate::describe::problem::{Cause, Problem};
use crate::llvm::{Block, Builder, Function, Instruction, Linkage, Module, Opcode, Predicate, Type, TypeKind, Value};
use crate::nvptx::{frames, heap, local_atomics, team, thread_state};
use crate::passes::control_flow::ControlFlow;
use std::collections::HashMap;

/// One thread copies or sets up to so many bytes.
const FEW_BYTES: u64 = 64;
/// The same from a private variable, which could not stay in registers if each thread picked a part of it.
const FEW_PRIVATE_BYTES: u64 = 1024;

/// What the team may have done to shared memory since it last waited.
#[derive(Clone, Copy, Default, PartialEq)]
struct Pending {
    loads: bool,
    stores: bool,
}

/// What an instruction of outer code does to shared memory.
#[derive(Clone, Copy, PartialEq)]
enum Effect {
    None,
    /// Every thread loads.
    Load,
    /// The first thread stores, and may load.
    Store,
    /// The first thread does it, and the team then waits for its result.
    Exchange,
    /// The first thread does it between two waits. A private destination needs neither, so nothing may rely on them.
    Bracketed,
    /// The threads each store a part.
    Spread,
    /// All threads may load and store, in a function that has no body here.
    Unknown,
    /// An inner loop starts.
    Settle,
    /// The team has waited.
    Met,
}

impl Effect {
    fn must_wait(self, Pending { loads, stores }: Pending) -> bool {
        match self {
            Self::None | Self::Bracketed | Self::Met => false,
            Self::Load => stores,
            Self::Store | Self::Exchange => loads,
            Self::Spread | Self::Unknown | Self::Settle => loads || stores,
        }
    }

    fn leaves(self, before: Pending) -> Pending {
        match self {
            Self::None | Self::Bracketed => before,
            Self::Load => Pending { loads: true, stores: false },
            Self::Store => Pending { loads: false, stores: true },
            Self::Spread | Self::Unknown => Pending { loads: true, stores: true },
            Self::Exchange | Self::Settle | Self::Met => Pending::default(),
        }
    }
}

pub fn run<'c>(module: &Module<'c>, zones: &Zones<'c>) -> Result<(), String> {
    let guards = Guards { module, zones, provenance: Provenance::new(module, zones) };
    // All is analysed before anything changes.
    let plans: Vec<_> = zones.functions.iter().map(|&function| guards.plan(function)).collect();
    for (steps, fills) in plans {
        for (instruction, effect, must_wait) in steps {
            guards.apply(instruction, effect, must_wait)?;
        }
        fills.into_iter().for_each(|fill| fill.spread(module, zones.size));
    }
    for &function in &zones.functions {
        admit_barriers(function, zones.kernel);
    }
    ["form", "part", "join", "settle"].into_iter().for_each(|name| team::resolve(module, name, None));
    Ok(())
}

/// Finds the inner loops that update a private atomic, of which each thread would change another copy. Where only the
/// address can tell, the thread notes it, and panics at the end of its share.
pub fn watch_atomics<'c>(module: &Module<'c>, zones: &Zones<'c>) -> Vec<Problem> {
    let (provenance, context) = (Provenance::new(module, zones), module.context());
    let (truth, half, mut problems) = (context.integer(1), context.integer(32), Vec::new());
    // An inner iteration's variable has no other copy, also where a loop of the third level updates it.
    let is_own = |origin: Value<'c>| {
        origin.as_instruction().is_some_and(|it| it.opcode() == Opcode::Alloca && is_only_apart(it, zones))
    };
    for call in team::calls(module, "update") {
        let (address, at) = (call.operand(0), Builder::before(call));
        let may_have_copies = |origin| provenance.of(origin).private && !is_own(origin);
        if zones.of(call) == Zone::Outer || !local_atomics::origins(address).any(may_have_copies) {
            continue;
        }
        let is_outer = |variable: Instruction<'c>| variable.function() == zones.kernel && !is_own(variable.value());
        if zones.of(call) == Zone::Apart && provenance::variables(address).into_iter().any(is_outer) {
            problems.push(Problem::at(call, Cause::PrivateAtomic));
        }
        let size = at.load(half, thread_state::field(module, &at, thread_state::TEAM_SIZE));
        let is_private = team::call(module, &at, "is_private", truth, &[address]);
        let is_wrong = at.binary(Opcode::And, is_private, at.compare(Predicate::Equal, size, half.zero()));
        let noted = thread_state::field(module, &at, thread_state::UPDATED_PRIVATE);
        at.store(at.binary(Opcode::Or, at.load(half, noted), at.cast(Opcode::ZExt, is_wrong, half)), noted);
    }
    team::resolve(module, "update", None);
    for call in team::calls(module, "has_updated_private") {
        let at = Builder::before(call);
        let noted = at.load(half, thread_state::field(module, &at, thread_state::UPDATED_PRIVATE));
        let is_noted = at.compare(Predicate::NotEqual, noted, half.zero());
        drop(at);
        call.replace_with(is_noted);
    }
    problems
}

/// Takes back what the optimiser has concluded about a function that may now wait.
fn admit_barriers<'c>(function: Function<'c>, kernel: Function<'c>) {
    const CONCLUSIONS: [&str; 4] = ["memory", "nosync", "willreturn", "speculatable"];
    function.add_attribute("convergent");
    CONCLUSIONS.into_iter().for_each(|name| function.remove_attribute(name));
    for call in
        function.calls().into_iter().chain(function.instructions().into_iter().filter(|&it| frames::is_indirect(it)))
    {
        CONCLUSIONS.into_iter().for_each(|name| call.remove_call_attribute(name));
        call.remove_alias_scopes();
    }
    for position in (0..function.parameters().len()).filter(|_| function != kernel) {
        function.remove_parameter_attribute(position, "noalias");
    }
}

/// An instruction, its effect, and whether the team waits before it.
type Step<'c> = (Instruction<'c>, Effect, bool);

struct Guards<'a, 'c> {
    module: &'a Module<'c>,
    zones: &'a Zones<'c>,
    provenance: Provenance<'c>,
}

impl<'c> Guards<'_, 'c> {
    fn plan(&self, function: Function<'c>) -> (Vec<Step<'c>>, Vec<Fill<'c>>) {
        let flow = ControlFlow::new(function);
        let is_spread = |store: Instruction<'c>| {
            self.zones.of(store) == Zone::Outer && self.effect(store) == Effect::Store && !self.written(store).private
        };
        let fills: Vec<_> = flow.loops.iter().filter_map(|body| Fill::find(body, is_spread)).collect();
        let effect =
            |it: Instruction<'c>| match fills.iter().find(|fill| fill.entry == it.block() || fill.body == it.block()) {
                Some(fill) if fill.body == it.block() => Effect::None,
                Some(fill) if fill.entry.terminator() == it => Effect::Unknown,
                _ => self.effect(it),
            };
        let effects: HashMap<Block, Vec<_>> = flow
            .order
            .iter()
            .map(|&block| (block, block.instructions().into_iter().map(|it| (it, effect(it))).collect()))
            .collect();

        // A caller has waited for its stores, but not for its loads.
        let mut at_start = HashMap::from([(flow.order[0], Pending { loads: true, stores: false })]);
        let mut changed = vec![flow.order[0]];
        while let Some(block) = changed.pop() {
            let last = effects[&block].iter().fold(at_start[&block], |pending, (_, effect)| effect.leaves(pending));
            for next in block.successors() {
                let known = at_start.get(&next).copied().unwrap_or_default();
                let merged = Pending { loads: known.loads || last.loads, stores: known.stores || last.stores };
                if at_start.insert(next, merged) != Some(merged) {
                    changed.push(next);
                }
            }
        }
        let mut steps = Vec::new();
        for block in &flow.order {
            let mut pending = at_start[block];
            for &(it, effect) in effects[block].iter().filter(|(_, effect)| *effect != Effect::None) {
                steps.push((it, effect, effect.must_wait(pending)));
                pending = effect.leaves(pending);
            }
        }
        (steps, fills)
    }

    fn effect(&self, it: Instruction<'c>) -> Effect {
        let (zone, is_shared) = (self.zones.of(it), |pointer| self.provenance.of(pointer).shared);
        match team::name(it).as_deref() {
            Some("form" | "join") => return Effect::Met,
            Some("settle") if zone != Zone::Apart => return Effect::Settle,
            Some(_) => return Effect::None,
            None if zone == Zone::Apart => return Effect::None,
            None => {}
        }
        let only_if = |condition, effect| if condition { effect } else { Effect::None };
        // Where the zone is not known, a change waits before and after itself, so that private ones need not.
        let (store, exchange) = match zone {
            Zone::Outer => (Effect::Store, Effect::Exchange),
            _ => (Effect::Bracketed, Effect::Bracketed),
        };
        match (it.opcode(), it.intrinsic().as_deref()) {
            _ if local_atomics::address_position(it).is_some() || heap::is_change(it) => {
                only_if(self.written(it).shared, if it.is_used() { exchange } else { store })
            }
            (Opcode::Load, _) => only_if(is_shared(it.operand(0)), Effect::Load),
            (Opcode::Store, _) => only_if(self.written(it).shared, store),
            (_, Some(name @ ("memcpy" | "memmove" | "memset"))) if self.written(it).shared => {
                let few = if name == "memset" || is_shared(it.operand(1)) { FEW_BYTES } else { FEW_PRIVATE_BYTES };
                let is_few = it.operand(2).as_integer().is_some_and(|bytes| bytes <= few);
                // For a private destination every thread loads.
                let all_load = name != "memset" && self.written(it).private;
                if (is_few || name == "memmove") && !all_load { store } else { Effect::Spread }
            }
            (_, Some("memcpy" | "memmove")) => only_if(is_shared(it.operand(1)), Effect::Load),
            (_, Some("memset" | "lifetime.start" | "lifetime.end" | "assume")) => Effect::None,
            (Opcode::Call, _) if it.touches_no_memory() || it.called().and_then(Value::as_assembly).is_some() => {
                Effect::None
            }
            (Opcode::Call, _) if it.callee().is_some_and(|callee| callee.is_declaration()) => {
                let mut pointers =
                    it.arguments().into_iter().filter(|argument| argument.ty().kind() == TypeKind::Pointer);
                only_if(pointers.any(is_shared), Effect::Unknown)
            }
            // The callee guards its own changes.
            (Opcode::Call, _) => Effect::Load,
            (Opcode::Ret, _) => only_if(zone == Zone::Either, Effect::Load),
            _ => Effect::None,
        }
    }

    /// The memory that a store, an atomic operation, a change to the heap or a call like `memcpy` goes to.
    fn written(&self, it: Instruction<'c>) -> Memory {
        self.provenance.of(if heap::is_change(it) { it.value() } else { destination(it) })
    }

    fn apply(&self, it: Instruction<'c>, effect: Effect, must_wait: bool) -> Result<(), String> {
        let (context, is_outer, at) = (self.module.context(), self.zones.of(it) == Zone::Outer, Builder::before(it));
        let (half, changes) = (
            context.integer(32),
            matches!(effect, Effect::Store | Effect::Exchange | Effect::Bracketed | Effect::Spread),
        );
        if !must_wait && !changes {
            return Ok(());
        }
        let call = |name, result, arguments: &[Value<'c>]| team::call(self.module, &at, name, result, arguments);
        let wait = |size| call(if is_outer { "wait" } else { "wait_rarely" }, context.void(), &[size]);
        let size = match is_outer {
            true => self.zones.size,
            false => at.load(half, thread_state::field(self.module, &at, thread_state::TEAM_SIZE)),
        };
        if !changes {
            wait(size);
            return Ok(());
        }

        // Each thread changes its own private variable, as though it were apart.
        let is_private = self.written(it).private.then(|| call("is_private", context.integer(1), &[destination(it)]));
        let sharers = is_private.map_or(size, |is_private| at.select(is_private, half.zero(), size));
        let is_bracketed = effect == Effect::Bracketed;
        if must_wait || is_bracketed {
            wait(if is_bracketed { sharers } else { size });
        }
        let member = call("member", half, &[sharers]);
        if let (Effect::Spread, Some(name @ ("memcpy" | "memset"))) = (effect, it.intrinsic().as_deref()) {
            let len = at.cast(Opcode::ZExt, it.operand(2), context.integer(64));
            let sharers = at.select(at.compare(Predicate::Equal, sharers, half.zero()), half.constant(1), sharers);
            call(
                if name == "memcpy" { "copy" } else { "fill" },
                context.void(),
                &[it.operand(0), it.operand(1), len, member, sharers],
            );
        } else {
            let result = only_if(self.module, &at, at.compare(Predicate::Equal, member, half.zero()), it);
            if it.is_used() {
                it.replace_uses_with(self.broadcast(&at, if is_bracketed { sharers } else { size }, result)?);
            } else if is_bracketed {
                wait(sharers);
            }
        }
        drop(at);
        it.erase();
        Ok(())
    }

    /// The first thread's `value`.
    fn broadcast(&self, at: &Builder<'c>, size: Value<'c>, value: Value<'c>) -> Result<Value<'c>, String> {
        let (half, long) = (self.module.context().integer(32), self.module.context().integer(64));
        let through = |ty: Type<'c>, there, back| {
            Ok(at.cast(back, self.broadcast(at, size, at.cast(there, value, ty))?, value.ty()))
        };
        match value.ty().kind() {
            TypeKind::Integer(32) => Ok(team::call(self.module, at, "broadcast", half, &[size, value])),
            TypeKind::Integer(..32) => through(half, Opcode::ZExt, Opcode::Trunc),
            TypeKind::F32 => through(half, Opcode::BitCast, Opcode::BitCast),
            TypeKind::F64 => through(long, Opcode::BitCast, Opcode::BitCast),
            TypeKind::Pointer => through(long, Opcode::PtrToInt, Opcode::IntToPtr),
            TypeKind::Integer(64) => [0, 32].into_iter().try_fold(long.zero(), |whole, shift| {
                let part = at.cast(Opcode::Trunc, at.binary(Opcode::LShr, value, long.constant(shift)), half);
                let part = at.cast(Opcode::ZExt, self.broadcast(at, size, part)?, long);
                Ok(at.binary(Opcode::Or, whole, at.binary(Opcode::Shl, part, long.constant(shift))))
            }),
            // That of a `cmpxchg`.
            TypeKind::Struct => (0..2).try_fold(value, |pair, field| {
                Ok(at.with_field(pair, field, self.broadcast(at, size, at.field(value, field))?))
            }),
            _ => Err(format!("a team cannot share an atomic `{}`", value.ty())),
        }
    }
}

fn destination(it: Instruction<'_>) -> Value<'_> {
    it.operand((it.opcode() == Opcode::Store).into())
}

/// Inserts what `it` does, if `condition` holds. Otherwise the result is zero.
pub fn only_if<'c>(module: &Module<'c>, at: &Builder<'c>, condition: Value<'c>, it: Instruction<'c>) -> Value<'c> {
    let mut arguments = vec![condition];
    arguments.extend(it.operands().into_iter().filter(|operand| !operand.is_constant()));
    let types: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
    let function = module.add_function("offload_guarded", it.ty().function(&types));
    function.add_attribute("alwaysinline");
    function.set_linkage(Linkage::Internal);

    let [start, then, otherwise] = [(); 3].map(|()| function.append_block());
    let mut parameters = function.parameters().into_iter();
    Builder::at_end(start).branch(parameters.next().expect("the condition"), then, otherwise);
    let operand = |old: Value<'c>| if old.is_constant() { old } else { parameters.next().expect("one for each") };
    let (builder, operands) = (Builder::at_end(then), it.operands().into_iter().map(operand).collect::<Vec<_>>());
    let copy = builder.copy(it, &operands);
    // Inlining would give the scopes new names.
    copy.remove_alias_scopes();
    builder.leave(copy.value());
    Builder::at_end(otherwise).leave(if it.ty().kind() == TypeKind::Void { copy.value() } else { it.ty().zero() });
    at.call(function, &arguments)
}
