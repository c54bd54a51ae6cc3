//! Gives the team one copy of each local variable that an inner loop writes, or that is too large for the stack.
//!
//! A variable that cannot move stays private, and then one thread runs the loop that writes it.

use super::fills::Fill;
use super::provenance;
use super::zones::{Zone, Zones};
use crate::describe::problem::{Cause, Problem};
use crate::llvm::{Builder, Instruction, Module, Opcode, Unrolling, Value, graph};
use crate::nvptx::{frames, team, thread_state};
use crate::passes::control_flow::ControlFlow;
use offload_kernels::contract::teams::Teams;
use offload_kernels::intrinsics::team::SLOT_ALIGN;
use std::collections::HashMap;

/// What the variables of all of a block's teams should take at most, if it is to have several.
const SEVERAL_TEAMS_BYTES: u64 = 24 << 10;
/// Room for fewer teams is of no use, as a team that is larger than a warp is the whole block. More would seldom fill.
const TEAMS: std::ops::RangeInclusive<u64> = 8..=64;
/// A smaller variable dissolves into registers.
const SMALL_BYTES: u64 = 256;

/// Keeps LLVM from unrolling the loops of outer code that only fill a large variable, as `[[x; M]; N]` does row by row.
/// The team can share such a loop, but one thread would make each of its unrolled stores, behind a branch of its own.
pub fn hold_fills(zones: &Zones) -> Result<(), String> {
    let fills_large = |it: Instruction| {
        let address = match (it.opcode(), it.intrinsic().as_deref()) {
            (Opcode::Store, _) => it.operand(1),
            (_, Some("memcpy" | "memset")) => it.operand(0),
            _ => return false,
        };
        let is_large = |variable| frames::size(variable).is_some_and(|bytes| bytes > SMALL_BYTES);
        zones.of(it) == Zone::Outer && provenance::variables(address).into_iter().any(is_large)
    };
    let flow = ControlFlow::new(zones.kernel);
    let fills = flow.loops.iter().filter(|body| {
        body.instructions().any(fills_large) && body.instructions().all(|it| it.opcode() != Opcode::Load)
    });
    fills.filter_map(|body| body.latch).try_for_each(|latch| latch.ask_for(Unrolling::Never))
}

/// Also marks the variables that are to go to frames. With `has_heap`, outer code allocates.
pub fn place<'c>(module: &Module<'c>, zones: &Zones<'c>, has_heap: bool) -> Teams {
    let flow = ControlFlow::new(zones.kernel);
    let lends = team::calls(module, "lend").into_iter().filter(|&lend| zones.of(lend) != Zone::Apart);
    let lent: Vec<_> = lends.flat_map(|lend| provenance::variables(lend.operand(0))).collect();
    let mut movable: Vec<_> = zones
        .kernel
        .instructions()
        .into_iter()
        .filter(|it| lent.contains(it))
        .filter_map(|it| Movable::new(it, zones, &flow))
        .collect();
    movable.sort_by_key(|variable| variable.bytes);

    let room = team::calls(module, "shared_room").first().and_then(|call| call.operand(0).as_integer());
    let (room, mut each) = (room.unwrap_or(0).saturating_sub(team::OWN_SHARED_BYTES), 0);
    team::resolve(module, "shared_room", None);
    let mut has_room = |variable: &Movable| {
        each += variable.bytes + variable.alignment;
        each <= room
    };
    let (mut shared, mut global): (Vec<_>, Vec<_>) = movable.into_iter().partition(&mut has_room);
    let templates = templates(zones, &flow, &lent).filter_map(|it| Movable::new(it, zones, &flow));
    shared.extend(templates.filter(|it| it.bytes > SMALL_BYTES).take_while(has_room));
    let is_moved = |variable| shared.iter().chain(&global).any(|moved| moved.variable == variable);
    let large: Vec<_> = frames::choose(module, zones.kernel, |variable| !is_moved(variable));
    for (variable, _) in large {
        // A frame is private, but no test of an address can tell. So outer code must not use one.
        if is_only_apart(variable, zones) {
            frames::mark_chosen(variable);
        } else if variable.function() == zones.kernel && !may_change_apart(variable, zones) {
            global.extend(Movable::new(variable, zones, &flow));
        }
    }

    let has_scratch = !team::calls(module, "scratch").is_empty();
    let each: u64 = shared.iter().map(|variable| variable.bytes).sum();
    let places = match SEVERAL_TEAMS_BYTES.min(room / 2).checked_div(each) {
        _ if has_scratch || has_heap || !global.is_empty() => 1,
        None => Teams::BLOCK_THREADS.into(),
        Some(fit) if fit >= *TEAMS.start() => 1 << fit.min(*TEAMS.end()).ilog2(),
        Some(_) => 1,
    };
    let (shared_bytes, global_bytes) = (to_shared(module, zones, shared, places), to_global(module, zones, global));
    let shared_bytes = (shared_bytes + make_slots(module) + team::OWN_SHARED_BYTES) as usize;
    Teams { per_block: places as u32, shared_bytes, global_bytes: global_bytes as usize, has_scratch }
}

