//! `OFFLOAD_RECORD`, and replays of what it saves.

use crate::programs::{EXACT_LAUNCHES, KEY};
use crate::{Folder, Ran, replay, replayer, run, run_with, this_binary};
use std::path::PathBuf;
use std::process::Command;

const SAME: &str = "Same: the results equal the recorded ones";
const ORDERED: &str = "runs only in its recorded grid";

#[test]
fn every_kind_of_launch_replays_also_in_other_grids() {
    let folder = Folder::new("kinds");
    run("exact", &folder.recording()).expect(0, &[&format!("recorded {EXACT_LAUNCHES} of {EXACT_LAUNCHES}")]);
    assert_eq!(folder.files().len(), EXACT_LAUNCHES);
    let twice = |file: PathBuf| {
        // A marked block's grid must then shrink.
        let plain = Ran::of(replayer(&file, &[]).env("OFFLOAD_SIMULATOR_MULTIPROCESSORS", "2")).expect(0, &[SAME]);
        let limited = replay(&file, &["--num-teams", "2", "--thread-limit", "32"]);
        plain + &if limited.text.contains(ORDERED) { limited.expect(2, &[]) } else { limited.expect(0, &[SAME]) }
    };
    let threads: Vec<_> = folder.files().into_iter().map(|file| std::thread::spawn(move || twice(file))).collect();
    let all: String = threads.into_iter().map(|thread| thread.join().unwrap()).collect();
    assert_eq!([ORDERED, "iteration 1 prints"].map(|text| all.matches(text).count()), [4, 2], "{all}");
    assert!(all.contains("as 2 x 1 x 1 blocks of 32 x 1 x 1 threads"), "{all}");
    if std::env::var_os("OFFLOAD_SIMULATOR").is_some() {
        assert!(all.contains("too few multiprocessors") && all.contains("general code runs"), "{all}");
    }
}

#[test]
fn concurrent_launches_keep_their_results() {
    let folder = Folder::new("concurrent");
    let sums =
        |text: String| text.lines().find_map(|line| Some(line.split_once("the sums are")?.1.to_owned())).unwrap();
    let recorded = run("sums", &folder.recording()).expect(0, &["recorded 40 of 40"]);
    assert_eq!(sums(recorded), sums(run("sums", &[]).expect(0, &[])));
    let files = folder.files();
    assert_eq!(files.len(), 40);
    replay(&files[39], &["--repeat", "3"]).expect(0, &[SAME, "3 timed runs: median"]);
    // Another grid may round otherwise, which is no failure.
    replay(&files[0], &["--thread-limit", "3"]).expect(0, &["blocks of 3 x 1 x 1"]);
}

#[test]
fn one_launch_can_be_chosen_and_no_file_is_replaced() {
    let folder = Folder::new("only");
    let only = |choice: &str| run("sums", &[&folder.recording()[..], &[("OFFLOAD_RECORD_ONLY", choice)]].concat());
    let text = only("grams.rs:1").expect(0, &["OFFLOAD_RECORD_ONLY chose no launch", "#40"]);
    let line = text.rsplit_once("programs.rs:").unwrap().1.split('#').next().unwrap();
    (0..2).for_each(|_| drop(only(&format!("replay/programs.rs:{line}#7")).expect(0, &["recorded 1 of 1"])));
    let files = folder.files();
    assert_eq!(files, ["7.2", "7"].map(|launch| folder.0.join(format!("programs-{line}-{launch}.offload"))));
    replay(&files[0], &["--info"]).expect(0, &["Launch 7 of the region at ", "in `sum_thirds`", "Iterations: 306"]);
}

#[test]
fn a_launch_that_panics_is_recorded() {
    let folder = Folder::new("panics");
    let message = "the len is 1 but the index is 5";
    run("panics", &folder.recording()).expect(101, &["the launch has returned", message]);
    replay(&folder.files()[0], &[]).expect(0, &["Same: the replay panics at ", "programs.rs:", message]);

    // A crash is no panic.
    let (file, ptx) = (&folder.files()[0], replay(&folder.files()[0], &["--print-ptx"]).text);
    let crashing = folder.write("crashing.ptx", ptx.replace("exit;", "trap;").replace("ret;", "trap;"));
    let crashed = replayer(file, &["--ptx", crashing.to_str().unwrap()]).output().unwrap();
    assert!(crashed.stdout.escape_ascii().to_string().contains("DIFFERENT: the GPU fails"), "{crashed:?}");
    assert_eq!(crashed.status.code(), Some(1));
}

#[test]
fn another_kernel_can_be_tried() {
    let folder = Folder::new("ptx");
    run("cells", &folder.recording()).expect(0, &[]);
    let file = &folder.files()[0];
    let ptx = replay(file, &["--print-ptx"]).expect(0, &[".entry"]);
    let with = |old: &str, new: &str| {
        replay(file, &["--ptx", folder.write("other.ptx", ptx.replace(old, new)).to_str().unwrap()])
    };
    with("fill_cells", "renamed").expect(0, &[SAME]);
    let difference = format!("DIFFERENT: `cells[2].value.0` is 7 now, and {} in the recording", KEY + 2);
    with(&KEY.to_string(), "5").expect(1, &[&difference, "values that differ: 33"]);
    with("_param_0[", "_param_0[1").expect(2, &["the parameters of `fill_cells"]);
    with(".entry", ".func").expect(2, &["just one `.entry`"]);
}

/// A limit on a file's size fails a write as a full disk does.
#[test]
fn a_full_disk_is_reported_and_leaves_no_file() {
    let folder = Folder::new("full");
    let mut limited = Command::new("sh");
    limited.args(["-c", "trap '' XFSZ; ulimit -f 2; exec \"$@\"", "sh"]).arg(this_binary());
    run_with(limited, "cells", &folder.recording()).expect(0, &["cannot be saved in ", "too large", "recorded 0 of 1"]);
    assert!(folder.files().is_empty());
}
