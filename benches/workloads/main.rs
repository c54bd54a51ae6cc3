//! The benchmark: the workloads of `benches/peers` as plain `#[target]` loops in safe code.
//!
//! `cargo bench --bench workloads -- [workload...]` prints `workload<TAB>variant<TAB>median<TAB>unit`.
//! `benches/compare.sh` sets those figures beside the peers'.

#![forbid(unsafe_code)]
#![allow(clippy::needless_range_loop, reason = "the loops are indexed as the peers' are")]

mod black_scholes;
mod concurrent;
mod contention;
mod cpu;
mod growth;
mod harness;
mod histogram;
mod inputs;
mod jacobi;
mod latency;
mod mandelbrot;
mod matrices;
mod nbody;
mod stream;
mod transfers;

use harness::Report;
use std::process::ExitCode;

type Workload = (&'static str, fn(&mut Report));

const WORKLOADS: &[Workload] = &[
    ("startup", latency::startup),
    ("stream", stream::run),
    ("launch", latency::launch),
    ("map-small", transfers::map_small),
    ("reduce-small", latency::reduce_small),
    ("threads", transfers::threads),
    ("concurrent", concurrent::run),
    ("map-large", transfers::map_large),
    ("black-scholes", black_scholes::run),
    ("mandelbrot", mandelbrot::run),
    ("jacobi", jacobi::run),
    ("nbody", nbody::run),
    ("histogram", histogram::run),
    ("contention", contention::run),
    ("matmul", matrices::matmul),
    ("spmv", matrices::spmv),
    ("cpu", cpu::run),
    ("growth", growth::run),
];

fn main() -> ExitCode {
    let (from_cargo_bench, names): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|word| word == "--bench");
    let known: Vec<_> = WORKLOADS.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = names.iter().find(|name| !known.contains(&name.as_str())) {
        eprintln!("unknown workload `{unknown}`; choose from: {}", known.join(" "));
        return ExitCode::from(2);
    }
    // `cargo test --all-targets` also starts this program, unoptimised and with no arguments.
    if names.is_empty() && from_cargo_bench.is_empty() {
        println!("{}", known.join("\n"));
        return ExitCode::SUCCESS;
    }

    harness::exit_on_panic();
    let mut status = ExitCode::SUCCESS;
    for (name, run) in WORKLOADS.iter().filter(|(name, _)| names.is_empty() || names.iter().any(|n| n == name)) {
        let mut report = Report::new(name);
        run(&mut report);
        if report.failed() {
            status = ExitCode::FAILURE;
        }
    }
    status
}
