//! `OFFLOAD_RECORD`, `offload-replay` and `OFFLOAD_VERIFY`. Each test starts this binary again as one of its `programs`.
//!
//! Under `cargo test` all that runs on the simulator, and in a bundle on the GPU.
#![cfg(target_os = "linux")]

mod files;
mod programs;
mod recording;
mod verifying;

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// A process reads its library path only as it starts, so before `main` this one starts over on the simulator.
#[used]
#[unsafe(link_section = ".init_array")]
static START_ON_SIMULATOR: extern "C" fn() = {
    extern "C" fn start() {
        if env::var_os("CARGO").is_some() && env::var_os("OFFLOAD_SIMULATOR").is_none() {
            let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/simulate.sh"));
            let error = script.arg(this_binary()).args(env::args_os().skip(1)).exec();
            panic!("scripts/simulate.sh does not start: {error}");
        }
    }
    start
};

fn this_binary() -> PathBuf {
    env::current_exe().unwrap()
}

/// A process that has ended.
struct Ran {
    status: Option<i32>,
    /// Its standard output, and then its standard error.
    text: String,
}

impl Ran {
    fn of(command: &mut Command) -> Self {
        let output = command.env("RUST_BACKTRACE", "0").output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(!text.contains("offload-simulator:"), "{text}");
        Self { status: output.status.code(), text }
    }

    /// Checks its status, and that it has printed each of the `parts`.
    #[track_caller]
    fn expect(self, status: i32, parts: &[&str]) -> String {
        assert_eq!(self.status, Some(status), "{}", self.text);
        parts.iter().for_each(|part| assert!(self.text.contains(part), "{part:?} is not in:\n{}", self.text));
        self.text
    }
}

/// Has `command`, which starts this binary or a copy, run the program with this name.
fn run_with(mut command: Command, program: &str, settings: &[(&str, &str)]) -> Ran {
    let name = format!("programs::{program}");
    command.args(["--exact", &name, "--ignored", "--nocapture"]).env("OFFLOAD_TARGET", "gpu");
    Ran::of(command.envs(settings.iter().copied()))
}

fn run(program: &str, settings: &[(&str, &str)]) -> Ran {
    run_with(Command::new(this_binary()), program, settings)
}

fn replayer(file: &Path, arguments: &[&str]) -> Command {
    // A bundle has the two side by side.
    let beside = Some(this_binary().with_file_name("offload-replay")).filter(|path| path.exists());
    let mut command = Command::new(beside.unwrap_or(env!("CARGO_BIN_EXE_offload-replay").into()));
    command.arg(file).args(arguments);
    command
}

fn replay(file: &Path, arguments: &[&str]) -> Ran {
    Ran::of(&mut replayer(file, arguments))
}

/// A test's own folder.
struct Folder(PathBuf);

impl Folder {
    fn new(name: &str) -> Self {
        let path = env::temp_dir().join(format!("offload-replay-{name}-{}", std::process::id()));
        fs::create_dir_all(&path).unwrap();
        Self(path)
    }

    /// The settings that record into it.
    fn recording(&self) -> Vec<(&str, &str)> {
        vec![("OFFLOAD_RECORD", "1"), ("OFFLOAD_RECORD_DIR", self.0.to_str().unwrap())]
    }

    fn files(&self) -> Vec<PathBuf> {
        let mut files: Vec<_> = fs::read_dir(&self.0).unwrap().map(|entry| entry.unwrap().path()).collect();
        files.sort();
        files
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.0.join(name), contents).unwrap();
        self.0.join(name)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

/// Replaces each `old` by `new`, which is as long.
#[track_caller]
fn patch(bytes: &mut [u8], old: &str, new: &str) {
    let text = String::from_utf8(bytes.iter().map(|byte| byte & 0x7f).collect()).unwrap();
    let places: Vec<_> = text.match_indices(old).map(|(at, _)| at..at + old.len()).collect();
    assert!(!places.is_empty(), "there is no {old:?}");
    places.into_iter().for_each(|place| bytes[place].copy_from_slice(new.as_bytes()));
}
