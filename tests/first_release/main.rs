//! Programs that were written for release 0.1.0 must keep working.
//!
//! `checksums` lists that release's examples and conformance tests, and `.ci/run` checks that none has changed. Most
//! still stand where they stood, and run there. Before you change one, copy it here, and mend its path in that list.
//! `mpi.rs` is built by the package in `examples/mpi`.

mod first_loop;
#[cfg(all(feature = "cuda", target_os = "linux"))]
#[path = "../support/interpreted.rs"]
mod interpreted;
#[expect(dead_code, reason = "its test solves a smaller problem than its `main`")]
mod stencil;
