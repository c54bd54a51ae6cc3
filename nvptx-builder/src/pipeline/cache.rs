//! Keeps each compiled kernel from one build to the next, under a hash of all that it was made from.

use super::fingerprint::Fingerprint;
use crate::known::locations::Location;
use crate::passes::panics::Site;
use crate::passes::{Compiled, Job};
use crate::rustc::process;
use std::collections::HashSet;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::str::FromStr;

/// Between the fields of an entry. No field holds it: LLVM and `Debug` escape it, and a path cannot.
const SEPARATOR: char = '\0';

pub struct Cache {
    folder: PathBuf,
    /// Stands for the builder, its device library and the toolchain: the macro is built again when any changes.
    builder: u64,
}

pub struct Key {
    file: PathBuf,
    locations: Vec<Location>,
}

impl Cache {
    pub fn open(folder: PathBuf) -> Result<Self, String> {
        let library = process::macro_library().ok_or("cannot find the macro's own file")?;
        let identity = fs::metadata(&library).and_then(|file| Ok((file.len(), file.modified()?)));
        let identity = identity.map_err(|error| format!("cannot read {}: {error}", library.display()))?;
        fs::create_dir_all(&folder).map_err(|error| format!("cannot create {}: {error}", folder.display()))?;
        Ok(Self { folder, builder: hash((library, identity)) })
    }

    pub fn key(&self, job: &Job, fingerprint: Fingerprint) -> Key {
        let name = format!("{:016x}", hash((self.builder, fingerprint.hash, &job.wrapper, job.region.flags)));
        Key { file: self.folder.join(name), locations: fingerprint.locations }
    }

    /// Deletes the other entries, so that the folder does not grow with each edit.
    pub fn keep_only<'a>(&self, keys: impl Iterator<Item = &'a Key>) {
        let kept: HashSet<_> = keys.map(|key| &key.file).collect();
        for file in fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
            if !kept.contains(&file) {
                // One that stays does no harm.
                let _ = fs::remove_file(file);
            }
        }
    }
}

impl Key {
    pub fn load(&self) -> Option<Compiled> {
        let (compiled, locations) = decode(&fs::read_to_string(&self.file).ok()?)?;
        relocate(compiled, &locations, &self.locations)
    }

    pub fn store(&self, compiled: &Compiled) {
        // A failure only makes the next build slower. Renaming keeps an interrupted one from leaving half an entry.
        let partial = self.file.with_extension("partial");
        let _ = fs::write(&partial, encode(compiled, &self.locations)).and_then(|()| fs::rename(partial, &self.file));
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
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

fn encode(compiled: &Compiled, locations: &[Location]) -> String {
    let Compiled { ptx, ir, used, panics, group, light, recursive, prints, holds_locations } = compiled;
    let position = |Location { file, line, column }: &Location| format!("{line}:{column}:{file}");
    let mut fields = vec![ptx.clone(), ir.clone(), used.iter().map(|&used| if used { '1' } else { '0' }).collect()];
    fields.push(group.to_string());
    fields.extend([light, recursive, prints, holds_locations].map(bool::to_string));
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
    let position = |field: &str| {
        let parts = &mut field.splitn(3, ':');
        Some(Location { line: next(parts)?, column: next(parts)?, file: next(parts)? })
    };
    let fields = &mut text.split(SEPARATOR);
    let compiled = Compiled {
        ptx: next(fields)?,
        ir: next(fields)?,
        used: fields.next()?.chars().map(|used| used == '1').collect(),
        group: next(fields)?,
        light: next(fields)?,
        recursive: next(fields)?,
        prints: next(fields)?,
        holds_locations: next(fields)?,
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
        let (ptx, ir, used, panics) =
            ("ptx\n".into(), "ir".into(), vec![true, false], lines.iter().map(site).collect());
        Compiled { ptx, ir, used, panics, group: 4, light: true, recursive: false, prints: true, holds_locations }
    }

    #[test]
    fn an_entry_reads_back() {
        let (compiled, locations) = (kernel(&[3, 0], false), vec![at(3), at(4)]);
        assert_eq!(decode(&encode(&compiled, &locations)), Some((compiled, locations)));
        assert_eq!(decode("ptx\0ir"), None);
    }

    #[test]
    fn panics_follow_their_lines() {
        let (old, new) = ([at(3), at(4)], [at(4), at(5)]);
        assert_eq!(relocate(kernel(&[3, 4, 0, 90], false), &old, &new), Some(kernel(&[4, 5, 0, 90], false)));
        assert_eq!(relocate(kernel(&[3], true), &old, &new), None);
        assert_eq!(relocate(kernel(&[3], false), &[at(3), at(3)], &new), None);
    }
}
