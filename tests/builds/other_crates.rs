//! What regions can use of other crates with no cargo configuration, and what becomes of a published crate's regions.

use crate::direct::{Direct, has_constant};
use crate::scratch::{Scratch, fail, simulate, succeed};
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::Command;

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

/// A workspace of its own in the folder `customer`, which takes the crate `published` from a registry in a folder.
fn customer() -> Scratch {
    let (scratch, crates) = (Scratch::new(), Path::new(PROJECT).join("tests/builds/crates"));
    scratch.copy(&crates.join("customer"), "customer");
    scratch.copy(&crates.join("published"), "customer/registry/published");
    scratch.copy(&crates.join("helpers"), "customer/helpers");
    // Cargo takes a published version to stay the same.
    let mut hasher = DefaultHasher::new();
    scratch.read("customer/registry/published/src/lib.rs").hash(&mut hasher);
    let package =
        |name: &str, patch: u32| format!("[package]\nname = {name:?}\nversion = \"0.0.{patch}\"\nedition = \"2024\"\n");
    let dependencies = "[dependencies]\noffload-rs = \"*\"\nhelpers = \"0.0.0\"\n";
    scratch.write("customer/helpers/Cargo.toml", &package("helpers", 0));
    scratch.write(
        "customer/registry/published/Cargo.toml",
        &(package("published", hasher.finish() as u32) + dependencies),
    );
    scratch.write("customer/registry/published/.cargo-checksum.json", r#"{"files":{}}"#);
    // With the same profiles as the other scratch crates, the runtime is not built again.
    let workspace = scratch.read("Cargo.toml");
    let profiles = &workspace[workspace.find("[profile").unwrap()..];
    let manifest = format!(
        "{}{dependencies}published = {{ version = \"*\", registry = \"local\" }}
         crc32fast = \"*\"
         [[example]]
         name = \"checksums\"
         crate-type = [\"lib\"]
         [workspace]
         [patch.crates-io]
         offload-rs.path = {PROJECT:?}
         helpers.path = \"helpers\"
         {profiles}
         [profile.dev.package.helpers]
         debug = false",
        package("customer", 0)
    );
    scratch.write("customer/Cargo.toml", &manifest);
    let configuration = "registries.local.index = \"file:///registry\"
        source.local = { registry = \"file:///registry\", replace-with = \"folder\" }
        source.folder.directory = \"registry\"";
    scratch.write("customer/.cargo/config.toml", configuration);
    fs::copy(scratch.path("Cargo.lock"), scratch.path("customer/Cargo.lock")).unwrap();
    scratch
}

fn cargo(scratch: &Scratch, arguments: &str) -> Command {
    let mut cargo = scratch.cargo(arguments);
    cargo.current_dir(scratch.path("customer"));
    cargo
}

#[test]
fn immutable_statics_need_no_bitcode() {
    let scratch = customer();
    let run = |level: u8| {
        let optimised = format!("--config profile.dev.package.helpers.opt-level={level}");
        succeed(&mut cargo(&scratch, &format!("build --example statics {optimised}")));
        succeed(&mut simulate(&Scratch::output("debug/examples/statics"), "gpu"))
    };
    assert_eq!([run(3), run(0)], ["(2.0, 101, 3.5, true)\n"; 2]);
    // The cached kernel must not outlive the data.
    scratch.edit("customer/helpers/src/lib.rs", "[3.5, 4.5]", "[7.5, 4.5]");
    assert_eq!(run(0), "(2.0, 101, 7.5, true)\n");
}

#[test]
fn a_published_region_without_bitcode_says_so_when_it_runs() {
    let scratch = customer();
    succeed(&mut cargo(&scratch, "build"));
    let output = simulate(&Scratch::output("debug/customer"), "auto").output().unwrap();
    let messages = String::from_utf8(output.stderr).unwrap();
    assert_eq!(String::from_utf8(output.stdout).unwrap(), "[144.0, 72.0]\n", "{messages}");
    assert_eq!(messages.matches("using the CPU").count(), 3, "{messages}");
    assert_eq!(messages.matches("has no kernel: it needs `helpers::outlined`").count(), 3, "{messages}");
    assert!(fail(&mut simulate(&Scratch::output("debug/customer"), "gpu")).contains("has no kernel: it needs"));

    // What the message says to paste is enough.
    let lines: Vec<_> = messages.lines().skip_while(|line| *line != "[build]").take(2).collect();
    let configuration = scratch.read("customer/.cargo/config.toml");
    scratch.write("customer/.cargo/config.toml", &format!("{configuration}\n{}", lines.join("\n")));
    succeed(&mut cargo(&scratch, "build"));
    assert_eq!(succeed(&mut simulate(&Scratch::output("debug/customer"), "gpu")), "[144.0, 72.0]\n");
}

#[test]
fn a_dependencys_private_static_is_shown_with_the_calls_that_reach_it() {
    let scratch = customer();
    let messages = fail(cargo(&scratch, "build --example state").env("RUSTFLAGS", "-Cembed-bitcode=yes"));
    let lines = messages.lines().map(str::trim).skip_while(|line| !line.starts_with("error"));
    assert_eq!(
        lines.take(5).collect::<Vec<_>>(),
        [
            "error: examples/state.rs:8:16: this region cannot run on a GPU: it uses `helpers::serial::LAST`, a static \
             that can change",
            "examples/state.rs:8:16 calls `helpers::label`",
            "`helpers::label` calls `helpers::serial`",
            "`helpers::serial` does so",
            "help: the crate `helpers` keeps this state on the host. Call `helpers::label` before the region and use \
             its result, or look for a function or a cargo feature of that crate that does without it",
        ]
    );
}

#[cfg(target_arch = "x86_64")]
#[test]
fn a_library_can_use_a_crate_that_exports_its_cache_of_features() {
    let scratch = customer();
    succeed(cargo(&scratch, "build --example checksums").env("RUSTFLAGS", "-Cembed-bitcode=yes"));
    let library = fs::read(Scratch::output("debug/examples/libchecksums.rlib")).unwrap();
    assert!(String::from_utf8_lossy(&library).contains("crc32fast::specialized::pclmulqdq::State::detect::CACHE"));
}

/// Its files have no suffix, like those that cargo makes for such a crate.
#[test]
fn a_region_calls_an_indirect_dependency_that_is_also_a_cdylib() {
    let direct = Direct::new();
    fs::write(direct.path("middle.rs"), "pub use dependency::outlined;").unwrap();
    succeed(&mut direct.rustc("dependency.rs --crate-type=rlib,cdylib -Cembed-bitcode=yes"));
    succeed(&mut direct.rustc("middle.rs --crate-type=lib --extern=dependency=libdependency.rlib"));
    let mut library = direct.rustc("pipelined.rs --crate-type=lib -Ldependency=. --extern=dependency=libmiddle.rlib");
    succeed(library.env("OFFLOAD_DUMP", "dump"));
    let dumped = direct.entries("dump", "").into_iter().map(|file| fs::read_to_string(file).unwrap());
    assert!(has_constant(&dumped.collect::<String>(), 6.0));
}
