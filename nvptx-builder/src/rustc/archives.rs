//! The rlibs of the crate graph and of the standard library, and the bitcode in them.

use super::invocation::Invocation;
use super::process;
use object::read::archive::{ArchiveFile, ArchiveOffset};
use object::{Object, ObjectSection, ReadCache, ReadRef};
use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

/// Metadata starts with the list of the crate's own dependencies, which this much is sure to cover.
const METADATA_PREFIX: u64 = 256 << 10;

pub struct Archive {
    path: PathBuf,
    /// Cargo starts a library as soon as its dependencies have metadata, so this rlib may not be written yet.
    may_be_late: bool,
    /// Each symbol's member.
    index: OnceLock<HashMap<String, u64>>,
}

/// An object file in an archive.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Member {
    archive: PathBuf,
    offset: u64,
}

/// The rlibs that this compilation depends on.
///
/// The folders also hold rlibs from builds with other flags, which have the same symbols and other code. A crate's
/// metadata names the file suffix of all that it depends on, and only those count.
pub fn dependencies(invocation: &Invocation) -> Vec<Archive> {
    let externs = invocation.values("--extern").filter_map(|value| Some(PathBuf::from(value.split_once('=')?.1)));
    let direct: Vec<PathBuf> = externs.filter(|path| is_library(path)).collect();
    let suffixes: HashSet<String> = direct.iter().flat_map(|path| file_suffixes(&metadata_prefix(path))).collect();
    let in_graph = |path: &PathBuf| {
        let stem = path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default();
        is_library(path) && stem.rsplit_once('-').is_some_and(|(_, suffix)| suffixes.contains(suffix))
    };
    let folders = invocation.values("-L").filter_map(|value| value.strip_prefix("dependency="));
    let indirect = folders.flat_map(|folder| files(Path::new(folder))).filter(in_graph);
    let mut paths: Vec<_> = direct.iter().cloned().chain(indirect).map(|path| path.with_extension("rlib")).collect();
    paths.sort();
    paths.dedup();
    let may_be_late = direct.iter().all(|path| path.extension().is_some_and(|extension| extension == "rmeta"));
    paths.into_iter().map(|path| Archive { path, may_be_late, index: OnceLock::new() }).collect()
}

pub fn standard_library(invocation: &Invocation) -> Result<Vec<Archive>, String> {
    let mut rustc = process::rustc();
    for name in ["--target", "--sysroot"] {
        rustc.args(invocation.value(name).map(|value| format!("{name}={value}")));
    }
    let output = rustc.arg("--print=target-libdir").output().map_err(|error| error.to_string())?;
    if !output.status.success() {
        return Err(process::describe_failure(&output));
    }
    let mut paths = files(Path::new(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n')));
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "rlib"));
    paths.sort();
    Ok(paths.into_iter().map(|path| Archive { path, may_be_late: false, index: OnceLock::new() }).collect())
}

/// The member that defines `symbol`. Crates that the symbol names are searched first, so most are never opened.
pub fn find(archives: &[Archive], symbol: &str) -> Option<Member> {
    let (likely, others): (Vec<_>, Vec<_>) = archives.iter().partition(|archive| symbol.contains(archive.crate_name()));
    likely.into_iter().chain(others).find_map(|archive| {
        let offset = *archive.index.get_or_init(|| archive.read_index().unwrap_or_default()).get(symbol)?;
        Some(Member { archive: archive.path.clone(), offset })
    })
}

impl Archive {
    fn crate_name(&self) -> &str {
        let stem = self.path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default();
        stem.strip_prefix("lib").unwrap_or(stem).split('-').next().unwrap_or_default()
    }

    fn read_index(&self) -> Option<HashMap<String, u64>> {
        // The limit is for a dependency whose compiler has failed, and so will never write it.
        let deadline = Instant::now() + Duration::from_secs(15 * 60);
        while self.may_be_late && !self.is_current() {
            if Instant::now() > deadline {
                return None;
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        let file = ReadCache::new(File::open(&self.path).ok()?);
        let symbols = ArchiveFile::parse(&file).ok()?.symbols().ok()??.flatten();
        Some(
            symbols
                .filter_map(|symbol| Some((str::from_utf8(symbol.name()).ok()?.into(), symbol.offset().0)))
                .collect(),
        )
    }

    /// Whether the rlib is from the compilation that wrote the metadata beside it, and not from an earlier one.
    fn is_current(&self) -> bool {
        let metadata = self.path.with_extension("rmeta");
        let modified = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok();
        // A build cache may restore the two in either order. The metadata's header has a hash of the crate.
        let same = || {
            let (inside, beside) = (metadata_prefix(&self.path), metadata_prefix(&metadata));
            let header = &beside[..beside.len().min(64)];
            let start = inside.windows(header.len().max(1)).take(4096).position(|window| window == header);
            start.is_some_and(|start| {
                embedded_metadata(&self.path, u64::MAX)
                    .zip(fs::read(&metadata).ok())
                    .is_some_and(|(inside, beside)| inside[start..].starts_with(&beside))
            })
        };
        self.path.exists() && (modified(&self.path) >= modified(&metadata) || same())
    }
}

impl Member {
    /// Its bitcode. Cargo embeds that in dependencies only under `lto` or `-Cembed-bitcode=yes`. The standard library always has it.
    pub fn bitcode(&self) -> Option<Vec<u8>> {
        let file = ReadCache::new(File::open(&self.archive).ok()?);
        let member = ArchiveFile::parse(&file).ok()?.member(ArchiveOffset(self.offset)).ok()?.data(&file).ok()?;
        if member.starts_with(b"BC\xC0\xDE") {
            return Some(member.to_vec());
        }
        let bitcode = object::File::parse(member).ok()?.section_by_name(".llvmbc")?.data().ok()?;
        (!bitcode.is_empty()).then(|| bitcode.to_vec())
    }
}

fn files(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

fn is_library(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "rlib" || extension == "rmeta")
}

/// The start of an rmeta file, or of the metadata in an rlib.
fn metadata_prefix(path: &Path) -> Vec<u8> {
    if path.extension().is_some_and(|extension| extension == "rlib") {
        return embedded_metadata(path, METADATA_PREFIX).unwrap_or_default();
    }
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(METADATA_PREFIX).read_to_end(&mut bytes)).map_or(Vec::new(), |_| bytes)
}

fn embedded_metadata(rlib: &Path, limit: u64) -> Option<Vec<u8>> {
    let file = ReadCache::new(File::open(rlib).ok()?);
    let member = ArchiveFile::parse(&file).ok()?.members().flatten().find(|member| member.name() == b"lib.rmeta")?;
    let (start, len) = member.file_range();
    Some((&file).read_bytes_at(start, len.min(limit)).ok()?.to_vec())
}

/// Cargo's suffixes are a dash and 16 hexadecimal digits.
fn file_suffixes(metadata: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(metadata);
    let candidates = text.split('-').skip(1).filter_map(|rest| rest.get(..16));
    candidates.filter(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit())).map(str::to_owned).collect()
}
