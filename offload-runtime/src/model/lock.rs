//! Locks that outlive a panic.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No code of the user's runs under the runtime's locks, so a panic never leaves their data half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
