//! The rlibs of the crate graph and of the standard library, and the bitcode in them.

use super::crate_graph::{CrateGraph, is_dylib};
use super::invocation::Invocation;
use super::{metadata, process};
use object::read::archive::{ArchiveFile, ArchiveOffset};
use object::{Object, ObjectSection, ReadCache};
use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

/// How long to wait for an rlib. The limit is for a dependency whose compiler has failed, and so will never write it.
const PATIENCE: Duration = Duration::from_secs(15 * 60);

pub struct Archive {
    pub path: PathBuf,
    /// Cargo starts a library as soon as its dependencies have metadata, so this rlib may be missing, or an old one.
    may_be_late: bool,
    index: OnceLock<io::Result<Index>>,
}

struct Index {
    /// It stays open, since another file may take its name.
    file: File,
    /// The start and the length of each symbol's member.
    members: HashMap<String, (u64, u64)>,
}

/// An object file in one of a list of archives.
#[derive(Clone, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub struct Member {
    archive: usize,
    range: (u64, u64),
}

/// The rlibs that this compilation depends on.
pub fn dependencies(graph: &CrateGraph) -> Vec<Archive> {
    let [direct, mut paths] =
        [&graph.direct, &graph.all].map(|paths| Vec::from_iter(paths.iter().filter(|path| !is_dylib(path)).cloned()));
    // A dynamic library may have a file of metadata, and never an rlib.
    paths.retain(|path| path.with_extension("rlib").exists() || !path.with_extension("so").exists());
    paths.iter_mut().for_each(|path| _ = path.set_extension("rlib"));
    paths.sort();
    paths.dedup();
    let may_be_late = direct.iter().any(|path| !direct.contains(&path.with_extension("rlib")));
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
    let mut paths = files(Path::new(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n')))?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "rlib"));
    paths.sort();
    Ok(paths.into_iter().map(|path| Archive { path, may_be_late: false, index: OnceLock::new() }).collect())
}

/// The member that defines `symbol`. Crates that the symbol names are searched first, so most are never opened.
///
/// What lies in an archive that cannot be read is not found. [`failures`] then says why.
pub fn find(archives: &[Archive], symbol: &str) -> Option<Member> {
    let (likely, others): (Vec<_>, Vec<_>) =
        archives.iter().enumerate().partition(|(_, archive)| symbol.contains(archive.crate_name()));
    likely.into_iter().chain(others).find_map(|(number, archive)| {
        Some(Member { archive: number, range: *archive.index().ok()?.members.get(symbol)? })
    })
}

/// A message for each archive that was searched and could not be read.
pub fn failures(archives: &[Archive]) -> impl Iterator<Item = String> {
    archives.iter().filter_map(|archive| Some(unreadable(&archive.path, archive.index.get()?.as_ref().err()?)))
}

/// The bytes of a member of these archives.
pub fn read(archives: &[Archive], member: &Member) -> Result<Vec<u8>, String> {
    let (archive, (start, len)) = (&archives[member.archive], member.range);
    let failed = |error: &io::Error| unreadable(&archive.path, error);
    let mut bytes = vec![0; len as usize];
    archive.index().map_err(failed)?.file.read_exact_at(&mut bytes, start).map_err(|error| failed(&error))?;
    Ok(bytes)
}

/// The members whose bytes hold `symbol`, as those of each one that uses it do.
pub fn mentions(archives: &[Archive], symbol: &str) -> Result<Vec<Member>, String> {
    let mut found = Vec::new();
    for (number, archive) in archives.iter().enumerate() {
        let index = archive.index().map_err(|error| unreadable(&archive.path, error))?;
        for range in index.members.values().copied().collect::<BTreeSet<_>>() {
            let member = Member { archive: number, range };
            if holds(&read(archives, &member)?, symbol) {
                found.push(member);
            }
        }
    }
    Ok(found)
}

/// Whether `part` is somewhere in `bytes`. Macros are built without optimisation, so a loop here would take seconds.
pub fn holds(bytes: &[u8], part: impl AsRef<[u8]>) -> bool {
    let part = part.as_ref();
    // SAFETY: each pointer comes with the length of its slice, and both are only read.
    !unsafe { libc::memmem(bytes.as_ptr().cast(), bytes.len(), part.as_ptr().cast(), part.len()) }.is_null()
}

/// The bitcode of a member that [`find`] has found in these archives. Cargo embeds that in dependencies only under `lto`
/// or `-Cembed-bitcode=yes`. The standard library always has it.
pub fn bitcode(archives: &[Archive], member: &Member) -> Result<Option<Vec<u8>>, String> {
    let failed = |error: &io::Error| unreadable(&archives[member.archive].path, error);
    let bytes = read(archives, member)?;
    if bytes.starts_with(b"BC\xC0\xDE") {
        return Ok(Some(bytes));
    }
    let section = |object: object::File<'_>| {
        Ok(object.section_by_name(".llvmbc").map(|it| it.data()).transpose()?.map(<[u8]>::to_vec))
    };
    let bitcode = object::File::parse(&*bytes).and_then(section).map_err(|error| failed(&io::Error::other(error)))?;
    Ok(bitcode.filter(|bitcode| !bitcode.is_empty()))
}

impl Member {
    /// That of its archive, which is one of `archives`.
    pub fn crate_name<'a>(&self, archives: &'a [Archive]) -> &'a str {
        archives[self.archive].crate_name()
    }
}

