//! Builds that overlap with another build, with an edit, or with the compilation of a dependency.

use crate::direct::{Direct, has_constant, wait_until};
use crate::scratch::succeed;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, SystemTime};

fn prepare() -> Direct {
    let direct = Direct::new();
    succeed(&mut direct.rustc("gate.rs --crate-type=proc-macro"));
    direct
}

/// Whatever the source, the crate's name and its builder's folder are the same.
fn build(direct: &Direct, source: &str) -> Command {
    direct.rustc(&format!("{source}.rs --crate-name=gated --extern=gate=libgate.so -o {source}"))
}

/// Starts a build, and returns once its second compilation waits.
fn hold(direct: &Direct, source: &str) -> Child {
    let gate = direct.path(&format!("{source}.gate"));
    let child = build(direct, source).env("GATE", &gate).stderr(Stdio::piped()).spawn().unwrap();
    wait_until(|| gate.exists());
    child
}

/// The error has the build's messages.
fn release(direct: &Direct, source: &str, child: Child) -> Result<(), String> {
    fs::remove_file(direct.path(&format!("{source}.gate"))).unwrap();
    let output = child.wait_with_output().unwrap();
    if output.status.success() { Ok(()) } else { Err(String::from_utf8(output.stderr).unwrap()) }
}

#[track_caller]
fn assert_one_kernel(direct: &Direct, program: &str, factor: f32) {
    let kernels = direct.run(program);
    assert!(kernels.lines().count() == 1 && has_constant(&kernels, factor), "{kernels}");
}

/// This is what becomes of a build whose cargo is killed: its compiler goes on, beside that of the next.
#[test]
fn two_builds_of_one_crate_each_get_their_own_kernels() {
    let direct = prepare();
    fs::copy(direct.path("gated.rs"), direct.path("newer.rs")).unwrap();
    direct.edit("newer.rs", "2.5", "3.5");
    let (older, newer) = (hold(&direct, "gated"), hold(&direct, "newer"));
    release(&direct, "gated", older).unwrap();
    release(&direct, "newer", newer).unwrap();
    assert_one_kernel(&direct, "gated", 2.5);
    assert_one_kernel(&direct, "newer", 3.5);
}

#[test]
fn the_next_build_removes_what_a_killed_one_has_left() {
    let direct = prepare();
    let mut killed = hold(&direct, "gated");
    killed.kill().unwrap();
    killed.wait().unwrap();
    assert_eq!(direct.entries("gated.offload", "build-").len(), 1);
    direct.edit("gated.rs", "2.5", "3.5");
    succeed(&mut build(&direct, "gated"));
    assert_one_kernel(&direct, "gated", 3.5);
    assert_eq!(direct.entries("gated.offload", "build-").len(), 0);
}

#[test]
fn the_second_compilation_is_incremental_from_one_folder_to_the_next() {
    let direct = prepare();
    // rustc links the units that it reuses into the folder of its new session, so they keep their times.
    let units = || {
        succeed(&mut build(&direct, "gated"));
        let mut find = direct.command("find", "gated.offload/incremental -name *.bc -printf %T@\\n");
        succeed(&mut find).lines().map(str::to_owned).collect::<BTreeSet<_>>()
    };
    let first = units();
    assert!(!first.is_empty());
    assert_eq!(units(), first);
}

#[test]
fn an_edit_during_the_build_is_an_error() {
    let direct = prepare();
    let child = hold(&direct, "gated");
    direct.edit("gated.rs", "2.5", "3.5");
    let messages = release(&direct, "gated", child).unwrap_err();
    assert!(messages.contains("gated.rs changed during the build"), "{messages}");
    succeed(&mut build(&direct, "gated"));
    assert_one_kernel(&direct, "gated", 3.5);
}

/// Cargo starts a library once its dependencies have metadata. It gives it the rlib of one that is also a `cdylib`, as
/// `offload` is given here.
#[test]
fn a_library_waits_for_the_rlib_that_belongs_to_its_dependencys_metadata() {
    for embed in ["yes", "no"] {
        let direct = Direct::new();
        let dependency = format!("dependency.rs --crate-type=lib --emit=metadata,link -Zembed-metadata={embed}");
        succeed(direct.rustc(&dependency).env("RUSTC_BOOTSTRAP", "1"));
        direct.edit("dependency.rs", "6.0", "6.5");
        succeed(direct.rustc(&dependency).arg("--out-dir=new").env("RUSTC_BOOTSTRAP", "1"));
        let arrive = |file: &str| fs::rename(direct.path("new").join(file), direct.path(file)).unwrap();
        // A build cache may restore it before the metadata.
        File::open(direct.path("new/libdependency.rlib")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        arrive("libdependency.rmeta");

        let mut library = direct.rustc("pipelined.rs --crate-type=lib --extern=dependency=libdependency.rmeta");
        let mut library = library.env("OFFLOAD_DUMP", "dump").spawn().unwrap();
        // The builder creates that folder just before it links.
        wait_until(|| direct.path("dump").exists());
        std::thread::sleep(Duration::from_secs(1));
        arrive("libdependency.rlib");
        wait_until(|| !direct.entries("dump", "").is_empty());
        assert!(library.wait().unwrap().success());
        let dumped = direct.entries("dump", "").into_iter().map(|file| fs::read_to_string(file).unwrap());
        assert!(has_constant(&dumped.collect::<String>(), 6.5), "with -Zembed-metadata={embed}");
    }
}
