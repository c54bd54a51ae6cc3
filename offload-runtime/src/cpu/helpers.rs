//! Lets rayon's threads help the calling thread with a region, without ever making it wait for them to start.
//!
//! Rayon's own waits run the program's other jobs, which may want a lock that the caller holds. And its threads may
//! all be blocked until this very region ends. So the caller does the work itself, and only *invites* helpers: an
//! invitation is a rayon job that joins whatever work its inviter is sharing when it gets to run, if any. In the end
//! the caller waits only for those that have joined.

use super::trial::{self, InTrial, Trial};
use crate::model::fork::Owner;
use crate::model::lock;
use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Condvar, LazyLock, Mutex};
use std::thread;
use std::time::{Duration, Instant};

/// Each thread that joins invites this many more, so that no one thread spends long waking the others.
const INVITATIONS_EACH: usize = 2;
/// How long the caller yields for the last helpers before it sleeps, since being woken takes about as long.
const YIELD: Duration = Duration::from_micros(100);

thread_local! {
    /// One for each thread and not for each region, so that a busy pool's queue does not fill with old invitations.
    static BOARD: Arc<Board> = Arc::default();
    /// Whether the thread is in a job's work, as its inviter or as a helper.
    static IS_WORKING: Cell<bool> = const { Cell::new(false) };
}

/// Where one thread shows its helpers what it is sharing.
#[derive(Default)]
struct Board {
    state: Mutex<State>,
    /// Signalled when the last helper leaves a job.
    left: Condvar,
}

#[derive(Default)]
struct State {
    /// What helpers may join. [`share`] withdraws it at the latest, and sees its helpers leave, before the job ends.
    job: Option<&'static Job<'static>>,
    /// The invitations that are queued or running.
    invited: usize,
}

struct Job<'a> {
    work: &'a (dyn Fn() + Sync),
    most_helpers: usize,
    trial: Option<Trial>,
    /// How many helpers are running `work`. It changes only under the board's lock.
    helpers: AtomicUsize,
}

/// Calls `work` on this thread, and at the same time on up to `most_helpers` of rayon's threads, as they come free.
///
/// `work` must not panic on a helper, and must return only when nothing is left for another call to begin.
pub(super) fn share(most_helpers: usize, work: &(dyn Fn() + Sync)) {
    // After a fork the pool has no threads, and one of them may have left its locks held.
    static POOL: LazyLock<Owner> = LazyLock::new(Owner::this_process);
    let trial = trial::current();
    if most_helpers == 0 || trial == Some(Trial::Alone) || !POOL.is_this_process() {
        return work();
    }
    let board = BOARD.try_with(Arc::clone).unwrap_or_default();
    let job = Job { work, most_helpers, trial, helpers: AtomicUsize::new(0) };
    // SAFETY: helpers reach the job only through the board, and `Sharing` drops before `job` does, also on a panic.
    // It takes the job off the board, and waits for the helpers that have joined.
    let shown = unsafe { std::mem::transmute::<&Job<'_>, &'static Job<'static>>(&job) };
    let outer = lock(&board.state).job.replace(shown);
    let _sharing = Sharing { board: &board, job: &job, outer, was_working: IS_WORKING.replace(true) };
    board.invite(most_helpers);
    work();
}

/// A job that is on its board.
struct Sharing<'a> {
    board: &'a Board,
    job: &'a Job<'a>,
    /// The job that was on the board before, if this region has started in an iteration of another.
    outer: Option<&'static Job<'static>>,
    was_working: bool,
}

impl Drop for Sharing<'_> {
    fn drop(&mut self) {
        lock(&self.board.state).job = self.outer;
        IS_WORKING.set(self.was_working);
        let (start, is_helped) = (Instant::now(), || self.job.helpers.load(Acquire) > 0);
        while is_helped() && start.elapsed() < YIELD {
            thread::yield_now();
        }
        // Taking the lock in any case waits for the last helper to be done with the count too.
        drop(self.board.left.wait_while(lock(&self.board.state), |_| is_helped()));
    }
}

impl Board {
    fn invite(self: &Arc<Self>, most_helpers: usize) {
        let count = {
            let invited = &mut lock(&self.state).invited;
            let count = most_helpers.saturating_sub(*invited).min(INVITATIONS_EACH);
            *invited += count;
            count
        };
        for board in std::iter::repeat_n(self, count).cloned() {
            rayon::spawn(move || board.help());
        }
    }

    fn help(self: Arc<Self>) {
        let mut state = lock(&self.state);
        // A thread gets here from inside an iteration that waits for rayon. Another iteration must not start there, as
        // it may want a lock that the first one holds.
        if let Some(job) = state.job.filter(|_| !IS_WORKING.get()) {
            job.helpers.fetch_add(1, Relaxed);
            drop(state);
            self.invite(job.most_helpers);
            let _inherited = InTrial::set(job.trial);
            IS_WORKING.set(true);
            (job.work)();
            IS_WORKING.set(false);
            state = lock(&self.state);
            // Nothing is left to begin. More helpers would only invite each other until the inviter's last chunk ends.
            state.job.take_if(|shown| std::ptr::eq(*shown, job));
            if job.helpers.fetch_sub(1, Release) == 1 {
                self.left.notify_one();
            }
        }
        state.invited -= 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_helper_joins_once_one_has_run_out_of_work() {
        let calls = AtomicUsize::new(0);
        rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap().install(|| {
            let inviter = thread::current().id();
            share(3, &|| {
                calls.fetch_add(1, Relaxed);
                if thread::current().id() == inviter {
                    thread::sleep(Duration::from_millis(300));
                }
            });
        });
        let calls = calls.into_inner();
        assert!((1..=4).contains(&calls), "{calls} calls");
    }
}
