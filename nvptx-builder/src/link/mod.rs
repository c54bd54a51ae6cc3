//! Gathers what the regions reach into one module, from the crate's own bitcode and from that of its dependencies.

pub mod features;
pub mod growth;
pub mod isolate;
mod outcomes;
pub mod print;
pub mod statics;
pub mod symbols;

use crate::known::{linkage, paths};
use crate::link::symbols::{Catalogue, Home};
use crate::llvm::{Context, Module, Symbol};
use std::collections::{BTreeMap, HashSet};

/// How far to follow calls.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// Through all that can change from one build to the next.
    Crates,
    /// Through the standard library too.
    Everything,
}

/// Leaves in `program` what `entries` reach and nothing else. What has no bitcode stays a declaration. Without `debug`,
/// the code that is added has no debug info. Returns where that code is from.
pub fn complete(
    catalogue: &Catalogue,
    program: &Module,
    entries: &[&str],
    reach: Reach,
    debug: bool,
) -> Result<Vec<Home>, String> {
    let homes = gather(catalogue, program, entries, reach, debug)?;
    features::fill_caches(catalogue, program)?;
    Ok(homes)
}

/// As [`complete`], but caches of the processor's features stay statics that can change.
pub fn gather(
    catalogue: &Catalogue,
    program: &Module,
    entries: &[&str],
    reach: Reach,
    debug: bool,
) -> Result<Vec<Home>, String> {
    let (context, mut tried, mut homes) = (program.context(), HashSet::new(), Vec::new());
    loop {
        linkage::keep_only(program, entries)?;
        let is_empty = program.symbols().is_empty();
        for entry in entries {
            program.declare(entry, context.void().function(&[context.pointer(), context.pointer()]));
        }
        let mut wanted: BTreeMap<Home, Vec<String>> = BTreeMap::new();
        let declared = program.symbols().into_iter().filter(|symbol| symbol.is_declaration());
        let declared: Vec<_> = declared.map(|symbol| (symbol, symbol.name())).collect();
        // Each entry can form teams, which is most of its code, but does so only if it reaches an inner loop.
        let has_inner_loops = declared.iter().any(|(_, name)| paths::marks_inner_loop(name));
        for (symbol, name) in declared {
            if (has_inner_loops || !paths::is_team_walk(&name))
                && tried.insert(name.clone())
                && isolate::is_followed(symbol)
                && let Some(home) = catalogue.home(&name)
                && (reach == Reach::Everything || !matches!(home, Home::Standard(_)))
            {
                wanted.entry(home).or_default().push(name);
            }
        }
        if wanted.is_empty() {
            return Ok(homes);
        }

        // Each link walks all of its destination, so several sources are gathered in a small module first.
        let gathered =
            (wanted.len() > 1 && !is_empty).then(|| asking_for(context, wanted.values().flatten())).transpose()?;
        let destination = gathered.as_ref().unwrap_or(program);
        let mut wanted: Vec<_> = wanted.iter().collect();
        wanted.sort_by_key(|(_, names)| names.len());
        for (home, names) in wanted {
            let module = match catalogue.bitcode(home)? {
                Some(bitcode) => context.parse_lazily(&bitcode)?,
                None => match statics::definitions(catalogue, home, names)? {
                    Some(source) => context.parse(source)?,
                    None => continue,
                },
            };
            homes.push(home.clone());
            if !debug {
                module.strip_debug_info();
            }
            linkage::offer(&module);
            destination.link(module)?;
        }
        gathered.map_or(Ok(()), |gathered| program.link(gathered))?;
        print::redirect(program)?;
        isolate::run(program)?;
        // A definition that is dropped as unused may be wanted again.
        tried.retain(|name| program.symbol_named(name).is_none_or(Symbol::is_declaration));
    }
}

/// A module into which a link brings these symbols. The linker goes by name alone, so a function can ask for a variable.
pub fn asking_for(context: &Context, names: impl IntoIterator<Item: AsRef<str>>) -> Result<Module<'_>, String> {
    let module = context.parse("")?;
    for name in names {
        module.add_function(name.as_ref(), context.void().function(&[]));
    }
    Ok(module)
}
