//! Compiles the device library to bitcode: always optimised and without checks, whatever the user's profile.
//! It also notes how this toolchain words a panic that has changed between releases.

use offload_kernels::library::SOURCES;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let variable = |name| env::var_os(name).unwrap_or_else(|| panic!("cargo sets {name}"));
    if variable("CARGO_CFG_TARGET_OS") != "linux" {
        return;
    }
    println!("cargo::rustc-env=QUOTES_SLICED_TEXT={}", quotes_sliced_text());
    let folder = PathBuf::from(variable("OUT_DIR"));
    for (name, text) in SOURCES {
        fs::write(folder.join(name), text).expect("OUT_DIR is writable");
    }
    let status = Command::new(variable("RUSTC"))
        .current_dir(&folder)
        .args([SOURCES[0].0, "--crate-name=offload_library", "--crate-type=lib", "--edition=2024"])
        .args(["--emit=llvm-bc=library.bc", "--cfg=offload_device", "--cap-lints=allow"])
        .args(["-Copt-level=3", "-Cpanic=abort", "-Ccodegen-units=1", "-Cno-vectorize-loops", "-Cno-vectorize-slp"])
        .status()
        .expect("rustc runs");
    assert!(status.success(), "the device library did not compile");
}

/// Whether the panic at a bad range in a `str` shows the text. Cargo builds this script to unwind in every profile.
fn quotes_sliced_text() -> bool {
    let payload = std::panic::catch_unwind(|| &"sample"[std::hint::black_box(7)..]).expect_err("the range is bad");
    payload.downcast_ref::<String>().expect("the message is formatted").contains("sample")
}
