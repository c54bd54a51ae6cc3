//! What is read of a crate's metadata, which is in an `.rmeta` file, in its rlib or `dylib`, or in both.

use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection, ReadCache, ReadRef};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

/// Metadata starts with the list of the crate's own dependencies, which this much is sure to cover.
const PREFIX: u64 = 256 << 10;
/// With `-Zembed-metadata=no` an rlib holds only a stub, which is shorter than this. Real metadata never is.
const STUB_LIMIT: usize = 512;
/// In a `dylib`, the version and the length of the metadata come before it.
const DYLIB_HEADER: u64 = 16;

/// Bytes that hold the file suffix and the hash of each crate that `library` depends on, among other things.
pub fn dependency_list(library: &Path) -> io::Result<Vec<u8>> {
    read(library, PREFIX)?.ok_or_else(|| io::Error::other("it holds no metadata"))
}

/// At most `limit` bytes of a file's metadata. A `cdylib` has none.
pub fn read(library: &Path, limit: u64) -> io::Result<Option<Vec<u8>>> {
    let (file, mut bytes) = (File::open(library)?, Vec::new());
    Ok(match library.extension().and_then(|extension| extension.to_str()) {
        Some("rlib") => embedded(&file, limit),
        Some("so") => section(&ReadCache::new(file), ".rustc", DYLIB_HEADER, limit),
        _ => file.take(limit).read_to_end(&mut bytes).map(|_| Some(bytes))?,
    })
}

/// Whether `rlib` has the code that the file `rmeta` describes, and not that of an earlier compilation.
pub fn belong_together(rlib: &File, rmeta: &Path) -> io::Result<bool> {
    let (inside, beside) = (embedded(rlib, u64::MAX).unwrap_or_default(), fs::read(rmeta)?);
    if inside.len() >= STUB_LIMIT {
        return Ok(inside == beside);
    }
    // rustc writes the rlib last, but a build cache may restore the two in either order.
    let is_later = rlib.metadata()?.modified()? > fs::metadata(rmeta)?.modified()?;
    Ok(match (crate_hash(&inside), crate_hash(&beside)) {
        (Some(inside), Some(beside)) => inside == beside,
        _ => is_later,
    })
}

fn embedded(rlib: &File, limit: u64) -> Option<Vec<u8>> {
    let file = ReadCache::new(rlib);
    let member = ArchiveFile::parse(&file).ok()?.members().flatten().find(|member| member.name() == b"lib.rmeta")?;
    let (start, len) = member.file_range();
    section(file.range(start, len), ".rmeta", 0, limit)
}

/// At most `limit` bytes of an object file's section, after the first `skipped`.
fn section<'a>(object: impl ReadRef<'a>, name: &str, skipped: u64, limit: u64) -> Option<Vec<u8>> {
    let (start, len) = object::File::parse(object).ok()?.section_by_name(name)?.file_range()?;
    Some(object.read_bytes_at(start + skipped, len.checked_sub(skipped)?.min(limit)).ok()?.to_vec())
}

/// rustc's hash of the crate's source, options and dependencies; `None` if the format is not the known one.
///
/// After the format's version comes the position of the header. That holds the target's name, which ends in `0xC1`,
/// then the hash, the crate's name, and two flags.
pub fn crate_hash(metadata: &[u8]) -> Option<&[u8; 16]> {
    let position = u64::from_le_bytes(*metadata.strip_prefix(b"rust\0\0\0\x0a")?.first_chunk()?);
    let [0, len, rest @ ..] = metadata.get(usize::try_from(position).ok()?..)? else { return None };
    let (hash, rest) = rest.get(usize::from(*len)..)?.strip_prefix(b"\xC1")?.split_first_chunk()?;
    // A name is a tag, and then a string or a number. Only if the flags follow was that the hash.
    let flags = match rest {
        [0, len, rest @ ..] => rest.get(usize::from(*len)..)?.strip_prefix(b"\xC1")?,
        [1 | 2, rest @ ..] => &rest[rest.iter().position(|byte| byte & 0x80 == 0)? + 1..],
        _ => return None,
    };
    matches!(flags, [0, 0 | 1, ..]).then_some(hash)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::process::Command;
    use std::time::{Duration, SystemTime};

    #[test]
    fn an_rlib_is_known_by_its_contents_and_not_by_its_age() {
        let folder = std::env::temp_dir().join(format!("offload-metadata-{}", std::process::id()));
        fs::create_dir_all(&folder).unwrap();
        // Metadata spells a name that rustc knows, such as `log`, in another way.
        for (name, option) in [("helper", "yes"), ("helper", "no"), ("log", "no")] {
            let [(old, _), (new, rmeta)] = [1, 2].map(|value| {
                fs::write(folder.join("a.rs"), format!("pub fn f() -> u32 {{ {value} }}")).unwrap();
                let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
                rustc.args(["a.rs", "--crate-type=lib", "--emit=link,metadata", "--crate-name", name]);
                rustc.args([format!("-Zembed-metadata={option}"), format!("--out-dir={value}")]);
                assert!(rustc.env("RUSTC_BOOTSTRAP", "1").current_dir(&folder).status().unwrap().success());
                let file = |extension| folder.join(format!("{value}/lib{name}.{extension}"));
                (File::open(file("rlib")).unwrap(), file("rmeta"))
            });
            old.set_modified(SystemTime::now() + Duration::from_secs(60)).unwrap();
            new.set_modified(SystemTime::UNIX_EPOCH).unwrap();
            let together = [&old, &new].map(|rlib| belong_together(rlib, &rmeta).unwrap());
            assert_eq!(together, [false, true], "{name}, {option}");
        }
        fs::remove_dir_all(folder).unwrap();
    }
}
