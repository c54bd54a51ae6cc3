//! A thread for each GPU, which sends out held launches that nobody has asked for.
//!
//! It starts with the first launch that is held. Waking it costs as much as a launch, so it looks at short intervals
//! while batches keep coming, and sleeps for good soon after the last. No result and no wait depends on it.

use crate::device::Device;
use crate::model::fork::Owner;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{OnceLock, PoisonError, RwLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// How long a launch is held for a stream that has nothing to do. Waking and launching come on top of that.
const HOLD: Duration = Duration::from_micros(40);
/// The same for a busy stream, on which it could not start anyway.
const HOLD_WHILE_BUSY: Duration = Duration::from_millis(1);
/// The thread stops looking when it has found nothing held so many times.
const QUIET_ROUNDS: u32 = 16;

/// The process is exiting, so the driver is about to shut down. The threads call it only under this lock.
static IS_EXITING: RwLock<bool> = RwLock::new(false);

#[derive(Default)]
pub(super) struct Alarm {
    /// What times are counted from.
    epoch: OnceLock<Instant>,
    /// `None` if the system has refused it.
    thread: OnceLock<Option<Thread>>,
}

/// When a batch's first launch was held, in nanoseconds; or 0.
#[derive(Default)]
pub(super) struct Since(AtomicU64);

impl Since {
    pub fn is_set(&self) -> bool {
        self.get().is_some()
    }

    pub fn clear(&self) {
        self.0.store(0, Relaxed);
    }

    fn get(&self) -> Option<Duration> {
        Some(Duration::from_nanos(self.0.load(Relaxed))).filter(|since| !since.is_zero())
    }
}

impl Device {
    /// Tells whether the thread will see to a batch that is held from now on.
    pub(super) fn set_alarm(&'static self, since: &Since) -> bool {
        let Some(thread) = self.batches.alarm.thread.get_or_init(|| self.start_alarm()) else { return false };
        since.0.store(self.alarm_time().as_nanos() as u64, Relaxed);
        // This is no system call unless the thread is parked.
        thread.unpark();
        true
    }

    /// It is never 0.
    fn alarm_time(&self) -> Duration {
        let now = self.hooks.now();
        now.saturating_duration_since(*self.batches.alarm.epoch.get_or_init(|| now)) + Duration::from_nanos(1)
    }

    #[cold]
    fn start_alarm(&'static self) -> Option<Thread> {
        let builder = thread::Builder::new().name("offload-alarm".into());
        stops_at_exit().then(|| builder.spawn(|| self.keep_watch()).ok())?.map(|handle| handle.thread().clone())
    }

    fn keep_watch(&self) {
        // By default a sleep may last 50 µs longer than was asked.
        #[cfg(target_os = "linux")]
        // SAFETY: the call takes a number of nanoseconds, and affects only this thread.
        unsafe {
            libc::prctl(libc::PR_SET_TIMERSLACK, 1000 as libc::c_ulong)
        };
        let mut quiet_rounds = 0;
        loop {
            let next = match IS_EXITING.read().as_deref() {
                Ok(false) => (0..self.batches.lanes.len()).filter_map(|number| self.end_if_overdue(number)).min(),
                _ => return,
            };
            quiet_rounds = if next.is_some() { 0 } else { quiet_rounds + 1 };
            if quiet_rounds < QUIET_ROUNDS {
                thread::sleep(next.map_or(HOLD, |next| next.saturating_sub(self.alarm_time())));
            } else {
                thread::park();
                quiet_rounds = 0;
            }
        }
    }

    /// If the stream has had launches held, gives the time at which to look again.
    fn end_if_overdue(&self, stream_number: usize) -> Option<Duration> {
        let (since, now) = (self.batches.lanes[stream_number].held_since.get()?, self.alarm_time());
        if now < since + HOLD {
            return Some(since + HOLD);
        }
        let is_busy = |&stream| self.context.query_stream(stream).is_ok_and(|has_ended| !has_ended);
        let may_wait = now < since + HOLD_WHILE_BUSY && self.streams[stream_number].get().is_some_and(is_busy);
        // The query takes long enough for another batch to have started.
        if !may_wait && self.batches.lanes[stream_number].held_since.get() == Some(since) {
            self.end_batch(stream_number);
        }
        Some(now + HOLD)
    }
}

/// Has the threads stop before the driver's own exit handlers run, which are older. Tells whether they will.
fn stops_at_exit() -> bool {
    static OWNER: OnceLock<Option<Owner>> = OnceLock::new();
    extern "C" fn stop() {
        // A forked child has none of the threads, but may have inherited a lock that one of them held.
        if OWNER.get().copied().flatten().is_some_and(Owner::is_this_process) {
            *IS_EXITING.write().unwrap_or_else(PoisonError::into_inner) = true;
        }
    }
    OWNER.get_or_init(|| (crate::model::atexit(stop) == 0).then(Owner::this_process)).is_some()
}
