//! Marked sorts, against std's stable sort. Each has a kernel that is slow to build, so the tests share them.

use crate::panic_of;
use crate::random::Random;
use offload::{Buffer, offload};
use rayon::prelude::*;
use std::cmp::{Ordering, Reverse};
use std::fmt::Debug;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// For each length, sorts seeded elements in both ways. An element is made from random bits and its index.
#[track_caller]
fn assert_agrees<T: PartialEq + Debug>(
    lens: &[usize],
    element: impl Fn(u64, usize) -> T,
    marked: impl Fn(&mut Vec<T>),
    plain: impl Fn(&mut [T]),
) {
    for &len in lens {
        let [mut got, mut expected] = [Random(len as u64), Random(len as u64)]
            .map(|mut random| Vec::from_iter((0..len).map(|index| element(random.bits(), index))));
        marked(&mut got);
        plain(&mut expected);
        let first_wrong = got.iter().zip(&expected).enumerate().find(|(_, (got, expected))| got != expected);
        assert_eq!(first_wrong, None, "of {len} elements");
    }
}

#[offload]
fn sort<T: Ord + Send + Sync>(elements: &mut Vec<T>) {
    #[target]
    elements.par_sort_unstable();
}

#[test]
fn numbers_around_the_edges_of_tiles() {
    assert_agrees(&[0, 1, 2, 33, 5119, 5120, 5121], |bits, _| bits as i16, sort, <[_]>::sort);
    // Passes are left out: none but the first, none but the last, and all.
    for mask in [0xff, 0xff00, 0] {
        assert_agrees(&[300], |bits, _| (bits & mask) as i16, sort, <[_]>::sort);
    }
}

#[offload]
fn sort_down(teams: usize, pairs: &mut Vec<(i64, u32)>) {
    #[target(num_teams(teams))]
    pairs.sort_by_key(|pair| Reverse(pair.0));
}

#[test]
fn ties_keep_their_order_under_a_wide_signed_key() {
    let plain = |pairs: &mut [(i64, u32)]| pairs.sort_by_key(|pair| Reverse(pair.0));
    let keys = [i64::MIN, -300, -1, 0, 1, 1 << 40, i64::MAX];
    assert_agrees(&[500], |bits, index| (keys[bits as usize % 7], index as u32), |pairs| sort_down(9, pairs), plain);
    // Blocks with several tiles each, and a digit in the middle.
    let narrow = |bits: u64, index| ((bits & 0x3f_0000) as i64, index as u32);
    assert_agrees(&[2047, 2049, 9000], narrow, |pairs| sort_down(2, pairs), plain);
}

/// Too large for shared memory, and of an odd size.
#[derive(Debug, PartialEq)]
struct Large([u8; 51]);

#[offload]
#[test]
fn large_elements() {
    let large = |bits: u64, index: usize| Large(std::array::from_fn(|at| [bits >> at, index as u64][at % 2] as u8));
    let by_key = |elements: &mut Vec<Large>| {
        #[target]
        elements.sort_unstable_by_key(|it| it.0[0] % 5);
    };
    assert_agrees(&[700], large, by_key, |elements| elements.sort_by_key(|it| it.0[0] % 5));
    // A key that is no number, and that borrows from the closure's data.
    let names = ["one", "two", "three", "four"].map(String::from);
    let by_name = |elements: &mut Vec<Large>| {
        #[target]
        elements.sort_by_key(|it| &names[usize::from(it.0[0]) % 4].as_bytes()[..2]);
    };
    let plain = |elements: &mut [Large]| elements.sort_by_key(|it| &names[usize::from(it.0[0]) % 4][..2]);
    assert_agrees(&[20, 3841], large, by_name, plain);
}

/// Not `Copy`, and of an odd size.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Item([u8; 3]);

static DROPPED: AtomicUsize = AtomicUsize::new(0);

impl Drop for Item {
    fn drop(&mut self) {
        DROPPED.fetch_add((self.0[0] == u8::MAX).into(), Relaxed);
    }
}

/// An item of one of `kinds`, which knows its index.
fn item(kinds: u64) -> impl Fn(u64, usize) -> Item {
    move |bits, index| Item([(bits % kinds) as u8, index as u8, (index >> 8) as u8])
}

