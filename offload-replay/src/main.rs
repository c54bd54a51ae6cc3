//! Runs a launch that `OFFLOAD_RECORD` has saved.

use clap::{ArgMatches, Command, arg, value_parser};
use offload_runtime::replay::{Options, Recording, Report};
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

const STATUS: &str = "\
The exit status is 1 if exact results differ, or if the launch and its replay do not fail alike. It is 2 if the file
cannot be read, run or compared, and otherwise 0. OFFLOAD_DEVICE chooses the GPU.";

fn command() -> Command {
    let running = ["repeat", "num-teams", "thread-limit", "ptx"];
    Command::new("offload-replay")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Runs a launch that OFFLOAD_RECORD=1 has saved, and compares its results with the recorded ones")
        .after_help(STATUS)
        .args([
            arg!(<FILE> "The recorded launch").value_parser(value_parser!(PathBuf)),
            arg!(--info "Describes the file, and needs no GPU").conflicts_with_all(running),
            arg!(--"print-ptx" "Prints the recorded kernel, and needs no GPU")
                .conflicts_with_all(running)
                .conflicts_with("info"),
            arg!(--repeat <N> "Runs it N more times, and prints the kernel's times")
                .value_parser(value_parser!(u32).range(1..)),
            arg!(--"num-teams" <N> "Allows at most N thread blocks").value_parser(value_parser!(u64).range(1..)),
            arg!(--"thread-limit" <N> "Allows at most N threads in a block")
                .value_parser(value_parser!(u64).range(1..)),
            arg!(--ptx <FILE> "Runs this kernel instead, which has the same parameters")
                .value_parser(value_parser!(PathBuf)),
        ])
}

fn run(arguments: &ArgMatches) -> Result<Report, String> {
    let path: &PathBuf = arguments.get_one("FILE").expect("it is required");
    let recording = Recording::open(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    if arguments.get_flag("info") {
        return Ok(Report { text: recording.to_string(), differs: false });
    }
    if arguments.get_flag("print-ptx") {
        return Ok(Report { text: recording.ptx().into(), differs: false });
    }
    let read =
        |ptx: &PathBuf| std::fs::read_to_string(ptx).map_err(|error| format!("cannot read {}: {error}", ptx.display()));
    let options = Options {
        ptx: arguments.get_one("ptx").map(read).transpose()?,
        num_teams: arguments.get_one("num-teams").copied(),
        thread_limit: arguments.get_one("thread-limit").copied(),
        repeat: arguments.get_one("repeat").copied().unwrap_or(0),
    };
    recording.replay(options).map_err(|error| format!("cannot run {}: {error}", path.display()))
}

fn main() -> ExitCode {
    let status = run(&command().get_matches()).and_then(|Report { text, differs }| {
        let mut output = std::io::stdout();
        match output.write_all(text.as_bytes()).and_then(|()| output.flush()) {
            Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(format!("cannot print: {error}")),
            _ => Ok(u8::from(differs)),
        }
    });
    ExitCode::from(status.unwrap_or_else(|error| {
        eprintln!("offload-replay: {error}");
        2
    }))
}
