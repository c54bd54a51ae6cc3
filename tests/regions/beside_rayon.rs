//! Regions on the CPU, in programs that use rayon themselves. `if(false)` keeps them there on every machine.

use offload::offload;
use rayon::ThreadPoolBuilder;
use rayon::prelude::*;
use std::cell::Cell;
use std::collections::HashSet;
use std::sync::{Barrier, Condvar, Mutex, OnceLock, mpsc};
use std::thread;
use std::time::Duration;

fn scramble(i: usize) -> u64 {
    (0..200).fold(i as u64, |value, k| value.wrapping_mul(6364136223846793005).rotate_left(k))
}

/// Defines `fill`, which calls `visit` in each iteration.
///
/// A loop that was quick the last time starts on its caller alone. So a test that waits for helpers defines its own.
macro_rules! define_fill {
    () => {
        #[offload]
        fn fill(y: &mut [u64], visit: &(impl Fn() + Sync)) {
            #[target(if(false))]
            for i in 0..y.len() {
                if !offload::on_gpu() {
                    visit();
                }
                y[i] = scramble(i);
            }
        }
    };
}
define_fill!();

fn is_filled(y: &[u64]) -> bool {
    y.iter().enumerate().all(|(i, &value)| value == scramble(i))
}

/// Runs `test` in a pool of its own, and fails if it hangs.
fn in_pool(threads: usize, test: impl FnOnce() + Send + 'static) {
    let (sender, receiver) = mpsc::channel();
    let pool = ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    thread::spawn(move || {
        pool.install(test);
        sender.send(())
    });
    receiver.recv_timeout(Duration::from_secs(300)).expect("the test neither hangs nor panics");
}

#[test]
fn a_region_under_a_lock_runs_no_job_that_wants_it() {
    in_pool(8, || {
        let tiles = [(); 4].map(|()| Mutex::new(vec![0; 200]));
        for _ in 0..50 {
            (0..24).into_par_iter().for_each(|k| fill(&mut tiles[k % 4].lock().unwrap(), &|| ()));
        }
        assert!(tiles.iter().all(|tile| is_filled(&tile.lock().unwrap())));
    });
}

#[test]
fn a_region_ends_while_all_other_threads_wait_for_it() {
    in_pool(4, || {
        let (table, everyone) = (OnceLock::new(), Barrier::new(4));
        let make = || {
            let mut table = vec![0; 5000];
            fill(&mut table, &|| ());
            table
        };
        rayon::broadcast(|_| {
            everyone.wait();
            assert!(is_filled(table.get_or_init(make)));
        });
    });
}

#[test]
fn every_idle_thread_of_the_callers_pool_helps() {
    define_fill!();
    in_pool(5, || {
        let (seen, arrived) = (Mutex::new(HashSet::new()), Condvar::new());
        let wait_for_all = || {
            let mut seen = seen.lock().unwrap();
            seen.insert(rayon::current_thread_index().expect("it is one of the pool's"));
            arrived.notify_all();
            drop(arrived.wait_while(seen, |seen| seen.len() < 5));
        };
        let mut y = vec![0; 1000];
        fill(&mut y, &wait_for_all);
        assert!(is_filled(&y));
    });
}

#[test]
fn an_iteration_may_use_rayon_and_other_regions() {
    in_pool(3, || {
        let inner = || {
            let mut y = [0; 50];
            fill(&mut y, &|| ());
            assert!(is_filled(&y));
        };
        let mut y = vec![0; 60];
        fill(&mut y, &|| _ = rayon::join(inner, inner));
        assert!(is_filled(&y));
    });
}

#[test]
fn no_iteration_starts_inside_one_that_waits_for_rayon() {
    define_fill!();
    thread_local!(static IS_INSIDE: Cell<bool> = const { Cell::new(false) });
    in_pool(3, || {
        // With one thread kept busy, one invitation stays in the queue for the other helper to find.
        let (sender, receiver) = mpsc::sync_channel(0);
        rayon::spawn(move || while receiver.recv().is_ok() {});
        sender.send(()).unwrap();
        let (caller, has_waited) = (thread::current().id(), OnceLock::new());
        let visit = || {
            if thread::current().id() == caller {
                has_waited.wait();
                return;
            }
            let was_inside = IS_INSIDE.replace(true);
            rayon::yield_now();
            IS_INSIDE.set(was_inside);
            has_waited.get_or_init(|| ());
            assert!(!was_inside);
        };
        let mut y = vec![0; 100];
        fill(&mut y, &visit);
        assert!(is_filled(&y));
    });
}
