//! Changes the linkage that rustc gave to symbols, which decides what a link brings along and what is dropped as unused.

use super::paths;
use crate::llvm::{Linkage, Module, Symbol};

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
