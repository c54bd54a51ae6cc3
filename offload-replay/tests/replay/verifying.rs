//! `OFFLOAD_VERIFY`.

use crate::programs::{EXACT_LAUNCHES, KEY};
use crate::{Folder, patch, run, run_with, this_binary};
use std::fs;
use std::process::Command;

const VERIFY: &[(&str, &str)] = &[("OFFLOAD_VERIFY", "1")];

#[test]
fn every_kind_of_exact_launch_passes_and_prints_once() {
    let text = run("exact", VERIFY).expect(0, &[&format!("compared {EXACT_LAUNCHES} of {EXACT_LAUNCHES} launches")]);
    assert_eq!((text.matches("offload: ").count(), text.matches("iteration 1 prints").count()), (1, 1), "{text}");
}

#[test]
fn other_launches_are_reported_and_keep_the_gpus_results() {
    let parts = [
        "is not exact (a function such as `sin`): its largest difference is ",
        "is not exact (a reduction whose order may show)",
        "is not exact (atomics)",
        "it is not verified: it calls `on_gpu`",
        "a launch is not verified, since only the CPU panics: assertion failed",
        "compared 43 of 45 launches",
    ];
    let verified = run("inexact", VERIFY).expect(0, &parts);
    assert_eq!(verified.matches("is not exact").count(), 4, "{verified}");
    assert!(!verified.contains("panicked"), "a panic hook has run: {verified}");
    let plain = run("inexact", &[]).expect(0, &[]);
    let results =
        |text: &str| Vec::from_iter(text.lines().filter_map(|line| Some(line.split_once(" are ")?.1.to_owned())));
    assert_eq!((results(&verified), results(&plain).len()), (results(&plain), 2));
}

#[test]
fn a_panic_comes_as_without_it() {
    run("panics", VERIFY)
        .expect(101, &["the launch has returned", "the len is 1 but the index is 5", "compared 0 of 1"]);
}

#[test]
fn it_says_so_if_nothing_runs_on_a_gpu() {
    run("cells", &[VERIFY[0], ("OFFLOAD_TARGET", "cpu")]).expect(0, &["OFFLOAD_VERIFY had nothing to do"]);
}

/// The fault is another number in the PTX of a copy of this binary.
#[test]
fn a_fault_in_a_kernel_is_caught() {
    let folder = Folder::new("fault");
    let mut binary = fs::read(this_binary()).unwrap();
    patch(&mut binary, &format!(", {KEY};"), &format!(", {};", KEY + 1));
    // Another thread's child could keep a file that this process writes open, and so keep it from being run.
    let (patched, copy) = (folder.write("patched", binary), folder.0.join("copy"));
    assert!(Command::new("install").arg(patched).arg(&copy).status().unwrap().success());
    for (program, place, values) in [
        ("cells", "`cells[2].value.0`", [KEY + 3, KEY + 2]),
        ("block", "`solver.u[0]`", [3 * KEY + 3, 3 * KEY]),
        ("pushes", "`[0]` of the elements that `kept` gains", [KEY + 11, KEY + 10]),
        ("exits", "the value with which it leaves", [KEY + 102, KEY + 101]),
    ] {
        let difference = format!("{place} is {} on the GPU, and {} on the CPU", values[0], values[1]);
        run_with(Command::new(&copy), program, VERIFY).expect(101, &["OFFLOAD_VERIFY: ", &difference, "programs.rs:"]);
    }
}
