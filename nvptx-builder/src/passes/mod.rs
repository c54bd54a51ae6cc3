//! The stages that one region goes through, from the linked program to PTX.

mod fast_math;
mod host_instructions;
mod inline;
mod maths;
pub mod panics;
mod read_parameters;
mod speculate;
mod validate;

use crate::describe::problem::{Cause, Problem};
use crate::describe::region::{self, Region};
use crate::known::{linkage, locations};
use crate::link::print;
use crate::llvm::{Context, Function, Module};
use crate::nvptx::{atomics, intrinsics, target, thread_state};
use crate::passes::panics::Site;
use std::ops::Range;

/// Every kernel is compiled under this name, so that the result does not depend on its line.
pub const NAME: &str = "offload_unnamed_kernel";

pub struct Job {
    pub region: Region,
    /// The IR of the kernel function, which rebuilds the region from its parameters and calls the entry.
    pub wrapper: String,
    /// Which of those parameters are arrays.
    pub arrays: Range<usize>,
    /// Which of the arrays stand for something that cannot be copied.
    pub obstacles: Vec<bool>,
}

/// Most of a `Kernel`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Compiled {
    pub ptx: String,
    /// What the PTX was generated from.
    pub ir: String,
    /// For each array parameter, whether the kernel uses it.
    pub used: Vec<bool>,
    pub panics: Vec<Site>,
    pub group: u32,
    pub light: bool,
    pub recursive: bool,
    pub prints: bool,
    /// The code itself holds a `Location`, and so is out of date when that moves.
    pub holds_locations: bool,
}

impl Job {
    /// Whether its first stages can run once for several kernels. What `fast_math` relaxes is for it alone.
    pub fn can_share(&self) -> bool {
        !self.region.has_fast_math()
    }
}

pub fn entries<'a>(jobs: &[&'a Job]) -> Vec<&'a str> {
    jobs.iter().map(|job| job.region.symbol.as_str()).collect()
}

/// The code of several regions.
pub struct Program {
    /// In it, every definition is linked on demand.
    bitcode: Vec<u8>,
    /// Whether it has been through [`lower`].
    lowered: bool,
}

impl Program {
    pub fn linked(module: &Module) -> Self {
        linkage::offer(module);
        Self { bitcode: module.to_bitcode(), lowered: false }
    }

    /// Takes `module` through the first stages, so that what the jobs have in common goes through them once.
    pub fn lowered(module: &Module, jobs: &[&Job]) -> Result<Self, String> {
        let entries = entries(jobs);
        linkage::keep_only(module, &entries)?;
        translate(module)?;
        lower(module, &entries)?;
        Ok(Self { lowered: true, ..Self::linked(module) })
    }
}

pub fn compile(program: &Program, job: &Job) -> Result<Compiled, Vec<Problem>> {
    let rejected = |message| vec![Problem { cause: Cause::Compiler(message), chain: Vec::new() }];
    let context = target::context();
    let module = extract(&context, program, job).map_err(rejected)?;
    let (closures, suspects) = match program.lowered {
        true => (job.region.closures.clone(), Vec::new()),
        false => lower_alone(&module, job).map_err(rejected)?,
    };
    let panics = prepare(&module, job, &closures).map_err(rejected)?;
    let speculate::Speculated { module, group, light } = speculate::run(module).map_err(rejected)?;
    intrinsics::resolve(&module, "has_block_offset", Some(context.integer(1).constant(light.into())));
    optimise(&module, &job.region).map_err(rejected)?;

    let kernel = kernel_function(&module);
    let (arrays, cells) = (&kernel.parameters()[job.arrays.clone()], read_parameters::atomic_cells(kernel));
    let used: Vec<_> = arrays.iter().zip(&job.obstacles).map(|(array, &is)| is && cells.contains(array)).collect();
    if used.contains(&true) {
        // `Layout::finish` refuses this by the field's name, which says more than the problems that follow from it.
        return Ok(Compiled { used, ..Compiled::default() });
    }
    let prints = print::finish(&module);
    let problems = validate::check(&module, kernel);
    if !problems.is_empty() {
        return Err(problems.into_iter().map(|problem| problem.placed(&suspects, &job.region)).collect());
    }
    atomics::lower(&module);
    let holds_locations = locations::reveal(&module);
    let used = arrays.iter().map(|array| array.is_used()).collect();
    let recursive = validate::has_unbounded_stack(kernel);
    module.strip_debug_info();
    module.verify().map_err(rejected)?;
    let ir = module.to_string();
    let ptx = module.into_assembly().map_err(rejected)?;
    Ok(Compiled { ptx, ir, used, panics, group, light, recursive, prints, holds_locations })
}

