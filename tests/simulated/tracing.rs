//! `OFFLOAD_INFO` and `OFFLOAD_PROFILE`.

use crate::machine::Config;
use crate::regions::*;
use crate::{assert_mentions, panic_of};
use offload::{Buffer, Grid};
use rayon::prelude::*;
use serde_json::Value;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

fn scratch_file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{}-{name}", std::process::id()))
}

fn take_events(path: &Path) -> Vec<Value> {
    let text = std::fs::read_to_string(path).unwrap();
    std::fs::remove_file(path).unwrap();
    serde_json::from_str(&text).unwrap()
}

/// The table's numbers for a function: calls, GPU and CPU time, and bytes up and down.
fn row(summary: &str, function: &str) -> Vec<f64> {
    let line = summary.lines().find_map(|line| line.split_once(&format!("{function}  "))).expect(summary).1;
    line.split_whitespace().take(5).map(|cell| cell.parse().unwrap()).collect()
}

#[test]
#[offload::offload]
fn a_blocks_small_arrays_count_on_their_way_home() {
    Config::new(1).set("OFFLOAD_INFO", "1").run(|gpu| {
        let mut y = vec![0u64; 100];
        #[target]
        {
            y[99] = 7;
        }
        assert_eq!(y[99], 7);
        let log = gpu.take_log();
        assert!(log.contains("800 bytes, GPU 0 to host"), "{log}");
    });
}

#[test]
fn info_prints_each_launch_and_copy_with_its_line() {
    Config::new(1).set("OFFLOAD_INFO", "1").run(|gpu| {
        let mut x = Buffer::from(vec![0; 100]);
        increment(&mut x);
        let (_, line) = (x[0], line!());
        increment_slice(&mut [0; 3]);
        increment_if(false, &mut x);
        let log = gpu.take_log();
        let expected: [&[&str]; 7] = [
            &["regions.rs:", "copy `x`, 400 bytes, host to GPU 0"],
            &["regions.rs:", "launch", "increment`", "GPU 0, stream 0, grid 1x1x1, block"],
            &[&format!("tracing.rs:{line}:"), "Buffer", "400 bytes, GPU 0 to host"],
            &["copy `x`, 12 bytes, host to GPU 0"],
            &["increment_slice`", "stream 1"],
            &["copy `x`, 12 bytes, GPU 0 to host"],
            &["increment_if` on the CPU, 100 iterations"],
        ];
        assert_eq!(log.lines().count(), expected.len(), "{log}");
        log.lines().zip(expected).for_each(|(line, parts)| assert_mentions(line, parts));
    });
}

#[test]
fn the_summary_counts_and_points_out_what_keeps_travelling() {
    let gpu = Config::new(2).set("LIBOMPTARGET_INFO", "summary").start();
    gpu.enter(|| {
        let (mut slice, mut resident, mut watched) =
            (vec![0; 30_000], Buffer::from(vec![0; 30_000]), Buffer::filled(0, 30_000));
        for round in 1..=10 {
            increment_slice(&mut slice);
            increment(&mut resident);
            start_increment(&mut watched);
            assert_eq!(watched[0], round);
        }
    });
    assert_eq!((gpu.take_log(), gpu.finish()), (String::new(), 0));
    let summary = gpu.take_log();
    let numbers = |function| {
        let cells = row(&summary, function);
        (cells[0], cells[1] > 0.0, cells[2], cells[3], cells[4])
    };
    assert_eq!(numbers("increment_slice"), (10.0, true, 0.0, 1.2e6, 1.2e6));
    assert_eq!(numbers("increment"), (10.0, true, 0.0, 1.2e5, 0.0));
    assert_eq!(numbers("(host access)"), (10.0, false, 0.0, 0.0, 1.2e6));
    assert_mentions(&summary, &["`x` travelled 20 times", "a `Buffer`", "the host moved a `Buffer` 10 times"]);
    assert_eq!(summary.matches(" times ").count(), 2);
}

