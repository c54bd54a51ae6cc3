//! A Rust `dylib` has no bitcode, so only its symbols can be seen.

use super::archives::unreadable;
use object::{Object, ObjectSymbol, ReadCache};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

/// Whether any of them exports or imports `symbol`. A procedural macro does neither for a mangled name.
pub fn share(dylibs: &[PathBuf], symbol: &str) -> Result<bool, String> {
    for path in dylibs {
        if shares(path, symbol).map_err(|error| unreadable(path, &error))? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn shares(path: &Path, symbol: &str) -> io::Result<bool> {
    let file = ReadCache::new(File::open(path)?);
    let file = object::File::parse(&file).map_err(io::Error::other)?;
    Ok(file.dynamic_symbols().any(|it| it.name() == Ok(symbol)))
}
