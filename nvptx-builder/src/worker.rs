//! Runs all LLVM work in a child process, so that a crash there is an ordinary build error.
//!
//! The child is another rustc, since that has LLVM loaded. It compiles one line, which calls the macro `worker!`,
//! which calls [`work`]. The two talk through files in the build's work folder.

use crate::pipeline::{self, progress};
use crate::rustc::invocation::Invocation;
use crate::rustc::process;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// Holds the work folder.
const FOLDER: &str = "OFFLOAD_WORKER_FOLDER";
/// The parent's command line.
const JOB: &str = "job";
/// Either [`IMAGE`] and its source, or [`ERRORS`] and each error.
const REPLY: &str = "reply";
const IMAGE: &str = "image";
const ERRORS: &str = "errors";
/// Between the fields of either file.
const SEPARATOR: &str = "\0";

/// Has a child turn the device pass's bitcode into the source of the image.
pub fn run(invocation: &Invocation, folder: &Path) -> Result<String, Vec<String>> {
    let failed = |error: io::Error| vec![format!("cannot compile for the GPU in {}: {error}", folder.display())];
    let library = process::macro_library().ok_or(io::ErrorKind::NotFound.into()).map_err(failed)?;
    let source = folder.join("worker.rs");
    fs::write(&source, "#![no_std]\nmacros::worker!();\n").map_err(failed)?;
    fs::write(folder.join(JOB), invocation.words.join(SEPARATOR)).map_err(failed)?;
    fs::write(folder.join(REPLY), "").map_err(failed)?;

    let mut rustc = process::rustc();
    rustc.arg(source).args(["--crate-type=lib", "--edition=2024", "--emit=metadata", "--out-dir"]).arg(folder);
    rustc.arg(format!("--extern=macros={}", library.display())).env(FOLDER, folder);
    let output = rustc.output().map_err(failed)?;

    let reply = fs::read_to_string(folder.join(REPLY)).map_err(failed)?;
    match reply.split_once(SEPARATOR) {
        Some((IMAGE, source)) if output.status.success() => Ok(source.to_owned()),
        Some((ERRORS, errors)) => Err(errors.split(SEPARATOR).map(str::to_owned).collect()),
        _ => Err(vec![progress::describe_crash(
            &String::from_utf8_lossy(&output.stdout),
            &process::describe_failure(&output),
        )]),
    }
}

/// The child's side. It does not return, unless this process is no such child.
pub fn work() {
    let Some(folder) = env::var_os(FOLDER).map(PathBuf::from) else { return };
    if let Err(error) = serve(&folder) {
        eprintln!("{}: {error}", folder.display());
        std::process::exit(1);
    }
    std::process::exit(0);
}

fn serve(folder: &Path) -> io::Result<()> {
    let words = fs::read_to_string(folder.join(JOB))?.split(SEPARATOR).map(str::to_owned).collect();
    let fields = match pipeline::build(&Invocation::parse(words), folder) {
        Ok(source) => vec![IMAGE.to_owned(), source],
        Err(errors) => [vec![ERRORS.to_owned()], errors].concat(),
    };
    fs::write(folder.join(REPLY), fields.join(SEPARATOR))
}
