//! Runs the binary that includes this module a second time, with its kernels on the interpreter.

#[allow(dead_code)]
#[path = "../../simulator/src/interface.rs"]
mod interface;
#[path = "simulator.rs"]
mod simulator;

use std::io::Write;

/// Prints a line that the test harness does not capture.
fn announce(line: &str) {
    std::io::stderr().write_all(format!("{line}\n").as_bytes()).unwrap();
}

#[test]
fn all_tests_pass_on_the_interpreter() {
    if simulator::is_in_use() {
        // SAFETY: the driver's initialisers have no precondition, and the symbol is not used.
        unsafe { libloading::Library::new("libcuda.so.1").unwrap().get::<*const ()>(interface::SYMBOL).unwrap() };
        return assert!(offload::gpu_count() > 0);
    }
    // A bundle runs with no cargo and no sources.
    if std::env::var_os("CARGO").is_none() {
        return announce("SKIPPED: the run on the interpreter, which only `cargo test` starts");
    }
    let output = simulator::command().output().unwrap();
    let (report, messages) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    // A test that expects a panic, or that leaves a region in flight, may pass although the interpreter has stopped.
    let is_clean = !messages.contains(interface::MESSAGE_PREFIX);
    assert!(output.status.success() && is_clean, "{report}\n{messages}");
    assert!(report.contains("all_tests_pass_on_the_interpreter ... ok"), "{report}");
    let summary = report.lines().rfind(|line| line.starts_with("test result")).unwrap();
    announce(&format!("on the interpreter: {summary}"));
}
