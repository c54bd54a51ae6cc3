//! Has outer code allocate from its team's heap, and an inner iteration from its thread's.
//!
//! To [`guards`](super::guards), an allocation in outer code is a change like any other: the first thread makes it, and
//! hands on the address. What is inserted here is in no zone, so the guards leave it alone.

use super::guards::only_if;
use super::zones::{Zone, Zones};
use crate::known::linkage;
use crate::llvm::{Builder, Function, Instruction, Module, Ordering, Predicate};
use crate::nvptx::{heap, intrinsics, local_atomics, team, thread_state};
use crate::passes::panics;

const FOREIGN: &str = "on a GPU, a marked block or an inner loop cannot drop or resize a `Vec`, `Box` or `String` that \
                       was made outside it; do that before or after";
const LEFT: &str = "on a GPU, what an inner iteration allocates ends with it, but this one may have left an allocation \
                    to others, behind a lock or an atomic; allocate that in the outer code";

/// Tells whether teams need heaps.
pub fn assign<'c>(module: &Module<'c>, zones: &Zones<'c>) -> Result<bool, String> {
    let changes = heap::changes(module);
    if changes.is_empty() {
        return Ok(false);
    }
    let (context, half) = (module.context(), module.context().integer(32));
    for &change in &changes {
        let at = Builder::before(change);
        let is_of_team = match zones.of(change) {
            Zone::Apart => context.integer(1).zero(),
            Zone::Outer => context.integer(1).constant(1),
            Zone::Either => {
                let size = at.load(half, thread_state::field(module, &at, thread_state::TEAM_SIZE));
                at.compare(Predicate::NotEqual, size, half.zero())
            }
        };
        heap::choose(change, is_of_team);
        if !intrinsics::is(change, "allocate") {
            heap::call(module, &at, ("offload_check_owner", context.void()), &[change.operand(0)], is_of_team);
        }
    }
    let is_needed = changes.iter().any(|&change| zones.of(change) != Zone::Apart);
    let may_escape = is_needed && may_lock_apart(module, zones);
    for boundary in ["enter_iteration", "leave_iteration"].into_iter().flat_map(|name| team::calls(module, name)) {
        let at = Builder::before(boundary);
        if may_escape {
            heap::call(module, &at, ("offload_check_nothing_left", context.void()), &[], context.integer(1).zero());
        }
        heap::clear(module, &at, false)?;
    }
    if is_needed {
        let at = Builder::before(zones.form.next().expect("a call does not end its block"));
        let clear = heap::clear(module, &at, true)?;
        let member = team::call(module, &at, "member", half, &[zones.size]);
        only_if(module, &at, at.compare(Predicate::Equal, member, half.zero()), clear);
        clear.erase();
    }
    Ok(is_needed)
}

/// Whether an inner iteration may take a lock in the team's heap, or the like. Only so can it store a pointer there.
fn may_lock_apart<'c>(module: &Module<'c>, zones: &Zones<'c>) -> bool {
    let may_lock = |it: Instruction<'c>| {
        local_atomics::address_position(it).is_some_and(|at| {
            it.ordering() != Ordering::Relaxed && !local_atomics::is_outside_stack(it.operand(at), zones.kernel)
        })
    };
    module
        .functions()
        .into_iter()
        .flat_map(Function::instructions)
        .any(|it| may_lock(it) && zones.of(it) != Zone::Outer)
}

/// Defines the checks that [`assign`] has inserted.
pub fn define_checks(module: &Module) -> Result<(), String> {
    let checks = [("owner", "is_in_heap", "ptr %pointer, ", FOREIGN), ("nothing_left", "is_heap_empty", "", LEFT)];
    let define = |(name, test, others, message)| {
        module.function(&format!("offload_check_{name}"))?;
        let parameters = format!("{others}i64 %frames, i16 %grains, i1 %is_of_team");
        let panic = panics::declaration(&format!("offload_fail_{name}"), "ptr", &panics::plain(message));
        Some(format!(
            "{panic}
            define void @offload_check_{name}({parameters}) alwaysinline {{
              %holds = call i1 @offload_{test}({parameters})
              br i1 %holds, label %passed, label %failed
            failed:
              call void @offload_fail_{name}(ptr null)
              unreachable
            passed:
              ret void
            }}
            "
        ))
    };
    let definitions: String = checks.into_iter().filter_map(define).collect();
    if definitions.is_empty() {
        return Ok(());
    }
    let definitions = module.context().parse(definitions + &heap::declarations(false))?;
    linkage::offer(&definitions);
    module.link(definitions)
}