/// Has the order of any two of 16 kinds, be that total or not, and panics for other kinds.
struct Table(Buffer<Ordering>);

#[offload]
impl Table {
    fn new(mut compare: impl FnMut(usize, usize) -> Ordering) -> Self {
        Self((0..256).map(|at| compare(at / 16, at % 16)).collect())
    }

    fn compare(&self, a: &Item, b: &Item) -> Ordering {
        assert!(a.0[0].max(b.0[0]) < 16, "an unknown kind");
        self.0[usize::from(a.0[0] * 16 + b.0[0])]
    }

    fn sort(&self, items: &mut [Item]) {
        #[target]
        items.sort_by(|a, b| self.compare(a, b));
    }
}

#[test]
fn comparisons_around_the_edges_of_tiles() {
    let table = Table::new(|a, b| (b / 2).cmp(&(a / 2)));
    let plain = |items: &mut [Item]| items.sort_by(|a, b| table.compare(a, b));
    assert_agrees(&[2, 15, 16, 481, 3840, 3841, 2 * 3840 + 700], item(16), |items| table.sort(items), plain);
}

#[test]
fn many_blocks() {
    assert_agrees(&[33 * 5120 + 1], |bits, _| (bits & 0xff) as i16, sort, <[_]>::sort);
}

#[test]
#[ignore = "needs a large GPU: millions of elements are slow on the interpreter"]
fn millions() {
    let (lens, table) = ([100_003, 1 << 20, 9_999_999], Table::new(|a, b| b.cmp(&a)));
    assert_agrees(&lens, |bits, _| bits as i16, sort, <[_]>::par_sort);
    let pair = |bits: u64, index| (bits as i64 >> (bits % 64), index as u32);
    assert_agrees(&lens, pair, |pairs| sort_down(5000, pairs), |pairs| pairs.par_sort_by_key(|pair| Reverse(pair.0)));
    assert_agrees(&lens, item(16), |items| table.sort(items), |items| items.par_sort_by_key(|it| Reverse(it.0[0])));
}

#[test]
fn an_order_that_is_not_total_loses_nothing() {
    for (seed, len) in (0..).zip([12, 40, 40, 200, 4200, 4200]) {
        let mut random = Random(seed);
        // Mostly the usual order, so that some sorts get far.
        let table = Table::new(|a, b| match random.below(if seed % 2 == 0 { 2 } else { 100 }) {
            0 => Ordering::Less,
            _ => a.cmp(&b),
        });
        let marked = |items: &mut Vec<Item>| {
            if let Err(panic) = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| table.sort(items))) {
                let message = panic.downcast::<String>().unwrap();
                assert!(message.contains("total") && message.contains("the region at"), "{message}");
            }
            items.sort();
        };
        assert_agrees(&[len], item(16), marked, <[_]>::sort);
    }
}

#[test]
fn a_comparison_that_panics_loses_nothing() {
    let table = Table::new(|a, b| a.cmp(&b));
    let element = |bits, index| if index == 4150 { Item([u8::MAX; 3]) } else { item(16)(bits, index) };
    let marked = |items: &mut Vec<Item>| {
        let message = panic_of(|| table.sort(items));
        assert!(message.starts_with("an unknown kind\n") && message.contains("sorts.rs"), "{message}");
        assert_eq!(DROPPED.load(Relaxed), 0);
        items.sort();
    };
    assert_agrees(&[4200], element, marked, <[_]>::sort);
    assert_eq!(DROPPED.load(Relaxed), 2);
}

#[offload]
#[test]
fn a_panic_while_the_cpu_merges_loses_nothing() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(7).build().unwrap();
    // Neighbours in the result start far apart, so only a late merge compares them.
    for (len, fatal) in [(20_000, 0), (20_000, 7001), (9000, 4001), (50_000, u32::MAX)] {
        let mut values = Vec::from_iter((0..len).map(|index| 2 * (index % (len / 2)) + index / (len / 2)));
        let outcome = pool.install(|| {
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                #[target(if(false))]
                values.sort_by(|a, b| if *a == fatal && *b == fatal ^ 1 { panic!() } else { a.cmp(b) });
            }))
        });
        assert_eq!(outcome.is_err(), fatal % 2 == 1 && fatal < len);
        if outcome.is_err() {
            values.sort();
        }
        assert!(values.into_iter().eq(0..len));
    }
}

