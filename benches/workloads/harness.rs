//! Timing and reporting, by the same method as `peers/common.h`.

use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

pub type Workload = (&'static str, fn(&mut Report));

/// Runs the workloads that the command line names, or all of them.
pub fn run(workloads: &[Workload]) -> ExitCode {
    let (from_cargo_bench, names): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|word| word == "--bench");
    let known: Vec<_> = workloads.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = names.iter().find(|name| !known.contains(&name.as_str())) {
        eprintln!("unknown workload `{unknown}`; choose from: {}", known.join(" "));
        return ExitCode::from(2);
    }
    // `cargo test --all-targets` also starts this program, unoptimised and with no arguments.
    if names.is_empty() && from_cargo_bench.is_empty() {
        println!("{}", known.join("\n"));
        return ExitCode::SUCCESS;
    }

    exit_on_panic();
    let mut status = ExitCode::SUCCESS;
    for (name, run) in workloads.iter().filter(|(name, _)| names.is_empty() || names.iter().any(|n| n == name)) {
        let mut report = Report::new(name);
        run(&mut report);
        if report.failed() {
            status = ExitCode::FAILURE;
        }
    }
    status
}

/// Prints one workload's figures, and remembers whether a result was wrong.
pub struct Report {
    workload: &'static str,
    failed: bool,
}

impl Report {
    pub fn new(workload: &'static str) -> Self {
        Self { workload, failed: false }
    }

    pub fn figure(&self, variant: &str, value: f64, unit: &str) {
        println!("{}\t{variant}\t{value:.5}\t{unit}", self.workload);
    }

    pub fn us(&self, variant: &str, seconds: f64) {
        self.figure(variant, seconds * 1e6, "us");
    }

    pub fn ms(&self, variant: &str, seconds: f64) {
        self.figure(variant, seconds * 1e3, "ms");
    }

    /// Marks the lines printed since the previous check as wrong, unless `ok`.
    pub fn check(&mut self, ok: bool) {
        if !ok {
            self.failed = true;
            self.figure("WRONG RESULT", f64::NAN, "-");
        }
    }

    /// Runs this workload in a new process with one more environment variable, since settings are read only once.
    pub fn rerun_with(&mut self, variable: &str, value: &str) {
        let program = std::env::current_exe().expect("the benchmark's own path");
        let status = Command::new(program).arg(self.workload).env(variable, value).status();
        self.failed |= !status.expect("the benchmark starts itself").success();
    }

    pub fn failed(&self) -> bool {
        self.failed
    }
}

/// Ends the process at the first panic: the rest of a team would otherwise wait for the panicked thread for ever.
fn exit_on_panic() {
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        print(panic);
        std::process::exit(101);
    }));
}

pub fn near(got: impl Into<f64>, want: impl Into<f64>, tolerance: f64) -> bool {
    let (got, want) = (got.into(), want.into());
    (got - want).abs() <= tolerance * want.abs().max(1.0)
}

pub fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

/// Whether `PEERS_QUICK` asks only to check results.
pub fn quick() -> bool {
    std::env::var_os("PEERS_QUICK").is_some()
}

/// The calls that `median(repetitions, ..)` makes, the warm-up included.
pub fn calls(repetitions: usize) -> usize {
    if quick() { 1 } else { repetitions + 1 + repetitions / 10 }
}

/// The median seconds of `work` after a warm-up.
pub fn median(repetitions: usize, mut work: impl FnMut()) -> f64 {
    let mut times: Vec<f64> = (0..calls(repetitions)).map(|_| seconds(&mut work)).collect();
    times.drain(..times.len().saturating_sub(repetitions));
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// The median seconds of a round in which long-lived host threads each run `work` on one of `shares`.
pub fn median_team<T: Send>(repetitions: usize, shares: &mut [T], work: impl Fn(usize, &mut T) + Sync) -> f64 {
    let gate = Gate::new(shares.len());
    let round = |thread: usize, share: &mut T| {
        gate.pass();
        work(thread, share);
        gate.pass();
    };
    let (own, others) = shares.split_first_mut().expect("a team has a thread");
    std::thread::scope(|scope| {
        for (thread, share) in (1..).zip(others) {
            scope.spawn(move || (0..calls(repetitions)).for_each(|_| round(thread, share)));
        }
        median(repetitions, || round(0, own))
    })
}

/// A barrier that waits as the peers' `std::barrier` does. That of `std::sync` wakes its threads one by one
/// through a mutex, which would be timed as our work.
struct Gate {
    threads: u32,
    arrived: AtomicU32,
    phase: AtomicU32,
}

impl Gate {
    fn new(threads: usize) -> Self {
        Self { threads: threads as u32, arrived: AtomicU32::new(0), phase: AtomicU32::new(0) }
    }

    fn pass(&self) {
        let phase = self.phase.load(Ordering::Acquire);
        if self.arrived.fetch_add(1, Ordering::AcqRel) + 1 == self.threads {
            self.arrived.store(0, Ordering::Relaxed);
            self.phase.fetch_add(1, Ordering::Release);
            atomic_wait::wake_all(&self.phase);
        }
        for attempt in (0..).take_while(|_| self.phase.load(Ordering::Acquire) == phase) {
            match attempt {
                0..12 => std::hint::spin_loop(),
                12..16 => std::thread::yield_now(),
                _ => atomic_wait::wait(&self.phase, phase),
            }
        }
    }
}