fn kernel_function<'c>(module: &Module<'c>) -> Function<'c> {
    module.function(NAME).expect("the wrapper defines the kernel")
}

/// The wrapper, and what it reaches.
fn extract<'c>(context: &'c Context, program: &Program, job: &Job) -> Result<Module<'c>, String> {
    let module = context.parse(&job.wrapper)?;
    module.link(context.parse_lazily(&program.bitcode)?)?;
    target::mark_kernel(kernel_function(&module));
    Ok(module)
}

fn translate(module: &Module) -> Result<(), String> {
    host_instructions::translate(module)?;
    validate::flag_assembly(module);
    Ok(())
}

/// The stages whose effect on a function does not depend on the kernel that it is in.
fn lower(module: &Module, roots: &[&str]) -> Result<(), String> {
    intrinsics::define(module)?;
    linkage::internalise(module, roots)?;
    panics::prepare(module)
}

/// Does the work of [`Program::lowered`] for one kernel. Gives its closures, and where its problems may be.
fn lower_alone(module: &Module, job: &Job) -> Result<(Vec<String>, Vec<Problem>), String> {
    translate(module)?;
    let entry = module.function(&job.region.symbol).ok_or("the region's entry is missing")?;
    // The optimiser takes the position from what it moves out of a loop, so there is a look before it runs.
    let suspects = if entry.frame().is_some() { validate::check(module, kernel_function(module)) } else { Vec::new() };
    let closures = region::closures(entry).iter().map(|closure| closure.name()).collect();
    if job.region.has_fast_math() {
        fast_math::relax(module);
    }
    lower(module, &[NAME])?;
    Ok((closures, suspects))
}

/// Inlines the calls and lowers the panics, and leaves the choice between the loop's versions open.
fn prepare(module: &Module, job: &Job, closures: &[String]) -> Result<Vec<Site>, String> {
    let closures = || closures.iter().filter_map(|name| module.function(name)).collect::<Vec<_>>();
    linkage::internalise(module, &[NAME])?;
    print::keep_small(module);

    // The entry calls the body from two places. This way it is simplified once.
    for closure in closures() {
        closure.remove_attribute("alwaysinline");
        closure.add_attribute("noinline");
    }
    inline::cheap_calls(module)?;
    inline::remaining_calls(module, &closures())?;

    let panics = panics::lower(module)?;
    linkage::internalise(module, &[NAME])?;
    module.run("always-inline,globaldce")?;
    thread_state::bind(module, kernel_function(module))?;
    read_parameters::run(kernel_function(module));
    // The library's functions have branches, so a call that is the same in each iteration of a loop must leave it first.
    module.run("function(sroa<modify-cfg>,loop-mssa(loop-rotate,licm))")?;
    if job.region.has_fast_math() {
        fast_math::use_reciprocal_roots(module);
    }
    maths::lower(module, job.region.has_fast_math())?;
    linkage::internalise(module, &[NAME])?;
    Ok(panics)
}

/// A choice that is still open goes to the plain version of the loop.
fn optimise(module: &Module, region: &Region) -> Result<(), String> {
    let context = module.context();
    intrinsics::resolve(module, "group_size", Some(context.integer(32).constant(1)));
    intrinsics::resolve(module, "speculate", Some(context.integer(1).zero()));
    intrinsics::resolve(module, "rare", None);
    module.run("default<O3>")?;
    if read_parameters::run(kernel_function(module)) {
        module.run("default<O3>")?;
    }
    // The optimiser makes some calls of its own.
    if maths::lower(module, region.has_fast_math())? {
        linkage::internalise(module, &[NAME])?;
        inline::cheap_calls(module)?;
    }
    Ok(())
}