#[test]
fn runs_that_ascend_or_descend() {
    let (pool, table) = (rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap(), Table::new(|a, b| a.cmp(&b)));
    pool.install(|| {
        for step in [1, -1] {
            assert_agrees(&[6200], |_, index| step * index as i16, sort, <[_]>::sort);
        }
        if offload::gpu_count() == 0 {
            // One descent, where two threads' scans meet.
            assert_agrees(&[65_000], |_, index| (index % (1 << 15)) as i16, sort, <[_]>::sort);
        }
        // Ties must not be reversed.
        let falling = |_, index: usize| item(16)(15 - index.div_ceil(420) as u64, index);
        assert_agrees(&[6200], falling, |items| table.sort(items), |items| items.sort_by_key(|it| it.0[0]));
    });
}

struct Cells {
    of_particle: Buffer<u8>,
    particles: Buffer<u32>,
}

#[offload]
impl Cells {
    fn start_sorting_after(&mut self, first: usize) {
        #[target(nowait)]
        self.particles[first..][..self.particles.len() - first - 1].sort_by_key(|&id| cell(&self.of_particle, id));
    }
}

/// A marked loop that a key reaches.
#[offload]
fn cell(of_particle: &Buffer<u8>, id: u32) -> u8 {
    let mut sum = 0;
    #[target(reduction(^: sum))]
    for at in id..id + 2 {
        sum ^= of_particle[at as usize];
    }
    sum
}

#[test]
fn a_range_of_a_buffer_by_another_buffer() {
    let mut random = Random(1);
    let of_particle = Vec::from_iter((0..=300).map(|_| random.below(20) as u8));
    let mut expected = Vec::from_iter(0..300);
    let mut cells = Cells { of_particle: of_particle.clone().into(), particles: expected.clone().into() };
    cells.start_sorting_after(3);
    expected[3..299].sort_by_key(|&id| of_particle[id as usize] ^ of_particle[id as usize + 1]);
    assert_eq!(cells.particles[..], expected);

    cells.particles[100] = 300;
    cells.start_sorting_after(0);
    assert!(panic_of(|| cells.particles[0]).contains("index out of bounds"));
    assert!(panic_of(|| cells.particles[0]).contains("poisoned"));
}

#[offload]
fn sort_by_tens(values: &mut [u16]) {
    #[target]
    values.sort_by_key(|value| value / 10);
}

#[offload]
#[test]
fn in_a_loop() {
    let plain = |width| move |values: &mut [u16]| values.chunks_mut(width).for_each(|row| row.sort_by_key(|v| v / 10));
    for width in [1, 16, 17, 100, 257] {
        let marked = |values: &mut Vec<u16>| {
            #[target]
            for row in 0..3 {
                #[target]
                values[row * width..(row + 1) * width].sort_by_key(|value| value / 10);
            }
        };
        assert_agrees(&[3 * width], |bits, _| bits as u16 % 500, marked, plain(width));
    }
}

#[offload]
#[test]
fn beside_inner_loops_and_in_a_block() {
    let mut random = Random(2);
    let values = Vec::from_iter((0..120).map(|_| random.below(200) as u16));
    let (mut medians, mut expected) = ([0; 3], values.clone());
    #[target]
    for (median, row) in medians.iter_mut().zip(values.chunks(40)) {
        let mut local = [0; 40];
        #[target]
        for at in 0..40 {
            local[at] = row[at];
        }
        #[target]
        local.sort_by_key(|value| value / 10);
        *median = local[20];
    }
    expected.chunks_mut(40).for_each(|row| row.sort_by_key(|value| value / 10));
    assert_eq!(medians, [expected[20], expected[60], expected[100]]);

    let mut values = Buffer::from(values);
    #[target]
    {
        sort_by_tens(&mut values[..40]);
        #[target]
        values[40..].sort_by(|a, b| b.cmp(a));
    }
    expected[40..].sort_by(|a, b| b.cmp(a));
    assert_eq!(values[..], expected);
}
