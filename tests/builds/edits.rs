//! A kernel is compiled again whenever its code changes, and only then.

use crate::direct::has_constant;
use crate::scratch::{Scratch, succeed};
use std::collections::BTreeSet;
use std::fs;
use std::time::SystemTime;

const MAIN: &str = "edits/src/main.rs";
const BITCODE: &str = "-Cembed-bitcode=yes";

/// The program's line about each of its three kernels.
fn kernels(scratch: &Scratch, flags: &str) -> [String; 3] {
    let output = succeed(scratch.cargo("run -p edits").env("RUSTFLAGS", flags));
    output.lines().map(str::to_owned).collect::<Vec<_>>().try_into().unwrap()
}

/// When each entry of the crate's caches was written.
fn cache() -> BTreeSet<SystemTime> {
    let entries = |folder| fs::read_dir(folder).into_iter().flatten().map(Result::unwrap);
    let folders =
        entries(Scratch::output("debug/deps")).filter(|file| file.file_name().to_str().unwrap().starts_with("edits-"));
    let files = folders.flat_map(|folder| entries(folder.path().join("kernels")));
    files.map(|file| file.metadata().unwrap().modified().unwrap()).collect()
}

#[test]
fn edits_to_helpers_constants_and_dependencies_reach_the_kernel() {
    let scratch = Scratch::new();
    let [mut edited, ..] = kernels(&scratch, BITCODE);
    for (file, old, new) in [(MAIN, 7.0, 9.0), (MAIN, 2.5, 3.5), (MAIN, 11.0, 13.0), ("helpers/src/lib.rs", 6.0, 6.5)] {
        assert!(has_constant(&edited, old) && !has_constant(&edited, new), "{edited}");
        let before = cache();
        scratch.edit(file, &format!("{old:?}"), &format!("{new:?}"));
        [edited, ..] = kernels(&scratch, BITCODE);
        assert!(has_constant(&edited, new) && !has_constant(&edited, old), "{edited}");
        assert_eq!(cache().difference(&before).count(), 1, "only one kernel is compiled again");
    }
}

#[test]
fn panics_follow_their_lines_without_a_new_compilation() {
    let scratch = Scratch::new();
    let line = scratch.read(MAIN).lines().position(|line| line.contains("y[i] = x[i];")).unwrap() + 1;
    let [_, bystander, observer] = kernels(&scratch, BITCODE);
    assert!(bystander.starts_with(&format!("bystander_line{} {line} ", line - 1)), "{bystander}");

    let before = cache();
    scratch.edit(MAIN, "const FACTOR", "\n\nconst FACTOR");
    let [_, bystander, moved_observer] = kernels(&scratch, BITCODE);
    assert!(bystander.starts_with(&format!("bystander_line{} {} ", line + 1, line + 2)), "{bystander}");
    // The one whose code holds its line is the exception.
    assert_eq!(cache().difference(&before).count(), 1);
    let data = |kernel: &str| kernel.split("\\n").filter(|line| line.starts_with(".global")).collect::<String>();
    assert_ne!(data(&observer), data(&moved_observer));
}

#[test]
fn an_rlib_from_other_flags_is_not_used() {
    let scratch = Scratch::new();
    for (flags, factor) in [(BITCODE, 6.0), ("-Cembed-bitcode=yes --cfg other_flags", 5.0), (BITCODE, 6.0)] {
        scratch.edit(MAIN, "fn main() {", "fn main() { ");
        let [edited, ..] = kernels(&scratch, flags);
        assert!(has_constant(&edited, factor), "{edited}");
    }
}
