//! On the interpreter, the tests of teams run again with other orders of the threads.

use std::process::Command;

const SEED: &str = "OFFLOAD_SIMULATOR_SEED";

#[test]
fn other_orders_of_the_threads_give_the_same() {
    if std::env::var_os("OFFLOAD_SIMULATOR").is_none() || std::env::var_os(SEED).is_some() {
        return;
    }
    for seed in ["1", "2"] {
        let output = Command::new(std::env::current_exe().unwrap()).arg("teams::").env(SEED, seed).output().unwrap();
        let (report, messages) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        let is_clean = output.status.success() && !messages.contains("offload-simulator:");
        assert!(is_clean && report.contains("teams::blocks::"), "with {SEED}={seed}:\n{report}\n{messages}");
    }
}
