//! Checks what the builder assumes of a toolchain, before it compiles a crate's kernels with it.
//!
//! [`numbering`] checks the binding against the LLVM that is loaded, and [`program`] checks all of `known` against
//! what this rustc makes of a small crate.
//!
//! A toolchain that has passed is noted in a file beside the macro's own, which all crates of a build share. The note
//! is a hash of the files that this process runs code from: the compiler, its LLVM, anything preloaded, and the macro
//! with this builder. A failure is not noted.

mod numbering;
mod program;

use super::progress;
use crate::llvm;
use crate::rustc::invocation::Invocation;
use crate::rustc::work_folder::WorkFolder;
use crate::rustc::{parallel, process};
use std::fmt::{Arguments, Debug, Display};
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};

/// The build error, if the toolchain is not as the builder assumes.
pub fn require(invocation: &Invocation) -> Result<(), String> {
    let mangling = invocation.value("-Csymbol-mangling-version");
    let mut hasher = DefaultHasher::new();
    (process::loaded_code()?, mangling).hash(&mut hasher);
    let key = format!("{:016x}\n", hasher.finish());

    // Without the file, each crate runs the probe. Without its lock, several may at once, each in its own folder.
    let mut notes = open_notes(invocation).ok();
    let _ = notes.as_ref().map(File::lock);
    if notes.as_ref().is_some_and(|notes| io::read_to_string(notes).is_ok_and(|keys| keys.contains(&key))) {
        return Ok(());
    }
    let toolchain = toolchain();
    let changes = progress::while_probing(&toolchain, || run(invocation, mangling))?;
    if !changes.is_empty() {
        return Err(message(&toolchain, &changes));
    }
    let _ = notes.as_mut().map(|notes| notes.write_all(key.as_bytes()));
    Ok(())
}

fn open_notes(invocation: &Invocation) -> io::Result<File> {
    let open = |file| File::options().read(true).append(true).create(true).open(file);
    let shared = process::macro_library().ok_or(io::ErrorKind::NotFound)?.with_extension("probed");
    open(shared).or_else(|_| open(invocation.folder().join("probed")))
}

/// What differs from the assumptions.
fn run(invocation: &Invocation, mangling: Option<&str>) -> Result<Vec<String>, String> {
    let folder = WorkFolder::create(&invocation.folder())?;
    // This gives LLVM a thread with a large stack.
    let changes = parallel::map(&[()], |()| {
        let mut findings = Findings::default();
        let mut outcome = numbering::check(&mut findings);
        // With the wrong numbers, no pass can be trusted to run.
        if outcome.is_ok() && findings.is_empty() {
            outcome = program::check(&folder, mangling, &mut findings);
        }
        findings.0.extend(outcome.err().map(|error| format!("a small test program does not compile: {error}")));
        findings.0
    });
    Ok(changes?.concat())
}

/// The versions of Rust and LLVM.
fn toolchain() -> String {
    let rust = process::rustc().arg("--version").output().map(|output| output.stdout).unwrap_or_default();
    format!("{} and LLVM {}", String::from_utf8_lossy(&rust).trim(), llvm::version())
}

fn message(toolchain: &str, changes: &[String]) -> String {
    const SHOWN: usize = 8;
    let mut text = format!("offload-rs cannot compile for the GPU with {toolchain}, because");
    changes.iter().take(SHOWN).for_each(|change| text += &format!("\n  {change}"));
    if changes.len() > SHOWN {
        text += &format!("\n  and {} more checks fail", changes.len() - SHOWN);
    }
    text + "\nhelp: update offload-rs, or use a Rust release that its manual lists as tested. Without its `cuda` \
            feature (`default-features = false`), regions run on the CPU"
}

/// The checks that have failed, each in words.
#[derive(Default)]
struct Findings(Vec<String>);

impl Findings {
    fn require(&mut self, holds: bool, otherwise: impl Display) {
        self.0.extend((!holds).then(|| otherwise.to_string()));
    }

    fn compare<T: Debug + PartialEq>(&mut self, subject: Arguments, found: T, expected: T) {
        self.require(found == expected, format_args!("{subject} reads as {found:?}, and not as {expected:?}"));
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
