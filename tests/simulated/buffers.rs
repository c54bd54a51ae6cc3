//! The bytes that a `Buffer` moves.

use crate::machine::{Config, DRIVER, Simulation};
use crate::regions::*;
use crate::{assert_mentions, model, panic_of};
use offload::{Buffer, offload};
use std::ffi::c_void;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::thread;

const LEN: usize = 1000;
const ALL: usize = 4 * LEN;

/// The bytes that go up and down.
fn moved<R>(gpu: &Simulation, work: impl FnOnce() -> R) -> (usize, usize) {
    let counts = gpu.count(|| drop(work()));
    (counts.uploaded, counts.downloaded)
}

#[test]
fn a_copy_is_refreshed_only_when_it_is_stale_and_needed() {
    Config::new(1).run(|gpu| {
        let mut x = Buffer::from(vec![1; LEN]);
        assert_eq!(moved(gpu, || (sum(&x), x[0])), (ALL, 0));
        assert_eq!(moved(gpu, || (0..5).for_each(|_| increment(&mut x))), (0, 0));
        assert_eq!(moved(gpu, || assert_eq!((x[0], x[1]), (6, 6))), (0, ALL));
        assert_eq!(moved(gpu, || increment(&mut x)), (0, 0));
        assert_eq!(moved(gpu, || x[0] = 0), (0, ALL));
        assert_eq!(moved(gpu, || increment(&mut x)), (ALL, 0));
        assert_eq!(moved(gpu, || assert_eq!(x.into_vec()[..2], [1, 8])), (0, ALL));
    });
}

#[test]
fn these_move_nothing() {
    Config::new(2).run(|gpu| {
        let work = || {
            let (mut x, mut y) = (Buffer::filled(1, LEN), Buffer::filled(2, LEN));
            start_increment(&mut x);
            let mut z = x.clone();
            y.clone_from(&z);
            std::mem::swap(&mut x, &mut y);
            start_increment(&mut x);
            z.fill(5);
            assert_eq!((x.len(), x.is_empty(), z[0]), (LEN, false, 5));
            assert_eq!([&x, &y, &z].map(sum), [3000, 2000, 5000]);
        };
        assert_eq!(moved(gpu, work), (0, 0));
    });
}

#[test]
fn read_and_write_move_only_their_part() {
    Config::new(3).run(|gpu| {
        let mut x = Buffer::filled(1, LEN);
        x.write(1, &[7, 8]);
        assert_eq!(moved(gpu, || assert_eq!(x.read(..4), [1, 7, 8, 1])), (0, 0));
        assert_eq!(moved(gpu, || start_increment(&mut x)), (8, 0));
        assert_eq!(moved(gpu, || assert_eq!(x.read(2..=4), [9, 2, 2])), (0, 12));
        assert_eq!(moved(gpu, || x.write(LEN - 1, &[0])), (4, 0));
        assert_eq!(moved(gpu, || (x.read(5..5), x.write(LEN, &[]), assert_eq!(sum(&x), 2011))), (0, 0));
        assert_eq!(moved(gpu, || x.copy_from_slice(&[3; LEN])), (0, 0));
        assert_eq!(moved(gpu, || assert_eq!(sum(&x), 3000)), (ALL, 0));
    });
}

#[test]
fn what_a_region_overwrites_is_not_uploaded() {
    Config::new(4).run(|gpu| {
        let mut x = Buffer::from(vec![7; LEN]);
        assert_eq!(moved(gpu, || start_numbering(1..LEN - 2, 1, &mut x)), (12, 0));
        assert_eq!((&x[..3], &x[LEN - 3..]), (&[7, 1, 2][..], &[997, 7, 7][..]));
    });
}

#[test]
fn each_gpu_keeps_its_copy() {
    #[offload]
    fn first_on(device: usize, x: &Buffer<u32>) -> u32 {
        let mut first = 0;
        #[target(device(device), reduction(+: first))]
        for i in 0..1 {
            first += x[i];
        }
        first
    }
    Config::new(5).devices(2).run(|gpu| {
        let mut x = Buffer::from(vec![1; LEN]);
        assert_eq!(moved(gpu, || [0, 1, 0, 1].map(|device| first_on(device, &x))), (2 * ALL, 0));
        assert_eq!(moved(gpu, || x.write(0, &[4])), (8, 0));
        assert_eq!(moved(gpu, || increment_on(1, &mut x)), (0, 0));
        assert_eq!(moved(gpu, || assert_eq!([0, 1].map(|device| first_on(device, &x)), [5, 5])), (ALL, ALL));
    });
}

struct Matrix {
    values: Buffer<u32>,
    unused: Buffer<u32>,
}

struct Solver {
    matrices: Vec<Matrix>,
    top: Matrix,
    out: Buffer<u32>,
}

#[offload]
impl Solver {
    fn entry(&self, i: usize) -> u32 {
        self.top.values[i] + self.matrices[0].values[i]
    }

    fn apply(&mut self) {
        #[target]
        for i in 0..self.out.len() {
            self.out[i] += self.entry(i);
        }
    }
}

