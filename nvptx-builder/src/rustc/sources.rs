//! Checks that the two compilations have read the same source: no file of it may change while they run.

use super::invocation::Invocation;
use super::{device_pass, process};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, fs, io};

/// Fails if a file that the device pass in `folder` has read has changed since this compiler started.
pub fn check(invocation: &Invocation, folder: &Path) -> Result<(), String> {
    match first_changed(invocation, folder) {
        Ok(None) => Ok(()),
        Ok(Some(file)) => Err(format!(
            "{} changed during the build, so the host's code and the GPU's may differ\nhelp: build again",
            file.display()
        )),
        Err(error) => Err(format!("cannot tell whether the source changed during the build: {error}")),
    }
}

fn first_changed(invocation: &Invocation, folder: &Path) -> io::Result<Option<PathBuf>> {
    let (here, start) = (env::current_dir()?, process::start_time()?);
    let files = listed(&fs::read_to_string(device_pass::dep_info(folder))?);
    if files.is_empty() {
        return Err(io::Error::other("rustc has listed no source file"));
    }
    let output = here.join(invocation.folder());
    let mut edited = files.into_iter().filter(|file| !is_generated(&here.join(file), &here, &output));
    Ok(edited.find(|file| has_changed(file, start)))
}

/// A dep-info file ends with an empty rule for each source.
fn listed(dep_info: &str) -> Vec<PathBuf> {
    let rules = dep_info.lines().filter(|line| !line.starts_with("# "));
    rules.filter_map(|rule| Some(rule.strip_suffix(':')?.replace("\\ ", " ").into())).collect()
}

/// Some macros write a file and include it, and so change it in every build. Those files lie outside the `workspace`,
/// or in its folder for `output`.
fn is_generated(file: &Path, workspace: &Path, output: &Path) -> bool {
    let top = |path: &Path| Some(path.strip_prefix(workspace).ok()?.iter().next()?.to_owned());
    top(file).is_none() || top(file) == top(output)
}

fn has_changed(file: &Path, start: SystemTime) -> bool {
    let Ok(metadata) = fs::metadata(file) else { return true };
    // Unlike the time of modification, this one is not kept by a tool that puts an older file in its place.
    let changed = SystemTime::UNIX_EPOCH + Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
    // A time in the future is from a file server's clock, and would fail every build until then.
    (start..=SystemTime::now()).contains(&changed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sources_are_the_empty_rules() {
        let dep_info = "a.bc: a.rs b\\ c.txt\n\na.rs:\nb\\ c.txt:\n\n# env-dep:SEARCH=/bin:\n";
        assert_eq!(listed(dep_info), ["a.rs", "b c.txt"].map(PathBuf::from));
    }

    #[test]
    fn what_macros_write_is_not_watched() {
        let generated = |file: &str, output: &str| is_generated(file.as_ref(), "/w".as_ref(), output.as_ref());
        assert!(generated("/w/target/out/a.rs", "/w/target/deps/a.offload") && generated("/tmp/a.rs", "/w/target"));
        assert!(!generated("/w/src/a.rs", "/w/target/deps/a.offload") && !generated("/w/../a.rs", "/elsewhere"));
    }
}
