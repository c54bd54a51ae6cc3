//! Changes the linkage that rustc gave to symbols, which decides what a link brings along and what is dropped as unused.

use super::paths;
use crate::llvm::{Linkage, Module, Symbol, rust_symbol};
use std::collections::HashMap;

/// The functions, variables and aliases that `module` defines.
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
        if !symbol.is_local() || (symbol.as_function().is_some() && paths::is_entry(&symbol.name())) {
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

/// Gives the definitions other than `roots` names that depend on this module alone.
///
/// rustc names a constant after a hash or its place in a unit, and the linker numbers a name that is taken by a count
/// of all such names. Both change with edits elsewhere.
pub fn settle_names(module: &Module, roots: &[&str]) {
    let mut renamed = Vec::new();
    let mut counts: HashMap<String, usize> = HashMap::new();
    for symbol in definitions(module) {
        let name = symbol.name();
        let plain = if symbol.as_variable().is_some() {
            rust_symbol(&name).unwrap_or("constant")
        } else if name.ends_with(|c: char| c.is_ascii_digit()) && !roots.contains(&&*name) {
            rust_symbol(&name).unwrap_or(&name)
        } else {
            &name
        };
        let count = counts.entry(plain.to_owned()).and_modify(|count| *count += 1).or_default();
        let settled = if *count == 0 { plain.to_owned() } else { format!("{plain}.{count}") };
        if settled != name {
            symbol.set_name("");
            renamed.push((symbol, settled));
        }
    }
    renamed.iter().for_each(|(symbol, name)| symbol.set_name(name));
}
