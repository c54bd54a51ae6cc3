//! What the compiler says of the files in `tests/ui`. `BLESS=1` writes the snapshots anew.
//!
//! A file holds many mistakes, so that one run of rustc checks them all.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The lock file picks their versions.
const ARRAY_CRATES: &str = "image = { version = '*', default-features = false }\nndarray = '*'\n\
                            nalgebra = { version = '*', default-features = false, features = ['std'] }";

fn case(name: &str, extension: &str) -> PathBuf {
    Path::new(ROOT).join("tests/ui").join(name).with_extension(extension)
}

fn source(name: &str) -> String {
    fs::read_to_string(case(name, "rs")).unwrap()
}

/// Writes a library that uses the crate without kernels. Returns its folder, and the target folder that all share.
pub fn library(name: &str, edition: u32, source: &str) -> (PathBuf, PathBuf) {
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR")).join("ui");
    let folder = scratch.join(format!("{name}-{edition}"));
    fs::create_dir_all(&folder).unwrap();
    let (features, dependencies) = match name {
        "axes" => ("", ARRAY_CRATES),
        "axes_features" => ("'image', 'nalgebra', 'ndarray'", ARRAY_CRATES),
        _ => ("", ""),
    };
    let offload = if name == "renamed" { "gpu" } else { "offload" };
    let manifest = format!(
        "[package]\nname = 'ui-{name}-{edition}'\nedition = '{edition}'\n[lib]\npath = 'lib.rs'\n[workspace]\n\
         [dependencies]\n{offload} = {{ package = 'offload-rs', path = '{ROOT}', default-features = false, \
         features = [{features}] }}\n\
         {dependencies}\n[profile.dev]\ndebug = false\n\
         [profile.dev.package.ui-{name}-{edition}]\nincremental = false\n"
    );
    fs::write(folder.join("Cargo.toml"), manifest).unwrap();
    fs::write(folder.join("lib.rs"), source).unwrap();
    fs::copy(Path::new(ROOT).join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
    (folder, scratch.join("target"))
}

/// Runs `cargo check` or `cargo clippy` on a library, and shows each diagnostic under its token.
fn diagnose(command: &str, name: &str, edition: u32, source: &str) -> String {
    let (folder, target) = library(name, edition, source);
    let output = Command::new(env!("CARGO"))
        .args([command, "--offline", "--quiet", "--color=never", "--message-format=short", "--target-dir"])
        .arg(target)
        .current_dir(&folder)
        .output()
        .unwrap();
    // From Rust 1.96 on, `AtomicU32` is an alias.
    let printed = String::from_utf8(output.stderr).unwrap().replace("Atomic<u32>", "AtomicU32");
    let mut found: Vec<(usize, usize, &str)> = printed.lines().filter_map(diagnostic).collect();
    assert!(output.status.success() || !found.is_empty(), "{printed}");
    found.sort_unstable();

    let (mut report, mut last) = (String::new(), 0);
    for (line, column, message) in found {
        if std::mem::replace(&mut last, line) != line {
            writeln!(report, "{}", source.lines().nth(line - 1).unwrap()).unwrap();
        }
        writeln!(report, "{:>column$} {message}", "^").unwrap();
    }
    report
}

fn diagnostic(line: &str) -> Option<(usize, usize, &str)> {
    let (line, rest) = line.strip_prefix("lib.rs:")?.split_once(':')?;
    let (column, message) = rest.split_once(": ")?;
    Some((line.parse().ok()?, column.parse().ok()?, message))
}

fn matches_snapshot(name: &str) {
    let (found, snapshot) = (diagnose("check", name, 2024, &source(name)), case(name, "stderr"));
    if std::env::var_os("BLESS").is_some() {
        return fs::write(snapshot, found).unwrap();
    }
    let expected = fs::read_to_string(snapshot).unwrap();
    let same = found.lines().zip(expected.lines()).take_while(|(found, expected)| found == expected).count();
    let around = |text: &str| text.lines().skip(same.saturating_sub(1)).take(4).collect::<Vec<_>>().join("\n");
    assert!(found.lines().eq(expected.lines()), "expected:\n{}\nfound:\n{}", around(&expected), around(&found));
}

#[test]
fn clauses_and_attributes() {
    matches_snapshot("clauses");
}

#[test]
fn conditional_marks() {
    matches_snapshot("conditions");
}

#[test]
fn a_condition_finds_the_crate_by_a_marks_path() {
    assert_eq!(diagnose("check", "renamed", 2024, &source("renamed")), "");
}

#[test]
fn headers_and_exits() {
    matches_snapshot("loops");
}

#[test]
fn writes_and_reductions() {
    matches_snapshot("writes");
}

#[test]
fn inner_loops_and_blocks() {
    ["teams", "teams_typed"].into_iter().for_each(matches_snapshot);
}

#[test]
fn running_values_pushes_exits_and_chains() {
    matches_snapshot("ordered");
}

#[test]
fn sorts() {
    matches_snapshot("sorts");
}

#[test]
fn types_that_a_region_cannot_take() {
    matches_snapshot("types");
}

#[test]
fn arrays_of_several_axes() {
    ["axes", "axes_features"].into_iter().for_each(matches_snapshot);
}

#[test]
fn borrows() {
    matches_snapshot("borrows");
}

#[test]
fn loops_that_a_region_would_give_another_meaning() {
    ["guesses", "confirmed", "moved", "patterns"].into_iter().for_each(matches_snapshot);
}

#[test]
fn only_unsafe_shared_trips_forbid_unsafe_code() {
    matches_snapshot("forbidden");
}

#[test]
fn ordinary_mistakes_read_as_without_the_attribute() {
    let marked = source("ordinary");
    let blank = |line: &str| match line.find("#[target").zip(line.find("] for ")) {
        Some((_, end)) => format!("{:end$} {}\n", "", &line[end + 1..]),
        None => format!("{line}\n"),
    };
    let blanked = |text: &str| text.lines().map(blank).collect::<String>();
    let plain = diagnose("check", "plain", 2024, &blanked(&marked));
    assert!(plain.matches("^ error").count() >= marked.matches("#[target").count(), "{plain}");
    let found = blanked(&diagnose("check", "ordinary", 2024, &marked));
    assert!(found == plain, "expected:\n{plain}\nfound:\n{found}");
}

#[test]
fn expansions_raise_no_warning_in_either_edition() {
    for edition in [2021, 2024] {
        let report = diagnose("clippy", "manners", edition, &source("manners"));
        assert!(report.is_empty(), "in edition {edition}:\n{report}");
    }
}
