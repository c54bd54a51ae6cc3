//! Regions as users write them. The same tests run on the CPU and, unchanged, on a GPU.

mod captures;
mod differential;
mod language;
mod reductions;
mod math_accuracy;
mod hoisted_checks;
mod any_rust;
mod other_crates;
mod panic_messages;
mod printing;
mod buffers;
mod concurrency;
