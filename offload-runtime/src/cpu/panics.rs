//! Catches a panic of a CPU region together with its location, which only a panic hook is told.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

/// A panic's text, and its `file:line:column` unless the program has replaced the hook.
pub(super) struct Caught {
    pub message: String,
    pub location: Option<String>,
}

thread_local! {
    /// Where this thread last panicked.
    static LOCATION: Cell<Option<String>> = const { Cell::new(None) };
}

static HOOKED: AtomicBool = AtomicBool::new(false);

/// Runs `work`. The program's own hook still sees the panic first, so a backtrace shows where it happened.
pub(super) fn catch(work: &mut dyn FnMut()) -> Result<(), Caught> {
    if !HOOKED.load(Ordering::Acquire) {
        install_hook();
    }
    let _ = LOCATION.try_with(Cell::take);
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
        let location = LOCATION.try_with(Cell::take).ok().flatten();
        if location.is_none() {
            HOOKED.store(false, Ordering::Relaxed);
        }
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Caught { message: text.unwrap_or("a panic whose payload is not text").into(), location }
    })
}

#[cold]
fn install_hook() {
    static INSTALLING: Mutex<()> = Mutex::new(());
    let _alone = INSTALLING.lock().unwrap_or_else(PoisonError::into_inner);
    // The hook cannot be changed by a thread that is unwinding.
    if HOOKED.load(Ordering::Relaxed) || std::thread::panicking() {
        return;
    }
    let previous = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        let _ = LOCATION.try_with(|location| location.set(info.location().map(ToString::to_string)));
        previous(info);
    }));
    HOOKED.store(true, Ordering::Release);
}
