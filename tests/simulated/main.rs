//! The runtime on the simulated driver, which counts calls, runs streams late and fails on request.
#![cfg(all(feature = "cuda", target_os = "linux"))]

mod batches;
#[path = "../regions/gpus/borrows.rs"]
mod borrows;
mod buffers;
mod contention;
mod defaults;
mod devices;
mod environment;
mod failures;
#[path = "../regions/gpus/foreign.rs"]
mod foreign;
mod gpus;
mod grids;
mod heaps;
mod hints;
#[allow(dead_code)]
#[path = "../../simulator/src/interface.rs"]
mod interface;
mod launches;
mod long_body;
mod machine;
#[path = "../regions/buffers/model.rs"]
mod model;
mod nowait;
mod ordered;
mod proofs;
#[path = "../../simulator/src/random.rs"]
mod random;
mod regions;
#[path = "../regions/slices/routes.rs"]
mod routes;
#[path = "../support/simulator.rs"]
mod simulator;
mod sorts;
mod stacks;
mod stand_in;
mod strides;
mod tracing;
mod transfers;

use std::os::unix::process::CommandExt;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// A process reads its library path only as it starts, so before `main` this one starts over on the simulator.
#[used]
#[unsafe(link_section = ".init_array")]
static START_ON_SIMULATOR: extern "C" fn() = {
    extern "C" fn start() {
        if !simulator::is_in_use() {
            let error = simulator::command().args(std::env::args_os().skip(1)).exec();
            panic!("scripts/simulate.sh does not start: {error}");
        }
    }
    start
};

/// The text of the panic that `work` must end in.
#[track_caller]
fn panic_of<R>(work: impl FnOnce() -> R) -> String {
    attempt(work).err().expect("it should panic")
}

fn attempt<R>(work: impl FnOnce() -> R) -> Result<R, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload| *payload.downcast::<String>().expect("the payload is text"))
}

#[track_caller]
fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in {text:?}");
    }
}
