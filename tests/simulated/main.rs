//! The runtime on the simulated driver, which counts calls, runs streams late and fails on request.
#![cfg(all(feature = "cuda", target_os = "linux"))]

mod buffers;
mod devices;
mod failures;
mod launches;
#[path = "../regions/buffers/model.rs"]
mod model;
mod nowait;
mod regions;
#[path = "../regions/slices/routes.rs"]
mod routes;
mod tracing;
mod transfers;

use std::panic::{AssertUnwindSafe, catch_unwind};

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
