//! One kernel's way from linked bitcode to PTX. This file names each pass once, in the order in which they run.

mod budget;
mod control_flow;
mod counters;
mod early_loads;
mod exceptions;
mod fast_math;
mod heap;
mod host_instructions;
mod inline;
mod job;
mod long;
mod maths;
mod optimise;
pub mod panics;
mod polynomial;
mod read_parameters;
mod runner;
mod share_addresses;
mod speculate;
mod teams;
mod unroll;
mod validate;
pub mod workarounds;

pub use job::{Code, Compiled, InnerLoop, Job, NAME, entries};

use crate::describe::problem::{Cause, Problem};
use crate::describe::region;
use crate::known::{linkage, locations};
use crate::link::print;
use crate::llvm::{Context, Module};
use crate::nvptx::{
    self, atomics, contention, frames, intrinsics, local_arrays, local_atomics, target, thread_state, wide_moves,
};
use job::{Walk, kernel_function};
use offload_kernels::contract::heap::Heaps;
use runner::Runner;
use speculate::Draft;

/// A kernel, or why its region cannot have one.
pub type Outcome = Result<Compiled, Vec<Problem>>;

/// First, what only the host's processor understands is replaced, or marked as an error.
fn translate(passes: &Runner, module: &Module) -> Result<(), String> {
    passes.run("host_instructions", module, host_instructions::translate)?;
    passes.apply("flag_assembly", module, validate::flag_assembly)
}

/// Then come the passes whose effect on a function does not depend on the kernel that it is in. Like [`translate`],
/// they can run once for several kernels.
fn lower(passes: &Runner, module: &Module, roots: &[&str], fast_math: bool) -> Result<(), String> {
    if fast_math {
        passes.apply("fast_math", module, fast_math::relax)?;
    }
    passes.run("hide_compared", module, workarounds::comparisons::hide)?;
    passes.run("intrinsics", module, intrinsics::define)?;
    linkage::internalise(module, roots)?;
    passes.run("detach_panics", module, panics::prepare)
}

/// The rest run on one kernel. `closures` are the symbols of its region's closures.
fn finish(passes: &Runner, module: Module, job: &Job, closures: &[String]) -> Result<Outcome, String> {
    linkage::internalise(&module, &[NAME])?;
    let exceptions = passes.run("exceptions", &module, |module| Ok(exceptions::find(module, &job.region)))?;
    let ordered_loops = passes.run("ordered_loops", &module, |module| teams::ordered_loops(module, &job.region))?;
    Ok(transform(passes, module, job, closures)?.map(|compiled| Compiled { exceptions, ordered_loops, ..compiled }))
}

