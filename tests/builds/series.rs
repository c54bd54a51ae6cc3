//! After each of a seeded series of edits, the kernels and their descriptions are those of a clean build.
//!
//! `EDITS_SEED` chooses another series.

use crate::direct::Direct;
use crate::scratch::succeed;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::SystemTime;
use std::{env, fs, thread};

const MAIN: &str = "series.rs";
const DEPENDENCY: &str = "dependency.rs";
/// rustc reads its arguments from this file, one in each line.
const FLAGS: &str = "flags";

/// A file, a text in it, what that may be replaced by, and how many kernels must then be compiled again.
type Edit = (&'static str, &'static str, &'static str, Option<usize>);

const EDITS: &[Edit] = &[
    // Types.
    (MAIN, "spare: [u32; 1]", "spare: [u32; 2]", Some(1)),
    (MAIN, "step: u16", "step: i16", Some(1)),
    (MAIN, "Solid = 1", "Solid = 4", Some(1)),
    (DEPENDENCY, "first: u32", "first: u64", Some(1)),
    // Constants and statics.
    (MAIN, "2.5", "3.5", Some(1)),
    (MAIN, "11.0", "13.0", None),
    (MAIN, "&[3, 4]", "&[3, 5]", Some(1)),
    (MAIN, "has melted", "has thawed", Some(1)),
    (DEPENDENCY, "1.5", "1.75", Some(1)),
    // Names.
    (MAIN, "Liquid", "Molten", Some(1)),
    (MAIN, "cells", "nodes", None),
    (MAIN, "fn arithmetic", "fn calculates", Some(1)),
    // Bodies.
    (MAIN, "x * 7.0", "x / 7.0", None),
    (MAIN, "self * 3", "self * 9", Some(1)),
    (MAIN, "#[cfg(any())]", "#[cfg(all())]", None),
    (MAIN, "_on_the_host = 0", "_on_the_host = format!(\"{:?}\", [1.0, 2.0].map(helper))", Some(0)),
    (DEPENDENCY, "x * 6.0", "x * 6.5", Some(1)),
    (DEPENDENCY, "x - 8.0", "x + 8.0", Some(1)),
    // Moved lines. One kernel has its own line in its code.
    (MAIN, "// Above all regions.", "// Above\n// all regions.", Some(1)),
    (MAIN, "// Between regions.", "// Between\n// regions.", Some(1)),
    (MAIN, "// Inside a region.", "// Inside\n// a region.", Some(1)),
    (DEPENDENCY, "#[inline(never)]\npub", "#[inline(never)]\n\npub", Some(0)),
    // Flags.
    (FLAGS, "overflow-checks=on", "overflow-checks=off", None),
    (FLAGS, "debug-assertions=on", "debug-assertions=off", None),
    (FLAGS, "panic=unwind", "panic=abort", None),
    (FLAGS, "-Copt-level=0", "-Csymbol-mangling-version=v0", None),
];

fn prepare() -> Direct {
    let direct = Direct::new();
    fs::write(direct.path(FLAGS), "-Coverflow-checks=on\n-Cdebug-assertions=on\n-Cpanic=unwind\n-Copt-level=0\n")
        .unwrap();
    build_dependency(&direct);
    direct
}

fn build_dependency(direct: &Direct) {
    succeed(&mut direct.rustc("dependency.rs --crate-type=lib"));
}

fn kernels(direct: &Direct, folder: &str) -> String {
    let arguments = format!("{MAIN} --crate-name=series @{FLAGS} -Awarnings --extern=dependency=libdependency.rlib");
    succeed(direct.rustc(&arguments).args(["--out-dir", folder]));
    direct.run(&format!("{folder}/series"))
}

/// When each kernel in the cache was written.
fn cache(direct: &Direct) -> BTreeSet<(PathBuf, SystemTime)> {
    let files = direct.entries("kept/series.offload/kernels", "").into_iter();
    files.map(|file| (file.clone(), file.metadata().unwrap().modified().unwrap())).collect()
}

#[test]
fn a_rebuild_gives_the_kernels_of_a_clean_build() {
    let seed = env::var("EDITS_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (direct, mut random) = (prepare(), rand_pcg::Pcg32::seed_from_u64(seed));
    // Each edit is made, and some are taken back.
    let mut series: Vec<usize> = (0..EDITS.len()).collect();
    series.extend((0..4).map(|_| random.random_range(0..EDITS.len())));
    series.shuffle(&mut random);

    let (mut made, mut previous) = (vec![false; EDITS.len()], kernels(&direct, "kept"));
    assert_eq!(previous.lines().count(), 4);
    for number in series {
        let (file, old, new, compilations) = EDITS[number];
        let (old, new) = if made[number] { (new, old) } else { (old, new) };
        made[number] ^= true;
        direct.edit(file, old, new);
        if file == DEPENDENCY {
            build_dependency(&direct);
        }
        let before = cache(&direct);
        let (rebuilt, clean) = thread::scope(|scope| {
            let rebuilt = scope.spawn(|| kernels(&direct, "kept"));
            let clean = kernels(&direct, "clean");
            (rebuilt.join().unwrap(), clean)
        });
        fs::remove_dir_all(direct.path("clean")).unwrap();

        let edit = format!("seed {seed}, {old:?} to {new:?}");
        assert_eq!(rebuilt.lines().count(), clean.lines().count(), "{edit}");
        rebuilt.lines().zip(clean.lines()).for_each(|(rebuilt, clean)| assert_eq!(rebuilt, clean, "{edit}"));
        if let Some(expected) = compilations {
            assert_eq!(cache(&direct).difference(&before).count(), expected, "kernels compiled: {edit}");
            assert!(expected == 0 || clean != previous, "no kernel has changed: {edit}");
        }
        previous = clean;
    }
}

#[test]
fn a_damaged_cache_is_not_used() {
    let direct = prepare();
    let first = kernels(&direct, "kept");
    let entries = direct.entries("kept/series.offload/kernels", "");
    assert_eq!(entries.len(), 4);
    for entry in entries {
        let text = fs::read_to_string(&entry).unwrap();
        assert!(text.contains("st.global"));
        fs::write(entry, text.replace("st.global", "st.shared")).unwrap();
    }
    assert_eq!(kernels(&direct, "kept"), first);
}
