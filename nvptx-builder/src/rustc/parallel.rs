//! Spreads work over the machine's cores.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// LLVM recurses deeply.
const STACK: usize = 64 << 20;
/// Cargo is running other compilers too.
const MOST_THREADS: usize = 8;

/// The results are in the order of the items.
pub fn map<T: Sync, R: Send + Sync>(items: &[T], function: impl Fn(&T) -> R + Sync) -> Result<Vec<R>, String> {
    let (results, next) = (items.iter().map(|_| OnceLock::new()).collect::<Vec<_>>(), AtomicUsize::new(0));
    let work = || {
        while let number = next.fetch_add(1, Ordering::Relaxed)
            && let Some(item) = items.get(number)
        {
            results[number].get_or_init(|| function(item));
        }
    };
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS).min(items.len());
    thread::scope(|scope| {
        (0..threads).try_for_each(|_| thread::Builder::new().stack_size(STACK).spawn_scoped(scope, work).map(drop))
    })
    .map_err(|error| format!("cannot start a thread: {error}"))?;
    Ok(results.into_iter().filter_map(OnceLock::into_inner).collect())
}
