//! Finds the files of the crates that a compilation depends on, directly or not.
//!
//! Cargo's folders also hold unrelated crates, and builds with other flags, which have the same symbols and other code.
//! A crate's metadata lists the file suffix and the hash of all that it depends on, and only those count.

use super::archives::{files, holds, unreadable};
use super::invocation::Invocation;
use super::metadata;
use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

/// The `.rlib`, `.rmeta` and `.so` files of the dependencies.
pub struct CrateGraph {
    pub direct: Vec<PathBuf>,
    /// These include the direct ones.
    pub all: Vec<PathBuf>,
}

impl CrateGraph {
    pub fn new(invocation: &Invocation) -> Result<Self, String> {
        let externs = invocation.values("--extern").filter_map(|value| Some(PathBuf::from(value.split_once('=')?.1)));
        let direct: Vec<PathBuf> = externs.filter(|path| is_crate(path)).collect();
        let mut lists = Vec::new();
        // rustc, too, minds a missing file only if the crate is used.
        for path in direct.iter().filter(|path| path.exists()) {
            lists.extend(metadata::dependency_list(path).map_err(|error| unreadable(path, &error))?);
        }
        let text = String::from_utf8_lossy(&lists);
        let suffixes: HashSet<&str> =
            text.split('-').skip(1).filter_map(|rest| rest.get(..16)).filter(|digits| is_suffix(digits)).collect();

        let mut all = direct.clone();
        for folder in invocation.values("-L").filter_map(|value| value.strip_prefix("dependency=")) {
            for path in files(Path::new(folder))?.into_iter().filter(|path| is_crate(path)) {
                let is_listed = match suffix(&path) {
                    Some(suffix) => suffixes.contains(suffix),
                    // Cargo gives none to a local crate that is also a `dylib` or a `cdylib`.
                    None => is_hash_listed(&path, &lists).map_err(|error| unreadable(&path, &error))?,
                };
                all.extend(is_listed.then_some(path));
            }
        }
        all.sort();
        all.dedup();
        Ok(Self { direct, all })
    }

    /// Rust's dynamic libraries, procedural macros among them.
    pub fn dylibs(&self) -> impl Iterator<Item = &PathBuf> {
        self.all.iter().filter(|path| is_dylib(path))
    }
}

pub(super) fn is_dylib(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "so")
}

fn is_crate(path: &Path) -> bool {
    is_dylib(path) || path.extension().is_some_and(|extension| extension == "rlib" || extension == "rmeta")
}

fn suffix(path: &Path) -> Option<&str> {
    Some(path.file_stem()?.to_str()?.rsplit_once('-')?.1).filter(|digits| is_suffix(digits))
}

/// Cargo's are 16 hexadecimal digits, after a dash.
fn is_suffix(digits: &str) -> bool {
    digits.len() == 16 && digits.bytes().all(|digit| digit.is_ascii_hexdigit())
}

/// A crate whose hash is in an unknown format counts, since to leave it out could hide a store to a static.
fn is_hash_listed(path: &Path, lists: &[u8]) -> io::Result<bool> {
    match metadata::read(path, u64::MAX) {
        Ok(metadata) => Ok(metadata.is_some_and(|it| metadata::crate_hash(&it).is_none_or(|hash| holds(lists, hash)))),
        // The compiler of an unrelated crate is replacing it.
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error),
    }
}
