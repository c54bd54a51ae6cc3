//! A toolchain that is not as the builder assumes gives a build error, and never a kernel.

use crate::scratch::{Scratch, fail, succeed};
use std::env;
use std::process::Command;
use std::time::{SystemTime, UNIX_EPOCH};

const LIBRARY: &str = "libchanged_llvm.so";

/// The scratch crates, and a build of `crates/changed_llvm.rs` that is new, and so has not been probed.
fn with_library() -> Scratch {
    let scratch = Scratch::new();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/builds/crates/changed_llvm.rs");
    let arguments = ["--edition=2024", "--crate-type=cdylib", source, "--out-dir"];
    succeed(Command::new("rustc").args(arguments).arg(scratch.path("preload")));
    scratch
}

/// Builds a region with that library preloaded. No two builds have the same kernel, so none finds it in the cache.
fn build(scratch: &Scratch, change: &str) -> Command {
    let fresh = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_nanos() as u64;
    let region = format!("fn scale(y: &mut [u64]) {{ for i in 0..y.len() {{ y[i] = y[i].wrapping_mul({fresh}) }} }}");
    scratch.write("errors/src/main.rs", &format!("#[offload::target]\n{region}\nfn main() {{ scale(&mut [1]) }}"));
    let mut cargo = scratch.cargo("build -p errors");
    // `LD_PRELOAD` cannot hold a path with a space.
    let before = |first: String, name| env::var(name).map_or(first.clone(), |rest| format!("{first}:{rest}"));
    cargo.env("LD_LIBRARY_PATH", before(scratch.path("preload").display().to_string(), "LD_LIBRARY_PATH"));
    cargo.env("LD_PRELOAD", before(LIBRARY.into(), "LD_PRELOAD")).env("CHANGE", change);
    cargo
}

#[test]
fn a_failed_probe_names_the_rust_version_and_what_has_changed() {
    let scratch = with_library();
    let version = succeed(Command::new("rustc").arg("--version"));
    // That the toolchain has passed without the library does not count.
    succeed(build(&scratch, "").env("LD_PRELOAD", env::var("LD_PRELOAD").unwrap_or_default()));
    for (change, expected) in [
        ("opcode", "LLVM's opcode for `mul i32 %n, %n` reads as Unknown, and not as Mul"),
        ("debug info", "the debug info of `Cell<u8>` reads as \"{}\", and not as \"{cell}\""),
        ("branch", "a simple loop is not speculated and grouped"),
        ("file name", "the location of the panic in `let n = x[i]` cannot be read"),
        ("fatal error", "LLVM ERROR: no code today"),
    ] {
        let messages = fail(&mut build(&scratch, change));
        assert!(messages.contains(&format!("{} and LLVM ", version.trim())), "{messages}");
        assert!(messages.contains(expected), "{messages}");
    }
}

/// The probe checks that the elements of `Arc<[u32]>`, `Arc<str>` and unsized structs are found.
#[test]
fn the_slice_types_of_later_debug_info_pass_the_probe() {
    succeed(&mut build(&with_library(), "slice types"));
}

/// A toolchain is probed only until it passes, so these changes first show in the region.
#[test]
fn an_unknown_opcode_or_a_fatal_error_in_llvm_names_the_region() {
    let scratch = with_library();
    succeed(&mut build(&scratch, ""));
    for (change, expected) in [
        ("opcode", "an instruction has the unknown opcode 99"),
        ("fatal error", "errors/src/main.rs:2: the compiler for the GPU stopped at this region"),
    ] {
        let messages = fail(&mut build(&scratch, change));
        assert!(messages.contains(expected), "{messages}");
    }
}
