//! `Buffer` as a collection, and after a failed region; and arrays above 4 GiB.

mod model;

use offload::{Buffer, offload};
use std::rc::Rc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

#[track_caller]
fn assert_panics<R>(expected: &str, work: impl FnOnce() -> R) {
    let text = crate::panic_of(work);
    assert!(text.contains(expected), "{text}");
}

#[test]
fn buffers_behave_as_vectors_do() {
    (0..12).for_each(|seed| model::run(seed, 300));
}

#[test]
fn it_has_the_traits_of_its_slice() {
    fn shared<T: Send + Sync + AsRef<[u8]> + AsMut<[u8]> + Default + Eq>(value: T) -> T {
        value
    }
    let mut x = shared(Buffer::from(&[1, 2][..]));
    for element in &mut x {
        *element *= 2;
    }
    assert_eq!((format!("{x:02?}"), (&x).into_iter().sum::<u8>()), ("[02, 04]".into(), 6));
    assert_ne!(x, Buffer::filled(2, 2));
    assert_eq!(Buffer::filled((), 5).clone().into_vec(), [(); 5]);
}

#[test]
fn ranges_and_lengths_are_checked() {
    use std::ops::Bound::{Excluded, Included};
    let mut x: Buffer<u8> = (0..5).collect();
    assert_eq!((x.read((Excluded(1), Included(3))), x.read(5..)), (vec![2, 3], vec![]));
    assert_panics("out of range", || x.read(2..6));
    assert_panics("out of range", || x.read(..=usize::MAX));
    assert_panics("out of range", || x.write(4, &[0, 0]));
    assert_panics("out of range", || x.write(usize::MAX, &[0]));
    assert_panics("does not match", || x.copy_from_slice(&[0; 4]));
    assert_eq!(x[..], [0, 1, 2, 3, 4]);
}

#[test]
fn elements_that_hold_pointers_work_on_the_host() {
    let shared = Rc::new(());
    let mut x: Buffer<_> = (0..3).map(|_| Some(shared.clone())).collect();
    x[0] = None;
    assert_eq!(Rc::strong_count(&shared), 3);
    drop(x);
    assert_eq!(Rc::strong_count(&shared), 1);
}

#[test]
#[offload]
fn destructors_see_what_a_region_wrote() {
    static TOTAL: AtomicU32 = AtomicU32::new(0);
    struct Counted(u32);
    impl Drop for Counted {
        fn drop(&mut self) {
            TOTAL.fetch_add(self.0, Relaxed);
        }
    }
    let mut x: Buffer<_> = (0..10).map(Counted).collect();
    #[target(nowait)]
    for element in &mut x {
        element.0 += 100;
    }
    drop(x);
    assert_eq!(TOTAL.load(Relaxed), 1045);
}

#[offload]
fn divide(x: &Buffer<u32>, y: &mut Buffer<u32>) {
    #[target]
    for i in 0..y.len() {
        y[i] /= x[i];
    }
}

#[offload]
fn start_division(x: &Buffer<u32>, y: &mut Buffer<u32>) {
    #[target(nowait)]
    for i in 0..y.len() {
        y[i] /= x[i];
    }
}

fn divisors_with_a_zero() -> Buffer<u32> {
    (0..5000).map(|i| u32::from(i != 4321)).collect()
}

#[test]
fn a_failed_region_poisons_what_it_writes_until_that_is_overwritten() {
    let (bad, twos, mut y) = (divisors_with_a_zero(), Buffer::filled(2, 5000), Buffer::filled(8, 5000));
    for by_fill in [true, false] {
        assert_panics("iteration i = 4321", || divide(&bad, &mut y));
        assert_eq!((y.len(), bad[0]), (5000, 1));
        assert_panics("poisoned", || y[0]);
        assert_panics("poisoned", || y[0] = 1);
        assert_panics("poisoned", || y.read(..1));
        assert_panics("poisoned", || y.write(0, &[1]));
        assert_panics("poisoned", || y.clone());
        assert_panics("poisoned", || divide(&twos, &mut y));
        assert_panics("poisoned", || divide(&y, &mut twos.clone()));
        if by_fill {
            y.fill(6)
        } else {
            y.copy_from_slice(&[6; 5000])
        }
        divide(&twos, &mut y);
        assert_eq!(y[..], [3; 5000]);
    }
}

#[test]
fn the_panic_of_a_nowait_region_reaches_whatever_depends_on_it() {
    let (mut y, mut z) = (Buffer::filled(8, 5000), Buffer::filled(8, 5000));
    start_division(&divisors_with_a_zero(), &mut y);
    start_division(&y, &mut z);
    assert_panics("divide by zero", || z.into_vec());
    y.fill(1);
    start_division(&divisors_with_a_zero(), &mut y);
    assert_panics("divide by zero", || drop(y));
}

struct Field {
    values: Buffer<u32>,
}

#[offload]
impl Field {
    fn first(&self) -> u32 {
        self.values[0]
    }

    fn spread_first(&mut self) {
        #[target]
        for i in 1..self.values.len() {
            self.values[i] = self.first();
        }
    }
}

#[test]
fn a_callee_cannot_touch_the_buffer_that_its_region_writes() {
    let mut field = Field { values: Buffer::filled(1, 10) };
    assert_panics("Buffer that the region writes", || field.spread_first());
    field.values.fill(2);
    assert_eq!((field.first(), field.values.len()), (2, 10));
}

/// More bytes than 32 bits can count.
const HUGE: usize = (1 << 32) + 12_345;

/// It differs between positions that lie 2^32 apart.
fn pattern(i: usize) -> u8 {
    (i % 251) as u8
}

#[test]
#[ignore = "needs 9 GiB on the host and on the GPU"]
#[offload]
fn huge_slices_travel_both_ways() {
    let (x, mut y): (Vec<_>, _) = ((0..HUGE).map(pattern).collect(), vec![1u8; HUGE]);
    #[target]
    for i in 0..y.len() {
        y[i] += x[i];
    }
    assert_eq!((0..HUGE).find(|&i| y[i] != pattern(i) + 1), None);
}

#[test]
#[ignore = "needs 9 GiB on the host and on the GPU"]
#[offload]
fn huge_buffers_are_filled_cloned_and_copied() {
    let mut x = Buffer::filled(1u8, HUGE);
    x.write(HUGE - 1, &[2]);
    #[target(nowait)]
    for i in 0..x.len() {
        x[i] += pattern(i);
    }
    assert_eq!(x.clone().read(HUGE - 2..), [pattern(HUGE - 2) + 1, pattern(HUGE - 1) + 2]);
    x[HUGE - 1] -= 1;
    assert_eq!((0..HUGE).find(|&i| x[i] != pattern(i) + 1), None);

    let mut wrong = 0u64;
    #[target(reduction(+: wrong))]
    for i in 0..x.len() {
        wrong += u64::from(x[i] != pattern(i) + 1);
    }
    assert_eq!(wrong, 0);
}

#[test]
#[ignore = "needs a large GPU: 2^32 iterations are slow on the CPU and on the interpreter"]
#[offload]
fn huge_trip_counts_run_each_iteration_once() {
    let (mut count, mut sum) = (0u64, 0u64);
    #[target(reduction(+: count, sum))]
    for i in 0..HUGE as u64 {
        count += 1;
        sum += i;
    }
    assert_eq!((count as usize, u128::from(sum)), (HUGE, HUGE as u128 * (HUGE as u128 - 1) / 2));

    assert_panics("iteration i = 4294967300", || {
        #[target]
        for i in 0..HUGE {
            assert!(i != (1 << 32) + 4);
        }
    });
}
