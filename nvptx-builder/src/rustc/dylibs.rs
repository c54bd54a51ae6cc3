//! The Rust `dylib`s that a crate may be linked with. They have no bitcode, so only their symbols can be seen.

use super::archives;
use super::invocation::Invocation;
use object::{Object, ObjectSymbol, ReadCache};
use std::fs::File;
use std::path::{Path, PathBuf};

/// Each shared object where rustc looks for crates. A `dylib`'s name does not tell if it is in the crate graph.
pub fn candidates(invocation: &Invocation) -> Result<Vec<PathBuf>, String> {
    let mut paths = archives::externs(invocation);
    for value in invocation.values("-L") {
        if let ("dependency" | "crate" | "all", folder) = value.split_once('=').unwrap_or(("all", value)) {
            paths.extend(archives::files(Path::new(folder))?);
        }
    }
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "so"));
    Ok(paths)
}

/// Whether it exports or imports `symbol`. A procedural macro or a `cdylib` does neither for a mangled name.
///
/// A file that cannot be parsed is still being written, and so is none that this crate links with.
pub fn shares(path: &Path, symbol: &str) -> bool {
    let Ok(file) = File::open(path).map(ReadCache::new) else { return false };
    object::File::parse(&file).is_ok_and(|file| file.dynamic_symbols().any(|it| it.name() == Ok(symbol)))
}
