//! Regions as users write them. The same tests run on the CPU, on the interpreter and, unchanged, on a GPU.

mod any_rust;
mod beside_rayon;
mod buffers;
mod captures;
mod concurrency;
mod differential;
mod hoisted_checks;
#[cfg(all(feature = "cuda", target_os = "linux"))]
#[path = "../support/interpreted.rs"]
mod interpreted;
mod language;
mod math_accuracy;
mod memory_spaces;
mod other_crates;
mod panic_messages;
mod printing;
#[cfg(target_os = "linux")]
mod process;
#[path = "../../simulator/src/random.rs"]
mod random;
mod reductions;
mod slices;

/// The message of the panic of `action`.
#[track_caller]
fn panic_of<R>(action: impl FnOnce() -> R) -> String {
    let payload = std::panic::catch_unwind(std::panic::AssertUnwindSafe(action)).err().expect("it should panic");
    let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
    text.expect("a text payload").into()
}
