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
mod cpu_chains;
mod growth;
mod harness;
mod histogram;
mod inner_marks;
mod inputs;
mod jacobi;
mod latency;
mod mandelbrot;
mod matrices;
mod nbody;
mod stepper;
mod stream;
mod transfers;

use harness::Workload;
use std::process::ExitCode;

const WORKLOADS: &[Workload] = &[
    ("startup", latency::startup),
    ("stream", stream::run),
    ("launch", latency::launch),
    ("stepper", stepper::run),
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
    ("cpu-chains", cpu_chains::run),
    ("cpu-inner", inner_marks::run),
    ("growth", growth::run),
];

fn main() -> ExitCode {
    harness::run(WORKLOADS)
}
