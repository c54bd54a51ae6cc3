//! What cannot be compiled for the GPU is a build error that a person can act on.

use crate::scratch::{Scratch, fail, succeed};
use std::fs;
use std::path::Path;
use std::process::Command;

/// Each error's text, without rustc's excerpt of the source.
fn errors(messages: &str) -> Vec<&str> {
    let errors = messages.split("\nerror").skip(1).filter(|error| !error.starts_with(": could not compile"));
    errors.map(|error| error.trim_start_matches(": ").split("-->").next().unwrap().trim()).collect()
}

#[test]
fn one_build_reports_every_region_at_its_line() {
    assert_reports("");
}

#[test]
fn errors_read_the_same_under_the_v0_mangling() {
    assert_reports("-Csymbol-mangling-version=v0");
}

fn assert_reports(flags: &str) {
    let scratch = Scratch::new();
    let messages = format!("\n{}", fail(scratch.cargo("build -p errors").env("RUSTFLAGS", flags)));
    let (errors, source) = (errors(&messages), scratch.read("errors/src/main.rs"));
    let mut expected = 0;
    for (number, line) in (1..).zip(source.lines()).skip(1) {
        let on_x86 = || line.split_once("// x86 error: ").filter(|_| cfg!(target_arch = "x86_64"));
        let Some((_, text)) = line.split_once("// error: ").or_else(on_x86) else { continue };
        let start = format!("errors/src/main.rs:{number}:");
        let found = errors.iter().any(|error| error.starts_with(&start) && error.contains(text));
        assert!(found, "no error at line {number} says \"{text}\":\n{}", errors.join("\n"));
        expected += 1;
    }
    // One more is for all the regions that lack bitcode.
    assert_eq!(errors.len(), expected + 1, "{}", errors.join("\n"));
    let bitcode = errors.iter().find(|error| error.contains("bitcode")).unwrap();
    let lacking =
        (1..).zip(source.lines()).filter_map(|(number, line)| Some((number, line.split_once("// bitcode: ")?.1)));
    let listed: Vec<_> = bitcode.lines().map(str::trim).filter(|line| line.starts_with("errors/")).collect();
    assert_eq!(listed.len(), lacking.clone().count(), "{bitcode}");
    for (line, (number, path)) in listed.iter().zip(lacking) {
        assert!(line.starts_with(&format!("errors/src/main.rs:{number}:")) && line.contains(path), "{bitcode}");
    }

    let line_of = |text| source.lines().position(|line| line.contains(text)).unwrap() + 1;
    let (region, outer, inner) = (line_of("= outer_helper(i);"), line_of("inner_helper(n) +"), line_of("process::id"));
    let cause = "needs the operating system, for `std::process::id`";
    let chain = errors.iter().find(|error| error.contains("inner_helper")).unwrap();
    assert_eq!(
        chain.lines().map(str::trim).collect::<Vec<_>>(),
        [
            &format!("errors/src/main.rs:{region}:16: this region cannot run on a GPU: it {cause}"),
            &format!("errors/src/main.rs:{region}:16 calls `errors::outer_helper`"),
            &format!("errors/src/main.rs:{outer}:5 calls `errors::inner_helper`"),
            &format!("errors/src/main.rs:{inner}:10 calls `std::process::id`"),
            "help: do this before or after the region",
        ]
    );
    for internal in ["offload_kernels", "offload_runtime::buffer", "has_gpu"] {
        assert!(!errors.iter().any(|error| error.contains(internal)), "{}", errors.join("\n"));
    }
}

#[test]
fn tools_that_generate_no_code_start_no_compiler() {
    let scratch = Scratch::new();
    let builder_folders = || {
        let files = fs::read_dir(Scratch::output("debug/deps")).into_iter().flatten().map(|file| file.unwrap().path());
        files.filter(|file| file.extension().is_some_and(|extension| extension == "offload")).count()
    };
    let before = builder_folders();
    for tool in ["check", "clippy", "doc --no-deps"] {
        succeed(&mut scratch.cargo(&format!("{tool} -p errors")));
    }
    assert_eq!(builder_folders(), before);
}

const REGION: &str = "
    #[offload::target]
    fn fill(y: &mut [f64]) {
        for i in 0..y.len() {
            y[i] = value(y[i]);
        }
    }
    fn main() {
        fill(&mut [1.0]);
    }
";

fn build(scratch: &Scratch, value: &str) -> Command {
    scratch.write("errors/src/main.rs", &format!("{REGION}\nfn value(x: f64) -> f64 {{ {value} }}"));
    scratch.cargo("build -p errors")
}

#[test]
fn a_type_error_is_shown_once() {
    let messages = format!("\n{}", fail(&mut build(&Scratch::new(), "x as f32")));
    assert!(matches!(errors(&messages)[..], [error] if error.contains("mismatched types")), "{messages}");
}

#[test]
fn a_failure_of_only_the_second_compilation_is_reported() {
    let value = r#"const { assert!(option_env!("OFFLOAD_DEVICE_PASS").is_none(), "not twice") }; x"#;
    let messages = fail(&mut build(&Scratch::new(), value));
    assert!(messages.contains("but not again for the GPU") && messages.contains("not twice"), "{messages}");
}

#[test]
fn a_bad_constant_in_dead_code_does_no_harm() {
    let value = "fn _dead() { _fails::<1>() } fn _fails<const N: u8>() { const { assert!(N == 0) } } x";
    succeed(&mut build(&Scratch::new(), value));
}

#[test]
fn an_unwritable_dump_folder_is_reported() {
    let scratch = Scratch::new();
    let messages = fail(build(&scratch, "x").env("OFFLOAD_DUMP", Path::new("Cargo.toml").join("kernels")));
    assert!(messages.contains("cannot write to Cargo.toml/kernels, which OFFLOAD_DUMP names"), "{messages}");
}
