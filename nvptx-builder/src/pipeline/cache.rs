//! Keeps each compiled kernel from one build to the next, under a hash of all that it was made from.

use super::fingerprint::{Code, Fingerprint, hash};
use crate::describe::region::Region;
use crate::known::locations::Location;
use crate::passes::panics::Site;
use crate::passes::{self, Compiled, InnerLoop, Job};
use crate::rustc::process;
use offload_kernels::contract::heap::Heaps;
use offload_kernels::contract::kernel::Checks;
use offload_kernels::contract::teams::{Serial, Teams};
use offload_kernels::contract::tiling::Tiling;
use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::str::FromStr;

/// Between the fields of an entry. LLVM and `Debug` escape it, and a path cannot hold it. A label is several fields.
const SEPARATOR: char = '\0';

const SERIALS: [Option<Serial>; 6] = [
    None,
    Some(Serial::Nested),
    Some(Serial::Clause),
    Some(Serial::HiddenLocal),
    Some(Serial::Ordered),
    Some(Serial::InOrdered),
];

const KERNELS: &str = "kernels";
const FINGERPRINTS: &str = "fingerprints";

pub struct Cache {
    /// It holds the folders [`KERNELS`] and [`FINGERPRINTS`].
    folder: PathBuf,
    /// Where files are written, before they are moved into those.
    work_folder: PathBuf,
    /// Stands for the builder with its options and its device library, for LLVM, and for the standard library.
    tools: u64,
}

pub struct Key {
    hash: u64,
    locations: Vec<Location>,
}

impl Cache {
    pub fn open<'a>(
        folder: PathBuf,
        work_folder: &Path,
        standard: impl Iterator<Item = &'a Path>,
    ) -> Result<Self, String> {
        let version = |path: &'a Path| match fs::metadata(path).and_then(|file| Ok((file.len(), file.modified()?))) {
            Ok(version) => Ok((path, version)),
            Err(error) => Err(format!("cannot read {}: {error}", path.display())),
        };
        let tools = hash((process::loaded_code()?, standard.map(version).collect::<Result<Vec<_>, _>>()?));
        for folder in [KERNELS, FINGERPRINTS].map(|name| folder.join(name)) {
            fs::create_dir_all(&folder).map_err(|error| format!("cannot create {}: {error}", folder.display()))?;
        }
        Ok(Self { folder, work_folder: work_folder.to_owned(), tools })
    }

    /// The keys of the jobs of the batch with this number.
    pub fn keys(&self, batch: usize, code: &Code, jobs: &[Job]) -> Result<Vec<Key>, String> {
        // Most edits change no kernel, and one hash for the batch is much quicker than one for each of them.
        let entries: Vec<_> = jobs.iter().map(|job| job.region.symbol.as_str()).collect();
        let file = self.folder.join(FINGERPRINTS).join(batch.to_string());
        let subject = hash((self.tools, &code.bitcode, &entries));
        let fingerprints = match read(&file, subject).and_then(|text| decode_fingerprints(&text)) {
            Some(fingerprints) => fingerprints,
            None => {
                let fingerprints = code.fingerprints(&entries)?;
                self.write(&file, subject, &encode_fingerprints(&fingerprints));
                fingerprints
            }
        };
        Ok(jobs.iter().zip(fingerprints).map(|(job, fingerprint)| self.key(code, job, fingerprint)).collect())
    }

    /// rustc's flags need no part in it, since they reach a kernel only through its IR.
    fn key(&self, code: &Code, job: &Job, fingerprint: Fingerprint) -> Key {
        // Every field is named, so that a new one cannot be forgotten. The region's others are in the IR, or are its
        // position.
        let Job { region, wrapper, arrays, obstacles, numbers, strides, dump: _ } = job;
        let Region { flags, symbol: _, key: _, closures: _, source: _ } = region;
        let hash = hash((self.tools, fingerprint.hash, wrapper, arrays, obstacles, numbers, strides, flags));
        Key { hash, locations: fingerprint.locations.iter().map(|&number| code.locations[number].clone()).collect() }
    }

    pub fn load(&self, key: &Key) -> Option<Compiled> {
        let (compiled, locations) = decode(&read(&self.file(key), key.hash)?)?;
        relocate(compiled, &locations, &key.locations)
    }

    pub fn store(&self, key: &Key, compiled: &Compiled) {
        self.write(&self.file(key), key.hash, &encode(compiled, &key.locations));
    }

    /// Deletes the other kernels, so that the folder does not grow with each edit.
    pub fn keep_only<'a>(&self, keys: impl Iterator<Item = &'a Key>) {
        let kept: HashSet<_> = keys.map(|key| self.file(key)).collect();
        for file in fs::read_dir(self.folder.join(KERNELS)).into_iter().flatten().flatten().map(|entry| entry.path()) {
            if !kept.contains(&file) {
                // One that stays does no harm.
                let _ = fs::remove_file(file);
            }
        }
    }

    fn file(&self, key: &Key) -> PathBuf {
        self.folder.join(KERNELS).join(format!("{:016x}", key.hash))
    }

    /// `subject` is the hash of what the text was made from.
    fn write(&self, file: &Path, subject: u64, text: &str) {
        let partial = self.work_folder.join(format!("{subject:016x}"));
        // A failure only makes the next build slower. Renaming keeps other builds from seeing half a file.
        let _ = fs::write(&partial, seal(subject, text)).and_then(|()| fs::rename(partial, file));
    }
}

