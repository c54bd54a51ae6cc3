//! One crate's way through the worker, from the device pass's bitcode to the image.

mod batch;
mod cache;
mod dump;
mod embed;
mod fingerprint;
mod probe;
pub mod progress;

use crate::describe::problem::{self, Cause, Problem};
use crate::describe::region::Region;
use crate::describe::{bitcode, written};
use crate::known::debug_info::DebugInfo;
use crate::known::paths;
use crate::link::features::{self, Verdict};
use crate::link::symbols::Catalogue;
use crate::link::{self, Reach};
use crate::llvm;
use crate::nvptx::target;
use crate::passes::{self, Job, Outcome, Program};
use crate::rustc::invocation::Invocation;
use crate::rustc::parallel;
use batch::{Plan, Start};
use cache::Cache;
use dump::Dump;
use std::path::Path;

/// The source of the image's contents, or every error. `folder` has the bitcode.
pub fn build(invocation: &Invocation, folder: &Path) -> Result<String, Vec<String>> {
    target::initialise().map_err(|reason| vec![unusable_llvm(&reason)])?;
    passes::workarounds::disable_faulty_passes();
    probe::require(invocation).map_err(|error| vec![error])?;
    let mut errors = Vec::new();
    match build_kernels(invocation, folder, &mut errors) {
        Ok(contents) if errors.is_empty() => return Ok(contents),
        Ok(_) => {}
        Err(error) => errors.push(format!("cannot compile this crate's regions for the GPU: {error}")),
    }
    // The instantiations of a generic function tend to have the same faults.
    let mut seen = std::collections::HashSet::new();
    errors.retain(|error| seen.insert(error.clone()));
    Err(errors)
}

fn unusable_llvm(reason: &str) -> String {
    format!(
        "the LLVM of this Rust toolchain cannot compile for NVIDIA GPUs: {reason}\nhelp: use a toolchain from rustup, \
         or turn off the `cuda` feature of offload-rs (`default-features = false`) to run regions on the CPU"
    )
}

/// What is wrong with a region goes into `errors`, and the others carry on.
fn build_kernels(invocation: &Invocation, folder: &Path, errors: &mut Vec<String>) -> Result<String, String> {
    let catalogue = Catalogue::new(invocation, folder)?;
    let cache = Cache::open(invocation.folder(), folder, catalogue.standard_files())?;
    let dump = Dump::from_environment(invocation.crate_name())?;
    let (mut plans, mut failures) = (Vec::new(), Vec::new());
    let batches: Vec<_> = batch::divide(&catalogue.entries).into_iter().enumerate().collect();
    for batch in
        parallel::map(&batches, |&(number, entries)| batch::prepare(&catalogue, &cache, &dump, number, entries))?
    {
        let batch = batch?;
        plans.extend(batch.plans);
        failures.extend(batch.failures);
    }
    plans.sort_by(|a, b| a.job.region.order().cmp(&b.job.region.order()));
    failures.sort_by(|(a, _), (b, _)| a.order().cmp(&b.order()));
    errors.extend(failures.iter().map(|(region, error)| format!("{}: {error}", region.place())));
    cache.keep_only(plans.iter().map(|plan| &plan.key));

    let (mut kernels, mut failed) = (Vec::new(), Vec::new());
    for (Plan { job, layout, guards, .. }, outcome) in
        plans.iter().zip(parallel::map(&plans, |plan| obtain(&cache, plan))?)
    {
        let compiled = match outcome {
            Ok(compiled) => compiled,
            Err(problems) => {
                failed.push((job, problems));
                continue;
            }
        };
        dump.write(&job.region, &compiled)?;
        match layout.finish(&compiled.used) {
            Ok(captures) => kernels.push(embed::source(&job.region, &compiled, &captures, layout.exceptions(), guards)),
            Err(messages) => errors.extend(messages.iter().map(|message| format!("{}: {message}", job.region.place()))),
        }
    }
    let (mut omitted, mut needs) = (Vec::new(), Vec::new());
    for (region, problems) in explain(&catalogue, failed)? {
        // Other problems may come only from the code that is missing, so they wait until it is there.
        match bitcode::Need::of(region, &problems) {
            Some(need) if region.is_published() => omitted.push(embed::omitted(region, &need.reason())),
            Some(need) => needs.push(need),
            None => errors.extend(problem::messages(problems, region)),
        }
    }
    errors.extend(bitcode::error(&needs));
    if !errors.is_empty() {
        errors.extend(catalogue.unreadable());
    }
    Ok(embed::contents(&kernels, &omitted))
}

