//! Crates outside the workspace, with no cargo configuration, that share one target directory.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::{LazyLock, Mutex, MutexGuard};
use std::{env, fs};

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

/// With a target named, flags and profiles do not rebuild the macros.
static HOST: LazyLock<String> =
    LazyLock::new(|| succeed(Command::new("rustc").arg("--print=host-tuple")).trim().to_owned());

/// The crates in `crates/`. Cargo would make the tests take turns anyway, and this way they can edit the copies.
pub struct Scratch {
    root: PathBuf,
    _turn: MutexGuard<'static, ()>,
}

impl Scratch {
    pub fn new() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let mut hasher = DefaultHasher::new();
        Self::target().hash(&mut hasher);
        // The space is on purpose.
        let scratch = Self { root: env::temp_dir().join(format!("offload scratch {:x}", hasher.finish())), _turn };

        let offload = format!("offload-rs = {{ path = {PROJECT:?} }}");
        let helpers = "helpers = { path = \"../helpers\" }";
        scratch.add("helpers", "2024", "");
        scratch.add("library", "2024", &format!("{offload}\n{helpers}"));
        scratch.add("program", "2021", &format!("{offload}\nlibrary = {{ path = \"../library\" }}"));
        scratch.add("errors", "2024", &format!("{offload}\n{helpers}"));
        scratch.add("edits", "2024", &format!("{offload}\n{helpers}"));
        scratch.add("views", "2024", &format!("{offload}\n{helpers}\nndarray = \"0.17\""));
        scratch.add("cpu_only", "2024", &format!("offload-rs = {{ path = {PROJECT:?}, default-features = false }}"));
        scratch.write("Cargo.toml", include_str!("crates/workspace.toml"));
        fs::copy(Path::new(PROJECT).join("Cargo.lock"), scratch.path("Cargo.lock")).unwrap();
        scratch
    }

    pub fn target() -> PathBuf {
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("scratch target")
    }

    /// Where a profile's output is.
    pub fn output(profile: &str) -> PathBuf {
        Self::target().join(&*HOST).join(profile)
    }

    fn add(&self, name: &str, edition: &str, dependencies: &str) {
        let package = format!("[package]\nname = \"{name}\"\nedition = \"{edition}\"\n");
        self.write(&format!("{name}/Cargo.toml"), &format!("{package}\n[dependencies]\n{dependencies}\n"));
        self.copy(&Path::new(PROJECT).join("tests/builds/crates").join(name), name);
    }

    pub fn copy(&self, from: &Path, to: &str) {
        for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
            let to = format!("{to}/{}", entry.file_name().display());
            if entry.path().is_dir() {
                self.copy(&entry.path(), &to);
            } else {
                self.write(&to, &fs::read_to_string(entry.path()).unwrap());
            }
        }
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.root.join(file)
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap()
    }

    /// Leaves a file alone that has this text already, so that cargo finds it fresh.
    pub fn write(&self, file: &str, text: &str) {
        let path = self.path(file);
        if !fs::read_to_string(&path).is_ok_and(|old| old == text) {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
    }

    #[track_caller]
    pub fn edit(&self, file: &str, old: &str, new: &str) {
        let text = self.read(file);
        assert!(text.contains(old), "no `{old}` in {file}");
        self.write(file, &text.replace(old, new));
    }

    pub fn cargo(&self, arguments: &str) -> Command {
        let mut cargo = Command::new(env!("CARGO"));
        let flags = ["RUSTFLAGS", "CARGO_ENCODED_RUSTFLAGS", "RUSTDOCFLAGS"];
        for name in flags.into_iter().chain(["OFFLOAD_DUMP", "OFFLOAD_DUMP_PASSES", "OFFLOAD_TARGET"]) {
            cargo.env_remove(name);
        }
        cargo.current_dir(&self.root).args(arguments.split(' ')).env("CARGO_TARGET_DIR", Self::target());
        cargo.env("CARGO_BUILD_TARGET", &*HOST).env("CARGO_NET_OFFLINE", "true").env("CARGO_TERM_COLOR", "never");
        cargo
    }
}

/// Runs a program on the simulator, where a region may fall back to the CPU if `target` is `auto`.
pub fn simulate(program: &Path, target: &str) -> Command {
    let mut simulate = Command::new(format!("{PROJECT}/scripts/simulate.sh"));
    simulate.args(["env", &format!("OFFLOAD_TARGET={target}")]).arg(program);
    simulate
}

/// What the command printed.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let (stdout, stderr) = (String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap());
    assert!(status.success(), "{command:?} failed:\n{stdout}\n{stderr}");
    stdout
}

/// The command's messages.
#[track_caller]
pub fn fail(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(!output.status.success(), "{command:?} succeeded");
    String::from_utf8(output.stderr).unwrap()
}