/// `None` also if the file is damaged, or has another subject.
fn read(file: &Path, subject: u64) -> Option<String> {
    unseal(subject, &fs::read_to_string(file).ok()?).map(str::to_owned)
}

/// Puts a checksum before the text.
fn seal(subject: u64, text: &str) -> String {
    format!("{}{SEPARATOR}{text}", hash((subject, text)))
}

fn unseal(subject: u64, entry: &str) -> Option<&str> {
    let (checksum, text) = entry.split_once(SEPARATOR)?;
    (checksum.parse() == Ok(hash((subject, text)))).then_some(text)
}

/// Moves the panics of a kernel that was compiled with the `old` locations to the `new` ones, if that is all it takes.
fn relocate(mut compiled: Compiled, old: &[Location], new: &[Location]) -> Option<Compiled> {
    if compiled.holds_locations && old != new {
        return None;
    }
    for location in compiled.panics.iter_mut().filter_map(|site| site.location.as_mut()) {
        // One that is not listed is the standard library's.
        let moved: Vec<_> = old.iter().zip(new).filter(|(old, _)| *old == location).map(|(_, new)| new).collect();
        if let Some((&first, others)) = moved.split_first() {
            *location = others.iter().all(|other| *other == first).then(|| first.clone())?;
        }
    }
    Some(compiled)
}

fn encode_fingerprints(fingerprints: &[Fingerprint]) -> String {
    let line = |Fingerprint { hash, locations }: &Fingerprint| {
        locations.iter().fold(hash.to_string(), |line, number| format!("{line} {number}")) + "\n"
    };
    fingerprints.iter().map(line).collect()
}

fn decode_fingerprints(text: &str) -> Option<Vec<Fingerprint>> {
    let fingerprint = |line: &str| {
        let mut numbers = line.split(' ');
        let hash = numbers.next()?.parse().ok()?;
        Some(Fingerprint { hash, locations: numbers.map(|number| number.parse().ok()).collect::<Option<_>>()? })
    };
    text.lines().map(fingerprint).collect()
}

