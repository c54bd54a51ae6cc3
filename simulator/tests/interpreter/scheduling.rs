//! The order of threads and blocks, and their progress.

use crate::{Test, kernel};
use offload_simulator::interpreter::{self, Launch, Module, Reason};
use offload_simulator::memory::{Memory, Owner};
use std::sync::atomic::{AtomicU32, Ordering};

#[test]
fn the_seed_alone_decides_the_order() {
    let test = kernel("atom.add.u32 %r0, [%out+1020], 1; st.u32 [%mine], %r0;").grid(1, 100);
    assert_eq!(test.results(1), test.results(1));
    assert_ne!(test.results(1), test.results(2));
}

#[test]
fn threads_interleave_between_any_two_instructions() {
    let test = kernel("ld.volatile.u32 %r0, [%out]; add.u32 %r0, %r0, 1; st.volatile.u32 [%out], %r0;").grid(16, 256);
    assert!(test.results(0)[0] < 16 * 256, "no update was lost");
}

#[test]
fn a_barrier_of_the_grid_needs_all_blocks_resident() {
    for pause in ["", "nanosleep.u32 100;"] {
        let body = format!(
            "red.add.u32 [%out], 1; wait: {pause} ld.volatile.u32 %r0, [%out]; setp.lt.u32 %p0, %r0, 10; @%p0 bra wait;"
        );
        let test = kernel(&body).grid(5, 2);
        Test { resident_blocks: 5, ..test }.gives([10]);
        Test { resident_blocks: 4, ..test }.stops(Reason::Deadlock);
    }
}

#[test]
fn a_lock_that_is_never_released_is_a_deadlock() {
    kernel("spin: atom.exch.b32 %r0, [%out], 1; setp.ne.u32 %p0, %r0, 0; @%p0 bra spin;")
        .grid(1, 3)
        .stops(Reason::Deadlock);
}

#[test]
fn a_long_wait_that_gives_up_is_no_deadlock() {
    let body = "mov.u32 %r1, 0;
        wait: ld.volatile.u32 %r0, [%out]; add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 200000; @%p0 bra wait;
        st.u32 [%out], %r1;";
    kernel(body).gives([200_000]);
}

#[test]
fn a_kernel_and_the_host_see_each_others_flags() {
    let memory = Memory::default();
    let input = memory.allocate(Owner::Host, 4).unwrap();
    // SAFETY: it is aligned and outlives the reference, and the interpreter accesses it atomically.
    let flag = unsafe { AtomicU32::from_ptr(std::ptr::with_exposed_provenance_mut(input as usize)) };
    let body = "st.volatile.u32 [%in], 1; wait: ld.volatile.u32 %r0, [%in]; setp.eq.u32 %p0, %r0, 1; @%p0 bra wait; st.u32 [%out], %r0;";
    std::thread::scope(|scope| {
        let launch = scope.spawn(|| Test { input, ..kernel(body) }.run_in(&memory, 0));
        while flag.load(Ordering::Acquire) != 1 && !launch.is_finished() {
            std::thread::yield_now();
        }
        // Long enough for the spin to be taken for a deadlock, if it could be.
        std::thread::sleep(std::time::Duration::from_millis(50));
        flag.store(2, Ordering::Release);
        assert_eq!(launch.join().unwrap().unwrap().0[0], 2);
    });
}

#[test]
fn instructions_are_counted() {
    let count = |body| kernel(body).grid(3, 5).run_in(&Memory::default(), 0).unwrap().1.instructions;
    let looping = "mov.u32 %r0, 0; again: add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, 5000; @%p0 bra again;";
    assert_eq!(count(looping) - count(""), 15 * (1 + 3 * 5000));
}

#[test]
fn each_point_of_three_dimensions_gets_one_thread() {
    let mut body = String::from("mov.u32 %r0, 0;");
    for (index, size) in [("ctaid", "nctaid"), ("tid", "ntid")] {
        for axis in ["z", "y", "x"] {
            body +=
                &format!("mov.u32 %r1, %{size}.{axis}; mov.u32 %r2, %{index}.{axis}; mad.lo.u32 %r0, %r0, %r1, %r2;");
        }
    }
    body += "cvt.u64.u32 %d0, %r0; add.u64 %d0, %d0, %out; st.u8 [%d0], 1;";
    let (memory, module) = (Memory::default(), Module::parse(&kernel(&body).text()).unwrap());
    let out = memory.allocate(Owner::Gpu(0), 24 * 30).unwrap();
    let launch = Launch {
        kernel: &module.kernel("test").unwrap(),
        globals: &module.load(&memory, 0).unwrap(),
        grid: [2, 3, 4],
        block: [5, 2, 3],
        shared_bytes: 0,
        stack_bytes: 0,
        parameters: &[out, 0].map(u64::to_le_bytes).concat(),
        resident_blocks: 3,
        seed: 0,
    };
    interpreter::run(&launch, &memory).unwrap();
    let mut bytes = [0; 24 * 30];
    memory.read(out, &mut bytes).unwrap();
    assert_eq!(bytes, [1; 24 * 30]);

    for wrong in [
        Launch { grid: [2, 0, 4], ..launch },
        Launch { block: [5, 5, 41], ..launch },
        Launch { parameters: &[], ..launch },
    ] {
        assert_eq!(interpreter::run(&wrong, &memory).unwrap_err().reason, Reason::InvalidLaunch);
    }
}
