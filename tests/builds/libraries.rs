//! The library and the program of `docs/libraries.md`, with the feature `gpu` on and off.

use crate::scratch::{Scratch, fail, simulate, succeed};
use std::fs;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const PAGE: &str = include_str!("../../docs/libraries.md");

fn blocks(language: &str) -> Vec<&'static str> {
    PAGE.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language)).collect()
}

/// Writes them as a workspace of their own. The library gains an `#[inline]` function and one that returns a closure,
/// which must cause no warning.
fn write(scratch: &Scratch) {
    let (sources, offload) = (blocks("rust"), format!("path = {ROOT:?}"));
    let (program, library) = sources.split_last().unwrap();
    let dependencies = blocks("toml")[0].replace("version = \"0.2\"", &offload);
    let package = "[package]\nname = \"audio\"\nedition = \"2024\"\n[lints.rust]\nwarnings = \"deny\"";
    // With the other crates' profiles, it reuses their builds of the runtime.
    let workspace = include_str!("crates/workspace.toml").replace("members =", "exclude =");
    scratch.write("optional/Cargo.toml", &format!("{package}\n{dependencies}\n{workspace}"));
    scratch.write("optional/Cargo.lock", &scratch.read("Cargo.lock"));
    let inlined = "#[inline] #[cfg_attr(feature = \"gpu\", offload::target)]\n\
                   pub fn mute(x: &mut [f32]) { for x in x.iter_mut() { *x = 0.0; } }\n\
                   #[cfg_attr(feature = \"gpu\", offload::offload)] pub fn muter() -> impl Fn(&mut [f32]) {\n\
                   |x| { #[cfg_attr(feature = \"gpu\", target)] for x in x.iter_mut() { *x = 0.0; } } }";
    scratch.write("optional/src/lib.rs", &format!("{}{inlined}", library.concat()));
    scratch.write("optional/examples/complete.rs", program);
    scratch.write("optional/examples/forgetful.rs", &program.replace("audio::embed_kernels!();", ""));
    scratch.write(
        "optional/examples/concrete.rs",
        "fn main() { audio::mute(&mut [1.0]); audio::muter()(&mut [1.0]); audio::amplify(&mut [1.0], 2.0); }",
    );
}

#[test]
fn a_library_with_an_optional_gpu() {
    let scratch = Scratch::new();
    write(&scratch);
    let build = |arguments: &str| {
        let output = scratch.cargo(arguments).current_dir(scratch.path("optional")).output().unwrap();
        let messages = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{messages}");
        messages
    };
    let plain = build("run --example complete");
    assert!(!plain.contains("warning"), "{plain}");

    // rustc does not repeat the warning for code that it takes from an earlier run's cache.
    let caches = fs::read_dir(Scratch::output("debug").join("incremental")).into_iter().flatten().map(Result::unwrap);
    for cache in caches.filter(|cache| cache.file_name().to_string_lossy().starts_with("forgetful-")) {
        fs::remove_dir_all(cache.path()).unwrap();
    }
    for (profile, flag) in [("debug", ""), ("release", " --release")] {
        let simulate = |example| simulate(&Scratch::output(profile).join("examples").join(example), "gpu");
        let quiet = build(&format!("build --features gpu --example complete --example concrete{flag}"));
        assert!(!quiet.contains("warning"), "{quiet}");
        succeed(&mut simulate("complete"));
        succeed(&mut simulate("concrete"));

        let warned = build(&format!("build --features gpu --example forgetful{flag}"));
        assert_eq!(warned.matches(blocks("text")[0].trim()).count(), 1, "{warned}");
        let panic = fail(&mut simulate("forgetful"));
        assert!(panic.contains("has no kernel") && panic.contains("offload::embed_kernels!();"), "{panic}");
    }
}