fn encode(compiled: &Compiled, locations: &[Location]) -> String {
    let Compiled {
        code,
        proven,
        used,
        panics,
        light,
        recursive,
        frame_bytes,
        heaps,
        prints,
        exceptions,
        holds_locations,
        teams,
        inner_loops,
        ordered_loops,
    } = compiled;
    let position = |Location { file, line, column }: &Location| format!("{line}:{column}:{file}");
    let mut fields = vec![proven.len().to_string()];
    for passes::Code { ptx, ir, tiling, checks, local_array, proof, unit_strides } in [code].into_iter().chain(proven) {
        let Tiling { group, columns, jammed, lead, block_width, once } = *tiling;
        fields.extend([ptx.clone(), ir.clone(), proof.clone(), jammed.to_string(), once.to_string()]);
        fields.extend([group, columns, lead as u32, block_width, *checks as u32].map(|number| number.to_string()));
        fields.extend([local_array.to_string(), unit_strides.len().to_string()]);
        fields.extend(unit_strides.iter().map(usize::to_string));
    }
    fields.extend([used.iter().map(|&used| if used { '1' } else { '0' }).collect(), frame_bytes.to_string()]);
    fields.push(exceptions.to_string());
    fields.extend([light, recursive, prints, holds_locations, &heaps.of_threads, &heaps.of_teams].map(bool::to_string));
    let Teams { per_block, shared_bytes, global_bytes, has_scratch } = teams.unwrap_or_default();
    fields.extend([teams.is_some().to_string(), per_block.to_string(), shared_bytes.to_string()]);
    fields.extend([global_bytes.to_string(), has_scratch.to_string()]);
    for loops in [inner_loops, ordered_loops] {
        fields.push(loops.len().to_string());
        for InnerLoop { label, serial } in loops {
            let (parts, serial) = (label.split(SEPARATOR).count(), SERIALS.iter().position(|it| it == serial));
            fields.extend([parts.to_string(), label.clone(), serial.expect("all are listed").to_string()]);
        }
    }
    fields.push(panics.len().to_string());
    for Site { location, pieces } in panics {
        fields.extend([location.as_ref().map(position).unwrap_or_default(), pieces.clone()]);
    }
    fields.extend(locations.iter().map(position));
    fields.join(&SEPARATOR.to_string())
}

