//! Loops as people first write them, to set beside `benches/peers/natural.cu`.
//!
//! They are untuned on purpose: where one is slow, change the compiler and not the loop.
//! `cargo bench --bench natural -- [workload...]` prints `workload<TAB>variant<TAB>median<TAB>unit`.

#![forbid(unsafe_code)]
#![allow(clippy::needless_range_loop, reason = "indexed loops are among the spellings that are measured")]

#[allow(dead_code, reason = "`workloads` uses the rest")]
#[path = "../workloads/harness.rs"]
mod harness;
#[allow(dead_code, reason = "`workloads` uses the rest")]
#[path = "../workloads/inputs.rs"]
mod inputs;

mod blur;
mod conv;
mod conv5x5;
mod coo;
mod csr;
mod floyd;
mod gemm;
mod gravity;
mod kmeans;
mod lbm3d;
mod lennard_jones;
mod lud;
mod md5;
mod measure;
mod ordered;
mod separable;
mod sor;
mod sorts;
mod sparse;
mod stencil25;
mod stencil7;
mod teams;
mod transpose;

use harness::Workload;
use std::process::ExitCode;

const WORKLOADS: &[Workload] = &[
    ("md5", md5::run),
    ("lbm3d", lbm3d::run),
    ("conv", conv::run),
    ("sor", sor::run),
    ("lud", lud::run),
    ("gemm", gemm::run),
    ("transpose", transpose::run),
    ("conv5x5", conv5x5::run),
    ("stencil7", stencil7::run),
    ("gravity", gravity::run),
    ("stencil25", stencil25::run),
    ("csr", csr::run),
    ("coo", coo::run),
    ("kmeans", kmeans::run),
    ("floyd", floyd::run),
    ("blur", blur::run),
    ("separable", separable::run),
    ("lennard-jones", lennard_jones::run),
    ("softmax", teams::softmax::run),
    ("gemv", teams::gemv::run),
    ("ragged", teams::ragged::run),
    ("pairs", teams::pairs::run),
    ("tiles", teams::tiles::run),
    ("cg", teams::cg::run),
    ("paths", teams::paths::run),
    ("scan", ordered::scan),
    ("keep", ordered::keep),
    ("search", ordered::search),
    ("chains", ordered::chains),
    ("sort-keys", sorts::keys),
    ("sort-pairs", sorts::pairs),
    ("sort-records", sorts::records),
];

fn main() -> ExitCode {
    harness::run(WORKLOADS)
}