/// Whether outer code never touches it, so that the threads' copies need not be equal.
pub fn is_only_apart<'c>(variable: Instruction<'c>, zones: &Zones<'c>) -> bool {
    uses(variable).into_iter().all(|user| is_address(user) || zones.of(user) == Zone::Apart)
}

/// Whether threads may each write a value of their own to it, as they do to a loop's partial result, which outer code
/// then reads. Such a variable stays on the stack, however large.
fn may_change_apart<'c>(variable: Instruction<'c>, zones: &Zones<'c>) -> bool {
    let uses = uses(variable);
    let only_reads = |it: Instruction<'c>| match it.intrinsic().as_deref() {
        Some("memcpy" | "memmove") => it.operand(0).as_instruction().is_none_or(|to| !uses.contains(&to)),
        Some("assume") => true,
        _ => is_address(it) || it.opcode() == Opcode::Load || it.opcode().only_computes(),
    };
    uses.iter().any(|&it| zones.of(it) != Zone::Outer && !only_reads(it))
}

/// A problem for each inner loop whose `Teams::NESTED_SCRATCH` is left on the stack by [`place`].
pub fn oversized(module: &Module) -> Vec<Problem> {
    let is_left = |it: Instruction| frames::size(it) == Some(Teams::NESTED_SCRATCH as u64) && !frames::is_chosen(it);
    let loops = team::calls(module, "scratch").into_iter();
    let in_recursion = loops.filter(|call| call.function().instructions().into_iter().any(is_left));
    in_recursion.map(|call| Problem::at_caller(call, Cause::SharedInRecursion)).collect()
}

/// The arrays that outer code only fills and copies, as rustc does where several start as `[x; N]`. Left private, each
/// thread would fill a whole one.
fn templates<'c>(
    zones: &Zones<'c>,
    flow: &ControlFlow<'c>,
    lent: &[Instruction<'c>],
) -> impl Iterator<Item = Instruction<'c>> {
    let fills: Vec<_> = flow.loops.iter().filter_map(|body| Fill::find(body, |_| true)).map(|fill| fill.body).collect();
    let is_template = move |variable: &Instruction<'c>| {
        let is_copy =
            |it: Instruction<'c>| it.intrinsic().as_deref() == Some("memcpy") && it.operand(1) == variable.value();
        let fills_or_copies =
            |it: Instruction<'c>| zones.of(it) == Zone::Outer && (is_copy(it) || fills.contains(&it.block()));
        let uses = uses(*variable);
        uses.iter().any(|&it| is_copy(it)) && uses.iter().all(|&it| is_address(it) || fills_or_copies(it))
    };
    let variables = zones.kernel.instructions().into_iter().filter(|it| it.opcode() == Opcode::Alloca);
    variables.filter(|it| !lent.contains(it)).filter(is_template)
}

/// Gives the bytes that they take, with a place for each of so many teams.
fn to_shared<'c>(module: &Module<'c>, zones: &Zones<'c>, variables: Vec<Movable<'c>>, places: u64) -> u64 {
    let (context, mut total) = (module.context(), 0);
    for variable in variables {
        let (at, half) = (after(zones.form), context.integer(32));
        let first = team::shared_variable(module, &at, variable.bytes * places, variable.alignment as u32);
        let place = match places {
            1 => half.zero(),
            _ => team::call(module, &at, "place", half, &[zones.size, half.constant(places)]),
        };
        let place = at.cast(Opcode::ZExt, place, context.integer(64));
        total += variable.bytes * places + variable.alignment;
        let address = at.element(context.integer(8).array(variable.bytes), first, place);
        variable.move_to(address, at);
    }
    total
}

/// Gives `Teams::global_bytes`.
fn to_global<'c>(module: &Module<'c>, zones: &Zones<'c>, variables: Vec<Movable<'c>>) -> u64 {
    let mut end = 0;
    for variable in variables {
        let at = after(zones.form);
        let address = at.offset(team::call(module, &at, "memory", module.context().pointer(), &[]), end);
        end += variable.bytes.next_multiple_of(Teams::ALIGN as u64);
        variable.move_to(address, at);
    }
    end
}

