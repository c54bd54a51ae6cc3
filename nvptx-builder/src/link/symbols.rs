//! Knows where each symbol is defined: in one of the crate's own units, in a dependency, or in the standard library.

use super::features::Verdict;
use crate::known::{linkage, paths};
use crate::llvm::demangle;
use crate::nvptx::{library, target};
use crate::rustc::archives::{self, Archive, Member};
use crate::rustc::crate_graph::CrateGraph;
use crate::rustc::invocation::Invocation;
use crate::rustc::{device_pass, dylibs, parallel};
use std::borrow::Cow;
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

#[derive(Clone, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub enum Home {
    Unit(usize),
    Dependency(Member),
    Standard(Member),
}

pub struct Catalogue {
    /// The bitcode of the crate's units.
    units: Vec<Vec<u8>>,
    /// Which of them has each symbol.
    own: HashMap<String, usize>,
    dependencies: Vec<Archive>,
    standard: Vec<Archive>,
    dylibs: Vec<PathBuf>,
    /// The regions' entry functions.
    pub entries: Vec<String>,
    /// No other crate can depend on this one.
    is_executable: bool,
    /// What has been found out about statics that may cache the processor's features.
    pub(super) verdicts: Mutex<HashMap<String, Verdict>>,
}

/// A unit's bitcode, its entries, and the other symbols that it offers.
type Contents = (Vec<u8>, Vec<String>, Vec<String>);

impl Catalogue {
    /// `folder` has the device pass's output.
    pub fn new(invocation: &Invocation, folder: &Path) -> Result<Self, String> {
        let files = device_pass::bitcode_files(folder).map_err(|error| error.to_string())?;
        if files.is_empty() {
            return Err("rustc has written no bitcode".into());
        }
        let read = parallel::map(&files, |path| {
            contents(fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?)
        })?;
        let (mut units, mut own, mut entries) = (Vec::new(), HashMap::new(), Vec::new());
        for (number, unit) in read.into_iter().enumerate() {
            let (bitcode, unit_entries, others) = unit?;
            units.push(bitcode);
            entries.extend_from_slice(&unit_entries);
            own.extend(unit_entries.into_iter().chain(others).map(|symbol| (symbol, number)));
        }
        entries.sort();
        entries.dedup();
        let graph = CrateGraph::new(invocation)?;
        let (dependencies, standard) = (archives::dependencies(&graph), archives::standard_library(invocation)?);
        let (dylibs, is_executable) = (graph.dylibs().cloned().collect(), invocation.is_executable());
        Ok(Self { units, own, dependencies, standard, dylibs, entries, is_executable, verdicts: Mutex::default() })
    }

    pub fn home(&self, symbol: &str) -> Option<Home> {
        if let Some(unit) = self.own.get(symbol) {
            return Some(Home::Unit(*unit));
        }
        if library::is_supplied(symbol) {
            return None;
        }
        if paths::is_host_only(symbol) {
            // A library has copies of the runtime's inline and generic functions, which its loops call.
            let is_copy = |member: &Member| !paths::is_ours(member.crate_name(&self.dependencies));
            return archives::find(&self.dependencies, symbol).filter(is_copy).map(Home::Dependency);
        }
        let standard = archives::find(&self.standard, symbol).map(Home::Standard);
        standard.or_else(|| archives::find(&self.dependencies, symbol).map(Home::Dependency))
    }

    pub fn bitcode(&self, home: &Home) -> Result<Option<Cow<'_, [u8]>>, String> {
        Ok(match home {
            Home::Unit(number) => Some(Cow::Borrowed(&self.units[*number])),
            Home::Dependency(member) => archives::bitcode(&self.dependencies, member)?.map(Cow::Owned),
            Home::Standard(member) => archives::bitcode(&self.standard, member)?.map(Cow::Owned),
        })
    }

    /// Whether `symbol` is in a dependency that was compiled without bitcode. A C library never has any.
    pub fn lacks_bitcode(&self, symbol: &str) -> bool {
        let is_rust = demangle(symbol) != symbol;
        is_rust && matches!(self.home(symbol), Some(home @ Home::Dependency(_)) if self.bitcode(&home) == Ok(None))
    }

    /// The name of the dependency that defines `symbol`.
    pub fn dependency_with(&self, symbol: &str) -> Option<&str> {
        let Home::Dependency(member) = self.home(symbol)? else { return None };
        Some(member.crate_name(&self.dependencies))
    }

    /// The object file of a dependency.
    pub fn object(&self, home: &Home) -> Result<Option<Vec<u8>>, String> {
        let Home::Dependency(member) = home else { return Ok(None) };
        archives::read(&self.dependencies, member).map(Some)
    }

    /// Each of the crate's units and its dependencies' objects in which `symbol` may be named. It reads them all.
    pub fn mentions(&self, symbol: &str) -> Result<Vec<Home>, String> {
        let units = (0..self.units.len()).filter(|&number| archives::holds(&self.units[number], symbol));
        let members = archives::mentions(&self.dependencies, symbol)?;
        Ok(units.map(Home::Unit).chain(members.into_iter().map(Home::Dependency)).collect())
    }

    /// Whether code beyond [`mentions`](Self::mentions) may use an exported symbol: a later crate's, or a `dylib`'s.
    pub fn may_be_used_elsewhere(&self, symbol: &str) -> Result<bool, String> {
        Ok(!self.is_executable || dylibs::share(&self.dylibs, symbol)?)
    }

    /// A message for each rlib that could not be searched, and so may have what seems to be missing.
    pub fn unreadable(&self) -> impl Iterator<Item = String> {
        archives::failures(&self.dependencies).chain(archives::failures(&self.standard))
    }

    pub fn standard_files(&self) -> impl Iterator<Item = &Path> {
        self.standard.iter().map(|archive| archive.path.as_path())
    }
}

fn contents(bitcode: Vec<u8>) -> Result<Contents, String> {
    let (context, mut entries, mut others) = (target::context(), Vec::new(), Vec::new());
    let module = context.parse_lazily(&bitcode)?;
    for symbol in linkage::definitions(&module) {
        let name = symbol.name();
        if paths::is_entry(&name) {
            entries.push(name);
        } else if !symbol.is_local() {
            others.push(name);
        }
    }
    Ok((bitcode, entries, others))
}
