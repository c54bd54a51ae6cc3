//! The stages that a crate goes through in the worker, from the device pass's bitcode to the image.

use crate::cache::{Cache, Key};
use crate::captures::{DebugInfo, Layout};
use crate::fingerprint::Definitions;
use crate::invocation::Invocation;
use crate::kernel::{self, Compiled, Job};
use crate::link::{self, Linker, Reach};
use crate::llvm::{self, Context, Module};
use crate::problem::{self, Cause, Problem};
use crate::regions::Region;
use crate::{image, locations, panics, worker};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// The source of the image's kernels with commas between them, or every error.
pub fn build(invocation: &Invocation) -> Result<String, Vec<String>> {
    llvm::initialise().map_err(|reason| vec![unusable_llvm(&reason)])?;
    let mut errors = Vec::new();
    match build_kernels(invocation, &mut errors) {
        Ok(kernels) if errors.is_empty() => return Ok(kernels.join(",\n")),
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
fn build_kernels(invocation: &Invocation, errors: &mut Vec<String>) -> Result<Vec<String>, String> {
    // The process ends soon, and freeing all that is in it would take long.
    let context: &Context = Box::leak(Box::new(Context::new()));
    let mut linker = Linker::new(context, invocation)?;
    let entries = linker.entries.clone();
    let entries: Vec<&str> = entries.iter().map(String::as_str).collect();
    let program = context.parse("")?;
    linker.complete(&program, &entries, Reach::Crates, true)?;

    let mut regions = entries.iter().map(|entry| Region::read(&program, entry)).collect::<Result<Vec<_>, _>>()?;
    regions.sort_by(|a, b| (&a.source.file, a.source.line, a.key).cmp(&(&b.source.file, b.source.line, b.key)));
    let printed = program.to_string();
    let debug_info = DebugInfo::parse(&printed);
    panics::annotate(&program, &debug_info)?;
    let (mut jobs, mut layouts) = (Vec::new(), Vec::new());
    for region in regions {
        match Layout::new(&debug_info, &region.symbol, region.has_placeholders()) {
            Ok(layout) => {
                let wrapper = layout.wrapper(kernel::NAME, &region.symbol);
                jobs.push(Job { region, wrapper, arrays: layout.array_parameters(), obstacles: layout.obstacles() });
                layouts.push(layout);
            }
            Err(error) => errors.push(format!("{}: {error}", region.place())),
        }
    }

    program.strip_debug_info();
    let keys = cache_keys(invocation, &program, &jobs)?;
    let mut results: Vec<_> = keys.iter().map(|key| key.load().map(Ok)).collect();
    let missing: Vec<usize> = (0..jobs.len()).filter(|&number| results[number].is_none()).collect();
    let missing_jobs: Vec<_> = missing.iter().map(|&number| &jobs[number]).collect();
    for (number, result) in missing.into_iter().zip(compile(&mut linker, program, &missing_jobs, false)?) {
        result.iter().for_each(|compiled| keys[number].store(compiled));
        results[number] = Some(result);
    }

    let (mut kernels, mut failed) = (Vec::new(), Vec::new());
    for ((job, layout), result) in jobs.iter().zip(layouts).zip(results.into_iter().flatten()) {
        let compiled = match result {
            Ok(compiled) => compiled,
            Err(problems) => {
                failed.push((job, problems));
                continue;
            }
        };
        image::dump(invocation.crate_name(), &job.region, &compiled)?;
        match layout.finish(&compiled.used) {
            Ok(captures) => kernels.push(image::source(&job.region, &compiled, &captures)),
            Err(messages) => errors.extend(messages.iter().map(|message| format!("{}: {message}", job.region.place()))),
        }
    }
    errors.extend(explain(&mut linker, failed)?);
    Ok(kernels)
}

fn cache_keys(invocation: &Invocation, program: &Module, jobs: &[Job]) -> Result<Vec<Key>, String> {
    let cache = Cache::open(invocation.folder().join("kernels"))?;
    program.run("globaldce")?;
    let locations = locations::conceal(program).into_iter().map(|(variable, location)| (variable.name(), location));
    let (locations, printed) = (locations.collect(), program.to_string());
    let definitions = Definitions::new(&printed, locations);
    let key = |job: &Job| Some(cache.key(job, definitions.fingerprint(&job.region.symbol)?));
    let keys = jobs.iter().map(key).collect::<Option<Vec<_>>>().ok_or("an entry is missing from the printed module")?;
    cache.keep_only(&keys);
    Ok(keys)
}

type Outcome = Result<Compiled, Vec<Problem>>;

/// Completes `program`, and compiles the jobs on all cores.
fn compile<'c>(
    linker: &mut Linker<'c>,
    program: Module<'c>,
    jobs: &[&Job],
    debug: bool,
) -> Result<Vec<Outcome>, String> {
    /// LLVM recurses deeply.
    const STACK: usize = 64 << 20;
    /// Cargo is running other compilers too.
    const MOST_THREADS: usize = 8;
    if jobs.is_empty() {
        return Ok(Vec::new());
    }
    linker.complete(&program, &symbols(jobs), Reach::Everything, debug)?;
    link::offer(&program);
    let (bitcode, next) = (program.to_bitcode(), AtomicUsize::new(0));
    let outcomes: Vec<OnceLock<Outcome>> = jobs.iter().map(|_| OnceLock::new()).collect();
    let work = || {
        while let Some((job, outcome)) = jobs.iter().zip(&outcomes).nth(next.fetch_add(1, Ordering::Relaxed)) {
            outcome.get_or_init(|| worker::while_compiling(&job.region.place(), || kernel::compile(&bitcode, job)));
        }
    };
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS).min(jobs.len());
    thread::scope(|scope| {
        (0..threads).try_for_each(|_| thread::Builder::new().stack_size(STACK).spawn_scoped(scope, work).map(drop))
    })
    .map_err(|error| format!("cannot start a thread: {error}"))?;
    Ok(outcomes.into_iter().filter_map(OnceLock::into_inner).collect())
}

