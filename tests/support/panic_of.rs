//! Catches a panic.

/// The message of the panic of `action`.
#[track_caller]
pub fn panic_of<R>(action: impl FnOnce() -> R) -> String {
    let payload = std::panic::catch_unwind(std::panic::AssertUnwindSafe(action)).err().expect("it should panic");
    let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
    text.expect("a text payload").into()
}
