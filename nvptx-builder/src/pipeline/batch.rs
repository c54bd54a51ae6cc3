//! Links and describes some of a crate's regions together, and finds which of them the cache lacks.

use super::cache::{Cache, Key};
use super::dump::Dump;
use super::fingerprint::Code;
use crate::describe::captures::Layout;
use crate::describe::region::Region;
use crate::describe::written;
use crate::known::debug_info::DebugInfo;
use crate::known::locations;
use crate::link::features::{self, Guard};
use crate::link::symbols::{Catalogue, Home};
use crate::link::{self, Reach, growth};
use crate::llvm::{Context, Module};
use crate::nvptx::target;
use crate::passes::{self, Compiled, Job, Program, panics};
use std::collections::BTreeSet;
use std::sync::Arc;

/// A region that has been described.
pub struct Plan {
    pub job: Job,
    pub layout: Layout,
    pub guards: BTreeSet<Guard>,
    pub key: Key,
    pub start: Start,
}

/// Where a region's kernel comes from.
pub enum Start {
    Cached(Box<Compiled>),
    Program(Arc<Program>),
    /// It may hold code that the key does not cover.
    Uncacheable(Arc<Program>),
}

#[derive(Default)]
pub struct Batch {
    pub plans: Vec<Plan>,
    /// The regions that cannot be described, each with the reason.
    pub failures: Vec<(Region, String)>,
}

/// Divides the entries into batches that threads can take.
///
/// Each batch reads the crate's units again, and each kernel reads all symbols of its batch, so their number grows with
/// the square root. It does not depend on the machine, so that the names in the PTX do not either.
pub fn divide(entries: &[String]) -> Vec<&[String]> {
    let batches = 1 << ((entries.len() / 8).max(1).ilog2() / 2);
    entries.chunks(entries.len().div_ceil(batches).max(1)).collect()
}

pub fn prepare(
    catalogue: &Catalogue,
    cache: &Cache,
    dump: &Dump,
    number: usize,
    entries: &[String],
) -> Result<Batch, String> {
    // The process ends soon, and freeing all that is in it would take long.
    let context: &Context = Box::leak(Box::new(target::context()));
    let program = std::mem::ManuallyDrop::new(context.parse("")?);
    let entries: Vec<&str> = entries.iter().map(String::as_str).collect();
    link::complete(catalogue, &program, &entries, Reach::Crates, true)?;

    let mut batch = Batch::default();
    let (jobs, layouts) = describe(catalogue, &program, dump, &entries, &mut batch.failures)?;
    program.strip_debug_info();
    program.run("globaldce")?;
    let mut guards = features::guards(catalogue, &program);
    locations::conceal(&program);
    let keys = cache.keys(number, &Code::new(&program, &entries), &jobs)?;
    // Passes that are to be dumped must run, whatever the cache has.
    let cached: Vec<_> =
        keys.iter().zip(&jobs).map(|(key, job)| cache.load(key).filter(|_| job.dump.is_none())).collect();

    let missing = jobs.iter().zip(&cached).filter(|(_, cached)| cached.is_none());
    let missing: Vec<&Job> = missing.map(|(job, _)| job).collect();
    let mut starts = starts(catalogue, &program, &missing)?.into_iter();
    for (((job, layout), key), cached) in jobs.into_iter().zip(layouts).zip(keys).zip(cached) {
        let start = cached.map(Box::new).map_or_else(|| starts.next().expect("each has one"), Start::Cached);
        let guards = guards.remove(&job.region.symbol).unwrap_or_default();
        batch.plans.push(Plan { job, layout, guards, key, start });
    }
    Ok(batch)
}

/// Reads the regions, what they borrow, and the types that their panics show. This is all that needs debug info.
fn describe(
    catalogue: &Catalogue,
    program: &Module,
    dump: &Dump,
    entries: &[&str],
    failures: &mut Vec<(Region, String)>,
) -> Result<(Vec<Job>, Vec<Layout>), String> {
    let regions = entries.iter().map(|entry| Region::read(program, entry)).collect::<Result<Vec<_>, _>>()?;
    let mut subjects = panics::described_functions(program);
    subjects.extend(written::described_functions(program));
    subjects.extend(entries.iter().filter_map(|entry| program.function(entry)));
    let mut printed = program.context().outline(&subjects)?.to_string();
    let missing = growth::missing(program, catalogue);
    if !missing.is_empty() || panics::needs_bodies(program, &DebugInfo::parse(&printed), catalogue) {
        printed = program.to_string();
    }
    let debug_info = DebugInfo::parse(&printed);
    panics::annotate(program, &debug_info, catalogue)?;
    written::annotate(program, &debug_info);
    growth::supply(program, &missing, &debug_info)?;

    let (mut jobs, mut layouts) = (Vec::new(), Vec::new());
    for region in regions {
        match Layout::new(&debug_info, &region.symbol, region.flags) {
            Ok(layout) => {
                let wrapper = layout.wrapper(passes::NAME, &region.symbol);
                let (arrays, obstacles, numbers) = (layout.array_parameters(), layout.obstacles(), layout.numbers());
                jobs.push(Job {
                    dump: dump.passes_folder(&region),
                    region,
                    wrapper,
                    arrays,
                    obstacles,
                    numbers,
                    strides: layout.strides(),
                });
                layouts.push(layout);
            }
            Err(error) => failures.push((region, error)),
        }
    }
    Ok((jobs, layouts))
}

/// Links the standard library's code into `program`, and gives what each job is compiled from.
fn starts(catalogue: &Catalogue, program: &Module, jobs: &[&Job]) -> Result<Vec<Start>, String> {
    if jobs.is_empty() {
        return Ok(Vec::new());
    }
    // A cache of features that was filled only now would have no guard.
    let homes = link::gather(catalogue, program, &passes::entries(jobs), Reach::Everything, false)?;
    // The standard library calls some C functions by name, and a crate may define one.
    let is_covered = homes.iter().all(|home| matches!(home, Home::Standard(_)));
    let start = if is_covered { Start::Program } else { Start::Uncacheable };
    let (sharing, alone): (Vec<&Job>, Vec<&Job>) = jobs.iter().partition(|job| job.can_share());
    let linked = (!alone.is_empty()).then(|| Arc::new(Program::linked(program)));
    let lowered = (!sharing.is_empty()).then(|| Program::lowered(program, &sharing)).transpose()?.map(Arc::new);
    Ok(jobs
        .iter()
        .filter_map(|job| if job.can_share() { lowered.clone() } else { linked.clone() })
        .map(start)
        .collect())
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_entry_is_in_one_batch() {
        for (count, batches) in [(0, 0), (1, 1), (31, 1), (33, 2), (127, 2), (130, 4), (600, 8)] {
            let entries: Vec<String> = (0..count).map(|number| number.to_string()).collect();
            let divided = super::divide(&entries);
            assert_eq!((divided.len(), divided.concat()), (batches, entries.clone()));
        }
    }
}
