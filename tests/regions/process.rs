//! What concerns a whole process: its panic hook, `fork` and its exit. Each test runs in one of its own.

use crate::panic_of;
use offload::{Buffer, ErrorKind, gpu_count, offload};
use std::os::unix::process::parent_id;
use std::panic::{self, AssertUnwindSafe, catch_unwind, resume_unwind};
use std::process::{self, Command};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Barrier, Mutex};
use std::time::Duration;
use std::{env, fs, thread};

/// Runs the calling test again, alone, where this calls `test`. That must succeed. Gives what it wrote to standard
/// error, except in that process.
fn alone(test: impl FnOnce()) -> Option<String> {
    const MARK: &str = "OFFLOAD_TEST_IS_ALONE";
    if env::var_os(MARK).is_some() {
        test();
        return None;
    }
    let mut command = Command::new(env::current_exe().unwrap());
    let output =
        command.args(["--exact", "--nocapture", thread::current().name().unwrap()]).env(MARK, "1").output().unwrap();
    let [report, errors] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    assert!(output.status.success() && report.contains("running 1 test"), "{}\n{report}\n{errors}", output.status);
    Some(errors)
}

#[offload]
fn add_indices(offload: bool, y: &mut [u64]) {
    #[target(if(offload))]
    for i in 0..y.len() {
        y[i] += i as u64;
    }
}

#[offload]
fn start_doubling(teams: i32, y: &mut Buffer<u64>) {
    #[target(nowait, num_teams(teams))]
    for i in 0..y.len() {
        y[i] *= 2;
    }
}

#[offload]
fn on_the_cpu(body: fn()) {
    #[target(if(false))]
    for _ in 0..1 {
        if !offload::on_gpu() {
            body();
        }
    }
}

#[test]
fn resumed_panics_add_no_hooks() {
    alone(|| {
        // Each hook in front of this one would be a frame on the stack.
        static DEPTH: AtomicUsize = AtomicUsize::new(0);
        panic::set_hook(Box::new(|info| DEPTH.store((&raw const info).addr(), Relaxed)));
        let depth_after = |count| {
            (0..count).for_each(|_| _ = panic_of(|| on_the_cpu(|| resume_unwind(Box::new("cancelled")))));
            assert!(catch_unwind(|| panic!("plain")).is_err());
            DEPTH.load(Relaxed)
        };
        let depths = [2, 100].map(depth_after);
        drop(panic::take_hook());
        assert_eq!(depths[0], depths[1]);
        assert!(panic_of(|| on_the_cpu(|| panic!("after the hook was replaced"))).contains("\n  at tests/"));
    });
}

#[test]
fn a_refused_nowait_region_panics_at_its_own_line() {
    alone(|| {
        let file = Arc::new(Mutex::new(String::new()));
        let noted = file.clone();
        panic::set_hook(Box::new(move |info| *noted.lock().unwrap() = info.location().unwrap().file().into()));
        let text = panic_of(|| start_doubling(0, &mut Buffer::filled(0, 4)));
        drop(panic::take_hook());
        assert_eq!((text.contains("num_teams(0)"), file.lock().unwrap().as_str()), (true, file!()));
    });
}

unsafe extern "C" {
    fn fork() -> i32;
    fn waitpid(child: i32, status: *mut i32, options: i32) -> i32;
    safe fn alarm(seconds: u32) -> u32;
    safe fn _exit(status: i32) -> !;
    safe fn atexit(handler: extern "C" fn()) -> i32;
}

#[test]
fn a_forked_child_has_the_cpu_and_is_refused_the_gpu() {
    alone(|| {
        let run = |offload| {
            let mut y = vec![1; 20_000];
            add_indices(offload, &mut y);
            assert!(y.into_iter().eq(1..=20_000));
        };
        run(false);
        run(true);
        let mut pending = Buffer::filled(3, 100);
        start_doubling(1, &mut pending);
        let gpus = offload::gpus().unwrap_or_default();
        let child = || {
            run(false);
            offload::release_memory();
            if gpu_count() == 0 {
                return run(true);
            }
            assert!(panic_of(|| run(true)).contains("`fork`"));
            assert!(panic_of(|| pending[0]).contains("`fork`"));
            for error in [offload::gpus().err(), gpus[0].free_memory().err(), pending.upload().err()] {
                assert!(error.is_some_and(|it| it.kind() == ErrorKind::NoGpu && it.to_string().contains("`fork`")));
            }
            // SAFETY: it has no elements.
            let borrow = || unsafe { Buffer::<u8>::borrow_from_gpu(null_mut(), 0, null_mut(), |_| ()) };
            assert!(panic_of(borrow).contains("`fork`"));
        };
        let mut status = -1;
        // SAFETY: no other thread of this process holds a lock that the child needs, and the child does not return.
        unsafe {
            match fork() {
                0 => {
                    alarm(120);
                    _exit(catch_unwind(AssertUnwindSafe(child)).is_err().into())
                }
                id => waitpid(id, &mut status, 0),
            }
        };
        assert_eq!((status, pending[0]), (0, 6));
    });
}

#[test]
fn a_forked_child_leaves_the_profile_alone() {
    let path = |id| format!("{}/profile of {id}.json", env::temp_dir().display());
    let has_ended = alone(|| {
        let mut status = -1;
        // SAFETY: no other thread of this process reads the environment, or holds a lock that the child needs.
        unsafe {
            env::set_var("OFFLOAD_PROFILE", path(parent_id()));
            add_indices(false, &mut [0]);
            match fork() {
                0 => {
                    add_indices(false, &mut [0]);
                    process::exit(0)
                }
                id => waitpid(id, &mut status, 0),
            }
        };
        assert_eq!(status, 0);
    });
    if has_ended.is_some() {
        let text = fs::read_to_string(path(process::id())).unwrap();
        fs::remove_file(path(process::id())).unwrap();
        let events: Vec<serde_json::Value> = serde_json::from_str(&text).unwrap();
        assert_eq!(events.iter().filter(|event| event["ph"] == "X").count(), 1, "{text}");
    }
}

#[test]
fn a_process_may_fork_and_exit_while_regions_are_held_back() {
    let errors = alone(|| {
        let mut y = Buffer::filled(0, 1);
        (0..600).for_each(|_| start_doubling(1, &mut y));
        let mut status = -1;
        // SAFETY: the child only runs the exit handlers.
        unsafe {
            match fork() {
                0 => {
                    alarm(120);
                    process::exit(0)
                }
                id => waitpid(id, &mut status, 0),
            }
        };
        (0..100).for_each(|_| start_doubling(1, &mut y));
        process::exit((status != 0).into());
    });
    assert_eq!(errors.unwrap_or_default(), "");
}

#[test]
fn threads_that_run_regions_while_the_process_exits_say_nothing() {
    let errors = alone(|| {
        extern "C" fn linger() {
            thread::sleep(Duration::from_millis(300));
        }
        // Handlers run in reverse, so this one runs after the driver's.
        atexit(linger);
        static STARTED: Barrier = Barrier::new(4);
        for _ in 0..3 {
            thread::spawn(|| {
                let mut y = Buffer::filled(0, 8);
                start_doubling(1, &mut y);
                STARTED.wait();
                loop {
                    start_doubling(1, &mut y);
                    assert_eq!(y.read(..1), [0]);
                }
            });
        }
        STARTED.wait();
        process::exit(0);
    });
    assert_eq!(errors.unwrap_or_default(), "");
}
