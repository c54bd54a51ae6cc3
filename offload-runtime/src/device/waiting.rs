//! How a host thread waits: it spins, then yields, then sleeps.

use super::Device;
use std::cell::Cell;
use std::time::{Duration, Instant};
use std::{hint, thread};

/// A waiter spins this long, which covers a small region, before it lets other threads run.
const SPIN: Duration = Duration::from_micros(25);
/// After this long, the lateness of a short sleep no longer matters.
const YIELD: Duration = Duration::from_millis(25);
const NAP: Duration = Duration::from_micros(50);
/// How often a waiter asks the driver, since a kernel that has crashed never raises its flag.
const CHECK_INTERVAL: Duration = Duration::from_millis(1);
/// The first time comes sooner, because under WSL 2 the driver may hold a launch back until it is asked.
const FIRST_CHECK: Duration = Duration::from_micros(100);
/// A yield that takes so long has let another thread run.
const SLOW_YIELD: Duration = Duration::from_micros(10);
/// The waits for which a thread then does not spin.
const POLITE_WAITS: u32 = 16;

thread_local! {
    /// Where threads outnumber cores, one that spins keeps another from launching its region.
    static POLITE_WAITS_LEFT: Cell<u32> = const { Cell::new(0) };
}

impl Device {
    /// Calls `poll` until it has an answer. Its argument says that it is time to ask the driver.
    pub fn spin<T>(&self, mut poll: impl FnMut(bool) -> Option<T>) -> T {
        if let Some(answer) = poll(false) {
            return answer;
        }
        let (start, mut next_check) = (Instant::now(), FIRST_CHECK);
        let spin = POLITE_WAITS_LEFT.get().checked_sub(1).map_or(SPIN, |left| {
            POLITE_WAITS_LEFT.set(left);
            Duration::ZERO
        });
        loop {
            let waited = start.elapsed();
            let check = waited >= next_check;
            if let Some(answer) = poll(check) {
                return answer;
            }
            if check {
                next_check = waited + CHECK_INTERVAL;
            }
            self.hooks.while_spinning();
            match waited {
                _ if waited < spin => hint::spin_loop(),
                _ if waited < YIELD => give_way(),
                _ => thread::sleep(NAP),
            }
        }
    }
}

/// Yields, and notes whether another thread wanted the core.
#[inline(never)]
fn give_way() {
    let start = Instant::now();
    thread::yield_now();
    if start.elapsed() >= SLOW_YIELD {
        POLITE_WAITS_LEFT.set(POLITE_WAITS);
    }
}