fn obtain(cache: &Cache, plan: &Plan) -> Outcome {
    match &plan.start {
        Start::Cached(compiled) => Ok((**compiled).clone()),
        Start::Program(program) => compile(program, &plan.job).inspect(|compiled| cache.store(&plan.key, compiled)),
        Start::Uncacheable(program) => compile(program, &plan.job),
    }
}

fn compile(program: &Program, job: &Job) -> Outcome {
    progress::while_compiling(&job.region.place(), || passes::compile(program, job))
}

/// Compiles the regions that failed again, this time with the debug info that tells where their problems are.
fn explain<'a>(
    catalogue: &Catalogue,
    failed: Vec<(&'a Job, Vec<Problem>)>,
) -> Result<Vec<(&'a Region, Vec<Problem>)>, String> {
    if failed.is_empty() {
        return Ok(Vec::new());
    }
    let jobs: Vec<&Job> = failed.iter().map(|(job, _)| *job).collect();
    let context = target::context();
    let module = context.parse("")?;
    link::complete(catalogue, &module, &passes::entries(&jobs), Reach::Everything, true)?;
    written::annotate(
        &module,
        &DebugInfo::parse(&context.outline(&written::described_functions(&module))?.to_string()),
    );
    let program = Program::linked(&module);
    let outcomes = parallel::map(&jobs, |job| compile(&program, job))?;
    let mut explained = Vec::new();
    for ((job, unplaced), outcome) in failed.into_iter().zip(outcomes) {
        // Some missing functions have stand-ins in the first compilation only.
        let is_real = |it: &Problem| {
            !matches!(it.cause, Cause::Undefined(_)) || unplaced.iter().any(|first| first.cause == it.cause)
        };
        let placed: Vec<_> = outcome.err().into_iter().flatten().filter(is_real).collect();
        let mut problems = if placed.is_empty() { unplaced } else { placed };
        for problem in &mut problems {
            problem.cause = match &problem.cause {
                Cause::Undefined(symbol) if catalogue.lacks_bitcode(symbol) => no_bitcode(catalogue, symbol),
                Cause::Mutable(symbol) if link::statics::needs_bitcode(catalogue, symbol) => {
                    no_bitcode(catalogue, symbol)
                }
                Cause::Mutable(symbol) if matches!(features::verdict(catalogue, symbol), Some(Verdict::Unguarded)) => {
                    Cause::UnguardedCache(llvm::demangle(symbol))
                }
                Cause::Undefined(symbol) if paths::is_host_only(symbol) => {
                    *problem = problem.on_host(&llvm::demangle(symbol));
                    continue;
                }
                Cause::Undefined(symbol) => Cause::Foreign(llvm::demangle(symbol)),
                Cause::Mutable(symbol) => Cause::Mutable(llvm::demangle(symbol)),
                other => other.clone(),
            };
        }
        explained.push((&job.region, problems));
    }
    Ok(explained)
}

fn no_bitcode(catalogue: &Catalogue, symbol: &str) -> Cause {
    let path = llvm::demangle(symbol);
    // The path of an instance of the standard library's generic code does not tell which crate has compiled it.
    Cause::NoBitcode(match catalogue.dependency_with(symbol).filter(|_| paths::is_standard(&path)) {
        Some(name) => format!("code of the crate `{name}`"),
        None => format!("`{}`", paths::plain(&path)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_without_llvm_gets_one_error_that_names_the_feature() {
        let errors = build(&Invocation::parse(Vec::new()), Path::new(".")).unwrap_err();
        assert!(
            matches!(&errors[..], [error] if error.contains("it has no `LLVM") && error.contains("`cuda` feature"))
        );
    }
}
