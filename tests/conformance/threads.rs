//! Several host threads may offload at once.

use offload::{Buffer, offload};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Barrier, Mutex};
use std::thread;

#[offload]
fn fill_row(id: usize, row: &mut [usize]) {
    #[target(map(tofrom: row))]
    for i in 0..row.len() {
        row[i] += 100 * id + i;
    }
}

// The fault: threads see each other's arguments, or overwrite adjacent rows.
// After OpenMP_VV 4.5 test_target_firstprivate.
#[test]
fn adjacent_rows_from_eight_threads() {
    let mut table = [1; 80];
    let start = &Barrier::new(8);
    thread::scope(|scope| {
        for (id, row) in table.chunks_mut(10).enumerate() {
            scope.spawn(move || {
                start.wait();
                fill_row(id, row);
            });
        }
    });
    assert!(table.into_iter().eq((0..80).map(|at| 1 + 100 * (at / 10) + at % 10)));
}

#[offload]
fn total_of_own_array(id: usize) -> usize {
    let mut own: [usize; 128] = [id; 128];
    #[target(map(tofrom: own))]
    for i in 0..128 {
        own[i] += i;
    }
    own.iter().sum()
}

// The fault: a race in the runtime's set-up or allocator.
// After llvm-project offloading/parallel_offloading_map.cpp.
#[test]
fn sixty_four_threads_map_their_own_arrays() {
    let workers: Vec<_> = (0..64).map(|id| thread::spawn(move || total_of_own_array(id))).collect();
    for (id, worker) in workers.into_iter().enumerate() {
        assert_eq!(worker.join().unwrap(), 8128 + 128 * id);
    }
}

#[offload]
fn count_into(n: u32, slot: &mut i32) {
    #[target(reduction(+: *slot))]
    for _ in 0..n {
        *slot += 1;
    }
}

// The fault: concurrent reductions share scratch space, so some results come back as zero.
// After llvm/llvm-project #70249.
#[test]
fn concurrent_reductions_into_neighbouring_slots() {
    for n in [4, 4096].repeat(10) {
        let mut slots = [0; 4];
        let start = &Barrier::new(4);
        thread::scope(|scope| {
            for slot in &mut slots {
                scope.spawn(move || {
                    start.wait();
                    count_into(n, slot);
                });
            }
        });
        assert_eq!(slots, [n as i32; 4]);
    }
}

#[offload]
fn tick(times: u32, counter: &mut Buffer<AtomicU32>) {
    #[target(atomic(counter))]
    for _ in 0..times {
        counter[0].fetch_add(1, Ordering::Relaxed);
    }
}

// The fault: one thread's copy back erases another thread's updates to a shared atomic.
// After llvm/llvm-project #54216.
// A region borrows its atomics exclusively, so the threads take turns through a lock.
#[test]
fn one_atomic_counter_shared_by_threads() {
    let counter = Mutex::new(Buffer::from(vec![AtomicU32::new(0)]));
    let start = Barrier::new(8);
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                start.wait();
                for _ in 0..32 {
                    tick(128, &mut counter.lock().unwrap());
                }
            });
        }
    });
    assert_eq!(counter.into_inner().unwrap()[0].load(Ordering::Relaxed), 32_768);
}
