//! Makes a kernel with inner loops one in which every thread of a team runs the outer code.
//!
//! Each thread has its own copy of the local variables, and the copies must stay equal. So the arrays that inner loops
//! write move to memory that the team shares ([`locals`]), one thread makes each change to what is shared ([`guards`]),
//! and outer code computes exactly ([`prepare`]). See `offload_kernels::intrinsics::team` for the terms.

mod confirmations;
mod fills;
mod guards;
mod heaps;
mod locals;
mod loops;
mod ordered;
mod prepare;
mod probe;
mod provenance;
mod zones;

pub use ordered::ordered_loops;

use super::job::{InnerLoop, Job, kernel_function};
use super::unroll::{self, TIDY, WHOLE};
use super::{counters, inline, long};
use crate::describe::problem::Problem;
use crate::llvm::{Builder, Module};
use crate::nvptx::{team, thread_state};
use offload_kernels::contract::teams::Teams;
use zones::{Zone, Zones};

/// The fields of `Compiled` that this pass decides.
pub struct Outcome {
    pub teams: Teams,
    pub inner_loops: Vec<InnerLoop>,
    pub frame_bytes: u64,
}

/// Tells whether the kernel has teams, and readies it for inlining either way.
pub fn decide(module: &Module, job: &Job) -> Result<bool, String> {
    let truth = |value: bool| Some(module.context().integer(1).constant(value.into()));
    team::resolve(module, "is_grid", truth(job.region.is_block()));
    let has_teams = job.region.is_block() || (!job.region.keeps_threads_apart() && reaches_inner_loop(module)?);
    team::resolve(module, "is_used", truth(has_teams));
    if !has_teams {
        team::resolve(module, "size", Some(module.context().integer(32).zero()));
    }
    module.run("function(simplifycfg<no-speculate-blocks>),globaldce")?;
    if has_teams {
        prepare::before_inlining(module);
    }
    Ok(has_teams)
}

/// One that only the host reaches, behind `on_gpu()`, does not count.
fn reaches_inner_loop(module: &Module) -> Result<bool, String> {
    if team::calls(module, "reach").is_empty() {
        return Ok(false);
    }
    let simplified = module.clone();
    team::resolve(&simplified, "is_used", Some(module.context().integer(1).zero()));
    inline::smallest_calls(&simplified)?;
    Ok(!team::calls(&simplified, "reach").is_empty())
}

/// This follows inlining, and precedes the code that records a panic, which every thread must run for itself.
pub fn run(module: &Module, job: &Job) -> Result<Result<Outcome, Vec<Problem>>, String> {
    let is_grid = job.region.is_block();
    let mut problems = prepare::written_pointers(module);
    probe::shorten(module)?;
    prepare::after_inlining(module)?;

    resolve_sizes(module, &Zones::new(module)?);
    inline::simplify_whole(module)?;
    long::optimise(module, &format!("function({TIDY},loop-mssa(loop-rotate,licm))"))?;
    locals::hold_fills(&Zones::new(module)?)?;
    long::optimise(module, &format!("function({WHOLE})"))?;
    unroll::release(module);
    counters::run(module);
    long::optimise(module, &format!("function({TIDY},loop-simplify),globaldce"))?;

    let zones = Zones::new(module)?;
    let has_heap = heaps::assign(module, &zones)?;
    let teams = locals::place(module, &zones, has_heap);
    problems.extend(locals::oversized(module));
    let inner_loops = loops::number(module, &zones)?;
    problems.extend(guards::watch_atomics(module, &zones));
    if !problems.is_empty() {
        return Ok(Err(problems));
    }
    guards::run(module, &zones)?;
    heaps::define_checks(module)?;
    confirmations::run(module);
    team::define(module, is_grid, teams.global_bytes as u64)?;
    let frame_bytes = crate::nvptx::frames::move_chosen(module, kernel_function(module))?;
    Ok(Ok(Outcome { teams, inner_loops, frame_bytes }))
}

/// Takes the place of [`run`] in a kernel whose threads are always apart.
pub fn keep_apart(module: &Module) -> Result<(), String> {
    ["reach", "settle", "part", "join"].into_iter().for_each(|name| team::resolve(module, name, None));
    team::resolve(module, "lend", Some(module.context().integer(1).zero()));
    confirmations::run(module);
    team::define(module, false, 0)
}

/// Replaces each call of `size` by what the zone says.
fn resolve_sizes<'c>(module: &Module<'c>, zones: &Zones<'c>) {
    let half = module.context().integer(32);
    for call in team::calls(module, "size") {
        let at = Builder::before(call);
        call.replace_with(match zones.of(call) {
            Zone::Apart => half.zero(),
            // The optimiser should know that it is not 0.
            Zone::Outer => {
                at.call(module.declare("llvm.umax.i32", half.function(&[half; 2])), &[zones.size, half.constant(1)])
            }
            Zone::Either => at.load(half, thread_state::field(module, &at, thread_state::TEAM_SIZE)),
        });
    }
    let store = |call: crate::llvm::Instruction<'c>, size| {
        let at = Builder::before(call);
        at.store(size, thread_state::field(module, &at, thread_state::TEAM_SIZE));
    };
    team::calls(module, "part").into_iter().for_each(|call| store(call, half.zero()));
    ["form", "join"]
        .into_iter()
        .flat_map(|name| team::calls(module, name))
        .for_each(|call| store(call, call.operand(0)));
}
