//! The machines of a process. None is ever dropped, so that a stale handle still leads to its machine.
//!
//! A program gets the *default* machine, which the environment variables describe. A test makes machines of its own,
//! and selects one for each of its threads.

use super::{Machine, record, say};
use crate::interface::{Observer, Spec};
use crate::memory::Memory;
use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, Thread};
use std::time::Duration;

/// A program that makes no call for this long is taken to be waiting.
const QUIET: Duration = Duration::from_micros(20);

static ALL: Mutex<Vec<&'static Shared>> = Mutex::new(Vec::new());

static DEFAULT: LazyLock<&'static Shared> = LazyLock::new(|| {
    let spec = Spec::read(std::env::vars_os()).unwrap_or_else(|wrong| {
        // An error from the driver could leave the program running on the CPU.
        say(wrong);
        std::process::exit(2)
    });
    let shared = create(spec, None);
    lock(&shared.machine).record = std::env::var_os(record::VARIABLE).filter(|it| !it.is_empty()).map(Into::into);
    let worker = thread::Builder::new().name("offload-simulator".into()).spawn(|| shared.work_while_host_is_quiet());
    shared.worker.get_or_init(|| worker.expect("a thread can be started").thread().clone());
    shared
});

thread_local! {
    static SELECTED: Cell<Option<&'static Shared>> = const { Cell::new(None) };
}

/// A machine, for use by any thread.
pub(crate) struct Shared {
    pub number: usize,
    /// The machine's own, which needs no lock.
    pub memory: Arc<Memory>,
    machine: Mutex<Machine>,
    /// How many calls have begun.
    calls: AtomicU64,
    /// Only the default machine has one, so that a test's machine does nothing behind its back.
    worker: OnceLock<Thread>,
}

pub(crate) fn create(spec: Spec, observer: Option<Observer>) -> &'static Shared {
    let mut all = lock(&ALL);
    let machine = Machine::new(all.len(), spec, observer);
    let (number, memory, calls, worker) = (machine.number, machine.memory.clone(), AtomicU64::new(0), OnceLock::new());
    let shared = Box::leak(Box::new(Shared { number, memory, machine: Mutex::new(machine), calls, worker }));
    all.push(shared);
    shared
}

pub(crate) fn find(number: usize) -> Option<&'static Shared> {
    lock(&ALL).get(number).copied()
}

/// The machine that gets this thread's calls, of those that need no context.
pub(crate) fn selected() -> &'static Shared {
    SELECTED.get().unwrap_or_else(|| *DEFAULT)
}

/// `None` stands for the default machine. Gives what was selected before.
pub(crate) fn select(machine: Option<&'static Shared>) -> Option<&'static Shared> {
    SELECTED.replace(machine)
}

impl Shared {
    /// Runs a call of the host's.
    pub fn call<R>(&self, call: impl FnOnce(&mut Machine) -> R) -> R {
        self.calls.fetch_add(1, Relaxed);
        let result = call(&mut lock(&self.machine));
        self.worker.get().inspect(|worker| worker.unpark());
        result
    }

    /// A host that polls pinned memory makes no call, and a GPU gets on with its work all the same. While calls keep
    /// coming this holds back, so that work stays late.
    fn work_while_host_is_quiet(&self) {
        loop {
            let calls = self.calls.load(Relaxed);
            thread::sleep(QUIET);
            while self.calls.load(Relaxed) == calls {
                if !lock(&self.machine).advance_any() {
                    thread::park();
                }
            }
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