#[test]
fn a_buffer_is_found_at_any_depth() {
    Config::new(6).run(|gpu| {
        let matrix = |unused| Matrix { values: Buffer::from(vec![1; LEN]), unused: Buffer::from(vec![0; unused]) };
        let mut solver = Solver { matrices: vec![matrix(0)], top: matrix(LEN), out: Buffer::filled(0, LEN) };
        // The struct around the deeper one travels each time.
        assert_eq!(moved(gpu, || solver.apply()).0 / ALL, 2);
        start_increment(&mut solver.matrices[0].values);
        let (up, down) = moved(gpu, || solver.apply());
        assert!(up < 200 && down == 0, "{up} {down}");
        assert_eq!((solver.out[0], solver.top.unused[0]), (5, 0));
    });
}

#[offload]
fn tick(counter: &mut Buffer<AtomicU32>) {
    #[target(atomic(counter))]
    for _ in 0..10 {
        counter[0].fetch_add(1, Relaxed);
    }
}

#[test]
fn atomics_are_uploaded_again_after_any_host_access() {
    Config::new(7).run(|gpu| {
        let mut counter = Buffer::from(vec![AtomicU32::new(0)]);
        assert_eq!(moved(gpu, || (0..3).for_each(|_| tick(&mut counter))), (4, 0));
        assert_eq!(counter[0].fetch_add(100, Relaxed), 30);
        assert_eq!(moved(gpu, || tick(&mut counter)), (4, 0));
        assert_eq!(counter[0].load(Relaxed), 140);
    });
}

#[test]
fn an_element_of_any_size_is_repeated_on_the_device() {
    /// Makes the device's copy the only one.
    fn through_device<T: Copy + PartialEq + std::fmt::Debug>(gpu: &Simulation, value: T, uploaded: usize) {
        for len in [1, 2, 37] {
            let mut x = Buffer::filled(value, len);
            // SAFETY: nothing uses the pointer.
            assert_eq!(moved(gpu, || unsafe { x.lend_to_gpu(None, |_, _| ()) }), (uploaded, 0));
            assert_eq!(x.into_vec(), vec![value; len]);
        }
    }
    Config::new(8).run(|gpu| {
        through_device(gpu, (), 0);
        through_device(gpu, 7u8, 0);
        through_device(gpu, [1u8, 2, 3], 3);
        through_device(gpu, (1u8, 2u32), 8);
        through_device(gpu, 0x0102u16, 0);
        through_device(gpu, 1.5f64, 0);
        through_device(gpu, 7u128 << 60, 0);
        through_device(gpu, [9u32; 100], 400);
        through_device(gpu, std::array::from_fn::<_, 100, _>(|k| k), 800);
    });
}

#[test]
fn a_loan_is_ordered_with_regions() {
    Config::new(9).lazy().devices(2).run(|gpu| {
        let (mut x, mut y) = (Buffer::filled(1, LEN), Buffer::filled(20, LEN));
        start_increment(&mut x);
        start_add(&x, &mut y);
        // SAFETY: both arrays have an element, and the copy is on the lent stream.
        let lend = || unsafe {
            type CopyWithinGpu = unsafe extern "C" fn(*mut u32, *mut u32, usize, *mut c_void) -> u32;
            let copy = DRIVER.get::<CopyWithinGpu>("cuMemcpyDtoDAsync_v2").unwrap();
            let inner = |x: *mut u32, outer| {
                y.lend_to_gpu(None, |y, stream| assert_eq!((copy(x, y, 4, stream), stream), (0, outer)))
            };
            x.lend_to_gpu(None, inner).flatten().unwrap()
        };
        assert_eq!(moved(gpu, lend), (0, 0));
        start_increment(&mut x);
        assert_eq!(x[..2], [23, 3]);
        // SAFETY: nothing uses the pointer.
        assert_mentions(&panic_of(|| unsafe { x.lend_to_gpu(Some(2), |_, _| ()) }), &["device(2)"]);
    });
    // SAFETY: nothing uses the pointer.
    let lent = Config::new(9)
        .set("OFFLOAD_TARGET", "cpu")
        .run(|_| unsafe { Buffer::filled(1, 1).lend_to_gpu(None, |_, _| ()) });
    assert_eq!(lent, None);
}

#[test]
fn threads_share_one_upload_and_one_download() {
    for seed in 0..4 {
        Config::new(seed).run(|gpu| {
            let mut x = Buffer::from(vec![1; LEN]);
            let everywhere = |x: &Buffer<u32>, value: u32| {
                let check = || gpu.enter(|| assert_eq!((sum(x), x[LEN - 1]), (1000 * u64::from(value), value)));
                thread::scope(|scope| (0..6).for_each(|_| drop(scope.spawn(check))));
            };
            assert_eq!(moved(gpu, || everywhere(&x, 1)), (ALL, 0));
            start_increment(&mut x);
            assert_eq!(moved(gpu, || everywhere(&x, 2)), (0, ALL));
        });
    }
}

#[test]
fn buffers_behave_as_vectors_do() {
    for seed in 0..60 {
        let config = Config::new(seed).devices(1 + seed as usize % 3);
        let config = config.set("OFFLOAD_NUM_STREAMS", ["1", "2", "32", "32"][seed as usize % 4]);
        let config = config.set("OFFLOAD_POOL_THRESHOLD", if seed % 5 == 0 { "0" } else { "" });
        if seed % 2 == 0 { config.lazy() } else { config }.run(|_| model::run(seed, 300));
    }
}
