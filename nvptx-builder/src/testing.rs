//! What unit tests need in order to call LLVM, which only rustc's process has.

use crate::nvptx::target;
use std::process::Command;
use std::{env, fs};

/// Tells whether LLVM is in this process. If not, it runs the calling test again in one that has rustc's.
pub fn has_llvm() -> bool {
    const MARK: &str = "OFFLOAD_TEST_HAS_LLVM";
    if env::var_os(MARK).is_some() {
        target::initialise().unwrap();
        return true;
    }
    let root = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into())).arg("--print=sysroot").output().unwrap();
    let folder = format!("{}/lib", String::from_utf8(root.stdout).unwrap().trim());
    let mut files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let library = files.find(|path| path.to_string_lossy().contains("/libLLVM.so")).expect("rustc has a shared LLVM");
    let mut again = Command::new(env::current_exe().unwrap());
    again.args(["--exact", std::thread::current().name().unwrap()]).env(MARK, "1").env("LD_PRELOAD", library);
    let output = again.output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("ok. 1 passed"), "{report}{}", String::from_utf8_lossy(&output.stderr));
    false
}
