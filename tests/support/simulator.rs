//! Running a test binary on the simulator.

use std::process::Command;

/// Whether this process runs under `scripts/simulate.sh`.
pub fn is_in_use() -> bool {
    std::env::var_os("OFFLOAD_SIMULATOR").is_some()
}

/// Starts this binary under `scripts/simulate.sh`, which builds the simulator if it must.
pub fn command() -> Command {
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/simulate.sh"));
    command.arg(std::env::current_exe().expect("the binary has a path"));
    command
}
