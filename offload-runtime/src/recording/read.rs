//! Reads a recording, and trusts no number in it.

use super::checksum::checksum;
use super::encoding::{Section, Stored};
use super::{About, Bytes, Expected, Memory, Planning, Program, Recording, Step};
use super::{FRAME_BYTES, HEADER_BYTES, MAGIC, PRINTED_BYTES, RELEASE, VERSION};
use crate::captures::Pointer;
use crate::compare::is_shape;
use std::alloc::Layout;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::Path;

const NEWER: &str = "open it with a newer offload-replay";

impl Recording {
    /// The error says what is wrong with the file.
    pub fn open(path: &Path) -> io::Result<Self> {
        // A pipe has no length to check others against, and opening one may wait for ever.
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let file = File::open(path)?;
        let (len, mut file) = (file.metadata()?.len(), BufReader::new(file));
        check_header(&mut file, len)?;
        let (mut abouts, mut programs, mut planning) = (Vec::<About>::new(), Vec::new(), None);
        let (mut memories, mut steps, mut results) = (Vec::new(), Vec::new(), Vec::new());
        let mut at = HEADER_BYTES;
        while at < len {
            let (tag, contents) = section(&mut file, at, len)?;
            let is_read = match &tag {
                About::TAG => add(&mut abouts, &contents),
                Program::TAG => add(&mut programs, &contents),
                Memory::TAG => add(&mut memories, &contents),
                Step::TAG => add(&mut steps, &contents),
                Expected::TAG => add(&mut results, &contents),
                Planning::TAG if abouts.iter().any(|it| it.release == RELEASE) => {
                    // Builds between releases share a number, and the recorded grid runs without this.
                    let mut rest = &contents[..];
                    planning = Planning::read(&mut rest).filter(|_| rest.is_empty());
                    true
                }
                [b'a'..=b'z', ..] => true,
                _ => return Err(io::Error::other(format!("it needs the section `{}`; {NEWER}", tag.escape_ascii()))),
            };
            if !is_read {
                return Err(corrupt(format_args!("the section at byte {at} has a bad value or length")));
            }
            at += FRAME_BYTES + contents.len() as u64;
        }
        let (Ok([about]), Ok([program]), false) =
            (<[_; 1]>::try_from(abouts), <[_; 1]>::try_from(programs), steps.is_empty())
        else {
            return Err(corrupt("a section is missing, or is there twice"));
        };
        let recording = Self { about, program, memories, steps, results, planning };
        if let Some(Expected { name, .. }) = recording.results.iter().find(|result| !result.is_comparable()) {
            return Err(corrupt(format_args!("the shape of {name} does not fit its elements")));
        }
        if recording.is_consistent() { Ok(recording) } else { Err(corrupt("it names memory that it does not have")) }
    }

    /// Whether all that the host will touch lies within its memory.
    pub(crate) fn is_consistent(&self) -> bool {
        let holds = |at: Pointer, bytes: usize| {
            let memory = at.allocation.checked_sub(1).and_then(|number| self.memories.get(number));
            memory.is_some_and(|memory| at.offset.checked_add(bytes).is_some_and(|end| end <= memory.size))
        };
        let is_linked = |Bytes { bytes, links }: &Bytes| {
            links
                .iter()
                .all(|link| link.at.saturating_add(8) <= bytes.len() && link.to.allocation <= self.memories.len())
        };
        let is_memory = |Memory { size, align, start, .. }: &Memory| {
            Layout::from_size_align(size.saturating_add(*align), *align).is_ok() && start.bytes.len() <= *size
        };
        let is_result = |Expected { at, bytes, ignored, .. }: &Expected| {
            holds(*at, bytes.len()) && ignored.iter().all(|range| bytes.get(range.clone()).is_some())
        };
        let Program { panic_at, printed_at, .. } = self.program;
        self.memories.iter().all(|memory| is_memory(memory) && is_linked(&memory.start))
            && self.steps.iter().flat_map(|step| &step.parameters).all(is_linked)
            && self.results.iter().all(is_result)
            && [(panic_at, 4), (printed_at, PRINTED_BYTES)]
                .into_iter()
                .all(|(at, bytes)| at.allocation == 0 || holds(at, bytes))
    }
}

impl Expected {
    /// Otherwise a replay would pass over some of its bytes.
    fn is_comparable(&self) -> bool {
        self.bytes.len().is_multiple_of(self.size) && is_shape(&self.shape, self.size)
    }
}

fn check_header(file: &mut impl Read, len: u64) -> io::Result<()> {
    let mut header = Vec::new();
    file.take(HEADER_BYTES).read_to_end(&mut header)?;
    if !header.iter().zip(MAGIC).all(|(found, magic)| found == magic) {
        return Err(io::Error::other("it is not a launch that OFFLOAD_RECORD has saved"));
    }
    let Some((version, whole)) = header.get(MAGIC.len()..).and_then(|rest| {
        let (version, rest) = rest.split_first_chunk()?;
        Some((u32::from_le_bytes(*version), u64::from_le_bytes(*rest.first_chunk()?)))
    }) else {
        return Err(io::Error::other(format!("it is truncated: it has only {len} bytes")));
    };
    Err(match version {
        0 => corrupt("its version is 0"),
        VERSION if len == whole => return Ok(()),
        VERSION if len < whole => io::Error::other(format!("it is truncated: it has {len} of its {whole} bytes")),
        VERSION => corrupt(format_args!("it has {len} bytes, and should have {whole}")),
        _ => io::Error::other(format!("it has version {version} of the format, and this is {VERSION}; {NEWER}")),
    })
}

/// The tag and the contents of the section at byte `at` of `whole`.
fn section(file: &mut impl Read, at: u64, whole: u64) -> io::Result<([u8; 4], Vec<u8>)> {
    let beyond = || corrupt(format_args!("the section at byte {at} reaches beyond the file's end"));
    let room = (whole - at).checked_sub(FRAME_BYTES).ok_or_else(beyond)?;
    let (tag, len) = (array(file)?, u64::from_le_bytes(array(file)?));
    if len > room {
        return Err(beyond());
    }
    let mut contents = Vec::new();
    contents.try_reserve_exact(len as usize)?;
    file.take(len).read_to_end(&mut contents)?;
    match u32::from_le_bytes(array(file)?) == checksum(&tag, &contents) {
        true => Ok((tag, contents)),
        false => Err(corrupt(format_args!("the section at byte {at} does not match its checksum"))),
    }
}

fn array<const N: usize>(file: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    file.read_exact(&mut bytes).map(|()| bytes)
}

/// What follows the fields that this release knows is a later one's.
fn add<S: Section>(all: &mut Vec<S>, mut contents: &[u8]) -> bool {
    S::read(&mut contents).map(|section| all.push(section)).is_some()
}

fn corrupt(how: impl Display) -> io::Error {
    io::Error::other(format!("it is corrupt: {how}"))
}
