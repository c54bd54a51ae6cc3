//! Runs rustc without cargo, for tests that must choose its folders, its flags and its timing.

use crate::scratch::{Scratch, succeed};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

/// A fresh folder with the files of `sources/`.
pub struct Direct {
    folder: PathBuf,
    /// The arguments that offer the crates `offload` and `library`.
    dependencies: Vec<String>,
    _scratch: Scratch,
}

impl Direct {
    pub fn new() -> Self {
        let scratch = Scratch::new();
        let folder = scratch.path("direct");
        if folder.exists() {
            fs::remove_dir_all(&folder).unwrap();
        }
        scratch.copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/builds/sources"), "direct");

        let mut cargo = scratch.cargo("build -p library --message-format=json");
        let messages = succeed(cargo.env("RUSTFLAGS", "-Cembed-bitcode=yes"));
        let mut dependencies = Vec::new();
        for message in messages.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
            let (Some(name), Some(file)) = (message["target"]["name"].as_str(), message["filenames"][0].as_str())
            else {
                continue;
            };
            dependencies.push(format!("-Ldependency={}", Path::new(file).parent().unwrap().display()));
            if ["offload", "library"].contains(&name) {
                let files = message["filenames"].as_array().unwrap().iter();
                dependencies.extend(files.map(|file| format!("--extern={name}={}", file.as_str().unwrap())));
            }
        }
        dependencies.sort();
        dependencies.dedup();
        Self { folder, dependencies, _scratch: scratch }
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.join(file)
    }

    pub fn command(&self, program: impl AsRef<Path>, arguments: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.folder).args(arguments.split_whitespace());
        for name in ["OFFLOAD_DUMP", "OFFLOAD_DUMP_PASSES", "OFFLOAD_TARGET"] {
            command.env_remove(name);
        }
        command
    }

    pub fn rustc(&self, arguments: &str) -> Command {
        let mut rustc = self.command(env::var_os("RUSTC").unwrap_or("rustc".into()), arguments);
        rustc.arg("--edition=2024").args(&self.dependencies);
        rustc
    }

    /// What a program that was built here prints.
    #[track_caller]
    pub fn run(&self, program: &str) -> String {
        succeed(&mut self.command(self.path(program), ""))
    }

    #[track_caller]
    pub fn edit(&self, file: &str, old: &str, new: &str) {
        let text = fs::read_to_string(self.path(file)).unwrap();
        assert!(text.contains(old), "no `{old}` in {file}");
        fs::write(self.path(file), text.replace(old, new)).unwrap();
    }

    /// The entries of a folder whose names start so.
    pub fn entries(&self, folder: &str, start: &str) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten().map(Result::unwrap);
        entries.filter(|entry| entry.file_name().to_str().unwrap().starts_with(start)).map(|it| it.path()).collect()
    }
}

#[track_caller]
pub fn wait_until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(120), "it has not happened in two minutes");
        thread::sleep(Duration::from_millis(10));
    }
}

/// Whether PTX holds this number.
pub fn has_constant(ptx: &str, value: f32) -> bool {
    ptx.contains(&format!("0f{:08X}", value.to_bits()))
}
