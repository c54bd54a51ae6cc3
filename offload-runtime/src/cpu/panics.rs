//! Catches a panic of a CPU region together with its location, which only a panic hook is told.

use super::trial;
use crate::model::fault::{Fault, Scene, Unavailable};
use crate::model::request::{Numbering, Site};
use offload_kernels::contract::geometry::Point;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

/// A panic's text, and its `file:line:column` unless it was raised without our hook hearing of it.
pub(crate) struct Caught {
    pub message: String,
    pub location: Option<String>,
    /// The iteration of an inner loop that it has left, by name.
    pub inner: Option<String>,
    unavailable: Option<Box<Unavailable>>,
}

impl Caught {
    /// The failure of the region at `site`, in the iteration `at` if it has one.
    pub fn into_fault(self, site: &Site, numbering: &Numbering, at: Option<Point>) -> Fault {
        self.into_fault_in(site, at.map(|at| numbering.name(at)))
    }

    /// The same, for an iteration with this name.
    pub fn into_fault_in(self, site: &Site, iteration: Option<String>) -> Fault {
        let Self { message, location, inner, unavailable } = self;
        match unavailable {
            Some(unavailable) => unavailable.into_fault(site),
            None => Fault::panicked(site, &message, Scene { location, inner, iteration }),
        }
    }
}

thread_local! {
    /// Where this thread last panicked.
    static LOCATION: Cell<Option<String>> = const { Cell::new(None) };
    /// See [`leave_inner_iteration`].
    static INNER: Cell<Option<String>> = const { Cell::new(None) };
}

/// Notes that the panic which is unwinding has left an inner iteration. The outermost one counts, as on a GPU.
pub(super) fn leave_inner_iteration(name: String) {
    let _ = INNER.try_with(|inner| inner.set(Some(name)));
}

/// Whether our hook exists. It may be the program's own that calls it.
static HOOKED: AtomicBool = AtomicBool::new(false);

/// Our hook owns this, and so tells when the program has replaced and dropped it.
struct Installed;

impl Drop for Installed {
    fn drop(&mut self) {
        HOOKED.store(false, Ordering::Release);
    }
}

/// Runs `work`, and never unwinds. The program's own hook still sees the panic first, so a backtrace shows where it
/// happened, unless it is a trial's.
pub(crate) fn catch(work: &mut dyn FnMut()) -> Result<(), Caught> {
    if !HOOKED.load(Ordering::Acquire) {
        install_hook();
    }
    let _ = LOCATION.try_with(Cell::take);
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
        let [location, inner] = [&LOCATION, &INNER].map(|noted| noted.try_with(Cell::take).ok().flatten());
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        let message = String::from(text.unwrap_or("a panic whose payload is not text"));
        let unavailable = Unavailable::behind(&message).map(Box::new);
        // The payload's destructor is the user's, and may panic too.
        if let Err(second) = panic::catch_unwind(AssertUnwindSafe(|| drop(payload))) {
            std::mem::forget(second);
        }
        Caught { message, location, inner, unavailable }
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
    let (previous, installed) = (panic::take_hook(), Installed);
    HOOKED.store(true, Ordering::Release);
    panic::set_hook(Box::new(move |info| {
        let _owned = &installed;
        let _ = LOCATION.try_with(|location| location.set(info.location().map(ToString::to_string)));
        let _ = INNER.try_with(Cell::take);
        // A panic that ends the process must say why.
        if trial::current().is_none() || cfg!(panic = "abort") {
            previous(info);
        }
    }));
}
