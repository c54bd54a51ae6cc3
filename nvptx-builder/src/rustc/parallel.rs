//! Spreads work over the cores that cargo's other jobs leave free.

use super::process;
use jobserver::Client;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, mpsc};
use std::{io, panic, thread};

/// LLVM recurses deeply.
const STACK: usize = 64 << 20;
/// Each thread has its own LLVM context, and so its own copy of the code that it compiles.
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
    let extra = threads.saturating_sub(1);
    let jobserver = process::jobserver().cloned().map_or_else(|| Client::new(extra), Ok);
    (jobserver.and_then(|jobserver| share(jobserver, extra, &work)))
        .map_err(|error| format!("cannot start a thread: {error}"))?;
    Ok(results.into_iter().filter_map(OnceLock::into_inner).collect())
}

/// Runs `work` on one thread, for which this process has a token already, and on as many of `extra` more as get a
/// token before that one has finished.
fn share(jobserver: Client, extra: usize, work: &(impl Fn() + Sync)) -> io::Result<()> {
    // Each extra thread receives one message: a token, or `None` if it is not needed.
    let (sender, receiver) = mpsc::channel();
    let (grant, receiver) = (sender.clone(), Mutex::new(receiver));
    let requests = jobserver.into_helper_thread(move |token| drop(grant.send(token.ok())))?;
    let work_with_token = || {
        let message = receiver.lock().expect("no thread panics with the lock").recv();
        if let Ok(Some(_token)) = message {
            work();
        }
    };
    thread::scope(|scope| {
        let thread = || thread::Builder::new().stack_size(STACK);
        let first = thread().spawn_scoped(scope, work)?;
        // The first thread does the share of any that cannot be started.
        let waiting = (0..extra).take_while(|_| thread().spawn_scoped(scope, work_with_token).is_ok()).count();
        (0..waiting).for_each(|_| requests.request_token());
        let outcome = first.join();
        (0..waiting).for_each(|_| drop(sender.send(None)));
        outcome.map_err(|payload| panic::resume_unwind(payload))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Barrier;

    #[test]
    fn a_thread_runs_for_each_token_and_gives_it_back() {
        for tokens in [0, 2] {
            let (jobserver, runs, all) = (Client::new(tokens).unwrap(), AtomicUsize::new(0), Barrier::new(tokens + 1));
            let work = || {
                // A token that is given back may still reach a thread that waits.
                if runs.fetch_add(1, Ordering::Relaxed) <= tokens {
                    all.wait();
                    assert_eq!(jobserver.available().unwrap(), 0);
                    all.wait();
                }
            };
            share(jobserver.clone(), 4, &work).unwrap();
            assert!(tokens > 0 || runs.into_inner() == 1);
            assert_eq!(jobserver.available().unwrap(), tokens);
        }
    }
}
