//! Every way of building with the `cuda` feature embeds the kernels, and a build without it works.

use crate::scratch::{Scratch, simulate, succeed};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

#[track_caller]
fn assert_embedded(command: &mut Command) {
    assert_eq!(succeed(command), "all kernels are embedded\n");
}

#[test]
fn dev_and_release() {
    let scratch = Scratch::new();
    assert_embedded(&mut scratch.cargo("run -p program"));
    assert_embedded(&mut scratch.cargo("run -p program --release"));
}

/// Builds `source` beside the library in both profiles, and runs it on the simulator.
#[track_caller]
fn assert_simulated(source: &str, environment: &[(&str, &str)], expected: &str) {
    let scratch = Scratch::new();
    scratch.write("program/examples/teams.rs", source);
    for (profile, flag) in [("debug", ""), ("release", " --release")] {
        let mut cargo = scratch.cargo(&format!("build -p program --example teams{flag}"));
        succeed(cargo.envs(environment.iter().copied()));
        assert_eq!(succeed(&mut simulate(&Scratch::output(profile).join("examples/teams"), "gpu")), expected);
    }
    fs::remove_dir_all(scratch.path("program/examples")).unwrap();
}

/// In a release build, the host's optimiser has been through the library's loops before the builder sees them.
#[test]
fn a_librarys_loops_are_inner_loops() {
    assert_simulated(include_str!("sources/teams.rs"), &[("RUSTFLAGS", "-Cembed-bitcode=yes")], "teams agree\n");
}

/// rustc takes an instance of a function that is never inlined from any dependency that has it.
#[test]
fn inner_loops_need_no_bitcode_beside_a_library_with_regions() {
    assert_simulated(include_str!("sources/teams_without_bitcode.rs"), &[], "1640\n");
}

#[test]
fn without_the_cuda_feature() {
    succeed(&mut Scratch::new().cargo("run -p cpu_only"));
}

#[test]
fn unit_integration_and_doc_tests() {
    let output = succeed(&mut Scratch::new().cargo("test -p program -p library"));
    assert_eq!(output.lines().filter(|line| line.ends_with("... ok")).count(), 4, "{output}");
}

#[test]
fn examples_and_benchmarks() {
    let scratch = Scratch::new();
    let source = scratch.read("program/src/main.rs");
    scratch.write("program/examples/example.rs", &source);
    assert_embedded(&mut scratch.cargo("run -p program --example example"));
    scratch.write("program/benches/benchmark.rs", &source);
    let output = succeed(&mut scratch.cargo("test -p program --bench benchmark"));
    for folder in ["program/examples", "program/benches"] {
        fs::remove_dir_all(scratch.path(folder)).unwrap();
    }
    assert!(output.contains("in_a_unit_test ... ok"), "{output}");
}

#[test]
fn lto_and_abort_on_panic() {
    let scratch = Scratch::new();
    for lto in ["thin", "fat"] {
        let mut cargo = scratch.cargo("run -p program");
        assert_embedded(cargo.env("CARGO_PROFILE_DEV_LTO", lto).env("CARGO_PROFILE_DEV_PANIC", "abort"));
    }
}

#[test]
fn coverage_and_the_native_processor() {
    let scratch = Scratch::new();
    let mut cargo = scratch.cargo("run -p program");
    cargo.env("RUSTFLAGS", "-Cinstrument-coverage -Ctarget-cpu=native -Cembed-bitcode=yes --cfg with_bitcode");
    assert_embedded(cargo.env("LLVM_PROFILE_FILE", scratch.path("coverage.profraw")));
}

#[test]
fn the_symbol_mangling_of_nightly() {
    assert_embedded(Scratch::new().cargo("run -p program").env("RUSTFLAGS", "-Csymbol-mangling-version=v0"));
}

#[test]
fn a_wrapper_around_rustc_sees_each_crate_once() {
    let scratch = Scratch::new();
    scratch.write("wrapper", "#!/bin/sh\necho \"$*\" >>\"$0.log\"\nexec \"$@\"\n");
    scratch.write("wrapper.log", "");
    fs::set_permissions(scratch.path("wrapper"), fs::Permissions::from_mode(0o755)).unwrap();
    scratch.edit("program/src/main.rs", "fn main() {", "fn main() { // Wrapped.");
    assert_embedded(scratch.cargo("run -p program").env("RUSTC_WRAPPER", scratch.path("wrapper")));
    assert_eq!(scratch.read("wrapper.log").matches("--crate-name program").count(), 1);
}

#[test]
fn cargo_install() {
    let scratch = Scratch::new();
    succeed(scratch.cargo("install --force --debug --path program --root").arg(scratch.path("installed")));
    assert_embedded(&mut Command::new(scratch.path("installed/bin/program")));
}

#[test]
fn dumps_are_written_when_the_variable_changes() {
    let scratch = Scratch::new();
    // The second time, every kernel comes from the cache.
    for folder in ["first dump", "second dump"].map(|name| scratch.path(name)) {
        if folder.exists() {
            fs::remove_dir_all(&folder).unwrap();
        }
        succeed(scratch.cargo("build -p program").env("OFFLOAD_DUMP", &folder));
        let files: Vec<_> = fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()).collect();
        let count = |start, extension| {
            let named = files.iter().filter(|file| file.file_name().unwrap().to_str().unwrap().starts_with(start));
            named.filter(|file| file.extension().unwrap() == extension).count()
        };
        assert_eq!([count("program-generic_line", "ptx"), count("program-generic_line", "ll")], [2, 2]);
        assert_eq!([count("program-waves_line", "ptx"), count("library-plain_line", "ptx")], [1, 1]);
    }
}

#[test]
fn passes_are_dumped_though_the_kernel_is_cached() {
    let scratch = Scratch::new();
    let folder = scratch.path("dumped passes");
    if folder.exists() {
        fs::remove_dir_all(&folder).unwrap();
    }
    let with_extension = |extension| {
        let files = fs::read_dir(&folder).unwrap().map(|file| file.unwrap().path());
        files.filter(|file| file.extension().unwrap() == extension).collect::<Vec<_>>()
    };
    succeed(scratch.cargo("build -p program").env("OFFLOAD_DUMP", &folder));
    assert!(with_extension("passes").is_empty());

    succeed(scratch.cargo("build -p program").env("OFFLOAD_DUMP", &folder).env("OFFLOAD_DUMP_PASSES", "waves"));
    let [passes] = &with_extension("passes")[..] else { panic!("one kernel has that name") };
    let mut files: Vec<_> = fs::read_dir(passes).unwrap().map(|file| file.unwrap().path()).collect();
    files.sort();
    let asks = |pass: &str| {
        let file = files.iter().find(|file| file.to_str().unwrap().ends_with(&format!("-{pass}.ll"))).unwrap();
        fs::read_to_string(file).unwrap().contains("@offload_speculate()")
    };
    assert!(files[0].ends_with("00-linked.ll") && asks("inline") && !asks("optimise"), "{files:#?}");
}
