//! Compiles the crate again, to unoptimised bitcode with the same symbols, `TypeId`s, layouts and checks.

use super::invocation::Invocation;
use super::process;
use super::work_folder::WorkFolder;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// Set in the second compiler, where the image expands to nothing.
const MARKER: &str = "OFFLOAD_DEVICE_PASS";
/// Its value for a published crate. The second compiler's own arguments do not tell.
const PUBLISHED: &str = "published";

/// The work folder as the second compiler knows it, which has it open as its standard input. rustc's incremental cache
/// holds only for one name of the output folder, and the real name is new in each build.
const OUTPUT: &str = "/proc/self/fd/0";
const DEP_INFO: &str = "sources.d";

/// The options that only concern the host's code or messages.
const DROPPED: &str = "--emit --json --error-format --color --diagnostic-width --out-dir -o --print --cap-lints -g \
    -Cincremental -Copt-level -Cdebuginfo -Csplit-debuginfo -Cstrip -Ccodegen-units -Clto -Clinker-plugin-lto \
    -Cembed-bitcode -Cextra-filename -Csave-temps -Cpasses -Cllvm-args -Cremark -Clink-dead-code \
    -Cinstrument-coverage -Cprofile-generate -Cprofile-use -Zcoverage-options -Zcodegen-backend -Zshare-generics \
    -Zinstrument-mcount -Zstack-protector -Zembed-metadata";

/// Whether this process is the second compiler.
pub fn in_device_pass() -> bool {
    env::var_os(MARKER).is_some()
}

/// What [`Invocation::is_published`] says of the first compiler, if this is the second.
pub fn is_of_published_crate() -> bool {
    env::var_os(MARKER).is_some_and(|value| value == PUBLISHED)
}

/// On failure, gives the compiler's messages.
pub fn run(invocation: &Invocation, folder: &WorkFolder) -> Result<(), String> {
    match compile(invocation, folder, true) {
        // A constant that fails to evaluate may be in a function that the host's build never reaches.
        Err(messages) if messages.contains("[E0080]") => compile(invocation, folder, false),
        result => result,
    }
}

fn compile(invocation: &Invocation, folder: &WorkFolder, every_function: bool) -> Result<(), String> {
    let prepare = || {
        // An attempt that has failed may have written some.
        bitcode_files(folder.path())?.iter().try_for_each(fs::remove_file)?;
        File::open(folder.path())
    };
    let output = prepare().map_err(|error| format!("cannot write to {}: {error}", folder.path().display()))?;

    let mut rustc = process::rustc();
    let kept = invocation.arguments.iter().filter(|argument| !DROPPED.split(' ').any(|name| name == argument.name));
    rustc.args(kept.flat_map(|argument| argument.to_words()));

    // The defaults of these two checks follow the optimisation level, which is about to change.
    let optimised = invocation.value("-Copt-level").is_some_and(|level| level != "0");
    let assertions = invocation.value("-Cdebug-assertions").unwrap_or(if optimised { "off" } else { "on" });
    let overflow = invocation.value("-Coverflow-checks").unwrap_or(assertions);
    rustc.args([format!("-Cdebug-assertions={assertions}"), format!("-Coverflow-checks={overflow}")]);

    // Level 3 makes rustc say what it knows about pointers, and instantiate generics here. No pass runs, since the
    // host's would move barriers.
    rustc.args(["-Copt-level=3", "-Cno-prepopulate-passes", "-Cpasses=name-anon-globals", "-Clto=off"]);
    // An edit then regenerates only the units that it changes, and the linker reads only those that kernels reach.
    rustc.arg("-Ccodegen-units=256");
    // Builds can share this cache, since rustc locks its parts. It refuses to use one that it cannot lock.
    let cache = invocation.folder().join("incremental");
    rustc.args(folder.has_locks().then(|| format!("-Cincremental={}", cache.display())));
    // A region in a library's `#[inline]` function needs its kernel even if only other crates call it. This also keeps
    // inline functions and closures in one unit, where otherwise an edit would spoil each unit that has a copy.
    rustc.args(every_function.then_some("-Clink-dead-code"));
    rustc.args(["-Cdebuginfo=2", "--cap-lints=allow", "--error-format=short"]);
    rustc.args([format!("--emit=llvm-bc,dep-info={OUTPUT}/{DEP_INFO}"), format!("--out-dir={OUTPUT}")]);
    rustc.stdin(output).env(MARKER, if invocation.is_published() { PUBLISHED } else { "1" });

    let result = rustc.output().map_err(|error| format!("cannot start rustc: {error}"))?;
    if result.status.success() { Ok(()) } else { Err(process::describe_failure(&result)) }
}

/// What [`run`] wrote: a file for each code generation unit.
pub fn bitcode_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder)?;
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "bc"));
    files.sort();
    Ok(files)
}

/// The file in which [`run`] has listed the source files, in the syntax of `make`.
pub fn dep_info(folder: &Path) -> PathBuf {
    folder.join(DEP_INFO)
}
