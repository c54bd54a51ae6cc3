//! Behaviours from public OpenMP test suites and from other GPU compilers' bug reports, restated for this language.
//!
//! Each test's comment names the kind of fault that it guards against, and its source if it has one. `OpenMP_VV` is
//! OpenMP-Validation-and-Verification/OpenMP_VV, and llvm-project paths are under `offload/test`.

mod atomics;
mod codegen;
mod data;
#[cfg(all(feature = "cuda", target_os = "linux"))]
#[path = "../support/interpreted.rs"]
mod interpreted;
mod loops;
mod maps;
mod math;
mod nowait;
mod ownership;
mod panics;
mod races;
mod reads;
mod reductions;
mod threads;