fn decode(text: &str) -> Option<(Compiled, Vec<Location>)> {
    fn next<'a, T: FromStr>(fields: &mut impl Iterator<Item = &'a str>) -> Option<T> {
        fields.next()?.parse().ok()
    }
    fn next_loops<'a>(fields: &mut impl Iterator<Item = &'a str>) -> Option<Vec<InnerLoop>> {
        (0..next::<usize>(fields)?)
            .map(|_| {
                let parts = next(fields)?;
                let label = fields.take(parts).collect::<Vec<_>>().join(&SEPARATOR.to_string());
                Some(InnerLoop { label, serial: *SERIALS.get(next::<usize>(fields)?)? })
            })
            .collect()
    }
    let position = |field: &str| {
        let parts = &mut field.splitn(3, ':');
        Some(Location { line: next(parts)?, column: next(parts)?, file: next(parts)? })
    };
    let fields = &mut text.split(SEPARATOR);
    let proven: usize = next(fields)?;
    let mut code = || {
        let (ptx, ir, proof) = (next(fields)?, next(fields)?, next(fields)?);
        let (jammed, once, group, columns) = (next(fields)?, next(fields)?, next(fields)?, next(fields)?);
        let tiling = Tiling { group, columns, jammed, lead: next(fields)?, block_width: next(fields)?, once };
        let checks = *[Checks::None, Checks::InBody, Checks::InInnerLoop].get(next::<usize>(fields)?)?;
        let local_array = next(fields)?;
        let unit_strides = (0..next::<usize>(fields)?).map(|_| next(fields)).collect::<Option<_>>()?;
        Some(passes::Code { ptx, ir, tiling, checks, local_array, proof, unit_strides })
    };
    let compiled = Compiled {
        code: code()?,
        proven: (0..proven).map(|_| code()).collect::<Option<_>>()?,
        used: fields.next()?.chars().map(|used| used == '1').collect(),
        frame_bytes: next(fields)?,
        exceptions: next(fields)?,
        light: next(fields)?,
        recursive: next(fields)?,
        prints: next(fields)?,
        holds_locations: next(fields)?,
        heaps: Heaps { of_threads: next(fields)?, of_teams: next(fields)? },
        teams: {
            let (has_teams, per_block, shared_bytes): (bool, _, _) = (next(fields)?, next(fields)?, next(fields)?);
            has_teams.then_some(Teams {
                per_block,
                shared_bytes,
                global_bytes: next(fields)?,
                has_scratch: next(fields)?,
            })
        },
        inner_loops: next_loops(fields)?,
        ordered_loops: next_loops(fields)?,
        panics: (0..next::<usize>(fields)?)
            .map(|_| Some(Site { location: position(fields.next()?), pieces: next(fields)? }))
            .collect::<Option<_>>()?,
    };
    Some((compiled, fields.map(position).collect::<Option<_>>()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(line: u32) -> Location {
        Location { file: "c:/a.rs".into(), line, column: 5 }
    }

    fn kernel(lines: &[u32], holds_locations: bool) -> Compiled {
        let site = |&line| Site { location: (line > 0).then(|| at(line)), pieces: "Piece::Text(\"\")".into() };
        let code = |tiling, checks, unit_strides| passes::Code {
            ptx: "ptx\n".into(),
            ir: "ir".into(),
            tiling,
            checks,
            local_array: checks == Checks::InBody,
            proof: "[]".into(),
            unit_strides,
        };
        let jammed = Tiling { group: 8, columns: 4, jammed: true, lead: 2, block_width: 16, once: true };
        Compiled {
            code: code(Tiling::PLAIN, Checks::InInnerLoop, vec![]),
            proven: vec![code(jammed, Checks::InBody, vec![40, 88]), code(jammed, Checks::None, vec![])],
            used: vec![true, false],
            panics: lines.iter().map(site).collect(),
            light: true,
            recursive: false,
            frame_bytes: 128,
            exceptions: 6,
            heaps: Heaps { of_threads: false, of_teams: true },
            prints: true,
            holds_locations,
            teams: Some(Teams { per_block: 8, shared_bytes: 64, global_bytes: 256, has_scratch: true }),
            inner_loops: SERIALS.map(|serial| InnerLoop { label: "a.rs:7\0\0k".into(), serial }).into(),
            ordered_loops: vec![InnerLoop { label: "a.rs:9".into(), serial: Some(Serial::Ordered) }],
        }
    }

    #[test]
    fn an_entry_reads_back() {
        let (compiled, locations) = (kernel(&[3, 0], false), vec![at(3), at(4)]);
        assert_eq!(decode(&encode(&compiled, &locations)), Some((compiled, locations)));
        let fingerprints = [vec![], vec![4, 2]].map(|locations| Fingerprint { hash: u64::MAX, locations });
        assert_eq!(decode_fingerprints(&encode_fingerprints(&fingerprints)), Some(fingerprints.into()));
        assert_eq!(decode("ptx\0ir"), None);
    }

    #[test]
    fn a_damaged_or_misplaced_entry_is_refused() {
        let text = encode(&kernel(&[3], false), &[at(3), at(4)]);
        let entry = seal(7, &text);
        assert_eq!((unseal(7, &entry), unseal(8, &entry)), (Some(&*text), None));
        for at in 0..entry.len() {
            assert_eq!(unseal(7, &entry[..at]), None);
            assert_eq!(unseal(7, &format!("{}?{}", &entry[..at], &entry[at + 1..])), None);
        }
    }

    #[test]
    fn panics_follow_their_lines() {
        let (old, new) = ([at(3), at(4)], [at(4), at(5)]);
        assert_eq!(relocate(kernel(&[3, 4, 0, 90], false), &old, &new), Some(kernel(&[4, 5, 0, 90], false)));
        assert_eq!(relocate(kernel(&[3], true), &old, &new), None);
        assert_eq!(relocate(kernel(&[3], false), &[at(3), at(3)], &new), None);
    }
}