fn transform(passes: &Runner, module: Module, job: &Job, closures: &[String]) -> Result<Outcome, String> {
    let fast_math = job.region.has_fast_math();
    print::keep_small(&module);
    if let Err(problems) = long::check(&module) {
        return Ok(Err(problems));
    }
    let has_teams = passes.run("decide_teams", &module, |module| teams::decide(module, job))?;
    let problems = if job.region.is_ordered() { validate::repeated_prints(&module) } else { Vec::new() };
    if !problems.is_empty() {
        return Ok(Err(problems));
    }
    passes.run("allocator", &module, |module| heap::redirect(module, has_teams))?;
    passes.run("inline", &module, |module| match has_teams {
        true => inline::around_held(module, closures),
        false => inline::run(module, closures),
    })?;
    let teams = match has_teams.then(|| passes.run("teams", &module, |module| teams::run(module, job))).transpose()? {
        Some(Err(problems)) => return Ok(Err(problems)),
        Some(Ok(teams)) => Some(teams),
        None => None,
    };
    if job.region.keeps_threads_apart() {
        passes.run("keep_apart", &module, teams::keep_apart)?;
    }
    let protocol = panics::Protocol { names_inner_iteration: has_teams, keeps_earliest: job.region.is_ordered() };
    let panics = passes.run("panics", &module, |module| panics::lower(module, protocol))?;
    passes.run("clear_heap", &module, heap::clear_between_iterations)?;
    passes.run("thread_state", &module, |module| thread_state::bind(module, kernel_function(module), has_teams))?;
    passes.apply("read_parameters", &module, |module| read_parameters::run(kernel_function(module)))?;
    passes.run("hoist_invariants", &module, optimise::hoist_invariants)?;
    passes.apply("counters", &module, counters::run)?;
    if fast_math {
        passes.apply("reciprocal_roots", &module, fast_math::use_reciprocal_roots)?;
    }
    passes.run("maths", &module, |module| maths::lower(module, fast_math))?;
    linkage::internalise(&module, &[NAME])?;
    if let Some(teams::Outcome { teams, inner_loops, frame_bytes }) = teams {
        // A team walks over batches, their rounds, and the turns in each.
        let draft = speculate::separate_loops(module, Walk(if job.region.is_block() { 0 } else { 3 }))?;
        let compiled = generate(passes, draft, job, Kind::WithTeams)?;
        return Ok(compiled.map(|it| Compiled { panics, teams: Some(teams), inner_loops, frame_bytes, ..it }));
    }
    if job.region.is_ordered() {
        // A warp walks over tiles, their steps, and the members of each.
        let draft = speculate::separate_loops(module, Walk(3))?;
        return Ok(generate(passes, draft, job, Kind::Heavy)?.map(|it| Compiled { panics, ..it }));
    }
    let speculate::Speculated { general, proven, light } = speculate::run(module, job)?;
    let kind = if light { Kind::Light } else { Kind::Heavy };
    let mut compiled = match generate(passes, general, job, kind)? {
        Ok(compiled) => Compiled { panics, ..compiled },
        problems => return Ok(problems),
    };
    // Heaps limit the grid, which proven code needs whole.
    for proven in proven.into_iter().filter(|_| compiled.heaps == Heaps::NONE) {
        // The launch is prepared in the same way for all.
        let proven = generate(passes, proven, job, kind)?.ok().filter(|it| it.needs_at_most(&compiled));
        compiled.proven.extend(proven.map(|it| it.code));
    }
    Ok(Ok(compiled))
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// See `Kernel::light`.
    Light,
    Heavy,
    /// The pass `teams` has placed its frames.
    WithTeams,
}

/// The last passes run on each code of a kernel.
fn generate(passes: &Runner, draft: Draft, job: &Job, kind: Kind) -> Result<Outcome, String> {
    let (Draft { module, tiling, proof, unit_strides, body, walk }, light) = (draft, kind == Kind::Light);
    passes.record(if proof.is_empty() { "speculate" } else { "prove" }, &module)?;
    let checks = passes.run("unroll", &module, |module| optimise::unroll(module, light, job.has_strides(), walk))?;
    passes.run("unroll_partly", &module, |module| match kind {
        Kind::WithTeams => unroll::shared_loops(module, walk),
        _ => unroll::long_loops(module, walk),
    })?;
    passes.run("optimise", &module, |module| optimise::run(module, job.region.has_fast_math()))?;
    if job.has_strides() && tiling.jammed {
        passes.run("sink", &module, optimise::sink)?;
    }

    // Only what the optimiser has left is validated, so dead code does no harm.
    let kernel = kernel_function(&module);
    let (arrays, cells) = (&kernel.parameters()[job.arrays.clone()], read_parameters::atomic_cells(kernel));
    let used: Vec<_> = arrays.iter().zip(&job.obstacles).map(|(array, &is)| is && cells.contains(array)).collect();
    if used.contains(&true) {
        // `Layout::finish` refuses a captured atomic by its field's name, which says more than `validate` could.
        return Ok(Ok(Compiled { used, ..Compiled::default() }));
    }
    let prints = print::finish(&module);
    let heaps = passes.run("heap", &module, |module| nvptx::heap::define(module, job.region.is_block()))?;
    // The pieces of a launch run at the same time, and would share heaps.
    let light = light && heaps == Heaps::NONE;
    let mut problems = validate::check(&module, kernel);
    // `atomic(..)` may name a local array that is left to one thread. The pass `teams` has refused what would go wrong.
    problems.retain(|problem| kind != Kind::WithTeams || !matches!(problem.cause, Cause::LocalAtomic));
    if !problems.is_empty() {
        return Ok(Err(problems));
    }

    let used = arrays.iter().map(|array| array.is_used()).collect();
    let local_array = !prints && local_arrays::are_indexed(kernel);
    let recursive = validate::has_unbounded_stack(kernel);
    passes.run("local_atomics", &module, |module| local_atomics::test_addresses(module, kernel))?;
    passes.run("contention", &module, contention::lower)?;
    passes.apply("reveal_compared", &module, workarounds::comparisons::reveal)?;
    let frame_bytes = match kind {
        Kind::WithTeams => 0,
        _ => passes.run("frames", &module, |module| frames::place(module, kernel_function(module)))?,
    };
    passes.run("wide_moves", &module, wide_moves::run)?;
    linkage::internalise(&module, &[NAME])?;
    passes.apply("atomics", &module, atomics::lower)?;
    let holds_locations = locations::reveal(&module);
    module.strip_debug_info();
    linkage::settle_names(&module, &[NAME]);
    if kind == Kind::WithTeams {
        passes.apply("early_loads", &module, early_loads::run)?;
        passes.apply("budget", &module, |module| budget::with_teams(kernel_function(module)))?;
    } else if job.region.has_steps() {
        passes.apply("budget", &module, |module| budget::with_steps(kernel_function(module)))?;
    } else {
        passes.apply("budget", &module, |module| budget::run(kernel_function(module), body, walk))?;
    }
    passes.run("workarounds", &module, workarounds::run)?;
    long::withhold(&module);
    module.verify()?;
    let ir = module.to_string();
    let code = Code {
        ptx: target::generate(module)?,
        ir,
        tiling,
        checks,
        local_array,
        proof: speculate::source(&proof),
        unit_strides,
    };
    Ok(Ok(Compiled {
        code,
        used,
        light,
        recursive,
        frame_bytes,
        heaps,
        prints,
        holds_locations,
        ..Compiled::default()
    }))
}

