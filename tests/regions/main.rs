//! Regions as users write them. The same tests run on the CPU and, unchanged, on a GPU.

mod any_rust;
mod buffers;
mod captures;
mod concurrency;
mod differential;
mod hoisted_checks;
mod language;
mod math_accuracy;
mod other_crates;
mod panic_messages;
mod printing;
mod reductions;
mod slices;