fn symbols<'a>(jobs: &[&'a Job]) -> Vec<&'a str> {
    jobs.iter().map(|job| job.region.symbol.as_str()).collect()
}

/// Compiles the regions that failed again, this time with the debug info that tells where their problems are.
fn explain(linker: &mut Linker, failed: Vec<(&Job, Vec<Problem>)>) -> Result<Vec<String>, String> {
    let jobs: Vec<&Job> = failed.iter().map(|(job, _)| *job).collect();
    let outcomes = compile(linker, linker.context.parse("")?, &jobs, true)?;
    let mut messages = Vec::new();
    for ((job, unplaced), outcome) in failed.into_iter().zip(outcomes) {
        let mut problems = outcome.err().unwrap_or(unplaced);
        for problem in &mut problems {
            problem.cause = match &problem.cause {
                Cause::Undefined(symbol) | Cause::Mutable(symbol) if linker.lacks_bitcode(symbol) => {
                    Cause::NoBitcode(llvm::demangle(symbol))
                }
                Cause::Undefined(symbol) if link::is_host_only(symbol) => Cause::HostOnly(llvm::demangle(symbol)),
                Cause::Undefined(symbol) => Cause::Foreign(llvm::demangle(symbol)),
                Cause::Mutable(symbol) => Cause::Mutable(llvm::demangle(symbol)),
                other => other.clone(),
            };
        }
        messages.extend(problem::messages(problems, &job.region));
    }
    Ok(messages)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_without_llvm_gets_one_error_that_names_the_feature() {
        let errors = build(&Invocation::parse(Vec::new())).unwrap_err();
        assert!(
            matches!(&errors[..], [error] if error.contains("it has no `LLVM") && error.contains("`cuda` feature"))
        );
    }
}