/// Resolves `block_slots`, and gives their size.
fn make_slots(module: &Module) -> u64 {
    let calls = team::calls(module, "block_slots");
    // Two calls that have become one pass either size.
    let most = (Teams::SLOT_BYTES * 32) as u64;
    let bytes = calls.iter().map(|call| call.operand(0).as_integer().unwrap_or(most)).max().unwrap_or(0);
    let Some(&first) = calls.first() else { return 0 };
    let (bytes, half) = (bytes.max(1).next_multiple_of(SLOT_ALIGN as u64), module.context().integer(32));
    let slots = team::shared_variable(module, &Builder::before(first), 2 * bytes, SLOT_ALIGN as u32);
    for call in calls {
        let at = Builder::before(call);
        let round = thread_state::field(module, &at, thread_state::BLOCK_ROUND);
        let offset = at.load(half, round);
        at.store(at.binary(Opcode::Xor, offset, half.constant(bytes)), round);
        let set = at.element(module.context().integer(8), slots, offset);
        drop(at);
        call.replace_with(set);
    }
    2 * bytes
}

fn after(instruction: Instruction) -> Builder {
    Builder::before(instruction.next().expect("a call does not end its block"))
}

/// A local variable of the kernel that nothing touches before the team is formed, since its address depends on that.
struct Movable<'c> {
    variable: Instruction<'c>,
    /// A multiple of the alignment.
    bytes: u64,
    alignment: u64,
    /// What the optimiser has computed from its address before that, each after its operands.
    early: Vec<Instruction<'c>>,
}

impl<'c> Movable<'c> {
    fn new(variable: Instruction<'c>, zones: &Zones<'c>, flow: &ControlFlow<'c>) -> Option<Self> {
        let form = zones.form;
        let is_early = |it: &Instruction<'c>| match it.block() == form.block() {
            true => std::iter::successors(Some(*it), |it| it.next()).any(|later| later == form),
            false => !flow.dominates(form.block(), it.block()),
        };
        let early_users = |it: Instruction<'c>| users(it).filter(|user| !is_lifetime(*user)).filter(is_early).collect();
        let mut early = graph::search([variable], early_users).order;
        early.pop();
        early.reverse();
        let alignment = u64::from(variable.alignment()).max(16);
        let bytes = frames::size(variable)?.max(1).next_multiple_of(alignment);
        let can_repeat = |it: &Instruction| it.opcode().only_computes() && it.opcode() != Opcode::Phi;
        // An inner iteration's variable is its thread's, though it may reach a function that outer code calls too.
        let is_outer = uses(variable).into_iter().any(|user| !is_address(user) && zones.of(user) == Zone::Outer);
        let fits = is_outer && alignment <= Teams::ALIGN as u64 && early.iter().all(can_repeat);
        fits.then_some(Self { variable, bytes, alignment, early })
    }

    /// `at` is just after what makes `address`.
    fn move_to(self, address: Value<'c>, at: Builder<'c>) {
        let mut new = HashMap::from([(self.variable.value(), address)]);
        for it in &self.early {
            let operands: Vec<_> = it.operands().into_iter().map(|old| new.get(&old).copied().unwrap_or(old)).collect();
            new.insert(it.value(), at.copy(*it, &operands).value());
        }
        drop(at);
        users(self.variable).filter(|user| is_lifetime(*user)).for_each(Instruction::erase);
        for it in self.early.into_iter().rev().chain([self.variable]) {
            it.replace_with(new[&it.value()]);
        }
    }
}

fn users(it: Instruction<'_>) -> impl Iterator<Item = Instruction<'_>> {
    it.users().into_iter().filter_map(Value::as_instruction)
}

fn is_lifetime(it: Instruction) -> bool {
    it.intrinsic().is_some_and(|name| name.starts_with("lifetime."))
}

fn is_address(it: Instruction) -> bool {
    matches!(it.opcode(), Opcode::Alloca | Opcode::GetElementPtr | Opcode::Select | Opcode::Phi) || is_lifetime(it)
}

/// The variable, the addresses that are made from it, and what uses those.
fn uses(variable: Instruction<'_>) -> Vec<Instruction<'_>> {
    graph::search([variable], |it| if is_address(it) { users(it).collect() } else { Vec::new() }).order
}