#[test]
fn a_host_access_through_a_library_names_no_line() {
    let accesses: [fn(Buffer<_>) -> bool; 4] = [
        |x| format!("{x:?}") == "[1, 1]",
        |x| format!("{:?}", Grid::new([1, 2], x)).contains("[1, 1]"),
        |x| x != Buffer::from(vec![0, 0]),
        |x| x.par_iter().count() == 2,
    ];
    let log = |info| {
        let gpu = Config::new(1).set("OFFLOAD_INFO", info).start();
        gpu.enter(|| {
            for access in accesses {
                let mut x = Buffer::filled(0, 2);
                increment(&mut x);
                assert!(access(x));
            }
        });
        assert_eq!(gpu.finish(), 0);
        gpu.take_log()
    };
    let (each, summary) = (log("1"), log("summary"));
    assert_eq!(each.matches("(unknown line): copy a Buffer").count(), 4, "{each}");
    assert_eq!(row(&summary, "(unknown line) (host access)")[0], 4.0, "{summary}");
}

#[test]
fn the_profile_has_a_track_for_each_stream_and_thread() {
    let path = scratch_file("streams.json");
    Config::new(3).set("OFFLOAD_PROFILE", &path).set("OFFLOAD_NUM_STREAMS", "3").run(|gpu| {
        sum_each(100, &mut [0; 6]);
        let thread = std::thread::Builder::new().name("a \"quoted\" \\ name\n".into());
        thread.spawn(|| gpu.enter(|| increment_slice(&mut [0; 4]))).unwrap().join().unwrap();
    });
    let events = take_events(&path);
    let names = events.iter().filter(|event| event["name"] == "thread_name").map(|event| &event["args"]["name"]);
    let names: BTreeSet<_> = names.map(|name| name.as_str().unwrap()).collect();
    assert!(names.len() == 5 && names.contains("stream 2") && names.iter().any(|name| name.contains("\"quoted\"")));
    let kernels: Vec<_> = events.iter().filter(|event| event["ph"] == "X" && event["pid"] == 1).collect();
    assert_eq!(kernels.len(), 7);
    for kernel in kernels {
        assert!(kernel["ts"].is_number() && kernel["dur"].is_number(), "{kernel}");
        assert_mentions(kernel["args"]["source"].as_str().unwrap(), &["regions.rs:"]);
    }
}

#[test]
fn a_profile_that_cannot_be_written_is_an_error_at_the_start() {
    let config = Config::new(4).set("LIBOMPTARGET_PROFILE", scratch_file("missing").join("trace.json"));
    let error = config.run(|_| panic_of(|| increment_slice(&mut [0])));
    assert_mentions(&error, &["LIBOMPTARGET_PROFILE", "trace.json", "cannot be written"]);
}

/// The next test runs this one in a process of its own.
#[test]
fn regions_of_the_process() {
    let mut x = [0; 4];
    (0..3).for_each(|_| increment_slice(&mut x));
    assert_eq!(x, [3; 4]);
}

#[test]
fn a_process_on_the_cpu_reports_when_it_exits() {
    let path = scratch_file("process.json");
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "tracing::regions_of_the_process"]).env("OFFLOAD_TARGET", "cpu");
    let output = command.env("OFFLOAD_INFO", "summary").env("OFFLOAD_PROFILE", &path).output().unwrap();
    assert!(output.status.success());
    let cells = row(&String::from_utf8(output.stderr).unwrap(), "increment_slice");
    assert_eq!((cells[0], cells[1], cells[3]), (3.0, 0.0, 0.0));
    assert_eq!(take_events(&path).iter().filter(|event| event["ph"] == "X").count(), 3);
}

/// The next test runs this one in a process of its own.
#[test]
fn a_region_ends_while_another_thread_holds_standard_error() {
    let (sender, ended) = std::sync::mpsc::channel();
    let _held = std::io::stderr().lock();
    std::thread::spawn(move || {
        let mut x = [0; 4];
        increment_slice(&mut x);
        sender.send(x)
    });
    assert_eq!(ended.recv_timeout(Duration::from_secs(60)), Ok([1; 4]));
}

#[test]
fn reports_do_not_wait_for_a_thread_that_is_printing() {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--nocapture", "--exact", "tracing::a_region_ends_while_another_thread_holds_standard_error"]);
    let output = command.env("OFFLOAD_TARGET", "cpu").env("OFFLOAD_INFO", "1").output().unwrap();
    let report = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() && report.contains("increment_slice"), "{report}");
}