/// The code of several regions.
pub struct Program {
    /// Each definition in it is linked only on demand.
    bitcode: Vec<u8>,
    /// Whether it has been through [`translate`] and [`lower`].
    lowered: bool,
}

impl Program {
    /// `module` as it is.
    pub fn linked(module: &Module) -> Self {
        linkage::offer(module);
        Self { bitcode: module.to_bitcode(), lowered: false }
    }

    /// `module` after the first passes, so that what the jobs have in common goes through them once.
    pub fn lowered(module: &Module, jobs: &[&Job]) -> Result<Self, String> {
        let (passes, entries) = (Runner::new(None)?, entries(jobs));
        linkage::keep_only(module, &entries)?;
        translate(&passes, module)?;
        lower(&passes, module, &entries, false)?;
        Ok(Self { lowered: true, ..Self::linked(module) })
    }

    /// The job's wrapper, and what it reaches.
    fn extract<'c>(&self, context: &'c Context, job: &Job) -> Result<Module<'c>, String> {
        let module = context.parse(&job.wrapper)?;
        module.link(context.parse_lazily(&self.bitcode)?)?;
        target::mark_kernel(kernel_function(&module));
        Ok(module)
    }
}

/// Takes one region of `program` through the passes that it has not been through yet.
pub fn compile(program: &Program, job: &Job) -> Outcome {
    try_compile(program, job).map_err(|message| vec![Problem { cause: Cause::Compiler(message), chain: Vec::new() }])?
}

fn try_compile(program: &Program, job: &Job) -> Result<Outcome, String> {
    let (context, passes) = (target::context(), Runner::new(job.dump.as_deref())?);
    let module = program.extract(&context, job)?;
    passes.record("linked", &module)?;
    if program.lowered {
        return finish(&passes, module, job, &job.region.closures);
    }

    translate(&passes, &module)?;
    let entry = module.function(&job.region.symbol).ok_or("the region's entry is missing")?;
    // What the optimiser moves out of a loop loses its line. With debug info, problems are also sought before it runs.
    let suspects =
        if entry.frame().is_some() { validate::check(&module, kernel_function(&module)) } else { Vec::new() };
    let closures: Vec<_> = region::closures(entry).iter().map(|closure| closure.name()).collect();
    lower(&passes, &module, &[NAME], job.region.has_fast_math())?;
    let place = |problem: Problem| problem.placed(&suspects, &job.region);
    Ok(finish(&passes, module, job, &closures)?.map_err(|problems| problems.into_iter().map(place).collect()))
}
