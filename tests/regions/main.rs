//! Regions as users write them. The same tests run on the CPU, on the interpreter and, unchanged, on a GPU.

// `teams::agrees` takes a step for each token.
#![recursion_limit = "2048"]

mod any_elements;
mod any_rust;
mod beside_rayon;
mod buffers;
mod captures;
mod concurrency;
mod conditions;
mod contention;
mod differential;
mod expressions;
mod gpus;
mod guesses;
mod heap;
mod hoisted_checks;
mod inner_loops;
#[cfg(all(feature = "cuda", target_os = "linux"))]
#[path = "../support/interpreted.rs"]
mod interpreted;
mod language;
mod large_locals;
mod many_writes;
mod math_accuracy;
mod memory_spaces;
mod ordered;
mod other_crates;
mod panic_messages;
#[path = "../support/panic_of.rs"]
mod panic_of;
mod printing;
#[cfg(target_os = "linux")]
mod process;
mod proofs;
#[path = "../../simulator/src/random.rs"]
mod random;
mod reductions;
mod slices;
mod sorts;
mod teams;
mod wide_moves;
mod workarounds;

use panic_of::panic_of;
