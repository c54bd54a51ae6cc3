//! Gathers what the regions reach into one module, from the crate's own bitcode and from that of its dependencies.

pub mod isolate;
pub mod print;
pub mod symbols;

use crate::describe::region;
use crate::link::symbols::{Catalogue, Home};
use crate::llvm::{Context, Linkage, Module, Symbol};
use std::collections::{BTreeMap, HashSet};

/// How far to follow calls.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// Through all that can change from one build to the next.
    Crates,
    /// Through the standard library too.
    Everything,
}

/// Leaves in `program` what `entries` reach and nothing else. What has no bitcode stays a declaration.
pub fn complete(
    catalogue: &Catalogue,
    program: &Module,
    entries: &[&str],
    reach: Reach,
    debug: bool,
) -> Result<(), String> {
    let (context, mut tried) = (program.context(), HashSet::new());
    loop {
        keep_only(program, entries)?;
        let is_empty = program.symbols().is_empty();
        for entry in entries {
            program.declare(entry, context.void().function(&[context.pointer(), context.pointer()]));
        }
        let mut wanted: BTreeMap<Home, Vec<String>> = BTreeMap::new();
        for symbol in program.symbols().into_iter().filter(|symbol| symbol.is_declaration()) {
            let name = symbol.name();
            if tried.insert(name.clone())
                && isolate::is_followed(symbol)
                && let Some(home) = catalogue.home(&name)
                && (reach == Reach::Everything || !matches!(home, Home::Standard(_)))
            {
                wanted.entry(home).or_default().push(name);
            }
        }
        if wanted.is_empty() {
            return Ok(());
        }

        // Each link walks all of its destination, so several sources are gathered in a small module first.
        let gathered =
            (wanted.len() > 1 && !is_empty).then(|| asking_for(context, wanted.values().flatten())).transpose()?;
        let destination = gathered.as_ref().unwrap_or(program);
        let mut wanted: Vec<_> = wanted.iter().collect();
        wanted.sort_by_key(|(_, names)| names.len());
        for (home, _) in wanted {
            let Some(bitcode) = catalogue.bitcode(home) else { continue };
            let module = context.parse_lazily(&bitcode)?;
            if !debug {
                module.strip_debug_info();
            }
            offer(&module);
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
fn asking_for<'c, 'n>(context: &'c Context, names: impl Iterator<Item = &'n String>) -> Result<Module<'c>, String> {
    let module = context.parse("")?;
    for name in names {
        module.add_function(name, context.void().function(&[]));
    }
    Ok(module)
}

pub fn definitions<'c>(module: &Module<'c>) -> Vec<Symbol<'c>> {
    let mut symbols = module.symbols();
    symbols.retain(|symbol| !symbol.is_declaration());
    symbols.extend(module.aliases().into_iter().map(|(alias, _)| alias));
    symbols
}

/// Prepares a module to be linked from, so that only what is asked for comes along.
pub fn offer(module: &Module) {
    // These list what the host's linker must keep.
    for name in ["llvm.used", "llvm.compiler.used", "llvm.global_ctors", "llvm.global_dtors"] {
        module.variable(name).into_iter().for_each(|list| list.delete());
    }
    for symbol in definitions(module) {
        if !symbol.is_local() || (symbol.as_function().is_some() && region::is_entry(&symbol.name())) {
            symbol.set_linkage(Linkage::OnDemand);
        }
    }
}

/// Drops what `roots` do not reach. The rest can still be linked against.
pub fn keep_only(module: &Module, roots: &[&str]) -> Result<(), String> {
    offer(module);
    for root in roots.iter().filter_map(|root| module.function(root)) {
        root.set_linkage(Linkage::External);
    }
    module.run("globaldce")
}

/// Hides all but `roots` from other modules, and drops what they do not reach.
pub fn internalise(module: &Module, roots: &[&str]) -> Result<(), String> {
    for symbol in definitions(module) {
        symbol.set_linkage(if roots.contains(&&*symbol.name()) { Linkage::External } else { Linkage::Internal });
    }
    module.run("globaldce")
}
