//! Gathers what the regions reach into one module, from the crate's own bitcode and from that of its dependencies.

use crate::archives::{self, Archive, Member};
use crate::invocation::Invocation;
use crate::llvm::{Context, Linkage, Module, Symbol, demangle};
use crate::{device_pass, isolate, maths, print, regions};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::PathBuf;

/// Where a symbol is defined.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Home {
    Unit(PathBuf),
    Dependency(Member),
    Standard(Member),
}

/// How far to follow calls.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// Through all that can change from one build to the next.
    Crates,
    /// Through the standard library too.
    Everything,
}

pub struct Linker<'c> {
    pub context: &'c Context,
    /// The crate's own symbols.
    units: HashMap<String, PathBuf>,
    /// Units that were read for their symbols. Linking uses a module up.
    unused: HashMap<PathBuf, Module<'c>>,
    dependencies: Vec<Archive>,
    standard: Vec<Archive>,
    /// The regions' entry functions.
    pub entries: Vec<String>,
}

impl<'c> Linker<'c> {
    pub fn new(context: &'c Context, invocation: &Invocation) -> Result<Self, String> {
        let (mut units, mut unused, mut entries) = (HashMap::new(), HashMap::new(), Vec::new());
        for path in device_pass::bitcode_files(invocation).map_err(|error| error.to_string())? {
            let module = context.parse_lazily(&read(&path)?)?;
            for symbol in definitions(&module) {
                let name = symbol.name();
                let is_entry = regions::is_entry(&name);
                entries.extend(is_entry.then(|| name.clone()));
                if is_entry || !symbol.is_local() {
                    units.insert(name, path.clone());
                }
            }
            unused.insert(path, module);
        }
        entries.sort();
        entries.dedup();
        let (dependencies, standard) = (archives::dependencies(invocation), archives::standard_library(invocation)?);
        Ok(Self { context, units, unused, dependencies, standard, entries })
    }

    /// Leaves in `program` what `entries` reach and nothing else. What has no bitcode stays a declaration.
    pub fn complete(
        &mut self,
        program: &Module<'c>,
        entries: &[&str],
        reach: Reach,
        debug: bool,
    ) -> Result<(), String> {
        let mut tried = HashSet::new();
        loop {
            keep_only(program, entries)?;
            let pointer = self.context.pointer();
            for entry in entries {
                program.declare(entry, self.context.void().function(&[pointer, pointer]));
            }
            let missing = program.symbols().into_iter().filter(|symbol| symbol.is_declaration());
            let wanted = missing.filter(|symbol| tried.insert(symbol.name()) && isolate::is_followed(*symbol));
            let mut homes: BTreeSet<Home> = wanted.filter_map(|symbol| self.home(&symbol.name())).collect();
            homes.retain(|home| reach == Reach::Everything || !matches!(home, Home::Standard(_)));
            if homes.is_empty() {
                return Ok(());
            }
            for home in homes {
                let Some(module) = self.load(&home)? else { continue };
                if !debug {
                    module.strip_debug_info();
                }
                offer(&module);
                program.link(module)?;
            }
            print::redirect(program)?;
            isolate::run(program)?;
            // A definition that is dropped as unused may be wanted again.
            for symbol in definitions(program) {
                tried.remove(&symbol.name());
            }
        }
    }

    /// Whether `symbol` is in a dependency that was compiled without bitcode. A C library never has any.
    pub fn lacks_bitcode(&self, symbol: &str) -> bool {
        let is_rust = demangle(symbol) != symbol;
        is_rust && matches!(self.home(symbol), Some(Home::Dependency(member)) if member.bitcode().is_none())
    }

    fn home(&self, symbol: &str) -> Option<Home> {
        if let Some(unit) = self.units.get(symbol) {
            return Some(Home::Unit(unit.clone()));
        }
        if maths::is_supplied(symbol) || is_host_only(symbol) {
            return None;
        }
        let standard = archives::find(&self.standard, symbol).map(Home::Standard);
        standard.or_else(|| archives::find(&self.dependencies, symbol).map(Home::Dependency))
    }

    fn load(&mut self, home: &Home) -> Result<Option<Module<'c>>, String> {
        match home {
            Home::Unit(path) => {
                self.unused.remove(path).map_or_else(|| self.context.parse_lazily(&read(path)?), Ok).map(Some)
            }
            Home::Dependency(member) | Home::Standard(member) => {
                member.bitcode().map(|bitcode| self.context.parse_lazily(&bitcode)).transpose()
            }
        }
    }
}

/// What this project's crates have for kernels is generic or inline, and so is in the crate's own units.
pub fn is_host_only(symbol: &str) -> bool {
    ["offload", "offload_runtime"].contains(&regions::crate_of(&demangle(symbol)))
}

fn read(path: &PathBuf) -> Result<Vec<u8>, String> {
    fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))
}

fn definitions<'c>(module: &Module<'c>) -> Vec<Symbol<'c>> {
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
        if !symbol.is_local() || (symbol.as_function().is_some() && regions::is_entry(&symbol.name())) {
            symbol.set_linkage(Linkage::OnDemand);
        }
    }
}

/// Drops what `roots` do not reach. The rest can still be linked against.
fn keep_only(module: &Module, roots: &[&str]) -> Result<(), String> {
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