impl Archive {
    fn crate_name(&self) -> &str {
        let stem = self.path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default();
        stem.strip_prefix("lib").unwrap_or(stem).split('-').next().unwrap_or_default()
    }

    fn index(&self) -> Result<&Index, &io::Error> {
        let read = || {
            let file = self.open()?;
            Ok(Index { members: members(&file).map_err(io::Error::other)?, file })
        };
        self.index.get_or_init(read).as_ref()
    }

    /// Waits for the rlib of the compilation that has written the metadata beside it.
    fn open(&self) -> io::Result<File> {
        let rmeta = self.path.with_extension("rmeta");
        if !self.may_be_late || !rmeta.exists() {
            return File::open(&self.path);
        }
        let (start, mut examined) = (Instant::now(), None);
        while start.elapsed() < PATIENCE {
            match File::open(&self.path) {
                Ok(file) => {
                    let version = file.metadata().map(|file| Some((file.ino(), file.ctime(), file.ctime_nsec())))?;
                    if version != examined && metadata::belong_together(&file, &rmeta)? {
                        return Ok(file);
                    }
                    examined = version;
                }
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        Err(io::Error::other(format!("its compiler has not written it in {} minutes", PATIENCE.as_secs() / 60)))
    }
}

fn members(file: &File) -> object::Result<HashMap<String, (u64, u64)>> {
    let file = ReadCache::new(file);
    let (archive, mut members) = (ArchiveFile::parse(&file)?, HashMap::new());
    // The symbols of a member are listed together.
    let mut last = None;
    for symbol in archive.symbols()?.into_iter().flatten() {
        let symbol = symbol?;
        let ArchiveOffset(offset) = symbol.offset();
        let range = match last {
            Some((known, range)) if known == offset => range,
            _ => archive.member(ArchiveOffset(offset))?.file_range(),
        };
        last = Some((offset, range));
        members.insert(String::from_utf8_lossy(symbol.name()).into_owned(), range);
    }
    Ok(members)
}

/// Cargo may name a folder that nothing has been written to.
pub(super) fn files(folder: &Path) -> Result<Vec<PathBuf>, String> {
    match fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect()) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        files => files.map_err(|error| unreadable(folder, &error)),
    }
}

pub(super) fn unreadable(path: &Path, error: &io::Error) -> String {
    format!("cannot read {}: {error}", path.display())
}
