#[path = "../../../../simulator/src/random.rs"]
mod random;

use super::*;
use crate::driver::Error;
use crate::model::address::HostAddress;
use random::Random;
use std::alloc::{self, Layout};

type Pool = super::Pool<HostAddress>;
type Lease = super::Lease<HostAddress>;

/// Takes its allocations from the host's heap, so that valgrind sees a leak, a double free or a use after one.
struct Stub {
    capacity: usize,
    live: Mutex<BTreeMap<HostAddress, usize>>,
    allocations: Mutex<usize>,
}

impl Stub {
    fn new(capacity: usize) -> Self {
        Self { capacity, live: Mutex::default(), allocations: Mutex::default() }
    }

    fn used(&self) -> usize {
        lock(&self.live).values().sum()
    }
}

impl Source<HostAddress> for Stub {
    fn allocate(&self, bytes: usize) -> Result<HostAddress> {
        if self.used() + bytes > self.capacity {
            return Err(Error::new(ErrorKind::OutOfMemory, "full"));
        }
        // SAFETY: a size class is never 0.
        let address = HostAddress::of(unsafe { alloc::alloc(Layout::array::<u8>(bytes).unwrap()) });
        lock(&self.live).insert(address, bytes);
        *lock(&self.allocations) += 1;
        Ok(address)
    }

    unsafe fn free(&self, address: HostAddress) {
        let bytes = lock(&self.live).remove(&address).expect("a free of a live allocation");
        // SAFETY: `allocate` made it so.
        unsafe { alloc::dealloc(address.pointer(), Layout::array::<u8>(bytes).unwrap()) };
    }
}

/// The first and last byte that were asked for.
fn ends(lease: Lease) -> [*mut u8; 2] {
    [0, lease.requested - 1].map(|offset| (lease.address + offset).pointer())
}

/// Takes and returns marked allocations at random. `check` gets the peak of requests, the leases, and a refused size.
fn churn(pool: &Pool, stub: &Stub, seed: u64, mut check: impl FnMut(usize, &[(Lease, u8)], Option<usize>)) {
    let (mut random, mut leases, mut peak) = (Random(seed), Vec::<(Lease, u8)>::new(), 0);
    for step in 0..2000 {
        let mut refused = None;
        if leases.len() < 1 + random.below(12) && step < 1980 {
            let scale = 1 << random.below(25);
            let bytes = 1 + random.below(scale);
            peak = peak.max(bytes + leases.iter().map(|(lease, _)| lease.requested).sum::<usize>());
            match pool.take(bytes, stub) {
                Ok(lease) => leases.push((lease, step as u8)),
                Err(_) => refused = Some(bytes),
            }
            // SAFETY: the allocation is this thread's.
            leases
                .last()
                .iter()
                .for_each(|&&(lease, mark)| ends(lease).iter().for_each(|end| unsafe { end.write(mark) }));
        } else if !leases.is_empty() {
            let (lease, mark) = leases.swap_remove(random.below(leases.len()));
            // SAFETY: the allocation is this thread's, and has been marked.
            unsafe {
                assert_eq!(ends(lease).map(|end| end.read()), [mark; 2], "seed {seed}");
                pool.give_back(lease, stub);
            }
        }
        check(peak, &leases, refused);
    }
}

#[test]
fn random_use_keeps_allocations_apart_and_the_footprint_bounded() {
    for seed in 0..12 {
        let (threshold, capacity) = ([usize::MAX, 8192, 0][seed % 3], [usize::MAX / 2, 20 << 20][seed % 2]);
        let (pool, stub) = (Pool::new(threshold), Stub::new(capacity));
        churn(&pool, &stub, seed as u64, |peak, leases, refused| {
            let in_use: usize = leases.iter().map(|(lease, _)| lease.size).sum();
            assert_eq!(pool.held(), stub.used(), "seed {seed}");
            assert!(stub.used() <= FOOTPRINT * peak + SLACK, "seed {seed}");
            assert!(threshold > 0 || stub.used() == in_use, "seed {seed}");
            assert!(refused.is_none_or(|bytes| in_use + size_class(bytes) > capacity), "seed {seed}");
        });
        pool.trim(&stub);
        assert_eq!(stub.used(), 0, "seed {seed}");
    }
}

#[test]
fn threads_never_share_an_allocation() {
    let (pool, stub) = (&Pool::new(usize::MAX), &Stub::new(usize::MAX / 2));
    std::thread::scope(|scope| {
        (0..4).for_each(|seed| drop(scope.spawn(move || churn(pool, stub, seed, |_, _, _| {}))))
    });
    pool.trim(stub);
    assert_eq!((pool.held(), stub.used()), (0, 0));
}

#[test]
fn a_cycle_of_sizes_stops_allocating_and_growing_sizes_stay_bounded() {
    let (pool, stub) = (Pool::new(usize::MAX), Stub::new(usize::MAX / 2));
    // SAFETY: nothing uses the allocation.
    let borrow = |bytes| unsafe { pool.give_back(pool.take(bytes, &stub).unwrap(), &stub) };
    for bytes in (1..=64).map(|megabytes| megabytes << 20) {
        borrow(bytes);
        assert!(stub.used() <= FOOTPRINT * bytes + SLACK);
    }
    let cycle = || [64 << 20, 100, 40 << 20, 25 << 20, 5000, 15 << 20, 9 << 20].into_iter().for_each(borrow);
    cycle();
    cycle();
    let warm = *lock(&stub.allocations);
    cycle();
    assert_eq!(*lock(&stub.allocations), warm);
    pool.trim(&stub);
}

#[test]
fn sizes_above_four_gibibytes_keep_their_high_bits() {
    assert_eq!([1, 257, 1025, 70_000].map(size_class), [256, 512, 1280, 73_728]);
    assert_eq!(size_class((5 << 30) + 1), (5 << 30) + PAGE);
}

#[test]
fn a_trim_waits_for_what_another_thread_is_freeing() {
    /// Its frees start at the barrier, and then give other threads time to overtake them.
    struct Slow(Stub, std::sync::Barrier);
    impl Source<HostAddress> for Slow {
        fn allocate(&self, bytes: usize) -> Result<HostAddress> {
            self.0.allocate(bytes)
        }

        unsafe fn free(&self, address: HostAddress) {
            self.1.wait();
            std::thread::sleep(std::time::Duration::from_millis(20));
            // SAFETY: the conditions are the same.
            unsafe { self.0.free(address) };
        }
    }
    let (pool, slow) = (Pool::new(usize::MAX), Slow(Stub::new(4096), std::sync::Barrier::new(2)));
    // SAFETY: the lease is unused.
    unsafe { pool.give_back(pool.take(4096, &slow).unwrap(), &slow) };
    std::thread::scope(|scope| {
        scope.spawn(|| pool.trim(&slow));
        slow.1.wait();
        pool.trim(&slow);
        assert_eq!(slow.0.used(), 0);
    });
}
